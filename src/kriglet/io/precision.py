"""Noticing values that float32 would damage."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kriglet.errors import KrigletError, notify

_LARGEST, _SMALLEST = float(np.finfo(np.float32).max), float(np.finfo(np.float32).smallest_normal)
_STEPS_NEEDED = 1000  # between a band's least and greatest value
_SOLVER_NOISE = 1e-13  # relative variation below which a band counts as constant


class PrecisionError(KrigletError):
    """Values that need float64."""


def checked_dtype(dtype: Any) -> str:
    for name in ("float32", "float64"):
        if np.dtype(name) == dtype:
            return name
    raise KrigletError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")


def with_enough_precision(write: Callable[[str], object], dtype: str = "float32") -> None:
    """Call `write(dtype)`, and again with float64 if that raises a `PrecisionError`."""
    try:
        write(checked_dtype(dtype))
    except PrecisionError as error:
        notify(f"{error} The raster is written as float64.")
        write("float64")


class Float32Check:
    """Follows the range of each band as its tiles pass."""

    def __init__(self) -> None:
        self._ranges: dict[str, tuple[float, float]] = {}

    def add(self, name: str, values: np.ndarray) -> None:
        # A probability of 1e-60 is as good as 0.
        if np.can_cast(values.dtype, np.float32) or name.startswith("p_exceed_"):
            return
        low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
        if np.isinf(low) or np.isinf(high):
            self.add(name, np.where(np.isinf(values), np.nan, values))
        elif low <= high:
            known_low, known_high = self._ranges.get(name, (low, high))
            self._ranges[name] = min(low, known_low), max(high, known_high)
            if max(-low, high) > _LARGEST:
                raise PrecisionError(f"The values of {name!r} reach {max(-low, high):.3g}, too large for float32.")

    def finish(self) -> None:
        for name, (low, high) in self._ranges.items():
            size, span = max(-low, high), high - low
            if 0 < size < _SMALLEST:
                raise PrecisionError(f"The values of {name!r} reach only {size:.3g}, too small for float32.")
            # A standard deviation is read by its size, not by its variation.
            if name != "sd" and _SOLVER_NOISE * size < span < _STEPS_NEEDED * float(np.spacing(np.float32(size))):
                raise PrecisionError(f"The values of {name!r} vary by {span:.3g} around {low:.6g}: float32 loses that.")
