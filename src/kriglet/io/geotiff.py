"""Writing maps as GeoTIFF, tile by tile, or as NetCDF."""

import html
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from kriglet.errors import KrigletError, notify
from kriglet.io.atomic import whole_file
from kriglet.io.crs import parse_crs
from kriglet.io.georeference import GRID_MAPPING, Layout, cf_coordinates, is_xarray, layers_of, layout_of, spatial_dims
from kriglet.io.precision import Float32Check, checked_dtype, with_enough_precision

BLOCK = 256
_CACHE_BYTES = 64 * 2**20  # left alone, GDAL holds written blocks until they fill 5% of the machine's memory
_WINDOW_VALUES = 2**22
_MOST_BANDS = 65_535
_SIDECARS = (".aux.xml", ".ovr", ".msk")
_GDAL_ERRORS = (RasterioError, CPLE_BaseError)


class GeoTiffWriter:
    """Streams tiles into a GeoTIFF that appears at `path` only once it is whole.

    Use it in a `with` block, from one thread, with tiles aligned to `BLOCK` cells. Cells never written are nodata.
    Values that float32 would damage raise a `PrecisionError`: see `with_enough_precision`.
    """

    def __init__(
        self,
        path: str | os.PathLike,
        shape: tuple[int, int],
        transform: Affine,
        crs: Any,
        names: Sequence[str],
        dtype: str = "float32",
        cog: bool = False,
    ) -> None:
        if not 0 < len(names) <= _MOST_BANDS:
            raise KrigletError(f"A GeoTIFF holds 1 to {_MOST_BANDS:,} bands, not {len(names):,}.")
        self.path, self.names, self.dtype, self.cog = Path(path), list(names), checked_dtype(dtype), cog
        self._layout = Layout(transform, shape, parse_crs(crs))
        self._float32 = Float32Check()

    def __enter__(self) -> Self:
        self._writing = self._open()
        self._file = self._writing.__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._writing.__exit__(*failure)

    def write(self, rows: slice, cols: slice, arrays: Mapping[str, np.ndarray]) -> None:
        """Write one tile of every band."""
        height, width = self._layout.shape
        window = Window.from_slices(rows.indices(height)[:2], cols.indices(width)[:2])
        tile = np.empty((len(self.names), int(window.height), int(window.width)), self.dtype)
        for band, name in zip(tile, self.names, strict=True):
            if self.dtype == "float32":
                self._float32.add(name, arrays[name])
            band[...] = arrays[name]
        self._file.write(tile, window=window)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        # Without sidecars, which would be left behind under the temporary name.
        with whole_file(self.path) as temporary, rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_PAM_ENABLED=False):
            plain = temporary.with_suffix(".plain") if self.cog else temporary
            try:
                with rasterio.open(plain, "w", **self._profile()) as file:
                    file.descriptions = self.names
                    yield file
                    self._float32.finish()
                _check_complete(plain)
                with rasterio.open(plain) as file:
                    crs_is_lost = self._layout.crs is not None and not file.crs
                if self.cog:
                    _copy_as_cog(plain, temporary)
            except _GDAL_ERRORS as error:
                _raise_disk_error(plain)
                raise KrigletError(f"Cannot write {self.path}: {error.__cause__ or error}") from error
            finally:
                if self.cog:
                    plain.unlink(missing_ok=True)
        _remove_sidecars(self.path)
        if crs_is_lost:
            _write_crs_sidecar(self.path, self._layout.crs)

    def _profile(self) -> dict[str, Any]:
        transform, (height, width), crs = self._layout
        return {
            "driver": "GTiff",
            "height": height,
            "width": width,
            "count": len(self.names),
            "dtype": self.dtype,
            "crs": crs.to_wkt() if crs else None,
            "transform": transform,
            "nodata": np.nan,
            "tiled": True,
            "blockxsize": BLOCK,
            "blockysize": BLOCK,
            "interleave": "band",
            "compress": "deflate",  # ZSTD is faster still, but not every GIS reads it
            "zlevel": 1,
            "predictor": 3,
            "bigtiff": "if_safer",
        }


def _copy_as_cog(source: Path, target: Path) -> None:
    options = {"compress": "deflate", "level": 1, "predictor": "yes", "resampling": "average", "bigtiff": "if_safer"}
    rasterio.shutil.copy(source, target, driver="COG", blocksize=BLOCK, **options)
    _check_complete(target)


