"""Reading point samples."""

from collections.abc import Callable, Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS

from kriglet.errors import KrigletError, listed, notify
from kriglet.io.cells import Numbers
from kriglet.io.columns import degree_axis, find_column, folded
from kriglet.io.conversion import Converter
from kriglet.io.crs import parse_crs
from kriglet.io.layout import RawTable
from kriglet.io.locations import choose_coordinates, crs_of_columns, crs_of_geometry, find_geometry, point_coordinates
from kriglet.io.numbers import likely_codes, refuse_missing_codes
from kriglet.io.tables import read_raw, read_table

__all__ = ["read_points", "read_table"]

_SHARE_OF_LIMIT = {"half": 0.5, "limit": 1.0, "zero": 0.0, "drop": np.nan}


def read_points(
    path: Any,
    value: str | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    z: str | None = None,
    crs: Any = None,
    columns: Sequence[str] | None = None,
    sheet: str | int | None = None,
    layer: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Any = None,
    below_limit: str | None = None,
    keep: Callable[[pd.DataFrame], ArrayLike] | None = None,
) -> gpd.GeoDataFrame:
    """Read point samples from text, a workbook, a vector file, Parquet or R data.

    Rows without a value or a coordinate are dropped, with a notice. The index is each sample's line or row in the
    file, and `attrs["kriglet"]` says what was taken. docs/reading-samples.md has the rules.

    Parameters
    ----------
    value : The column to be mapped, which must be numbers. Names match in any case and padding.
    x, y : The coordinate columns, if their names are not the usual ones.
    z : A third coordinate. Without it, the points are 2-D.
    crs : The system that the coordinates are in, if the file does not say.
    columns : The other columns to keep. By default, all.
    sheet, layer : The sheet of a workbook; the layer of a vector file or the object in an R file.
    decimal, encoding : The decimal mark and the encoding, where the file leaves them in doubt.
    missing : One or more codes for a missing value, or "none" to say that numbers such as -9999 are real.
    below_limit : What a cell such as "<0.5" becomes: "half", "limit", "zero" or "drop".
    keep : A function from the table to a mask of the rows to keep. The other rows are not checked.
    """
    if below_limit not in (None, *_SHARE_OF_LIMIT):
        raise KrigletError(f"below_limit must be one of {listed(map(repr, _SHARE_OF_LIMIT))}, not {below_limit!r}.")
    if (x is None) != (y is None):
        raise KrigletError("Name both x and y (--x, --y), or neither.")
    given_crs = parse_crs(crs)
    columns = [columns] if isinstance(columns, str) else None if columns is None else list(columns)
    named = [name for name in (value, x, y, z, *(columns or ())) if name is not None]
    raw = read_raw(path, named, sheet=sheet, layer=layer, encoding=encoding)

    geometry = find_geometry(raw.frame) if x is None else None
    if geometry is not None and z is not None:
        _offer_heights(raw, geometry, z)
    _spell_as_asked(raw, named)
    if geometry is None and x is None:
        x, y = choose_coordinates(list(raw.frame), given_crs)
    axes = [name for name in (x, y, z) if name is not None]
    _refuse_repeats(raw, axes, value)

    converter = Converter(raw, decimal, missing)
    in_angles = x is not None and _written_as_angles(raw.frame[x])
    is_geographic = in_angles or (given_crs is not None and given_crs.is_geographic)
    required = {
        name: converter.numbers(
            name, axis=axis if axis < 2 and (is_geographic or degree_axis(name) is not None) else None
        )
        for axis, name in enumerate((x, y, z))
        if name is not None
    }
    if value is not None and value not in required:
        required[value] = converter.numbers(value, is_value=True)

    chosen = _chosen_rows(raw, converter, required, keep)
    own_points = None if geometry is None else point_coordinates(geometry, chosen, raw.row_word)[:, :2]
    usable = _usable_rows(converter, required, chosen, own_points, value, below_limit)

    wanted = [name for name in raw.frame if columns is None or name in required or name in columns]
    frame = _converted(raw, converter, required, usable, wanted)
    real_codes = _check_codes(frame, list(required), converter.codes_are_real)
    if geometry is None or own_points is None:
        points = frame[axes]
        found_crs = crs_of_columns(raw, given_crs, points, in_angles=in_angles)
    else:
        points = pd.DataFrame(np.column_stack([own_points[usable], frame[axes]]), index=frame.index)
        found_crs = crs_of_geometry(raw, geometry.crs, given_crs, points)
        frame = frame.drop(columns=geometry.name, errors="ignore")

    raw_facts, rows_read, text_facts = raw.facts, len(raw.frame), converter.facts
    del raw, converter
    pa.default_memory_pool().release_unused()  # or Arrow keeps the text's memory, where nothing else can use it
    samples = _with_points(frame, points, found_crs)
    facts = {
        **raw_facts,
        **text_facts,
        **{"x": x, "y": y, "z": z, "value": value, "real_codes": real_codes},
        "rows_read": rows_read,
        "rows_excluded": int((~chosen).sum()),
        "rows_dropped": int((chosen & ~usable).sum()),
    }
    samples.attrs = {"kriglet": facts}
    return samples


