"""Geometric anisotropy: the ellipse or ellipsoid of a structure's ranges."""

import math
from dataclasses import dataclass

import numpy as np

from kriglet.models.checks import number


@dataclass(frozen=True)
class Anisotropy:
    """The long axis points to `azimuth` (degrees clockwise from north) and rises by `dip`; `tilt` turns about it.

    `ratio` and `vertical_ratio` are the ranges along the second and third axes over that along the first.
    """

    azimuth: float = 0.0
    ratio: float = 1.0
    dip: float = 0.0
    tilt: float = 0.0
    vertical_ratio: float = 1.0

    def __post_init__(self) -> None:
        for name in ("azimuth", "dip", "tilt"):
            object.__setattr__(self, name, number(name, getattr(self, name)))
        object.__setattr__(self, "ratio", number("ratio (short range over long)", self.ratio, least=1e-9, most=1))
        object.__setattr__(self, "vertical_ratio", number("vertical_ratio", self.vertical_ratio, least=1e-9))

    @property
    def isotropic(self) -> bool:
        return self.ratio == self.vertical_ratio == 1

    @property
    def needs_three_dimensions(self) -> bool:
        return (self.dip, self.tilt, self.vertical_ratio) != (0, 0, 1)

    def axes(self) -> np.ndarray:
        """The principal axes, as columns."""
        return rotation(2, 90 - self.azimuth) @ rotation(1, -self.dip) @ rotation(0, self.tilt)

    def stretch(self) -> np.ndarray:
        """The matrix that takes a separation to one of the same effect along the long axis."""
        return self.axes().T / np.array([[1.0], [self.ratio], [self.vertical_ratio]])

    @classmethod
    def from_axes(cls, axes: np.ndarray, ratio: float, vertical_ratio: float) -> "Anisotropy":
        """The angles of the rotation whose columns are `axes`."""
        heading = math.degrees(math.atan2(axes[1, 0], axes[0, 0]))
        dip = math.degrees(math.atan2(axes[2, 0], math.hypot(axes[0, 0], axes[1, 0])))
        rest = (rotation(2, heading) @ rotation(1, -dip)).T @ axes
        tilt = math.degrees(math.atan2(rest[2, 1], rest[1, 1]))
        return cls(round((90 - heading) % 360, 12), ratio, round(dip, 12), round(tilt, 12), vertical_ratio)


def rotation(axis: int, degrees: float) -> np.ndarray:
    """The right-handed rotation about a coordinate axis."""
    a, b = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[a, a] = matrix[b, b] = math.cos(math.radians(degrees))
    matrix[b, a] = math.sin(math.radians(degrees))
    matrix[a, b] = -matrix[b, a]
    return matrix
