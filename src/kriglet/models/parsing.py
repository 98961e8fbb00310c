"""A variogram model from its printed form. The text is taken apart, never run."""

import ast
from collections.abc import Callable
from typing import Any

from kriglet import limits
from kriglet.errors import KrigletError, nearest_names
from kriglet.models.families import FAMILIES
from kriglet.models.transforms import BoxCox, Log, Sqrt, Transform
from kriglet.models.variogram import MeasurementError, Nugget, Variogram

_KINDS: list[Any] = [Nugget, MeasurementError, *FAMILIES.values(), Log, Sqrt, BoxCox]
_MAKERS: dict[str, Callable[..., Any]] = {kind.__name__.lower(): kind for kind in _KINDS}


def parse_variogram(text: str) -> Variogram:
    """
    >>> parse_variogram("nugget(0.05) + Spherical(psill=0.59, range=897)")
    Nugget(psill=0.05) + Spherical(psill=0.59, range=897, scale=897)
    """
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise KrigletError(f"A written model may have at most {limits.EXPRESSION_CHARACTERS:,} characters.")
    try:
        model = _value(ast.parse(text.strip(), mode="eval").body)
    except KrigletError:
        raise
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError, OverflowError):
        model = None
    if not isinstance(model, Variogram):
        raise KrigletError(f"{text!r:.80} is not a model such as 'Nugget(0.05) + Spherical(psill=0.59, range=897)'.")
    return model


def _value(node: ast.expr) -> Any:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _value(left) + _value(right)
        case ast.Call(ast.Attribute(model, "under"), [transform], []):
            model, transform = _value(model), _value(transform)
            return model.under(transform) if isinstance(model, Variogram) and isinstance(transform, Transform) else None
        case ast.Call(ast.Name(name), arguments, keywords):
            if name.lower() not in _MAKERS:
                raise KrigletError(f"Unknown family {name!r}. {nearest_names(name, [k.__name__ for k in _KINDS])}")
            named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            return _MAKERS[name.lower()](*map(ast.literal_eval, arguments), **named)
    return None
