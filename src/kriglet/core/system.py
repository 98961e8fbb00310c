"""What kriging from all samples and kriging from neighbourhoods have in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import linalg

from kriglet.core.sites import Sites
from kriglet.kernels.covariance import VARIABLE, PackedModel
from kriglet.models.packed import POINT, as_points, covariance_between, is_unbounded, own_variances

_ROUNDING = 1e-10
LEAST_VARIANCE = 1e-11
"""A system is too near singular once the other samples fix one of them to within this share of its variance."""


class NearlySingular(Exception):
    """The covariance matrix needs a nugget before it can be trusted."""


class Estimate(NamedTuple):
    """Means and error variances; NaN where there is no answer."""

    mean: np.ndarray
    variance: np.ndarray | None


class TrendFit(NamedTuple):
    coefficients: np.ndarray
    covariance: np.ndarray


def least_squares(white_drift: np.ndarray, white_values: np.ndarray) -> tuple[TrendFit, np.ndarray, np.ndarray]:
    """The fit to whitened columns, with Q and the inverse of R from their QR decomposition."""
    q, r = np.linalg.qr(white_drift)
    inverse = linalg.solve_triangular(r, np.eye(len(r)), check_finite=False) if len(r) else r
    return TrendFit(inverse @ (white_values @ q), inverse @ inverse.T), q, inverse


def variance_scales(model: PackedModel, extent: float) -> np.ndarray:
    """For each variable, the size of variance that rounding errors and added nuggets are measured against."""
    if not is_unbounded(model):
        return own_variances(model)
    ends = as_points(np.array([[0.0], [extent or 1.0]]))
    return -np.diff(covariance_between(model, ends[:, :1], ends)[0])


class System(ABC):
    """Generalised least squares on the drift columns, plus the best linear estimate of what they leave."""

    def __init__(self, model: PackedModel, sites: Sites) -> None:
        self.model, self.sites = model, sites
        self.scales = variance_scales(model, float(np.linalg.norm(np.ptp(sites.points[:3], axis=1))))

    @property
    @abstractmethod
    def trend(self) -> TrendFit:
        """The generalised least squares fit of the drift to all samples."""

    @abstractmethod
    def predict(
        self, points: np.ndarray, drift: np.ndarray, variance: bool = True, support: np.ndarray = POINT
    ) -> Estimate:
        """Krige at five-row `points` with (m, p) `drift`. Targets that follow each other should lie close."""

    @abstractmethod
    def weights(self, points: np.ndarray, drift: np.ndarray) -> np.ndarray:
        """The (m, sites) weights whose product with the sites' values is the prediction."""

    @abstractmethod
    def hold_out(self, folds: np.ndarray) -> Estimate:
        """Each site's value as predicted without its fold (a whole number), and the variance of the difference."""

    def _error_variance(self, points: np.ndarray, support: np.ndarray, explained: np.ndarray) -> np.ndarray:
        variable = points[VARIABLE].astype(np.intp) if self.model.variables > 1 else 0
        variance = own_variances(self.model, support)[variable] - explained
        variance[variance < _ROUNDING * self.scales[variable]] = 0.0
        return variance
