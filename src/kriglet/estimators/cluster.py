"""Maps on Dask: as a lazy Dataset, or streamed from a running cluster."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from kriglet.errors import KrigletError, collect_notices, notify
from kriglet.estimators.mapping import MapJob, Tile, TileResult
from kriglet.estimators.outputs import report
from kriglet.threads import serial_blas, use_threads

if TYPE_CHECKING:
    import xarray as xr


def require_dask(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise KrigletError('Lazy maps and clusters need Dask. Install kriglet with its extra: "[dask]".') from error


def lazy_map(job: MapJob, chunks: Any) -> "xr.Dataset":
    """A Dataset whose chunks are computed on demand. The job is one node of the graph, so each worker gets it once."""
    array, dask = require_dask("dask.array"), require_dask("dask")
    wanted = (chunks.get("y", -1), chunks.get("x", -1)) if isinstance(chunks, dict) else chunks
    try:
        rows, cols = array.core.normalize_chunks(
            1024 if wanted in ("auto", True) else wanted, job.grid.shape, dtype=float
        )
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise KrigletError(
            f"chunks is a number of cells, a pair, or {{'y': ..., 'x': ...}}, not {chunks!r}."
        ) from error
    names, shared = job.outputs.names, dask.delayed(job, traverse=False, pure=False)
    stack = array.map_blocks(_chunk, shared, chunks=((len(names),), rows, cols), meta=np.empty((0, 0, 0)))
    return job.grid.dataset({name: stack[index] for index, name in enumerate(names)})


def _chunk(job: MapJob, block_info: Any = None) -> np.ndarray:
    _, (top, bottom), (left, right) = block_info[None]["array-location"]
    stack, total = np.empty((len(job.outputs.names), bottom - top, right - left)), Counter[str]()
    for rows, cols in job.tiles((slice(top, bottom), slice(left, right))):
        arrays, counts = _on_one_thread(job, (rows, cols))
        stack[:, rows.start - top : rows.stop - top, cols.start - left : cols.stop - left] = list(arrays.values())
        total.update(counts)
    report(total, "cell")
    return stack


def _on_one_thread(job: MapJob, tile: Tile) -> TileResult:
    """Dask brings its own threads."""
    with use_threads(1), serial_blas():
        return job.predict(tile)


def _with_notices(job: MapJob, tile: Tile) -> tuple[TileResult, list[str]]:
    with collect_notices() as notices:
        return _on_one_thread(job, tile), notices


def _itself(job: MapJob) -> MapJob:
    return job


def tiles_from_cluster(client: Any, job: MapJob, tiles: Sequence[Tile]) -> Iterator[TileResult]:
    """The tiles in order, computed by a `distributed` client's workers, with only a few waiting at a time."""
    # Unlike scattered data, the result of a task is made again if the worker that holds it dies.
    shared, pending = client.submit(_itself, job, pure=False), deque[Any]()
    window = 4 * max(sum(client.nthreads().values()), 1)
    try:
        for index in range(len(tiles)):
            while len(pending) < window and index + len(pending) < len(tiles):
                pending.append(client.submit(_with_notices, shared, tiles[index + len(pending)], pure=False))
            result, notices = pending.popleft().result()
            for notice in notices:
                notify(notice)
            yield result
    finally:
        client.cancel([shared, *pending])
