"""Plots of variograms: of bins that the caller made, or of what a fitted model kriges."""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kriglet.core.empirical import CUTOFF_SHARE, Bins, PairStream
from kriglet.core.sites import Observations
from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.models.checks import whole_number
from kriglet.models.variogram import Variogram, main_structure
from kriglet.plot.style import (
    BLUE,
    INK,
    SERIES,
    VALUES,
    add_colour_bar,
    as_chart,
    distance_axis,
    one_axes,
    plain,
    require,
)

_SAMPLES_AT_MOST = 20_000
_COUNTS_AT_MOST = 25
"""Bins beyond which their pair counts would overlap."""
_FEW_PAIRS = 10


class _Fitted(NamedTuple):
    """What a model's variogram describes: the residuals of its trend, on the scale of its transform."""

    pairs: PairStream
    cutoff: float
    dimensions: int
    variogram: Variogram | None
    name: str
    unit: str

    @classmethod
    def of(cls, model: SpatialEstimator) -> "_Fitted":
        model.require_fit()
        kriging = getattr(model, "kriging_", model)
        seen, variogram = getattr(kriging, "observations_", None), getattr(kriging, "variogram_", None)
        if seen is None:  # a method without a trend: the samples as they are
            values, coords = model.samples_.values, model.frame_.embed(model.samples_.places.coords)
            seen = Observations(coords, values, np.ones((len(values), 1)), np.zeros(len(values)))
        if variogram is not None and not isinstance(variogram, Variogram):  # of several variables: the primary one's
            variogram = variogram.variogram(variogram.variables[0])
        if not seen.extent:
            raise KrigletError("There are too few samples for a variogram: all are at one location.")
        rows = np.random.default_rng(0).permutation(len(seen.values))[:_SAMPLES_AT_MOST]
        name = model.samples_.name
        if variogram is not None and variogram.transform:
            name = f"{name} ({type(variogram.transform).__name__} transform)"
        if kriging is not model or seen.drift.shape[1] > 1:
            name = f"the residuals of {name}"
        pairs = PairStream(seen.coords[rows], seen.residuals()[rows])
        return cls(pairs, CUTOFF_SHARE * seen.extent, seen.coords.shape[1], variogram, name, model.distance_unit_)

    def in_plan(self) -> "_Fitted":
        if self.dimensions < 2:
            raise KrigletError("Directions need at least two coordinates.")
        return self


def variogram(source: Any, model: Variogram | None = None, *, ax: Axes | None = None) -> Axes:
    """An `EmpiricalVariogram` with its pair counts and the curve of `model`; or the same for a fitted estimator."""
    if isinstance(source, SpatialEstimator):
        fitted = _Fitted.of(source)
        bins = fitted.pairs.binned(np.linspace(0, fitted.cutoff, 16))
        return _draw(bins, model or fitted.variogram, fitted.name, fitted.unit, ax)
    require(source, "pairs", "an EmpiricalVariogram or a fitted estimator")
    return _draw(Bins(source.lag, source.gamma, source.pairs, source.azimuth), model, source.name, source.unit, ax)


def directional_variograms(
    source: Any, model: Variogram | None = None, *, directions: int = 4, ax: Axes | None = None
) -> Axes:
    """A series for each direction of an `EmpiricalVariogram`, or for so many `directions` of a fitted estimator."""
    if not isinstance(source, SpatialEstimator):
        if np.isnan(getattr(source, "azimuth", 0.0)).all():
            raise KrigletError("This variogram has no directions. Make it with empirical_variogram(..., directions=4).")
        return variogram(source, model, ax=ax)
    fitted, count = _Fitted.of(source).in_plan(), whole_number("directions", directions, most=12)
    azimuths = tuple(np.linspace(0, 180, count, endpoint=False))
    bins = fitted.pairs.binned(np.linspace(0, fitted.cutoff, 11), False, azimuths, 90 / count)
    return _draw(bins, model or fitted.variogram, fitted.name, fitted.unit, ax)


