"""Gaussian realisations on grids and at points, from a fitted model or straight from a variogram."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from kriglet import limits
from kriglet.core.joint import Targets
from kriglet.core.simulation import Conditioning, Sequence, can_be_exact, exact_errors
from kriglet.core.system import System
from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.canvas import REALISATION, Canvas, Embed, GridCanvas, PointCanvas
from kriglet.estimators.field import NO_COORDINATE, Field, Located
from kriglet.estimators.mapping import MapJob
from kriglet.estimators.outputs import FILLED, report
from kriglet.models.checks import number, whole_number
from kriglet.models.packed import as_points
from kriglet.models.variogram import Variogram, main_stretch
from kriglet.spatial.frame import Frame
from kriglet.spatial.grid import Grid
from kriglet.spatial.places import Places, Source, locate
from kriglet.threads import map_on_threads, serial_blas

_NOWHERE = "There is nowhere to simulate: no cell or point is inside the boundary and has a prediction."


def simulate(
    variogram: Variogram,
    grid_or_points: Any,
    n: int,
    mean: float = 0.0,
    random_state: Any = None,
    *,
    neighbours: int = 32,
) -> xr.DataArray:
    """`n` unconditional realisations of a variogram. If it carries a transform, `mean` is on the transformed scale.

    >>> import kriglet as kg
    >>> grid = kg.Grid.from_bounds((0, 0, 100, 50), resolution=10)
    >>> dict(simulate(kg.Spherical(psill=1, range=30), grid, 3, random_state=0).sizes)
    {'realisation': 3, 'y': 5, 'x': 10}
    """
    if not isinstance(variogram, Variogram):
        raise KrigletError(
            f"Expected a variogram, such as Spherical(psill=1, range=300), not {variogram!r:.60}. "
            "A fitted model has its own simulate method."
        )
    mean, n = number("mean", mean), whole_number("n", n)
    canvas = (
        GridCanvas(n, grid_or_points) if isinstance(grid_or_points, Grid) else PointCanvas(n, locate(grid_or_points))
    )
    size = canvas.values.shape[1]
    spread = canvas.places(np.linspace(0, size - 1, min(size, 10_000)).astype(int))
    if not (is_finite := np.isfinite(spread.coords).all(axis=1)).any():
        raise KrigletError(_NOWHERE)
    frame = Frame.fit(spread.coords[is_finite], spread.crs)
    variogram.check_valid_in(frame.embed(spread.coords[is_finite]).shape[1])

    def located(places: Places) -> Located:
        missing = ~np.isfinite(places.coords).all(axis=1)
        rows = np.flatnonzero(~missing)
        targets = Targets(as_points(frame.embed(places.coords[rows])), np.empty((len(rows), 0)))
        return Located(rows, targets, np.full(len(rows), mean), {NO_COORDINATE: missing})

    simulation = _Simulation(canvas, variogram, located, lambda places: frame.embed(places.coords))
    return simulation.run(random_state, neighbours).rename("value")


def simulate_model(
    model: SpatialEstimator, where: MapJob | Source, n: int, random_state: Any, conditional: bool, neighbours: int
) -> xr.DataArray:
    field, n = Field.of(model, "simulate", needs_variogram=True), whole_number("n", n)
    canvas = GridCanvas(n, where.grid, where.level) if isinstance(where, MapJob) else PointCanvas(n, where)
    with serial_blas():
        coefficients = None if conditional else field.kriging.system_.trend.coefficients

    def located(places: Places) -> Located:
        if isinstance(where, MapJob):
            places = model.places_at(places.coords, places.crs, where.covariates)
        found = field.locate(places, share=1.0)
        return (
            found if coefficients is None else found._replace(offset=found.offset + found.targets.drift @ coefficients)
        )

    def embed(places: Places) -> np.ndarray:
        return model.frame_.embed(places.in_crs(model.crs_).coords)

    variogram = field.kriging.variogram_.under(field.unit.transform)
    simulation = _Simulation(canvas, variogram, located, embed, field if conditional else None)
    return simulation.run(random_state, neighbours).rename(model.samples_.name)


Draw = Callable[[np.ndarray, Targets, np.random.Generator], tuple[np.ndarray, np.ndarray]]
"""From positions and their targets: the mean (NaN for no answer), and the (targets, realisations) departures."""


@dataclass(frozen=True)
class _Simulation:
    canvas: Canvas
    variogram: Variogram
    locate: Callable[[Places], Located]
    embed: Embed
    field: Field | None = None
    """Holds the samples to honour, if any."""

    @property
    def system(self) -> System | None:
        return self.field.kriging.system_ if self.field else None

    def run(self, random_state: Any, neighbours: int) -> xr.DataArray:
        rng, neighbours = _generator(random_state), whole_number("neighbours", neighbours, most=limits.NEIGHBOURS)
        if self.field is None and not self.variogram.bounded:
            raise KrigletError(
                "A linear or power variogram has no sill, so without samples its field has no level. "
                "Use a bounded family, or simulate conditionally."
            )
        pieces, count = self.canvas.pieces(), len(self.canvas.values)
        draw: Draw = self._exactly
        if not (targets := sum(len(piece()) for piece in pieces)):
            raise KrigletError(_NOWHERE)
        if can_be_exact(self.system, targets):
            pieces = [np.concatenate([piece() for piece in pieces]).copy]
        else:
            draw = self._in_sequence(rng, neighbours)
        # Each piece has its own stream, so that the order in which threads take them plays no part.
        seeds = np.random.SeedSequence(rng.integers(2**63, size=2)).spawn(len(pieces))
        counts = map_on_threads(
            lambda index: self._finish(pieces[index](), draw, np.random.default_rng(seeds[index])), range(len(pieces))
        )
        total = sum(counts, Counter[str]())
        report(total, self.canvas.noun)
        if not total[FILLED]:
            raise KrigletError(_NOWHERE)
        return self.canvas.labelled().assign_coords({REALISATION: np.arange(count)})

    def _finish(self, positions: np.ndarray, draw: Draw, rng: np.random.Generator) -> Counter[str]:
        """Write the realisations at some positions in the data's units, and count the positions by fate."""
        if not len(positions):
            return Counter()
        rows, targets, offset, gaps = self.locate(self.canvas.places(positions))
        counts = Counter({reason: self.canvas.rows_at(positions[hit]) for reason, hit in gaps.items()})
        self.canvas.values[:, np.delete(positions, rows)] = np.nan
        if not len(positions := positions[rows]):
            return counts
        mean, departures = draw(positions, targets, rng)
        if self.field:
            departures *= np.sqrt(self.field.inflation)
            counts.update({why: self.canvas.rows_at(positions[hit]) for why, hit in self.field.unreached(mean).items()})
        departures += (mean + offset)[:, None]
        transform = self.variogram.transform
        self.canvas.values[:, positions] = (transform.inverse(departures) if transform else departures).T
        return counts + Counter({FILLED: int(np.count_nonzero(~np.isnan(mean)))})

    def _exactly(
        self, positions: np.ndarray, targets: Targets, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        system, count = self.system, len(self.canvas.values)
        mean = system.predict(*targets, variance=False).mean if system else np.zeros(len(positions))
        reached, errors = ~np.isnan(mean), np.zeros((len(mean), count))
        if reached.any():
            model = system.model if system else self.variogram.packed()
            errors[reached] = exact_errors(model, system, targets.take(reached), count, rng)
        return mean, errors

    def _in_sequence(self, rng: np.random.Generator, neighbours: int) -> Draw:
        """Fill the canvas with an unconditional field. Returns the step that adds the nugget and honours samples."""
        system, values = self.system, self.canvas.values
        stretch = main_stretch(self.variogram.structures)
        sequence = Sequence(self.variogram.packed(), neighbours, stretch, rng)
        at_sites = self.canvas.draw(
            sequence, self.embed, system.sites.points if system else as_points(np.empty((0, 1)))
        )
        conditioning = system and Conditioning(system, at_sites, rng)

        def draw(positions: np.ndarray, targets: Targets, own: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            field = np.ascontiguousarray(values[:, positions].T)
            if conditioning:
                return conditioning.apply(targets, field, own)
            return np.zeros(len(field)), field + np.sqrt(self.variogram.nugget) * own.standard_normal(field.shape)

        return draw


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    is_seed = isinstance(random_state, Integral) and int(random_state) >= 0
    if not (is_seed or isinstance(random_state, np.random.Generator | np.random.SeedSequence | None)):
        raise KrigletError(f"random_state is a whole number from 0, a Generator or None, not {random_state!r:.60}.")
    return np.random.default_rng(random_state)
