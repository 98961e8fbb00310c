"""Sums over pairs of samples, which are streamed and never stored.

Samples come in compact blocks. Two blocks too far apart are skipped, and the distances from one point to a block span
so few bins that each can be summed under a mask, with no scattered writes.
"""

import numpy as np

from kriglet.kernels.compiler import inline, kernel
from kriglet.kernels.lanes import LANES, absolute, fill, load, sqrt, store, where

BLOCK = 8 * LANES
FIRST, SECOND = 3, 4
"""Rows of the samples, after the coordinates: the two variables whose differences are multiplied."""
PAIRS, DISTANCE, PRODUCT = range(3)


@inline
def _closest(boxes: np.ndarray, a: int, b: int) -> float:
    square = 0.0
    for axis in range(3):
        square += max(boxes[axis, a] - boxes[3 + axis, b], boxes[axis, b] - boxes[3 + axis, a], 0.0) ** 2
    return np.sqrt(square)


@kernel
def bin_pairs(
    samples: np.ndarray,
    boxes: np.ndarray,
    start: int,
    stride: int,
    edges: np.ndarray,
    cone: np.ndarray,
    robust: bool,
    work: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums` (a row for each bin) the pairs whose first sample is in block `start`, `start + stride`, ...

    Bins are (lower, upper]. `cone` is the east and north of a direction and the squared cosine of its tolerance, or
    empty. With `robust`, the roots of the absolute differences are summed. NaN pads the last block.
    """
    blocks, bins = boxes.shape[1], edges.shape[0] - 1
    for a in range(start, blocks, stride):
        for b in range(a, blocks):
            closest, lowest = _closest(boxes, a, b) * (1 - 1e-12), 0
            if closest > edges[bins]:
                continue
            while edges[lowest + 1] < closest:
                lowest += 1
            for i in range(a * BLOCK, (a + 1) * BLOCK):
                near = far = 0.0
                for axis in range(3):
                    low, high = boxes[axis, b] - samples[axis, i], samples[axis, i] - boxes[3 + axis, b]
                    near += max(low, high, 0.0) ** 2
                    far += min(low, high) ** 2
                near, far = np.sqrt(near) * (1 - 1e-12), np.sqrt(far) * (1 + 1e-12)
                if not near <= edges[bins]:
                    continue
                for at in range(0, BLOCK, LANES):
                    j = b * BLOCK + at
                    dx, dy = load(samples, 0, j) - samples[0, i], load(samples, 1, j) - samples[1, i]
                    dz, change = load(samples, 2, j) - samples[2, i], load(samples, FIRST, j) - samples[FIRST, i]
                    flat = dx * dx + dy * dy
                    distance = sqrt(flat + dz * dz)
                    if cone.shape[0]:
                        along = dx * cone[0] + dy * cone[1]
                        distance = where(along * along >= flat * cone[2], distance, np.nan)
                    store(work, 0, at, distance)
                    if robust:
                        store(work, 1, at, sqrt(absolute(change)))
                    else:
                        store(work, 1, at, change * (load(samples, SECOND, j) - samples[SECOND, i]))
                if a == b:
                    for at in range(i - a * BLOCK + 1):
                        work[0, at] = np.nan
                for k in range(lowest, bins):
                    lower, upper = edges[k], edges[k + 1]
                    if lower >= far + 1e-300:
                        break
                    if upper < near:
                        continue
                    pairs = distances = products = fill(0.0)
                    for at in range(0, BLOCK, LANES):
                        distance = load(work, 0, at)
                        inside = (distance > lower) & (distance <= upper)
                        pairs = where(inside, pairs + 1.0, pairs)
                        distances = where(inside, distances + distance, distances)
                        products = where(inside, products + load(work, 1, at), products)
                    store(sums, k, PAIRS * LANES, load(sums, k, PAIRS * LANES) + pairs)
                    store(sums, k, DISTANCE * LANES, load(sums, k, DISTANCE * LANES) + distances)
                    store(sums, k, PRODUCT * LANES, load(sums, k, PRODUCT * LANES) + products)


@kernel
def map_pairs(samples: np.ndarray, boxes: np.ndarray, start: int, stride: int, width: float, sums: np.ndarray) -> None:
    """Add each pair, one way round, to the cell of `sums[:, north, east]` (count, then square) of its separation."""
    blocks, side = boxes.shape[1], sums.shape[1]
    half = side / 2
    for a in range(start, blocks, stride):
        for b in range(a, blocks):
            if max(boxes[0, b] - boxes[3, a], boxes[0, a] - boxes[3, b]) > half * width:
                continue
            if max(boxes[1, b] - boxes[4, a], boxes[1, a] - boxes[4, b]) > half * width:
                continue
            for i in range(a * BLOCK, (a + 1) * BLOCK):
                for j in range(max(i + 1, b * BLOCK), (b + 1) * BLOCK):
                    # Rounding half to even treats both ways round alike.
                    east = np.rint((samples[0, j] - samples[0, i]) / width) + half
                    north = np.rint((samples[1, j] - samples[1, i]) / width) + half
                    if (east > 0.0) & (east < side) & (north > 0.0) & (north < side):
                        sums[0, int(north), int(east)] += 1.0
                        sums[1, int(north), int(east)] += (samples[FIRST, j] - samples[FIRST, i]) ** 2
