"""The variance of a weighted sum of the field at very many points, at a cost in proportion to their number."""

from functools import cached_property, reduce

import numpy as np

from kriglet.core.neighbours import compact_order
from kriglet.kernels.covariance import PackedModel
from kriglet.models.packed import as_points, covariance_between
from kriglet.threads import slices

EXACT_UP_TO = 3000
_LEAF = 256
_PAIRS_AT_ONCE = 2**16
_NODES = np.polynomial.chebyshev.chebpts1(6)
_LAGRANGE = np.linalg.inv(np.vander(_NODES))
_APART = 0.4
"""Boxes whose gap is this share of the larger one's diagonal see each other's covariance as smooth."""


def summed_covariances(model: PackedModel, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The covariance of each point of `rows` with the weighted sum over `columns`."""
    totals = np.zeros(rows.shape[1])
    for across in slices(columns.shape[1], 2048):
        for down in slices(rows.shape[1], _PAIRS_AT_ONCE // (across.stop - across.start)):
            totals[down] += covariance_between(model, rows[:, down], columns[:, across]) @ weights[across]
    return totals


def variance_of_sum(model: PackedModel, points: np.ndarray, weights: np.ndarray) -> float:
    """weights' C weights. In a large set, groups that lie well apart meet through Chebyshev interpolation."""
    if len(weights) <= EXACT_UP_TO:
        return _within(model, _Box(points, weights), exact=True)
    order = compact_order(points[:3], _LEAF)
    return _within(model, _Box(points[:, order], weights[order]), exact=False)


class _Box:
    """A run of weighted points, in compact order."""

    def __init__(self, points: np.ndarray, weights: np.ndarray) -> None:
        self.points, self.weights = points, weights
        self.low, self.high = points[:3].min(axis=1), points[:3].max(axis=1)
        self.diagonal = float(np.linalg.norm(self.high - self.low))

    @cached_property
    def halves(self) -> tuple["_Box", ...]:
        if len(self.weights) <= _LEAF:
            return ()
        cut = 1 << (len(self.weights) - 1).bit_length() - 1  # where compact_order splits
        return _Box(self.points[:, :cut], self.weights[:cut]), _Box(self.points[:, cut:], self.weights[cut:])

    @cached_property
    def summary(self) -> tuple[np.ndarray, np.ndarray]:
        """A few points and weights that give the same sum of any smooth function."""
        points, weights = self.points, self.weights
        if self.halves:
            points, weights = map(np.hstack, zip(*(half.summary for half in self.halves), strict=True))
        nodes, bases = [], []
        for values, middle, reach in zip(points, (self.high + self.low) / 2, (self.high - self.low) / 2, strict=False):
            is_flat = reach <= 1e-6 * self.diagonal
            nodes.append([middle] if is_flat else middle + reach * _NODES)
            bases.append(np.ones((1, 1)) if is_flat else np.vander((values - middle) / reach, len(_NODES)) @ _LAGRANGE)
        shares = reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), bases, weights[:, None])
        return as_points(np.stack(np.meshgrid(*nodes, indexing="ij")).reshape(3, -1).T, share=0.0), shares.sum(axis=0)


def _pair(model: PackedModel, a: np.ndarray, a_weights: np.ndarray, b: np.ndarray, b_weights: np.ndarray) -> float:
    return float(a_weights @ summed_covariances(model, a, b, b_weights))


def _within(model: PackedModel, box: _Box, exact: bool) -> float:
    if not box.halves:
        return _pair(model, box.points, box.weights, box.points, box.weights)
    a, b = box.halves
    across = _pair(model, a.points, a.weights, b.points, b.weights) if exact else _between(model, a, b)
    return _within(model, a, exact) + _within(model, b, exact) + 2 * across


def _between(model: PackedModel, a: _Box, b: _Box) -> float:
    gap = np.maximum(np.maximum(a.low - b.high, b.low - a.high), 0)
    if gap @ gap > (_APART * max(a.diagonal, b.diagonal)) ** 2:
        return _pair(model, *a.summary, *b.summary)
    if not a.halves or (b.halves and b.diagonal > a.diagonal):
        a, b = b, a
    if not a.halves:
        return _pair(model, a.points, a.weights, b.points, b.weights)
    return sum(_between(model, half, b) for half in a.halves)
