"""Checks of the numbers that users write into models and options."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from kriglet.errors import KrigletError, nearest_names


def number(
    name: str, value: Any, *, above: float = -math.inf, least: float = -math.inf, most: float = math.inf
) -> float:
    """`value` as a finite float within the bounds, or a refusal that names it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise KrigletError(f"{name} must be a finite number, not {value!r}.")
    checked = float(value)
    for broken, demand in [
        (checked <= above, f"greater than {above:g}"),
        (checked < least, f"at least {least:g}" if least else "zero or more, never negative"),
        (checked > most, f"at most {most:,g}"),
    ]:
        if broken:
            raise KrigletError(f"{name} must be {demand}, but is {checked:g}.")
    return checked


def whole_number(name: str, value: Any, *, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int within the bounds, or a refusal that names it."""
    checked = number(name, value, least=least, most=most)
    if checked != int(checked):
        raise KrigletError(f"{name} must be a whole number, but is {checked:g}.")
    return int(checked)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    choices = list(choices)
    spelled = str(value).strip().lower().replace("é", "e")
    for choice in choices:
        if choice.replace("_", "-") == spelled.replace("_", "-").replace(" ", "-"):
            return choice
    raise KrigletError(f"Unknown {name} {value!r}. {nearest_names(value, choices)}")
