"""Which variables a prediction yields, and the count of what went amiss in them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kriglet.core.distribution import Predictive
from kriglet.errors import KrigletError, counted, notify
from kriglet.models.checks import number

TREND, RESIDUAL, EXTRAPOLATED = "trend", "residual", "extrapolated"
NEGATIVE, EXCESSIVE, FILLED, OUTSIDE = "negative", "excessive", "filled", "outside"
_NOT_EMPTY = (NEGATIVE, EXCESSIVE, FILLED, OUTSIDE, EXTRAPOLATED)
"""The keys of a tally that are not reasons for an empty cell."""


def shortest(value: float) -> str:
    """
    >>> shortest(500.0), shortest(0.05), shortest(1e-7)
    ('500', '0.05', '1e-07')
    """
    return repr(float(f"{value:.15g}") + 0.0).removesuffix(".0")


def exceedance_name(threshold: float) -> str:
    return f"p_exceed_{shortest(threshold)}"


@dataclass(frozen=True)
class Outputs:
    sd: bool = True
    quantiles: tuple[float, ...] = ()
    exceed: tuple[float, ...] = ()
    layers: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, sd: bool, quantiles: Any, exceed: Any, components: bool = False, extrapolated: bool = False
    ) -> "Outputs":
        levels = _numbers("A quantile", quantiles)
        if not all(0 < level < 1 for level in levels):
            raise KrigletError(f"Quantiles lie strictly between 0 and 1 (0.95, not 95), but these are {list(levels)}.")
        layers = (TREND, RESIDUAL) * components + (EXTRAPOLATED,) * extrapolated
        return cls(sd, levels, _numbers("A threshold", exceed), layers)

    @property
    def needs_variance(self) -> bool:
        return bool(self.sd or self.quantiles or self.exceed)

    @property
    def names(self) -> list[str]:
        levels = [f"q{shortest(level)}" for level in self.quantiles]
        return ["prediction", *["sd"] * self.sd, *levels, *map(exceedance_name, self.exceed), *self.layers]

    def columns(self, predictive: Predictive) -> dict[str, np.ndarray]:
        values = [predictive.prediction, *([predictive.sd] if self.sd else [])]
        values += map(predictive.quantile, self.quantiles)
        for threshold in self.exceed:  # an estimator may know a probability better than its distribution does
            own = predictive.layers.get(exceedance_name(threshold))
            values.append(predictive.exceedance(threshold) if own is None else own)
        layers = {RESIDUAL: predictive.mean - predictive.layers[TREND]} if TREND in self.layers else {}
        layers |= predictive.layers
        values += [np.where(np.isnan(values[0]), np.nan, layers.get(name, 0.0)) for name in self.layers]
        return dict(zip(self.names, values, strict=True))


def _numbers(what: str, given: Any) -> tuple[float, ...]:
    items: Iterable[Any] = () if given is None else np.ravel(np.array(given, object)).tolist()
    return tuple(dict.fromkeys(float(shortest(number(what, item))) for item in items))


def tally(predictive: Predictive, values: tuple[float, float]) -> Counter[str]:
    """Count the targets without an answer, by reason; those filled; and those beyond the range of sampled `values`."""
    (low, high), prediction = values, predictive.prediction
    counts = Counter({reason: int(np.count_nonzero(hit)) for reason, hit in predictive.gaps.items()})
    counts[FILLED] = len(predictive.mean) - counts.total()
    counts[NEGATIVE] = count_negative(prediction, values)
    counts[EXCESSIVE] = int(np.count_nonzero(np.abs(prediction - (low + high) / 2) > (high - low or np.inf)))
    if EXTRAPOLATED in predictive.layers:
        counts[EXTRAPOLATED] = int(np.count_nonzero((predictive.layers[EXTRAPOLATED] > 0) & ~np.isnan(predictive.mean)))
    return counts


def count_negative(prediction: np.ndarray, values: tuple[float, float]) -> int:
    """The predictions below zero by more than rounding, if the range of sampled `values` is not."""
    return int(np.count_nonzero(prediction < -1e-9 * values[1] - 1e-300)) if values[0] >= 0 else 0


def empty_reasons(counts: Counter[str]) -> dict[str, int]:
    return {key: count for key, count in counts.items() if count and key not in _NOT_EMPTY}


def report(counts: Counter[str], noun: str) -> None:
    """Turn a tally of cells or points into notices."""

    def so_many(count: int) -> str:
        return f"{counted(count, noun)} {'is' if count == 1 else 'are'}"

    for reason, count in empty_reasons(counts).items():
        notify(f"{so_many(count)} empty because {reason}.")
    if counts[NEGATIVE]:
        notify(
            f"{so_many(counts[NEGATIVE])} predicted negative, although no sample is. Nothing was clipped; "
            "a transform such as 'sqrt' or 'log' keeps predictions from going negative."
        )
    if counts[EXCESSIVE]:
        notify(
            f"{so_many(counts[EXCESSIVE])} predicted beyond the sampled values by over half their range. That is "
            "extrapolation, or an undeclared nodata code in a covariate: check the sd there, or map within a boundary."
        )
    if counts[EXTRAPOLATED]:
        notify(
            f"{so_many(counts[EXTRAPOLATED])} extrapolated ({counts[EXTRAPOLATED] / counts[FILLED]:.1%}): "
            "covariates there lie outside the range that was sampled."
        )
