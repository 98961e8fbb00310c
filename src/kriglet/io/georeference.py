"""Where a raster's cells lie, and how xarray objects record that."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyproj
from affine import Affine

from kriglet.errors import KrigletError, listed
from kriglet.io.crs import parse_crs

GRID_MAPPING = "spatial_ref"
_X_NAMES = ("x", "lon", "longitude", "long", "easting")
_Y_NAMES = ("y", "lat", "latitude", "northing")


class Layout(NamedTuple):
    transform: Affine
    shape: tuple[int, int]
    crs: pyproj.CRS | None


def is_xarray(value: Any) -> bool:
    """Whether this is a DataArray or a Dataset, without importing xarray."""
    return hasattr(value, "dims") and hasattr(value, "coords")


def cf_coordinates(layout: Layout, x: np.ndarray, y: np.ndarray) -> dict[str, tuple]:
    """The xarray coordinates from which rioxarray, GDAL and other CF readers place a grid."""
    mapping, x_attrs, y_attrs = _cf_attributes(layout.crs.srs) if layout.crs else ({}, {"axis": "X"}, {"axis": "Y"})
    geotransform = " ".join(repr(float(number)) for number in layout.transform.to_gdal())
    return {
        "y": ("y", y, dict(y_attrs)),
        "x": ("x", x, dict(x_attrs)),
        GRID_MAPPING: ((), 0, {**mapping, "GeoTransform": geotransform}),
    }


@lru_cache(maxsize=32)
def _cf_attributes(definition: str) -> tuple[dict, dict, dict]:
    crs = pyproj.CRS(definition)
    mapping = crs.to_cf()
    axes = {axis.get("axis"): axis for axis in crs.cs_to_cf()}
    return {**mapping, "spatial_ref": mapping["crs_wkt"]}, axes.get("X", {"axis": "X"}), axes.get("Y", {"axis": "Y"})


def spatial_dims(data: Any) -> tuple[str, str]:
    """The names of the (y, x) dimensions of an xarray object."""

    def find(axis: str, usual: tuple[str, ...]) -> str:
        for dim in data.dims:
            if dim in data.coords and (str(dim).lower() in usual or data[dim].attrs.get("axis") == axis):
                return dim
        raise KrigletError(
            "A raster needs dimensions named x and y (or lon and lat), with coordinates; "
            f"this one has {listed(list(data.dims)) or 'none'}."
        )

    return find("Y", _Y_NAMES), find("X", _X_NAMES)


def layers_of(data: Any) -> dict[str, Any]:
    """The variables of a Dataset that cover the grid, or a DataArray alone, by name."""
    if not hasattr(data, "data_vars"):
        return {"value" if data.name is None else str(data.name): data}
    dims = set(spatial_dims(data))
    return {str(name): layer for name, layer in data.data_vars.items() if dims <= set(layer.dims)}


def layout_of(data: Any) -> Layout:
    """The layout of an xarray object. Its coordinates overrule a recorded transform, which slicing leaves stale."""
    y_dim, x_dim = spatial_dims(data)
    x, y, attrs = data[x_dim].to_numpy(), data[y_dim].to_numpy(), _grid_mapping(data)
    recorded = Affine.from_gdal(*map(float, attrs["GeoTransform"].split())) if "GeoTransform" in attrs else None
    left, dx = _axis(x, x_dim, (recorded.c, recorded.a) if recorded else None)
    top, dy = _axis(y, y_dim, (recorded.f, recorded.e) if recorded else None)
    crs = _crs_of(data, attrs)
    if crs is None and str(x_dim).lower().startswith("lon") and np.abs(y).max() <= 90 and np.abs(x).max() <= 360:
        crs = parse_crs(4326)
    return Layout(Affine(dx, 0, left, 0, dy, top), (len(y), len(x)), crs)


def _grid_mapping(data: Any) -> dict:
    declared = [item.attrs.get("grid_mapping", item.encoding.get("grid_mapping")) for item in layers_of(data).values()]
    variables = getattr(data, "variables", data.coords)
    return next((variables[name].attrs for name in (*declared, GRID_MAPPING, "crs") if name in variables), {})


def _crs_of(data: Any, attrs: dict) -> pyproj.CRS | None:
    definition = attrs.get("crs_wkt") or attrs.get("spatial_ref") or data.attrs.get("crs")
    if definition is None and "grid_mapping_name" in attrs:
        try:
            return pyproj.CRS.from_cf(attrs)
        except (pyproj.exceptions.CRSError, KeyError) as error:
            raise KrigletError(f"The raster's grid mapping is not a known CRS: {error}") from error
    return parse_crs(definition)


def _axis(centres: np.ndarray, name: str, recorded: tuple[float, float] | None) -> tuple[float, float]:
    """The first edge and the signed step of evenly spaced cell centres."""
    if not len(centres) or centres.dtype.kind not in "fiu":
        raise KrigletError(f"The raster has no numeric coordinates along {name!r}.")
    rounding = 2 * float(np.spacing(np.abs(centres).max()))
    centres = centres.astype(float)
    offsets = np.arange(len(centres)) + 0.5

    def fits(edge: float, step: float, slack: float) -> bool:
        return step != 0 and bool(np.abs(edge + offsets * step - centres).max() <= slack * abs(step) + rounding)

    if recorded and fits(*recorded, slack=1e-6):
        return recorded
    if len(centres) > 1:
        step = float(centres[-1] - centres[0]) / (len(centres) - 1)
    elif recorded:
        step = recorded[1]
    else:
        raise KrigletError(f"The raster has one cell along {name!r} and no transform, so its cell size is unknown.")
    edge = float(centres[0]) - step / 2
    if not fits(edge, step, slack=0.01):
        raise KrigletError(f"The raster's {name!r} coordinates are not evenly spaced. Resample it to a regular grid.")
    return edge, step