def variogram_map(source: Any, *, ax: Axes | None = None) -> Axes:
    """The output of `kriglet.variogram_map`, or that of a fitted estimator. Cells with very few pairs are blank."""
    if isinstance(source, SpatialEstimator):
        fitted, cells = _Fitted.of(source).in_plan(), 8
        gamma, pairs = fitted.pairs.mapped(fitted.cutoff / cells, cells)
        reach, name, unit = fitted.cutoff, fitted.name, fitted.unit
    else:
        require(source, "dx", "the output of variogram_map or a fitted estimator")
        gamma, pairs = source["gamma"].to_numpy(), source["pairs"].to_numpy()
        reach, name, unit = float(source["dx"].max()), source.attrs["name"], source.attrs["unit"]
    ax, edge = one_axes(ax, (5.6, 4.6)), reach * len(gamma) / (len(gamma) - 1)
    shown = np.where(pairs >= min(_FEW_PAIRS, np.median(pairs)), gamma, np.nan)
    image = ax.imshow(shown, cmap=VALUES, origin="lower", extent=(-edge, edge, -edge, edge), interpolation="nearest")
    distance_axis(ax.xaxis, "Separation east", unit, reach)
    distance_axis(ax.yaxis, "Separation north", unit, reach)
    ax.locator_params(nbins=5)
    ax.set_title(plain(f"Variogram map of {name}"), wrap=True)
    add_colour_bar(ax, image, "Semivariance")
    return ax


def _draw(bins: Bins, model: Variogram | None, name: str, unit: str, ax: Axes | None) -> Axes:
    if model is not None and not isinstance(model, Variogram):
        raise KrigletError(f"model must be a variogram model, such as a fitted variogram_, not {model!r:.60}.")
    if not bins.lag.any():
        raise KrigletError("No pair of locations lies within the cutoff, so there is no variogram to plot.")
    ax, longest = as_chart(one_axes(ax)), 1.06 * float(bins.lag.max())
    lags = np.linspace(1e-9 * longest, longest, 300)  # from just off zero, so that the curve starts at the nugget
    (_draw_pooled if np.isnan(bins.azimuth).all() else _draw_directions)(ax, bins, model, lags)
    ax.set(xlim=(0, longest), ylim=(0, 1.08 * ax.get_ylim()[1]), ylabel="Semivariance")
    distance_axis(ax.xaxis, "Distance", unit, longest)
    ax.set_title(plain(f"Variogram of {name}"), wrap=True)
    return ax


def _draw_pooled(ax: Axes, bins: Bins, model: Variogram | None, lags: np.ndarray) -> None:
    has_counts = len(bins.lag) <= _COUNTS_AT_MOST
    label = "Samples, with the number of pairs" if has_counts else "Samples, sized by the number of pairs"
    ax.scatter(bins.lag, bins.gamma, _sizes(bins.pairs, bins), BLUE, label=label, zorder=3)
    for index in range(len(bins.lag) * has_counts):
        point, count = (bins.lag[index], bins.gamma[index]), _count(bins.pairs[index])
        rise = -13 if model is not None and point[1] < model(point[0]) else 7  # away from the curve
        ax.annotate(count, point, (0, rise), textcoords="offset points", ha="center", size="x-small")
    if model is not None:
        main = main_structure(model.structures)
        if main is None or main.anisotropy.ratio == 1:
            ax.plot(lags, model(lags), color=INK, label="Model")
        else:
            for turn, dashes in ((0, "-"), (90, "--")):
                azimuth = (main.anisotropy.azimuth + turn) % 180
                ax.plot(lags, model(lags, azimuth), dashes, color=INK, label=f"Model towards {azimuth:.0f}°")
    ax.legend(loc="best" if bins.gamma[-3:].min() < 0.35 * bins.gamma.max() else "lower right", fontsize="small")


def _draw_directions(ax: Axes, bins: Bins, model: Variogram | None, lags: np.ndarray) -> None:
    differs = model is not None and not all(structure.anisotropy.isotropic for structure in model.structures)
    for azimuth, (colour, marker, dashes) in zip(np.unique(bins.azimuth), cycle(SERIES)):
        lag, gamma, pairs = (values[bins.azimuth == azimuth] for values in bins[:3])
        ax.scatter(lag, gamma, _sizes(pairs, bins), colour, marker=marker, label=f"{azimuth:g}°", zorder=3)
        if model is not None and differs:
            ax.plot(lags, model(lags, azimuth), dashes, color=colour)
        else:
            ax.plot(lag, gamma, dashes, color=colour, linewidth=0.8, alpha=0.7)
    if model is not None and not differs:
        ax.plot(lags, model(lags), color=INK, linewidth=2, label="Model")
    ax.legend(title="Clockwise from north", ncols=2, fontsize="small", title_fontsize="small")


def _sizes(pairs: np.ndarray, bins: Bins) -> np.ndarray:
    return 8 + 40 * pairs / bins.pairs.max()


def _count(pairs: int) -> str:
    """
    >>> _count(950), _count(12_345), _count(7_600_000)
    ('950', '12k', '7.6M')
    """
    return str(pairs) if pairs < 10_000 else f"{pairs / 1e3:.0f}k" if pairs < 999_500 else f"{pairs / 1e6:.3g}M"
