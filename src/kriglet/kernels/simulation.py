"""The step of sequential simulation that cannot be done side by side."""

import numpy as np

from kriglet.kernels.compiler import kernel


@kernel
def add_neighbours(
    rows: np.ndarray, neighbours: np.ndarray, counts: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> None:
    """Add to each of `rows` of the (points, realisations) `values`, in turn, the weighted sum of its neighbours."""
    for t in range(rows.shape[0]):
        own = values[rows[t]]
        for j in range(counts[t]):
            weight, other = weights[t, j], values[neighbours[t, j]]
            for realisation in range(own.shape[0]):
                own[realisation] += weight * other[realisation]
