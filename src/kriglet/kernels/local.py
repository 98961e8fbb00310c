"""Kriging systems of neighbourhoods, eight side by side.

Consecutive targets with the same neighbours form a run, and share one lane and its factor. In the work arrays, entry j
of a vector fills columns 8j to 8j + 7.
"""

from typing import NamedTuple

import numpy as np

from kriglet.kernels.compiler import inline, kernel, step
from kriglet.kernels.covariance import POINT_ROWS, PackedModel, covariance_row, load_points
from kriglet.kernels.lanes import LANES, Lanes, count, fill, lane, load, maximum, sqrt, store, where, work_array

NOISE, PRESENT, INVERSE_PIVOT, SHIFT, SOLUTION = range(5)

PIVOT_FLOOR = 1e-13
"""A sample whose variance given the earlier ones falls below this share of its own tells nothing new."""
RANK_FLOOR = 1e-9
"""A drift column with less than this share of its length outside the earlier ones depends on them."""


class Workspace(NamedTuple):
    points: np.ndarray
    target: np.ndarray
    factor: np.ndarray
    """The Cholesky factor, and below it the whitened drift columns as rows."""
    triangle: np.ndarray
    """R of the whitened drift's QR, with the inverse on its diagonal; the last row is the target's drift."""
    vectors: np.ndarray
    runs: np.ndarray
    point_support: np.ndarray


def workspace(neighbours: int, drifts: int) -> Workspace:
    width = (neighbours | 1) * LANES  # an odd number of cache lines keeps the rows from evicting each other
    return Workspace(
        work_array(POINT_ROWS, width),
        work_array(POINT_ROWS, LANES),
        work_array(neighbours + drifts + 3, width),
        work_array(drifts + 1, drifts * LANES),
        work_array(5, width),
        np.zeros(LANES + 1, np.int64),
        np.array([[0.0, 0.0, 0.0, 1.0]]),
    )


# Called rather than copied in twice: that compiles seconds sooner, and runs as fast.
_covariance_row = step(covariance_row.py_func)  # type: ignore[attr-defined]


@inline
def _dot(a: np.ndarray, a_row: int, b: np.ndarray, b_row: int, length: int) -> Lanes:
    total = fill(0.0)
    for at in range(0, length, LANES):
        total += load(a, a_row, at) * load(b, b_row, at)
    return total


@inline
def _add_multiple(a: np.ndarray, a_row: int, times: Lanes, b: np.ndarray, b_row: int, length: int) -> None:
    for at in range(0, length, LANES):
        store(a, a_row, at, load(a, a_row, at) + times * load(b, b_row, at))


@step
def _next_runs(neighbours: np.ndarray, counts: np.ndarray, runs: np.ndarray) -> int:
    """Move `runs` on to the next eight, and return the size of their largest system."""
    end, total, largest = runs[LANES], counts.shape[0], 0
    for index in range(LANES):
        runs[index] = first = end
        if first == total:
            continue
        largest = max(largest, counts[first])
        end += 1
        while end < total and counts[end] == counts[first]:
            differences = 0
            for j in range(counts[first]):
                differences |= neighbours[end, j] ^ neighbours[first, j]
            if differences:
                break
            end += 1
    runs[LANES] = end
    return largest


@step
def _pin(factor: np.ndarray, vectors: np.ndarray, k: int) -> None:
    """Make minus an unbounded variogram positive definite: measure from the first sample, and add a constant."""
    first, constant = load(factor, 0, 0), fill(0.0)
    for i in range(k):
        constant = maximum(constant, first + load(factor, i, i * LANES) - 2.0 * load(factor, i, 0))
    constant = where(constant > 0.0, constant, 1.0)
    for i in range(k):
        store(vectors, SHIFT, i * LANES, 0.5 * (first + constant) - load(factor, i, 0))
    for i in range(k):
        for at in range(0, (i + 1) * LANES, LANES):
            store(factor, i, at, load(factor, i, at) + load(vectors, SHIFT, i * LANES) + load(vectors, SHIFT, at))


@step
def _cholesky(factor: np.ndarray, vectors: np.ndarray, k: int, rows: int) -> int:
    """Factor in place, four rows at a time, whitening the rows below the matrix. Returns the samples set aside."""
    redundant = 0
    for j in range(k):
        column, inverse = j * LANES, fill(0.0)
        for i in range(j, rows, 4):
            a, b = load(factor, i, column), load(factor, i + 1, column)
            c, d = load(factor, i + 2, column), load(factor, i + 3, column)
            for at in range(0, column, LANES):
                shared = load(factor, j, at)
                a -= shared * load(factor, i, at)
                b -= shared * load(factor, i + 1, at)
                c -= shared * load(factor, i + 2, at)
                d -= shared * load(factor, i + 3, at)
            if i == j:
                # A zero inverse pivot takes the sample out of the system, which also pads the smaller systems.
                present = load(vectors, PRESENT, column) > 0.0
                usable = present & (a > PIVOT_FLOOR * load(factor, j, column))
                redundant += count(present) - count(usable)
                inverse = where(usable, 1.0 / sqrt(a), 0.0)
                store(vectors, INVERSE_PIVOT, column, inverse)
            store(factor, i, column, a * inverse)
            store(factor, i + 1, column, b * inverse)
            store(factor, i + 2, column, c * inverse)
            store(factor, i + 3, column, d * inverse)
    return redundant


