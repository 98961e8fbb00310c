"""Kriging one variable with the help of others that are correlated with it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from kriglet import limits
from kriglet.core.coregional_choice import choose_transforms, fit_coregionalisation
from kriglet.core.cross_empirical import Variable
from kriglet.core.distribution import Predictive
from kriglet.core.grouped_search import GroupedSearch
from kriglet.core.local import LocalSystem
from kriglet.core.multivariate import JointPredictor
from kriglet.core.sites import Observations
from kriglet.core.stable import build_system
from kriglet.core.transform_choice import AUTOMATIC, transformed_errors
from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.neighbourhoods import choose_neighbourhood, describe_neighbourhood, lacking_neighbours
from kriglet.estimators.outputs import Outputs
from kriglet.io.columns import find_column
from kriglet.kernels.covariance import VARIABLE
from kriglet.models.checks import number
from kriglet.models.coregionalisation import Coregionalisation
from kriglet.models.fit_options import VariogramFit
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.packed import as_points
from kriglet.models.transforms import Transform
from kriglet.models.variogram import Variogram, main_stretch
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples
from kriglet.spatial.secondary import JointSamples, read_joint_samples, secondary_tables
from kriglet.threads import serial_blas

_ALL_SAMPLES_UP_TO = 2500
_NEAREST = Neighbourhood(max_points=24, follow_anisotropy=True)
_WEAK_CORRELATION = 0.2


class CoKriging(SpatialEstimator):
    """Cokriging of `y` with secondary variables: ordinary by default, simple with `mean`.

    Parameters
    ----------
    secondary : Names of columns of `X`, with NaN where they were not sampled; rows without `y` count too. Or a mapping
        of each name to a table of its own that holds the column (None stands for `X`).
    variogram : "auto", families to fit ("exponential+spherical", or a `VariogramFit`), a model whose structures are
        kept while their sills are fitted, or a `Coregionalisation` to use as given.
    mean : The known mean of every variable, by name or in order, the primary first; on the scale of its transform.
    transform : As in `Kriging`, for all variables; or a mapping of some of their names to that. "auto" takes the square
        root of skewed amounts if the variogram is "auto" too and neither `mean` nor `error_variance` is given.
    collocated : Whether the secondary variables are known wherever predictions are wanted. Each target then also uses
        its own values of them (columns, or a grid's covariates), and so does each held-out sample in validation.
    neighbourhood : As in `Kriging`, and applied to each variable separately.
    coords, crs : As in `Kriging`.
    """

    has_trend = False

    def __init__(
        self,
        secondary: Sequence[str] | Mapping[str, Any],
        variogram: Coregionalisation | Variogram | VariogramFit | str = "auto",
        mean: Sequence[float] | Mapping[str, float] | None = None,
        transform: Any = "auto",
        collocated: bool = False,
        neighbourhood: Neighbourhood | str | None = "auto",
        coords: Any = None,
        crs: Any = None,
    ) -> None:
        self.secondary = secondary
        self.variogram = variogram
        self.mean = mean
        self.transform = transform
        self.collocated = collocated
        self.neighbourhood = neighbourhood
        self.coords = coords
        self.crs = crs

    def read_samples(self, X: Any, y: Any, error_variance: Any = None) -> JointSamples:
        samples = read_joint_samples(X, y, self.secondary, error_variance, self.coords, self.crs)
        if (count := len(samples.names)) > limits.COKRIGED_VARIABLES:
            raise KrigletError(f"Cokriging takes at most {limits.COKRIGED_VARIABLES} variables, not {count}.")
        return samples.with_collocated() if self.collocated else samples

    def read_test_samples(self, X: Any, y: Any, error_variance: Any = None) -> Samples:
        """Samples to score the fitted model on. They need of the secondary variables only what targets do."""
        return super().read_samples(X, y, error_variance)

    def _covariates(self, available: list[str]) -> list[str]:
        return [find_column(name, available) for name in secondary_tables(self.secondary)] if self.collocated else []

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        if not isinstance(samples, JointSamples):
            raise KrigletError("These samples lack the secondary variables: read them with this CoKriging.")
        variables = samples.variables(self.frame_)
        self.counts_ = {name: len(each.values) for name, each in zip(samples.names, variables, strict=True)}
        if absent := [repr(name) for name, count in self.counts_.items() if not count]:
            raise KrigletError(f"No sample of {listed(absent)} is left.")
        if self.collocated:
            self.covariate_ranges_ = {name: (v.min(), v.max()) for name, (_, v) in samples.secondary.items()}
        given = self._given(samples.names)
        is_open = isinstance(self.variogram, str) and self.variogram.lower() == "auto" and self.mean is None
        asked = dict(zip(samples.names, given.transforms, strict=True)) if given else self.transform
        transforms = choose_transforms(asked, samples.names, variables, is_open and samples.error_variance is None)
        variables = [Variable(c, _forward(t, values)) for (c, values), t in zip(variables, transforms, strict=True)]
        self.transform_ = transforms[0]
        errors = self._errors(samples)
        model, self.account_ = (given, "given") if given else self._fitted(samples.names, variables, errors)
        model = replace(model, transforms=tuple(transforms))
        model.variogram(model.variables[0]).check_valid_in(working.shape[1])
        self._centres = self._known_means(model.variables) or [each.values.mean() for each in variables]
        self._spreads = model.spreads
        variable = np.repeat(np.arange(len(variables)), list(self.counts_.values()))
        coords, values = map(np.concatenate, zip(*variables, strict=True))
        self._observations = Observations(
            coords,
            (values - np.take(self._centres, variable)) / self._spreads[variable],
            self._drift(variable),
            np.pad(errors / self._spreads[0] ** 2, (0, len(values) - len(errors))),
            variable,
        )
        self.neighbourhood_ = choose_neighbourhood(
            self.neighbourhood,
            Places(coords[:, : samples.places.coords.shape[1]]),
            _ALL_SAMPLES_UP_TO,
            _NEAREST,
        )
        self._build(model)

    def _given(self, names: list[str]) -> Coregionalisation | None:
        given = self.variogram
        if not isinstance(given, Coregionalisation):
            return None
        if self.transform != AUTOMATIC and (self.transform is not None or any(given.transforms)):
            raise KrigletError('A Coregionalisation carries its own transforms=, so leave transform at "auto".')
        # Values passed as a bare array have no name: they are the one variable that is not secondary.
        others = [name for name in given.variables if name not in names[1:]]
        return given.of([*others, *names[1:]] if names[0] == "value" and len(others) == 1 else names)

    def _fitted(self, names: list[str], variables: list[Variable], errors: np.ndarray) -> tuple[Coregionalisation, str]:
        wanted = VariogramFit(self.variogram) if isinstance(self.variogram, str) else self.variogram
        if not isinstance(wanted, VariogramFit | Variogram):
            raise KrigletError(
                f'variogram is "auto", the names of families, structures or a Coregionalisation, not {wanted!r:.60}.'
            )
        with serial_blas():
            return fit_coregionalisation(names, variables, wanted, float(errors.mean()))

    def _errors(self, samples: Samples) -> np.ndarray:
        """The primary samples' error variances, on the scale of the transform."""
        if samples.error_variance is None:
            return np.zeros(len(samples))
        return transformed_errors(self.transform_, samples.values, samples.error_variance)

    def _known_means(self, names: Sequence[str]) -> list[float]:
        if self.mean is None:
            return []
        means = [self.mean.get(name) for name in names] if isinstance(self.mean, Mapping) else np.ravel(self.mean)
        if len(means) != len(names) or any(mean is None for mean in means):
            raise KrigletError(f"Simple cokriging needs the mean of every variable: {listed(names)}.")
        return [number(f"The mean of {name!r}", mean) for name, mean in zip(names, means, strict=True)]

    def _drift(self, variable: np.ndarray) -> np.ndarray:
        """A constant for each variable, unless the means are known."""
        return np.eye(len(self.counts_), len(self.counts_) if self.mean is None else 0)[variable]

    def _build(self, model: Coregionalisation) -> None:
        neighbourhood, own = self.neighbourhood_, model.variogram(model.variables[0]).structures
        stretch = main_stretch(own) if neighbourhood and neighbourhood.follow_anisotropy else None
        smooth = any(structure.smooth for structure in own)
        self.system_, added, _ = build_system(model.packed(), self._observations, neighbourhood, smooth, stretch)
        if isinstance(self.system_, LocalSystem):
            points = self.system_.sites.points
            self.system_.search = GroupedSearch(points, points[VARIABLE], stretch)
        self._joint = JointPredictor(self.system_) if self.collocated else None
        self.variogram_ = model
        if added.any():
            self.variogram_ = replace(model, nugget=model.nugget + np.diag(added * self._spreads**2))
            notify(
                f"The model needs a nugget, so {added.max():.3g} of each variable's sill was added: without it, some "
                "samples or variables are too much alike for a stable answer."
            )

    def diagnose(self) -> None:
        (location, first), (primary, *secondary) = self._observations.locations, self.variogram_.variables
        if repeats := len(location) - len(first):
            notify(
                f"Some locations hold a variable more than once ({counted(repeats, 'extra value')}). Those are kept "
                "as replicates, or averaged if the variable has no nugget."
            )
        for name, correlation in zip(secondary, self.variogram_.correlation[0, 1:], strict=True):
            if abs(correlation) < _WEAK_CORRELATION:
                notify(f"{name!r} is barely correlated with {primary!r} ({correlation:.2f}), so it will add little.")
        for name, values in self.samples_.places.columns.items():
            if lacking := int(np.isnan(values).sum()):
                notify(
                    f"{name!r} is unknown at {counted(lacking, 'sample')} of {primary!r}. Validation predicts those "
                    "without it, and so may understate the accuracy at places that have it."
                )

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        if self._joint is None:
            drift = self._drift(np.zeros(len(working), np.intp))
            needs_variance = outputs.needs_variance or self.transform_ is not None  # a back-transformed mean does
            return self._predictive(*self.system_.predict(as_points(working), drift, needs_variance))
        secondary = list(zip(self.counts_, self.variogram_.transforms, strict=True))[1:]
        known = np.column_stack([_forward(transform, _numbers(places, name)) for name, transform in secondary])
        return self._predictive(*self._joint.given(working, (known - self._centres[1:]) / self._spreads[1:]))

    def _predictive(self, mean: np.ndarray, variance: np.ndarray | None) -> Predictive:
        centre, spread = self._centres[0], self._spreads[0]
        variance = None if variance is None else variance * spread**2
        return Predictive(
            centre + spread * mean, variance, self.transform_, gaps=lacking_neighbours(self.neighbourhood_, mean)
        )

    def observed_distribution(self, samples: Samples) -> Predictive:
        return super().observed_distribution(samples).widened(self._errors(samples))

    def hold_out(self, folds: np.ndarray) -> Predictive | None:
        samples, sites, rule = self.samples_, self.system_.sites, self.neighbourhood_
        # A neighbourhood that lacks a variable borrows its mean from all samples, which have seen the fold.
        if self.collocated or (rule is not None and (rule.radius or rule.global_trend)):
            return None
        assert isinstance(samples, JointSamples)
        location = np.concatenate(samples.locations())
        # Secondary samples leave with the primary one at their location; the rest are folds that nobody asks about.
        fold_of_location = folds.max() + 1 + np.arange(location.max() + 1)
        fold_of_location[location[: len(folds)]] = folds
        site_folds = np.empty(len(sites), np.intp)
        site_folds[sites.site_of_row] = fold_of_location[location]
        own = sites.site_of_row[: len(folds)]
        if isinstance(self.system_, LocalSystem):
            mean, variance = self.system_.hold_out(site_folds, np.unique(own))
        else:
            mean, variance = self.system_.hold_out(site_folds)
        assert variance is not None
        return self._predictive(mean[own], variance[own] + sites.excess_of_row[: len(folds)])

    @property
    def fits_parameters(self) -> bool:
        return not isinstance(self.variogram, Coregionalisation)

    def frozen(self) -> "CoKriging":
        return clone(self).set_params(variogram=self.variogram_, transform=AUTOMATIC)

    def title(self) -> str:
        return f"{'Ordinary' if self.mean is None else 'Simple'}{' collocated' * bool(self.collocated)} cokriging"

    def details(self) -> list[str]:
        secondary = zip(list(self.counts_.items())[1:], self.variogram_.correlation[0, 1:], strict=True)
        scales = zip(self.counts_, self.variogram_.transforms, strict=True)
        means = ", ".join(f"{name} {mean:g}" for name, mean in zip(self.counts_, self._centres, strict=True))
        return [
            *(f"Secondary: {name} ({counted(count, 'sample')}, correlation {r:.2f})" for (name, count), r in secondary),
            *(f"Transform of {name}: {each.describe()}; its sills are on that scale" for name, each in scales if each),
            f"Coregionalisation ({self.account_}):",
            *(f"  {line}" for line in self.variogram_.describe().splitlines()),
            describe_neighbourhood(self.neighbourhood_) + ", of each variable" * (self.neighbourhood_ is not None),
            *([f"Means (given): {means}"] if self.mean is not None else []),
        ]


def _forward(transform: Transform | None, values: np.ndarray) -> np.ndarray:
    return values if transform is None else transform.forward(values)


def _numbers(places: Places, name: str) -> np.ndarray:
    values = places.columns[find_column(name, places.columns)]
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiu":
        raise KrigletError(f"The secondary variable {name!r} must be numbers at the targets, not text or classes.")
    return values
