"""Catching samples and maps that cannot belong together."""

import dataclasses

import numpy as np

from kriglet.errors import KrigletError
from kriglet.io.crs import describe_crs
from kriglet.spatial.frame import Frame
from kriglet.spatial.grid import Grid
from kriglet.spatial.places import Places

_FAR = 3.0
"""A grid further from the samples than this many times the size of either is taken for a mistake."""


def refuse_distant_grid(samples: Places, grid: Grid) -> None:
    """Refuse a grid so far from the samples that a CRS must be wrong."""
    left, bottom, right, top = grid.bounds
    lattice = np.stack(np.meshgrid(np.linspace(left, right, 7), np.linspace(bottom, top, 7))).reshape(2, -1).T
    lattice = Places(lattice, grid.crs or samples.crs).in_crs(samples.crs).coords
    own = samples.coords[:, :2]
    frame = Frame.fit(own[:: max(len(own) // 1000, 1)], samples.crs)
    if frame.geographic:
        frame = dataclasses.replace(frame, chords=True)
    own, lattice = frame.embed(own), frame.embed(lattice[np.isfinite(lattice).all(axis=1)])
    if len(lattice):
        gap = np.maximum(np.maximum(own.min(axis=0) - lattice.max(axis=0), lattice.min(axis=0) - own.max(axis=0)), 0)
        size = max(np.linalg.norm(np.ptp(own, axis=0)), np.linalg.norm(np.ptp(lattice, axis=0)))
        if np.linalg.norm(gap) <= _FAR * size:
            return
    x, y = samples.coords[0, :2]
    raise KrigletError(
        f"The samples lie far outside the map: the first is at ({x:.10g}, {y:.10g}) in {describe_crs(samples.crs)}, "
        f"and the map spans ({left:.10g}, {bottom:.10g}) to ({right:.10g}, {top:.10g}) in {describe_crs(grid.crs)}. "
        "A CRS may be wrong, or the x and y columns swapped."
    )
