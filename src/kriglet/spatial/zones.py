"""Zones: reading polygons onto a grid, and cutting each into weighted points."""

import math
from typing import Any, NamedTuple

import numpy as np
import shapely

from kriglet.errors import KrigletError, listed
from kriglet.io.crs import parse_crs, same_crs
from kriglet.spatial.grid import Grid
from kriglet.spatial.outline import merged_polygons, polygons_of, reprojected

MOST_NODES = 2**20
_SCANS_PER_ROW = 4
_MOST_SCANS = 2**16


class Nodes(NamedTuple):
    """The centroids and areas of the pieces that a lattice cuts from a zone."""

    coords: np.ndarray
    areas: np.ndarray


def zone_outlines(frame: Any, grid: Grid) -> list[Any]:
    """Each row's polygons, mended and in the grid's CRS; None for a row without any area."""
    geometries, own = frame.geometry.to_numpy(), parse_crs(frame.crs)
    if grid.crs is None and own is not None and own.is_geographic:
        raise KrigletError("The zones are in longitude and latitude, but the samples and the grid have no CRS.")
    if not np.isfinite(shapely.get_coordinates(geometries)).all():
        raise KrigletError("The zones have coordinates that are not finite.")
    mended = [polygons_of(geometry) for geometry in geometries]
    if not any(map(len, mended)):
        kinds = sorted({item.geom_type for item in geometries if item is not None and not item.is_empty})
        raise KrigletError(f"Zones must be polygons, but these hold {listed(kinds) or 'nothing'}.")
    outlines = [merged_polygons(parts) if shapely.area(shapely.make_valid(parts)).any() else None for parts in mended]
    if own is None or grid.crs is None or same_crs(own, grid.crs):
        return outlines
    return [outline and reprojected(outline, own, grid.crs) for outline in outlines]


def mapped_area(grid: Grid) -> Any:
    """The part of the plane that a grid maps."""
    box = shapely.box(*grid.bounds)
    return box if grid.boundary is None else shapely.multipolygons(polygons_of(box.intersection(grid.boundary)))


def relative_areas(y: np.ndarray, grid: Grid) -> np.ndarray:
    """The ground area of cells at `y`, up to a factor. Cells in degrees shrink towards the poles."""
    if grid.crs is None or not grid.crs.is_geographic:
        return np.ones(len(y))
    return np.cos(y * grid.crs.axis_info[0].unit_conversion_factor)


def nodes_of(outline: Any, grid: Grid, least: float) -> Nodes:
    """Cut a zone along the grid's cells: subdivided to give `least` pieces, or merged to keep within MOST_NODES."""
    cells = outline.area / math.prod(grid.resolution)
    # An odd number of merged cells has a cell's centre as its own.
    merged = math.ceil(math.sqrt(cells / MOST_NODES)) | 1
    step = np.array(grid.resolution) * merged / math.ceil(math.sqrt(least * merged**2 / cells))
    # A sliver crosses far more cells than its area would fill.
    step *= max(outline.length / step.min() / _MOST_SCANS / 4, 1.0) if cells < least else 1.0
    scans = _SCANS_PER_ROW if outline.area / step.prod() < _MOST_SCANS else 1
    origin = np.array(grid.bounds[:2])

    scan, west, east = _spans(outline, origin, step / [1, scans])
    if not len(scan):
        return Nodes(shapely.get_coordinates(outline.representative_point()), np.array([outline.area]))
    span, column = _ranges(np.floor(west), np.ceil(east))
    start, end = np.maximum(west[span], column), np.minimum(east[span], column + 1)
    keys = (scan[span] // scans - scan.min() // scans) * (np.ptp(column) + 1) + column - column.min()
    piece, lengths = np.unique(keys, return_inverse=True)[1], end - start
    areas = np.bincount(piece, lengths)
    centres = [np.bincount(piece, lengths * at) / areas for at in ((start + end) / 2, (scan[span] + 0.5) / scans)]
    return Nodes(origin + np.column_stack(centres) * step, areas * (outline.area / areas.sum()))


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every whole number in each range: the range's index, and the number."""
    sizes = (stops - starts).astype(np.int64)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts.astype(np.int64) - np.cumsum(sizes) + sizes)[owner]


def _spans(outline: Any, origin: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the middle lines of a lattice's rows run inside an outline: the row, and both ends in steps."""
    points, ring = shapely.get_coordinates(shapely.get_rings(polygons_of(outline)), return_index=True)
    points, is_edge = (points - origin) / step, ring[1:] == ring[:-1]
    (x0, y0), (x1, y1) = points[:-1][is_edge].T, points[1:][is_edge].T
    edge, row = _ranges(np.ceil(np.minimum(y0, y1) - 0.5), np.ceil(np.maximum(y0, y1) - 0.5))
    x = x0[edge] + (row + 0.5 - y0[edge]) / (y1 - y0)[edge] * (x1 - x0)[edge]
    order = np.lexsort([x, row])
    # Rounded, so that an edge along a cell's side takes no splinter from the next cell.
    row, west, east = row[order[::2]], x[order[::2]].round(7), x[order[1::2]].round(7)
    return row[east > west], west[east > west], east[east > west]
