"""From a plot to an image in the page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import image, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from kriglet.spatial.grid import Bounds

_DPI, _CSS_DPI = 168, 96
_MARGINS = (1.5, 0.9)
"""Inches beside and above the axes. Cropping them afterwards is much quicker than a layout engine."""
_PADDING = 6
_STYLE: Any = {"font.size": 9.5, "axes.titlesize": 10.5, "axes.formatter.useoffset": False}


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str
    width: int
    """With `height`, in CSS pixels."""
    height: int
    frame: list[float] | None = None
    """Where given bounds lie, as shares of the image: left, top, width and height."""


@contextmanager
def report_style() -> Iterator[None]:
    """The same look whatever the user's matplotlibrc."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the captions have the name too
        yield


def new_axes(width: float, height: float) -> Axes:
    """Axes of at most so many inches, on a figure of their own that pyplot does not know."""
    whole = np.add((width, height), np.multiply(_MARGINS, 2))
    figure = Figure(figsize=tuple(whole), dpi=_DPI)
    return figure.add_axes((*(_MARGINS / whole), *((width, height) / whole)))


def picture_of(ax: Axes, caption: str, bounds: Bounds | None = None) -> Picture:
    assert isinstance(ax.figure, Figure)
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())
    inked = pixels.view(np.uint32)[..., 0] != 0xFFFFFFFF
    rows, cols = (np.flatnonzero(inked.any(axis=axis)) for axis in (1, 0))
    top, left = max(rows[0] - _PADDING, 0), max(cols[0] - _PADDING, 0)
    cropped = np.ascontiguousarray(pixels[top : rows[-1] + 1 + _PADDING, left : cols[-1] + 1 + _PADDING])
    height, width = cropped.shape[:2]
    frame = None
    if bounds is not None:
        (west, south), (east, north) = ax.transData.transform(np.reshape(bounds, (2, 2)))
        box = west - left, len(pixels) - north - top, east - west, north - south
        frame = np.divide(box, (width, height, width, height)).round(7).tolist()
    file = io.BytesIO()
    image.imsave(file, cropped, format="webp", pil_kwargs={"lossless": True, "method": 1, "quality": 20})
    source = f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
    return Picture(caption, source, round(width * _CSS_DPI / _DPI), round(height * _CSS_DPI / _DPI), frame)
