"""Kriging from all samples: one factorisation, then two products for each target."""

import threading
from typing import Any

import numpy as np
from scipy.linalg import lapack

from kriglet import limits
from kriglet.core import far_field
from kriglet.core.sites import Sites
from kriglet.core.system import LEAST_VARIANCE, Estimate, NearlySingular, System, TrendFit, least_squares
from kriglet.errors import KrigletError
from kriglet.kernels.covariance import POINT_ROWS, VARIABLE, PackedModel
from kriglet.kernels.dense import SERIES_ORDER, project_targets
from kriglet.kernels.lanes import padded, work_array
from kriglet.models.packed import POINT, covariance_between, is_unbounded

_NO_WHITENER, _NO_BOX = np.empty((0, 0)), np.zeros(4)
_TARGETS_AT_ONCE = 720
_SHORTCUT_SITES, _SHORTCUT_TARGETS = 400, 300
_PROBE_ERROR = 2e-9  # of the sill, to keep all targets within 1e-8
_INVERTING = threading.Lock()


class DenseSystem(System):
    def __init__(self, model: PackedModel, sites: Sites) -> None:
        super().__init__(model, sites)
        if len(sites) > limits.DENSE_SAMPLES:
            raise KrigletError(
                f"{len(sites):,} locations are too many for one kriging system (the limit is "
                f'{limits.DENSE_SAMPLES:,}). Use neighbourhood="auto" or a Neighbourhood.'
            )
        matrix = np.ascontiguousarray(covariance_between(model, sites.points, sites.points))
        matrix.flat[:: len(sites) + 1] += sites.noise
        self.shifts = np.zeros(len(sites))
        if is_unbounded(model):
            # Weights that sum to 1 ignore g1' + 1g'. Centred, plus a constant, the matrix is positive definite.
            self.shifts = 0.5 * (matrix.mean() + self.scales[0]) - matrix.mean(axis=0)
            matrix += self.shifts
            matrix += self.shifts[:, None]
        diagonal = matrix.diagonal().copy()
        # LAPACK sees the transpose, in place: its upper triangle is our lower one.
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if failed:
            raise NearlySingular
        self.whitener = lapack.dtrtri(factor, overwrite_c=True)[0].T
        self._inverse: np.ndarray | None = None
        self._precisions = np.einsum("ij,ij->j", self.whitener, self.whitener)
        if not (self._precisions * diagonal).max() < 1 / LEAST_VARIANCE:
            raise NearlySingular

        # Removing a rough trend first keeps a large mean from costing digits.
        rough = np.linalg.lstsq(sites.drift, sites.values)[0]
        white = self.whitener @ (sites.values - sites.drift @ rough)
        fit, q, self.drift_whitener = least_squares(self.whitener @ sites.drift, white)
        self._trend = TrendFit(rough + fit.coefficients, fit.covariance)
        # Row 0 holds the dual weights; the others take covariances to the drift that simple kriging reproduces.
        self.projections = np.vstack([white - q @ (white @ q), q.T]) @ self.whitener

    @property
    def trend(self) -> TrendFit:
        return self._trend

    def predict(
        self, points: np.ndarray, drift: np.ndarray, variance: bool = True, support: np.ndarray = POINT
    ) -> Estimate:
        products = self._project(points, variance, support)
        mean = products[0] + np.einsum("tp,p->t", drift, self._trend.coefficients)
        if not variance:
            return Estimate(mean, None)
        gaps = np.dot(self.drift_whitener.T, drift.T) - products[1:-1]
        explained = products[-1] - np.einsum("pt,pt->t", gaps, gaps)
        return Estimate(mean, self._error_variance(points, support, explained))

    def _project(self, points: np.ndarray, variance: bool, support: np.ndarray) -> np.ndarray:
        """The projections of each target's covariances and, with `variance`, their whitened square."""
        if not variance or len(self.sites) < _SHORTCUT_SITES or points.shape[1] < _SHORTCUT_TARGETS:
            return self._project_plainly(points, variance, support)
        products = np.empty((len(self.projections) + 1, points.shape[1]))
        for patch in far_field.patches(self.model, self.sites.points, points, support):
            own = points.take(patch.members, axis=1)
            found = None if patch.near is None else self._project_patch(own, support, patch)
            products[:, patch.members] = self._project_plainly(own, True, support) if found is None else found
        return products

    def _project_plainly(self, points: np.ndarray, variance: bool, support: np.ndarray) -> np.ndarray:
        projections, whitener = (self.projections, self.whitener) if variance else (self.projections[:1], _NO_WHITENER)
        return _products(self.model, self.sites.points, self.shifts, projections, whitener, points, support)

    def _project_patch(self, points: np.ndarray, support: np.ndarray, patch: far_field.Patch) -> np.ndarray | None:
        """The products by the far-field shortcut, or None where it cannot keep its error bound."""
        scale = self.scales[int(points[VARIABLE, 0])]
        is_near, series = np.asarray(patch.near), np.empty((len(self.sites), 0))
        if patch.needs_series:
            stakes = np.maximum(1 / self.scales.min(), np.abs(self.projections[0]) / np.sqrt(scale))
            is_near, series = far_field.far_series(self.model, self.sites.points, points[:, 0], support, patch, stakes)
            series[:, 0] += self.shifts * ~is_near
        near = np.flatnonzero(is_near)
        try:
            root = far_field.root_of_form(self.whitener, self._precision(), near, series)
        except np.linalg.LinAlgError:
            return None
        projections = np.hstack([self.projections[:, near], self.projections @ series])
        degrees = far_field.DEGREES if patch.needs_series else far_field.NO_DEGREES
        samples = self.sites.points.take(near, axis=1)
        products = _products(
            self.model, samples, self.shifts[near], projections, root, points, support, degrees, patch.box
        )

        # A series errs most at the patch's rim, so the check takes the outermost targets and some from within.
        sides = np.stack([points[0], points[1], points[0] + points[1], points[0] - points[1]])
        probes = np.r_[sides.argmin(axis=1), sides.argmax(axis=1), np.linspace(0, len(sides[0]) - 1, 8).astype(int)]
        errors = np.abs(products[:, probes] - self._project_plainly(points[:, probes], True, support))
        return products if max(errors[:-1].max() / np.sqrt(scale), errors[-1].max() / scale) <= _PROBE_ERROR else None

    def _precision(self) -> np.ndarray:
        with _INVERTING:  # by one thread, for all
            if self._inverse is None:
                lower = lapack.dlauum(self.whitener, lower=True)[0]
                lower += np.tril(lower, -1).T
                self._inverse = lower.T
        return self._inverse

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inverse": None}

    def weights(self, points: np.ndarray, drift: np.ndarray) -> np.ndarray:
        covariances = covariance_between(self.model, points, self.sites.points) + self.shifts
        simple = covariances @ self.whitener.T @ self.whitener
        return simple + self.trend_weights(drift - simple @ self.sites.drift)

    def trend_weights(self, drift: np.ndarray) -> np.ndarray:
        """The weights that give the generalised least squares trend at each row of `drift`."""
        return drift @ self.drift_whitener @ self.projections[1:]

    def hold_out(self, folds: np.ndarray) -> Estimate:
        # With B from the inverse kriging matrix, a fold's errors are B_ff⁻¹ (B z)_f, and their covariance is B_ff⁻¹.
        dual, drift_part = self.projections[0], self.projections[1:]
        diagonal = self._precisions - np.einsum("pi,pi->i", drift_part, drift_part)
        floor = 1e-9 * self._precisions  # below it, the fold holds all that is known of some trend term
        variance = 1 / np.where(diagonal > floor, diagonal, np.nan)
        errors = dual * variance
        for fold in np.flatnonzero(np.bincount(folds) > 1):
            members = np.flatnonzero(folds == fold)
            white, trend = self.whitener[members[0] :, members], drift_part[:, members]
            factor, failed = lapack.dpotrf(white.T @ white - trend.T @ trend)
            if failed or (factor.diagonal() ** 2 <= floor[members]).any():
                errors[members] = variance[members] = np.nan
                continue
            root = lapack.dtrtri(factor)[0]
            errors[members], variance[members] = root @ (dual[members] @ root), np.einsum("ij,ij->i", root, root)
        return Estimate(self.sites.values - errors, variance)


def _products(
    model: PackedModel,
    samples: np.ndarray,
    shifts: np.ndarray,
    projections: np.ndarray,
    whitener: np.ndarray,
    points: np.ndarray,
    support: np.ndarray,
    degrees: np.ndarray = far_field.NO_DEGREES,
    box: np.ndarray = _NO_BOX,
) -> np.ndarray:
    count = points.shape[1]
    width = min(_TARGETS_AT_ONCE, max(padded(count), 8))
    out = work_array(len(projections) + 1, padded(count))
    project_targets(
        model,
        samples,
        shifts,
        np.ascontiguousarray(projections),
        whitener,
        np.ascontiguousarray(points),
        support,
        degrees,
        box,
        work_array(2 * SERIES_ORDER if len(degrees) else 0, width),
        work_array(POINT_ROWS, width),
        work_array(max(len(whitener), 1), width),
        np.zeros(3, np.int32),
        out,
    )
    return out[:, :count]
