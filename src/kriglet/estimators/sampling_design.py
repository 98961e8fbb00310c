"""Where to sample next."""

import math
from collections import Counter
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from kriglet import limits
from kriglet.core.sampling_design import best_sites, gains
from kriglet.errors import KrigletError, counted, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.field import Field
from kriglet.models.checks import number, whole_number
from kriglet.spatial.grid import Grid
from kriglet.spatial.outline import Crossings
from kriglet.spatial.zones import mapped_area, relative_areas
from kriglet.threads import serial_blas

_MOST_CELLS = 40_000


def suggest(
    model: SpatialEstimator,
    grid_or_boundary: Any,
    n: int,
    covariates: Any = None,
    *,
    error_variance: float = 0.0,
    z: float | None = None,
) -> gpd.GeoDataFrame:
    """The next `n` cells to sample, each the one that most reduces the map's mean kriging variance after those before.

    `gain` is the fall in that variance, `mean_variance` what is left, and `reduction` the share removed so far. Under a
    transform they are on its scale. `error_variance` is that of a new sample, beyond any `MeasurementError`.
    """
    if not isinstance(model, SpatialEstimator):
        raise KrigletError(f"Expected a fitted Kriging or RegressionKriging, not {model!r:.60}.")
    field, n = Field.of(model, "suggest sites", needs_variogram=True), whole_number("n", n, most=limits.SUGGESTED_SITES)
    system = field.kriging.system_
    noise = field.kriging.variogram_.measurement_error + number("error_variance", error_variance, least=0)
    grid = (
        grid_or_boundary if isinstance(grid_or_boundary, Grid) else Grid.from_boundary(grid_or_boundary, crs=model.crs_)
    )
    job = model.map_job(grid, covariates, z=z)
    coords = _spread_cells(job.grid, z)
    with job.covariates, serial_blas():
        rows, cells, offset, gaps = field.locate(model.places_at(coords, job.grid.crs, job.covariates), share=1.0)
        estimate = field.predict(cells, offset)
        _notice_left_out(gaps | estimate.gaps, len(coords))
        reached = ~np.isnan(estimate.mean)
        rows, cells, variances = rows[reached], cells.take(reached), estimate.scale[reached] ** 2
        if not variances.any():
            raise KrigletError("No cell of the map has an uncertain prediction, so no site can improve it.")
        if not any(structure.psill for structure in field.kriging.variogram_.structures):
            raise KrigletError("The variogram has no spatial structure, so one site is as good as another.")
        shares = relative_areas(coords[rows, 1], job.grid)
        shares /= shares.sum()
        chosen = best_sites(system, cells, shares, variances / field.inflation, n, noise)
        if not len(chosen):
            raise KrigletError("The samples already tell all that a new one could: only the nugget is left.")
        gain = gains(system, cells, shares, chosen, noise) * field.inflation
    if len(chosen) < n:
        notify(f"Only {counted(len(chosen), 'site')} of the {n:,} can reduce the variance. A finer grid offers more.")
    left = np.maximum(shares @ variances - np.cumsum(gain), 0)
    x, y = coords[rows[chosen], :2].T
    table = {"x": x, "y": y, "gain": gain, "mean_variance": left, "reduction": 1 - left / (shares @ variances)}
    frame = pd.DataFrame(table, pd.RangeIndex(1, len(chosen) + 1, name="rank"))
    return gpd.GeoDataFrame(
        frame, geometry=gpd.points_from_xy(x, y, None if z is None else np.full(len(x), z)), crs=job.grid.crs
    )


def _spread_cells(grid: Grid, level: float | None) -> np.ndarray:
    """The centres inside the boundary, or an even lattice of them if they are many."""
    stride = max(math.ceil(math.sqrt(mapped_area(grid).area / math.prod(grid.resolution) / _MOST_CELLS)), 1)
    x, y = (axis[(len(axis) - 1) % stride // 2 :: stride] for axis in (grid.x, grid.y))
    inside = None if grid.boundary is None else Crossings.of(grid.boundary, x, y).inside(range(len(y)), range(len(x)))
    row, column = np.nonzero(np.ones((len(y), len(x)), bool) if inside is None else inside)
    if not len(row):
        raise KrigletError("No cell centre lies inside the boundary. Use a finer resolution, or check its CRS.")
    return np.column_stack([x[column], y[row], *([] if level is None else [np.full(len(row), level)])])


def _notice_left_out(gaps: dict[str, np.ndarray], cells: int) -> None:
    for reason, count in (+Counter({reason: int(hit.sum()) for reason, hit in gaps.items()})).items():
        notify(f"{counted(count, 'cell')} of the {cells:,} considered played no part, because {reason}.")
