"""Samples and options restated so that no fit can depend on units, origin or row order."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from kriglet.core.likelihood import ExactLikelihood, Likelihood, Response
from kriglet.core.parameters import NUGGET, Key, Parameters, Term
from kriglet.core.reml import LEAST_NUGGET, Fit, Search
from kriglet.core.sites import Observations, group_rows
from kriglet.core.transform_choice import steepness, transformed_errors
from kriglet.core.vecchia import VecchiaLikelihood
from kriglet.models.fit_options import VariogramFit
from kriglet.models.transforms import Transform
from kriglet.models.variogram import MeasurementError, Nested, Nugget, Structure

EXACT_UP_TO = 500
_JITTER = 1e-10

Families = tuple[type[Structure], ...]


class Scaled(NamedTuple):
    """The values under one transform."""

    transform: Transform | None
    search: Search
    variance: float
    """The unit of the sills."""
    offset: float
    """Added to a cost, it makes those of different transforms comparable."""


class Problem:
    def __init__(self, observations: Observations, options: VariogramFit, mean: float, has_vertical: bool) -> None:
        self.options, self._mean, self.has_vertical = options, mean, has_vertical
        self.length, self.dimensions = observations.extent, observations.coords.shape[1]
        seen = _distinct(observations, averaged=options.nugget == 0 and not options.measurement_error)
        coords = (seen.coords - seen.coords.min(axis=0)) / self.length
        self.size, self.exact = len(coords), len(coords) <= EXACT_UP_TO
        self.likelihood: Likelihood = (ExactLikelihood if self.exact else VecchiaLikelihood)(coords, seen.drift)
        rows = self.likelihood.rows
        self._seen = Observations(coords[rows], seen.values[rows], seen.drift[rows], seen.error_variance[rows])
        self._flatness = float(np.ptp(coords[:, -1]))
        self._spacing = self.size ** (-1 / min(self.dimensions, 2))
        known = options.nugget, options.measurement_error, options.psill, options.slope, seen.error_variance.any()
        self.profiled = not any(known)

    def scaled(self, transform: Transform | None) -> Scaled:
        seen, log_slope = self._seen, 0.0
        if transform and seen.values.any():
            # A zero stands for anything below the smallest amount that was recorded.
            step = np.where(seen.values == 0, np.abs(seen.values[seen.values != 0]).min(), 1e-6 * np.abs(seen.values))
            log_slope = float(np.log(steepness(transform, seen.values, step)[self.likelihood.counted]).mean())
        latent = (transform.forward(seen.values) if transform else seen.values) - self._mean
        residuals = replace(seen, values=latent).residuals()
        variance = float(np.mean(residuals**2)) or 1.0
        noise = transformed_errors(transform, seen.values, seen.error_variance) + self.options.measurement_error
        response = Response(residuals / math.sqrt(variance), noise / variance + _JITTER, self.profiled)
        search = Search(self.likelihood, response, 0.02 * self._spacing, self.options.method == "auto")
        return Scaled(transform, search, variance, self.likelihood.freedom * (math.log(variance) - 2 * log_slope))

    def starts(self, families: Families, scaled: Scaled, shape: float | None = None) -> Iterator[Parameters]:
        """Models to start from, with the held parameters in place. A `shape` is held too."""
        options, held, free = self.options, self.options.held(), list[Key]()
        if options.nugget is None and (families or not self.profiled):
            free.append(NUGGET)
        terms = []
        for index, family in enumerate(families):
            given = held.get(family.shape_name or "", shape)
            term = Term(family, 1.0, 1.0, (given or 1.0) if family.shape_name else 0.0)
            term = term._replace(azimuth=math.radians(held.get("azimuth", 0.0)), ratio=held.get("ratio", 1.0))
            term = term._replace(vertical_ratio=held.get("vertical_ratio", 1.0))
            if (sill := held.get("psill", held.get("slope"))) is not None:
                # A slope is the semivariance at the caller's unit of distance.
                term = term._replace(sill=max(sill / scaled.variance, 1e-300))
                term = term if family.has_sill else term._replace(range=1 / self.length)
            elif index or not self.profiled:
                free.append(("sill", index))
            if "range" in held or "scale" in held:
                term = term._replace(range=held.get("range", held.get("scale", 0) / term.unit.scale) / self.length)
            elif family.has_sill:
                free.append(("range", index))
            if family.shape_name and given is None:
                free.append(("shape", index))
            terms.append(term)
        model = Parameters(1.0 if options.nugget is None else options.nugget / scaled.variance, tuple(terms), (*free,))
        ranges = np.geomspace(min(2 * self._spacing, 0.15), 1.0, 3 if options.automatic else 8).tolist()
        for reach, nugget in product(ranges, [0.3] if options.automatic else [0.03, 0.5]):
            guesses = {NUGGET: nugget} | {("range", k): reach / 6**k for k in range(len(terms))}
            yield model.changed({key: value for key, value in guesses.items() if key in free})

    def turned(self, model: Parameters) -> Iterator[Parameters]:
        """Starts with the horizontal anisotropy free, unless it is held."""
        held = self.options.held()
        for turn in range(1 if "azimuth" in held else 4):
            guesses: dict[Key, float] = {}
            for index, term in enumerate(model.terms):
                guesses |= {} if "azimuth" in held else {("azimuth", index): turn * math.pi / 4}
                guesses |= {} if "ratio" in held else {("ratio", index): 0.6}
                guesses |= {("range", index): term.range * 1.3} if ("range", index) in model.free else {}
            yield model.freed(guesses)

    def layered(self, model: Parameters) -> Iterator[Parameters]:
        """Starts with the vertical ratio free. Layers are usually about as flat as the survey."""
        for ratio, longer in product(np.geomspace(min(max(self._flatness, 1e-4), 0.3) / 3, 1, 4).tolist(), [1, 5]):
            guesses = {("vertical_ratio", index): ratio for index in range(len(model.terms))}
            yield model.freed(guesses | {key: model[key] * longer for key in model.free if key[0] == "range"})

    def variogram(self, fit: Fit, scaled: Scaled, widening: float) -> Nested:
        """The fit in the caller's units, with the held parameters exactly as given."""
        model, options = fit.parameters, self.options
        fitted = model.variogram(self.length, scaled.variance * fit.evaluation.factor * widening)
        held = {name: value for name, value in options.held().items() if name != "azimuth" or options.ratio != 1}
        structures = [structure.changed(held) for structure in fitted.structures]
        vanishes = model.nugget < 1.01 * LEAST_NUGGET and not any(structure.smooth for structure in structures)
        nugget = Nugget((0.0 if vanishes else fitted.nugget) if options.nugget is None else options.nugget)
        error = [MeasurementError(options.measurement_error)] if options.measurement_error else []
        return Nested((nugget, *error, *structures), scaled.transform)


def _distinct(seen: Observations, averaged: bool) -> Observations:
    """The rows in sorted order. A copy of a row is no evidence of a zero nugget, so it counts once."""
    location, first = seen.locations
    columns = np.column_stack([seen.values, seen.error_variance, seen.drift])
    if len(first) == len(location):
        table = columns[first]
    elif averaged and not seen.error_variance.any():
        table = (
            np.column_stack([np.bincount(location, column) for column in columns.T]) / np.bincount(location)[:, None]
        )
    else:
        first = group_rows(np.vstack([location, columns.T]))[1]
        table = columns[first]
    return Observations(seen.coords[first], table[:, 0], table[:, 2:], table[:, 1])
