"""Empirical variograms."""

from typing import NamedTuple

import numpy as np

from kriglet.core.neighbours import bounding_boxes, compact_order
from kriglet.kernels import pairs
from kriglet.kernels.lanes import LANES, work_array
from kriglet.threads import map_on_threads

CUTOFF_SHARE = 0.33333
"""The default cutoff over the diagonal of the bounding box. It is gstat's, to the digit."""


class Bins(NamedTuple):
    """The bins that hold any pairs. `azimuth` is NaN for all directions together."""

    lag: np.ndarray
    gamma: np.ndarray
    pairs: np.ndarray
    azimuth: np.ndarray


class PairStream:
    """The pairs of a set of samples. With `second`, differences of the two variables are multiplied."""

    def __init__(self, coords: np.ndarray, values: np.ndarray, second: np.ndarray | None = None) -> None:
        count, dimensions = coords.shape
        order = compact_order(coords.T, pairs.BLOCK)
        blocks = -(-count // pairs.BLOCK)
        self._samples = work_array(5, blocks * pairs.BLOCK)
        self._samples[:, count:] = np.nan
        self._samples[:dimensions, :count] = coords[order].T
        self._samples[pairs.FIRST, :count] = values[order]
        self._samples[pairs.SECOND, :count] = (values if second is None else second)[order]
        self._boxes = np.ascontiguousarray(np.vstack(bounding_boxes(self._samples[:3], pairs.BLOCK)))
        # Fixed by the data alone, so that sums are taken in the same order at any thread count.
        self._tasks = range(max(blocks // 16, 1))

    def binned(
        self, edges: np.ndarray, robust: bool = False, azimuths: tuple[float, ...] = (), tolerance: float = 90.0
    ) -> Bins:
        """The classical or (`robust`) Cressie estimate in (lower, upper] bins; a first edge of 0 takes in 0 itself."""
        edges = np.array(edges, float)
        edges[0] = edges[0] or -1.0
        found = []
        for azimuth in azimuths or (np.nan,):
            angle, cosine = np.radians(azimuth), np.cos(np.radians(min(tolerance, 90.0))) ** 2
            cone = np.array([np.sin(angle), np.cos(angle), cosine - 1e-14] if azimuths else [])
            count, distance, product = self._sums(edges, cone, robust)
            mean = product / count
            gamma = mean**4 / (0.457 + 0.494 / count) / 2 if robust else mean / 2
            found.append((distance / count, gamma, count.astype(np.int64), np.full(len(count), azimuth)))
        return Bins(*map(np.concatenate, zip(*found, strict=True)))

    def _sums(self, edges: np.ndarray, cone: np.ndarray, robust: bool) -> np.ndarray:
        def task(start: int) -> np.ndarray:
            sums, work = work_array(len(edges) - 1, 3 * LANES), work_array(2, pairs.BLOCK)
            pairs.bin_pairs(self._samples, self._boxes, start, len(self._tasks), edges, cone, robust, work, sums)
            return sums

        sums = np.reshape(sum(map_on_threads(task, self._tasks)), (-1, 3, LANES)).sum(axis=2)
        return sums[sums[:, pairs.PAIRS] > 0].T

    def mapped(self, width: float, cells: int) -> tuple[np.ndarray, np.ndarray]:
        """Semivariance and pair count on [north, east] cells of `width`, `cells` to each side of the middle one."""

        def task(start: int) -> np.ndarray:
            sums = np.zeros((2, 2 * cells + 1, 2 * cells + 1))
            pairs.map_pairs(self._samples, self._boxes, start, len(self._tasks), width, sums)
            return sums

        sums = np.asarray(sum(map_on_threads(task, self._tasks)))
        count, squares = sums + sums[:, ::-1, ::-1]
        return squares / np.where(count > 0, 2 * count, np.nan), count.astype(np.int64)
