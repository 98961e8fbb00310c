"""Kriging from a neighbourhood of each target."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kriglet import limits
from kriglet.core.dense import DenseSystem
from kriglet.core.grouped_search import search_for
from kriglet.core.neighbours import Neighbours, NeighbourSearch, same_label
from kriglet.core.sites import Sites
from kriglet.core.system import Estimate, System, TrendFit, least_squares
from kriglet.errors import KrigletError, notify
from kriglet.kernels.covariance import SHARE, VARIABLE, PackedModel
from kriglet.kernels.local import solve_neighbourhoods, weighted_sums, workspace
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.packed import POINT, is_unbounded, nuggets, own_variances
from kriglet.threads import map_on_threads, slices

_EXACT_TREND_SITES = 2500
_PREDECESSORS = 24
_SITES_PER_TASK = 8192


class Solution(NamedTuple):
    """Kriging weights on each target's neighbours, and the variance they explain."""

    neighbours: Neighbours
    weights: np.ndarray
    explained: np.ndarray
    redundant: int

    def apply(self, columns: np.ndarray) -> np.ndarray:
        """The weighted sums of the samples' (n, c) `columns`, as (m, c)."""
        out = np.empty((len(self.weights), columns.shape[1]))
        weighted_sums(*self.neighbours, self.weights, np.ascontiguousarray(columns), out)
        return out


def solve(
    model: PackedModel,
    samples: np.ndarray,
    noise: np.ndarray,
    drift: np.ndarray,
    targets: np.ndarray,
    target_drift: np.ndarray,
    neighbours: Neighbours,
    support: np.ndarray = POINT,
) -> Solution:
    """Solve each target's system. Its weights reproduce as many drift columns as `target_drift` has."""
    largest = int(neighbours.counts.max(initial=0))
    if largest > limits.NEIGHBOURS:
        raise KrigletError(
            f"A neighbourhood holds {largest:,} locations or more; the limit is {limits.NEIGHBOURS:,}. "
            "Set a smaller max_points or radius, or use all samples with neighbourhood=None."
        )
    weights, explained = np.zeros(neighbours.indices.shape), np.zeros(targets.shape[1])
    redundant = solve_neighbourhoods(
        model,
        is_unbounded(model),
        samples,
        noise,
        drift,
        np.ascontiguousarray(targets),
        np.ascontiguousarray(target_drift),
        support,
        *neighbours,
        workspace(largest, target_drift.shape[1]),
        weights,
        explained,
    )
    return Solution(neighbours, weights, explained, redundant)


