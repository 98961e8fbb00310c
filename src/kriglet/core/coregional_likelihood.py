"""Fitting a linear model of coregionalisation by restricted maximum likelihood.

Each matrix of sills is the product of a triangle with its transpose, and so is valid at every step of the search. The
samples are taken in compact blocks, treated as independent given the means, so that the cost is bounded.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, spatial
from scipy.linalg import lapack

from kriglet.core.cross_empirical import Variable, joint_extent
from kriglet.core.neighbours import compact_order
from kriglet.core.sites import group_rows
from kriglet.models.coregionalisation import Coregionalisation
from kriglet.models.packed import as_points, covariance_between
from kriglet.models.variogram import Nugget, Structure

_IN_A_BLOCK = 130
_MOST_BLOCKS = 16
_SECONDARY_PER_PRIMARY = 4
_LEAST_NUGGET = 1e-4
"""Of a variable's variance. Without it, the likelihood of two proportional variables has no maximum."""
_RANGE_BOUNDS = (1e-4, 10.0)
_RANGE_PRIOR_SD = 2.0
_STEP = 1e-6


class _Block(NamedTuple):
    points: np.ndarray
    indicators: np.ndarray
    """(n, k): which variable each value belongs to."""
    values: np.ndarray
    shared_nugget: np.ndarray