def _check_complete(path: Path) -> None:
    """GDAL does not report writes that fail while it closes a file, so look for every block."""
    length = path.stat().st_size
    with rasterio.open(path) as file:
        for band, row, col in np.ndindex(file.count, -(-file.height // BLOCK), -(-file.width // BLOCK)):
            offset, size = (
                int(file.get_tag_item(f"BLOCK_{item}_{col}_{row}", "TIFF", bidx=band + 1) or 0)
                for item in ("OFFSET", "SIZE")
            )
            if not (offset and size and offset + size <= length):
                raise RasterioError("part of it did not reach the disk, which may be full.")


def _raise_disk_error(path: Path) -> None:
    """GDAL hides why a write failed. Writing a little more brings out the system's own reason, if it has one."""
    with path.open("ab") as file:
        file.write(bytes(2**20))


def _remove_sidecars(path: Path) -> None:
    """Statistics, overviews and masks that a GIS left beside an earlier file would overrule the new one."""
    for suffix in _SIDECARS:
        with suppress(FileNotFoundError):
            path.expanduser().with_name(path.name + suffix).unlink()


def _write_crs_sidecar(path: Path, crs: Any) -> None:
    with whole_file(f"{path}.aux.xml") as temporary:
        temporary.write_text(f"<PAMDataset><SRS>{html.escape(crs.to_wkt())}</SRS></PAMDataset>", encoding="utf-8")
    notify(f"GeoTIFF cannot hold this CRS, so it is in {path.name}.aux.xml. Keep the two files together.")


def write_raster(maps: Any, path: str | os.PathLike, *, dtype: str = "float32", cog: bool = False) -> None:
    """Write a Dataset or DataArray as a GeoTIFF with named bands, or as NetCDF if `path` ends in `.nc`.

    `prediction` comes first and `sd` second. Values that float32 would damage are written as float64, with a notice.
    `cog=True` writes a cloud-optimised GeoTIFF, with overviews.
    """
    if not is_xarray(maps):
        raise KrigletError(f"write_raster takes an xarray Dataset or DataArray, not a {type(maps).__name__}.")
    maps, layout = _prepared(maps)
    path = Path(path)
    if path.suffix.lower() != ".nc":
        with_enough_precision(lambda dtype: _write_geotiff(maps, layout, path, dtype, cog), dtype)
    elif cog:
        raise KrigletError(f"cog=True is for GeoTIFF, but {path} names a NetCDF file.")
    else:
        with_enough_precision(lambda dtype: _write_netcdf(maps, layout, path, dtype), dtype)


def _prepared(maps: Any) -> tuple[Any, Layout]:
    """The maps as a north-up Dataset in band order, with dimensions (..., y, x)."""
    import xarray as xr

    (y_dim, x_dim), layout = spatial_dims(maps), layout_of(maps)
    if layout.transform.e > 0 and layout.shape[0] > 1:
        return _prepared(maps.isel({y_dim: slice(None, None, -1)}))
    layers = layers_of(maps)
    for name, layer in layers.items():
        if layer.dtype.kind not in "biuf" or layer.ndim > 3:
            raise KrigletError(f"{name!r} cannot be written: a band holds numbers, with at most one extra dimension.")
    names = sorted(layers, key=lambda name: {"prediction": 0, "sd": 1}.get(name, 2))
    dataset = xr.Dataset({name: layers[name] for name in names}, attrs=maps.attrs)
    return dataset.transpose(..., y_dim, x_dim).rename({y_dim: "y", x_dim: "x"}), layout


def _write_geotiff(maps: Any, layout: Layout, path: Path, dtype: str, cog: bool) -> None:
    names = [band for name, layer in maps.items() for band in _band_names(name, layer, alone=len(maps) == 1)]
    if len(set(names)) < len(names):
        raise KrigletError("Two bands would have the same name. Rename a variable or a label of the extra dimension.")
    with GeoTiffWriter(path, layout.shape, layout.transform, layout.crs, names, dtype, cog) as writer:
        for rows, cols in _windows(maps, len(names)):
            part = maps.isel(y=rows, x=cols).compute()  # all variables at once, since they share their tasks
            bands = (band for layer in part.values() for band in layer.to_numpy().reshape(-1, *layer.shape[-2:]))
            writer.write(rows, cols, dict(zip(names, bands, strict=True)))


def _band_names(name: str, layer: Any, alone: bool) -> list[str]:
    if layer.ndim == 2:
        return [name]
    dim = layer.dims[0]
    labels = layer[dim].to_numpy() if dim in layer.coords else range(1, len(layer) + 1)
    return [f"{dim if alone else name}_{label}" for label in labels]


def _windows(maps: Any, bands: int) -> Iterator[tuple[slice, slice]]:
    """Windows of whole blocks, large enough to hold several Dask chunks for its threads to share."""
    chunks = [layer.data.chunksize[-2:] for layer in maps.values() if layer.chunks] or [(BLOCK, BLOCK)]
    steps = -(-np.max(chunks, axis=0) // BLOCK) * BLOCK
    height, width = (steps * max(1, int(np.sqrt(_WINDOW_VALUES / bands / steps.prod())))).tolist()
    for row in range(0, maps.sizes["y"], height):
        for col in range(0, maps.sizes["x"], width):
            yield slice(row, row + height), slice(col, col + width)


def _write_netcdf(maps: Any, layout: Layout, path: Path, dtype: str) -> None:
    maps = maps.compute().reset_coords(drop=True).drop_encoding()
    if dtype == "float32":
        check = Float32Check()
        for name, layer in maps.items():
            check.add(name, layer.to_numpy())
        check.finish()
    maps = maps.astype(dtype).assign_coords(cf_coordinates(layout, maps.x.to_numpy(), maps.y.to_numpy()))
    maps.attrs = {**_netcdf_attributes(maps.attrs), "Conventions": "CF-1.8"}
    for layer in maps.values():
        layer.attrs = {**_netcdf_attributes(layer.attrs), "grid_mapping": GRID_MAPPING}
    with whole_file(path) as temporary:
        maps.to_netcdf(temporary, encoding={"x": {"_FillValue": None}, "y": {"_FillValue": None}})
    _remove_sidecars(path)


def _netcdf_attributes(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value if type(value) in (str, int, float, np.float64) else json.dumps(value, default=str)
        for name, value in attrs.items()
        if name not in ("_FillValue", "scale_factor", "add_offset")
    }
