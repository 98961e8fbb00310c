"""Plots. Each draws on the matplotlib axes that it is given, or else on a new pyplot figure, and returns them."""

from kriglet.plot.maps import components, exceedance, layer, prediction, samples, sd, side_by_side
from kriglet.plot.scores import calibration, comparison, fold_distances, observed_predicted
from kriglet.plot.variograms import directional_variograms, variogram, variogram_map

__all__ = [
    "calibration",
    "comparison",
    "components",
    "directional_variograms",
    "exceedance",
    "fold_distances",
    "layer",
    "observed_predicted",
    "prediction",
    "samples",
    "sd",
    "side_by_side",
    "variogram",
    "variogram_map",
]
