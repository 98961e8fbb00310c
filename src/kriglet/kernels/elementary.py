"""`exp`, `log` and powers on lanes, to within a few units in the last place."""

import math

from kriglet.kernels.compiler import inline
from kriglet.kernels.lanes import Lanes, exponent, floor, maximum, power_of_two, where

_LN2, _ROOT2 = math.log(2.0), math.sqrt(2.0)
# ln 2 in two parts, the first short enough that its multiples are exact.
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469058e-4
_E2, _E3, _E4, _E5, _E6, _E7, _E8, _E9, _E10, _E11, _E12 = (1 / math.factorial(k) for k in range(2, 13))


@inline
def exp(x: Lanes) -> Lanes:
    """e**x, flushed to zero below e**-150 so that no subnormal number slows the algebra that follows."""
    bounded = maximum(x, -200.0)
    k = floor(bounded * (1 / _LN2) + 0.5)
    r = bounded - k * _LN2_HIGH - k * _LN2_LOW
    r2 = r * r
    odd = _E3 + r2 * (_E5 + r2 * (_E7 + r2 * (_E9 + r2 * _E11)))
    even = _E2 + r2 * (_E4 + r2 * (_E6 + r2 * (_E8 + r2 * (_E10 + r2 * _E12))))
    return where(x < -150.0, 0.0, (1.0 + (r + r2 * (even + r * odd))) * power_of_two(k))


@inline
def log(x: Lanes) -> Lanes:
    """The logarithm of positive numbers, from the series of artanh."""
    k = exponent(x * _ROOT2)
    mantissa = x * power_of_two(-k)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    t = s * s
    tail = 1 / 11 + t * (1 / 13 + t * (1 / 15 + t * (1 / 17 + t * (1 / 19))))
    return k * _LN2 + 2.0 * s * (1.0 + t * (1 / 3 + t * (1 / 5 + t * (1 / 7 + t * (1 / 9 + t * tail)))))


@inline
def power(x: Lanes, to: float) -> Lanes:
    """x**to, for x >= 0 and a positive exponent."""
    return where(x > 1e-300, exp(log(x) * to), 0.0)
