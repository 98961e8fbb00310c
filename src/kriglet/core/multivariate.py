"""What the kriging systems need in order to serve several variables."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import combinations

import numpy as np

from kriglet.core.neighbours import Neighbours, NeighbourSearch
from kriglet.core.system import Estimate, System
from kriglet.kernels.covariance import VARIABLE
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.packed import as_points, own_variances
from kriglet.threads import slices

_TARGETS_AT_ONCE = 1024
_ALREADY_KNOWN = 1e-8
"""A standardised variable whose error variance is less than this has nothing to add."""


class SearchByVariable(NeighbourSearch):
    """Gives each variable a neighbourhood of its own, so that a densely sampled one cannot crowd out the others.

    `min_points` counts the first variable: a target with too few of those has no neighbours at all.
    """

    def __init__(self, points: np.ndarray, stretch: np.ndarray | None = None) -> None:
        super().__init__(points, stretch)
        self._members = [np.flatnonzero(points[VARIABLE] == index) for index in np.unique(points[VARIABLE])]
        self._searches = [NeighbourSearch(points[:, members], stretch) for members in self._members]

    def labelled(self, labels: np.ndarray) -> NeighbourSearch:
        twin = super().labelled(labels)
        assert isinstance(twin, SearchByVariable)
        twin._searches = [s.labelled(labels[members]) for s, members in zip(self._searches, self._members, strict=True)]
        return twin

    def batches(
        self, targets: np.ndarray, neighbourhood: Neighbourhood, barred: np.ndarray | None = None
    ) -> Iterator[tuple[slice, Neighbours]]:
        rules = [neighbourhood] + [replace(neighbourhood, min_points=1)] * (len(self._searches) - 1)
        for part in slices(targets.shape[1], _TARGETS_AT_ONCE):
            counts, pieces = np.zeros((len(rules), part.stop - part.start), np.int32), []
            for variable, (search, rule) in enumerate(zip(self._searches, rules, strict=True)):
                for batch, found in search.batches(targets[:, part], rule, None if barred is None else barred[:, part]):
                    counts[variable, batch] = found.counts
                    row, column = np.nonzero(np.arange(found.indices.shape[1]) < found.counts[:, None])
                    sites = self._members[variable][found.indices[row, column]]
                    pieces.append((row + batch.start, column + counts[:variable, batch].sum(axis=0)[row], sites))
            total = counts.sum(axis=0, dtype=np.int32)
            indices = np.zeros((len(total), max(total.max(), 1)), np.int32)
            for row, column, sites in pieces:
                indices[row, column] = sites
            yield part, Neighbours(indices, total * (counts[0] > 0))


class JointPredictor:
    """Predicts all standardised variables at once, with the covariances of their errors.

    A system gives variances only. Kriging is linear, so the covariance of two errors follows from the variance for a
    blend of the two variables, which is one more variable of the same model.
    """

    def __init__(self, system: System) -> None:
        self._count = count = system.model.variables
        self._pairs = list(combinations(range(count), 2))
        # In unequal parts, so that variables that mirror each other cannot cancel.
        unit = np.eye(count)
        self._blends = np.vstack([unit, *(unit[a] + unit[b] / 2 for a, b in self._pairs)])
        sills = self._blends @ system.model.sills.reshape(-1, count, count) @ self._blends.T
        self._system = copy(system)
        self._system.model = system.model._replace(sills=sills.reshape(len(sills), -1), variables=len(self._blends))
        self._system.scales = own_variances(self._system.model)

    def predict(self, coords: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (m, k) means and the (m, k, k) covariances of their errors."""
        blends, count = np.tile(np.arange(len(self._blends)), len(coords)), self._count
        # One place's blends follow each other, and so share the factor of its neighbourhood.
        points = as_points(np.repeat(coords, len(self._blends), axis=0), blends)
        estimate = self._system.predict(points, self._blends[blends, : self._system.sites.drift.shape[1]])
        mean, variance = np.reshape(np.asarray(estimate), (2, len(coords), len(self._blends)))
        covariance = variance[:, :count, None] * np.eye(count)
        for blend, (a, b) in enumerate(self._pairs, count):
            covariance[:, a, b] = covariance[:, b, a] = variance[:, blend] - variance[:, a] - variance[:, b] / 4
        return mean[:, :count], covariance

    def given(self, coords: np.ndarray, known: np.ndarray) -> Estimate:
        """The first variable, with each target's own row of the (m, k - 1) others as further samples. NaN is absent."""
        mean, covariance = self.predict(coords)
        for variable, values in enumerate(known.T, 1):
            variance, shared = covariance[:, variable, variable], covariance[:, variable]
            useful = np.isfinite(values) & (variance > _ALREADY_KNOWN)
            gain = shared * (useful / np.where(useful, variance, 1.0))[:, None]
            mean = mean + gain * np.where(useful, values - mean[:, variable], 0.0)[:, None]
            covariance = covariance - gain[:, :, None] * shared[:, None, :]
        return Estimate(mean[:, 0], np.maximum(covariance[:, 0, 0], 0.0))
