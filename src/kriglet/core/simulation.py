"""Gaussian draws with mean zero, as (targets, realisations).

A few targets are drawn exactly. Many are drawn without regard to the samples, and then conditioned: what kriging fails
to recover of such a field, from its values at the samples, is a draw of the map's errors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from kriglet.core.joint import Targets, error_covariance, kriging_of
from kriglet.core.local import LocalSystem, Solution, solve
from kriglet.core.neighbours import NeighbourSearch
from kriglet.core.sites import group_rows
from kriglet.core.system import System, variance_scales
from kriglet.kernels.covariance import SHARE, PackedModel
from kriglet.kernels.simulation import add_neighbours
from kriglet.models.packed import covariance_between, is_unbounded, nuggets, own_variances
from kriglet.threads import map_on_threads, serial_blas, slices

EXACT_TARGETS = 3500
_EXACT_NEIGHBOURS = 10_000
_EXACT_START = 768
_TARGETS_PER_TASK = 2048
_ROUNDING = 1e-10
_JITTER = 1e-8
"""The share of the sill added as noise, without which a smooth model's close points would be redundant."""


def can_be_exact(system: System | None, targets: int) -> bool:
    if isinstance(system, LocalSystem):
        each = system.neighbourhood.max_points or len(system.sites)
        return targets <= EXACT_TARGETS and min(targets * each, len(system.sites)) <= _EXACT_NEIGHBOURS
    return targets <= EXACT_TARGETS


def exact_errors(
    model: PackedModel, system: System | None, targets: Targets, count: int, rng: np.random.Generator
) -> np.ndarray:
    """From a factor of the whole covariance matrix."""
    with serial_blas():
        points = targets.points
        matrix = error_covariance(system, targets, targets) if system else covariance_between(model, points, points)
        return _from_covariance(matrix, _ROUNDING * (system.scales if system else own_variances(model))[0], count, rng)


def _from_covariance(matrix: np.ndarray, floor: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pivoting copes with points that the others fix to within a variance of `floor`."""
    draws = np.zeros((len(matrix), count))
    if matrix.diagonal().max() > floor:
        factor, pivots, rank, _ = lapack.dpstrf(matrix.T, tol=floor, lower=True, overwrite_a=True)
        draws[pivots - 1] = np.tril(factor[:, :rank]) @ rng.standard_normal((count, rank)).T
    return draws


@dataclass(frozen=True)
class Sequence:
    """Draws the field without its nugget, each point given its nearest earlier ones."""

    model: PackedModel
    neighbours: int
    stretch: np.ndarray | None
    rng: np.random.Generator

    def extend(self, known: np.ndarray, known_values: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The values at `new` points, given those at `known` ones. All realisations share the path and weights."""
        model, first, points = self.model, known.shape[1], np.hstack([known, new])
        values = np.vstack([known_values, np.zeros((new.shape[1], known_values.shape[1]))])
        if not new.shape[1] or not model.sills[:-1].any():
            return values[first:]
        points[SHARE] = 0.0
        jitter = _JITTER * variance_scales(model, float(np.linalg.norm(np.ptp(points[:3], axis=1))))[0]
        noise, constant = np.full(len(values), jitter), np.ones((len(values), int(is_unbounded(model))))
        own = own_variances(model)[0] - nuggets(model)[0] + jitter

        search = NeighbourSearch(points, self.stretch)
        path, steps = self._path(search.order[search.order >= first]), np.full(len(values), -1.0)
        steps[path] = np.arange(len(path))
        search = search.labelled(steps)
        if not first:  # nearest neighbours serve worst among the few points that carry the far structure
            start, path = path[:_EXACT_START], path[_EXACT_START:]
            values[start] = self._at_once(points[:, start], jitter, values.shape[1])

        def weigh(part: slice) -> tuple[np.ndarray, Solution]:
            rows = path[part]
            later = np.stack([steps[rows], np.full(len(rows), np.inf)])
            found = search.nearest(points[:, rows], self.neighbours, barred=later)
            return rows, solve(model, points, noise, constant, points[:, rows], constant[rows], found)

        for rows, solution in map_on_threads(weigh, slices(len(path), _TARGETS_PER_TASK)):
            spread = np.sqrt(np.maximum(own - solution.explained, 0))
            values[rows] = spread[:, None] * self.rng.standard_normal((len(rows), values.shape[1]))
            add_neighbours(rows, *solution.neighbours, solution.weights, values)
        return values[first:]

    def _at_once(self, points: np.ndarray, jitter: float, count: int) -> np.ndarray:
        matrix = covariance_between(self.model, points, points) + jitter * np.eye(points.shape[1])
        if is_unbounded(self.model):  # only differences have a covariance
            matrix = matrix - matrix[0] - matrix[:, :1] + matrix[0, 0]
        with serial_blas():
            return _from_covariance(matrix, 0.1 * jitter, count, self.rng)

    def _path(self, compact: np.ndarray) -> np.ndarray:
        """Coarse to fine, so that far structure comes first. Each level doubles the points and is walked compactly."""
        levels = np.frexp(self.rng.permutation(len(compact)))[1].astype(np.int8)
        return compact[np.argsort(levels, kind="stable")]


class Conditioning:
    """Turns an unconditional field into errors of kriging, given its values without the nugget at the sites."""

    def __init__(self, system: System, at_sites: np.ndarray, rng: np.random.Generator) -> None:
        self._sites, self._nugget = system.sites, nuggets(system.model)[0]
        shared = np.sqrt(self._nugget * self._sites.points[SHARE])
        self._true = at_sites + shared[:, None] * rng.standard_normal(at_sites.shape)
        observed = self._true + np.sqrt(self._sites.noise)[:, None] * rng.standard_normal(at_sites.shape)
        with serial_blas():
            self._krige = kriging_of(system, observed)
            self._slips = _trend_errors(system, at_sites.shape[1], rng)

    def apply(self, targets: Targets, field: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The predictions at `targets` and draws of their errors, from the `field` there without its nugget."""
        unshared = np.ones(len(field))
        hits, sites = _on_sites(self._sites.points, targets.points)
        field[hits], unshared[hits] = self._true[sites], 1 - self._sites.points[SHARE, sites]
        field += np.sqrt(self._nugget * unshared)[:, None] * rng.standard_normal(field.shape)
        mean, recovered, gaps = self._krige(targets)
        field -= recovered
        return mean, field if gaps is None else field + gaps @ self._slips


def _trend_errors(system: System, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draws of the errors in the coefficients that neighbourhoods may borrow from all samples, a column each."""
    drift = system.sites.drift
    if not isinstance(system, LocalSystem) or not np.ptp(drift, axis=0).any():
        return np.zeros((drift.shape[1], count))
    variances, axes = np.linalg.eigh(system.trend.covariance)
    return axes * np.sqrt(np.maximum(variances, 0)) @ rng.standard_normal((len(axes), count))


def _on_sites(sites: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The targets that lie exactly on a site, and those sites."""
    suspects = np.flatnonzero(np.isin(targets[0], sites[0]))
    if not len(suspects):
        return suspects, suspects
    near = np.flatnonzero(np.isin(sites[0], targets[0, suspects]))
    location, first = group_rows(np.hstack([sites[:3, near], targets[:3, suspects]]))
    earliest = first[location[len(near) :]]  # the sort is stable, so a site comes before the targets on it
    return suspects[earliest < len(near)], near[earliest[earliest < len(near)]]