def _offer_heights(raw: RawTable, geometry: gpd.GeoSeries, z: str) -> None:
    """Let z="z" mean the third coordinate of the geometry, unless a column has that name."""
    if folded(z) == "z" and "z" not in map(folded, raw.frame) and geometry.has_z.any():
        raw.frame[z] = point_coordinates(geometry, np.zeros(len(geometry), dtype=bool), raw.row_word)[:, 2]


def _spell_as_asked(raw: RawTable, named: Sequence[Any]) -> None:
    spellings: dict[Any, Any] = {}
    for name in named:
        found = find_column(name, raw.frame)
        if spellings.setdefault(found, name) != name:
            raise KrigletError(f"{spellings[found]!r} and {name!r} are the same column.")
    raw.frame = raw.frame.rename(columns=spellings)
    raw.repeated_names = {spellings.get(name, name) for name in raw.repeated_names}


def _refuse_repeats(raw: RawTable, axes: list[Any], value: Any) -> None:
    if len(set(axes)) < len(axes):
        raise KrigletError(f"The coordinates must be different columns, not {listed(map(repr, axes))}.")
    for name in (*axes, value):
        if name in raw.repeated_names:
            raise KrigletError(f"More than one column is named {name!r}. Rename all but one.")


def _written_as_angles(column: pd.Series) -> bool:
    return any(isinstance(cell, str) and not set(cell).isdisjoint("°º˚") for cell in column.head(100))


def _converted(
    raw: RawTable, converter: Converter, required: dict[Any, Numbers], rows: NDArray[np.bool_], names: list[Any]
) -> pd.DataFrame:
    """These rows and columns, with the required ones as floats."""
    frame = pd.DataFrame(raw.frame)[names]
    for name, numbers in required.items():
        frame[name] = numbers.values
    return converter.with_plain_numbers(frame if rows.all() else frame[rows], skip=required)


def _chosen_rows(
    raw: RawTable,
    converter: Converter,
    required: dict[Any, Numbers],
    keep: Callable[[pd.DataFrame], ArrayLike] | None,
) -> NDArray[np.bool_]:
    everything = np.ones(len(raw.frame), dtype=bool)
    if keep is None:
        return everything
    frame = _converted(raw, converter, required, everything, list(raw.frame))
    for name, numbers in required.items():
        # As NaN, "<0.5" would fail a filter such as zinc < 1000 and vanish unremarked.
        frame[name] = np.where(numbers.below, np.nan_to_num(numbers.values) / 2, numbers.values)
    mask = keep(frame)
    chosen = np.asarray(mask.fillna(False) if isinstance(mask, pd.Series) else mask, dtype=bool)
    if chosen.shape != everything.shape:
        raise KrigletError(f"The row filter must give True or False for each of the {len(frame):,} rows.")
    if not chosen.any():
        raise KrigletError(f"The row filter keeps none of the {len(frame):,} rows.")
    return chosen


