"""Reading a table from a file of any format."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from kriglet.errors import KrigletError
from kriglet.io.conversion import Converter
from kriglet.io.files import existing_file
from kriglet.io.layout import RawTable
from kriglet.io.rfiles import R_SUFFIXES, read_r
from kriglet.io.text import read_text
from kriglet.io.vectors import PARQUET_SUFFIXES, read_layer
from kriglet.io.workbooks import WORKBOOK_SUFFIXES, read_workbook

_VECTOR_FORMATS = {
    ".gpkg": "GeoPackage",
    ".shp": "Shapefile",
    ".dbf": "dBase",
    ".zip": "zip archive",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".gdb": "file geodatabase",
    ".kml": "KML",
    ".gpx": "GPX",
} | dict.fromkeys(PARQUET_SUFFIXES, "Parquet")


def read_table(
    path: Any,
    *,
    holding: Sequence[str] = (),
    sheet: str | int | None = None,
    layer: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Any = None,
) -> pd.DataFrame:
    """Every row and column of a table, with columns that are plainly numbers as numbers.

    `holding` names columns that help to find the header. The other options are those of `read_points`.
    """
    raw = read_raw(path, holding, sheet=sheet, layer=layer, encoding=encoding)
    converter = Converter(raw, decimal, missing)
    frame = converter.with_plain_numbers(raw.frame)
    frame.attrs = {"kriglet": raw.facts | converter.facts | {"rows_read": len(frame)}}
    return frame


def read_raw(
    source: Any, wanted: Sequence[Any], *, sheet: str | int | None, layer: str | int | None, encoding: str | None
) -> RawTable:
    """The cells of a file, whose suffix tells its format. Any unknown suffix means text."""
    path = existing_file(source, folder_too=str(source).lower().rstrip("/").endswith(".gdb"))
    suffix = path.suffix.lower()
    has_layers = suffix in R_SUFFIXES or suffix in _VECTOR_FORMATS
    if sheet is not None and suffix not in WORKBOOK_SUFFIXES:
        raise KrigletError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
    if layer is not None and not has_layers:
        raise KrigletError(f"{path.name} has no layers, so it has no layer {layer!r}.")
    if suffix in WORKBOOK_SUFFIXES:
        raw = read_workbook(path, wanted, sheet)
    elif has_layers:
        frame = read_r(path, layer, encoding) if suffix in R_SUFFIXES else read_layer(path, layer, encoding)
        facts = {"format": _VECTOR_FORMATS.get(suffix, "R data"), "layer": frame.attrs.get("layer")}
        named_levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(named_levels) if named_levels else frame
        raw = RawTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), facts, typed=True)
    else:
        raw = read_text(path, wanted, encoding)
    if raw.frame.empty:
        raise KrigletError(f"{path.name} has no rows of data.")
    raw.frame.index.name = f"file_{raw.row_word}"
    return raw
