"""The variogram families. Their formulas are in `kriglet.kernels.covariance`, under the same codes."""

import math

import numpy as np

from kriglet.errors import KrigletError
from kriglet.kernels import covariance as codes
from kriglet.models.matern import matern_table, practical_range
from kriglet.models.variogram import Structure


class Spherical(Structure):
    """1.5u - 0.5u³, up to u = distance / scale = 1."""

    code = codes.SPHERICAL


class Exponential(Structure):
    """1 - exp(-u). The range is three scales."""

    code = codes.EXPONENTIAL
    range_over_scale = 3.0


class Gaussian(Structure):
    """1 - exp(-u²). The range is √3 scales."""

    code = codes.GAUSSIAN
    range_over_scale = math.sqrt(3)
    smooth = True


class Matern(Structure):
    """1 - 2^(1-ν) u^ν K_ν(u) / Γ(ν), with `smoothness` ν (1.5 unless given). At ν = 0.5 it is the exponential."""

    shape_name, shape_default, shape_bounds = "smoothness", 1.5, (0.01, 1000.0)

    @property
    def smooth(self) -> bool:
        return self.shape > 0.5

    def _range_factor(self) -> float:
        return 3.0 if self.shape == 0.5 else practical_range(self.shape)

    def kernel_form(self) -> tuple[int, np.ndarray | None]:
        closed_forms = {0.5: codes.EXPONENTIAL, 1.5: codes.MATERN_3_2, 2.5: codes.MATERN_5_2}
        if self.shape in closed_forms:
            return closed_forms[self.shape], None
        return codes.TABULATED, matern_table(self.shape)


class Stable(Structure):
    """1 - exp(-u^exponent), with `exponent` up to 2 (1.5 unless given)."""

    code = codes.STABLE
    shape_name, shape_default, shape_bounds = "exponent", 1.5, (0.01, 2.0)

    @property
    def smooth(self) -> bool:
        return self.shape > 1

    def _range_factor(self) -> float:
        return float(3 ** (1 / self.shape))


class Circular(Structure):
    """(2/π)(u√(1 - u²) + asin u), up to u = 1. Not valid in three dimensions."""

    code = codes.CIRCULAR
    most_dimensions = 2


class Cubic(Structure):
    """7u² - 8.75u³ + 3.5u⁵ - 0.75u⁷, up to u = 1."""

    code = codes.CUBIC
    smooth = True


class Pentaspherical(Structure):
    """15u/8 - 5u³/4 + 3u⁵/8, up to u = 1."""

    code = codes.PENTASPHERICAL


class HoleEffect(Structure):
    """1 - sin(u)/u. The range, π scales, is where it first reaches its sill."""

    code = codes.HOLE_EFFECT
    range_over_scale = math.pi
    smooth = True


class BoundedLinear(Structure):
    """u, up to u = 1. Valid only in one dimension."""

    code = codes.BOUNDED_LINEAR
    most_dimensions = 1


class Unbounded(Structure):
    """A family without sill or range. Its `slope` is the semivariance at a distance of 1."""

    has_sill = False

    def __init__(self, *, slope: float, **rest: float) -> None:
        for name in rest.keys() & {"psill", "range", "scale"}:
            raise KrigletError(f"{type(self).__name__} grows without bound, so it has a slope and no {name}.")
        super().__init__(psill=slope, scale=1.0, **rest)
        self._set(range=math.inf)

    @property
    def slope(self) -> float:
        return self.psill

    def _size_parameters(self) -> dict[str, float]:
        return {"slope": self.slope}


class Linear(Unbounded):
    """slope × distance."""

    code = codes.LINEAR


class Power(Unbounded):
    """slope × distance^exponent, with `exponent` below 2 (1.5 unless given)."""

    code = codes.POWER
    shape_name, shape_default, shape_bounds = "exponent", 1.5, (0.001, 1.9999)

    @property
    def smooth(self) -> bool:
        return self.shape > 1


FAMILIES: dict[str, type[Structure]] = {
    "spherical": Spherical,
    "exponential": Exponential,
    "gaussian": Gaussian,
    "matern": Matern,
    "stable": Stable,
    "circular": Circular,
    "cubic": Cubic,
    "pentaspherical": Pentaspherical,
    "hole-effect": HoleEffect,
    "bounded-linear": BoundedLinear,
    "linear": Linear,
    "power": Power,
}
