"""Least squares alone."""

from typing import Any

import numpy as np

from kriglet.core.distribution import Predictive
from kriglet.core.system import TrendFit, least_squares
from kriglet.errors import KrigletError, notify
from kriglet.estimators.outputs import Outputs
from kriglet.estimators.trend_based import LinearTrendEstimator
from kriglet.spatial.samples import Samples


class Trend(LinearTrendEstimator):
    """An ordinary least squares trend, with the prediction intervals of independent errors.

    `Trend("1")` is the mean of the samples. The parameters are those of `Kriging`.

    >>> Trend(degree=1).fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]).coefficients_.round(2).to_dict()
    {'Intercept': 1.03, 'x': 1.98}
    """

    def __init__(self, trend: str = "1", degree: int = 0, coords: Any = None, crs: Any = None) -> None:
        self.trend = trend
        self.degree = degree
        self.coords = coords
        self.crs = crs

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        if samples.error_variance is not None:
            raise KrigletError("Trend takes all errors to be alike. For error_variance, use Kriging(trend=...).")
        self.observations_ = seen = self._observe(samples, working, self.trend)
        self.freedom_ = len(samples) - seen.drift.shape[1]
        if self.freedom_ < 1:
            raise KrigletError(
                f"There are too few samples for this trend: {len(samples)} sample(s) for as many terms leave nothing "
                "from which to estimate its error."
            )
        fit = least_squares(seen.drift, seen.values)[0]
        self.residual_variance_ = float(np.sum((seen.values - seen.drift @ fit.coefficients) ** 2)) / self.freedom_
        self._unit_fit = fit

    def _trend_fit(self) -> TrendFit:
        return TrendFit(self._unit_fit.coefficients, self._unit_fit.covariance * self.residual_variance_)

    def _leverage(self, drift: np.ndarray) -> np.ndarray:
        return np.einsum("tp,tp->t", drift @ self._unit_fit.covariance, drift)

    def _predict_from(self, working: np.ndarray, drift: np.ndarray, outputs: Outputs) -> Predictive:
        variance = self.residual_variance_ * (1 + self._leverage(drift)) if outputs.needs_variance else None
        return Predictive(self._trend_at(drift), variance, freedom=self.freedom_)

    def hold_out(self, folds: np.ndarray) -> Predictive | None:
        if np.bincount(folds).max() > 1 or self.freedom_ < 2:
            return None
        residuals, rest = self.residuals_.to_numpy(), 1 - self._leverage(self.observations_.drift)
        rest[rest < 1e-9] = np.nan  # the sample alone determines a term
        others = np.maximum(self.residual_variance_ * self.freedom_ - residuals**2 / rest, 0) / (self.freedom_ - 1)
        return Predictive(self.observations_.values - residuals / rest, others / rest, freedom=self.freedom_ - 1)

    def diagnose(self) -> None:
        super().diagnose()
        if len(self.columns_.names) > 1 and (moran := self.morans_i_).p < 0.01:
            notify(
                f"The residuals are spatially correlated (Moran's I {moran.statistic:.2f}), so the coefficients' "
                "standard errors are too small."
            )

    def title(self) -> str:
        return "Least squares trend" if len(self.columns_.names) > 1 else "Mean"

    def details(self) -> list[str]:
        return self._trend_lines("ordinary least squares")
