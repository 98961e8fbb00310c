"""How the errors of kriging at different targets go together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kriglet.core.dense import DenseSystem
from kriglet.core.local import LocalSystem
from kriglet.core.system import System
from kriglet.core.weighted_sum import EXACT_UP_TO, summed_covariances, variance_of_sum
from kriglet.models.packed import covariance_between
from kriglet.threads import slices

_REPRODUCED = 1e-9
_ENTRIES_AT_ONCE = 2**22


class Targets(NamedTuple):
    points: np.ndarray
    drift: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Targets":
        return Targets(self.points[:, rows], self.drift[rows])


class Average(NamedTuple):
    """The weighted mean of the targets that have an answer, and the variance of its error."""

    mean: float
    variance: float
    reached: np.ndarray


def average(system: System, targets: Targets, weights: np.ndarray) -> Average:
    """Krige a weighted mean. It equals the mean of the targets' own predictions, neighbourhoods included."""
    if isinstance(system, DenseSystem) and len(weights) <= EXACT_UP_TO:
        return _small_average(system, targets, weights / weights.sum())
    sites = system.sites
    used, on_sites, reached = _summed_weights(system, targets, weights)
    if not reached.any():
        return Average(np.nan, np.nan, reached)
    weights = weights * reached
    weights, on_sites = weights / weights.sum(), on_sites / weights.sum()
    mean = on_sites @ sites.values[used]
    points = np.hstack([targets.points, sites.points[:, used]])
    variance = variance_of_sum(system.model, points, np.append(weights, -on_sites)) + on_sites**2 @ sites.noise[used]
    if _borrows(gap := weights @ targets.drift - on_sites @ sites.drift[used]):
        mean += gap @ system.trend.coefficients
        variance += gap @ system.trend.covariance @ gap
    return Average(float(mean), max(float(variance), 0.0), reached)


def _small_average(system: DenseSystem, targets: Targets, weights: np.ndarray) -> Average:
    """As one block, which spares the samples' covariances with each other. Its terms cancel, so must all be exact."""
    covariances = summed_covariances(system.model, system.sites.points, targets.points, weights) + system.shifts
    drift, projected = weights @ targets.drift, system.projections @ covariances
    white, gaps = system.whitener @ covariances, drift @ system.drift_whitener - projected[1:]
    variance = variance_of_sum(system.model, targets.points, weights) - white @ white + gaps @ gaps
    mean = projected[0] + drift @ system.trend.coefficients
    return Average(float(mean), max(float(variance), 0.0), np.ones(len(weights), bool))


