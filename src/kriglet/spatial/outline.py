"""Boundaries: reading them as one valid polygon, and finding the cells inside."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyproj
import shapely

from kriglet.errors import KrigletError, listed
from kriglet.io.crs import describe_crs, parse_crs, reproject, same_crs

# A long straight edge bends when reprojected, so it is first cut into short ones. An outline without any, such as a
# coast, is moved vertex by vertex, and so covers the same cells as in a GIS. Both are shares of the extent.
_LONG_EDGE, _SHORT_EDGE = 0.1, 1e-3


def read_outline(source: Any, crs: pyproj.CRS | None, layer: str | None = None) -> tuple[Any, pyproj.CRS | None]:
    """All polygons of `source` as one valid geometry, in `crs` or else their own, and that CRS."""
    if isinstance(source, shapely.Geometry):
        geometries, own_crs = np.array([source]), None
    else:
        from kriglet.io.vectors import read_vector

        frame = read_vector(source, layer=layer)
        geometries, own_crs = frame.geometry.to_numpy(), parse_crs(frame.crs)
    outline = merged_polygons(geometries)
    if crs is None:
        return outline, own_crs
    if own_crs is not None and not same_crs(own_crs, crs):
        outline = reprojected(outline, own_crs, crs)
    return outline, crs


def polygons_of(geometries: Any) -> np.ndarray:
    """The single polygons among geometries, however deeply collected."""
    parts = shapely.get_parts(geometries)
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def merged_polygons(geometries: np.ndarray) -> Any:
    polygons = polygons_of(geometries)
    if not len(polygons):
        kinds = sorted({item.geom_type for item in geometries if item is not None and not item.is_empty})
        raise KrigletError(f"A boundary must be made of polygons, but this one holds {listed(kinds) or 'nothing'}.")
    if not np.isfinite(shapely.get_coordinates(polygons)).all():
        raise KrigletError("The boundary has coordinates that are not finite.")
    polygons = polygons_of(shapely.make_valid(polygons))
    if not len(polygons):
        raise KrigletError("The boundary's polygons have no area.")
    return polygons[0] if len(polygons) == 1 else shapely.union_all(polygons)


def reprojected(outline: Any, source: pyproj.CRS, target: pyproj.CRS) -> Any:
    def move(points: np.ndarray) -> np.ndarray:
        moved = np.column_stack(reproject(points[:, 0], points[:, 1], source, target))
        if not np.isfinite(moved).all():
            raise KrigletError(
                f"The boundary cannot be moved from {describe_crs(source)} to {describe_crs(target)}. "
                "Check that its CRS is right."
            )
        return moved

    xmin, ymin, xmax, ymax = outline.bounds
    extent = max(xmax - xmin, ymax - ymin)
    vertices = shapely.get_num_coordinates([outline, shapely.segmentize(outline, _LONG_EDGE * extent)])
    if vertices[1] > vertices[0]:
        outline = shapely.segmentize(outline, _SHORT_EDGE * extent)
    return merged_polygons(np.array([shapely.transform(outline, move)]))


@dataclass(frozen=True)
class Crossings:
    """Where an outline crosses each row of cell centres.

    A centre is inside when an odd number of crossings precede it. They are found once for the whole grid, so a tile
    costs two binary searches for each of its rows, however many vertices the outline has.
    """

    keys: np.ndarray  # row * stride + the first column east of the crossing, sorted
    stride: int

    @classmethod
    def of(cls, outline: Any, x: np.ndarray, y: np.ndarray) -> Self:
        points, ring = shapely.get_coordinates(shapely.get_rings(polygons_of(outline)), return_index=True)
        rows_above = np.searchsorted(-y, -points[:, 1])
        spans = np.abs(np.diff(rows_above)) * (ring[1:] == ring[:-1])
        edge = np.repeat(np.arange(len(spans)), spans)
        first_row = np.minimum(rows_above[:-1], rows_above[1:])
        row = np.arange(len(edge)) + (first_row - np.cumsum(spans) + spans)[edge]
        (x0, y0), (x1, y1) = points[edge].T, points[edge + 1].T
        column = np.searchsorted(x, x0 + (y[row] - y0) / (y1 - y0) * (x1 - x0))
        stride = len(x) + 1
        return cls(np.sort(row * stride + column), stride)

    def inside(self, rows: range, cols: range) -> np.ndarray | None:
        """Which centres of a tile are inside; None if all are."""
        shape = len(rows), len(cols)
        starts = np.arange(rows.start, rows.stop) * self.stride + cols.start
        before = np.searchsorted(self.keys, starts, side="right")
        counts = np.maximum(np.searchsorted(self.keys, starts + len(cols)) - before, 0)
        starts_inside = before % 2 == 1
        if not counts.any():
            return None if starts_inside.all() else np.repeat(starts_inside, len(cols)).reshape(shape)
        row = np.repeat(np.arange(len(rows)), counts)
        keys = self.keys[np.arange(len(row)) + (before - np.cumsum(counts) + counts)[row]]
        flips = np.zeros(shape, bool)
        flips[:, 0] = starts_inside
        np.logical_xor.at(flips, (row, keys - starts[row]), True)
        inside = np.logical_xor.accumulate(flips, axis=1)
        return None if inside.all() else inside
