"""Which plots the report shows, and how to read each."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from kriglet import plot
from kriglet.errors import KrigletError
from kriglet.estimators.outputs import EXTRAPOLATED, RESIDUAL, shortest
from kriglet.plot.maps import MOST_MARKERS
from kriglet.plot.style import ORANGE
from kriglet.validation.distances import FoldDistances
from kriglet.workflow.mapping import MapResult
from kriglet.workflow.report.canvas import Picture, new_axes, picture_of
from kriglet.workflow.report.cells import Cells

_LEADING_MAP, _MAP, _PANEL, _CHART, _SQUARE = (4.3, 6.2), (3.5, 4.4), (2.5, 3.4), (4.0, 2.8), (3.3, 3.3)
_SAMPLES_AT_MOST = 20_000
_QUANTILES_AND_THRESHOLDS_AT_MOST = 4
"""Of each. The GeoTIFF has them all."""


class Pictures:
    def __init__(self, result: MapResult, cells: Cells, distances: FoldDistances | None) -> None:
        self._result, self._cells, self._distances = result, cells, distances
        self._name = result.inputs.value
        self._look: dict[str, Any] = {"boundary": result.inputs.grid, "name": self._name, "unit": result.recipe.unit}

    @cached_property
    def _maps(self) -> Any:
        return self._cells.grid.dataset(self._cells.bands)

    def prediction(self) -> Picture:
        model = self._result.model
        ax = plot.prediction(self._maps, samples=model, title="", ax=new_axes(*_LEADING_MAP), **self._look)
        what = "mean of each cell" if self._result.recipe.block else "value at the centre of each cell"
        dots = " Dots are samples." * (len(model.samples_) <= MOST_MARKERS)
        return picture_of(ax, f"Predicted {self._name}: the {what}.{dots}", self._cells.grid.bounds)

    def maps(self) -> list[Picture]:
        bands, recipe, name = self._cells.bands, self._result.recipe, self._name
        pictures = []
        if np.nansum(bands.get("sd", 0)):
            caption = "The standard deviation (sd) of the prediction's error. Darker is less certain."
            pictures += _drawn(partial(plot.sd, self._maps, **self._look), _MAP, caption)
        for threshold in list(dict.fromkeys(recipe.exceed))[:_QUANTILES_AND_THRESHOLDS_AT_MOST]:
            caption = f"The probability that {name} is above {shortest(threshold)}."
            pictures += _drawn(partial(plot.exceedance, self._maps, threshold, **self._look), _MAP, caption)
        for level in list(dict.fromkeys(recipe.quantile))[:_QUANTILES_AND_THRESHOLDS_AT_MOST]:
            draw = partial(plot.layer, self._maps, f"q{shortest(level)}", title=f"Quantile {level:g}", **self._look)
            pictures += _drawn(draw, _MAP, f"The value that {name} stays below with a probability of {100 * level:g}%.")
        if np.nansum(bands.get(EXTRAPOLATED, 0)):
            look: dict[str, Any] = self._look | {"cmap": ListedColormap(["#e4e4e4", ORANGE]), "vmin": 0, "vmax": 1}
            draw = partial(plot.layer, self._maps, EXTRAPOLATED, title="Extrapolated cells", colour_bar=False, **look)
            pictures += _drawn(draw, _MAP, "In orange cells, a covariate lies outside the range that was sampled.")
        return pictures + self._samples()

    def _samples(self) -> list[Picture]:
        inputs, rows = self._result.inputs, self._result.model.samples_.positions
        caption = f"The measured values of {self._name}."
        if len(rows) > _SAMPLES_AT_MOST:
            caption += f" These are a random {_SAMPLES_AT_MOST:,} of the {len(rows):,} samples."
            rows = np.random.default_rng(0).choice(rows, _SAMPLES_AT_MOST, replace=False)
        if self._result.recipe.level is not None:
            caption += " All levels are shown, with the highest values on top."
        shown = inputs.samples.iloc[rows]
        shown = shown.to_crs(inputs.grid.crs) if shown.crs and inputs.grid.crs else shown
        return _drawn(
            partial(plot.samples, shown, self._name, boundary=inputs.grid, unit=self._result.recipe.unit), _MAP, caption
        )

    def components(self) -> list[Picture]:
        if not np.nansum(np.abs(self._cells.bands.get(RESIDUAL, 0))):  # a trend alone has none
            return []
        axes = plot.components(self._maps, axes=[new_axes(*_PANEL) for _ in range(3)], **self._look)
        transformed = getattr(self._result.model, "transform_", None)
        total = "Their sum, turned back into the data's units." if transformed else "Their sum."
        return list(map(picture_of, axes, ["The trend alone.", "What nearby samples add to it.", total]))

    def variograms(self) -> list[Picture]:
        model = self._result.model
        if not np.ptp(model.samples_.values):
            return []
        if hasattr(model, "variogram_"):
            use = "The line is the model that the map uses."
        else:
            use = "The map uses no variogram: this one is only a check."
        pooled = f"How much samples differ, by the distance between them. A rise means that near ones are alike. {use}"
        by_direction = "The same by direction. Series that stay well apart mean that the pattern has a grain."
        return [
            *_drawn(partial(plot.variogram, model), _CHART, pooled),
            *_drawn(partial(plot.directional_variograms, model), _CHART, by_direction),
        ]

    def validation(self) -> list[Picture]:
        comparison = self._result.comparison
        if comparison is None:
            return []
        validation, size = comparison.validations[self._result.method], (3.0, 0.4 + 0.42 * len(comparison.table))
        scatter = "Each sample against its prediction from other samples. Points should follow the diagonal."
        intervals = "Below the grey band the intervals are too narrow, and above it too wide."
        ties = "Lower is better. A method whose bar reaches the dashed line is a tie with the best."
        reach = "If the dashed curve lies left of the map's, the validation is too easy; if right of it, too hard."
        return [
            *_drawn(partial(plot.observed_predicted, validation), _SQUARE, scatter),
            *_drawn(partial(plot.calibration, validation), _SQUARE, intervals),
            *_drawn(partial(plot.comparison, comparison), size, ties),
            *(_drawn(self._distances.plot, _CHART, reach) if self._distances else []),
        ]


def _drawn(draw: Callable[..., Axes], size: tuple[float, float], caption: str) -> list[Picture]:
    """The picture, or none if the plot does not apply, as calibration does not to IDW."""
    try:
        return [picture_of(draw(ax=new_axes(*size)), caption)]
    except KrigletError:
        return []
