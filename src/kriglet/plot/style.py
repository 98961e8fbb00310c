"""What all plots share: axes, colours and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import Formatter, FuncFormatter, ScalarFormatter

from kriglet.errors import KrigletError

VALUES, UNCERTAINTY, PROBABILITY, SIGNED = "viridis", "magma_r", "cividis", "RdBu_r"
"""Colour maps. All but the diverging one keep their order in grey."""
INK, GREY, BLUE, ORANGE = "#1a1a1a", "#8a8a8a", "#0072b2", "#d55e00"
SERIES = ((BLUE, "o", "-"), (ORANGE, "s", "--"), ("#009e73", "^", "-."), (INK, "D", ":"), ("#cc79a7", "v", "-"))
"""Colour, marker and dashes, so that series differ without colour too."""

_SYMBOLS = {"metre": "m", "kilometre": "km", "foot": "ft", "US survey foot": "ft", "degree": "°", "unit": None}


def one_axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.2)) -> Axes:
    return several_axes(None if ax is None else [ax], 1, size)[0]


def several_axes(axes: Sequence[Axes] | None, count: int, size: tuple[float, float]) -> list[Axes]:
    """The caller's axes, or a row of new ones, each of `size` inches."""
    if axes is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(size[0] * count, size[1]), layout="compressed")
        return list(figure.subplots(1, count, squeeze=False)[0])
    given = list(np.ravel(np.array(axes, object)))
    if len(given) != count or not all(isinstance(ax, Axes) for ax in given):
        raise KrigletError(f"This plot needs {count} matplotlib axes, not {axes!r:.60}.")
    return given


def plain(text: Any) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def labelled(name: Any, unit: str | None) -> str:
    """
    >>> labelled("zinc", "mg/kg"), labelled("pH", None)
    ('zinc (mg/kg)', 'pH')
    """
    return plain(f"{name} ({unit})" if unit else name)


def symbol(length_unit: str) -> str | None:
    return _SYMBOLS.get(length_unit, length_unit)


def distance_axis(axis: Axis, name: str, unit: str, span: float) -> None:
    """Label an axis of lengths, in kilometres if metres would be long numbers."""
    in_km = unit == "metre" and span >= 10_000
    axis.set_label_text(labelled(name, "km" if in_km else symbol(unit)))
    if in_km:
        axis.set_major_formatter(FuncFormatter(lambda metres, _: Formatter.fix_minus(f"{metres / 1000:g}")))


def as_chart(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def add_colour_bar(ax: Axes, colours: ScalarMappable, label: str) -> None:
    """A bar as tall as the axes, whatever their aspect, with pointed ends where values pass its limits."""
    values: np.ndarray = np.ma.asarray(colours.get_array()).compressed()
    low, high = colours.get_clim()
    extend = ("neither", "min", "max", "both")[int((values < low).any()) + 2 * int((values > high).any())]
    ticks = ScalarFormatter(useOffset=False)  # pressures and heights read better whole
    ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.045, 1)), label=label, extend=extend, format=ticks)


def require(given: Any, attribute: str, wanted: str) -> None:
    if not hasattr(given, attribute):
        raise KrigletError(f"This plot takes {wanted}, not a {type(given).__name__}.")
