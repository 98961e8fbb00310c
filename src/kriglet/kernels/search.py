"""The nearest-neighbour search, in a tree whose nodes have eight children, tested together."""

from typing import NamedTuple

import numpy as np

from kriglet.kernels.compiler import inline, kernel, step
from kriglet.kernels.lanes import INFINITY, LANES, Lanes, count, lane, load, maximum, store, where

LEAF = 2 * LANES
IDENTITY, TIE_BREAK, LABEL = 3, 4, 5
LOW, HIGH, LOWEST_LABEL, HIGHEST_LABEL = 0, 3, 6, 7
KEY, MEMBER = 0, 1

_LONGEST_SORT = 512


class PackedTree(NamedTuple):
    points: np.ndarray
    """Rows: three coordinates, IDENTITY, TIE_BREAK and LABEL, in the tree's order. NaN pads the last leaf."""
    boxes: np.ndarray
    """Rows: LOW and HIGH corners, and the range of labels. Node v's children are 8v + 1 to 8v + 8."""
    first_leaf: int


@inline
def _gap(boxes: np.ndarray, axis: int, at: int, position: float) -> tuple[Lanes, Lanes, Lanes]:
    low, high = load(boxes, LOW + axis, at) - position, load(boxes, HIGH + axis, at) - position
    return low, high, maximum(maximum(low, -high), 0.0)


@step
def _keep_nearest(found: np.ndarray, size: int, wanted: int, bound: float) -> float:
    """Keep the `wanted` smallest of `size` keys, none of which passes `bound`. Returns a bound on those kept."""
    store(found, KEY, size, INFINITY)
    low, below, above, turn = 0.0, 0, size, 0
    if bound == INFINITY:
        bound = 0.0
        for j in range(size):
            bound = max(bound, found[KEY, j])
    while above > wanted:
        # Squared distances are spread about evenly, so interpolating finds the cut in a few passes.
        turn += 1
        share = (wanted + 0.5 - below) / (above + 1 - below) if turn % 3 else 0.5
        cut = low + (bound - low) * share
        if not low < cut < bound:
            if turn % 3:
                continue
            break
        within = 0
        for at in range(0, size, LANES):
            within += count(load(found, KEY, at) <= cut)
        if within < wanted:
            low, below = cut, within
        else:
            bound, above = cut, within
    kept, spare = 0, wanted - below
    for j in range(size):
        key = found[KEY, j]
        found[KEY, kept], found[MEMBER, kept] = key, found[MEMBER, j]
        tied = (low < key <= bound) | ((key == 0.0) & (below == 0))
        kept += ((key <= low) & (below > 0)) | (tied & (spare > 0))
        spare -= tied
    return bound


