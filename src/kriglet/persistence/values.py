"""Parameters as JSON. An object is {"type": name, "with": arguments}, and only the types listed here are ever made."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from pyproj import CRS

from kriglet.errors import KrigletError
from kriglet.io.crs import parse_crs
from kriglet.models.coregionalisation import Coregionalisation
from kriglet.models.families import FAMILIES
from kriglet.models.fit_options import VariogramFit
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.transforms import BoxCox, Log, NormalScore, Sqrt
from kriglet.models.variogram import MeasurementError, Nested, Nugget, Part

_CLASSES: list[type] = [Nugget, MeasurementError, *FAMILIES.values(), Coregionalisation, Neighbourhood, VariogramFit]
_CLASSES += [Log, Sqrt, BoxCox, NormalScore]
# These names, and those of their arguments, are part of the file format.
_MAKERS: dict[str, Callable[..., Any]] = {kind.__name__: kind for kind in _CLASSES} | {
    "sum": lambda parts, transform: Nested(tuple(parts), transform),
    "CRS": lambda wkt: CRS.from_wkt(wkt),
    "tuple": lambda items: tuple(items),
    "mapping": lambda keys, values: dict(zip(keys, values, strict=True)),
    "float": lambda text: float(text),
}


class Unsavable(KrigletError):
    """A value of a type that the format has no place for."""


def encode(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray | pd.Index | pd.Series):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return _tagged("float", text=str(value))
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return _tagged("tuple", items=list(value))
    if isinstance(value, Mapping):
        return _tagged("mapping", keys=list(value), values=list(value.values()))
    if isinstance(value, Nested):
        return _tagged("sum", parts=list(value.parts), transform=value.transform)
    if type(value) in _CLASSES:
        if isinstance(value, Part):
            return _tagged(type(value).__name__, **value.parameters())
        return _tagged(type(value).__name__, **{f.name: getattr(value, f.name) for f in fields(value) if f.init})
    if hasattr(value, "to_wkt"):
        return None if (crs := parse_crs(value)) is None else _tagged("CRS", wkt=crs.to_wkt())
    raise Unsavable(f"A {type(value).__name__} cannot be saved: a model's file holds only kriglet's own classes.")


def _tagged(kind: str, /, **arguments: Any) -> dict[str, Any]:
    return {"type": kind, "with": encode_each(arguments)}


def encode_each(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: encode(value) for name, value in values.items()}


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    return known(stored["type"], _MAKERS)(**decode_each(stored["with"]))


def decode_each(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: decode(value) for name, value in stored.items()}


def known(name: str, allowed: Mapping[str, Any]) -> Any:
    """What a name in a file stands for."""
    if name not in allowed:
        raise KrigletError(f"it holds a {name!r:.60}, which this release does not know. Try a newer kriglet.")
    return allowed[name]
