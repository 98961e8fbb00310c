"""Weighted points that stand for a block, or for a much larger set of points."""

import numpy as np

_NODES_PER_AXIS = 4


def block_support(edges: np.ndarray) -> np.ndarray:
    """Gauss-Legendre nodes of the block spanned by the rows of `edges`, as rows of three offsets and a weight."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES_PER_AXIS)
    choices = np.indices([_NODES_PER_AXIS] * len(edges)).reshape(len(edges), -1).T
    support = np.zeros((len(choices), 4))
    support[:, : edges.shape[1]] = nodes[choices] / 2 @ edges
    support[:, 3] = np.prod(weights[choices] / 2, axis=1)
    return support


def stratified(importance: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One item from each of `count` runs of equal importance, and the factors that keep sums over them unbiased."""
    if len(importance) <= count:
        return np.arange(len(importance)), np.ones(len(importance))
    running = np.cumsum(importance)
    run = running[-1] / count
    drawn = np.searchsorted(running, (np.arange(count) + rng.random(count)) * run)
    chosen, times = np.unique(np.minimum(drawn, len(importance) - 1), return_counts=True)
    return chosen, times * run / importance[chosen]
