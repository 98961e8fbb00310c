"""Cutting lines into cells, without ever shifting a cell into the wrong column."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kriglet.errors import KrigletError, counted, listed
from kriglet.io.cells import NO_TEXT, looks_like_number
from kriglet.io.layout import HEAD_ROWS, notify_of_notes, numbered_names


def first_lines(text: str) -> list[str]:
    """The lines among which the header may be."""
    return text[:2_000_000].split("\n", HEAD_ROWS)[:HEAD_ROWS]


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def cut_into_cells(body: str, separator: str, header: list[str], first_line: int) -> tuple[list[str], pd.DataFrame]:
    """Cut the lines into cells. Rows of the wrong width are refused, since their cells could belong anywhere."""
    header = _fit_trailing_separators(header, [split_line(line, separator) for line in first_lines(body)])
    if f'{separator} "' in body[:100_000]:  # Arrow sees a quote only at the very start of a cell
        body = re.sub(f'{re.escape(separator)} +"(?=[^"\\n]+")', f'{separator}"', body)
    uneven: list[Any] = []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    data, names = (body if body.endswith("\n") else body + "\n").encode(), numbered_names(len(header))
    table = pa.csv.read_csv(
        pa.BufferReader(data),
        # Only on one thread does Arrow number the rows it sets aside.
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        pa.csv.ParseOptions(
            delimiter=separator, newlines_in_values='"' in body, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    is_even = np.ones(len(table) + len(uneven), dtype=bool)
    is_even[[row.number - 1 for row in uneven]] = False
    heights = np.ones(is_even.size, dtype=np.int64)
    if '"' in body and data.count(b"\n") != is_even.size:
        heights[is_even] += sum(pc.count_substring(cells, "\n").fill_null(0).to_numpy() for cells in table.columns)
        heights[~is_even] += np.array([row.text.count("\n") for row in uneven], dtype=np.int64)
    lines = first_line + np.cumsum(heights) - heights
    _refuse_open_quotes(body, separator, len(header), lines[heights > 1], heights[heights > 1], first_line)
    _judge_uneven([row.text for row in uneven], lines[~is_even].tolist(), separator, header)
    if " " in body or "\xa0" in body or (separator != "\t" and "\t" in body):
        table = pa.table([_trimmed(cells) for cells in table.columns], names=names)
    frame = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"), use_threads=False)
    frame.index = pd.Index(lines[is_even])
    if "#" in body:
        remark = frame.iloc[:, 0].str.startswith("# ").to_numpy(dtype=bool, na_value=False)
        notify_of_notes(frame.index[remark].tolist(), "line")
        frame = frame[~remark]
    _refuse_cells_beyond_header(frame, header)
    return header, frame


class _Padding(str):
    """The heading of a cell that exists only because lines end with a separator."""


def _fit_trailing_separators(header: list[str], rows: Sequence[list[str]]) -> list[str]:
    """The header at the width of the rows, where they differ only by separators at the end of the line."""
    widths = Counter(len(row) for row in rows if any(map(looks_like_number, row)))
    width = widths.most_common(1)[0][0] if widths else len(header)
    if width < len(header):
        return header if any(name.strip() for name in header[width:]) else header[:width]
    if any(cell.strip() for row in rows if len(row) == width for cell in row[len(header) :]):
        return header
    return header + [_Padding()] * (width - len(header))


def _refuse_cells_beyond_header(frame: pd.DataFrame, header: list[str]) -> None:
    beyond = frame.loc[:, [isinstance(name, _Padding) for name in header]].dropna(how="all")
    if len(beyond):
        raise KrigletError(f"There are more cells than the header has names on line {listed(beyond.index)}.")


def _refuse_open_quotes(body: str, separator: str, width: int, starts: Any, heights: Any, first_line: int) -> None:
    """A stray quote makes one cell of the following rows, which would vanish without a trace."""
    lines = body.split("\n") if len(starts) else []
    for start, height in zip(starts, heights, strict=True):
        spanned = lines[start - first_line : start - first_line + height]
        if sum(line.count(separator) >= width - 1 for line in spanned) > 1:
            raise KrigletError(f"Line {start} opens a quote that it does not close: {spanned[0]!r:.100}.")


def _judge_uneven(texts: Sequence[str], lines: Sequence[int], separator: str, header: Sequence[str]) -> None:
    notes, faults = [], []
    for line, text in zip(lines, texts, strict=True):
        cells = split_line(text.replace("\n", " "), separator)
        if any(map(looks_like_number, cells)) and not text.lstrip().startswith("#"):
            faults.append((line, text, len(cells)))
        elif any(cell.strip() not in NO_TEXT for cell in cells):
            notes.append(line)
    if faults:
        line, text, width = faults[0]
        others = f" So do other lines ({listed([fault[0] for fault in faults[1:]])})." if len(faults) > 1 else ""
        advice = "Quote cells that hold the separator" if width > len(header) else "Write NA in empty cells"
        raise KrigletError(
            f"Line {line} has {counted(width, 'cell')} where the header has {len(header)}: {text!r:.100}.{others} "
            f"{advice}, or remove the line."
        )
    notify_of_notes(notes, "line")


def _trimmed(cells: Any) -> Any:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)
