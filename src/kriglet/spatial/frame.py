"""The Euclidean space in which distances are measured."""

from dataclasses import dataclass

import numpy as np
from pyproj import CRS

from kriglet.errors import KrigletError

_FLAT_RADIUS = 700e3
"""Metres from the centre within which the local projection's scale is true to 0.3%."""


@dataclass(frozen=True)
class Frame:
    """Planar coordinates stay as they are. Longitude and latitude become metres east and north of the samples' centre.

    That is a stereographic projection where the samples are close enough, and otherwise the Earth-centred position
    (east, north, up at the centre), so that distances are chords.
    """

    ellipsoid: tuple[float, float, float] | None = None
    """The major and minor semi-axes, and degrees per unit of angle; None for planar coordinates."""
    centre: tuple[float, float] = (0.0, 0.0)
    chords: bool = False

    @classmethod
    def fit(cls, coords: np.ndarray, crs: CRS | None) -> "Frame":
        if crs is None or not crs.is_geographic or crs.ellipsoid is None:
            return cls()
        if coords.shape[1] < 2:
            raise KrigletError("A geographic CRS needs two coordinates: longitude, then latitude.")
        degrees = round(float(np.degrees(crs.axis_info[0].unit_conversion_factor)), 12)
        ellipsoid = crs.ellipsoid.semi_major_metre, crs.ellipsoid.semi_minor_metre, degrees
        x, y, z = _normals(coords[:, :2] * degrees).mean(axis=1)
        # Rounded, so that the order of the rows cannot move it.
        centre = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).round(6)
        wide = cls(ellipsoid, (float(centre[0]), float(centre[1])), chords=True)
        if np.linalg.norm(wide.embed(coords[:, :2]), axis=1).max() <= _FLAT_RADIUS:
            return cls(ellipsoid, wide.centre)
        if coords.shape[1] == 3:
            raise KrigletError(
                "Samples with a third coordinate that span over 1,400 km have no common vertical. "
                "Project them to a CRS of your choice first."
            )
        return wide

    @property
    def geographic(self) -> bool:
        return self.ellipsoid is not None

    def embed(self, coords: np.ndarray) -> np.ndarray:
        """The working coordinates of (n, d) `coords`."""
        if self.ellipsoid is None:
            return coords
        major, minor, degrees = self.ellipsoid
        squash = (minor / major) ** 2

        def position(normals: np.ndarray) -> np.ndarray:
            x, y, z = normals
            return np.stack([x, y, squash * z]) * (major / np.sqrt(1 - (1 - squash) * z * z))

        up, lon = _normals(np.array([self.centre])), np.radians(self.centre[0])
        east = np.array([-np.sin(lon), np.cos(lon), 0.0])
        offsets = position(_normals(coords[:, :2] * degrees)) - position(up)
        # Spelled out, since a matrix product may round the same point differently in another batch.
        local = [
            a * offsets[0] + b * offsets[1] + c * offsets[2] for a, b, c in (east, np.cross(up[:, 0], east), up[:, 0])
        ]
        if self.chords:
            return np.stack(local).T
        stretch = 1 / np.maximum(1 + local[2] / (2 * major), 1e-3)
        return np.stack([local[0] * stretch, local[1] * stretch, *coords.T[2:]]).T

    def map_axes(self, working: np.ndarray) -> np.ndarray:
        """The working coordinates that a polynomial trend is made of."""
        return working[:, :2] if self.chords else working

    def describe(self) -> str:
        """How distances between longitudes and latitudes are measured."""
        return f"distances are metres {'along chords through the Earth' if self.chords else 'in a local projection'}"


def _normals(degrees: np.ndarray) -> np.ndarray:
    """Unit normals, the same to the last bit for every spelling of a place: 180 or -180, any longitude at a pole."""
    lon = np.where(degrees[:, 0] >= 180, degrees[:, 0] - 360, degrees[:, 0])
    lon, lat = np.radians(np.where(np.abs(degrees[:, 1]) == 90, 0.0, lon)), np.radians(degrees[:, 1])
    flat = np.cos(lat)
    return np.stack([flat * np.cos(lon), flat * np.sin(lon), np.sin(lat)])
