"""Output that appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kriglet.errors import KrigletError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@")


@contextmanager
def whole_file(path: str | os.PathLike) -> Iterator[Path]:
    """A temporary path beside `path`, with the same suffix, that replaces it if the block succeeds."""
    with _naming_the_cause(path):
        target = Path(os.path.realpath(Path(path).expanduser()))  # write through a link, as `open` would
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "not an ordinary file"
            raise KrigletError(f"Cannot write {path}: it is {kind}.")
        if not target.parent.is_dir():
            raise KrigletError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        temporary = target.with_name(_hidden_name() + target.suffix)
        try:
            temporary.touch(exist_ok=False)
            yield temporary
            if target.exists():
                with suppress(OSError):  # some file systems have no permissions
                    shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def whole_folder(folder: str | os.PathLike, stale: Iterable[str] = ()) -> Iterator[Path]:
    """A staging folder whose files all move into `folder` if the block succeeds.

    Files named in `stale` are removed in the same step; the list is read when the block ends. Nothing else in `folder`
    is touched, and a failure leaves it as it was.
    """
    folder = Path(folder).expanduser()
    with _naming_the_cause(folder):
        if folder.exists() and not folder.is_dir():
            raise KrigletError(f"Cannot write into {folder}: it is a file, not a folder.")
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        staging = folder / _hidden_name()
        try:
            staging.mkdir(parents=True)
            yield staging
            _move_all(staging, folder, stale)
            created = []
        except KrigletError as error:
            # The user knows the file by the name it would have had.
            error.args = (str(error).replace(str(staging), str(folder)),)
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            for path in created:
                with suppress(OSError):
                    path.rmdir()


def _move_all(staging: Path, folder: Path, stale: Iterable[str]) -> None:
    new = sorted(path.name for path in staging.iterdir())
    for name in new:
        if (folder / name).is_dir():
            raise KrigletError(f"Cannot write {folder / name}: it is a folder.")
    leaving = {*new, *(name for name in stale if Path(name).name == name and not (folder / name).is_dir())}
    earlier = folder / _hidden_name()
    moves = [(folder / name, earlier / name) for name in sorted(leaving) if os.path.lexists(folder / name)]
    moves += [(staging / name, folder / name) for name in new]
    begun = []
    earlier.mkdir()
    try:
        for source, target in moves:
            begun.append((source, target))  # before the move, since an interrupt can land just after it
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        earlier.rmdir()  # not reached if the way back fails too, so that the earlier files survive
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def _hidden_name() -> str:
    return f".kriglet-{secrets.token_hex(6)}"


@contextmanager
def _naming_the_cause(path: str | os.PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KrigletError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_csv(frame: "pd.DataFrame", path: str | os.PathLike, *, index: bool = False) -> None:
    """Write a table in which no text can run as a spreadsheet formula."""
    safe = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biufcmM":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_defused))
    with whole_file(path) as temporary:
        # With this terminator, cells that hold either line break are quoted and cannot start a row of their own.
        header = [_defused(str(name)) for name in safe.columns]
        safe.to_csv(temporary, index=False, header=header, lineterminator="\r\n")


def _defused(cell: Any) -> Any:
    if not isinstance(cell, str) or not (cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)):
        return cell
    with suppress(ValueError):
        if abs(float(cell)) < float("inf"):
            return cell
    return f"'{cell}"
