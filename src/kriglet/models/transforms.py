"""Transforms that bring skewed values closer to a normal distribution."""

import math
from dataclasses import dataclass, field, fields

import numpy as np
from numpy.typing import ArrayLike

from kriglet.errors import KrigletError
from kriglet.models.checks import number


class Transform:
    """An increasing map from the data's units to the scale on which kriging works."""

    def forward(self, values: ArrayLike) -> np.ndarray:
        """The transformed values; minus infinity for those that `inverse` never reaches."""
        raise NotImplementedError

    def inverse(self, latent: ArrayLike) -> np.ndarray:
        """The values in the data's units, for any real numbers."""
        raise NotImplementedError

    def breaks(self) -> np.ndarray:
        """The transformed values, in order, between which `inverse` is smooth."""
        raise NotImplementedError

    def describe(self) -> str:
        return repr(self)


@dataclass(frozen=True, repr=False, kw_only=True)
class PowerTransform(Transform):
    """A power of amounts that cannot be negative, or their logarithm, after adding `shift`.

    Above `ceiling` the curve goes on along its tangent, so that a wide or extrapolated prediction cannot explode.
    """

    power: float = field(default=1.0, init=False)
    unit: float = field(default=1.0, init=False)
    shift: float = 0.0
    ceiling: float | None = None

    def __post_init__(self) -> None:
        checked = {
            "power": number("power", self.power, least=0, most=2),
            "unit": number("unit", self.unit, above=0),
            "shift": number("shift", self.shift, least=0),
            "ceiling": None if self.ceiling is None else number("ceiling", self.ceiling, above=0),
        }
        vars(self).update(checked)

    @property
    def line(self) -> tuple[float, float]:
        """a and b such that the shifted value over `unit` is (a + b × transformed) ** (1 / power)."""
        return 1.0, self.power

    def _curve(self, values: ArrayLike) -> np.ndarray:
        scaled, (intercept, slope) = np.add(values, self.shift) / self.unit, self.line
        with np.errstate(divide="ignore"):
            return (scaled**self.power - intercept) / slope if self.power else np.log(scaled)

    @property
    def tangent(self) -> float:
        """The slope of `inverse` above the ceiling."""
        if self.ceiling is None:
            return 0.0
        steepness = self.line[1] / self.power if self.power else 1.0
        return float(self.unit * steepness * ((self.ceiling + self.shift) / self.unit) ** (1 - self.power))

    def breaks(self) -> np.ndarray:
        return self._curve([0.0, self.ceiling or math.inf])

    def forward(self, values: ArrayLike) -> np.ndarray:
        values = np.asarray(values, float)
        latent = self._curve(np.clip(values, 0, self.ceiling))
        if self.ceiling:
            latent = latent + np.maximum(values - self.ceiling, 0) / self.tangent
        return np.where(values < 0, -np.inf, latent)

    def inverse(self, latent: ArrayLike) -> np.ndarray:
        (low, high), (intercept, slope) = self.breaks(), self.line
        inside = np.clip(latent, low, high)
        with np.errstate(over="ignore"):
            scaled = np.maximum(intercept + slope * inside, 0) ** (1 / self.power) if self.power else np.exp(inside)
        values = np.maximum(self.unit * scaled - self.shift, 0) * (inside > low)
        return values + np.maximum(np.subtract(latent, high), 0) * self.tangent if self.ceiling else values

    def _written(self, form: str) -> str:
        given = [item.name for item in fields(self) if item.init and getattr(self, item.name) != item.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name):{form}}' for name in given)})"

    def describe(self) -> str:
        return self._written(".6g")

    def __repr__(self) -> str:
        return self._written("")


@dataclass(frozen=True, repr=False, kw_only=True)
class Log(PowerTransform):
    """log(value + shift).

    >>> Log(shift=1).inverse([-5, 0, 1]).round(3)
    array([0.   , 0.   , 1.718])
    """

    power: float = field(default=0.0, init=False)


@dataclass(frozen=True, repr=False, kw_only=True)
class Sqrt(PowerTransform):
    """√(value + shift)."""

    power: float = field(default=0.5, init=False)

    @property
    def line(self) -> tuple[float, float]:
        return 0.0, 1.0


@dataclass(frozen=True, repr=False)
class BoxCox(PowerTransform):
    """(((value + shift) / unit) ** power - 1) / power, for a `power` from 0 (the logarithm) to 2."""

    power: float = math.nan
    unit: float = field(default=1.0, kw_only=True)


@dataclass(frozen=True)
class NormalScore(Transform):
    """Straight lines through `values` and their `scores`, continued at both ends but never below `floor`."""

    values: tuple[float, ...]
    scores: tuple[float, ...]
    floor: float | None = None

    def __post_init__(self) -> None:
        for name in ("values", "scores"):
            knots = tuple(number(f"Each of the {name}", item) for item in getattr(self, name))
            if len(knots) < 2 or len(knots) != len(self.values) or min(np.diff(knots)) <= 0:
                raise KrigletError("A normal score needs as many increasing values as scores, and at least two.")
            object.__setattr__(self, name, knots)
        if self.floor is not None:
            object.__setattr__(self, "floor", number("floor", self.floor, most=self.values[0]))

    def forward(self, values: ArrayLike) -> np.ndarray:
        latent = _along(np.asarray(values, float), self.values, self.scores)
        return latent if self.floor is None else np.where(np.less(values, self.floor), -np.inf, latent)

    def inverse(self, latent: ArrayLike) -> np.ndarray:
        values = _along(np.asarray(latent, float), self.scores, self.values)
        return values if self.floor is None else np.maximum(values, self.floor)

    def breaks(self) -> np.ndarray:
        return np.union1d(self.forward([] if self.floor is None else [self.floor]), self.scores)

    def describe(self) -> str:
        return f"NormalScore of {len(self.values)} knots from {self.values[0]:.6g} to {self.values[-1]:.6g}"


def _along(x: np.ndarray, xs: tuple[float, ...], ys: tuple[float, ...]) -> np.ndarray:
    """Linear interpolation. Each tail has the slope of the outer fifth, since a single interval's is erratic."""
    reach = max(len(xs) // 5, 1)
    below = np.minimum(x - xs[0], 0) * ((ys[reach] - ys[0]) / (xs[reach] - xs[0]))
    above = np.maximum(x - xs[-1], 0) * ((ys[-1] - ys[-1 - reach]) / (xs[-1] - xs[-1 - reach]))
    return np.interp(x, xs, ys) + below + above
