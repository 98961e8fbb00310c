"""The derivatives of the formulas in `covariance`. They reuse its values, and so need no compiled loop of their own."""

import math

import numpy as np

from kriglet.kernels import covariance as codes


def log_slope(code: int, shape: float, u: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """The derivative of a closed-form family's `correlation` by the logarithm of the scaled distance `u`."""
    match code:
        case codes.EXPONENTIAL:
            return -u * correlation
        case codes.MATERN_3_2:
            return u * u * correlation / (-1 - u)
        case codes.MATERN_5_2:
            return u * u * (1 + u) * correlation / (-3 - u * (3 + u))
        case codes.GAUSSIAN:
            return -2 * u * u * correlation
        case codes.STABLE:
            return -shape * u**shape * correlation
        case codes.LINEAR:
            return correlation
        case codes.POWER:
            return shape * correlation
        case codes.HOLE_EFFECT:
            return np.cos(u) - correlation
        case codes.BOUNDED_LINEAR:
            return -u * (u < 1)
    m = np.minimum(u, 1.0)
    match code:
        case codes.SPHERICAL:
            return 1.5 * m * (m * m - 1)
        case codes.PENTASPHERICAL:
            return -1.875 * m * (1 - m * m) ** 2
        case codes.CIRCULAR:
            return -4 / math.pi * m * np.sqrt(1 - m * m)
        case codes.CUBIC:
            return m * m * (m * (26.25 - m * m * (17.5 - 5.25 * m * m)) - 14)
    raise ValueError(f"The family with code {code} has no closed form.")
