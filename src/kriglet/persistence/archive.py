"""The container: model.json, in which each array stands as the name of a .npy member."""

import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from kriglet import __version__, limits
from kriglet.errors import KrigletError
from kriglet.io.atomic import whole_file

FORMAT, VERSION = "kriglet-model", 1
_DOCUMENT, _ARRAY = "model.json", "$array"
_PLAIN_KINDS = "biufMm"


def write_archive(model: dict[str, Any], path: str | os.PathLike) -> None:
    """Write a tree of JSON values and arrays. The same tree gives the same bytes."""
    arrays: dict[str, bytes] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        name, buffer = f"arrays/{len(arrays)}.npy", io.BytesIO()
        npy.write_array(buffer, np.ascontiguousarray(array, array.dtype.newbyteorder("<")), (1, 0), allow_pickle=False)
        arrays[name] = buffer.getvalue()
        return {_ARRAY: name}

    document = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": model}
    members = {_DOCUMENT: json.dumps(document, indent=1, allow_nan=False, default=set_aside).encode()} | arrays
    _check_size({name: len(content) for name, content in members.items()}, "This model")
    with whole_file(path) as temporary:
        write_zip(temporary, members, zipfile.ZIP_DEFLATED)


def write_zip(target: Path | io.BytesIO, members: Mapping[str, bytes], compression: int) -> None:
    """A zip that records neither the time nor the system."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name, (1980, 1, 1, 0, 0, 0))
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, content, compression, compresslevel=1)


def read_archive(path: Path) -> Any:
    """The tree that `write_archive` wrote."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise KrigletError("it is not a file that save wrote.")
    if not zipfile.is_zipfile(path):
        raise KrigletError("it is truncated or damaged. Copy or save it again.")
    with zipfile.ZipFile(path) as archive:
        if _DOCUMENT not in archive.namelist():
            raise KrigletError(f"it is a zip of something else, without {_DOCUMENT}.")
        check_zip(archive, zipfile.ZIP_DEFLATED)
        text = _member(archive, _DOCUMENT)
        _check_version(json.loads(text))
        unread = set(archive.namelist())

        def with_array(item: dict[str, Any]) -> Any:
            if _ARRAY not in item:
                return item
            if item[_ARRAY] not in unread:  # each is read once, so that the limit on size holds
                raise KrigletError(f"it is damaged: {item[_ARRAY]!r:.60} is missing, or used twice.")
            unread.remove(item[_ARRAY])
            return _array(_member(archive, item[_ARRAY]))

        return json.loads(text, object_hook=with_array)["model"]


def check_zip(archive: zipfile.ZipFile, compression: int) -> None:
    """Refuse, before unpacking anything, a zip that may not fit in memory."""
    if any(entry.compress_type not in (zipfile.ZIP_STORED, compression) for entry in archive.infolist()):
        raise KrigletError("it was packed again with another compression.")
    _check_size({entry.filename: entry.file_size for entry in archive.infolist()}, "it")


def _check_size(sizes: Mapping[str, int], subject: str) -> None:
    text = sum(size for name, size in sizes.items() if name.endswith(".json"))
    for size, most, what in [
        (sum(sizes.values()), limits.SAVED_BYTES, "bytes"),
        (text, limits.SAVED_TEXT_BYTES, "bytes of JSON"),
    ]:
        if size > most:
            raise KrigletError(f"{subject} unpacks to {size:,} {what}, and the limit for a saved model is {most:,}.")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)  # with a length, no more than that is ever inflated


def _check_version(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise KrigletError(f"its {_DOCUMENT} is another program's.")
    if document["version"] > VERSION:
        raise KrigletError(
            f"it is in format version {document['version']}, from kriglet {document.get('written_by')!s:.30}, and "
            f"kriglet {__version__} reads up to version {VERSION}. Upgrade kriglet."
        )


def _array(content: bytes) -> np.ndarray:
    stream = io.BytesIO(content)
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_1_0(stream)
    if dtype.kind not in _PLAIN_KINDS:
        raise KrigletError("it holds an array of objects, and only numbers are read.")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise KrigletError("it is damaged: an array is not of the size that it states.")
    stream.seek(0)
    return np.ascontiguousarray(npy.read_array(stream, allow_pickle=False), dtype.newbyteorder("="))


def checked(array: Any, what: str, shape: tuple[int | None, ...], dtype: type = np.float64) -> np.ndarray:
    """An array from a file, if it is finite and as expected. None in `shape` stands for any length."""
    fits = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape)
    if not fits or any(wanted not in (None, actual) for wanted, actual in zip(shape, array.shape, strict=True)):
        raise KrigletError(f"it is damaged: the {what} are of the wrong type or size.")
    if not np.isfinite(array).all():
        raise KrigletError(f"it is damaged: the {what} are not all finite.")
    return array
