"""Reading windows of rasters, from files or from xarray objects, as float64 with NaN for nodata."""

import os
import threading
import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kriglet.errors import KrigletError
from kriglet.io.crs import parse_crs
from kriglet.io.files import existing_file, unreadable_as
from kriglet.io.georeference import Layout, layers_of, layout_of, spatial_dims

_opening = threading.Lock()  # warning filters belong to the whole process


class RasterFile:
    """A file that GDAL reads. `bands` holds each band's name, or None. Any number of threads may read at once."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = existing_file(path, folder_too=True).absolute()
        self._idle: list[Any] = []
        weakref.finalize(self, _close_all, self._idle)
        with self._handle() as file:
            if not file.count:
                raise KrigletError(
                    f"{self.path.name} holds several rasters, or none. Open it with xarray and pass the variable."
                )
            if file.transform.is_identity or file.transform.is_degenerate:
                raise KrigletError(f"{self.path.name} is not georeferenced: it does not say where its cells lie.")
            self.layout = Layout(file.transform, file.shape, parse_crs(file.crs))
            self.bands: list[str | None] = list(file.descriptions)
            self._scaling = list(zip(file.scales, file.offsets, file.nodatavals, strict=True))
            self._has_mask = [not {"all_valid", "nodata"} & {f.name for f in flags} for flags in file.mask_flag_enums]
        self.close()

    def read(self, band: int, rows: slice, cols: slice, picks: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """The cells at `picks`, as (rows, columns) within a window of one band, counted from 0."""
        window = (rows.start, rows.stop), (cols.start, cols.stop)
        with self._handle() as file:
            values = _decoded(file.read(band + 1, window=window)[picks], *self._scaling[band])
            if self._has_mask[band]:
                values[file.read_masks(band + 1, window=window)[picks] == 0] = np.nan
        return values

    def close(self) -> None:
        """Release the file. A later read opens it again."""
        _close_all(self._idle)

    @contextmanager
    def _handle(self) -> Iterator[Any]:
        """A handle that no other thread holds, since GDAL's cannot be shared."""
        import rasterio

        with unreadable_as(self.path, "a raster"):
            try:
                file = self._idle.pop()
            except IndexError:
                with _opening, warnings.catch_warnings():
                    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
                    file = rasterio.open(self.path)
            try:
                yield file
            finally:
                self._idle.append(file)

    def __reduce__(self) -> tuple:
        return RasterFile, (self.path,)


def _close_all(handles: list[Any]) -> None:
    while handles:
        handles.pop().close()


class RasterArray:
    """A DataArray, in memory or lazy, read as a `RasterFile` is. A third dimension holds its bands."""

    def __init__(self, array: Any, layout: Layout | None = None) -> None:
        self.layout = layout or layout_of(array)
        dims = spatial_dims(array)
        array = array.squeeze([dim for dim in array.dims if dim not in dims and array.sizes[dim] == 1])
        if array.ndim > 3 or array.dtype.kind not in "biuf":
            raise KrigletError(f"The raster {array.name!r} must hold numbers, with at most one dimension of bands.")
        array = array.transpose(..., *dims)
        self.bands = _band_names(array)
        self._variable, attrs = array.variable, array.attrs
        nodata = next((attrs[key] for key in ("_FillValue", "missing_value", "nodata") if key in attrs), None)
        self._scaling = attrs.get("scale_factor", 1), attrs.get("add_offset", 0), nodata

    @classmethod
    def each_of(cls, dataset: Any) -> dict[str, "RasterArray"]:
        layout = layout_of(dataset)
        return {name: cls(layer, layout) for name, layer in layers_of(dataset).items() if layer.dtype.kind in "biuf"}

    def read(self, band: int, rows: slice, cols: slice, picks: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        window = self._variable[(band, rows, cols)[-self._variable.ndim :]]
        return _decoded(window.to_numpy()[picks], *self._scaling)

    def close(self) -> None:
        """The array's owner closes it."""


def _band_names(array: Any) -> list[str | None]:
    if array.ndim == 2:
        return [None]
    names = array.attrs.get("long_name")  # where rioxarray puts them
    if not isinstance(names, Sequence) or isinstance(names, str) or len(names) != len(array):
        names = array[array.dims[0]].to_numpy().tolist()
    return [name if isinstance(name, str) else None for name in names]


def _decoded(stored: np.ndarray, scale: float, offset: float, nodata: Any) -> np.ndarray:
    if stored.dtype.kind == "c":
        raise KrigletError("A raster of complex numbers cannot be a covariate.")
    values = stored.astype(float)
    if nodata is not None:
        with np.errstate(over="ignore"):
            missing = np.isin(stored, np.asarray(nodata).astype(stored.dtype if stored.dtype.kind == "f" else float))
        if stored.dtype == np.float32 and np.abs(nodata).max() > 3.4e38:  # often recorded with too few digits
            missing |= np.abs(values) > 3.4e38
        values[missing] = np.nan
    return values if (scale, offset) == (1, 0) else values * scale + offset
