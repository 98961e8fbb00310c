"""Where a table's samples are: which columns or geometry hold the coordinates, and in what CRS."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.io.columns import coordinate_pairs, degree_axis, folded, looks_geographic
from kriglet.io.crs import beyond_degrees, check_degrees, describe_crs, parse_crs, same_crs
from kriglet.io.layout import RawTable

_WKT_NAMES = ("geometry", "geom", "the_geom", "wkt", "wkt_geom")


def choose_coordinates(names: list[Any], crs: CRS | None) -> tuple[Any, Any]:
    """The pair of columns to use when the user names none."""
    pairs = coordinate_pairs(names)
    if not pairs:
        raise KrigletError(
            f"No pair of columns is named like coordinates. Name them with x= and y= (--x, --y). "
            f"The columns are: {listed([f'{name!r:.40}' for name in names], most=20)}."
        )
    if crs is not None and crs.is_geographic:
        pairs.sort(key=lambda pair: degree_axis(pair[0]) is None)
    if len(pairs) > 1:
        others = listed([f"{x!r} and {y!r}" for x, y in pairs[1:]])
        notify(
            f"Took {pairs[0][0]!r} and {pairs[0][1]!r} as the coordinates, rather than {others}. "
            "Choose with x= and y= (--x, --y)."
        )
    return pairs[0]


def find_geometry(frame: pd.DataFrame) -> gpd.GeoSeries | None:
    """The table's own geometry, or that of a WKT column if no columns are named as coordinates."""
    if isinstance(frame, gpd.GeoDataFrame):
        return frame.geometry
    name = next((name for name in frame if folded(name) in _WKT_NAMES), None)
    if name is None or coordinate_pairs(frame):
        return None
    texts = frame[name].astype(object).where(frame[name].notna(), None)
    try:
        return gpd.GeoSeries(shapely.from_wkt(texts.to_numpy()), index=frame.index, name=name)
    except (shapely.errors.ShapelyError, TypeError, NotImplementedError) as error:
        raise KrigletError(f"{name!r} does not hold geometry as WKT: {error}") from error


def point_coordinates(geometry: gpd.GeoSeries, checked: NDArray[np.bool_], row_word: str) -> NDArray[np.float64]:
    """The x, y and z of each point, NaN where there is none. Other shapes in the `checked` rows are refused."""
    shapes = geometry.to_numpy()
    present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    single = present & (shapely.get_dimensions(shapes) == 0) & (shapely.get_num_coordinates(shapes) == 1)
    if (wrong := present & ~single & checked).any():
        raise KrigletError(
            f"Samples must be single points, but there is other geometry, such as a {shapes[wrong][0].geom_type}, "
            f"in {counted(int(wrong.sum()), row_word)} ({listed(geometry.index[wrong])}). "
            "Convert it to points, or name coordinate columns with x= and y= (--x, --y)."
        )
    coordinates = np.full((len(shapes), 3), np.nan)
    coordinates[single] = shapely.get_coordinates(shapes[single], include_z=True)
    return coordinates


def crs_of_geometry(raw: RawTable, own: CRS | None, given: CRS | None, points: pd.DataFrame) -> CRS | None:
    """The file's CRS, which a given one may supply but not contradict."""
    x, y = points.iloc[:, 0], points.iloc[:, 1]
    if own is not None and given is not None and not same_crs(own, given):
        # GeoJSON that names no CRS is read as WGS 84, whatever it holds.
        only_assumed = raw.facts["format"] == "GeoJSON" and own.is_geographic and beyond_degrees(x, y).all()
        if not only_assumed:
            raise KrigletError(
                f"The file says that it is in {describe_crs(own)}, but crs= (--crs) says {describe_crs(given)}. "
                "Leave crs out; to map in another system, use to_crs (--to-crs)."
            )
    check_degrees(x, y, given or own, points.index)
    return given or own


def crs_of_columns(raw: RawTable, given: CRS | None, points: pd.DataFrame, *, in_angles: bool) -> CRS | None:
    """The given CRS; else the file's, if the columns repeat its geometry; else WGS 84 for degrees."""
    (x_name, x), (y_name, y), *_ = points.items()
    if given is None and isinstance(raw.frame, gpd.GeoDataFrame):
        corners = raw.frame.geometry.loc[points.index].bounds.iloc[:, :2]
        if np.allclose(corners, points.iloc[:, :2], rtol=1e-5):
            given = raw.frame.crs
    named_as_degrees = degree_axis(x_name) is not None and degree_axis(y_name) is not None
    if given is None:
        if looks_geographic(x_name, y_name, x, y, points.index) or in_angles:
            given = parse_crs(4326)
        elif named_as_degrees:
            notify(
                f"{x_name!r} and {y_name!r} are out of range for degrees, so they are taken as planar coordinates. "
                "Name their system with crs= (--crs)."
            )
    elif (named_as_degrees or in_angles) and given.is_projected and not beyond_degrees(x, y).any():
        notify(
            f"{x_name!r} and {y_name!r} look like degrees, but are taken as {describe_crs(given)}, as crs= (--crs) "
            "says. To map degrees in that system, leave crs out and use to_crs (--to-crs)."
        )
    check_degrees(x, y, given, points.index)
    return given
