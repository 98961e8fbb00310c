"""Refusals that every file format shares."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kriglet.errors import KrigletError, counted, listed, nearest_names
from kriglet.io.columns import folded


def existing_file(source: Any, *, folder_too: bool = False) -> Path:
    """The path of a local file that exists."""
    if not isinstance(source, str | os.PathLike):
        raise KrigletError(f"Expected the path of a file, but got {type(source).__name__}.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on Excel's "~$name" files)
    with unreadable_as(path, "a file"):
        if not path.exists():
            raise KrigletError(f"There is no file {path}.")
        if path.is_dir() and not folder_too:
            raise KrigletError(f"{path} is a folder. Name a file in it.")
    return path


@contextmanager
def unreadable_as(path: Path, kind: str) -> Iterator[None]:
    """Turn a format library's failure into a refusal. On damaged files they raise errors of every type."""
    try:
        yield
    except (KrigletError, MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].split("; It might help")[0]
        raise KrigletError(f"{path.name} cannot be read as {kind}: {reason:.300}") from error


def choose_part(wanted: str | int | None, names: Sequence[str], path: Path, option: str) -> str:
    """The sheet or layer that the user asked for, by name or by position from 0, or else the only one."""
    if not names:
        raise KrigletError(f"{path.name} holds no table.")
    if wanted is None:
        if len(names) == 1:
            return names[0]
        raise KrigletError(
            f"{path.name} has {counted(len(names), option)}: {listed([repr(name) for name in names], most=20)}. "
            f"Choose one with {option}= (--{option})."
        )
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        return names[wanted]
    matches = [name for name in names if name == wanted] or [name for name in names if folded(name) == folded(wanted)]
    if len(matches) != 1:
        raise KrigletError(f"{path.name} has no {option} {wanted!r}. {nearest_names(wanted, names)}")
    return matches[0]
