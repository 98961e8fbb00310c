"""Predicting several variables at once."""

from copy import copy
from itertools import combinations

import numpy as np

from kriglet.core.system import Estimate, System
from kriglet.models.packed import as_points, own_variances

_ALREADY_KNOWN = 1e-8
"""A standardised variable whose error variance is less than this has nothing to add."""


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
