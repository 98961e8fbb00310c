"""Choosing the targets whose observation would most reduce the mean error variance of all of them."""

import numpy as np
from scipy import linalg

from kriglet.core.joint import Targets, error_covariance
from kriglet.core.neighbours import compact_order
from kriglet.core.support import stratified
from kriglet.core.system import System
from kriglet.kernels.covariance import SHARE
from kriglet.models.packed import nuggets
from kriglet.threads import slices

_CANDIDATES = 3500
_CANDIDATES_AMONG_MANY, _MANY_SITES = 1500, 2500
_NOTHING_LEFT = 1e-9
_ENTRIES_AT_ONCE = 2**22


def best_sites(
    system: System, cells: Targets, shares: np.ndarray, variances: np.ndarray, count: int, noise: float
) -> np.ndarray:
    """Up to `count` cells, each the best given those before it.

    `shares` are the cells' parts of the area, and `noise` is the variance of a new sample's error.
    """
    # A bounded sample of the cells, denser where there is more to learn, stands for the map and offers the sites.
    order, nugget = compact_order(cells.points[:3], 4), nuggets(system.model)[0]
    reducible = np.maximum(variances[order] - nugget, 0) ** 2
    most = _CANDIDATES if len(system.sites) <= _MANY_SITES else _CANDIDATES_AMONG_MANY
    importance = (reducible + (0.1 * reducible.mean() or 1.0)) * shares[order]
    picks, areas = stratified(importance, max(most, 3 * count), np.random.default_rng(0))
    candidates, areas = cells.take(order[picks]), areas * shares[order[picks]]
    if is_sample := len(picks) < len(order):  # a cell's own nugget says nothing of the cells that it stands for
        candidates.points[SHARE] = 0.0
    covariance = error_covariance(system, candidates, candidates)
    floor, noise = _NOTHING_LEFT * system.scales[0], noise + nugget * is_sample

    # Each choice takes an outer product from the covariance; keeping its factors spares rewriting the matrix.
    left, reach = covariance.diagonal().copy(), np.einsum("ij,ij,j->i", covariance, covariance, areas)
    factors, chosen = np.zeros((count, len(picks))), list[int]()
    for turn in range(count):
        is_open = left > floor
        is_open[chosen] = False
        if not is_open.any():
            break
        best = int(np.argmax(np.where(is_open, reach / np.maximum(left + noise, floor), -np.inf)))
        factor = (covariance[best] - factors[:, best] @ factors) / np.sqrt(left[best] + noise)
        weighted = factor * areas
        reach += factor * (factor * (factor @ weighted) - 2 * (covariance @ weighted - factors @ weighted @ factors))
        left -= factor**2
        factors[turn] = factor
        chosen.append(best)
    return order[picks[chosen]]


def gains(system: System, cells: Targets, shares: np.ndarray, chosen: np.ndarray, noise: float) -> np.ndarray:
    """By how much each chosen cell, observed after those before it, lowers the mean variance of all cells."""
    sites = cells.take(chosen)
    root = np.linalg.cholesky(error_covariance(system, sites, sites) + noise * np.eye(len(chosen)))
    totals = np.zeros(len(chosen))
    for part in slices(len(cells.drift), _ENTRIES_AT_ONCE // len(chosen)):
        white = linalg.solve_triangular(root, error_covariance(system, sites, cells.take(part)), lower=True)
        totals += white**2 @ shares[part]
    return totals
