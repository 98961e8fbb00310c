"""The values of a raster at points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyproj

from kriglet.io.crs import reproject
from kriglet.io.georeference import Layout

_WINDOW = 1024  # cells on a side of the most that is read at once
_ON_EDGE = 1e-6  # of a cell: anything nearer to an edge is on it, but for rounding


class RasterLookup:
    """Where some points fall in a raster. It serves all rasters of the same layout."""

    def __init__(self, layout: Layout, x: np.ndarray, y: np.ndarray, crs: pyproj.CRS | None) -> None:
        transform, self._shape, own_crs = layout
        height, width = self._shape
        x, y = reproject(x, y, crs, own_crs)
        inverse = ~transform
        with np.errstate(invalid="ignore", over="ignore"):
            if (shared_crs := own_crs or crs) is not None and shared_crs.is_geographic:
                x = wrap_longitudes(x, transform.c + (transform.a * width + transform.b * height) / 2)
            east, north = x - transform.c, y - transform.f
            row, col = inverse.d * east + inverse.e * north, inverse.a * east + inverse.b * north
        self.covered = (np.abs(row - height / 2) <= height / 2 + _ON_EDGE) & (
            np.abs(col - width / 2) <= width / 2 + _ON_EDGE
        )
        self._row, self._col = row[self.covered], col[self.covered]
        # A point on an edge belongs to the cell east or south of it, however the raster is stored.
        rows = np.floor(self._row + np.sign(inverse.d or -inverse.e) * _ON_EDGE)
        cols = np.floor(self._col + np.sign(inverse.a or -inverse.b) * _ON_EDGE)
        self._windows = list(self._grouped(rows, cols))

    def values(self, raster: Any, band: int, resampling: str) -> np.ndarray:
        found = _read(raster, band, self._windows, len(self._row))
        if resampling == "bilinear":
            found = self._bilinear(raster, band, has_value=~np.isnan(found))
        values = np.full(len(self.covered), np.nan)
        values[self.covered] = found
        return values

    def _bilinear(self, raster: Any, band: int, has_value: np.ndarray) -> np.ndarray:
        """The weighted mean of those of the four nearest centres that have a value, if the point's own cell has."""
        (top, down), (left, across) = np.divmod(self._row - 0.5, 1), np.divmod(self._col - 0.5, 1)
        rows, cols = np.concatenate([top, top, top + 1, top + 1]), np.concatenate([left, left + 1, left, left + 1])
        corners = _read(raster, band, list(self._grouped(rows, cols)), len(rows)).reshape(4, -1)
        weights = np.array([(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across])
        known = np.isfinite(corners)
        weights *= known
        with np.errstate(invalid="ignore"):
            return np.where(has_value, (weights * np.where(known, corners, 0)).sum(0) / weights.sum(0), np.nan)

    def _grouped(self, rows: np.ndarray, cols: np.ndarray) -> Iterator[tuple]:
        """For each window to read: which points it serves, its rows, its columns, and their cells within it."""
        if not len(rows):
            return
        rows, cols = (
            np.clip(at, 0, size - 1).astype(np.intp) for at, size in zip((rows, cols), self._shape, strict=True)
        )
        groups: list[Any] = [slice(None)]
        if (np.ptp(rows) + 1) * (np.ptp(cols) + 1) > _WINDOW**2:
            keys = rows // _WINDOW * (self._shape[1] // _WINDOW + 1) + cols // _WINDOW
            order = np.argsort(keys, kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        for group in groups:
            row, col = rows[group], cols[group]
            top, left = int(row.min()), int(col.min())
            yield group, slice(top, int(row.max()) + 1), slice(left, int(col.max()) + 1), (row - top, col - left)


def _read(raster: Any, band: int, windows: list[tuple], count: int) -> np.ndarray:
    values = np.empty(count)
    for points, *window in windows:
        values[points] = raster.read(band, *window)
    return values


def wrap_longitudes(longitudes: np.ndarray, centre: float) -> np.ndarray:
    """The same meridians, within half a turn of `centre`."""
    return longitudes - 360 * np.floor((longitudes - centre + 180 + 1e-10) / 360)
