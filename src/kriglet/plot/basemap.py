"""What makes axes a map: coordinates, aspect, the boundary and a scale bar."""

import math
from copy import copy
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from pyproj import CRS, Geod

from kriglet.io.crs import unit_name
from kriglet.plot.style import INK, distance_axis, symbol
from kriglet.spatial.grid import Grid
from kriglet.spatial.outline import polygons_of, read_outline

MAP_SIZE = (5.6, 5.2)
_CORNERS = {"lower right": (1, 0), "lower left": (0, 0), "upper left": (0, 1), "upper right": (1, 1)}
_TRUE_TO_SCALE = 30.0
"""Degrees of latitude beyond which no one scale bar would be right."""


def draw_boundary(ax: Axes, boundary: Any, crs: CRS | None) -> None:
    """The outline of a `Grid`, or of polygons in any form that a grid is made from."""
    if isinstance(boundary, Grid):
        from geopandas import GeoSeries

        boundary = None if boundary.boundary is None else GeoSeries([boundary.boundary], crs=boundary.crs)
    if boundary is None:
        return
    outline = read_outline(boundary, crs)[0]
    too_fine_to_see = np.ptp(ax.get_xlim()) / 4000
    rings = shapely.simplify(shapely.get_rings(polygons_of(outline)), too_fine_to_see, preserve_topology=False)
    ax.add_collection(LineCollection([shapely.get_coordinates(ring) for ring in rings], colors=INK, linewidths=0.6))


def finish_map(ax: Axes, crs: CRS | None, drawn: np.ndarray, scale_bar: bool = True) -> None:
    """Label the axes, give them their true shape, and put a scale bar where few of the `drawn` points are."""
    geographic, unit = crs is not None and crs.is_geographic, symbol(unit_name(crs))
    names = ("Longitude", "Latitude") if geographic else ("x", "y") if crs is None else ("Easting", "Northing")
    latitude = float(np.clip(np.mean(ax.get_ylim()), -85, 85))
    aspect = 1 / math.cos(math.radians(latitude)) if geographic else 1.0
    ax.set_aspect(aspect)
    shape = np.ptp(ax.get_ylim()) * aspect / np.ptp(ax.get_xlim())
    digits = ScalarFormatter(useOffset=False)
    digits.set_scientific(False)
    for name, axis, most, share in ((names[0], ax.xaxis, 4.8, 1 / shape), (names[1], ax.yaxis, 6, shape)):
        axis.set_major_formatter(copy(digits))
        distance_axis(axis, name, unit_name(crs), np.ptp(ax.get_xlim()))
        axis.set_major_locator(MaxNLocator(max(2, round(most * min(share, 1))), steps=[1, 2, 5, 10]))
    ax.tick_params(labelsize="small")
    if scale_bar and not geographic:
        _add_scale_bar(ax, 1.0, unit, drawn)
    elif scale_bar and np.ptp(ax.get_ylim()) <= _TRUE_TO_SCALE:
        _add_scale_bar(ax, Geod(ellps="WGS84").inv(0, latitude, 0.01, latitude)[2] * 100, "m", drawn)


def _add_scale_bar(ax: Axes, length_of_x: float, unit: str | None, drawn: np.ndarray) -> None:
    most = np.ptp(ax.get_xlim()) * length_of_x / 3.5
    power = 10 ** math.floor(math.log10(most))
    length = max(step * power for step in (1, 2, 5) if step * power <= most * (1 + 1e-9))
    text = f"{length / 1000:g} km" if unit == "m" and length >= 1000 else f"{length:g} {unit or ''}".strip()
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    shares = (drawn - limits[:, 0]) / np.ptp(limits, axis=1)
    corner = min(_CORNERS, key=lambda name: (np.abs(shares - _CORNERS[name]) < (0.35, 0.15)).all(axis=1).sum())
    thickness = np.ptp(ax.get_ylim()) / 150
    bar = AnchoredSizeBar(
        ax.transData, length / length_of_x, text, corner, pad=0.3, borderpad=0.4, sep=3, size_vertical=thickness
    )
    bar.txt_label.get_children()[0].set(fontsize="small")
    bar.patch.set(alpha=0.8, linewidth=0)
    ax.add_artist(bar)
