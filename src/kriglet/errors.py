"""Refusals and notices."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any


class KrigletError(ValueError):
    """Input that kriglet refuses. The message names the cause and what to change."""


class KrigletWarning(UserWarning):
    """Something the user should know about a result: rows dropped, sites merged, cells left empty."""


# Unlike warnings.catch_warnings, this is safe when folds run side by side on threads.
_collector: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notify(message: str) -> None:
    """Give a notice: to the innermost `collect_notices`, or else as a `KrigletWarning` at the caller's line."""
    notices = _collector.get()
    if notices is None:
        warnings.warn(message, KrigletWarning, stacklevel=_first_outside_frame())
    elif message not in notices:
        notices.append(message)


@contextmanager
def collect_notices() -> Iterator[list[str]]:
    """Gather the notices given inside the block, instead of warning."""
    notices: list[str] = []
    token = _collector.set(notices)
    try:
        yield notices
    finally:
        _collector.reset(token)


def _first_outside_frame() -> int:
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("kriglet."):
        frame, level = frame.f_back, level + 1
    return level


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row"), counted(2, "class", "classes")
    ('1 row', '1,200 rows', '2 classes')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, for a message.

    >>> listed(range(20), most=3)
    '0, 1, 2 and 17 more'
    """
    items = items if isinstance(items, Sized) else list(items)
    shown = ", ".join(str(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def joined(items: Sequence[str]) -> str:
    """
    >>> joined(["a"]), joined(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def nearest_names(name: object, known: Iterable[Any]) -> str:
    """A sentence that offers the known names most like a mistyped one.

    >>> nearest_names("Zink", ["x", "y", "zinc"])
    "Did you mean 'zinc'?"
    """
    by_lower_case = {str(item).lower(): str(item) for item in known}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=3)
    if close:
        return f"Did you mean {' or '.join(repr(by_lower_case[item]) for item in close)}?"
    return f"The choices are: {listed(list(by_lower_case.values()), most=20)}."
