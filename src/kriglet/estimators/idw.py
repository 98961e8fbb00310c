"""Inverse distance weighting."""

from typing import Any

import numpy as np

from kriglet.core.distribution import Predictive
from kriglet.core.inverse_distance import InverseDistance
from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.neighbourhoods import choose_neighbourhood, describe_neighbourhood, lacking_neighbours
from kriglet.estimators.outputs import Outputs
from kriglet.models.checks import number
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples


class IDW(SpatialEstimator):
    """The mean of the samples, weighted by 1 / distance^power. It has no uncertainty, and so no `sd`.

    `neighbourhood`, `coords` and `crs` are as in `Kriging`.

    >>> IDW().fit([[0, 0], [3, 0]], [0, 10]).predict([[1, 0], [3, 0]])
    array([ 2., 10.])
    """

    has_uncertainty = False
    has_trend = False

    def __init__(
        self, power: float = 2, neighbourhood: Neighbourhood | str | None = "auto", coords: Any = None, crs: Any = None
    ) -> None:
        self.power = power
        self.neighbourhood = neighbourhood
        self.coords = coords
        self.crs = crs

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        if samples.error_variance is not None:
            raise KrigletError("IDW cannot use error_variance. Use Kriging.")
        self.power_ = number("power", self.power, above=0)
        self.neighbourhood_ = choose_neighbourhood(
            self.neighbourhood, samples.places, 5000, Neighbourhood(max_points=32)
        )
        self._weighting = InverseDistance(working, samples.values, self.power_, self.neighbourhood_)

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        mean = self._weighting.predict(working)
        return Predictive(mean, gaps=lacking_neighbours(self.neighbourhood_, mean))

    def hold_out(self, folds: np.ndarray) -> Predictive:
        mean = self._weighting.hold_out(folds)
        return Predictive(mean, gaps=lacking_neighbours(self.neighbourhood_, mean))

    def title(self) -> str:
        return f"IDW (power {self.power_:g})"

    def _details(self) -> list[str]:
        return [describe_neighbourhood(self.neighbourhood_)]