@step
def _orthonormalise(factor: np.ndarray, triangle: np.ndarray, k: int, drifts: int) -> None:
    """QR of the whitened drift by Gram-Schmidt. A column that depends on the earlier ones becomes zero."""
    length = k * LANES
    for a in range(drifts):
        before = _dot(factor, k + a, factor, k + a, length)
        for b in range(a):
            store(triangle, a, b * LANES, 0.0)
        for _ in range(2):  # the second pass restores what cancellation cost the first
            for b in range(a):
                overlap = _dot(factor, k + a, factor, k + b, length)
                _add_multiple(factor, k + a, -overlap, factor, k + b, length)
                store(triangle, a, b * LANES, load(triangle, a, b * LANES) + overlap)
        after = _dot(factor, k + a, factor, k + a, length)
        inverse = where(after > RANK_FLOOR**2 * before, 1.0 / sqrt(after), 0.0)
        store(triangle, a, a * LANES, inverse)
        for at in range(0, length, LANES):
            store(factor, k + a, at, load(factor, k + a, at) * inverse)


@step
def _solve(factor: np.ndarray, triangle: np.ndarray, vectors: np.ndarray, k: int, drifts: int) -> Lanes:
    """Turn the targets' covariances in the SOLUTION row into weights. Returns the variance that they explain."""
    length, explained = k * LANES, fill(0.0)
    for j in range(k):
        at = j * LANES
        white = load(vectors, SOLUTION, at) + load(vectors, SHIFT, at) - _dot(factor, j, vectors, SOLUTION, at)
        white *= load(vectors, INVERSE_PIVOT, at)
        store(vectors, SOLUTION, at, white)
        explained += white * white
    for a in range(drifts):
        at = a * LANES
        wanted = (load(triangle, drifts, at) - _dot(triangle, a, triangle, drifts, at)) * load(triangle, a, at)
        store(triangle, drifts, at, wanted)
        gap = wanted - _dot(factor, k + a, vectors, SOLUTION, length)
        _add_multiple(vectors, SOLUTION, gap, factor, k + a, length)
        explained -= gap * gap
    for j in range(k - 1, -1, -1):
        weight = load(vectors, SOLUTION, j * LANES) * load(vectors, INVERSE_PIVOT, j * LANES)
        store(vectors, SOLUTION, j * LANES, weight)
        _add_multiple(vectors, SOLUTION, -weight, factor, j, j * LANES)
    return explained


@kernel
def solve_neighbourhoods(
    model: PackedModel,
    unbounded: bool,
    samples: np.ndarray,
    noise: np.ndarray,
    drift: np.ndarray,
    targets: np.ndarray,
    target_drift: np.ndarray,
    support: np.ndarray,
    neighbours: np.ndarray,
    counts: np.ndarray,
    work: Workspace,
    weights: np.ndarray,
    explained: np.ndarray,
) -> int:
    """Fill in each target's `weights` and the variance they explain. Returns how often a sample was redundant.

    The weights reproduce as many of the first drift columns as `work` was made for.
    """
    points, target, factor, triangle, vectors, runs, point_support = work
    total, drifts, redundant = counts.shape[0], triangle.shape[0] - 1, 0
    while runs[LANES] < total:
        k, longest = _next_runs(neighbours, counts, runs), 0
        for index in range(LANES):
            first = min(runs[index], total - 1)
            longest = max(longest, runs[index + 1] - runs[index])
            for j in range(k):
                present = j < counts[first]
                sample, at = neighbours[first, j if present else 0], j * LANES + index
                for row in range(POINT_ROWS):
                    points[row, at] = samples[row, sample]
                vectors[NOISE, at], vectors[PRESENT, at] = noise[sample], present
                for a in range(drifts):
                    factor[k + a, at] = drift[sample, a]
        for i in range(k):
            at = i * LANES
            _covariance_row(model, load_points(points, at), point_support, points, at + LANES, factor, i)
            store(factor, i, at, load(factor, i, at) + load(vectors, NOISE, at))
        if unbounded:
            _pin(factor, vectors, k)
        redundant += _cholesky(factor, vectors, k, k + drifts)
        _orthonormalise(factor, triangle, k, drifts)

        for turn in range(longest):
            for index in range(LANES):
                t = min(runs[index] + turn, total - 1)
                for row in range(POINT_ROWS):
                    target[row, index] = targets[row, t]
                for a in range(drifts):
                    triangle[drifts, a * LANES + index] = target_drift[t, a]
            _covariance_row(model, load_points(target, 0), support, points, k * LANES, vectors, SOLUTION)
            gains = _solve(factor, triangle, vectors, k, drifts)
            for index in range(LANES):
                t = runs[index] + turn
                if t < runs[index + 1]:
                    explained[t] = lane(gains, index)
                    for j in range(counts[t]):
                        weights[t, j] = vectors[SOLUTION, j * LANES + index]
    return redundant


@kernel
def weighted_sums(
    neighbours: np.ndarray, counts: np.ndarray, weights: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """Apply each target's weights to every column of the samples' `columns`."""
    for t in range(counts.shape[0]):
        for c in range(columns.shape[1]):
            total = 0.0
            for j in range(counts[t]):
                total += weights[t, j] * columns[neighbours[t, j], c]
            out[t, c] = total