def error_covariance(system: System, rows: Targets, columns: Targets) -> np.ndarray:
    """The covariance of the errors at two sets of targets, all of which have an answer."""
    if isinstance(system, LocalSystem):
        return _local_covariance(system, rows, columns)
    assert isinstance(system, DenseSystem)
    white, gaps = _whitened(system, rows)
    covariance = covariance_between(system.model, rows.points, columns.points)
    for part in slices(len(columns.drift), max(_ENTRIES_AT_ONCE // len(system.sites), 1)):
        others = (white[part], gaps[part]) if columns is rows else _whitened(system, columns.take(part))
        covariance[:, part] += gaps @ others[1].T - white @ others[0].T
    return covariance


Kriged = tuple[np.ndarray, np.ndarray, np.ndarray | None]
"""The prediction, the same weights' sums of other columns, and any drift that the weights do not reproduce."""


def kriging_of(system: System, columns: np.ndarray) -> Callable[[Targets], Kriged]:
    """A function that kriges the sites' values, and with them further (sites, c) `columns`."""
    if isinstance(system, LocalSystem):
        return partial(_krige_locally, system, np.column_stack([system.sites.values, system.sites.drift, columns]))
    assert isinstance(system, DenseSystem)
    white_trend = system.projections[1:] @ columns
    duals = system.whitener.T @ (system.whitener @ columns) - system.projections[1:].T @ white_trend

    def krige(targets: Targets) -> Kriged:
        sums = targets.drift @ system.drift_whitener @ white_trend + system.shifts @ duals
        for part in slices(len(sums), max(_ENTRIES_AT_ONCE // 16 // len(duals), 16)):
            sums[part] += covariance_between(system.model, targets.points[:, part], system.sites.points) @ duals
        return system.predict(*targets, variance=False).mean, sums, None

    return krige


def _krige_locally(system: LocalSystem, columns: np.ndarray, targets: Targets) -> Kriged:
    sums, terms = np.empty((len(targets.drift), columns.shape[1])), targets.drift.shape[1]
    for part, solution in system.solutions(system.search, *targets):
        sums[part] = np.where(solution.neighbours.counts[:, None] > 0, solution.apply(columns), np.nan)
    mean, gaps, others = sums[:, 0], np.nan_to_num(targets.drift - sums[:, 1 : 1 + terms]), sums[:, 1 + terms :]
    return (mean + gaps @ system.trend.coefficients, others, gaps) if _borrows(gaps) else (mean, others, None)


def _borrows(gaps: np.ndarray) -> bool:
    """Whether some of the drift is not reproduced by the weights, and so comes from the trend of all samples."""
    return bool(np.abs(gaps).max(initial=0) > _REPRODUCED)


def _whitened(system: DenseSystem, targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    """Rows whose products are the covariance that the samples explain, and the one that the trend adds."""
    covariances = covariance_between(system.model, targets.points, system.sites.points) + system.shifts
    gaps = targets.drift @ system.drift_whitener - covariances @ system.projections[1:].T
    return covariances @ system.whitener.T, gaps


def _summed_weights(system: System, targets: Targets, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The sites that a weighted sum of predictions uses, its weights on them, and the targets that have an answer."""
    sites, reached = system.sites, np.ones(len(weights), bool)
    if isinstance(system, DenseSystem):
        covariances = summed_covariances(system.model, sites.points, targets.points, weights)
        simple = (system.whitener @ (covariances + weights.sum() * system.shifts)) @ system.whitener
        on_sites = simple + system.trend_weights(weights @ targets.drift - simple @ sites.drift)
        return np.arange(len(sites)), on_sites, reached
    assert isinstance(system, LocalSystem)
    on_sites = np.zeros(len(sites))
    for part, solution in system.solutions(system.search, *targets):
        np.add.at(on_sites, solution.neighbours.indices.ravel(), (solution.weights * weights[part, None]).ravel())
        reached[part] = solution.neighbours.counts > 0
    used = np.flatnonzero(on_sites)
    return used, on_sites[used], reached


def _sparse_weights(system: LocalSystem, targets: Targets) -> sparse.csr_array:
    blocks = []
    for _, solution in system.solutions(system.search, *targets):
        kept = solution.weights != 0
        entries = solution.weights[kept], solution.neighbours.indices[kept], np.append(0, kept.sum(axis=1).cumsum())
        blocks.append(sparse.csr_array(entries, (len(kept), len(system.sites))))
    return sparse.vstack(blocks, format="csr")


def _local_covariance(system: LocalSystem, rows: Targets, columns: Targets) -> np.ndarray:
    sites, left = system.sites, _sparse_weights(system, rows)
    right = left if columns is rows else _sparse_weights(system, columns)
    near_rows, near_columns = np.unique(left.indices), np.unique(right.indices)
    row_weights, row_sites, column_weights = left[:, near_rows], sites.points[:, near_rows], right.tocsc()

    def errors_with(points: np.ndarray) -> np.ndarray:
        explained = row_weights @ covariance_between(system.model, row_sites, points)
        return covariance_between(system.model, rows.points, points) - explained

    covariance = (left.multiply(sites.noise) @ right.T).toarray()
    step = max(_ENTRIES_AT_ONCE // (len(near_rows) + len(rows.drift)), 8)
    for part in slices(len(columns.drift), step):
        covariance[:, part] += errors_with(columns.points[:, part])
    for part in slices(len(near_columns), step):
        covariance -= errors_with(sites.points[:, near_columns[part]]) @ column_weights[:, near_columns[part]].T
    if _borrows(gaps := rows.drift - left @ sites.drift):
        covariance += gaps @ system.trend.covariance @ (columns.drift - right @ sites.drift).T
    return covariance
