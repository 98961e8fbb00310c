"""Scores of predictions against observations."""

import numpy as np
import pandas as pd
from scipy import special

from kriglet.core.distribution import Predictive

LEVEL = 0.95
"""The probability of the interval whose coverage is scored."""
COLUMNS = ("observed", "prediction", "error", "sd", "z", "lower", "upper", "crps", "pit")
"""`pit` is the predicted probability of a value below the one observed."""


def judge(predictive: Predictive, observed: np.ndarray) -> np.ndarray:
    """The COLUMNS for each observation. Errors are prediction minus observation."""
    rows = np.full((len(observed), len(COLUMNS)), np.nan)
    columns = [observed, predictive.prediction, predictive.prediction - observed]
    if predictive.variance is not None:
        z = predictive.standardised(observed)
        z, pit = np.where(np.isfinite(z), z, np.nan), special.stdtr(predictive.freedom, -z)
        interval = map(predictive.quantile, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        columns += [predictive.sd, z, *interval, predictive.crps(observed), pit]
    rows[:, : len(columns)] = np.column_stack(columns)
    return rows


def score(table: pd.DataFrame) -> pd.Series:
    """The scores of the rows that have a prediction. Those of the uncertainty are NaN for a method without any."""
    rows = table[list(COLUMNS)].to_numpy()
    observed, prediction, error, sd, z, lower, upper, crps, _ = rows[~np.isnan(rows[:, 1])].T
    z, slack = z[~np.isnan(z)], 1e-12 * np.abs(observed)

    def mean(values: np.ndarray) -> np.float64:
        return values.mean() if len(values) else np.float64(np.nan)

    deviation, predicted = observed - mean(observed), prediction - mean(prediction)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = {
            "rmse": np.sqrt(mean(error**2)),
            "mae": mean(np.abs(error)),
            "bias": mean(error),
            "r": mean(deviation * predicted) / np.sqrt(mean(deviation**2)) / np.sqrt(mean(predicted**2)),
            "r2": 1 - mean(error**2) / (mean(deviation**2) or np.nan),
            "crps": mean(crps),
            "z_mean": mean(z),
            "z_sd": z.std(ddof=1) if len(z) > 1 else np.nan,
            "coverage": mean(((lower - slack <= observed) & (observed <= upper + slack))[~np.isnan(sd)]),
        }
    return pd.Series(scores, dtype=float)
