"""The empirical variogram and the variogram map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kriglet import limits
from kriglet.core.binned_fit import fit_to_bins
from kriglet.core.empirical import CUTOFF_SHARE, Bins, PairStream
from kriglet.core.sites import Observations
from kriglet.errors import KrigletError
from kriglet.estimators.trend import Trend
from kriglet.models.checks import number, one_of, whole_number
from kriglet.models.fit_options import VariogramFit
from kriglet.models.variogram import Variogram

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class EmpiricalVariogram:
    """The mean distance `lag`, semivariance `gamma` and number of `pairs` of each bin that has any.

    With directions, the arrays hold one direction after another, and `azimuth` says which.
    """

    lag: np.ndarray
    gamma: np.ndarray
    pairs: np.ndarray
    azimuth: np.ndarray
    dimensions: int = 2
    name: str = "value"
    unit: str = "unit"

    def to_frame(self) -> pd.DataFrame:
        table = pd.DataFrame({"azimuth": self.azimuth, "lag": self.lag, "gamma": self.gamma, "pairs": self.pairs})
        return table.drop(columns="azimuth") if np.isnan(self.azimuth).all() else table

    def fit(self, family: str | Sequence[str] | VariogramFit = "auto", **options: Any) -> Variogram:
        """The weighted least squares model. `options` are those of `VariogramFit`, such as a fixed nugget=0."""
        wanted = replace(family, **options) if isinstance(family, VariogramFit) else VariogramFit(family, **options)
        variogram = fit_to_bins(Bins(self.lag, self.gamma, self.pairs, self.azimuth), wanted).variogram
        variogram.check_valid_in(self.dimensions)
        return variogram

    def plot(self, model: Variogram | None = None, ax: "Axes | None" = None) -> "Axes":
        """The bins with their pair counts, or a line for each direction, and the curve of `model`."""
        from kriglet import plot

        return plot.variogram(self, model, ax=ax)

    def __repr__(self) -> str:
        return f"Empirical variogram of {self.name}\n{self.to_frame().to_string(index=False)}"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(index=False, float_format="{:.5g}".format, border=0)
        return f"<p><strong>Empirical variogram of {escape(self.name)}</strong></p>{table}"


def empirical_variogram(
    X: Any,
    y: Any,
    trend: str = "1",
    cutoff: float | None = None,
    bins: int | Sequence[float] = 15,
    *,
    degree: int = 0,
    width: float | None = None,
    estimator: str = "classical",
    directions: int | Sequence[float] | None = None,
    tolerance: float | None = None,
    coords: Any = None,
    crs: Any = None,
) -> EmpiricalVariogram:
    """The semivariance, by distance, of what a least squares `trend` (and polynomial of `degree`) leaves.

    Parameters
    ----------
    cutoff : The greatest distance; by default a third of the diagonal of the samples' bounding box.
    bins, width : The number of equal bins, or their edges; or else their width. A bin includes its upper edge.
    estimator : "classical", or "cressie", which resists outliers.
    directions : Azimuths in degrees clockwise from north, or a number of evenly spread ones.
    tolerance : Degrees to either side of each direction; by default, they share the compass.
    """
    stream, seen, model = _pairs(X, y, Trend(trend, degree, coords, crs))
    if isinstance(directions, Integral):
        directions = np.linspace(0, 180, whole_number("directions", directions, most=180), endpoint=False).tolist()
    azimuths = () if directions is None else tuple(number("A direction", value) for value in np.ravel(directions))
    if azimuths and seen.coords.shape[1] < 2:
        raise KrigletError("Directions need at least two coordinates.")
    spread = 90 / max(len(azimuths), 1) if tolerance is None else number("tolerance", tolerance, above=0, most=90)
    robust = one_of("estimator", estimator, ["classical", "cressie"]) == "cressie"
    found = stream.binned(bin_edges(checked_cutoff(cutoff, seen), bins, width), robust, azimuths, spread)
    return EmpiricalVariogram(*found, seen.coords.shape[1], model.samples_.name, model.distance_unit_)


def variogram_map(
    X: Any,
    y: Any,
    trend: str = "1",
    cutoff: float | None = None,
    bins: int = 10,
    *,
    degree: int = 0,
    coords: Any = None,
    crs: Any = None,
) -> "xr.Dataset":
    """`gamma` and `pairs` by separation (`dy`, `dx`), with `bins` cells from the middle to `cutoff` on each side."""
    import xarray as xr

    stream, seen, model = _pairs(X, y, Trend(trend, degree, coords, crs))
    cells = whole_number("bins", bins, most=limits.VARIOGRAM_BINS)
    width = checked_cutoff(cutoff, seen) / cells
    gamma, pairs = stream.mapped(width, cells)
    steps = width * np.arange(-cells, cells + 1)
    return xr.Dataset(
        {"gamma": (("dy", "dx"), gamma), "pairs": (("dy", "dx"), pairs)},
        {"dx": steps, "dy": steps},
        {"name": model.samples_.name, "unit": model.distance_unit_},
    )


def _pairs(X: Any, y: Any, model: Trend) -> tuple[PairStream, Observations, Trend]:
    seen = model.fit_samples(model.read_samples(X, y)).observations_
    # Differences do not need the mean removed, and keep more digits without it.
    values = seen.values if model.columns_.names == ["Intercept"] else model.residuals_.to_numpy()
    return PairStream(seen.coords, values), seen, model


def checked_cutoff(cutoff: float | None, seen: Observations) -> float:
    if not seen.extent:
        raise KrigletError("There are too few samples for a variogram: all are at one location.")
    return CUTOFF_SHARE * seen.extent if cutoff is None else number("cutoff", cutoff, above=0)


def bin_edges(cutoff: float, bins: Any, width: float | None) -> np.ndarray:
    if width is not None:
        count = np.ceil(cutoff / number("width", width, above=0) - 1e-9)
        steps = np.arange(whole_number("The number of bins", count, most=limits.VARIOGRAM_BINS) + 1)
        return np.minimum(steps * width, cutoff)
    if np.ndim(bins) == 0:
        return np.linspace(0, cutoff, whole_number("bins", bins, most=limits.VARIOGRAM_BINS) + 1)
    edges = np.array([number("A bin's edge", edge, least=0) for edge in np.ravel(bins)])
    if not 2 <= len(edges) <= limits.VARIOGRAM_BINS + 1 or (np.diff(edges) <= 0).any():
        raise KrigletError(f"The bins' edges must be 2 to {limits.VARIOGRAM_BINS + 1:,} increasing distances.")
    return edges
