"""The predictive distribution: the one place where means and variances become numbers in the data's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from kriglet.core.moments import REACH, back_transformed, density, quadrature
from kriglet.models.transforms import Transform


def answered(gaps: dict[str, np.ndarray], count: int) -> np.ndarray:
    """Which of `count` targets no reason in `gaps` hits."""
    return ~np.any([np.zeros(count, bool), *gaps.values()], axis=0)


@dataclass(frozen=True)
class Predictive:
    """Normal on the scale of `transform`, or else Student's t with `freedom`, for each target. NaN marks no answer."""

    mean: np.ndarray
    variance: np.ndarray | None = None
    """The square of the distribution's scale; None if it was not asked for, or the method has none."""
    transform: Transform | None = None
    freedom: float = math.inf
    layers: dict[str, np.ndarray] = field(default_factory=dict)
    """Further variables, such as the trend."""
    gaps: dict[str, np.ndarray] = field(default_factory=dict)
    """For each reason why targets have no answer, a mask of them."""

    @classmethod
    def joined(cls, parts: Sequence["Predictive"]) -> "Predictive":
        """The targets of one model's `parts`, one after another."""
        first, reasons = parts[0], dict.fromkeys(reason for part in parts for reason in part.gaps)
        return replace(
            first,
            mean=np.concatenate([part.mean for part in parts]),
            variance=None if first.variance is None else np.concatenate([part.variance for part in parts]),
            layers={name: np.concatenate([part.layers[name] for part in parts]) for name in first.layers},
            gaps={
                reason: np.concatenate([part.gaps.get(reason, np.zeros(len(part.mean), bool)) for part in parts])
                for reason in reasons
            },
        )

    def spread(self, positions: np.ndarray, gaps: dict[str, np.ndarray]) -> "Predictive":
        """These targets at `positions` among others, which have no answer for the reasons in `gaps`."""
        length = len(next(iter(gaps.values()))) if gaps else len(positions)

        def placed(values: np.ndarray, blank: float | bool) -> np.ndarray:
            whole = np.full(length, blank)
            whole[positions] = values
            return whole

        return replace(
            self,
            mean=placed(self.mean, np.nan),
            variance=None if self.variance is None else placed(self.variance, np.nan),
            layers={name: placed(values, np.nan) for name, values in self.layers.items()},
            gaps=gaps | {reason: placed(hit, False) for reason, hit in self.gaps.items()},
        )

    def widened(self, variance: np.ndarray | float) -> "Predictive":
        """With independent noise added, on the scale of the transform."""
        return self if self.variance is None else replace(self, variance=self.variance + variance)

    @cached_property
    def scale(self) -> np.ndarray:
        if self.variance is None:
            raise ValueError("This prediction was made without its variance.")
        return np.sqrt(self.variance)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.transform
        return back_transformed(self.transform, self.mean, self.scale)

    @property
    def prediction(self) -> np.ndarray:
        """The mean in the data's units. Under a transform, it needs the variance."""
        return self._moments[0] if self.transform else self.mean

    @property
    def sd(self) -> np.ndarray:
        """The standard deviation in the data's units; for Student's t, the usual standard error."""
        return self._moments[1] if self.transform else self.scale

    def _in_units(self, latent: np.ndarray) -> np.ndarray:
        return self.transform.inverse(latent) if self.transform else latent

    def _below(self, standard: np.ndarray) -> np.ndarray:
        return special.ndtr(standard) if self.freedom == math.inf else special.stdtr(self.freedom, standard)

    def quantile(self, level: float) -> np.ndarray:
        standard = special.ndtri(level) if self.freedom == math.inf else special.stdtrit(self.freedom, level)
        return self._in_units(self.mean + standard * self.scale)

    def standardised(self, values: np.ndarray | float) -> np.ndarray:
        """By how many of its scales the distribution's centre lies above `values`, on the scale of the transform."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return (self.mean - (self.transform.forward(values) if self.transform else values)) / self.scale

    def exceedance(self, threshold: float) -> np.ndarray:
        """The probability of a value above `threshold`."""
        standard = self.standardised(threshold)
        # On a sample that equals the threshold, rounding must not decide.
        certain = np.flatnonzero(self.scale == 0)
        equal = np.isclose(self._in_units(self.mean[certain]), threshold, rtol=1e-9, atol=0)
        standard[certain[equal]] = -np.inf
        return self._below(standard)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        """The continuous ranked probability score of each observation, in the data's units."""
        z = np.where(self.scale > 0, -self.standardised(observed), 0.0)
        if self.transform:
            score = self._integrated_crps(self.transform, observed, z)
        else:
            score = self.scale * (z * (2 * self._below(z) - 1) + _crps_spread(z, self.freedom))
        return np.where(self.scale > 0, score, np.abs(self._in_units(self.mean) - observed) + self.scale)

    def _integrated_crps(self, transform: Transform, observed: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Twice the pinball loss averaged over all quantiles, in pieces on which it is smooth."""
        bends = (transform.breaks()[:, None] - self.mean) / np.where(self.scale > 0, self.scale, 1.0)
        ends = np.full_like(z, REACH)
        edges = np.sort(np.clip(np.vstack([-ends, bends, z, 0 * ends, ends]), -REACH, REACH), axis=0)
        total = np.zeros(len(z))
        for at, weight in quadrature(edges[:-1], edges[1:]):
            miss = transform.inverse(self.mean + self.scale * at) - observed
            total += (weight * density(at) * miss * ((miss > 0) - special.ndtr(at))).sum(axis=0)
        return 2 * total


def _crps_spread(z: np.ndarray, freedom: float) -> np.ndarray:
    if freedom == math.inf:
        return 2 * density(z) - 1 / math.sqrt(math.pi)
    if freedom <= 1:  # there is no mean, and the closed form needs one
        return z * np.nan
    beta = special.beta(0.5, freedom / 2)
    height = (1 + z * z / freedom) ** ((1 - freedom) / 2)
    return 2 * math.sqrt(freedom) / ((freedom - 1) * beta) * (height - special.beta(0.5, freedom - 0.5) / beta)
