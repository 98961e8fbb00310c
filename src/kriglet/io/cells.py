"""From cells of text to numbers: decimal marks, thousands, empty cells and detection limits."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NO_TEXT = ("", "NA", "N/A", "#N/A", "NaN", "NULL")
"""Cells that are empty even in a column of text."""

NO_NUMBER = frozenset(
    {*(word.lower() for word in NO_TEXT), "n.a.", "<na>", "none", "miss", "missing", "nodata", "no data", "-nan"}
    | {"-", "--", "---", "–", "—", ".", "..", "?", "*", "#nv", "#n/d", "#div/0!", "#value!", "#num!", "#null!"}
    | {"inf", "+inf", "-inf", "infinity", "-infinity"}
)
"""Cells, in lower case, that are empty in a column of numbers."""

_NOT_DETECTED = r"^(<\s*[a-z.]+|n\.?d\.?|b\.?d\.?l\.?|lod|loq|not detected)$"
_BELOW = r"^(<=?|≤)\s*"
_EXPONENT = r"(e[+-]?\d+)?"
_SPACED_THOUSANDS = r"^[+-]?[1-9]\d{0,2}([ '’\x{a0}\x{202f}\x{2009}]\d{3})+([.,]\d*)?$"
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_OTHER_MARK = {".": ",", ",": "."}
_ANY_SPELLING = re.compile(r"[<>≤]?\s*[-+−]?[.,]?\d[\d\s.,'’]*([eEdD][-+]?\d+)?|[NSEW]?\s*-?[\d.,]+\s*[°º].*")


def looks_like_number(cell: Any) -> bool:
    """Whether a cell is a number in some spelling. This tells data from headings; it does not parse."""
    if isinstance(cell, str):
        return len(cell) < 60 and _ANY_SPELLING.fullmatch(cell.strip()) is not None
    return isinstance(cell, int | float) and not isinstance(cell, bool)


@dataclass
class Numbers:
    """A column as numbers. Empty and damaged cells are NaN; a cell below a detection limit holds that limit."""

    values: NDArray[np.float64]
    damaged: NDArray[np.bool_]
    below: NDArray[np.bool_]


class Cells:
    """A column of any type, on its way to being numbers. Whole-column operations keep a million rows fast."""

    def __init__(self, column: pd.Series, empty_words: Collection[str] = ()) -> None:
        self._empty_words = pa.array([*NO_NUMBER, *empty_words])
        self._stored, self._text = _split_stored_numbers(column)

    @cached_property
    def may_be_numbers(self) -> bool:
        """A quick look at the first cells, which spares columns of names the full parse."""
        first = (cell.strip().lower() for cell in self._text[:200].drop_null().to_pylist())
        words = [cell for cell in first if not looks_like_number(cell) and cell not in NO_NUMBER]
        return not words or len(words) < min(len(self._text), 200) / 2

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that some cell proves to be in use; the commoner one, if cells disagree."""
        if not (self._holds(".") or self._holds(",")):
            return None
        for part in (self._digits[:1000], self._digits):  # the first cells nearly always settle it
            marked = part.filter(_matches(part, "[.,]"))
            proofs = {mark: _count_proofs(marked, mark) for mark in ".,"}
            if any(proofs.values()):
                return max(proofs, key=proofs.__getitem__)
        return None

    def either_way(self, mark: str) -> NDArray[np.bool_]:
        """Cells such as 1,234, in which the mark could be a decimal mark or separate thousands."""
        if not self._holds(mark):
            return np.zeros(len(self._text), dtype=bool)
        return _matches(self._digits, _EITHER_WAY.replace(".,", mark))

    def as_integers(self) -> NDArray[np.int64] | None:
        """The column if all of it is written as whole numbers."""
        whole = None if self._text.null_count else _cast(self._text, pa.int64())
        return None if whole is None else whole.to_numpy(zero_copy_only=False)

    def has_leading_zeros(self) -> bool:
        """Whether cells such as 007 show the column to hold codes."""
        return bool(_matches(self._text[:1000], r"^0\d+$").any())

    def parse(self, decimal: str, *, thousands: bool = True) -> Numbers:
        """Read every cell with this decimal mark."""
        nowhere = np.zeros(len(self._text), dtype=bool)
        if self._plain is not None and not self._holds(_OTHER_MARK[decimal]):
            return Numbers(self._with_stored(self._plain), nowhere, nowhere.copy())
        text = self._bare
        valid = _matches(text, _number_pattern(decimal, thousands))
        text = pc.replace_substring(pc.if_else(valid, text, None), _OTHER_MARK[decimal], "")
        values = self._with_stored(pc.cast(pc.replace_substring(text, ",", "."), pa.float64()))
        below = (valid & _matches(self._tidy, _BELOW)) | _matches(self._tidy, _NOT_DETECTED)
        filled = self._tidy.is_valid().to_numpy(zero_copy_only=False)
        return Numbers(values, filled & ~valid & ~below, below)

    def _with_stored(self, parsed: Any) -> NDArray[np.float64]:
        values = parsed.to_numpy(zero_copy_only=False, writable=True)
        if self._stored is not None:
            values = np.where(np.isnan(values), self._stored, values)
        values[np.isinf(values)] = np.nan
        return values

    @cached_property
    def _plain(self) -> Any:
        """The column as doubles, if every cell is empty or a number without units, limits or thousands."""
        if not self._holds(","):
            return _cast(self._text, pa.float64())
        return _cast(pc.replace_substring(self._text, ",", "."), pa.float64())

    def _holds(self, mark: str) -> bool:
        """Whether the mark may occur. Searching the bytes of all cells at once is far quicker than cell by cell."""
        content = self._text.buffers()[2]
        return content is not None and mark.encode() in content.to_pybytes()

    @property
    def _digits(self) -> Any:
        return self._text if self._plain is not None else self._bare

    @cached_property
    def _tidy(self) -> Any:
        text = pc.utf8_lower(pc.utf8_trim(self._text, " \t\r\n\xa0\u202f\u200b\ufeff"))
        return pc.if_else(pc.is_in(text, self._empty_words), None, text)

    @cached_property
    def _bare(self) -> Any:
        """Without what no locale disputes: a leading <, typographic minus, Fortran's D, spaced thousands."""
        text = self._tidy
        if not _matches(text, r"[^\d.,e+-]").any():
            return text
        for pattern, plain in ((_BELOW, ""), ("[−–]", "-"), (r"(\d)d([+-]\d)", r"\1e\2")):
            text = pc.replace_substring_regex(text, pattern, plain)
        return pc.if_else(_matches(text, _SPACED_THOUSANDS), pc.replace_substring_regex(text, r"[^\d.,+-]", ""), text)


