"""Coordinate reference systems: naming them, checking degrees, and moving points between them."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from kriglet.errors import KrigletError, counted, listed


def parse_crs(value: Any) -> CRS | None:
    """A CRS from an EPSG code (as a number or as text), WKT, a PROJ string or another library's CRS.

    >>> parse_crs("28992") == parse_crs("epsg:28992") == parse_crs(28992)
    True
    """
    if value is None or isinstance(value, CRS):
        return value
    if hasattr(value, "to_wkt") and not value:  # rasterio's way to say "none"
        return None
    try:
        return CRS.from_user_input(value.strip() if isinstance(value, str) else value)
    except (ProjError, TypeError, ValueError) as error:
        raise KrigletError(
            f"{value!r:.80} is not a known coordinate reference system. "
            "Give an EPSG code such as 28992 or 'EPSG:4326', or WKT."
        ) from error


def describe_crs(crs: CRS | None) -> str:
    """A CRS in a few words.

    >>> describe_crs(parse_crs(27700))
    'EPSG:27700 (OSGB36 / British National Grid)'
    """
    if crs is None:
        return "none (a local grid)"
    if authority := crs.to_authority():
        return f"{':'.join(authority)} ({CRS.from_authority(*authority).name})"
    if crs.name in ("unknown", "unnamed") and crs.coordinate_operation:
        return f"a custom {crs.coordinate_operation.method_name} projection"
    return crs.name


def unit_name(crs: CRS | None) -> str:
    """The unit of the horizontal coordinates, in the singular.

    >>> unit_name(parse_crs(27700)), unit_name(parse_crs(4326)), unit_name(None)
    ('metre', 'degree', 'unit')
    """
    if crs is None or not crs.axis_info:
        return "unit"
    name = crs.axis_info[0].unit_name
    return {"degree": "degree", "meter": "metre", "metre": "metre", "unknown": "unit"}.get(name.lower(), name)


def same_crs(first: CRS, second: CRS) -> bool:
    """Whether two systems give a point the same x and y, however each is spelled."""
    first, second = first.to_2d(), second.to_2d()
    if first.equals(second, ignore_axis_order=True):
        return True
    code = first.to_authority()
    return code is not None and code == second.to_authority()


def beyond_degrees(lon: ArrayLike, lat: ArrayLike) -> NDArray[np.bool_]:
    """Which points cannot be a longitude (-180 to 360) and a latitude. Missing coordinates are not judged."""
    lon, lat = np.asarray(lon, dtype=float), np.asarray(lat, dtype=float)
    return np.isfinite(lon) & np.isfinite(lat) & ((lon < -180) | (lon > 360) | (np.abs(lat) > 90))


def check_degrees(lon: ArrayLike, lat: ArrayLike, crs: CRS | None, row_labels: ArrayLike | None = None) -> None:
    """Refuse coordinates that cannot be degrees, if the CRS says that they are. Rows count from 0 unless labelled."""
    if crs is None or not crs.is_geographic:
        return
    lon, lat = np.ravel(lon), np.ravel(lat)
    wrong = np.flatnonzero(beyond_degrees(lon, lat))
    if wrong.size == 0:
        return
    labels = wrong if row_labels is None else np.asarray(row_labels)[wrong]
    swapped = "the two columns may be swapped (x is the longitude, y the latitude)"
    projected = "the CRS may be wrong: if the coordinates are projected, name their system with crs= (--crs)"
    causes = (projected, swapped) if beyond_degrees(lat[wrong], lon[wrong]).any() else (swapped, projected)
    raise KrigletError(
        f"{describe_crs(crs)} is in degrees, but the coordinates are out of range in {counted(wrong.size, 'row')} "
        f"({listed(labels)}), such as longitude {lon[wrong[0]]:.10g}, latitude {lat[wrong[0]]:.10g}. "
        f"Either {causes[0]}, or {causes[1]}."
    )


def reproject(
    x: ArrayLike, y: ArrayLike, source: CRS | None, target: CRS | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Coordinates in another system, easting or longitude first. Points that it cannot hold become infinite."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    transformer = None if source is None or target is None else _transformer(source.srs, target.srs)
    if transformer is None:
        return x, y
    # pyproj would take an array of one point for a scalar.
    new_x, new_y = transformer.transform(x.item(), y.item()) if x.size == 1 else transformer.transform(x, y)
    return np.reshape(new_x, x.shape), np.reshape(new_y, y.shape)


# Keyed by text, because hashing a CRS writes its WKT each time. A Transformer keeps its state for each thread.
@lru_cache(maxsize=64)
def _transformer(source_text: str, target_text: str) -> Transformer | None:
    source, target = CRS(source_text), CRS(target_text)
    if same_crs(source, target):
        return None
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError as error:
        raise KrigletError(
            f"Coordinates cannot be converted from {describe_crs(source)} to {describe_crs(target)}."
        ) from error
