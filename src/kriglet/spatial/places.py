"""Points with their covariates, from whatever the caller holds them in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy import sparse

from kriglet.errors import KrigletError, counted, listed
from kriglet.io.columns import find_column, find_coordinates, looks_geographic
from kriglet.io.crs import check_degrees, parse_crs, reproject

AXES = ("x", "y", "z")


@dataclass(frozen=True)
class Places:
    coords: np.ndarray
    """(n, d), easting or longitude first."""
    crs: CRS | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    """Arrays or pandas Categoricals, by name."""

    def __len__(self) -> int:
        return len(self.coords)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, coords=self.coords[rows], columns={name: v[rows] for name, v in self.columns.items()})

    def in_crs(self, crs: CRS | None) -> Self:
        """The same places in `crs`. Without a CRS of their own, they are taken to be in it already."""
        if crs is None and self.crs is not None and self.crs.is_geographic:
            raise KrigletError(
                "These places are in longitude and latitude, but the samples have no CRS. "
                "Name the samples' system with crs= (--crs)."
            )
        if crs is None or self.crs is crs or self.coords.shape[1] < 2:
            return replace(self, crs=crs)
        if self.crs is None:
            check_degrees(self.coords[:, 0], self.coords[:, 1], crs)
        plane = reproject(self.coords[:, 0], self.coords[:, 1], self.crs, crs)
        return replace(self, coords=np.stack([*plane, *self.coords.T[2:]]).T, crs=crs)


@dataclass(frozen=True)
class Source:
    """A caller's table or array, taken apart."""

    places: Places
    table: pd.DataFrame | None
    """What covariates and values are looked up in. An array's columns are x0, x1, ... if `coords` picks among them."""
    coordinate_names: tuple[Any, ...] = ()
    labels: pd.Index | None = None
    from_geometry: bool = False

    def flattened(self) -> "Source":
        """Without a third coordinate."""
        return replace(self, places=replace(self.places, coords=self.places.coords[:, :2]))

    @property
    def index(self) -> pd.Index:
        if self.labels is not None:
            return self.labels
        return pd.RangeIndex(len(self.places)) if self.table is None else self.table.index

    @property
    def names(self) -> list[str]:
        return [] if self.table is None else [name for name in self.table.columns if isinstance(name, str)]

    def column(self, name: str) -> Any:
        series = self.series(name)
        if isinstance(series.dtype, pd.CategoricalDtype):
            return series.array
        is_number = pd.api.types.is_numeric_dtype(series) and not pd.api.types.is_bool_dtype(series)
        return as_floats(series, repr(name)) if is_number else series.to_numpy()

    def series(self, name: Any) -> pd.Series:
        if self.table is None:
            raise KrigletError(f"The column {name!r} needs a DataFrame or GeoDataFrame, and X is a plain array.")
        return _series(self.table, name)


def locate(X: Any, coords: Sequence[Any] | None = None, crs: Any = None) -> Source:
    """Find the coordinates in a GeoDataFrame, a DataFrame or an array. `crs` is for those that do not state one."""
    crs = parse_crs(crs)
    if isinstance(coords, str):
        coords = (coords,)
    if coords is not None and not 1 <= len(coords) <= 3:
        raise KrigletError(f"coords names one, two or three columns, not {len(coords)}.")
    if isinstance(X, pd.DataFrame) and all(isinstance(name, int) for name in X.columns):
        return replace(locate(X.to_numpy(), coords, crs), labels=X.index)
    if isinstance(X, pd.Series):
        X = X.to_frame() if X.dtype.name == "geometry" else X.to_numpy()
    source = _in_table(X, coords, crs) if isinstance(X, pd.DataFrame) else _in_array(X, coords, crs)
    if source.places.coords.shape[1] > 1:
        check_degrees(source.places.coords[:, 0], source.places.coords[:, 1], source.places.crs, source.index)
    return source


def _in_array(X: Any, coords: Sequence[Any] | None, crs: CRS | None) -> Source:
    array = as_floats(X, "X")
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2:
        raise KrigletError(f"X must have a row for each point, but its shape is {array.shape}.")
    if coords is not None and all(isinstance(name, int | np.integer) for name in coords):
        if not all(0 <= position < array.shape[1] for position in coords):
            raise KrigletError(
                f"X has {array.shape[1]} feature(s) (shape={array.shape}) while a minimum of {max(coords) + 1} is "
                f"required by {coords=}."
            )
        table = pd.DataFrame(array, columns=[f"x{position}" for position in range(array.shape[1])])
        return Source(Places(array[:, list(coords)], crs), table)
    if not 1 <= array.shape[1] <= 3:
        raise KrigletError(
            f"X has {array.shape[1]} feature(s) (shape={array.shape}) while a minimum of 1 is required, and at most 3: "
            "an array holds a row of coordinates for each point. Pick them from a wider one with coords=(0, 1)."
        )
    return Source(Places(array, crs), None)


