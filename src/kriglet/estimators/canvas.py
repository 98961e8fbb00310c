"""The array that realisations are drawn into, in place, so that little else grows with the number of cells."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from kriglet import limits
from kriglet.core.simulation import Sequence
from kriglet.core.sites import group_rows
from kriglet.errors import KrigletError
from kriglet.models.packed import as_points
from kriglet.spatial.grid import Grid
from kriglet.spatial.places import AXES, Places, Source
from kriglet.threads import slices

REALISATION = "realisation"
SECTION_SIDE = 512
_PIECE_SIDE = 96
_LEAST_MARGIN = 16

Embed = Callable[[Places], np.ndarray]
"""Gives the working coordinates of places."""


class Canvas(ABC):
    """`values` is (realisations, positions): the cells of a grid row by row, or points."""

    noun: str

    def __init__(self, count: int, size: int) -> None:
        if size * count > limits.CELLS_IN_MEMORY:
            raise KrigletError(
                f"{count:,} realisations of {size:,} values are too many to hold in memory (the limit is "
                f"{limits.CELLS_IN_MEMORY:,} values). Simulate a few at a time, each batch with its own seed."
            )
        self.values = np.full((count, size), np.nan)

    @abstractmethod
    def pieces(self) -> list[Callable[[], np.ndarray]]:
        """Functions that between them give every position to simulate."""

    @abstractmethod
    def places(self, positions: np.ndarray) -> Places: ...

    @abstractmethod
    def draw(self, sequence: Sequence, embed: Embed, sites: np.ndarray) -> np.ndarray:
        """Fill every position with an unconditional field, and return that field at the five-row `sites`."""

    @abstractmethod
    def labelled(self) -> xr.DataArray: ...

    def rows_at(self, positions: np.ndarray) -> int:
        """How many of the caller's cells or points these positions stand for."""
        return len(positions)

    def _points(self, positions: np.ndarray, embed: Embed) -> tuple[np.ndarray, np.ndarray]:
        """Those positions that have working coordinates, and their points."""
        with np.errstate(invalid="ignore"):
            working = embed(self.places(positions))
        finite = np.isfinite(working).all(axis=1)
        return positions[finite], as_points(working[finite])

    def _draw_first(self, positions: np.ndarray, sequence: Sequence, embed: Embed, sites: np.ndarray) -> np.ndarray:
        positions, points = self._points(positions, embed)
        drawn = sequence.extend(sites[:, :0], np.empty((0, len(self.values))), np.hstack([sites, points]))
        self.values[:, positions] = drawn[sites.shape[1] :].T
        return drawn[: sites.shape[1]].copy()


class PointCanvas(Canvas):
    noun = "point"

    def __init__(self, count: int, source: Source) -> None:
        super().__init__(count, len(source.places))
        self._source, places = source, source.places
        # Repeated points are one place, with one nugget.
        keys = np.vstack([places.coords.T, *(pd.factorize(column)[0] for column in places.columns.values())])
        self._place, self._first = group_rows(keys) if len(places) else (np.empty(0, int),) * 2
        self._repeats = np.bincount(self._place)[self._place]

    def rows_at(self, positions: np.ndarray) -> int:
        return int(self._repeats[positions].sum())

    def pieces(self) -> list[Callable[[], np.ndarray]]:
        return [self._first[part].copy for part in slices(len(self._first), _PIECE_SIDE**2)]

    def places(self, positions: np.ndarray) -> Places:
        return self._source.places.take(positions)

    def draw(self, sequence: Sequence, embed: Embed, sites: np.ndarray) -> np.ndarray:
        return self._draw_first(self._first, sequence, embed, sites)

    def labelled(self) -> xr.DataArray:
        axes = {axis: ("point", column) for axis, column in zip(AXES, self._source.places.coords.T, strict=False)}
        index = pd.Index(self._source.index.to_flat_index(), name="point", tupleize_cols=False)
        return xr.DataArray(self.values[:, self._first[self._place]], {"point": index, **axes}, (REALISATION, "point"))


class GridCanvas(Canvas):
    noun = "cell"

    def __init__(self, count: int, grid: Grid, level: float | None = None) -> None:
        super().__init__(count, grid.size)
        self._grid, self._level = grid, level

    def pieces(self) -> list[Callable[[], np.ndarray]]:
        return [partial(self._inside, *tile) for tile in self._tiles(_PIECE_SIDE)]

    def places(self, positions: np.ndarray) -> Places:
        row, column = np.divmod(positions, self._grid.shape[1])
        level = [] if self._level is None else [np.full(len(row), self._level)]
        return Places(np.column_stack([self._grid.x[column], self._grid.y[row], *level]), self._grid.crs)

    def draw(self, sequence: Sequence, embed: Embed, sites: np.ndarray) -> np.ndarray:
        """A large grid gets a coarse lattice first, and then one section after another, given what lies around it."""
        shape = self._grid.shape
        if self._grid.size <= SECTION_SIDE**2:
            return self._draw_first(self._inside(slice(0, shape[0]), slice(0, shape[1])), sequence, embed, sites)
        stride = math.ceil(math.sqrt(self._grid.size) / SECTION_SIDE)
        lattice = self._cells(slice(0, shape[0], stride), slice(0, shape[1], stride))
        at_sites, margin = self._draw_first(lattice, sequence, embed, sites), max(4 * stride, _LEAST_MARGIN)
        for section in self._tiles(SECTION_SIDE):
            inside = self._inside(*section)
            new, points = self._points(inside[np.isnan(self.values[0, inside])], embed)
            if not len(new):
                continue
            around = self._cells(
                *(
                    slice(max(part.start - margin, 0), min(part.stop + margin, end))
                    for part, end in zip(section, shape, strict=True)
                )
            )
            drawn, known = self._points(around[~np.isnan(self.values[0, around])], embed)
            both = np.hstack([known[:3], points[:3]])
            near = ((both.min(axis=1) <= sites[:3].T) & (both.max(axis=1) >= sites[:3].T))[:, :2].all(axis=1)
            given = np.vstack([self.values[:, drawn].T, at_sites[near]])
            self.values[:, new] = sequence.extend(np.hstack([known, sites[:, near]]), given, points).T
        for tile in self._tiles(SECTION_SIDE):  # the lattice reaches outside the boundary
            if (mask := self._grid.inside(*tile)) is not None:
                self.values[:, self._cells(*tile)[~mask.ravel()]] = np.nan
        return at_sites

    def labelled(self) -> xr.DataArray:
        return self._grid.dataset({"value": (REALISATION, self.values.reshape(-1, *self._grid.shape))})["value"]

    def _tiles(self, side: int) -> list[tuple[slice, slice]]:
        return list(product(slices(self._grid.shape[0], side), slices(self._grid.shape[1], side)))

    def _cells(self, rows: slice, cols: slice) -> np.ndarray:
        return (np.r_[rows][:, None] * self._grid.shape[1] + np.r_[cols]).ravel()

    def _inside(self, rows: slice, cols: slice) -> np.ndarray:
        cells, mask = self._cells(rows, cols), self._grid.inside(rows, cols)
        return cells if mask is None else cells[mask.ravel()]
