"""From rows of samples to the sites that enter a kriging system."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kriglet.kernels.covariance import PackedModel
from kriglet.models.packed import as_points, nuggets


def group_rows(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct columns of a (k, n) array in sorted order. Also returns one member of each group."""
    order = np.lexsort(columns[::-1])
    ranked = columns[:, order]
    is_first = np.append(True, (ranked[:, 1:] != ranked[:, :-1]).any(axis=0))
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(is_first) - 1
    return groups, order[is_first]


@dataclass(frozen=True)
class Observations:
    """Samples as the numerical methods see them, a row each."""

    coords: np.ndarray
    """(n, d), d from 1 to 3."""
    values: np.ndarray
    drift: np.ndarray
    """(n, p), of full rank. If the mean is unknown, the constant comes first."""
    error_variance: np.ndarray
    variable: np.ndarray | None = field(default=None)
    """For cokriging, the index of each row's variable."""

    @cached_property
    def locations(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's location, numbered so that row order plays no part, and one row of each location."""
        return group_rows(self.coords.T if self.variable is None else np.vstack([self.variable, self.coords.T]))

    @cached_property
    def extent(self) -> float:
        """The diagonal of the bounding box."""
        return float(np.linalg.norm(np.ptp(self.coords, axis=0)))

    def residuals(self) -> np.ndarray:
        """The values minus their ordinary least squares trend."""
        return self.values - self.drift @ np.linalg.lstsq(self.drift, self.values)[0]


@dataclass(frozen=True)
class Sites:
    """Replicates merged into their weighted mean, which kriges exactly as they would."""

    points: np.ndarray
    values: np.ndarray
    drift: np.ndarray
    noise: np.ndarray
    """Variance on the diagonal, beyond the share of the nugget that the point carries."""
    location: np.ndarray
    site_of_row: np.ndarray
    weight_of_row: np.ndarray
    excess_of_row: np.ndarray
    """How much more a row varies than its site's mean."""

    def __len__(self) -> int:
        return len(self.values)


def merge_replicates(observations: Observations, model: PackedModel) -> Sites:
    location, first = observations.locations
    variable = np.zeros(len(location), np.intp) if observations.variable is None else observations.variable
    nugget = nuggets(model)[variable]
    variance, site = nugget + observations.error_variance, location
    if len(first) < len(location) and observations.drift.shape[1] and variance.all():
        # Replicates with different covariates say something about the trend, so they stay apart.
        site, first = group_rows(np.vstack([location, observations.drift.T]))

    def total(column: np.ndarray) -> np.ndarray:
        return np.bincount(site, column)

    # Replicates without any noise outweigh all others.
    has_exact = total(variance == 0)[site] > 0
    precision = np.where(has_exact, variance == 0, 1 / np.where(has_exact, 1.0, variance))
    weight = precision / total(precision)[site]
    merged_variance = total(weight**2 * variance)
    alone = np.bincount(location[first])[location[first]] == 1
    share = np.where(alone, 1 / np.bincount(site), 0.0)
    drift = np.empty((len(first), observations.drift.shape[1]))
    for index, column in enumerate(observations.drift.T):
        drift[:, index] = total(weight * column)
    return Sites(
        points=as_points(observations.coords[first], variable[first], share),
        values=total(weight * observations.values),
        drift=drift,
        noise=np.maximum(merged_variance - share * nugget[first], 0.0),
        location=location[first],
        site_of_row=site,
        weight_of_row=weight,
        excess_of_row=variance - merged_variance[site],
    )
