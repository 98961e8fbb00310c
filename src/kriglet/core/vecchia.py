"""Vecchia's approximation of the restricted likelihood: each sample given its nearest predecessors.

In a random order the first samples describe long distances and the last ones short distances. So all early
conditionals are kept and later ones are thinned, which bounds the cost whatever the number of samples. The thinned
ones are not weighted up again: the shortest distances would then decide everything, and gaps be filled worse.
"""

import numpy as np

from kriglet.core.likelihood import Evaluation, Likelihood, Response
from kriglet.core.local import solve
from kriglet.core.neighbours import Neighbours, NeighbourSearch
from kriglet.core.parameters import Parameters, packed
from kriglet.core.system import NearlySingular
from kriglet.models.packed import as_points, is_unbounded, own_variances

PREDECESSORS = 24
CONDITIONALS = 6000
_STEP = 1e-6


class VecchiaLikelihood(Likelihood):
    def __init__(self, coords: np.ndarray, drift: np.ndarray, predecessors: int = PREDECESSORS) -> None:
        order, points = np.random.default_rng(0).permutation(len(coords)), as_points(coords, share=0.0)
        ranks = _thinned(len(coords))
        search = NeighbourSearch(points).labelled(np.argsort(order))
        later = np.stack([ranks, np.full(len(ranks), np.inf)])
        found = search.nearest(points[:, order[ranks]], predecessors, barred=later)
        self.rows, renumbered = np.unique(np.column_stack([order[ranks], found.indices]), return_inverse=True)
        self._targets = renumbered[:, 0]
        self._neighbours = Neighbours(np.ascontiguousarray(renumbered[:, 1:], np.int32), found.counts)
        self._points, self._drift = np.ascontiguousarray(points[:, self.rows]), np.ascontiguousarray(drift[self.rows])
        self._target_points = np.ascontiguousarray(self._points[:, self._targets])
        self.counted, self.freedom = self._targets, len(ranks) - drift.shape[1]

    def _conditionals(self, parameters: Parameters, response: Response) -> tuple[float, float, np.ndarray, np.ndarray]:
        """The deviance, the common factor of the sills, and each conditional's error and variance."""
        model, targets = packed(parameters.terms), self._targets
        noise, columns = response.noise + parameters.nugget, np.column_stack([self._drift, response.values])
        errors, variances = columns[targets], own_variances(model)[0] + noise[targets]
        if parameters.terms:
            constant = self._drift[targets, : int(is_unbounded(model))]
            found = solve(model, self._points, noise, self._drift, self._target_points, constant, self._neighbours)
            errors, variances = errors - found.apply(columns), variances - found.explained
            if is_unbounded(model):
                variances[0] = 1.0  # the first sample only fixes the mean
        if not variances.min() > 0:
            raise NearlySingular
        white = errors / np.sqrt(variances)[:, None]
        triangle = np.asarray(np.linalg.qr(white, mode="r"))
        lengths = np.abs(triangle.diagonal())
        log_determinant = float(np.log(variances).sum() + 2 * np.log(lengths[:-1]).sum())
        residuals = errors[:, -1] - errors[:, :-1] @ np.linalg.solve(triangle[:-1, :-1], triangle[:-1, -1])
        return *self._deviance(log_determinant, float(lengths[-1]) ** 2, response.profiled), residuals, variances

    def evaluate(self, parameters: Parameters, response: Response) -> Evaluation:
        deviance, factor, errors, variances = self._conditionals(parameters, response)

        def derivatives() -> tuple[np.ndarray, np.ndarray]:
            # One more pass of the neighbourhood kernel for each parameter gives gradient and information alike.
            points = parameters.point() + _STEP * np.eye(len(parameters.free))
            moved = [self._conditionals(parameters.at(point), response) for point in points]
            gradient = np.array([each[0] - deviance for each in moved]) / _STEP
            of_mean = np.array([each[2] - errors for each in moved]) / (_STEP * np.sqrt(factor * variances))
            of_spread = np.array([each[3] / variances - 1 for each in moved]) / _STEP
            if response.profiled:
                of_spread -= of_spread.mean(axis=1, keepdims=True)
            return gradient, 2 * of_mean @ of_mean.T + of_spread @ of_spread.T

        return Evaluation(deviance, factor, derivatives)


def _thinned(count: int) -> np.ndarray:
    """About CONDITIONALS ranks below `count`: all of the first, then ever more widely spaced."""
    if count <= CONDITIONALS:
        return np.arange(count)
    dense = float(CONDITIONALS)
    for _ in range(20):
        dense = CONDITIONALS / (1 + np.log(count / dense))
    return np.union1d(np.arange(int(dense)), np.geomspace(dense, count - 1, CONDITIONALS - int(dense)).astype(int))
