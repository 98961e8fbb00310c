"""Simple, ordinary and universal kriging, and kriging with an external drift."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from kriglet import limits
from kriglet.core.choice import Choice, check_intercept, choose_variogram, nothing_left, transformed
from kriglet.core.distribution import Predictive, answered
from kriglet.core.local import LocalSystem
from kriglet.core.sites import Observations
from kriglet.core.stable import build_system
from kriglet.core.system import TrendFit
from kriglet.core.transform_choice import (
    AUTOMATIC,
    NONE,
    candidate_transforms,
    learns_from_values,
    read_transform,
    transformed_errors,
    with_transform,
)
from kriglet.errors import KrigletError, collect_notices, counted, notify
from kriglet.estimators.neighbourhoods import choose_neighbourhood, describe_neighbourhood, lacking_neighbours
from kriglet.estimators.outputs import Outputs, exceedance_name
from kriglet.estimators.trend_based import LinearTrendEstimator
from kriglet.models.checks import number
from kriglet.models.fit_options import VariogramFit
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.packed import as_points
from kriglet.models.parsing import parse_variogram
from kriglet.models.transforms import Transform
from kriglet.models.variogram import Nugget, Variogram, main_stretch
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples
from kriglet.threads import serial_blas

_ALL_SAMPLES_UP_TO = 2500
_AUTOMATIC = Neighbourhood(max_points=48, follow_anisotropy=True, global_trend=True, multiscale=True)
_FOLDS_WORTH_REFITTING = 300
_MANY_ZEROS = 0.1
_FITTING_ON_DEMAND = threading.Lock()


class Kriging(LinearTrendEstimator):
    """Kriging: ordinary by default, simple with `mean`, universal with `degree`, with an external drift with `trend`.

    Parameters
    ----------
    variogram : "auto", the name of a family to fit, a `VariogramFit`, or a model (or its text) to use as given.
    trend : The right-hand side of a formula, such as "sqrt(dist) + soil".
    degree : The degree of a polynomial trend of the coordinates.
    mean : The known mean, for simple kriging. Like the sills, it is on the scale of the transform.
    transform : None, "log", "sqrt", "box-cox", "normal-score" or a `Transform`. "auto" chooses one on clear evidence if
        the variogram is "auto" too and neither `mean` nor `error_variance` is given.
    neighbourhood : None for all samples, a `Neighbourhood`, or "auto": all samples while that is affordable.
    coords : The coordinate columns of a DataFrame, if their names are not the usual ones.
    crs : The system of coordinates that do not state their own. Those that do are converted to it.

    >>> import kriglet as kg
    >>> places, values = [[0, 0], [10, 0], [0, 10], [10, 10], [4, 3]], [1, 3, 4, 8, 2]
    >>> model = kg.Kriging(kg.Spherical(psill=2, range=15)).fit(places, values)
    >>> model.predict_points([[6, 6]]).round(3)
       prediction     sd
    0       4.322  0.933
    """

    _nonzero: "Kriging | None" = None

    def __init__(
        self,
        variogram: Variogram | VariogramFit | str = "auto",
        trend: str = "1",
        degree: int = 0,
        mean: float | None = None,
        transform: Any = "auto",
        neighbourhood: Neighbourhood | str | None = "auto",
        coords: Any = None,
        crs: Any = None,
    ) -> None:
        self.variogram = variogram
        self.trend = trend
        self.degree = degree
        self.mean = mean
        self.transform = transform
        self.neighbourhood = neighbourhood
        self.coords = coords
        self.crs = crs

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        self.mean_, self._nonzero = self._known_mean(), None
        seen = self._observe(samples, working, self.trend if self.mean is None else "0")
        self.neighbourhood_ = choose_neighbourhood(self.neighbourhood, samples.places, _ALL_SAMPLES_UP_TO, _AUTOMATIC)
        with serial_blas():
            self.choice_ = self._choose(seen, samples.error_variance is not None)
        self.transform_ = self.choice_.variogram.transform
        self.observations_ = transformed(seen, self.transform_, self.mean_)
        self._check_scale()
        self._build(self.choice_.variogram)

    def _known_mean(self) -> float:
        if self.mean is None:
            return 0.0
        if self.degree or self.trend.strip() != "1":
            raise KrigletError("A known mean (simple kriging) cannot be combined with trend or degree.")
        return number("mean", self.mean)

    def _check_scale(self) -> None:
        """Refuse a mean or sills that were written in the data's units, although there is a transform."""
        departures, given = self.observations_.values, self.given_variogram()
        if self.transform_ and given and given(self.observations_.extent / 3) > 1000 * np.var(departures) > 0:
            raise KrigletError(
                f"The sills are far above the variance of the transformed values, {np.var(departures):.4g}. "
                "Give them on the scale of the transform."
            )
        if self.transform_ and self.mean is not None and np.abs(departures).min() > np.ptp(departures) > 0:
            raise KrigletError(
                f"mean={self.mean:g} is far from the transformed values, which run from "
                f"{departures.min() + self.mean_:.4g} to {departures.max() + self.mean_:.4g}. "
                "Give it on the scale of the transform, like the sills."
            )

    def given_variogram(self) -> Variogram | None:
        """The model, if one was given, as an object or as it prints."""
        if isinstance(self.variogram, str) and "(" in self.variogram:
            return parse_variogram(self.variogram)
        return self.variogram if isinstance(self.variogram, Variogram) else None

    def _choose(self, seen: Observations, has_errors: bool) -> Choice:
        asked = read_transform(self.transform)
        if given := self.given_variogram():
            return Choice(with_transform(given, asked, seen.values))
        if not isinstance(self.variogram, str | VariogramFit):
            raise KrigletError(
                f'variogram is "auto", a family\'s name, a VariogramFit or a model, not {self.variogram!r:.60}.'
            )
        options = VariogramFit(self.variogram) if isinstance(self.variogram, str) else self.variogram
        all_open = isinstance(self.variogram, str) and options.automatic and self.columns_.design.intercept
        if asked == AUTOMATIC and (has_errors or not all_open):
            asked = NONE
        transforms = candidate_transforms(asked, seen.values)
        return choose_variogram(seen, options, transforms, self.mean_, has_vertical=not self.frame_.chords)

    def _build(self, variogram: Variogram) -> None:
        seen, neighbourhood = self.observations_, self.neighbourhood_
        variogram.check_valid_in(seen.coords.shape[1])
        if not variogram.bounded:
            check_intercept(seen)
        # Without any variation, every model gives the same map. A unit nugget stands in, and its variance is dropped.
        self._certain = variogram.sill == 0 and nothing_left(seen)
        self.system_, added, overshot = build_system(
            (Nugget(1.0) if self._certain else variogram).packed(),
            replace(seen, error_variance=seen.error_variance + variogram.measurement_error),
            neighbourhood,
            any(structure.smooth for structure in variogram.structures),
            main_stretch(variogram.structures) if neighbourhood and neighbourhood.follow_anisotropy else None,
        )
        self.variogram_ = variogram.replace(nugget=variogram.nugget + added[0]) if added[0] else variogram
        if added[0]:
            cause = (
                "the model is too smooth for these samples, and its predictions would swing wildly"
                if overshot
                else "some samples are so close that the model cannot tell them apart"
            )
            notify(f"The model needs a nugget, so {added[0]:.3g} was added: without it, {cause}.")

    def diagnose(self, of_residuals: bool = False) -> None:
        seen, variogram = self.observations_, self.variogram_
        location, first = seen.locations
        if repeats := len(location) - len(first):
            repeated = counted(int(np.count_nonzero(np.bincount(location) > 1)), "repeated location")
            noisy = variogram.nugget or variogram.measurement_error or seen.error_variance.any()
            fate = "kept as replicates" if noisy else "averaged, since the model has no nugget"
            notify(f"The samples at {repeated} ({counted(repeats, 'extra row')}) are {fate}.")
        if not np.ptp(seen.values) and len(location) > 1 and not of_residuals and self.mean is None:
            notify(f"All values are equal, so the prediction is {self.samples_.values[0]:g} everywhere.")
        elif self._certain:
            notify("The trend fits the samples exactly, so nothing is left to krige.")
        else:
            super().diagnose()
            if len(first) > 1 and self._is_flat():
                has_trend = of_residuals or len(self.columns_.names) > 1
                notify(
                    f"No spatial structure was found{' in the residuals' * has_trend}: the variogram is flat (pure "
                    f"nugget), so away from the samples the map is just the {'trend' if has_trend else 'mean'}."
                )

    def _is_flat(self) -> bool:
        """Whether even the closest samples are next to uncorrelated."""
        from scipy.spatial import cKDTree

        if not self.variogram_.bounded:
            return not any(structure.psill for structure in self.variogram_.structures)
        if self.variogram_.covariance(self.observations_.extent) > 0.02 * self.variogram_.sill:
            return False
        coords = self.observations_.coords[self.observations_.locations[1]][:2000]
        close = np.quantile(cKDTree(coords).query(coords, 2)[0][:, 1], 0.1)
        return bool(self.variogram_.covariance(close) <= 0.02 * self.variogram_.sill)

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        predictive = super()._predict(places, working, outputs)
        if dry := [threshold for threshold in outputs.exceed if self._asks_if_nonzero(threshold)]:
            share = self._nonzero_model()._predict(places, working, Outputs(sd=False)).mean.clip(0, 1)
            predictive.layers.update(dict.fromkeys(map(exceedance_name, dry), share))
        return predictive

    def _asks_if_nonzero(self, threshold: float) -> bool:
        """No transform gives a heap of zeros its true probability, so that comes from indicator kriging."""
        values = self.samples_.values
        if not self.transform_ or self.value_range_[0] or not 0 <= threshold < self.value_range_[1]:
            return False
        return bool(np.mean(values == 0) >= _MANY_ZEROS and threshold < values[values > 0].min())

    def _nonzero_model(self) -> "Kriging":
        with _FITTING_ON_DEMAND, collect_notices():
            if self._nonzero is None:
                samples = replace(self.samples_, values=(self.samples_.values > 0) * 1.0, error_variance=None)
                model = Kriging("auto", self.trend, self.degree, None, None, self.neighbourhood_)
                self._nonzero = model.fit_samples(samples)
        return self._nonzero

    def _predict_from(self, working: np.ndarray, drift: np.ndarray, outputs: Outputs) -> Predictive:
        needs_variance = outputs.needs_variance or self.transform_ is not None  # a back-transformed mean depends on it
        return self._predictive(*self.system_.predict(as_points(working), drift, needs_variance))

    def _predictive(self, mean: np.ndarray, variance: np.ndarray | None) -> Predictive:
        if self._certain and variance is not None:
            variance = variance * 0
        return Predictive(
            mean + self.mean_, variance, self.transform_, gaps=lacking_neighbours(self.neighbourhood_, mean)
        )

    def _trend_fit(self) -> TrendFit:
        fit = self.system_.trend
        return fit._replace(covariance=fit.covariance * 0) if self._certain else fit

    def _trend_at(self, drift: np.ndarray) -> np.ndarray:
        return super()._trend_at(drift) + self.mean_

    def weights(self, X: Any) -> np.ndarray:
        """The kriging weights, with a row for each target and a column for each sample used (`samples_.index`).

        Their product with the values is the prediction; in simple kriging, the rest of the weight is on the mean.
        Under a transform, all of this holds for the transformed values.
        """
        places, sites = self._locate(X).places, self.system_.sites
        if len(places) * len(self.samples_) > limits.CELLS_IN_MEMORY:
            raise KrigletError(f"Weights for {len(places):,} targets are too many to hold at once. Ask for fewer.")
        working = self.frame_.embed(places.coords)
        drift, gaps = self.drift_at(places, working)
        usable = np.isfinite(working).all(axis=1) & answered(gaps, len(places))
        weights = np.full((len(places), len(sites)), np.nan)
        weights[usable] = self.system_.weights(as_points(working[usable]), drift[usable])
        return weights[:, sites.site_of_row] * sites.weight_of_row

    def observed_distribution(self, samples: Samples) -> Predictive:
        return super().observed_distribution(samples).widened(self.observation_noise(samples))

    def observation_noise(self, samples: Samples) -> np.ndarray | float:
        """The variance of the errors in new samples, on the scale of the transform."""
        if samples.error_variance is None:
            return self.variogram_.measurement_error
        return self.variogram_.measurement_error + transformed_errors(
            self.transform_, samples.values, samples.error_variance
        )

    def hold_out(self, folds: np.ndarray) -> Predictive | None:
        sites = self.system_.sites
        # A neighbourhood may borrow from the trend of all samples, which has seen the fold.
        borrows = isinstance(self.system_, LocalSystem) and self.system_.borrows_trend
        averaged = np.abs(sites.drift[sites.site_of_row] - self.observations_.drift).max(initial=0) > 1e-9
        if averaged or (borrows and folds.max() < _FOLDS_WORTH_REFITTING):
            return None
        site_folds = np.empty(len(sites), np.intp)
        site_folds[sites.site_of_row] = folds
        mean, variance = self.system_.hold_out(site_folds)
        assert variance is not None
        return self._predictive(mean[sites.site_of_row], variance[sites.site_of_row] + sites.excess_of_row)

    @property
    def fits_parameters(self) -> bool:
        if not (given := self.given_variogram()):
            return True
        return not given.transform and learns_from_values(read_transform(self.transform))

    def frozen(self) -> "Kriging":
        return clone(self).set_params(variogram=self.variogram_, transform=AUTOMATIC)

    def title(self) -> str:
        if self.columns_.design.terms:
            return "Kriging with external drift"
        return f"{'Simple' if not self.columns_.names else 'Universal' if self.degree else 'Ordinary'} kriging"

    def details(self) -> list[str]:
        known = [f"Mean (given): {self.mean:g}"] if self.mean is not None else []
        reasons = self.choice_.reasons
        return [
            *describe_transform(self.transform_),
            f"Variogram ({self.choice_.account}): {self.variogram_.under(None).describe()}",
            *["Why (evidence is twice the log-likelihood ratio):"] * any("vidence" in reason for reason in reasons),
            *(f"  {reason}" for reason in reasons),
            describe_neighbourhood(self.neighbourhood_),
            *known,
            *self._trend_lines("generalised least squares"),
        ]


def describe_transform(transform: Transform | None) -> list[str]:
    return [f"Transform: {transform.describe()}; sills and trend are on its scale"] if transform else []
