"""Running folds in worker processes. Fits hold the GIL, so threads would not help."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from kriglet.threads import thread_count, use_threads

WORTH_PROCESSES = 10.0
"""Seconds of folds above which starting worker processes pays."""


def run_folds(work: Callable[[int], Any], folds: list[int]) -> Iterator[Any]:
    """`work` of each fold, in order: here while they prove quick, and otherwise in worker processes."""
    quickest = math.inf
    for done, fold in enumerate(folds):
        # The first fold may include compiling, so two are timed.
        left = len(folds) - done
        if min(done, left, thread_count()) >= 2 and quickest * left > WORTH_PROCESSES:
            yield from _in_processes(work, folds[done:])
            return
        start = time.perf_counter()
        result = work(fold)
        quickest = min(quickest, time.perf_counter() - start)
        yield result


def _in_processes(work: Callable[[int], Any], folds: list[int]) -> Iterator[Any]:
    from joblib import Parallel, delayed

    # joblib's workers do not import the caller's script again, so it needs no `__main__` guard.
    # Read-only memory maps would make Numba compile every kernel again.
    parallel = Parallel(min(thread_count(), len(folds)), max_nbytes=None, return_as="generator")
    return parallel(delayed(_on_one_thread)(work, fold) for fold in folds)


def _on_one_thread(work: Callable[[int], Any], fold: int) -> Any:
    with use_threads(1):
        return work(fold)