@step
def _collect(
    tree: PackedTree,
    target: tuple[float, float, float],
    barred: tuple[float, float],
    rays: np.ndarray,
    sector: int,
    wanted: int,
    reach: float,
    bound: float,
    stack: np.ndarray,
    found: np.ndarray,
) -> tuple[int, float]:
    """Put in `found` the `wanted` nearest points of a sector whose keys are within `bound`."""
    points, boxes, first_leaf = tree
    sectored, up = rays.shape[0] > 1, rays[sector, 4]
    east0, north0, east1, north1 = rays[sector, 0], rays[sector, 1], rays[sector, 2], rays[sector, 3]
    size, depth, full = 0, 1, wanted if bound == INFINITY else 2 * wanted
    stack[KEY, 0] = stack[MEMBER, 0] = 0.0
    while depth:
        depth -= 1
        node = int(stack[MEMBER, depth])
        if stack[KEY, depth] > bound:
            continue
        if node < first_leaf:
            at = LANES * node + 1
            left, right, dx = _gap(boxes, 0, at, target[0])
            bottom, top, dy = _gap(boxes, 1, at, target[1])
            floor, ceiling, dz = _gap(boxes, 2, at, target[2])
            squares = dx * dx + dy * dy + dz * dz
            near = (load(boxes, LOWEST_LABEL, at) < barred[0]) | (load(boxes, HIGHEST_LABEL, at) >= barred[1])
            if sectored:
                near = near & (maximum(left * north0, right * north0) + maximum(bottom * -east0, top * -east0) >= 0.0)
                near = near & (maximum(left * -north1, right * -north1) + maximum(bottom * east1, top * east1) >= 0.0)
                near = near & (maximum(floor * up, ceiling * up) >= 0.0)
            squares, base, limit = where(near, squares, np.nan), depth, min(bound, reach)
            for child in range(LANES):
                square = lane(squares, child)
                if square <= limit:
                    slot = depth
                    while slot > base and stack[KEY, slot - 1] < square:  # the nearest child goes on top
                        stack[KEY, slot], stack[MEMBER, slot] = stack[KEY, slot - 1], stack[MEMBER, slot - 1]
                        slot -= 1
                    stack[KEY, slot], stack[MEMBER, slot] = square, at + child
                    depth += 1
            continue
        for at in range((node - first_leaf) * LEAF, (node - first_leaf + 1) * LEAF, LANES):
            dx, dy = load(points, 0, at) - target[0], load(points, 1, at) - target[1]
            dz, labels = load(points, 2, at) - target[2], load(points, LABEL, at)
            squares = dx * dx + dy * dy + dz * dz
            keys = squares * load(points, TIE_BREAK, at)
            near = (keys <= bound) & (squares <= reach) & ((labels < barred[0]) | (labels >= barred[1]))
            if sectored:
                dy = where((dx == 0.0) & (dy == 0.0), 1.0, dy)  # a point at the target counts as north of it
                near = near & (dx * north0 - dy * east0 >= 0.0) & (dx * north1 - dy * east1 < 0.0)
                near = near & (where(dz == 0.0, 1.0, dz) * up >= 0.0)
            if count(near):
                start = size
                store(found, KEY, start, where(near, keys, -1.0))
                for index in range(LANES):
                    key = found[KEY, start + index]
                    found[KEY, size], found[MEMBER, size] = key, points[IDENTITY, at + index]
                    size += key >= 0.0
        if size >= full:
            size, bound, full = wanted, _keep_nearest(found, size, wanted, bound), 2 * wanted
    if size > wanted:
        size, bound = wanted, _keep_nearest(found, size, wanted, bound)
    return size, bound


@kernel
def find_neighbours(
    tree: PackedTree,
    targets: np.ndarray,
    barred: np.ndarray,
    rays: np.ndarray,
    radius: float,
    stack: np.ndarray,
    found: np.ndarray,
    merged: np.ndarray,
    guesses: np.ndarray,
    neighbours: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill each row of `neighbours` with the nearest points within `radius`, shared evenly among the sectors.

    A sector's row of `rays` is the east and north of its two edges, clockwise, then 1 for above only, -1 for below, or
    0. A point whose label lies in a target's `barred` interval (rows: from, up to) is passed over; one column of
    `barred` serves all targets.
    """
    capacity, sectors = neighbours.shape[1], rays.shape[0]
    quota, reach = (capacity + sectors - 1) // sectors, radius * radius
    for t in range(targets.shape[1]):
        target, size = (targets[0, t], targets[1, t], targets[2, t]), 0
        column, previous = min(t, barred.shape[1] - 1), max(t - 1, 0)
        interval = (barred[0, column], barred[1, column])
        stride = 0.0
        for axis in range(3):
            stride += (targets[axis, t] - targets[axis, previous]) ** 2
        for sector in range(sectors):
            # Walking along a tile, the last answer bounds this one. A guess that proves short only costs a retry.
            guess = (np.sqrt(guesses[sector]) + np.sqrt(stride)) ** 2 if stride < guesses[sector] else INFINITY
            while True:
                taken, bound = _collect(tree, target, interval, rays, sector, quota, reach, guess, stack, found)
                if taken == quota or guess == INFINITY:
                    break
                guess = INFINITY
            guesses[sector] = bound if taken == quota else 0.0
            for j in range(taken):
                merged[KEY, size + j], merged[MEMBER, size + j] = found[KEY, j], found[MEMBER, j]
            size += taken
        if size > capacity:
            _keep_nearest(merged, size, capacity, INFINITY)
            size = capacity
        # In order of identity, equal sets look equal, and no result depends on how the targets were tiled.
        store(merged, MEMBER, size, INFINITY)
        for j in range(size):
            member, rank = merged[MEMBER, j], j
            if size <= _LONGEST_SORT:
                rank = 0
                for at in range(0, size, LANES):
                    rank += count(load(merged, MEMBER, at) < member)
            neighbours[t, rank] = member
        counts[t] = size