def _usable_rows(
    converter: Converter,
    required: dict[Any, Numbers],
    chosen: NDArray[np.bool_],
    own_points: NDArray[np.float64] | None,
    value: Any,
    below_limit: str | None,
) -> NDArray[np.bool_]:
    """The chosen rows that have every required number. Cells that are neither numbers nor empty are refused."""
    gaps = {
        repr(name): chosen & np.isnan(numbers.values) & ~numbers.damaged & ~numbers.below
        for name, numbers in required.items()
    }
    if own_points is not None:
        gaps["a location"] = chosen & ~np.isfinite(own_points).all(axis=1)
    usable = chosen & ~np.any(list(gaps.values()), axis=0)
    for name, numbers in required.items():
        damaged = usable & (numbers.damaged if name == value else numbers.damaged | numbers.below)
        if damaged.any():
            raise KrigletError(
                f"{name!r} must be numbers, but holds {converter.quote(name, damaged)}. Correct the cells in "
                f"{converter.where(damaged)}; if they stand for a missing value, say so with missing= (--missing)."
            )
    if value is not None and (below := usable & required[value].below).any():
        _substitute_limits(converter, value, required[value].values, below, below_limit)
        usable &= ~np.isnan(required[value].values)
    reasons = [f"{converter.where(rows)} without {what}" for what, rows in gaps.items() if rows.any()]
    if not usable.any():
        raise KrigletError(f"No row is usable: {'; '.join(reasons) or 'every value is below a detection limit'}.")
    if reasons:
        notify(f"Dropped {'; '.join(reasons)}.")
    return usable


def _substitute_limits(
    converter: Converter, name: Any, values: NDArray[np.float64], below: NDArray[np.bool_], choice: str | None
) -> None:
    found = f"{name!r} is below a detection limit in {converter.where(below)}"
    if choice is None:
        raise KrigletError(
            f"{found}, such as {converter.quote(name, below)}. Say what to use with below_limit= (--below-limit): "
            "'half' the limit, the 'limit' itself, 'zero', or 'drop' the rows, which biases the map upward."
        )
    if choice in ("half", "limit") and (unstated := below & np.isnan(values)).any():
        raise KrigletError(
            f"{name!r} holds {converter.quote(name, unstated)}, which does not state the detection limit. "
            "Write it as in '<0.5', or set below_limit= (--below-limit) to 'zero' or 'drop'."
        )
    values[below] = np.nan_to_num(values[below]) * _SHARE_OF_LIMIT[choice]
    outcomes = {"half": "half the limit", "limit": "the limit", "zero": "zero"}
    outcome = f"used {outcomes[choice]}" if choice in outcomes else "dropped, which biases the map upward"
    notify(f"{found}: {outcome}.")


def _check_codes(frame: pd.DataFrame, required: list[Any], are_real: bool) -> list[float]:
    """Refuse missing-value codes in the required columns, and remark on others. Returns those declared real."""
    found = {
        name: codes
        for name, column in frame.items()
        if column.dtype.kind in "if" and (codes := likely_codes(column.to_numpy(dtype=float, na_value=np.nan)))
    }
    if are_real:
        return sorted({code for codes in found.values() for code in codes})
    for name in required:
        if name in found:
            refuse_missing_codes(frame[name], frame.index, name)
    if found:
        holders = listed([f"{name!r} holds {codes[0]:.10g}" for name, codes in found.items()])
        notify(f"{holders}, which looks like a code for a missing value. If it is, say so with missing= (--missing).")
    return []


def _with_points(frame: pd.DataFrame, points: pd.DataFrame, crs: CRS | None) -> gpd.GeoDataFrame:
    shapes = [name for name, column in frame.items() if isinstance(column.dtype, gpd.array.GeometryDtype)]
    frame = frame.drop(columns=shapes).rename(columns={"geometry": "geometry_in_file"})
    geometry = gpd.points_from_xy(*(column.to_numpy() for _, column in points.items()), crs=crs)
    return gpd.GeoDataFrame(frame, geometry=geometry)
