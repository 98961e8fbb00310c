"""Inverse distance weighting."""

import numpy as np

from kriglet.kernels.compiler import inline, kernel
from kriglet.kernels.elementary import power as raise_to
from kriglet.kernels.lanes import INFINITY, LANES, Lanes, count, fill, load, minimum, sqrt, store, where

WEIGHT, WEIGHTED_VALUE, LABEL = 3, 4, 5
SAMPLE_ROWS = 6
TARGET_LABEL = 3


@inline
def _entry(samples: np.ndarray, row: int, j: int, shared: bool) -> Lanes:
    return fill(samples[row, j]) if shared else load(samples, row, j * LANES)


@inline
def _weighted_mean(
    samples: np.ndarray, k: int, shared: bool, targets: np.ndarray, at: int, power: float, squares: np.ndarray
) -> Lanes:
    x, y, z, label = load(targets, 0, at), load(targets, 1, at), load(targets, 2, at), load(targets, TARGET_LABEL, at)
    nearest = fill(INFINITY)
    for j in range(k):
        dx, dy = _entry(samples, 0, j, shared) - x, _entry(samples, 1, j, shared) - y
        dz = _entry(samples, 2, j, shared) - z
        square = where(_entry(samples, LABEL, j, shared) == label, INFINITY, dx * dx + dy * dy + dz * dz)
        store(squares, j, 0, square)
        nearest = minimum(nearest, square)
    on_sample = count(nearest == 0.0) > 0
    weights, values = fill(0.0), fill(0.0)
    for j in range(k):
        # Relative to the nearest sample's, no weight overflows.
        square = load(squares, j, 0)
        weight = nearest / square
        if on_sample:
            weight = where(square == 0.0, 1.0, weight)
        if power == 1.0:
            weight = sqrt(weight)
        elif power == 3.0:
            weight *= sqrt(weight)
        elif power != 2.0:
            weight = raise_to(weight, 0.5 * power)
        weights += weight * _entry(samples, WEIGHT, j, shared)
        values += weight * _entry(samples, WEIGHTED_VALUE, j, shared)
    return values / weights


@kernel
def weigh_by_distance(
    samples: np.ndarray,
    targets: np.ndarray,
    neighbours: np.ndarray,
    counts: np.ndarray,
    power: float,
    gathered: np.ndarray,
    squares: np.ndarray,
    out: np.ndarray,
) -> None:
    """The weighted mean at each target, of its neighbours or, if `counts` is empty, of all samples.

    Samples that bear the target's label are passed over. `targets` and `out` are padded to whole lanes.
    """
    total = counts.shape[0]
    for at in range(0, targets.shape[1], LANES):
        if not total:
            store(out, 0, at, _weighted_mean(samples, samples.shape[1], True, targets, at, power, squares))
            continue
        k = 0
        for t in range(at, min(at + LANES, total)):
            k = max(k, counts[t])
        for index in range(LANES):
            t = min(at + index, total - 1)
            for j in range(k):
                for row in range(SAMPLE_ROWS):
                    gathered[row, j * LANES + index] = samples[row, neighbours[t, j]]
                if j >= counts[t]:
                    gathered[LABEL, j * LANES + index] = targets[TARGET_LABEL, at + index]
        store(out, 0, at, _weighted_mean(gathered, k, False, targets, at, power, squares))
