"""Spatial splitters that scikit-learn accepts. Samples at one location always stay together."""

import heapq
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from sklearn.model_selection import BaseCrossValidator

from kriglet.core.sites import group_rows
from kriglet.errors import KrigletError, counted, listed
from kriglet.models.checks import number, whole_number
from kriglet.spatial.frame import Frame
from kriglet.spatial.places import Places, locate

Splits = Iterator[tuple[np.ndarray, np.ndarray]]

_BLOCKS_PER_FOLD = 4


class SpatialSplitter(BaseCrossValidator):
    """`coords` and `crs` are as in `Kriging`. In kriglet's own validation, they default to the model's."""

    coords: Sequence[Any] | None
    crs: Any

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Splits:
        """The positions of each fold's training and test rows."""
        return self.split_places(self._places(X))

    def split_places(self, places: Places) -> Splits:
        raise NotImplementedError

    def describe(self) -> str:
        """The scheme in a few words."""
        raise NotImplementedError

    def _places(self, X: Any) -> Places:
        source = locate(X, self.coords, self.crs)
        if (missing := ~np.isfinite(source.places.coords).all(axis=1)).any():
            raise KrigletError(f"Rows {listed(source.index[missing])} lack a coordinate. Drop them before splitting.")
        if not len(missing):
            raise KrigletError("There are no samples to split.")
        return source.places


class BlockKFold(SpatialSplitter):
    """Folds of whole square blocks, dealt at random so that the folds hold similar numbers of samples.

    `size` is a block's side, in the unit of the CRS or, for longitude and latitude, in metres. By default the samples
    fill about four blocks for each fold. With a third coordinate, blocks are vertical columns.

    >>> [test.tolist() for _, test in BlockKFold(size=10, n_splits=2).split([[0, 0], [1, 1], [2, 2], [25, 0]])]
    [[0, 1, 2], [3]]
    """

    def __init__(
        self,
        size: float | None = None,
        n_splits: int = 5,
        *,
        random_state: int = 0,
        coords: Sequence[Any] | None = None,
        crs: Any = None,
    ) -> None:
        self.size = size if size is None else number("size", size, above=0)
        self.n_splits = whole_number("n_splits", n_splits, least=2)
        self.random_state = seed_of(random_state)
        self.coords = coords
        self.crs = crs

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split_places(self, places: Places) -> Splits:
        plan = working_coordinates(places, horizontal=True)
        plan = plan - plan.min(axis=0)
        size = self.size or _default_size(plan, _BLOCKS_PER_FOLD * self.n_splits)
        block = _blocks(plan, size)
        if block.max() + 1 < self.n_splits:
            raise KrigletError(
                f"The samples fill {counted(int(block.max()) + 1, 'block')} of size {size:g}, too few for "
                f"{self.n_splits} folds. Use smaller blocks or fewer folds."
            )
        return splits_by_label(_deal(np.bincount(block), self.n_splits, self.random_state)[block])

    def describe(self) -> str:
        return f"{self.n_splits} folds of spatial blocks{f' of size {self.size:g}' if self.size else ''}"


class BufferedLeaveOneOut(SpatialSplitter):
    """Each location in turn, predicted from the samples further than `radius` from it.

    `radius` is in the unit of the CRS or, for longitude and latitude, in metres.
    """

    def __init__(self, radius: float, *, coords: Sequence[Any] | None = None, crs: Any = None) -> None:
        self.radius = number("radius", radius, least=0)
        self.coords = coords
        self.crs = crs

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None:
            raise KrigletError("BufferedLeaveOneOut has a fold for each location, so counting them needs X.")
        return len(group_rows(working_coordinates(self._places(X)).T)[1])

    def split_places(self, places: Places) -> Splits:
        working = working_coordinates(places)
        (location, first), tree = group_rows(working.T), cKDTree(working)
        for row in np.sort(first):
            train = np.delete(np.arange(len(working)), tree.query_ball_point(working[row], self.radius))
            if not len(train):
                raise KrigletError(f"A radius of {self.radius:g} leaves no sample to train on. Use a smaller one.")
            yield train, np.flatnonzero(location == location[row])

    def describe(self) -> str:
        return f"leave-one-out with a buffer of {self.radius:g}"


def working_coordinates(places: Places, horizontal: bool = False) -> np.ndarray:
    """Coordinates in which distances are Euclidean; if `horizontal`, without the samples' depth or height."""
    coords = places.coords[:, :2] if horizontal else places.coords
    return Frame.fit(coords, places.crs).embed(coords)


def splits_by_label(labels: np.ndarray) -> Splits:
    return ((np.flatnonzero(labels != label), np.flatnonzero(labels == label)) for label in np.unique(labels))


def seed_of(random_state: Any) -> int:
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise KrigletError(f"random_state must be a whole number, so that the folds repeat, not {random_state!r:.40}.")
    return int(random_state)


def _blocks(plan: np.ndarray, size: float) -> np.ndarray:
    return group_rows(np.floor(plan / size).T)[0]


def _default_size(plan: np.ndarray, wanted: int) -> float:
    # Just over the extent, so that the furthest sample does not start a block of its own.
    extent, wanted = float(plan.max()) * (1 + 1e-9) or 1.0, min(wanted, len(group_rows(plan.T)[1]))
    across = 1
    while _blocks(plan, extent / across).max() + 1 < wanted:
        across += 1 + across // 10
    return extent / across


def _deal(sizes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each block's fold. Blocks go to the emptiest fold, in a random order in which the large ones tend to be first."""
    order = np.argsort(-sizes * np.random.default_rng(seed).uniform(0.5, 1, len(sizes)))
    loads, fold_of_block = [(0, fold) for fold in range(folds)], np.empty(len(sizes), np.intp)
    for block in order:
        load, fold_of_block[block] = loads[0]
        heapq.heapreplace(loads, (load + sizes[block], loads[0][1]))
    return fold_of_block
