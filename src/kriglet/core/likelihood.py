"""The restricted likelihood of a variogram, with its analytic derivatives."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from kriglet.core.parameters import NUGGET, Parameters, Term, packed
from kriglet.core.system import NearlySingular
from kriglet.kernels.covariance import TABULATED
from kriglet.kernels.slopes import log_slope
from kriglet.models.packed import as_points, covariance_between

_STEP = 1e-5


class Response(NamedTuple):
    """Values and their known error variances, in units of their spread."""

    values: np.ndarray
    noise: np.ndarray
    profiled: bool
    """Whether no variance is known outright, so that the best common factor of all sills is taken."""


class Evaluation(NamedTuple):
    deviance: float
    """Minus twice the restricted log-likelihood, but for a constant."""
    factor: float
    """What the sills are to be multiplied by."""
    derivatives: Callable[[], tuple[np.ndarray, np.ndarray]]
    """Gives the deviance's gradient, and a positive semi-definite estimate of its Hessian."""


class Likelihood(ABC):
    """The geometry of a set of samples, ready for any values and any model."""

    rows: np.ndarray
    """The samples whose values a `Response` holds."""
    counted: np.ndarray
    """Those among them whose densities are multiplied; the others only condition."""
    freedom: int

    @abstractmethod
    def evaluate(self, parameters: Parameters, response: Response) -> Evaluation:
        """Raises NearlySingular if the model is."""

    def _deviance(self, log_determinant: float, squares: float, profiled: bool) -> tuple[float, float]:
        if not (squares > 0 and math.isfinite(log_determinant)):
            raise NearlySingular
        factor = squares / self.freedom if profiled else 1.0
        return log_determinant + self.freedom * math.log(factor) + squares / factor, factor


class ExactLikelihood(Likelihood):
    def __init__(self, coords: np.ndarray, drift: np.ndarray) -> None:
        self.rows = self.counted = np.arange(len(coords))
        self.freedom = len(coords) - drift.shape[1]
        self._points, self._drift = as_points(coords, share=0.0), drift
        self._separations = self._points[:3, :, None] - self._points[:3, None, :]
        self._distances = np.sqrt(np.einsum("kij,kij->ij", self._separations, self._separations))

    def _covariance(self, term: Term) -> np.ndarray:
        return covariance_between(packed((term,)), self._points, self._points)

    def evaluate(self, parameters: Parameters, response: Response) -> Evaluation:
        size, covariances = len(self.rows), [self._covariance(term) for term in parameters.terms]
        matrix = np.zeros((size, size))
        for covariance in covariances:
            matrix += covariance
        matrix.flat[:: size + 1] += response.noise + parameters.nugget
        if not all(term.family.has_sill for term in parameters.terms):
            # Contrasts ignore g1' + 1g'. Centred, plus a constant, the matrix is positive definite.
            shifts = 0.5 * (matrix.mean() + np.ptp(matrix)) - matrix.mean(axis=0)
            matrix += shifts + shifts[:, None]
        root, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise NearlySingular
        # The last column of the QR decomposition holds the whitened residuals.
        white = blas.dtrsm(1.0, root, np.column_stack([self._drift, response.values]), lower=True)
        reflections, scalars = lapack.dgeqrf(white)[:2]
        lengths = reflections.diagonal()
        log_determinant = 2 * float(np.log(root.diagonal()).sum() + np.log(np.abs(lengths[:-1])).sum())
        deviance, factor = self._deviance(log_determinant, float(lengths[-1]) ** 2, response.profiled)

        def derivatives() -> tuple[np.ndarray, np.ndarray]:
            solved = blas.dtrsm(1.0, root, lapack.dorgqr(reflections, scalars)[0], lower=True, trans_a=True)
            dual, trend = solved[:, -1] * (lengths[-1] / math.sqrt(factor)), solved[:, :-1]
            # One triangle of the matrix that takes values to dual weights; the other holds zeros.
            precision = lapack.dpotri(root, lower=True)[0]
            if trend.shape[1]:
                precision = blas.dsyrk(-1.0, trend, 1.0, precision, lower=True, overwrite_c=True)
            traces, moves = np.empty(len(parameters.free)), np.empty((len(parameters.free), size))
            diagonal = precision.diagonal()
            for row, change in self._changes(parameters, covariances):
                traces[row] = 2 * np.vdot(precision.T, change) - diagonal @ change.diagonal()
                moves[row] = change @ dual
            if NUGGET in parameters.free:
                row = parameters.free.index(NUGGET)
                traces[row], moves[row] = parameters.nugget * diagonal.sum(), parameters.nugget * dual
            gains = moves @ dual
            information = moves @ blas.dsymm(1.0, precision, moves.T, lower=True)  # the "average information"
            return traces - gains, information - response.profiled * gains[:, None] * (gains / self.freedom)

        return Evaluation(deviance, factor, derivatives)

    def _changes(self, parameters: Parameters, covariances: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """The derivative of the covariance matrix by each free parameter of a structure, with its position."""
        for index, (term, covariance) in enumerate(zip(parameters.terms, covariances, strict=True)):
            rows = {name: row for row, (name, owner) in enumerate(parameters.free) if owner == index}
            if "sill" in rows:
                yield rows.pop("sill"), covariance
            if "shape" in rows:
                yield rows.pop("shape"), self._differenced(term, "shape")
            if rows:
                yield from self._changes_of_distance(term, covariance, rows)

    def _changes_of_distance(
        self, term: Term, covariance: np.ndarray, rows: dict[str, int]
    ) -> Iterator[tuple[int, np.ndarray]]:
        if term.isotropic and rows.keys() == {"range"}:
            yield rows["range"], self._by_range(term, self._distances, covariance)
            return
        (east, north, up), sine, cosine = self._separations, math.sin(term.azimuth), math.cos(term.azimuth)
        along, across = east * sine + north * cosine, east * (cosine / term.ratio) - north * (sine / term.ratio)
        squares = {"ratio": across * across, "vertical_ratio": (up / term.vertical_ratio) ** 2}
        square = along * along + squares["ratio"] + squares["vertical_ratio"]
        by_range = self._by_range(term, np.sqrt(square), covariance)
        per_square = by_range / (square + 1e-300)
        for name, row in rows.items():
            if name == "azimuth":
                yield row, per_square * along * across * (1 / term.ratio - term.ratio)
            else:
                yield row, by_range if name == "range" else per_square * squares[name]

    def _by_range(self, term: Term, distances: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        code = term.unit.kernel_form()[0]
        if code == TABULATED:
            return self._differenced(term, "range")
        return log_slope(code, term.shape, distances / term.scale, covariance / term.sill) * -term.sill

    def _differenced(self, term: Term, name: str) -> np.ndarray:
        """For what has no closed form: a Bessel function's derivatives, and the practical range's by the shape."""
        model = Parameters(0.0, (term,), ((name, 0),))
        above, below = (self._covariance(model.at(model.point() + step).terms[0]) for step in (_STEP, -_STEP))
        return (above - below) / (2 * _STEP)
