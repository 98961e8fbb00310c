"""Empirical variograms and cross-variograms of several variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kriglet.core.coregional_fit import fit_to_cross_bins
from kriglet.core.cross_empirical import CrossBins, cross_bins
from kriglet.core.sites import Observations
from kriglet.models.coregionalisation import Coregionalisation
from kriglet.models.fit_options import VariogramFit
from kriglet.models.variogram import Variogram
from kriglet.spatial.frame import Frame
from kriglet.spatial.secondary import read_joint_samples
from kriglet.variography.empirical import bin_edges, checked_cutoff


@dataclass(frozen=True, eq=False)
class CrossVariograms:
    """The outcome of `cross_variograms`."""

    variables: tuple[str, ...]
    curves: tuple[CrossBins, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row for each bin of each pair of variables. Those without shared locations have `covariance` instead."""
        tables = [
            pd.DataFrame(
                {
                    "first": self.variables[first],
                    "second": self.variables[second],
                    "lag": bins.lag,
                    "pairs": bins.pairs,
                    "covariance" if is_covariance else "gamma": bins.gamma,
                }
            )
            for first, second, bins, is_covariance in self.curves
        ]
        return pd.concat(tables, ignore_index=True)

    def fit(self, family: str | Sequence[str] | VariogramFit | Variogram = "auto") -> Coregionalisation:
        """The valid model that fits best: of the named families, or with the structures of a given model."""
        wanted = family if isinstance(family, VariogramFit | Variogram) else VariogramFit(family)
        return fit_to_cross_bins(self.variables, self.curves, wanted)

    def __repr__(self) -> str:
        return f"Cross-variograms of {', '.join(self.variables)}\n{self.to_frame().to_string(index=False)}"


def cross_variograms(
    X: Any,
    y: Any,
    secondary: Sequence[str] | Mapping[str, Any],
    cutoff: float | None = None,
    bins: int | Sequence[float] = 15,
    *,
    width: float | None = None,
    coords: Any = None,
    crs: Any = None,
) -> CrossVariograms:
    """The variogram of `y` and of each secondary variable, and the cross-variogram of each pair.

    `secondary` is as in `CoKriging`, and the other parameters are as in `empirical_variogram`.
    """
    samples = read_joint_samples(X, y, secondary, None, coords, crs)
    variables = samples.variables(Frame.fit(samples.places.coords, samples.places.crs))
    places, values = map(np.concatenate, zip(*variables, strict=True))
    together = Observations(places, values, np.empty((len(values), 0)), np.zeros(len(values)))
    return CrossVariograms(
        tuple(samples.names), tuple(cross_bins(variables, bin_edges(checked_cutoff(cutoff, together), bins, width)))
    )
