"""Arithmetic means, in the data's units, of a field that is kriged on a transformed scale.

Each point's value is expanded in Hermite polynomials of its standardised error. The covariance of two values is then
the sum over k of the product of their k-th coefficients and the k-th power of their errors' correlation.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import hermite_e

from kriglet.core.distribution import Predictive
from kriglet.core.joint import Targets, average, error_covariance
from kriglet.core.neighbours import compact_order
from kriglet.core.support import stratified
from kriglet.core.system import System
from kriglet.threads import slices

MEAN, SD = "mean of the area", "sd of that mean"

_TERMS = 12
_NODES, _WEIGHTS = hermite_e.hermegauss(24)
_PROJECTION = hermite_e.hermevander(_NODES, _TERMS)[:, 1:] * (_WEIGHTS / _WEIGHTS.sum())[:, None]
_PROJECTION /= np.sqrt(np.cumprod(np.arange(1.0, _TERMS + 1)))
_POINTS_PER_GROUP, _MOST_GROUPS = 500, 96
_ROWS, _COLUMNS = 128, 256


@dataclass(frozen=True)
class AreaMeans(Predictive):
    """Means with known moments, kept among the layers. Only their quantiles come from a transformed normal."""

    @property
    def prediction(self) -> np.ndarray:
        return self.layers[MEAN]

    @property
    def sd(self) -> np.ndarray:
        return self.layers[SD]


def with_moments(like: Predictive, mean: np.ndarray, sd: np.ndarray, shaped: bool) -> Predictive:
    """The distribution of `like`'s kind that has these moments. Its quantiles are right only if `shaped`."""
    transform = like.transform
    if transform is None:
        return Predictive(mean, sd**2, freedom=like.freedom)
    with np.errstate(all="ignore"):
        level = transform.forward(mean)
        centre, low, high = level, np.zeros(len(mean)), np.zeros(len(mean))
        if shaped:
            steps = np.abs([transform.forward(mean + sign * 1e-3 * sd) - level for sign in (1, -1)])
            high = np.nan_to_num(np.minimum(4e3 * np.fmin(*steps), 6 * np.nanmax(like.scale)), posinf=0)
        for _ in range(20 * shaped):  # bisect the scale, keeping the mean in place
            scale = (low + high) / 2
            for _ in range(3):
                trial = Predictive(centre, scale**2, transform, like.freedom)
                centre = centre + np.nan_to_num(level - transform.forward(trial.prediction), posinf=0, neginf=0)
            is_narrow = replace(trial, mean=centre).sd < sd
            low, high = np.where(is_narrow, scale, low), np.where(is_narrow, high, scale)
    return AreaMeans(centre, high**2, transform, like.freedom, {MEAN: mean, SD: sd})


def hermite_terms(points: Predictive) -> np.ndarray:
    """The (points, terms) coefficients of the orthonormal polynomials, from the first degree."""
    assert points.transform is not None
    terms = np.empty((len(points.mean), _TERMS))
    for part in slices(len(terms), 4096):
        terms[part] = (
            points.transform.inverse(points.mean[part, None] + points.scale[part, None] * _NODES) @ _PROJECTION
        )
    return terms


def variance_in_block(terms: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """From a block's mean `terms`, taking every pair of its points to have the block's mean `correlation`."""
    return np.sum(terms**2 * correlation[:, None] ** np.arange(1, _TERMS + 1), axis=1)


def variance_in_zone(
    system: System, targets: Targets, weights: np.ndarray, points: Predictive, inflation: float, detail: float
) -> float:
    """The variance of the weighted mean of back-transformed `points`, with `inflation` times the system's variances.

    `detail` is the number of points that it takes to follow the errors across the zone.
    """
    terms, scale = hermite_terms(points) * weights[:, None], np.where(points.scale > 0, points.scale, np.inf)
    slopes = np.maximum(terms[:, 0], 0) / scale
    if not slopes.any():
        return 0.0
    linear = average(system, targets, slopes).variance * slopes.sum() ** 2 * inflation

    # The higher terms do not cancel among themselves as the first does, so a stratified sample of pairs serves.
    order, rng = compact_order(targets.points[:3], 4), np.random.default_rng(0)
    size = np.linalg.norm(terms[order, 1:], axis=1)
    size += 0.05 * size.mean() + 1e-300
    coords, rest = targets.points[:3, order], 0.0
    groups = min(math.ceil(detail / _POINTS_PER_GROUP), _MOST_GROUPS)
    cuts = np.searchsorted(np.cumsum(size), size.sum() * np.arange(1, groups) / groups)
    for group in filter(len, np.split(np.arange(len(order)), cuts)):
        rows, row_factors = stratified(size[group], _ROWS, rng)
        rows = order[group[rows]]
        columns, column_factors = stratified(size * _closeness(coords, group), _COLUMNS * min(groups, 3), rng)
        columns = order[columns]
        covariance = error_covariance(system, targets.take(rows), targets.take(columns)) * inflation
        power = correlation = np.clip(covariance / scale[rows, None] / scale[columns], -1, 1)
        for k in range(1, _TERMS):
            power = power * correlation
            rest += (terms[rows, k] * row_factors) @ power @ (terms[columns, k] * column_factors)
    return max(linear + rest, 0.0)


def _closeness(coords: np.ndarray, group: np.ndarray) -> np.ndarray:
    """1 in the box around a group of points, falling away outside it."""
    low, high = coords[:, group].min(axis=1, keepdims=True), coords[:, group].max(axis=1, keepdims=True)
    beyond = np.maximum(np.maximum(low - coords, coords - high), 0)
    return 1 / (1 + 30 * np.sum(beyond**2, axis=0) / (np.sum((high - low) ** 2) or 1.0))
