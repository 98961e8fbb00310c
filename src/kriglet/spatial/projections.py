"""Choosing a projected CRS for longitudes and latitudes."""

import numpy as np
from pyproj import CRS, Proj

from kriglet.io.crs import reproject
from kriglet.spatial.frame import Frame
from kriglet.spatial.places import Places

_UTM_HALF_WIDTH = 4.5  # degrees from the zone's meridian, at which the scale is still true to 0.3%
_CONTINENT = 6e6  # metres of chord from the centre
_TOLERATED_DISTORTION = 0.01


def fitting_projection(places: Places) -> CRS | None:
    """The places' own CRS, unless it is geographic: then a UTM zone, or an equal-area projection centred on them."""
    if places.crs is None or not places.crs.is_geographic:
        return places.crs
    wgs84 = CRS.from_epsg(4326)
    degrees = places.in_crs(wgs84).coords[:, :2]
    frame = Frame.fit(degrees, wgs84)
    lon, lat = frame.centre
    zone = int((lon + 180) // 6) % 60 + 1
    from_meridian = (degrees[:, 0] - (6 * zone - 183) + 180) % 360 - 180
    if np.abs(from_meridian).max() <= _UTM_HALF_WIDTH and np.abs(degrees[:, 1]).max() <= 80:
        return CRS.from_epsg((32600 if lat >= 0 else 32700) + zone)
    if np.linalg.norm(frame.embed(degrees), axis=1).max() <= _CONTINENT:
        return CRS.from_proj4(f"+proj=laea +lat_0={lat:.1f} +lon_0={lon:.1f} +datum=WGS84 +units=m")
    return CRS.from_epsg(8857)  # Equal Earth


def keeps_distances(crs: CRS, places: Places) -> bool:
    """Whether `crs` is projected, with a scale within 1% of true in every direction at the places."""
    if not crs.is_projected:
        return False
    some = places.coords[:: max(len(places) // 500, 1)]
    factors = Proj(crs).get_factors(*reproject(some[:, 0], some[:, 1], places.crs, CRS.from_epsg(4326)))
    scales = np.array([factors.tissot_semimajor, factors.tissot_semiminor])
    return bool(np.all(np.abs(scales - 1) <= _TOLERATED_DISTORTION))
