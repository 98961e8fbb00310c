"""Catching samples, targets and maps that cannot belong together."""

import dataclasses

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.io.crs import describe_crs
from kriglet.spatial.frame import Frame
from kriglet.spatial.grid import Grid
from kriglet.spatial.places import Places

MIX_UP = "A CRS may be wrong, or the x and y columns swapped."
_FAR = 3.0
"""Further from the samples than this many times their extent (or a grid's, if larger) is taken for a mistake."""
_STRAY = 30.0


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
    raise outside_the_map(samples, grid)


def outside_the_map(samples: Places, grid: Grid) -> KrigletError:
    (x, y), (left, bottom, right, top) = samples.coords[0, :2], grid.bounds
    return KrigletError(
        f"The samples lie far outside the map: the first is at ({x:.10g}, {y:.10g}) in {describe_crs(samples.crs)}, "
        f"and the map spans ({left:.10g}, {bottom:.10g}) to ({right:.10g}, {top:.10g}) in {describe_crs(grid.crs)}. "
        f"{MIX_UP}"
    )


def far_from(box: np.ndarray, working: np.ndarray) -> np.ndarray:
    """Which points lie far outside the samples' `box`: its lowest and highest corner, in working coordinates."""
    gaps = np.maximum(np.maximum(box[0] - working, working - box[1]), 0)
    return np.einsum("td,td->t", gaps, gaps) > (_FAR**2 * np.sum((box[1] - box[0]) ** 2) or np.inf)


def notice_strays(working: np.ndarray, labels: pd.Index) -> None:
    """Name the few samples far from all the rest, as one is whose missing coordinates were written as 0, 0."""
    distances = np.linalg.norm(working - np.median(working, axis=0), axis=1)
    usual = np.quantile(distances, 0.9, method="lower")
    if usual and len(working) >= 10 and (stray := distances > _STRAY * usual).any():
        notify(
            f"{counted(int(stray.sum()), 'sample')} far from all others may be misplaced: rows {listed(labels[stray])}."
        )
