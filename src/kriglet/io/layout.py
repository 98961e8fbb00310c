"""Where the table lies among the rows of a text file or sheet: titles, header, units, data, notes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from kriglet.errors import counted, listed, notify
from kriglet.io.cells import NO_NUMBER, looks_like_number
from kriglet.io.columns import find_coordinates, folded

HEAD_ROWS = 300
"""How far down the header is looked for."""

_SUMMARIES = {"total", "totals", "grand total", "totaal", "totale", "sum", "summe", "gesamt"}
_SUMMARIES |= {"mean", "average", "median", "minimum", "maximum", "moyenne", "mittelwert", "promedio"}

Row = Sequence[Any]


@dataclass
class RawTable:
    """Cells as the file holds them, indexed by their line or row in it, counted from 1."""

    frame: pd.DataFrame
    facts: dict[str, Any]
    row_word: str = "row"
    repeated_names: set[str] = field(default_factory=set)
    typed: bool = False
    """Whether the format itself tells numbers from text."""


def find_header(rows: Sequence[Row], wanted: Sequence[Any]) -> tuple[int, int]:
    """The position of the header, and how many of the wanted and coordinate columns it holds."""
    best, most = 0, 0
    for position, row in enumerate(rows):
        held = _names_held(row, wanted)
        # A title may mention the columns too, so the last such row before the data wins.
        if held >= max(most, 1) and not (most and row == rows[best]):
            best, most = position, held
        elif most >= 2 and _count_numbers(row) >= 2:
            break
    if most < 2:
        widths = [sum(map(_is_filled, row)) for row in rows]
        full = [position for position, width in enumerate(widths) if width > 0.6 * max(widths)]
        if full and (most == 0 or best not in full):
            return full[0], 0
    return best, most


def is_data(row: Row) -> bool:
    """Whether a row that should be the header is mostly numbers, so that the table has none."""
    return 2 * _count_numbers(row) > sum(map(_is_filled, row))


def numbered_names(count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"column{number}" for number in range(1, count + 1)]


def assemble(header: Row, body: pd.DataFrame, facts: dict[str, Any], row_word: str) -> RawTable:
    """Name the columns, and leave out what is not data. Empty cells of `body` are null."""
    filled = body.notna().to_numpy()
    kept = filled.any(axis=1)
    named = np.array([_is_filled(cell) for cell in header], dtype=bool)
    if named.any():
        first = int(named.argmax())
        for position in np.flatnonzero((body.iloc[:, first] == header[first]).to_numpy(dtype=bool, na_value=False)):
            kept[position] = list(body.iloc[position, named]) != [cell for cell in header if _is_filled(cell)]
    positions = np.flatnonzero(kept)
    if _is_unit_row(body.iloc[positions[:20]]):
        facts["units_row"] = int(body.index[positions[0]])
        kept[positions[0]] = False
    notes = []
    for position in positions[::-1][:HEAD_ROWS]:
        if not _is_footer(body.iloc[position].dropna().tolist(), len(header)):
            break
        notes.append(int(body.index[position]))
        kept[position] = False
    notify_of_notes(notes[::-1], row_word)
    names = [_heading(cell) or spare for cell, spare in zip(header, numbered_names(len(header)), strict=True)]
    body = body.set_axis(_made_unique(names), axis=1).loc[:, named | filled.any(axis=0)]
    repeated = {name for name, count in Counter(names).items() if count > 1}
    return RawTable(body if kept.all() else body[kept], facts, row_word, repeated)


def notify_of_notes(numbers: Sequence[int], row_word: str) -> None:
    """Say which rows were passed over as remarks."""
    if numbers:
        notify(f"Skipped {counted(len(numbers), row_word)} of remarks or totals ({listed(numbers)}).")


def _is_footer(cells: Row, width: int) -> bool:
    """Whether the filled cells of a last row are a remark, or totals, which would pass for a sample."""
    is_remark = width >= 3 and len(cells) == 1 and not looks_like_number(cells[0])
    return is_remark or folded(cells[0]).rstrip(":") in _SUMMARIES


def _is_unit_row(top: pd.DataFrame) -> bool:
    """Whether the first row has no number, and has words where the rows below have numbers."""
    rows = top.astype(object).where(top.notna(), "").to_numpy().tolist()
    if len(rows) < 2 or _count_numbers(rows[0]):
        return False
    return any(
        folded(column[0]) not in NO_NUMBER and 2 * _count_numbers(column[1:]) >= len(column) - 1
        for column in zip(*rows, strict=True)
    )


def _names_held(row: Row, wanted: Sequence[Any]) -> int:
    names = [folded(_heading(cell)) for cell in row[:2000]]
    words = dict.fromkeys(name for name in names if not looks_like_number(name))
    # A number counts as a name (a year, say) only beside a name that is a word.
    held = sum(folded(name) in words for name in wanted) + (2 if find_coordinates(words) else 0)
    return held and held + sum(folded(name) in names and folded(name) not in words for name in wanted)


def _heading(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():  # a sheet stores the year 2020 as 2020.0
        return str(int(cell))
    return " ".join(str(cell).replace("\ufeff", "").replace("\u200b", "").split())


def _made_unique(names: Sequence[str]) -> list[str]:
    unique: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in unique:
            number += 1
            candidate = f"{name} #{number}"
        unique[candidate] = None
    return list(unique)


def _is_filled(cell: Any) -> bool:
    return bool(str(cell).strip())


def _count_numbers(row: Row) -> int:
    return sum(map(looks_like_number, row))
