"""From the `transform` argument and the values to the transforms worth trying."""

import numpy as np
from scipy import special

from kriglet.core.moments import density
from kriglet.errors import KrigletError, counted, notify
from kriglet.models.checks import one_of
from kriglet.models.transforms import BoxCox, Log, NormalScore, Sqrt, Transform
from kriglet.models.variogram import Variogram

AUTOMATIC, NONE, BOX_COX = "auto", "none", "box-cox"
_NAMES = (AUTOMATIC, NONE, "log", "sqrt", BOX_COX, "normal-score")
_POWERS = (1.0, 0.75, 0.5, 0.25, 0.0)
_NAMED_CEILING = 10.0
_AUTOMATIC_CEILING = 1.0
"""In multiples of the largest value."""
_SKEWED = 0.5
_KNOTS = 65


def read_transform(given: object) -> str | Transform:
    """The argument as one of the known names, or as an instance."""
    if isinstance(given, Transform):
        return given
    return one_of("transform", NONE if given is None else given, _NAMES)


def learns_from_values(asked: str | Transform) -> bool:
    """Whether a named transform takes any parameter from the samples."""
    return isinstance(asked, str) and asked not in (AUTOMATIC, NONE, "sqrt")


def candidate_transforms(asked: str | Transform, values: np.ndarray) -> list[Transform | None]:
    """The transforms that `asked` leaves open, the mildest first."""
    if asked == NONE:
        return [None]
    if asked == AUTOMATIC:
        return _automatic(values)
    if isinstance(asked, Transform):
        return [_checked(asked, values)]
    if asked == "normal-score":
        return [normal_score(values) if np.ptp(values) else None]
    _checked(Sqrt(), values, asked)
    if asked == "sqrt" or not values.any():
        return [Sqrt()]
    ceiling, shift = _NAMED_CEILING * float(values.max()), _shift(values)
    if asked == BOX_COX:
        unit = float(np.median(values[values > 0]))
        return [BoxCox(power, unit=unit, shift=shift * (power < 0.5), ceiling=ceiling) for power in _POWERS]
    if shift:
        zeros = counted(int(np.count_nonzero(values == 0)), "value is", "values are")
        notify(f"{zeros} zero, so {shift:.4g} is added before the logarithm. To choose that, give Log(shift=...).")
    return [Log(shift=shift, ceiling=ceiling)]


def with_transform(variogram: Variogram, asked: str | Transform, values: np.ndarray) -> Variogram:
    """A given model under the transform that it carries, or else the one asked for."""
    carried = variogram.transform
    if carried:
        named = isinstance(asked, str) and asked.replace("-", "") == type(carried).__name__.lower()
        if not named and asked not in (AUTOMATIC, carried):
            raise KrigletError(
                f"This variogram describes values under {carried.describe()}, not under the transform {asked!r:.60}. "
                'Leave transform at "auto", or restate the model with .under(...).'
            )
        asked = carried
    if asked in (AUTOMATIC, NONE):
        return variogram
    if asked == BOX_COX:
        raise KrigletError("A given variogram needs the power that its sills refer to: use transform=BoxCox(power).")
    return variogram.under(candidate_transforms(asked, values)[0])


def _automatic(values: np.ndarray) -> list[Transform | None]:
    if values.min() < 0 or not np.ptp(values):
        return [None]
    largest, scaled = float(values.max()), values / values.max()
    ceiling = _AUTOMATIC_CEILING * largest
    if values.min() == 0 and np.mean((scaled - scaled.mean()) ** 3) > _SKEWED * scaled.std() ** 3:
        # A power of 1 changes nothing but that no prediction falls below zero.
        return [BoxCox(1.0, unit=largest), Sqrt(ceiling=ceiling)]
    if len(np.unique(values)) < 3:
        return [None]
    return [None, Sqrt(ceiling=ceiling), *[Log(ceiling=ceiling)] * bool(values.min())]


def _shift(values: np.ndarray) -> float:
    """What to add to zeros. The more there are, the larger it is, lest they form a far-off mode of their own."""
    return float(np.quantile(values[values > 0], np.mean(values == 0))) if values.min() == 0 else 0.0


def _checked(transform: Transform, values: np.ndarray, name: str | None = None) -> Transform:
    if (outside := ~np.isfinite(transform.forward(values))).any():
        lowest = values[outside].min()
        remedy = 'transform="log", which adds a shift' if lowest == 0 else 'transform="normal-score" or None'
        raise KrigletError(
            f"The transform {name or transform.describe()} cannot take {counted(int(outside.sum()), 'value')}, "
            f"the lowest of them {lowest:g}. Use {remedy}."
        )
    return transform


def normal_score(values: np.ndarray) -> NormalScore:
    """Each distinct value scores the normal mean of the ranks that it fills. Evenly spaced scores become the knots."""
    distinct, counts = np.unique(values, return_counts=True)
    edges = special.ndtri(np.append(0, np.cumsum(counts)) / len(values))
    scores = -np.diff(density(edges)) * len(values) / counts
    kept = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS) - 1e-9))
    return NormalScore(tuple(distinct[kept]), tuple(scores[kept]), 0.0 if distinct[0] >= 0 else None)


def steepness(transform: Transform, values: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    """The slope of `transform` over `step` above each value: finite even where the tangent is vertical."""
    return (transform.forward(values + step) - transform.forward(values)) / step


def transformed_errors(transform: Transform | None, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Error variances in the data's units, on the scale of the transform."""
    if transform is None or not variances.any():
        return variances
    return variances * steepness(transform, values, np.sqrt(variances) + (variances == 0)) ** 2
