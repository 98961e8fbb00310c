"""The mean and standard deviation of a normal variable after an inverse transform."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from kriglet.models.transforms import PowerTransform, Transform
from kriglet.threads import slices

REACH = 8.0
"""Standard deviations beyond which a normal variable is never found."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)
_TARGETS_IN_CACHE = 8192


def back_transformed(transform: Transform, mean: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of `transform.inverse` of normal variables."""
    first, sd = np.where(np.isnan(scale), np.nan, transform.inverse(mean)), scale * 0.0
    uncertain = np.flatnonzero((scale > 0) & ~np.isnan(mean))
    moments: Callable[..., np.ndarray] = _of_power if isinstance(transform, PowerTransform) else _of_lines
    for part in slices(len(uncertain), _TARGETS_IN_CACHE):
        rows = uncertain[part]
        with np.errstate(over="ignore", invalid="ignore"):  # only a logarithm without a ceiling overflows
            average, square = moments(transform, mean[rows], scale[rows])
            first[rows], sd[rows] = average, np.sqrt(np.maximum(square - average**2, 0))
    if isinstance(transform, PowerTransform) or transform.inverse(-1e300) >= 0:
        first = np.maximum(first, 0)  # against rounding
    return first, sd


def density(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


def quadrature(low: np.ndarray, high: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Gauss-Legendre nodes and weights for an interval of each target."""
    half = (high - low) / 2
    return ((low + half * (1 + node), half * weight) for node, weight in zip(_NODES, _WEIGHTS, strict=True))


def _tail(mean: np.ndarray, scale: np.ndarray, edge: float, order: int) -> list[np.ndarray]:
    """E[Z^k; Z > edge] for k from 0 to `order`."""
    z = (mean - edge) / scale
    if z.max() < -REACH:
        return [z * 0] * (order + 1)
    moments, boundary = [special.ndtr(z)], scale * density(z)
    for k in range(order):
        moments.append(mean * moments[k] + k * scale**2 * moments[k - 1] + edge**k * boundary)
    return moments


def _of_power(transform: PowerTransform, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    (low, high), unit, shift = transform.breaks(), transform.unit, transform.shift
    share, first, second = _of_curve(transform, mean, scale, low, high)
    first, second = unit * first - shift * share, unit**2 * second - 2 * shift * unit * first + shift**2 * share
    if top := transform.ceiling:
        share, rise, square = _tail((mean - high) * transform.tangent, scale * transform.tangent, 0.0, 2)
        first, second = first + top * share + rise, second + top**2 * share + 2 * top * rise + square
    return np.stack([first, second])


def _of_curve(transform: PowerTransform, mean: np.ndarray, scale: np.ndarray, low: float, high: float) -> list:
    """Moments 0, 1 and 2 of the shifted value over its unit, counting only what lies between the breaks."""
    start, end = (low - mean) / scale, (high - mean) / scale
    if not transform.power:
        return [
            np.exp(k * mean + (k * scale) ** 2 / 2 + special.log_ndtr(end - k * scale))
            - (np.exp(k * mean + (k * scale) ** 2 / 2 + special.log_ndtr(start - k * scale)) if transform.shift else 0)
            for k in range(3)
        ]
    (intercept, slope), degree = transform.line, 1 / transform.power
    centre, spread = intercept + slope * mean, slope * scale
    if degree in (1, 2):
        order = int(degree)
        lower, upper = (_tail(centre, spread, intercept + slope * min(edge, 1e30), 2 * order) for edge in (low, high))
        return [lower[k * order] - upper[k * order] for k in range(3)]
    totals = np.zeros((3, len(mean)))
    # The integrand's mass lies above the normal's own, by at most this much.
    drift = np.minimum(2 * degree * spread / np.maximum(centre, 1e-300), math.sqrt(2 * degree))
    for z, weight in quadrature(np.clip(start, -REACH, REACH + drift), np.clip(end, -REACH, REACH + drift)):
        value, weight = np.maximum(centre + spread * z, 0) ** degree, weight * density(z)
        totals += weight, weight * value, weight * value**2
    return list(totals)


def _of_lines(transform: Transform, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """For an inverse made of straight lines: the first line, plus a ramp at each bend."""
    knots = transform.breaks()
    around = np.concatenate([[knots[0] - 1], knots, [knots[-1] + 1]])
    values = transform.inverse(around)
    slopes = np.diff(values) / np.diff(around)
    first = values[1] + slopes[0] * (mean - knots[0])
    second = first**2 + (slopes[0] * scale) ** 2
    for knot, value, before, after in zip(knots, values[1:], slopes, slopes[1:], strict=False):
        _, rise, square = _tail(mean - knot, scale, 0.0, 2)
        first += (after - before) * rise
        second += 2 * value * (after - before) * rise + (after**2 - before**2) * square
    return np.stack([first, second])
