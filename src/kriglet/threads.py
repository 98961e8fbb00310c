"""Running independent pieces of work side by side, without oversubscribing the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from kriglet.errors import KrigletError

Item = TypeVar("Item")
Result = TypeVar("Result")

_chosen: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The threads to use: as set by `use_threads`, or by KRIGLET_THREADS, or else one for each available core."""
    if chosen := _chosen.get():
        return chosen
    setting = os.environ.get("KRIGLET_THREADS", "").strip()
    if not setting:
        return _cores()
    if not setting.isdecimal() or int(setting) < 1:
        raise KrigletError(f"KRIGLET_THREADS must be a whole number of at least 1, not {setting!r}.")
    return int(setting)


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Use `count` threads inside the block; None leaves the setting as it is. Results do not depend on it."""
    if count is not None and (count != int(count) or count < 1):
        raise KrigletError(f"The number of threads must be a whole number of at least 1, not {count!r}.")
    token = _chosen.set(int(count) if count else _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


def map_on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function` of each item, in order. Only a few results wait at a time, so memory stays bounded."""
    workers = min(thread_count(), len(items))

    def alone(item: Item) -> Result:
        with use_threads(1):
            return function(item)

    with serial_blas():
        if workers <= 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(workers)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(copy_context().run, alone, item))
                if len(pending) > 3 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def slices(length: int, step: int) -> list[slice]:
    """Consecutive slices that cover `length` items."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


class _SerialBlas:
    """Holds BLAS to one thread. The setting is the whole process's, so the last user to leave restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limiter: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limiter = _blas().limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limiter.restore_original_limits()


serial_blas = _SerialBlas()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its own copy of BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _cores() -> int:
    from joblib import cpu_count  # heeds affinity masks and container quotas

    return int(cpu_count())
