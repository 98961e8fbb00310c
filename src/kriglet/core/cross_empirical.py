"""Empirical variograms of several variables, and of each pair of them."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kriglet.core.empirical import Bins, PairStream
from kriglet.core.sites import group_rows

_ENOUGH_SHARED = 30
_MOST_IN_PAIRS = 30_000


class Variable(NamedTuple):
    """One variable's samples."""

    coords: np.ndarray
    values: np.ndarray


class CrossBins(NamedTuple):
    """The bins of two variables, by their numbers; of one variable, if the numbers are equal."""

    first: int
    second: int
    bins: Bins
    is_covariance: bool = False
    """Whether `bins.gamma` holds covariances, since the variables share too few locations for a cross-variogram."""


def joint_extent(variables: Sequence[Variable]) -> float:
    """The diagonal of the box around all samples."""
    return float(np.linalg.norm(np.ptp(np.vstack([variable.coords for variable in variables]), axis=0)))


def cross_bins(variables: Sequence[Variable], edges: np.ndarray) -> list[CrossBins]:
    """Every variogram and cross-variogram."""
    found = []
    for a, b in combinations_with_replacement(range(len(variables)), 2):
        if a == b:
            stream = PairStream(*_thinned(*variables[a]))
        elif (shared := _at_shared_locations(variables[a], variables[b])) is not None:
            stream = PairStream(*_thinned(*shared))
        else:
            found.append(CrossBins(a, b, _covariances(variables[a], variables[b], edges), True))
            continue
        found.append(CrossBins(a, b, stream.binned(edges)))
    return found


def _thinned(coords: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    """The rows in an order of their own, and no more than the pairs can afford."""
    rows = np.lexsort([*columns, *coords.T])
    if len(rows) > _MOST_IN_PAIRS:
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_IN_PAIRS]]
    return [array[rows] for array in (coords, *columns)]


def _at_shared_locations(first: Variable, second: Variable) -> tuple[np.ndarray, ...] | None:
    """The locations that have both variables, with the mean of each there; None if they are too few."""
    coords = np.vstack([first.coords, second.coords])
    location, member = group_rows(coords.T)
    own = np.split(location, [len(first.values)])
    counts = np.array([np.bincount(where, minlength=len(member)) for where in own])
    shared = counts.all(axis=0)
    if shared.sum() < max(min(_ENOUGH_SHARED, np.count_nonzero(counts, axis=1).min() / 2), 2):
        return None
    sums = np.array([np.bincount(where, v.values, len(member)) for where, v in zip(own, (first, second), strict=True)])
    return coords[member[shared]], *(sums[:, shared] / counts[:, shared])


def _covariances(first: Variable, second: Variable, edges: np.ndarray) -> Bins:
    """The mean product of the deviations of one variable here and the other there."""
    (here, a), (there, b) = (_thinned(v.coords, v.values - v.values.mean()) for v in (first, second))
    # With zeros where a variable is absent, the product of differences is -ab for a mixed pair and 0 for any other.
    mixed = PairStream(np.vstack([here, there]), np.append(a, 0 * b), np.append(0 * a, b))
    unmixed = [PairStream(here, 0 * a), PairStream(there, 0 * b)]
    apart = np.maximum(edges, 1e-12 * edges[1])  # pairs at one location would bring in the nugget

    def totals(stream: PairStream) -> np.ndarray:
        bins = stream.binned(apart)
        sums = np.zeros((3, len(edges)))
        sums[:, np.searchsorted(edges, bins.lag * (1 - 1e-12))] = bins.pairs * np.array([bins.lag**0, *bins[:2]])
        return sums

    sums = totals(mixed) - sum(map(totals, unmixed))
    count, distance, product = sums[:, sums[0] > 0]
    return Bins(distance / count, -2 * product / count, count.astype(np.int64), np.full(len(count), np.nan))
