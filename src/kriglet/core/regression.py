"""Tests on a fitted trend and on its residuals."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from kriglet.core.neighbours import NeighbourSearch, same_label
from kriglet.core.sites import Observations
from kriglet.core.system import TrendFit
from kriglet.models.packed import as_points


class RegressionTests(NamedTuple):
    estimate: np.ndarray
    standard_error: np.ndarray
    t: np.ndarray
    p: np.ndarray
    freedom: int
    r2: float
    residual_sd: float
    f: float
    """The statistic for all terms but the constant being zero."""
    f_p: float


class MoransI(NamedTuple):
    """Moran's I, and its one-sided test for positive autocorrelation under randomisation."""

    statistic: float
    expected: float
    z: float
    p: float


def regression_tests(
    fit: TrendFit, observations: Observations, to_original: np.ndarray, intercept: bool
) -> RegressionTests:
    """The usual table for a fit in working columns, whose coefficients `to_original` maps to the user's."""
    values, first = observations.values, int(intercept)
    freedom, slopes = len(values) - len(fit.coefficients), fit.coefficients[first:]
    residuals = values - observations.drift @ fit.coefficients
    estimate = to_original @ fit.coefficients
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.einsum("ij,jk,ik->i", to_original, fit.covariance, to_original))
        testable = len(slopes) and fit.covariance.any()
        f = slopes @ np.linalg.solve(fit.covariance[first:, first:], slopes) / len(slopes) if testable else math.nan
        r2 = 1 - np.sum((residuals - residuals.mean() * first) ** 2) / np.sum((values - values.mean() * first) ** 2)
        t, residual_sd = estimate / error, np.sqrt(residuals @ residuals / freedom)
    p, f_p = 2 * special.stdtr(freedom, -np.abs(t)), special.fdtrc(len(slopes), freedom, f)
    return RegressionTests(estimate, error, t, p, freedom, float(r2), float(residual_sd), float(f), float(f_p))


def morans_i(coords: np.ndarray, values: np.ndarray, neighbours: int = 4) -> MoransI:
    """With equal weights, summing to 1, on each sample's nearest neighbours."""
    n = len(values)
    if n <= max(neighbours + 1, 3) or not np.ptp(values):
        return MoransI(math.nan, math.nan, math.nan, math.nan)
    order = np.lexsort([values, *coords.T[::-1]])  # so that ties do not depend on the order of the rows
    points, deviations, own = as_points(coords[order]), values[order] - values.mean(), np.arange(n)
    search = NeighbourSearch(points).labelled(own)
    nearest = np.empty((n, neighbours), np.int32)
    nearest[search.order] = search.nearest(points[:, search.order], neighbours, barred=same_label(search.order)).indices
    weights = sparse.csr_array(
        (np.full(nearest.size, 1 / neighbours), (own.repeat(neighbours), nearest.ravel())), (n, n)
    )
    deviations /= np.sqrt(np.mean(deviations**2))
    statistic, expected = float(deviations @ (weights @ deviations)) / n, -1 / (n - 1)
    # Cliff and Ord's variance, with the weights' total equal to n.
    s1, s2 = float((weights + weights.T).power(2).sum()) / 2, float(np.sum((1 + weights.sum(axis=0)) ** 2))
    kurtosis = float(np.mean(deviations**4))
    second = n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * n * n) - kurtosis * (
        (n * n - n) * s1 - 2 * n * s2 + 6 * n * n
    )
    variance = second / ((n - 1) * (n - 2) * (n - 3) * n * n) - expected**2
    z = (statistic - expected) / math.sqrt(variance) if variance > 0 else math.nan
    return MoransI(statistic, expected, z, float(special.ndtr(-z)))


def share_on_plane(coords: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The share of the values' variance that a plane in the coordinates explains, and its p-value."""
    centred, deviations = coords - coords.mean(axis=0), values - values.mean()
    slopes, _, rank, _ = np.linalg.lstsq(centred, deviations)
    freedom = len(values) - rank - 1
    if freedom < 1 or not rank or not deviations.any():
        return 0.0, 1.0
    share = min(float(np.sum((centred @ slopes) ** 2) / np.sum(deviations**2)), 1 - 1e-15)
    return share, float(special.fdtrc(rank, freedom, share / rank / ((1 - share) / freedom)))
