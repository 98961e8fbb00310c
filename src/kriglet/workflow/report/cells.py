"""The cells that the report draws and reads out: all of a modest map, and a lattice of a large one."""

import base64
import math
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from kriglet.plot.maps import MOST_PIXELS
from kriglet.spatial.grid import Grid

_FILLED_AT_MOST = 260_000
"""Enough for a square map at the default resolution."""
_DIGITS, _DIGITS_OF_FLOAT32 = 4, 7


@dataclass(frozen=True)
class Cells:
    """One cell from the middle of each square of `step` by `step`. Pictures and read-out share them, and so agree."""

    bands: dict[str, np.ndarray]
    grid: Grid
    """Of the squares."""
    step: int
    x: np.ndarray
    """With `y`, the centres of the cells that were read."""
    y: np.ndarray

    @classmethod
    def read(cls, path: Path, grid: Grid, filled: int) -> "Cells":
        """From the GeoTIFF on `grid`, of whose cells `filled` have a prediction."""
        # Within the plots' own limit, so that they do not thin again.
        step = max(math.ceil(math.sqrt(filled / _FILLED_AT_MOST)), math.ceil(max(grid.shape) / MOST_PIXELS))
        rows, cols = (np.minimum(np.arange(0, count, step) + step // 2, count - 1) for count in grid.shape)
        (left, _, _, top), (width, height) = grid.bounds, (step * side for side in grid.resolution)
        bounds = left, top - len(rows) * height, left + len(cols) * width, top
        squares = replace(grid, bounds=bounds, resolution=(width, height), shape=(len(rows), len(cols)))
        return cls(_read_lattice(path, rows, cols), squares, step, grid.x[cols], grid.y[rows])

    def readout(self) -> dict[str, Any]:
        """What the page's script needs to tell the values under the pointer."""
        decimals = max(0, 1 - math.floor(math.log10(min(self.grid.resolution) / self.step / 2)))
        geographic = self.grid.crs is not None and self.grid.crs.is_geographic
        digits = {"prediction": _digits_to_show(self.bands["prediction"]), "sd": _DIGITS}
        return {
            "axes": ["Longitude", "Latitude"] if geographic else ["x", "y"],
            "x": [round(value, decimals) for value in self.x.tolist()],
            "y": [round(value, decimals) for value in self.y.tolist()],
            "bands": {name: _packed(self.bands[name], count) for name, count in digits.items() if name in self.bands},
        }


def _read_lattice(path: Path, rows: np.ndarray, cols: np.ndarray) -> dict[str, np.ndarray]:
    # Block by block, since GDAL's own thinning would read the averages in a cloud-optimised file's overviews.
    with rasterio.Env(GDAL_CACHEMAX=64), rasterio.open(path) as file:
        values = np.empty((file.count, len(rows), len(cols)), np.float32)
        for _, window in file.block_windows(1):
            down, across = (
                slice(*np.searchsorted(*each)) for each in zip((rows, cols), window.toranges(), strict=True)
            )
            if rows[down].size and cols[across].size:
                block = file.read(window=window)
                values[:, down, across] = block[:, rows[down, None] - window.row_off, cols[across] - window.col_off]
        return dict(zip(file.descriptions, values, strict=True))


def _packed(band: np.ndarray, digits: int) -> dict[str, Any]:
    """Float32 without the bits that are not shown, as differences from the cell before, byte by byte, deflated."""
    dropped = max(0, 23 - math.ceil(digits * math.log2(10)) - 1)
    bits = np.where(np.isnan(band), np.float32(np.nan), band).ravel().view(np.uint32)
    kept = (bits + np.uint32((1 << dropped) // 2)) >> np.uint32(dropped)
    steps = np.diff(kept, prepend=np.uint32(0)).view(np.int32)
    zigzag = (steps << 1) ^ (steps >> 31)  # small steps of either sign leave the high bytes zero
    planes = zigzag.astype("<i4").view(np.uint8).reshape(-1, 4).T
    return {"digits": digits, "dropped": dropped, "data": base64.b64encode(zlib.compress(planes.tobytes())).decode()}


def _digits_to_show(values: np.ndarray) -> int:
    """More for values that vary little for their size, such as pressures.

    >>> _digits_to_show(np.array([3.0, 40.0])), _digits_to_show(np.array([101_300.0, 101_700.0]))
    (4, 6)
    """
    values = values[np.isfinite(values)]
    if not len(values) or not (spread := float(values.max()) - float(values.min())):
        return _DIGITS_OF_FLOAT32
    return min(_DIGITS + max(0, int(math.log10(float(np.abs(values).max()) / spread))), _DIGITS_OF_FLOAT32)