def _split_stored_numbers(column: pd.Series) -> tuple[NDArray[np.float64] | None, Any]:
    """The cells that the file stores as numbers, and the rest as text. A spreadsheet's column can mix them."""
    if column.dtype.kind in "iufb":
        return column.to_numpy(dtype=float, na_value=np.nan), pa.nulls(len(column), pa.string())
    if isinstance(column.dtype, pd.StringDtype):
        text = pa.array(column, from_pandas=True)
        return None, text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    cells = column.astype(object).where(column.notna(), None).tolist()
    is_number = [not isinstance(cell, str) and looks_like_number(cell) for cell in cells]
    stored = [cell if number else np.nan for cell, number in zip(cells, is_number, strict=True)]
    words = [None if number or cell is None else str(cell) for cell, number in zip(cells, is_number, strict=True)]
    return np.array(stored, dtype=float), pa.array(words, pa.string())


def _number_pattern(decimal: str, thousands: bool) -> str:
    plain = rf"(\d+(\{decimal}\d*)?|\{decimal}\d+){_EXPONENT}"
    grouped = rf"|[1-9]\d{{0,2}}(\{_OTHER_MARK[decimal]}\d{{3}})+(\{decimal}\d*)?" if thousands else ""
    return rf"^[+-]?({plain}{grouped})$"


def _count_proofs(marked: Any, decimal: str) -> int:
    """How many of the cells that hold a mark are numbers with this decimal mark and not with the other."""
    return int((_matches(marked, _number_pattern(decimal, True)) & ~_matches(marked, _EITHER_WAY)).sum())


def _matches(text: Any, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(text, pattern, ignore_case=True).fill_null(False).to_numpy(zero_copy_only=False)


def _cast(text: Any, kind: Any) -> Any:
    try:
        pc.cast(text[:100], kind)  # a cast that fails is slow, so fail early
        return pc.cast(text, kind)
    except pa.ArrowInvalid:
        return None
