"""Weighted least squares fits to an empirical variogram.

The sills enter linearly, so they come from non-negative least squares and the search covers the other parameters only.
All is measured in the largest lag and the mean semivariance, so that no result depends on units.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from kriglet.core.empirical import CUTOFF_SHARE, Bins, PairStream
from kriglet.core.sites import Observations
from kriglet.errors import KrigletError, counted
from kriglet.models.fit_options import VariogramFit
from kriglet.models.variogram import MeasurementError, Nested, Nugget, Structure, Variogram

_LONGEST_RANGE = 30.0  # largest lags: beyond that, only the slope can be told
_SMOOTH_NUGGET = 1e-6
_POLISHED_STARTS = 2
_MOST_IN_PAIRS = 30_000


class BinnedFit(NamedTuple):
    variogram: Variogram
    misfit: float
    """The weighted sum of squares."""


class _Free(NamedTuple):
    """A parameter of the search: of one structure, or (None) of all."""

    structure: int | None
    name: str
    bounds: tuple[float, float]
    starts: np.ndarray


def residual_bins(observations: Observations, options: VariogramFit) -> Bins:
    """The empirical variogram of what the drift and the known errors leave of the values."""
    rows = np.argsort(observations.locations[0], kind="stable")
    if len(rows) > _MOST_IN_PAIRS:
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_IN_PAIRS]]
    stream = PairStream(observations.coords[rows], observations.residuals()[rows])
    # A handful of samples leaves the usual third of the extent nearly empty.
    cutoff = options.cutoff or observations.extent * (CUTOFF_SHARE if len(observations.locations[1]) >= 30 else 1.0)
    azimuths = (0.0, 45.0, 90.0, 135.0) if options.directional else ()
    edges = np.linspace(0, cutoff * (1 + 1e-12), options.bins + 1)
    bins = stream.binned(edges, options.estimator == "cressie", azimuths, 22.5)
    # The pairs contain the samples' known errors, which kriging adds itself.
    return bins._replace(gamma=np.maximum(bins.gamma - observations.error_variance.mean(), 1e-6 * bins.gamma))


def fit_to_bins(bins: Bins, options: VariogramFit) -> BinnedFit:
    """The candidate model with the least misfit."""
    if not (bins.lag > 0).any():
        raise KrigletError("No pair of locations lies within the cutoff, so no variogram can be fitted.")
    if options.directional and len(set(bins.azimuth[~np.isnan(bins.azimuth)])) < 2:
        raise KrigletError("Fitting anisotropy needs a variogram in several directions, as with directions=4.")
    fits = [_Problem(bins, options, families).solve() for families in options.candidates()]
    # Rounding must not choose between candidates that fit equally well.
    return next(fit for fit in fits if fit.misfit <= min(each.misfit for each in fits) * (1 + 1e-7))


class _Problem:
    def __init__(self, bins: Bins, options: VariogramFit, families: tuple[type[Structure], ...]) -> None:
        self.bins, self.options, self.families = bins, options, families
        self.length, self.level = float(bins.lag.max()), float(bins.gamma.mean()) or 1.0
        # A bin of replicates alone counts as lying just off zero, where it measures the nugget.
        shortest = float(bins.lag[bins.lag > 0].min())
        lag = np.where(bins.lag > 0, bins.lag, shortest)
        self.weights = {"pairs/lag2": bins.pairs / lag**2, "pairs": bins.pairs, "equal": lag**0}[options.weights]
        self.roots = np.sqrt(self.weights / self.weights.sum())
        angles = np.radians(np.nan_to_num(bins.azimuth))
        self.separations = bins.lag[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])
        self.held = options.held()
        self.held_sill = self.held.pop("psill", self.held.pop("slope", None))
        self.free = self._free_parameters(shortest / self.length)
        if len(self.free) + len(families) * (self.held_sill is None) + (options.nugget is None) > len(lag):
            raise KrigletError(
                f"There are too few samples to fit this variogram: their pairs fill {counted(len(lag), 'bin')}. "
                "Give a model, as in variogram=Nugget(...) + Spherical(psill=..., range=...)."
            )

    def _free_parameters(self, shortest: float) -> list[_Free]:
        free, steps = [], {1: 12, 2: 6}.get(len(self.families) + self.options.directional, 4)
        for index, family in enumerate(self.families):
            if family.has_sill and not self.held.keys() & {"range", "scale"}:
                bounds = math.log(shortest), math.log(_LONGEST_RANGE)
                free.append(_Free(index, "range", bounds, np.linspace(bounds[0] + 0.1, 0.9, steps)))
            if family.shape_name and family.shape_name not in self.held and not self.options.automatic:
                most = 5.0 if family.shape_name == "smoothness" else min(family.shape_bounds[1], 2 - 0.01)
                free.append(_Free(index, family.shape_name, (math.log(0.2), math.log(most)), np.log([0.5, 1.5])))
        if self.options.directional and self.families:
            if "azimuth" not in self.held:
                free.append(_Free(None, "azimuth", (-math.pi, 2 * math.pi), np.arange(4) * math.pi / 4))
            if "ratio" not in self.held:
                free.append(_Free(None, "ratio", (math.log(0.05), 0.0), np.log([0.3, 0.7])))
        return free

    def _structures(self, point: np.ndarray) -> list[Structure]:
        """The structures at a point of the search, with unit sills."""
        structures = []
        for index, family in enumerate(self.families):
            given = self.held | {"psill" if family.has_sill else "slope": 1.0}
            for free, value in zip(self.free, point.tolist(), strict=True):
                if free.structure in (index, None):
                    given[free.name] = math.degrees(value) % 180 if free.name == "azimuth" else math.exp(value)
                    given[free.name] *= self.length if free.name == "range" else 1.0
            structures.append(family(**given))
        return structures

    def _sills(self, structures: list[Structure]) -> tuple[np.ndarray, np.ndarray]:
        """The best nugget and partial sills, and the weighted residuals."""
        design = np.column_stack([np.ones(len(self.roots)), *(s.at_separation(self.separations) for s in structures)])
        held = np.array([self.options.nugget, *[self.held_sill] * len(structures)], float)
        sills, free = np.nan_to_num(held), np.isnan(held)
        if free[0] and any(structure.smooth for structure in structures):
            sills[0] = _SMOOTH_NUGGET * self.level
        residuals = self.roots * (self.bins.gamma - self.options.measurement_error - design @ sills) / self.level
        if free.any():
            columns = self.roots[:, None] * design[:, free]
            lengths = np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
            solution = optimize.nnls(columns / lengths, residuals)[0] / lengths
            sills[free] += solution * self.level
            residuals = residuals - columns @ solution
        return sills, residuals

    def _residuals(self, point: np.ndarray) -> np.ndarray:
        return self._sills(self._structures(point))[1]

    def solve(self) -> BinnedFit:
        best = np.empty(0)
        if self.free:
            starts = [np.array(point) for point in itertools.product(*(free.starts for free in self.free))]
            starts.sort(key=lambda point: round(float(np.sum(self._residuals(point) ** 2)), 11))
            bounds = tuple(zip(*(free.bounds for free in self.free), strict=True))
            polished = [
                optimize.least_squares(self._residuals, start, bounds=bounds, xtol=1e-10, ftol=1e-12, gtol=1e-12)
                for start in starts[: _POLISHED_STARTS if len(self.free) > 1 else 1]
            ]
            best = min(polished, key=lambda result: round(result.cost, 11)).x
        structures = self._structures(best)
        sills, residuals = self._sills(structures)
        error = [MeasurementError(self.options.measurement_error)] if self.options.measurement_error else []
        fitted = [
            s.changed({"psill" if s.has_sill else "slope": sill}) for s, sill in zip(structures, sills[1:], strict=True)
        ]
        misfit = float(residuals @ residuals) * self.level**2 * float(self.weights.sum())
        return BinnedFit(Nested((Nugget(sills[0]), *error, *fitted)), misfit)
