"""A regressor's predictions at its own samples, made without seeing them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from kriglet.errors import KrigletError
from kriglet.models.checks import one_of

IN_SAMPLE, OUT_OF_BAG, OUT_OF_FOLD = "in-sample", "out-of-bag", "out-of-fold"
_FOLDS = 10
_TREES_FOR_OUT_OF_BAG = 30  # with fewer, some sample is in every bag, and the rest are judged by a few noisy trees


def choose_residuals(asked: str, regressor: Any, replicates: bool) -> str:
    """The kind of residuals to krige. A replicate in the bag gives its twin away, so those need folds."""
    asked = one_of("residuals", asked, ["auto", IN_SAMPLE, OUT_OF_BAG, OUT_OF_FOLD])
    bagged = hasattr(regressor, "oob_score") and regressor.bootstrap
    if asked == OUT_OF_BAG and not bagged:
        raise KrigletError('Out-of-bag residuals need a forest or bagging with bootstrap=True. Use "out-of-fold".')
    if asked != "auto":
        return asked
    if type(regressor).__module__.startswith("sklearn.linear_model."):
        return IN_SAMPLE
    return OUT_OF_BAG if bagged and regressor.n_estimators >= _TREES_FOR_OUT_OF_BAG and not replicates else OUT_OF_FOLD


def fit_regressor(
    regressor: Any, table: pd.DataFrame, values: np.ndarray, location: np.ndarray, kind: str
) -> tuple[Any, np.ndarray]:
    """A copy fitted to all samples, and the predictions that residuals of this `kind` are taken from."""
    fitted = _seeded(regressor)
    if kind == OUT_OF_BAG:
        fitted.set_params(oob_score=True).fit(table, values)
        return fitted, np.ravel(fitted.oob_prediction_)
    fitted.fit(table, values)
    if kind == IN_SAMPLE:
        return fitted, np.ravel(fitted.predict(table))
    return fitted, out_of_fold(regressor, table, values, location, _FOLDS)


def out_of_fold(
    regressor: Any, table: pd.DataFrame, values: np.ndarray, location: np.ndarray, count: int
) -> np.ndarray:
    """Predictions from `count` random folds of whole locations."""
    if not location.any():
        raise KrigletError("There are too few samples for held-out residuals: all are at 1 sample location.")
    folds, predicted = np.random.default_rng(0).permutation(location.max() + 1)[location] % count, np.empty(len(values))
    for fold in np.unique(folds):
        held = folds == fold
        predicted[held] = np.ravel(_seeded(regressor).fit(table[~held], values[~held]).predict(table[held]))
    return predicted


def _seeded(regressor: Any) -> Any:
    """A copy whose unset seeds are 0, so that the same samples give the same map."""
    unset = [name for name, value in regressor.get_params().items() if name.endswith("random_state") and value is None]
    return clone(regressor).set_params(**dict.fromkeys(unset, 0))
