"""The Matérn correlation of any smoothness, as a table that kernels can read."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gamma, kv

from kriglet.kernels.covariance import TABLE_OCTAVES, TABLE_PARTS, TABLE_TERMS


def matern_correlation(smoothness: float, u: np.ndarray) -> np.ndarray:
    """2^(1-ν) u^ν K_ν(u) / Γ(ν) for u > 0. High orders come by recurrence, since K_ν itself overflows."""

    def direct(order: float) -> np.ndarray:
        return 2 ** (1 - order) / gamma(order) * u**order * kv(order, u)

    steps = max(math.ceil(smoothness) - 2, 0)
    order = smoothness - steps
    current = direct(order)
    if steps:
        previous = direct(order - 1)
        for reached in order + np.arange(steps):
            previous, current = current, current + u * u / (4 * reached * (reached - 1)) * previous
    return current


@lru_cache(maxsize=256)
def practical_range(smoothness: float) -> float:
    """The scaled distance at which the correlation falls to exp(-3)."""
    from scipy.optimize import brentq

    def excess(log_u: float) -> float:
        return float(matern_correlation(smoothness, np.exp(log_u))) - math.exp(-3)

    return math.exp(brentq(excess, -20, 6, xtol=1e-15))


@lru_cache(maxsize=32)
def matern_table(smoothness: float) -> np.ndarray:
    """Polynomial coefficients, highest first, with a column for each interval. The error is about 1e-14."""
    nodes = np.cos(np.pi * (np.arange(TABLE_TERMS) + 0.5) / TABLE_TERMS)
    mantissas = 1 + (np.arange(TABLE_PARTS) + 0.5 * (nodes[:, None] + 1)) / TABLE_PARTS
    squares = 2.0 ** np.arange(*TABLE_OCTAVES)[:, None] * mantissas[:, None, :]
    values = matern_correlation(smoothness, np.sqrt(squares.reshape(TABLE_TERMS, -1)))
    return np.ascontiguousarray(np.linalg.solve(np.vander(nodes), np.where(values < 1e-65, 0.0, values)))