class LocalSystem(System):
    """Kriges what the trend of all samples leaves, so a term that a neighbourhood cannot estimate keeps that value."""

    def __init__(
        self, model: PackedModel, sites: Sites, neighbourhood: Neighbourhood, stretch: np.ndarray | None = None
    ) -> None:
        super().__init__(model, sites)
        self.neighbourhood = neighbourhood
        self.search = search_for(neighbourhood, sites.points, stretch)
        terms = sites.drift.shape[1]
        constants = int(terms > 0 and np.ptp(sites.drift[:, 0]) < 1e-12)
        # An unbounded variogram has no global mean, so its weights must always sum to 1.
        self._local_terms = int(is_unbounded(model)) if neighbourhood.global_trend else terms
        self.borrows_trend = terms > min(constants, self._local_terms)
        self._coefficients = self.trend.coefficients if self.borrows_trend else np.full(terms, sites.values.mean())
        self._columns = (sites.values - sites.drift @ self._coefficients)[:, None]
        if self.borrows_trend:
            self._columns = np.hstack([self._columns, sites.drift])

    @cached_property
    def trend(self) -> TrendFit:
        if len(self.sites) <= _EXACT_TREND_SITES:
            return DenseSystem(self.model, self.sites).trend
        columns = np.column_stack([self.sites.values, self.sites.drift])
        white = np.vstack([(columns[rows] - past.apply(columns)) / sd[:, None] for rows, past, sd in self._whitening()])
        return least_squares(white[:, 1:], white[:, 0])[0]

    def _whitening(self) -> Iterator[tuple[np.ndarray, Solution, np.ndarray]]:
        """Vecchia's: sites, as kriged from their nearest predecessors in a fixed random order, with the errors' sd."""
        sites, ranks = self.sites, np.random.default_rng(0).permutation(len(self.sites))
        # Among all sites alike, whatever groups the search for predictions keeps.
        search, terms = NeighbourSearch.labelled(self.search, ranks), int(is_unbounded(self.model))

        def whiten(part: slice) -> tuple[np.ndarray, Solution, np.ndarray]:
            rows = search.order[part]
            later = np.stack([ranks[rows], np.full(len(rows), np.inf)])
            found = search.nearest(sites.points[:, rows], _PREDECESSORS, barred=later)
            solution = self._solve(sites.points[:, rows], sites.drift[rows, :terms], found, POINT)
            variance = np.where(found.counts > 0, self._observed_variance(rows, solution.explained), self.scales[0])
            return rows, solution, np.sqrt(variance)

        return map_on_threads(whiten, slices(len(sites), _SITES_PER_TASK))

    def _trend_weights(self, drift: np.ndarray) -> np.ndarray:
        """The weights that give the trend of all samples at each row of `drift`."""
        if len(self.sites) <= _EXACT_TREND_SITES:
            return DenseSystem(self.model, self.sites).trend_weights(drift)
        weighted = np.zeros(self.sites.drift.shape)  # the precision matrix times the drift
        for rows, past, sd in self._whitening():
            scaled = (self.sites.drift[rows] - past.apply(self.sites.drift)) / sd[:, None] ** 2
            weighted[rows] += scaled
            np.subtract.at(weighted, past.neighbours.indices, past.weights[:, :, None] * scaled[:, None, :])
        return drift @ self.trend.covariance @ weighted.T

    def _observed_variance(self, rows: np.ndarray, explained: np.ndarray) -> np.ndarray:
        """The error variance of predicting sites' values, their own noise included."""
        variable = self.sites.points[VARIABLE, rows].astype(np.intp)
        unshared = nuggets(self.model)[variable] * (1 - self.sites.points[SHARE, rows])
        variance = own_variances(self.model)[variable] - unshared + self.sites.noise[rows] - explained
        return np.maximum(variance, 1e-15 * self.scales[variable])

    def _solve(self, points: np.ndarray, drift: np.ndarray, found: Neighbours, support: np.ndarray) -> Solution:
        return solve(self.model, self.sites.points, self.sites.noise, self.sites.drift, points, drift, found, support)

    def solutions(
        self,
        search: NeighbourSearch,
        points: np.ndarray,
        drift: np.ndarray,
        support: np.ndarray = POINT,
        barred: np.ndarray | None = None,
    ) -> Iterator[tuple[slice, Solution]]:
        for part, found in search.batches(points, self.neighbourhood, barred):
            solution = self._solve(points[:, part], drift[part, : self._local_terms], found, support)
            if solution.redundant:
                notify("Some samples were too close to others for a model without a nugget to tell them apart.")
            yield part, solution

    def _estimate(self, solutions: Iterator[tuple[slice, Solution]], drift: np.ndarray) -> tuple[np.ndarray, ...]:
        mean, explained = np.einsum("tp,p->t", drift, self._coefficients), np.empty(len(drift))
        for part, solution in solutions:
            sums, explains = solution.apply(self._columns), solution.explained
            if self.borrows_trend:
                # What the weights do not reproduce comes from the global trend, and so does its uncertainty.
                gaps = drift[part] - sums[:, 1:]
                explains = explains - np.einsum("tp,tp->t", gaps @ self.trend.covariance, gaps)
            empty = np.where(solution.neighbours.counts == 0, np.nan, 0.0)
            mean[part] += sums[:, 0] + empty
            explained[part] = explains + empty
        return mean, explained

    def predict(
        self, points: np.ndarray, drift: np.ndarray, variance: bool = True, support: np.ndarray = POINT
    ) -> Estimate:
        mean, explained = self._estimate(self.solutions(self.search, points, drift, support), drift)
        return Estimate(mean, self._error_variance(points, support, explained) if variance else None)

    def weights(self, points: np.ndarray, drift: np.ndarray) -> np.ndarray:
        weights = np.zeros((points.shape[1], len(self.sites)))
        for part, solution in self.solutions(self.search, points, drift):
            rows = np.arange(part.start, part.stop)[:, None]
            np.add.at(weights, (rows, solution.neighbours.indices), solution.weights)
            weights[part][solution.neighbours.counts == 0] = np.nan
        if self.borrows_trend and np.nanmax(np.abs(gaps := drift - weights @ self.sites.drift), initial=0) > 1e-9:
            weights += self._trend_weights(gaps)
        return weights

    def hold_out(self, folds: np.ndarray, rows: np.ndarray | None = None) -> Estimate:
        """As in `System`; with `rows`, for those sites alone."""
        sites, search = self.sites, self.search.labelled(folds)
        order = search.order if rows is None else rows

        def predict(part: slice) -> np.ndarray:
            own, drift = order[part], sites.drift[order[part]]
            solutions = self.solutions(search, sites.points[:, own], drift, barred=same_label(folds[own]))
            mean, explained = self._estimate(solutions, drift)
            return np.stack([mean, self._observed_variance(own, explained)])

        results = np.full((2, len(sites)), np.nan)
        results[:, order] = np.hstack(list(map_on_threads(predict, slices(len(order), _SITES_PER_TASK))))
        return Estimate(*results)
