"""Predictions of regression trees."""

import numpy as np

from kriglet.kernels.compiler import kernel

LEAF = -1
LEFT, RIGHT, FEATURE = range(3)


@kernel
def sum_trees(roots: np.ndarray, links: np.ndarray, numbers: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` the leaf that each of `rows` reaches in each tree, tree by tree.

    A node has a row of `links`, and a number: its threshold or, at a leaf, its value. Nothing is checked here.
    """
    for tree in range(roots.shape[0]):
        for row in range(rows.shape[0]):
            node = roots[tree]
            while links[node, LEFT] != LEAF:
                node = links[node, LEFT if rows[row, links[node, FEATURE]] <= numbers[node] else RIGHT]
            out[row] += numbers[node]
