"""Inverse distance weighting, on the same neighbour search as kriging."""

import numpy as np

from kriglet.core.grouped_search import search_for
from kriglet.core.neighbours import Neighbours, NeighbourSearch, same_label
from kriglet.core.sites import group_rows
from kriglet.kernels import inverse_distance as kernel
from kriglet.kernels.lanes import LANES, padded, work_array
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.threads import map_on_threads, slices

_ALL = Neighbours(np.zeros((0, 0), np.int32), np.zeros(0, np.int32))


class InverseDistance:
    """A location counts as one neighbour, with the weight of all its samples."""

    def __init__(
        self, coords: np.ndarray, values: np.ndarray, power: float, neighbourhood: Neighbourhood | None
    ) -> None:
        self.power = power
        self.location, self._first = group_rows(coords.T)
        self._samples = np.zeros((kernel.SAMPLE_ROWS, len(self._first)))
        self._samples[: coords.shape[1]] = coords[self._first].T
        self._samples[kernel.WEIGHT] = np.bincount(self.location)
        self._samples[kernel.WEIGHTED_VALUE] = np.bincount(self.location, values)
        self._local = None
        if neighbourhood is not None and not neighbourhood.takes_all(len(self._first)):
            self._local = search_for(neighbourhood, self._samples), neighbourhood

    def predict(self, coords: np.ndarray) -> np.ndarray:
        """The weighted mean at each row of `coords`; NaN without enough neighbours."""
        return self._predict(self._samples, self._local, coords.T, None)

    def hold_out(self, folds: np.ndarray) -> np.ndarray:
        """Each row as predicted without its fold, which must hold whole locations."""
        samples, labels = self._samples.copy(), folds[self._first]
        samples[kernel.LABEL] = labels
        local = self._local and (self._local[0].labelled(labels), self._local[1])
        parts = map_on_threads(
            lambda part: self._predict(samples, local, samples[:3, part], labels[part]), slices(len(labels), 2048)
        )
        return np.concatenate(list(parts))[self.location]

    def _predict(
        self,
        samples: np.ndarray,
        local: tuple[NeighbourSearch, Neighbourhood] | None,
        axes: np.ndarray,
        labels: np.ndarray | None,
    ) -> np.ndarray:
        if local is None:
            return self._weigh(samples, axes, labels, _ALL)
        targets, means = np.zeros((3, axes.shape[1])), np.empty(axes.shape[1])
        targets[: len(axes)] = axes
        for part, found in local[0].batches(targets, local[1], None if labels is None else same_label(labels)):
            means[part] = self._weigh(samples, targets[:, part], None if labels is None else labels[part], found)
        return means

    def _weigh(self, samples: np.ndarray, axes: np.ndarray, labels: np.ndarray | None, found: Neighbours) -> np.ndarray:
        count, most = axes.shape[1], found.indices.shape[1]
        targets, out = np.zeros((4, padded(count))), np.empty((1, padded(count)))
        targets[: len(axes), :count] = axes
        targets[kernel.TARGET_LABEL, :count] = -1 if labels is None else labels
        gathered, squares = work_array(kernel.SAMPLE_ROWS, most * LANES), work_array(most or samples.shape[1], LANES)
        kernel.weigh_by_distance(samples, targets, *found, self.power, gathered, squares, out)
        return out[0, :count]
