"""Missing-value codes: numbers such as -9999 that stand for no number."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kriglet.errors import KrigletError, counted, listed

_NINES = [10.0**digits - last for digits in range(3, 10) for last in (1, 0.1, 0.01)]
_USUAL_CODES = np.array(
    [*_NINES, *np.negative(_NINES), -99, -99.9, -99.99, -999.25, -8888, -32768, -32767, 32767, 65535, -(2.0**31)]
)
_HUGE = 1e20  # GSLIB's -1e21, Surfer's 1.70141e38 and the limits of float32 lie beyond


def refuse_missing_codes(
    values: ArrayLike, row_labels: ArrayLike | None, name: Any, real: Collection[float] = ()
) -> None:
    """Refuse values that hold a likely missing-value code, other than those known to be `real`."""
    values = np.asarray(values, dtype=float)
    codes = [code for code in likely_codes(values) if code not in real]
    if not codes:
        return
    rows = np.flatnonzero(np.isin(values, codes))
    labels = rows if row_labels is None else np.asarray(row_labels)[rows]
    raise KrigletError(
        f"{name!r} holds {listed([f'{code:.10g}' for code in codes])} in {counted(rows.size, 'row')} "
        f"({listed(labels)}), far from its other values, which looks like a code for a missing value. "
        f"Leave those rows out with read_points(missing={codes[0]:.10g}) (--missing={codes[0]:.10g}), "
        "or say that the number is real with missing='none' (--missing=none)."
    )


def likely_codes(values: NDArray[np.float64]) -> list[float]:
    """The usual missing-value codes that occur here and stand apart from the other values.

    >>> likely_codes(np.array([3.1, -9999, 4.7])), likely_codes(np.array([-870.0, -999, -412]))
    ([-9999.0], [])
    """
    values = values[np.isfinite(values)]
    if values.size == 0 or not is_usual_code(np.array([values.min(), values.max()])).any():
        return []
    distinct, counts = np.unique(values, return_counts=True)
    suspect = is_usual_code(distinct)
    others = distinct[~suspect]
    huge = np.abs(distinct[np.abs(distinct) >= _HUGE])
    if others.size == 0 or (huge.size and huge.min() / 1e6 < np.abs(others).max()):
        return []  # the data themselves are huge
    return [
        float(code)
        for code, count in zip(distinct[suspect], counts[suspect], strict=True)
        if stands_apart(code, count, others)
    ]


def stands_apart(code: float, count: int, others: NDArray[np.float64]) -> bool:
    """Whether a number that occurs `count` times is too far from the others to be one of them."""
    low, high = float(others.min()), float(others.max())
    if code < 10 * min(low, 0):
        return True
    gap = max(low - code, code - high)
    # A long tail can reach far once, but hardly the same far number twice.
    return gap > abs(code) / 2 and gap > (high - low) * (3 if count == 1 else 1)


def equals_code(values: NDArray[np.float64], code: float) -> NDArray[np.bool_]:
    """Where values are the code, also if they were once stored as float32."""
    with np.errstate(over="ignore"):
        if abs(code) >= _HUGE:  # such codes are printed to a few digits
            return np.isclose(values, code, rtol=1e-5, atol=0)
        return (values == code) | (values == float(np.float32(code)))


def is_usual_code(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    singles = _USUAL_CODES.astype(np.float32)
    # Long runs of nines round to a power of ten as float32, and a round million is a fair measurement.
    codes = np.concatenate([_USUAL_CODES.round(2), singles[singles % 1000 != 0]])
    return np.isin(values, codes) | (np.abs(values) >= _HUGE)
