"""Columns as expressions see them: float64 numbers, truth values, or classes."""

import datetime
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError


class Classes(NamedTuple):
    """Text or categories. Work is done on the few labels and spread by the codes; code -1 is missing."""

    codes: np.ndarray
    labels: list[str]
    source: str = "the text"

    def spread(self, per_label: Any, missing: Any) -> np.ndarray:
        return np.array([*per_label, missing])[self.codes]


Value = np.ndarray | Classes


def value_of(column: Any, name: str) -> Value:
    dtype = getattr(column, "dtype", None)
    if isinstance(column, np.ma.MaskedArray) or dtype is None:
        return value_of(pd.Series(column), name)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return np.asarray(column, bool if dtype.kind == "b" else float)
    if isinstance(dtype, pd.CategoricalDtype):
        categorical = getattr(column, "array", column)
        return Classes(categorical.codes, [label_of(item) for item in categorical.categories.tolist()], repr(name))
    if dtype.kind in "iuf" or (dtype == "O" and pd.api.types.infer_dtype(column) in _NUMERIC_OBJECTS):
        return pd.Series(column).to_numpy(float, na_value=np.nan)
    try:
        codes, items = pd.factorize(pd.Series(column), sort=dtype.name != "geometry")
    except TypeError:
        codes, items = pd.factorize(pd.Series(column).astype(str).mask(pd.isna(column)), sort=True)
    return Classes(codes, [label_of(item) for item in items], repr(name))


_NUMERIC_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal")


def label_of(item: Any) -> str:
    if isinstance(item, float):
        return str(int(item)) if item.is_integer() and abs(item) < 1e16 else str(float(item))
    if isinstance(item, datetime.datetime):
        return str(item).removesuffix(" 00:00:00")
    return str(item)


def number_in(label: str) -> float:
    """The number that a label spells, or NaN."""
    try:
        return math.nan if "_" in label else float(label)  # Python would read plot "1_2" as 12
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(label.strip().lower(), math.nan)


def class_key(label: str) -> str | float:
    """What makes two labels one class. Samples may have it from a table, and cells from a raster.

    >>> class_key("2") == class_key("2.0") == class_key(label_of(2.0))
    True
    """
    number = number_in(label)
    if not abs(number) < 2**53:
        return label.strip()
    return number if number.is_integer() else float(f"{number:.7g}")  # a raster may hold 0.1 as float32


def as_classes(value: Value) -> Classes:
    if isinstance(value, Classes):
        return value
    codes, items = pd.factorize(value.ravel(), sort=True)
    return Classes(codes.reshape(value.shape), [label_of(item) for item in items.tolist()])


def as_numbers(value: Value, strict: bool = True) -> np.ndarray:
    """Floats. Text that is not a number is refused, or NaN if not `strict`."""
    if not isinstance(value, Classes):
        return np.asarray(value, float)
    numbers = value.spread(map(number_in, value.labels), math.nan)
    if strict and (wrong := np.isnan(numbers) & ~is_missing(value)).any():
        label = value.labels[np.asarray(value.codes)[wrong][0]]
        raise KrigletError(f"A number is needed, but {value.source} holds {label!r:.60}.")
    return numbers


def is_missing(value: Value) -> np.ndarray:
    if isinstance(value, Classes):
        return value.spread((not label.strip() for label in value.labels), True)
    return np.isnan(value)
