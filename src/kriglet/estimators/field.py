"""The Gaussian field behind a fitted model, which areas, realisations and new sites are all worked out from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kriglet.core.distribution import Predictive
from kriglet.core.joint import Average, Targets, average
from kriglet.core.system import Estimate
from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.neighbourhoods import lacking_neighbours
from kriglet.estimators.outputs import TREND, Outputs
from kriglet.estimators.regression_kriging import RegressionKriging
from kriglet.estimators.trend import Trend
from kriglet.models.packed import POINT, as_points
from kriglet.spatial.places import Places

NO_COORDINATE = "a coordinate is missing"


class Located(NamedTuple):
    """The places at which the trend is known, and the others by reason."""

    rows: np.ndarray
    targets: Targets
    offset: np.ndarray
    """What is added to the system's estimate: a known mean, or a regressor's trend."""
    gaps: dict[str, np.ndarray]


@dataclass(frozen=True)
class Field:
    model: SpatialEstimator
    linear: Kriging | Trend
    """The model itself, or the kriging of its residuals."""

    @classmethod
    def of(cls, model: SpatialEstimator, task: str, needs_variogram: bool = False) -> "Field":
        """`task` ends the sentence that refuses a model without a field."""
        model.require_fit()
        linear = model.kriging_ if isinstance(model, RegressionKriging) else model
        if not isinstance(linear, Kriging | Trend) or (needs_variogram and isinstance(linear, Trend)):
            raise KrigletError(f"{type(model).__name__} cannot {task}. Use Kriging or RegressionKriging.")
        return cls(model, linear)

    @property
    def kriging(self) -> Kriging:
        assert isinstance(self.linear, Kriging)
        return self.linear

    @cached_property
    def unit(self) -> Predictive:
        """What the model makes of an estimate with mean 0 and variance 1."""
        if isinstance(self.linear, Trend):
            return Predictive(np.zeros(1), np.ones(1), freedom=self.linear.freedom_)
        # Regression kriging transforms before the regressor, so its residuals' kriging knows nothing of that.
        assert isinstance(self.model, Kriging | RegressionKriging)
        return replace(self.linear._predictive(np.zeros(1), np.ones(1)), transform=self.model.transform_)

    @property
    def inflation(self) -> float:
        """The model's variances over its system's."""
        return float(self.unit.scale[0] ** 2)

    def locate(self, places: Places, share: float) -> Located:
        """Targets at places in the model's CRS. `share` is 1 for points, and 0 for the parts of an area."""
        missing = ~np.isfinite(places.coords).all(axis=1)
        if missing.any():
            places = replace(
                places, coords=np.where(missing[:, None], self.model.samples_.places.coords[0], places.coords)
            )
        working = self.model.frame_.embed(places.coords)
        drift, gaps = self.linear.drift_at(places, working)
        offset = np.full(len(places), self.unit.mean[0])
        if self.linear is not self.model:
            whole = self.model.distribution(places, Outputs(sd=False, layers=(TREND,)))
            offset, gaps = offset + whole.layers[TREND], whole.gaps
        if missing.any():
            gaps = {reason: hit & ~missing for reason, hit in gaps.items()} | {NO_COORDINATE: missing}
        rows = np.flatnonzero(~np.any([missing, *gaps.values()], axis=0))
        return Located(rows, Targets(as_points(working[rows], share=share), drift[rows]), offset[rows], gaps)

    def predict(self, targets: Targets, offset: np.ndarray, support: np.ndarray = POINT) -> Predictive:
        """The distribution at points or, on the scale of the transform, of blocks."""
        mean, variance = self._estimate(targets, support)
        assert variance is not None
        return Predictive(
            mean + offset, variance * self.inflation, self.unit.transform, self.unit.freedom, gaps=self.unreached(mean)
        )

    def average(self, targets: Targets, weights: np.ndarray) -> Average:
        """The system's estimate of a weighted mean."""
        if isinstance(self.linear, Kriging):
            return average(self.linear.system_, targets, weights)
        mean, variance = self._trend_alone(np.average(targets.drift, axis=0, weights=weights)[None])
        return Average(mean[0], variance[0], np.ones(len(weights), bool))

    def unreached(self, mean: np.ndarray) -> dict[str, np.ndarray]:
        return lacking_neighbours(getattr(self.linear, "neighbourhood_", None), mean)

    def _estimate(self, targets: Targets, support: np.ndarray) -> Estimate:
        if isinstance(self.linear, Trend):
            return Estimate(*self._trend_alone(targets.drift))
        return self.linear.system_.predict(*targets, support=support)

    def _trend_alone(self, drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Independent residuals average out over any area, as a nugget does."""
        fit = self.linear._trend_fit()
        return drift @ fit.coefficients, np.einsum("tp,tp->t", drift @ fit.covariance, drift)
