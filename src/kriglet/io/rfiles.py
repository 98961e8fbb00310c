"""R's .rds and .RData files: data frames, and points from the sf and sp packages."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from kriglet.errors import KrigletError
from kriglet.io.crs import parse_crs
from kriglet.io.files import choose_part, unreadable_as

R_SUFFIXES = (".rds", ".rdata", ".rda")


def read_r(path: Path, layer: str | int | None, encoding: str | None) -> pd.DataFrame:
    """The chosen data frame, or else the only one. Its name is in `attrs["layer"]`."""
    import rdata

    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": _data_frame,
        "sfc": _sf_points,
        "SpatialPointsDataFrame": _sp_points,
    }
    with unreadable_as(path, "R data"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata remarks on every class and encoding that it does not know
        parsed = rdata.parser.parse_file(path)
        content = rdata.conversion.convert(parsed, constructors, default_encoding=encoding or "utf-8")
    objects = content if isinstance(content, dict) else {path.stem: content}
    frames = {str(name): item for name, item in objects.items() if isinstance(item, pd.DataFrame)}
    name = choose_part(layer, list(frames), path, "layer")
    frames[name].attrs["layer"] = name
    return frames[name]


def _data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    """Row names are left behind: rows are known by position, and rdata misreads some compact row names."""
    frame = pd.DataFrame({str(name): _column(values) for name, values in columns.items()})
    if "sf_column" in attributes:
        return gpd.GeoDataFrame(frame, geometry=str(attributes["sf_column"][0]))
    return frame


def _column(values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):  # integers or logicals with NA
        return np.ma.filled(values.astype(float), np.nan)
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] == 1:  # what scale() returns
        return values[:, 0]
    return values


def _sf_points(points: Any, attributes: Mapping[str, Any]) -> Any:
    if "sfc_POINT" not in attributes["class"]:
        raise KrigletError(f"Samples must be points, but this sf object is of class {attributes['class'][0]}.")
    crs = attributes.get("crs", {})
    text = _first_text(crs.get("wkt")) or _first_text(crs.get("proj4string"))
    return gpd.array.from_shapely([shapely.Point(np.asarray(point)[:3]) for point in points], crs=parse_crs(text))


def _sp_points(_: Any, slots: Mapping[str, Any]) -> gpd.GeoDataFrame:
    crs = parse_crs(_first_text(slots["proj4string"].projargs))
    return gpd.GeoDataFrame(slots["data"], geometry=shapely.points(np.asarray(slots["coords"])), crs=crs)


def _first_text(vector: Any) -> str | None:
    first = None if vector is None or len(vector) == 0 else vector[0]
    return str(first) if isinstance(first, str) and first else None
