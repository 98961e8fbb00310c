"""The predictive distribution: the one place where means and variances become numbers in the data's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from kriglet.models.transforms import Transform


@dataclass(frozen=True)
class Predictive:
    """Normal (or Student's t, with `freedom`) on the scale of `transform`, for each target. NaN marks no answer."""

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

    @property
    def prediction(self) -> np.ndarray:
        return self.mean

    @property
    def sd(self) -> np.ndarray:
        return self.scale

    def quantile(self, level: float) -> np.ndarray:
        standard = special.ndtri(level) if self.freedom == math.inf else special.stdtrit(self.freedom, level)
        return self.mean + standard * self.scale

    def standardised(self, values: np.ndarray | float) -> np.ndarray:
        """By how many of its scales the distribution's centre lies above `values`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return (self.mean - values) / self.scale

    def exceedance(self, threshold: float) -> np.ndarray:
        """The probability of a value above `threshold`."""
        standard = self.standardised(threshold)
        # On a sample that equals the threshold, rounding must not decide.
        standard[(self.scale == 0) & np.isclose(self.mean, threshold, rtol=1e-9, atol=0)] = -np.inf
        return special.ndtr(standard) if self.freedom == math.inf else special.stdtr(self.freedom, standard)

    def crps(self, observed: np.ndarray) -> np.ndarray:
        """The continuous ranked probability score of each observation, in the data's units."""
        z = np.where(self.scale > 0, self.standardised(observed), 0.0)
        spread = z * (2 * special.ndtr(z) - 1) + math.sqrt(2 / math.pi) * np.exp(-z * z / 2) - 1 / math.sqrt(math.pi)
        return np.where(self.scale > 0, self.scale * spread, np.abs(self.mean - observed))
