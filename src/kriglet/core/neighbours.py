"""Finding each target's neighbours."""

import math
from collections.abc import Iterator
from copy import copy
from functools import cache
from typing import NamedTuple

import numpy as np

from kriglet.kernels import search
from kriglet.kernels.lanes import LANES, padded, work_array
from kriglet.models.neighbourhood import Neighbourhood

_BATCH_ENTRIES = 2**17
_NOTHING_BARRED = np.full((2, 1), -np.inf)


class Neighbours(NamedTuple):
    """Target t's neighbours are `indices[t, :counts[t]]`."""

    indices: np.ndarray
    counts: np.ndarray


def compact_order(coords: np.ndarray, leaf: int) -> np.ndarray:
    """An order of the columns of `coords` in which every aligned run of leaf × 2^k points fills a small box."""
    count = coords.shape[1]
    size = leaf << max(math.ceil(math.log2(max(count, 1) / leaf)), 0)
    # Infinite padding sorts last, so all runs but the last are full.
    axes = np.full((coords.shape[0], size), np.inf)
    axes[:, :count] = coords
    axes = axes[np.ptp(coords, axis=1) > 0] if count > leaf and np.ptp(coords, axis=1).any() else axes[:1]
    order = np.arange(size)
    while size > leaf:
        used = -(-count // size) * size
        order, nodes = order[:used], axes[:, :used].reshape(len(axes), -1, size)
        highest = nodes.max(axis=2)
        highest[:, -1] = np.max(nodes[:, -1], axis=1, where=nodes[:, -1] < np.inf, initial=-np.inf)
        widest = (highest - nodes.min(axis=2)).argmax(axis=0)
        size //= 2
        moved = np.argpartition(nodes[widest, np.arange(len(widest))], size, axis=1)
        moved = (moved + np.arange(0, used, 2 * size)[:, None]).ravel()
        order, axes = order[moved], axes.take(moved, axis=1)
    return order[order < count]


def bounding_boxes(rows: np.ndarray, run: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest of each run of columns, passing over NaN."""
    runs = rows.reshape(len(rows), -1, run)
    return np.fmin.reduce(runs, axis=2), np.fmax.reduce(runs, axis=2)


class NeighbourSearch:
    """A search among the points of a (3+, n) array. Ties go to the earlier point, whatever the rounding."""

    def __init__(self, points: np.ndarray, stretch: np.ndarray | None = None) -> None:
        self.size, self._stretch = points.shape[1], stretch
        coords = self._stretched(points)
        self.order = compact_order(coords, search.LEAF)
        leaves = -(-self.size // search.LEAF)
        self._depth = max(math.ceil(math.log2(leaves) / math.log2(LANES)), 1)
        packed = work_array(6, leaves * search.LEAF)
        packed[:, self.size :] = np.nan
        packed[:3, : self.size] = coords[:, self.order]
        packed[search.IDENTITY, : self.size] = self.order
        packed[search.TIE_BREAK, : self.size] = 1 + 1e-7 * self.order / self.size
        self._tree = self._pack(packed)

    def _stretched(self, points: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(points[:3] if self._stretch is None else self._stretch @ points[:3])

    def _pack(self, points: np.ndarray) -> search.PackedTree:
        levels = [np.full((8, LANES**self._depth), np.nan)]
        low, high = bounding_boxes(points[[0, 1, 2, search.LABEL]], search.LEAF)
        levels[0][:, : low.shape[1]] = np.vstack([low[:3], high[:3], low[3], high[3]])
        is_low = np.isin(np.arange(8), [0, 1, 2, search.LOWEST_LABEL])[:, None]
        while levels[0].shape[1] > 1:
            levels.insert(0, np.where(is_low, *bounding_boxes(levels[0], LANES)))
        boxes = np.hstack(levels)
        return search.PackedTree(points, boxes, boxes.shape[1] - levels[-1].shape[1])

    def labelled(self, labels: np.ndarray) -> "NeighbourSearch":
        """The same search with a number on each point, by which targets can bar it."""
        twin = copy(self)
        points = self._tree.points.copy()
        points[search.LABEL, : self.size] = labels[self.order]
        twin._tree = self._pack(points)
        return twin

    def nearest(
        self,
        targets: np.ndarray,
        most: int,
        radius: float | None = None,
        sectors: int = 1,
        barred: np.ndarray | None = None,
        layered: bool = False,
    ) -> Neighbours:
        """Each target's nearest points, passing over those whose label is in [barred[0, t], barred[1, t])."""
        count = targets.shape[1]
        found = Neighbours(np.zeros((count, most), np.int32), np.zeros(count, np.int32))
        width = padded(2 * most + sectors) + 4 * LANES
        search.find_neighbours(
            self._tree,
            self._stretched(targets),
            _NOTHING_BARRED if barred is None else np.ascontiguousarray(barred, float),
            _sector_edges(sectors, layered),
            math.inf if radius is None else radius * (1 + 1e-12),
            np.zeros((2, LANES * (self._depth + 1))),
            work_array(2, width),
            work_array(2, width),
            np.zeros(sectors),
            *found,
        )
        return found

    def batches(
        self, targets: np.ndarray, neighbourhood: Neighbourhood, barred: np.ndarray | None = None
    ) -> Iterator[tuple[slice, Neighbours]]:
        """The neighbours of successive slices of the targets. Those with too few have none."""
        ceiling = min(neighbourhood.max_points or self.size, self.size * neighbourhood.sectors)
        # With a radius the count is unknown: start small, and make room when a target fills up.
        most = ceiling if neighbourhood.radius is None or neighbourhood.sectors > 1 else min(ceiling, 64)
        start, layered = 0, bool(neighbourhood.layered)
        while start < targets.shape[1]:
            part = slice(start, min(start + max(_BATCH_ENTRIES // most, LANES), targets.shape[1]))
            bars = None if barred is None else barred[:, part]
            found = self.nearest(targets[:, part], most, neighbourhood.radius, neighbourhood.sectors, bars, layered)
            if most < ceiling and found.counts.max() == most:
                most = min(2 * most, ceiling)
                continue
            found.counts[found.counts < neighbourhood.min_points] = 0
            yield part, found
            start = part.stop


@cache
def _sector_edges(sectors: int, layered: bool) -> np.ndarray:
    around = sectors // 2 if layered else sectors
    # Turned a hair from north, no edge runs along a row of gridded samples.
    start, end = ((np.arange(sectors) + step) % around * (2 * np.pi / around) - 1e-7 for step in (0, 1))
    up = np.where(np.arange(sectors) < around, 1.0, -1.0) * layered
    return np.column_stack([np.sin(start), np.cos(start), np.sin(end), np.cos(end), up])


def same_label(labels: np.ndarray) -> np.ndarray:
    """The intervals that bar, for each target, the points that bear its whole-numbered label."""
    return np.stack([labels, labels + 1]).astype(float)
