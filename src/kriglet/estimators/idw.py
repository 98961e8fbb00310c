"""Inverse distance weighting."""

from typing import Any

import numpy as np
from sklearn.base import clone

from kriglet.core.distribution import Predictive
from kriglet.core.inverse_distance import InverseDistance
from kriglet.core.sites import group_rows
from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.neighbourhoods import choose_neighbourhood, describe_neighbourhood, lacking_neighbours
from kriglet.estimators.outputs import Outputs
from kriglet.models.checks import number
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples

_POWERS = (2.0, 1.5, 2.5, 1.0, 3.0, 0.5, 4.0, 6.0)
"""The usual power comes first, so that it wins a tie."""
_LEAVE_ONE_OUT_UP_TO = 1500
_HELD_OUT_AT_MOST = 2000


class IDW(SpatialEstimator):
    """The mean of the samples, weighted by 1 / distance^power. It has no uncertainty, and so no `sd`.

    `power="auto"` takes the power, from 0.5 to 6, that best predicts samples from the others.
    `neighbourhood`, `coords` and `crs` are as in `Kriging`.

    >>> IDW().fit([[0, 0], [3, 0]], [0, 10]).predict([[1, 0], [3, 0]])
    array([ 2., 10.])
    """

    has_uncertainty = False
    has_trend = False

    def __init__(
        self,
        power: float | str = 2,
        neighbourhood: Neighbourhood | str | None = "auto",
        coords: Any = None,
        crs: Any = None,
    ) -> None:
        self.power = power
        self.neighbourhood = neighbourhood
        self.coords = coords
        self.crs = crs

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        if samples.error_variance is not None:
            raise KrigletError("IDW cannot use error_variance. Use Kriging.")
        self.neighbourhood_ = choose_neighbourhood(
            self.neighbourhood, samples.places, 5000, Neighbourhood(max_points=32)
        )
        if self.fits_parameters:
            self.power_ = _best_power(working, samples.values, self.neighbourhood_)
        else:
            self.power_ = number("power", self.power, above=0)
        self._weighting = InverseDistance(working, samples.values, self.power_, self.neighbourhood_)

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        mean = self._weighting.predict(working)
        return Predictive(mean, gaps=lacking_neighbours(self.neighbourhood_, mean))

    def hold_out(self, folds: np.ndarray) -> Predictive:
        mean = self._weighting.hold_out(folds)
        return Predictive(mean, gaps=lacking_neighbours(self.neighbourhood_, mean))

    @property
    def fits_parameters(self) -> bool:
        return isinstance(self.power, str) and self.power == "auto"

    def frozen(self) -> "IDW":
        return clone(self).set_params(power=self.power_)

    def title(self) -> str:
        return f"IDW (power {self.power_:g})"

    def details(self) -> list[str]:
        tuned = ["Power: chosen by predicting samples from the others"] * self.fits_parameters
        return [*tuned, describe_neighbourhood(self.neighbourhood_)]


def _best_power(coords: np.ndarray, values: np.ndarray, neighbourhood: Neighbourhood | None) -> float:
    """By leave-one-out or, among many locations, by leaving out a tenth of them at once."""
    location, first = group_rows(coords.T)
    if len(first) < 3:
        return _POWERS[0]
    one_by_one = len(first) <= _LEAVE_ONE_OUT_UP_TO
    count = 0 if one_by_one else min(len(first) // 10, _HELD_OUT_AT_MOST)
    held = np.random.default_rng(0).permutation(len(first))[location] < count
    weighting = InverseDistance(coords[~held], values[~held], _POWERS[0], neighbourhood)
    losses = []
    for power in _POWERS:
        weighting.power = power
        errors = weighting.hold_out(location) - values if one_by_one else weighting.predict(coords[held]) - values[held]
        losses.append(np.nansum(errors**2))
    rounding = 1e-9 * min(losses) + 1e-24 * np.sum(values**2)
    return _POWERS[int(np.argmax(np.array(losses) <= min(losses) + rounding))]