class JointLikelihood:
    """The samples, standardised. Lengths are in units of the first variable's extent."""

    def __init__(self, variables: Sequence[Variable], error_variance: float) -> None:
        self.length, origin = joint_extent(variables[:1]), variables[0].coords.min(axis=0)
        self.spreads = np.array([each.values.std() for each in variables])
        self._error = round(error_variance / self.spreads[0] ** 2, 9)
        # Rounded, so that the search takes the very same steps in any units.
        self._blocks = _blocks(
            [
                Variable(((coords - origin) / self.length).round(7), (values - values.mean()) / spread)
                for (coords, values), spread in zip(variables, self.spreads, strict=True)
            ]
        )

    def fit(
        self, names: Sequence[str], structures: Sequence[Structure], fit_ranges: bool
    ) -> tuple[float, Coregionalisation]:
        """The least loss, and its model. The search starts from the ranges of `structures`."""
        count, size = len(names), len(structures) + 1
        ranges = np.log([structure.range / self.length for structure in structures]).round(9)
        lower, own = np.tril_indices(count), np.arange(count)

        def roots_at(point: np.ndarray) -> np.ndarray:
            roots = np.zeros((size, count, count))
            roots[:, *lower] = point[len(ranges) :].reshape(size, -1)
            return roots

        def sills_of(roots: np.ndarray) -> np.ndarray:
            sills = roots @ roots.transpose(0, 2, 1)
            sills[-1, own, own] += _LEAST_NUGGET
            return sills

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            roots, logs = roots_at(point), point[: len(ranges)]
            value, by_range, by_sill = self._loss(structures, np.exp(logs), sills_of(roots))
            by_root = 2 * by_sill @ roots
            # Weak priors: no matrix is singular, which would overstate what one variable tells of another.
            value += np.sum((logs - ranges) ** 2) / _RANGE_PRIOR_SD**2 - np.log(roots[:, own, own]).sum()
            by_root[:, own, own] -= 1 / roots[:, own, own]
            by_range += 2 * (logs - ranges) / _RANGE_PRIOR_SD**2
            return value, np.append(by_range, by_root[:, *lower])

        diagonal = np.tile(lower[0] == lower[1], size)
        bounds = [np.log(_RANGE_BOUNDS) if fit_ranges else (held, held) for held in ranges]
        bounds += [(1e-3, 30.0) if on else (-30.0, 30.0) for on in diagonal]
        start, options = np.append(ranges, diagonal / np.sqrt(size)), {"ftol": 1e-5, "maxiter": 200, "maxcor": 30}
        best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        *sills, nugget = sills_of(roots_at(best.x)) * np.outer(self.spreads, self.spreads)
        if fit_ranges:
            structures = [
                s.changed({"range": self.length * np.exp(r)}) for s, r in zip(structures, best.x, strict=False)
            ]
        return float(best.fun), Coregionalisation(names, structures, sills, nugget)

    def _loss(
        self, structures: Sequence[Structure], ranges: np.ndarray, sills: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Minus twice the restricted log-likelihood, and its slopes in the log ranges and in the sills."""
        models = [
            [s.changed({"range": length * stretch}).packed() for stretch in (1.0, 1 + _STEP)]
            for s, length in zip(structures, ranges, strict=True)
        ]
        value, information, weighted, solved = 0.0, np.zeros(sills.shape[1:]), np.zeros(sills.shape[1]), []
        for points, indicators, values, shared_nugget in self._blocks:
            shapes = [*(covariance_between(model, points, points) for model, _ in models), shared_nugget]
            levels = [indicators @ matrix @ indicators.T for matrix in sills]
            covariance = sum(level * shape for level, shape in zip(levels, shapes, strict=True))
            factor = lapack.dpotrf(covariance + np.diag(self._error * indicators[:, 0] * shared_nugget.diagonal()))[0]
            root = lapack.dtrtri(factor)[0]
            inverse = root @ root.T
            value += 2 * np.log(factor.diagonal()).sum()
            information += indicators.T @ inverse @ indicators
            weighted += values @ inverse @ indicators
            solved.append((shapes, levels, inverse))
        uncertainty = np.linalg.inv(information)
        value += np.linalg.slogdet(information)[1]
        by_range, by_sill = np.zeros(len(ranges)), np.zeros(sills.shape)
        for (points, indicators, values, _), (shapes, levels, inverse) in zip(self._blocks, solved, strict=True):
            residuals, to_means = values - indicators @ uncertainty @ weighted, inverse @ indicators
            dual = inverse @ residuals
            value += residuals @ dual
            slope = inverse - to_means @ uncertainty @ to_means.T - np.outer(dual, dual)
            by_sill += [indicators.T @ (slope * shape) @ indicators for shape in shapes]
            for index, (_, longer) in enumerate(models):
                change = covariance_between(longer, points, points) - shapes[index]
                by_range[index] += np.vdot(slope * levels[index], change) / _STEP
        return value, by_range, by_sill


def _blocks(variables: Sequence[Variable]) -> list[_Block]:
    """Each variable's mean at its locations, in blocks of whole locations."""
    columns, primary = [], None
    for index, (coords, values) in enumerate(variables):
        location, first = group_rows(coords.T)
        repeats, kept = np.bincount(location), np.arange(len(first))
        if primary is None:
            primary = coords[first]
        elif len(first) > _SECONDARY_PER_PRIMARY * len(primary):  # those near the primary samples show the relation
            kept = np.unique(spatial.KDTree(coords[first]).query(primary, _SECONDARY_PER_PRIMARY)[1])
        means = (np.bincount(location, values) / repeats).round(6)
        columns.append((coords[first][kept], np.full(len(kept), index), means[kept], 1 / repeats[kept]))
    coords, variable, values, share = map(np.concatenate, zip(*columns, strict=True))
    location, first = group_rows(coords.T)
    count = 2 ** max(round(np.log2(len(values) / _IN_A_BLOCK)), 0)
    leaf = -(-len(first) // count)
    block = (np.argsort(compact_order(coords[first].T, leaf)) // leaf)[location]
    chosen = np.random.default_rng(0).permutation(block.max() + 1)
    # However few its samples, every variable must be in some block.
    needed = [chosen[np.isin(chosen, block[variable == index])][:2] for index in range(len(variables))]
    blocks = []
    for rows in (block == label for label in np.unique(np.concatenate([chosen[:_MOST_BLOCKS], *needed]))):
        points, indicators = as_points(coords[rows], 0, share[rows]), np.eye(len(variables))[variable[rows]]
        blocks.append(
            _Block(points, indicators, values[rows], covariance_between(Nugget(1.0).packed(), points, points))
        )
    return blocks
