"""Points that stand for the area to be mapped."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from scipy.spatial import cKDTree

from kriglet.errors import KrigletError
from kriglet.io.vectors import read_vector
from kriglet.spatial.frame import Frame
from kriglet.spatial.grid import Grid
from kriglet.spatial.outline import polygons_of
from kriglet.spatial.places import Places, locate

_POINTS = 4000
_FINEST_LATTICE = 1600


def embed_with_area(samples: Places, area: Any, coords: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The working coordinates of the samples and of points in `area`: a grid, a boundary or points."""
    targets = _places_in(area, samples, coords).in_crs(samples.crs).coords
    targets = _thinned(targets[np.isfinite(targets).all(axis=1)])
    if not len(targets):
        raise KrigletError("The area to be mapped holds no usable point. Check its CRS.")
    # An area in plan meets samples in 3-D at their horizontal distance.
    own = samples.coords[:, : max(targets.shape[1], 2)]
    if own.shape[1] == 1 < targets.shape[1] or own.shape[1] > targets.shape[1]:
        raise KrigletError(f"The area has {targets.shape[1]} coordinate(s), and the samples {own.shape[1]}.")
    frame = Frame.fit(own, samples.crs)
    return frame.embed(own), frame.embed(targets[:, : own.shape[1]])


def embed_with_hull(samples: Places) -> tuple[np.ndarray, np.ndarray] | None:
    """As `embed_with_area`, for the samples' convex hull, if they have one in a plane."""
    frame = Frame.fit(samples.coords, samples.crs)
    if samples.coords.shape[1] != 2 or frame.chords:
        return None
    working = frame.embed(samples.coords)
    hull = shapely.convex_hull(shapely.linestrings(working))
    targets = _cells(Grid.from_boundary(hull)) if hull.area > 1e-3 * hull.length**2 else ()
    return (working, _thinned(np.asarray(targets))) if len(targets) else None


def nearest_distance(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return cKDTree(sources, balanced_tree=False).query(targets)[0]


def _places_in(area: Any, samples: Places, coords: Any) -> Places:
    area = read_vector(area) if isinstance(area, str | os.PathLike | shapely.Geometry) else area
    if hasattr(area, "geom_type") and len(polygons_of(area.geometry.to_numpy())):
        area = Grid.from_boundary(area, crs=samples.crs)
    if isinstance(area, Grid):
        area = replace(area, crs=area.crs or samples.crs)
        return Places(_cells(area), area.crs)
    by_name = hasattr(area, "columns") and coords is not None and all(name in area.columns for name in np.ravel(coords))
    return locate(area, coords if by_name else None).places


def _cells(grid: Grid) -> np.ndarray:
    """Centres of evenly spread cells inside the boundary. A thin or scattered area needs a finer lattice."""
    side = 100
    while True:
        x, y = np.meshgrid(*(axis[:: -(-len(axis) // side)] for axis in (grid.x, grid.y)))
        inside = np.ones(x.shape, bool) if grid.boundary is None else shapely.contains_xy(grid.boundary, x, y)
        if inside.sum() >= _POINTS // 2 or side >= min(max(grid.shape), _FINEST_LATTICE):
            break
        side *= 2
    if grid.crs is not None and grid.crs.is_geographic:  # cells shrink towards the poles
        widths = np.cos(np.radians(y))
        inside &= np.random.default_rng(0).random(x.shape) * widths.max() <= widths
    return np.column_stack([x[inside], y[inside]])


def _thinned(points: np.ndarray) -> np.ndarray:
    return points if len(points) <= _POINTS else points[np.random.default_rng(0).choice(len(points), _POINTS, False)]
