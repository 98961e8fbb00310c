"""Indicator kriging: the probability of exceeding a threshold, with no assumption about the values' distribution."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from kriglet.core.distribution import Predictive
from kriglet.errors import KrigletError, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.outputs import Outputs, shortest
from kriglet.models.checks import number
from kriglet.models.fit_options import VariogramFit
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.variogram import Variogram
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples


class IndicatorKriging(SpatialEstimator):
    """Kriges 1 where a value is above `threshold` and 0 elsewhere. The prediction is a probability, from 0 to 1.

    The other parameters are those of `Kriging`, for the zeros and ones. Validation scores against those too, so the
    square of its RMSE is the Brier score.

    >>> import kriglet as kg
    >>> model = IndicatorKriging(5, kg.Linear(slope=1)).fit([[0], [10]], [2, 8])
    >>> model.predict([[2.5]]).round(2)
    array([0.25])
    """

    has_uncertainty = False
    has_trend = False

    def __init__(
        self,
        threshold: float,
        variogram: Variogram | VariogramFit | str = "auto",
        trend: str = "1",
        degree: int = 0,
        neighbourhood: Neighbourhood | str | None = "auto",
        coords: Any = None,
        crs: Any = None,
    ) -> None:
        self.threshold = threshold
        self.variogram = variogram
        self.trend = trend
        self.degree = degree
        self.neighbourhood = neighbourhood
        self.coords = coords
        self.crs = crs

    def _template(self) -> Kriging:
        return Kriging(self.variogram, self.trend, self.degree, None, None, self.neighbourhood, self.coords, self.crs)

    def _covariates(self, available: list[str]) -> list[str]:
        return self._template()._covariates(available)

    def _unusable(self, places: Places) -> dict[str, np.ndarray]:
        return self._template()._unusable(places)

    def read_samples(self, X: Any, y: Any, error_variance: Any = None) -> Samples:
        if error_variance is not None:
            raise KrigletError("Indicator kriging cannot use error_variance. Use Kriging with exceed=[threshold].")
        threshold, samples = number("threshold", self.threshold), super().read_samples(X, y)
        name = f"{samples.name} > {shortest(threshold)}"
        return replace(samples, values=(samples.values > threshold).astype(float), name=name)

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        self.kriging_ = self._template().fit_samples(samples)
        self.variogram_ = self.kriging_.variogram_

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        return _probability(self.kriging_._predict(places, working, Outputs(sd=False)))

    def hold_out(self, folds: np.ndarray) -> Predictive | None:
        kriged = self.kriging_.hold_out(folds)
        return kriged and _probability(kriged)

    @property
    def fits_parameters(self) -> bool:
        return self._template().fits_parameters

    def frozen(self) -> "IndicatorKriging":
        return clone(self).set_params(variogram=self.variogram_)

    def diagnose(self) -> None:
        if np.ptp(self.samples_.values):
            self.kriging_.diagnose()
        else:
            which, probability = ("Every", 1) if self.samples_.values[0] else ("No", 0)
            notify(f"{which} sample is above the threshold, so the probability is {probability} everywhere.")

    def title(self) -> str:
        return "Indicator kriging"

    def details(self) -> list[str]:
        return [f"Above the threshold: {self.samples_.values.mean():.1%}", *self.kriging_.details()]


def _probability(kriged: Predictive) -> Predictive:
    """Negative weights can carry the estimate past 0 or 1."""
    return replace(kriged, mean=np.clip(kriged.mean, 0, 1), variance=None)
