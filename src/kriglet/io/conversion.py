"""Turning a table's columns into numbers, by what the file's cells prove and what the user has said."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.io.angles import parse_angle
from kriglet.io.cells import NO_TEXT, Cells, Numbers
from kriglet.io.columns import degree_axis, folded
from kriglet.io.layout import RawTable
from kriglet.io.numbers import equals_code, stands_apart

_ASK = "Say which with decimal=',' or decimal='.' (--decimal)."
_O_MEANS_EAST = ("lange", "länge", "laenge", "lengte")  # German Ost, Dutch oost


class Converter:
    """Reads the columns of one table as numbers."""

    def __init__(self, raw: RawTable, decimal: str | None, missing: Any) -> None:
        if decimal not in (None, ".", ","):
            raise KrigletError(f"decimal must be '.' or ',', not {decimal!r}.")
        self._raw, self._decimal = raw, decimal
        self._codes, words = _parse_missing(missing)
        self.codes_are_real = "none" in words or (missing is not None and not self._codes and not words)
        self._cells = {
            name: Cells(column, words)
            for name, column in raw.frame.items()
            if column.dtype == object or isinstance(column.dtype, pd.StringDtype)
        }
        self._words = words
        self._marks_used: list[str] = []

    @property
    def facts(self) -> dict[str, Any]:
        """The decimal mark, if any text was read with one."""
        default = [] if self._raw.typed else [self._decimal or "."]
        return {"decimal": marks[0]} if (marks := self._marks_used or default) else {}

    def numbers(self, name: Any, *, is_value: bool = False, axis: int | None = None) -> Numbers:
        """A column that has to be numbers. With `axis`, it is a longitude (0) or latitude (1)."""
        cells = self._cells.get(name) or Cells(self._raw.frame[name], self._words)
        numbers = self._parse(name, cells, is_angle=axis is not None)
        if axis is not None:
            self._read_angles(name, numbers, axis)
        self._blank_codes(numbers.values, everywhere=is_value)
        return numbers

    def with_plain_numbers(self, frame: pd.DataFrame, skip: Any = ()) -> pd.DataFrame:
        """Some rows of the table, with every column converted that is plainly numbers in those rows."""
        converted = frame.copy(deep=False)
        for name, column in frame.items():
            if name in skip:
                continue
            if name in self._cells and not self._raw.typed:
                column = self._plain_column(name, column)
            if self._codes and column.dtype.kind in "iuf":
                values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
                if self._blank_codes(values, everywhere=False):
                    column = pd.Series(values, index=column.index)
            converted[name] = column
        return converted

    def where(self, rows: NDArray[np.bool_]) -> str:
        """Rows as the user sees them: "2 lines (4, 9)"."""
        return f"{counted(int(rows.sum()), self._raw.row_word)} ({listed(self._raw.frame.index[rows])})"

    def quote(self, name: Any, rows: NDArray[np.bool_]) -> str:
        """The first of these cells, and where it is."""
        first = int(rows.argmax())
        return f"{str(self._raw.frame[name].iloc[first])!r:.60} on {self._raw.row_word} {self._raw.frame.index[first]}"

    def _plain_column(self, name: Any, column: pd.Series) -> pd.Series:
        cells = self._cells[name]
        rows = slice(None) if len(column) == len(self._raw.frame) else self._raw.frame.index.get_indexer(column.index)
        if cells.may_be_numbers and not cells.has_leading_zeros():
            if (whole := cells.as_integers()) is not None:
                return pd.Series(whole[rows], index=column.index, copy=True)
            try:
                numbers = self._parse(name, cells, is_angle=degree_axis(name) is not None)
            except KrigletError:
                notify(f"{name!r} is kept as text, since nothing shows which decimal mark it uses. {_ASK}")
            else:
                if not (numbers.damaged | numbers.below)[rows].any():
                    return pd.Series(numbers.values[rows], index=column.index)
        text = column.mask(column.isin(NO_TEXT))
        return text.astype("str").where(text.notna()) if isinstance(text.dtype, pd.StringDtype) else text

    def _parse(self, name: Any, cells: Cells, *, is_angle: bool) -> Numbers:
        mark = self._decimal or cells.mark or self._settle_mark(name, cells, is_angle)
        if mark:
            self._marks_used.append(mark)
        # Degrees have no thousands: -37.122.567 is what a spreadsheet makes of -3.7122567.
        return cells.parse(mark or ".", thousands=not is_angle)

    def _settle_mark(self, name: Any, cells: Cells, is_angle: bool) -> str | None:
        """The decimal mark of a column whose own cells prove none; None if it makes no difference."""
        doubtful = {mark: rows for mark in ",." if (rows := cells.either_way(mark)).any()}
        if not doubtful:
            return None
        mark = next(iter(doubtful))
        if is_angle:
            return mark
        if len(self._marks_in_file) == 1:
            (proven,) = self._marks_in_file
            if proven != mark:
                notify(f"In {name!r}, {mark!r} is taken to separate thousands, since other cells use {proven!r}.")
            return proven
        # Semicolons come from the locales in which 1.234 is a thousand and more.
        if mark == "." and not self._marks_in_file and self._raw.facts.get("separator") != ";":
            return mark
        raise KrigletError(
            f"{name!r} holds {self.quote(name, doubtful[mark])}, and no cell settles whether {mark!r} is the "
            f"decimal mark or separates thousands. {_ASK}"
        )

    @cached_property
    def _marks_in_file(self) -> set[str]:
        return {cells.mark for cells in self._cells.values() if cells.may_be_numbers and cells.mark}

    def _read_angles(self, name: Any, numbers: Numbers, axis: int) -> None:
        positions = np.flatnonzero(numbers.damaged)
        texts = [str(cell) for cell in self._raw.frame[name].iloc[positions]]
        # O is west in Spanish, French, Italian and Portuguese, but east in German and Dutch.
        o_is_east = folded(name).startswith(_O_MEANS_EAST) or any("W" in text.upper() for text in texts)
        for position, text in zip(positions, texts, strict=True):
            if (angle := parse_angle(text, axis, o_is_west=not o_is_east)) is not None:
                numbers.values[position], numbers.damaged[position] = angle, False

    def _blank_codes(self, values: NDArray[np.float64], *, everywhere: bool) -> bool:
        """Replace missing-value codes. Outside the value column, a code such as 0 may be an ordinary number."""
        found = {code: rows for code in self._codes if (rows := equals_code(values, code)).any()}
        if not found:
            return False
        others = values[np.isfinite(values) & ~np.any(list(found.values()), axis=0)]
        for code, rows in found.items():
            if everywhere or (code != 0 and (others.size == 0 or stands_apart(code, int(rows.sum()), others))):
                values[rows] = np.nan
        return True


def _parse_missing(missing: Any) -> tuple[list[float], list[str]]:
    """The codes that are numbers, and those that are words."""
    codes, words = [], []
    for item in [] if missing is None else missing if pd.api.types.is_list_like(missing) else [missing]:
        try:
            codes.append(float(str(item).replace(",", ".")))
        except ValueError:
            words.append(str(item).strip().lower())
    return codes, words
