"""The cells of a map."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyproj
import shapely
from affine import Affine
from shapely.affinity import translate

from kriglet import limits
from kriglet.errors import KrigletError
from kriglet.io.crs import describe_crs, parse_crs, unit_name
from kriglet.io.georeference import GRID_MAPPING, Layout, cf_coordinates
from kriglet.spatial.outline import Crossings, polygons_of, read_outline

if TYPE_CHECKING:
    import xarray as xr

Bounds = tuple[float, float, float, float]
Resolution = float | Sequence[float] | None

_DEFAULT_CELLS_ON_LONG_SIDE = 500


@dataclass(frozen=True, repr=False)
class Grid:
    """A north-up grid of cells, perhaps masked by a boundary. Make one with `from_bounds`, `from_boundary` or `like`.

    >>> grid = Grid.from_bounds((0, 0, 100, 50), resolution=30)
    >>> grid.shape, grid.bounds
    ((2, 4), (0.0, 0.0, 120.0, 60.0))
    """

    bounds: Bounds
    resolution: tuple[float, float]
    shape: tuple[int, int]
    crs: pyproj.CRS | None = None
    boundary: Any = None

    def __post_init__(self) -> None:
        _check_cell_count(self.size, self.resolution, self.crs)

    @classmethod
    def from_bounds(cls, bounds: Sequence[float], resolution: Resolution = None, crs: Any = None) -> Grid:
        """Cells from (xmin, ymin) that cover (xmin, ymin, xmax, ymax). `resolution` is in the unit of `crs`."""
        crs = parse_crs(crs)
        xmin, ymin, xmax, ymax = bounds = _checked_bounds(bounds, crs)
        dx, dy = _checked_resolution(resolution, bounds, crs)
        (cols, right), (rows, top) = _cover(xmin, xmax, dx), _cover(ymin, ymax, dy)
        return cls((xmin, ymin, right, top), (dx, dy), (rows, cols), crs)

    @classmethod
    def from_boundary(
        cls, boundary: Any, resolution: Resolution = None, crs: Any = None, layer: str | None = None
    ) -> Grid:
        """Cells whose centres lie in polygons, with edges on multiples of `resolution`.

        `boundary` is a vector file, a GeoDataFrame, a GeoSeries or a shapely geometry. It is reprojected to `crs`.
        """
        outline, crs = read_outline(boundary, parse_crs(crs), layer)
        xmin, ymin, xmax, ymax = bounds = _checked_bounds(outline.bounds, crs)
        dx, dy = _checked_resolution(resolution, bounds, crs)
        left, bottom = _multiple_below(xmin, dx), _multiple_below(ymin, dy)
        (cols, right), (rows, top) = _cover(left, xmax, dx), _cover(bottom, ymax, dy)
        return cls((left, bottom, right, top), (dx, dy), (rows, cols), crs, outline)

    @classmethod
    def like(cls, source: Any, crs: Any = None) -> Grid:
        """The cells of a raster file, an xarray object or a table of cell centres. `crs` is for one that has none."""
        from kriglet.spatial.sources import cells_of

        (transform, (rows, cols), own_crs), boundary = cells_of(source)
        if transform.b or transform.d:
            raise KrigletError("The raster is rotated, and a grid is north up. Use Grid.from_bounds instead.")
        left, right = sorted((transform.c, transform.c + cols * transform.a))
        bottom, top = sorted((transform.f, transform.f + rows * transform.e))
        resolution = abs(transform.a), abs(transform.e)
        return cls((left, bottom, right, top), resolution, (rows, cols), own_crs or parse_crs(crs), boundary)

    def within(self, boundary: Any, layer: str | None = None) -> Grid:
        """The same cells, masked by `boundary` as well as by any boundary they already have."""
        outline, crs = read_outline(boundary, self.crs, layer)
        if crs is not None and crs.is_geographic:  # one may run from 0 to 360, and the other from -180 to 180
            turns = [translate(outline, turn) for turn in (-360, 0, 360)]
            turns = [each for each in turns if each.bounds[0] < self.bounds[2] and each.bounds[2] > self.bounds[0]]
            outline = shapely.union_all(turns) if turns else outline
        if self.boundary is not None:
            outline = shapely.multipolygons(polygons_of(outline.intersection(self.boundary)))
        if not outline.intersects(shapely.box(*self.bounds)):
            raise KrigletError(f"The boundary lies outside {self!r}. Check the CRS of each.")
        return replace(self, crs=crs, boundary=outline)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def transform(self) -> Affine:
        return Affine(self.resolution[0], 0, self.bounds[0], 0, -self.resolution[1], self.bounds[3])

    @cached_property
    def x(self) -> np.ndarray:
        """Cell centres, west to east."""
        return _centres(self.bounds[0], self.resolution[0], self.shape[1])

    @cached_property
    def y(self) -> np.ndarray:
        """Cell centres, north to south."""
        return _centres(self.bounds[3], -self.resolution[1], self.shape[0])

    def inside(self, rows: slice = slice(None), cols: slice = slice(None)) -> np.ndarray | None:
        """Which cells of a tile have their centres inside the boundary; None if all have."""
        if self.boundary is None:
            return None
        return self._crossings.inside(range(self.shape[0])[rows], range(self.shape[1])[cols])

    def dataset(self, variables: Mapping[str, Any], attrs: Mapping[str, Any] | None = None) -> xr.Dataset:
        """Arrays on this grid as a georeferenced Dataset. Give one with a leading dimension as (its name, array)."""
        import xarray as xr

        layers = {}
        for name, value in variables.items():
            *leading, array = value if isinstance(value, tuple) else (value,)
            layers[name] = xr.Variable((*leading, "y", "x"), array, {"grid_mapping": GRID_MAPPING})
        return xr.Dataset(layers, self._coordinates, attrs)

    @cached_property
    def _crossings(self) -> Crossings:
        return Crossings.of(self.boundary, self.x, self.y)

    @cached_property
    def _coordinates(self) -> xr.Coordinates:
        import xarray as xr

        return xr.Coordinates(cf_coordinates(Layout(self.transform, self.shape, self.crs), self.x, self.y))

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        bounds = ", ".join(f"{edge:.10g}" for edge in self.bounds)
        return (
            f"Grid({self.shape[0]:,} rows × {self.shape[1]:,} columns of {_cell_size(self.resolution, self.crs)}, "
            f"bounds ({bounds}), CRS {describe_crs(self.crs)}{'' if self.boundary is None else ', masked'})"
        )


def _centres(edge: float, step: float, count: int) -> np.ndarray:
    centres = edge + (np.arange(count) + 0.5) * step
    centres.flags.writeable = False
    return centres


def _rounding(step: float, *edges: float) -> float:
    """The length below which a difference between edges is float error."""
    return 1e-9 * step + 4 * math.ulp(max(map(abs, edges)))


def _cover(low: float, high: float, step: float) -> tuple[int, float]:
    """How many steps from `low` cover `high`, and where they end."""
    count = max(1, round((high - low) / step))
    if abs(low + count * step - high) <= _rounding(step, low, high):
        return count, high
    count = math.ceil((high - low) / step)
    return count, low + count * step


def _multiple_below(edge: float, step: float) -> float:
    is_multiple = abs(round(edge / step) * step - edge) <= _rounding(step, edge)
    return edge if is_multiple else math.floor(edge / step) * step


def _checked_bounds(bounds: Any, crs: pyproj.CRS | None) -> Bounds:
    try:
        xmin, ymin, xmax, ymax = map(float, bounds)
    except (TypeError, ValueError):
        raise KrigletError(f"Bounds are four numbers, (xmin, ymin, xmax, ymax), not {bounds!r}.") from None
    bounds = xmin, ymin, xmax, ymax
    if not (0 < xmax - xmin < math.inf and 0 < ymax - ymin < math.inf):
        raise KrigletError(f"Bounds (xmin, ymin, xmax, ymax) must be finite, with each min below its max: {bounds}.")
    if crs is not None and crs.is_geographic and max(-ymin, ymax) > 90 + 1e-6:
        raise KrigletError(
            f"The bounds {bounds} pass latitude 90, but {describe_crs(crs)} is in degrees. "
            "Check the CRS, and that longitude comes first."
        )
    return bounds


def _checked_resolution(resolution: Any, bounds: Bounds, crs: pyproj.CRS | None) -> tuple[float, float]:
    width, height = bounds[2] - bounds[0], bounds[3] - bounds[1]
    if resolution is None:
        resolution = _round_number(max(width, height) / _DEFAULT_CELLS_ON_LONG_SIDE)
    try:
        dx, dy = np.broadcast_to(np.asarray(resolution, float), 2).tolist()
    except (TypeError, ValueError):
        dx = dy = math.nan
    if not (0 < dx < math.inf and 0 < dy < math.inf):
        raise KrigletError(f"The resolution must be a positive number, or a pair (dx, dy), not {resolution!r}.")
    if crs is not None and crs.is_geographic and dx > width and dy > height:
        raise KrigletError(
            f"A resolution of {dx:g} is larger than the whole extent ({width:g} × {height:g}): the unit of "
            f"{describe_crs(crs)} is degrees. Give it in degrees (0.01 is about 1 km), or use a projected CRS."
        )
    _check_cell_count(max(width / dx, 1) * max(height / dy, 1), (dx, dy), crs)
    return dx, dy


def _round_number(target: float) -> float:
    exponent = math.floor(math.log10(target))
    candidates = [float(f"{digits}e{exponent}") for digits in (1, 2, 2.5, 5, 10)]
    return min(candidates, key=lambda candidate: abs(math.log(candidate / target)))


def _check_cell_count(count: float, resolution: tuple[float, float], crs: pyproj.CRS | None) -> None:
    if count > limits.GRID_CELLS:
        shown = f"{count:,.0f}" if count < 1e18 else f"{count:.1e}"
        raise KrigletError(
            f"A resolution of {_cell_size(resolution, crs)} asks for {shown} cells, and the limit is "
            f"{limits.GRID_CELLS:,}. Choose a coarser resolution or a smaller area."
        )


def _cell_size(resolution: tuple[float, float], crs: pyproj.CRS | None) -> str:
    units = f"{unit_name(crs)}s".replace("foots", "feet")
    return f"{resolution[0]:g} × {resolution[1]:g} {units}"
