"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kriglet.errors import KrigletError
from kriglet.io.files import choose_part, unreadable_as
from kriglet.io.layout import HEAD_ROWS, RawTable, assemble, find_header, is_data, numbered_names

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(path: Path, wanted: Sequence[Any], sheet: str | int | None) -> RawTable:
    """The chosen sheet, or else the only one that holds the wanted columns and coordinates."""
    with unreadable_as(path, "a workbook"), pd.ExcelFile(path, engine="calamine") as book:
        names = book.sheet_names if sheet is None else [choose_part(sheet, book.sheet_names, path, "sheet")]
        sheets = {name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False) for name in names}
    headers = {
        name: find_header(cells.head(HEAD_ROWS).to_numpy().tolist(), wanted)
        for name, cells in sheets.items()
        if not cells.empty
    }
    if not headers:
        raise KrigletError(f"{path.name} is empty." if sheet is None else f"Sheet {sheet!r} is empty.")
    most = max(held for _, held in headers.values())
    name = choose_part(None, [name for name, (_, held) in headers.items() if held == most], path, "sheet")
    cells = sheets[name].set_axis(sheets[name].index + 1)
    header, start = cells.iloc[headers[name][0]].tolist(), headers[name][0] + 1
    if most == 0 and is_data(header):
        header, start = numbered_names(len(header)), start - 1
    body = cells.iloc[start:].map(lambda cell: (cell.strip() or None) if isinstance(cell, str) else cell)
    return assemble(header, body, {"format": "workbook", "sheet": name}, "row")
