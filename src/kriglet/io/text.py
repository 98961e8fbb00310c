"""Delimited text and GSLIB files, as cells of text."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from kriglet.errors import KrigletError
from kriglet.io.cells import looks_like_number
from kriglet.io.delimited import cut_into_cells, first_lines, split_line
from kriglet.io.files import unreadable_as
from kriglet.io.layout import HEAD_ROWS, RawTable, assemble, find_header, is_data, numbered_names

_SEPARATORS = (",", ";", "\t", "|")
# Few on purpose: a table has too little prose to tell Windows-1252 from its neighbours.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252", "cp1251", "cp932"]
# A cell of a table aligned with spaces: quoted, or up to the next space, or up to the next wide gap.
_WORD = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+')
_PHRASE = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+(?: \S+)*')


def read_text(path: Path, wanted: Sequence[Any], encoding: str | None) -> RawTable:
    """The table in a text file. Its header is the line that holds the wanted columns or coordinates."""
    with unreadable_as(path, "a table of text"):
        text, encoding = _decode(path, encoding)
        head = first_lines(text)
        if not any(line.strip() for line in head):
            raise KrigletError(f"{path.name} is empty.")
        if names := _gslib_names(head):
            kind, separator, header, start = "GSLIB", " ", names, len(names) + 2
        else:
            separator, position = _find_separator_and_header(head, wanted)
            kind, (header, start) = "delimited text", _read_header(head, position, separator, wanted)
        if not header:
            raise KrigletError(f"{path.name} is empty but for separators.")
        body = text[sum(len(line) + 1 for line in head[:start]) :]
        if separator == " ":
            body, header = _tab_separated(body, header, head[start - 1] if start and not names else "")
        header, cells = cut_into_cells(body, "\t" if separator == " " else separator, header, start + 1)
    return assemble(header, cells, {"format": kind, "separator": separator, "encoding": encoding}, "line")


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    import chardet

    with pa.input_stream(str(path.resolve())) as stream:  # which also unpacks .gz and .bz2
        data = stream.read()
    encoding = encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise KrigletError(f"{path.name} is not text in a usual encoding. Name it with encoding= (--encoding).")
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise KrigletError(f"{path.name} cannot be read with encoding={encoding!r} (--encoding): {error}.") from error
    if "\0" in text:
        raise KrigletError(f"{path.name} is not a text file, or needs encoding= (--encoding). Is its suffix right?")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").rstrip("\x1a"), encoding


def _split(line: str, separator: str) -> list[str]:
    return [word.strip('"') for word in _WORD.findall(line)] if separator == " " else split_line(line, separator)


def _gslib_names(head: Sequence[str]) -> list[str]:
    """The column names, if the file has a title, a count, that many names, and then rows of that many numbers."""
    second = head[1].split() if len(head) > 1 else []
    if not second or not re.fullmatch("[0-9]{1,3}", second[0]):
        return []
    count = int(second[0])
    names = [line.strip() for line in head[2 : 2 + count]]
    first_row = next((line.split() for line in head[2 + count :] if line.strip()), [])
    is_gslib = len(first_row) == count and is_data(first_row) and not any(is_data(name.split()[:1]) for name in names)
    return names if is_gslib else []


def _find_separator_and_header(head: Sequence[str], wanted: Sequence[Any]) -> tuple[str, int]:
    """Find the header first, so that titles and decimal commas have no say in the separator."""
    found = {}
    for separator in (*_SEPARATORS, " "):
        rows = [_split(line, separator) for line in head]
        position, held = find_header(rows, wanted)
        width = len(rows[position])
        like_rows = [row for row in rows[position + 1 :] if len(row) > max(1, width / 2)]
        found[separator] = (
            (width > 1 and any(looks_like_number(cell) for row in like_rows for cell in row), held),
            position,
        )
    best = max(score for score, _ in found.values())
    candidates = [separator for separator in _SEPARATORS if found[separator][0] == best] or [" "]
    if len(candidates) > 1:
        import clevercsv

        sample = "\n".join(head[min(found[separator][1] for separator in candidates) :][:30])[:5000]
        dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
        candidates.sort(key=lambda separator: dialect is None or separator != dialect.delimiter)
    return candidates[0], found[candidates[0]][1]


def _read_header(head: Sequence[str], position: int, separator: str, wanted: Sequence[Any]) -> tuple[list[str], int]:
    """The column names, and the number of lines before the data."""
    line, start = head[position].removeprefix("# "), position + 1
    while line.count('"') % 2 and start < min(len(head), position + 20):  # a heading wrapped inside its cell
        line, start = f"{line} {head[start]}", start + 1
    if line.count('"') % 2:
        line, start = head[position], position + 1
    header = _split(line, separator)
    if is_data(header) and not find_header([header], wanted)[1]:
        return numbered_names(len(header)), position
    below = head[start] if start < len(head) else ""
    if line.startswith('"') and below.startswith('"') and len(_split(below, separator)) == len(header) + 1:
        header.insert(0, "")  # R's write.table gives its quoted row names no heading
    return header, start


def _tab_separated(body: str, header: list[str], header_line: str) -> tuple[str, list[str]]:
    """Turn aligned spaces into tabs. Single spaces stay inside cells if only wide gaps give even rows."""
    lines = body.split("\n")
    sample = [line for line in lines[:HEAD_ROWS] if line.strip()]
    phrases = [phrase.strip('"') for phrase in _PHRASE.findall(header_line)]

    def fits(cell: re.Pattern[str], names: list[str]) -> int:
        return sum(len(cell.findall(line)) == len(names) for line in sample)

    choices = [(_WORD, header)] + ([(_PHRASE, phrases), (_WORD, phrases)] if len(phrases) > 1 else [])
    cell, header = max(choices, key=lambda choice: fits(*choice))
    split = str.split if cell is _WORD and '"' not in body else cell.findall
    return "\n".join(["\t".join(split(line)) for line in lines]), header