def _in_table(table: pd.DataFrame, coords: Sequence[Any] | None, crs: CRS | None) -> Source:
    geometry = _geometry(table)
    if geometry is not None and coords is None:
        return Source(Places(_point_coordinates(geometry), geometry.array.crs or crs), table, from_geometry=True)
    if coords is None and (coords := find_coordinates(table.columns)) is None:
        raise KrigletError(
            f"No columns are named like coordinates among {listed([repr(name) for name in table.columns], 20)}. "
            'Name them, as in coords=("east", "north").'
        )
    names = tuple(_series(table, name).name for name in coords)
    values = np.stack([as_floats(table[name], f"The coordinate {name!r}") for name in names]).T
    if len(names) > 1 and geometry is not None:
        repeats_geometry = np.allclose(geometry.array.bounds[:, :2], values[:, :2], rtol=1e-5, equal_nan=True)
        crs = (geometry.array.crs if repeats_geometry else None) or crs
    if len(names) > 1 and crs is None and looks_geographic(names[0], names[1], values[:, 0], values[:, 1], table.index):
        crs = parse_crs(4326)
    return Source(Places(values, crs), table, names)


def _geometry(table: pd.DataFrame) -> pd.Series | None:
    """The active geometry or, since a pipeline may strip the GeoDataFrame type, the only column of shapes."""
    if (name := getattr(table, "active_geometry_name", None)) is not None:
        return table[name]
    shapes = [position for position, dtype in enumerate(table.dtypes) if dtype.name == "geometry"]
    return table.iloc[:, shapes[0]] if len(shapes) == 1 else None


def _point_coordinates(geometry: pd.Series) -> np.ndarray:
    shapes = np.asarray(geometry.array)
    counts = shapely.get_num_coordinates(shapes)
    if (counts > 1).any():
        raise KrigletError(
            f"The geometry must be single points, but {counted(int((counts > 1).sum()), 'row')} "
            f"({listed(geometry.index[counts > 1])}) hold other shapes, such as a {shapes[counts > 1][0].geom_type}."
        )
    has_z = bool(shapely.has_z(shapes).any())
    coords = np.full((len(shapes), 2 + has_z), np.nan)
    coords[counts == 1] = shapely.get_coordinates(shapes, include_z=has_z)
    return coords


def _series(table: pd.DataFrame, name: Any) -> pd.Series:
    if isinstance(name, int | np.integer) and name not in table.columns and 0 <= name < table.shape[1]:
        return table.iloc[:, name]
    found = table[find_column(name, table.columns)]
    if isinstance(found, pd.DataFrame):
        raise KrigletError(f"{found.shape[1]} columns are named {name!r}. Rename all but one.")
    return found


def as_floats(values: Any, what: str) -> np.ndarray:
    """A float64 copy, with NaN for what is masked or missing."""
    if sparse.issparse(values):
        raise KrigletError(f"{what} is sparse, and must be a dense array.")
    try:
        array = values.to_numpy() if isinstance(values, pd.Series) else np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise ValueError("Complex data not supported" if array.dtype.kind == "c" else "they are dates or times")
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        return np.asarray(np.ma.filled(array.astype(float), np.nan))
    except (TypeError, ValueError) as error:
        raise KrigletError(f"{what} must be numbers: {_first_texts(values) or error}.") from error


def _first_texts(values: Any) -> str | None:
    if not isinstance(values, pd.Series):
        values = (
            pd.Series(list(values))
            if isinstance(values, list | tuple | np.ndarray) and np.asarray(values, object).ndim == 1
            else None
        )
    if values is None or values.dtype.kind != "O":
        return None
    wrong = values[pd.to_numeric(values.astype(object), errors="coerce").isna() & values.notna()]
    if wrong.empty:
        return None
    return (
        f"there is text, such as {wrong.iloc[0]!r}, in {counted(len(wrong), 'row')} ({listed(wrong.index)}). "
        "read_points handles decimal commas, codes for missing values (missing=) and detection limits (below_limit=)"
    )
