"""The headline figures, and where not to trust the map."""

from typing import NamedTuple

import numpy as np

from kriglet.errors import KrigletError, counted, joined
from kriglet.estimators.outputs import EXTRAPOLATED, FILLED, NEGATIVE
from kriglet.validation.area import embed_with_area, nearest_distance
from kriglet.validation.distances import FoldDistances, fold_distances
from kriglet.validation.kinds import MEAN, kind_of
from kriglet.validation.scores import LEVEL
from kriglet.validation.verdict import figure
from kriglet.workflow.mapping import MapResult
from kriglet.workflow.methods import validation_scheme
from kriglet.workflow.report.cells import Cells
from kriglet.workflow.report.wording import length, share

_SIDES = (("north", "south"), ("west", "east"))
_MOSTLY = 0.8
_EVEN_SD = 1.15
"""The ratio of a high sd to the median below which no part of the map stands out."""


class Point(NamedTuple):
    heading: str
    text: str


def headlines(result: MapResult) -> list[Point]:
    """The error, the gain over the mean and the intervals' coverage: each a figure and what it means."""
    if result.comparison is None:
        return []
    table, models = result.comparison.table, result.comparison.models
    own = table.loc[result.method]
    points = [Point(figure(own["rmse"]), f"typical error (RMSE) in {result.inputs.value}, on samples held out")]
    mean = next((name for name in table.index if kind_of(models[name]) == MEAN), result.method)
    if mean != result.method and (baseline := table.at[mean, "rmse"]) > 1e-12 * abs(result.model.samples_.values).max():
        gain = 1 - own["rmse"] / baseline
        points += [Point(f"{abs(gain):.0%}", f"{'more' if gain < 0 else 'less'} error than the mean of the samples")]
    if result.model.has_uncertainty:
        points += [Point(f"{own['coverage']:.0%}", f"of held-out values lay in their {LEVEL:.0%} interval")]
    return points


def validation_distances(result: MapResult) -> FoldDistances | None:
    """The distances in the folds that the comparison used."""
    if result.comparison is None:
        return None
    validation, cv = result.comparison.validations[result.method], validation_scheme(result.recipe, result.inputs)
    folds = validation.table["fold"].nunique()
    if cv == "auto" and validation.scheme == f"{folds}-fold":  # which depends on the methods compared
        cv = folds
    rows = validation.positions if folds > 1 else result.model.samples_.positions
    try:
        return fold_distances(cv, result.inputs.samples.iloc[rows], result.inputs.grid)
    except KrigletError:
        return None


def cautions(result: MapResult, cells: Cells, distances: FoldDistances | None) -> list[Point]:
    found = [
        ("Far from samples", _far(result, distances)),
        ("Beyond the sampled levels", _beyond_levels(result)),
        ("Where the sd is high", _uncertain(cells)),
        ("Beyond the sampled covariates", _extrapolated(result, cells)),
        ("Negative predictions", _negative(result)),
        ("Empty cells", _empty(result)),
    ]
    return [Point(heading, text) for heading, text in found if text]


def _far(result: MapResult, distances: FoldDistances | None) -> str | None:
    unit, places = result.model.distance_unit_, result.model.samples_.places
    try:
        mapped = distances.mapped if distances else nearest_distance(*embed_with_area(places, result.inputs.grid))
    except KrigletError:  # an area too thin to hold any of the points tried
        return None
    in_plan = " in plan" * (result.recipe.level is not None)
    text = (
        f"Half of the map is within {length(np.median(mapped), unit)} of a sample{in_plan}, "
        f"and the remotest part is about {length(mapped.max(), unit)} from one."
    )
    if distances is None or in_plan:
        return text
    tested = float(np.quantile(distances.held_out, 0.95))
    if untested := float(np.mean(mapped > tested)):
        text += (
            f" Beyond {length(tested, unit)} ({share(untested)} of the map), "
            "the validation says little about the error."
        )
    return text


def _beyond_levels(result: MapResult) -> str | None:
    level, sampled = result.recipe.level, result.model.samples_.places.coords[:, -1]
    if level is None or sampled.min() <= level <= sampled.max():
        return None
    return f"The map is at level {level:g}, and the samples lie from {sampled.min():g} to {sampled.max():g}."


def _uncertain(cells: Cells) -> str | None:
    sd = cells.bands.get("sd")
    if sd is None or not np.isfinite(sd).any() or not np.nanmax(sd):
        return None
    median, high, highest = np.nanquantile(sd, [0.5, 0.9, 1])
    text = f"The standard deviation (sd) of the error is typically {figure(median)}, and at most {figure(highest)}"
    text += " in the cells shown." if cells.step > 1 else "."
    if high > _EVEN_SD * median:
        text += f" It is highest, from {figure(high)} up, in a tenth of the map{_whereabouts(sd >= high)}."
    elif highest <= _EVEN_SD * median:
        text += " No part of the map stands out."
    return text


def _extrapolated(result: MapResult, cells: Cells) -> str | None:
    counts = result.summary["cells"]
    if not counts[EXTRAPOLATED]:
        return None
    ranges = [f"{name} {figure(low)} to {figure(high)}" for name, (low, high) in result.model.covariate_ranges_.items()]
    return (
        f"In {share(counts[EXTRAPOLATED] / counts[FILLED])} of the map{_whereabouts(cells.bands[EXTRAPOLATED] > 0)}, "
        f"a covariate is outside the range sampled ({'; '.join(ranges)}), so the trend is untested there."
    )


def _negative(result: MapResult) -> str | None:
    count = result.summary["cells"][NEGATIVE]
    return f"The prediction is below zero in {counted(count, 'cell')}, although no sample is." if count else None


def _empty(result: MapResult) -> str | None:
    reasons = result.summary["cells"]["empty_because"]
    causes = [f"in {counted(count, 'cell')} because {reason}" for reason, count in reasons.items()]
    return f"There is no prediction {joined(causes)}." if causes else None


def _whereabouts(marked: np.ndarray) -> str:
    """A clause that names the half or quarter of the map in which most marked cells lie, if there is one.

    >>> _whereabouts(np.array([[1, 0], [0, 0]])), _whereabouts(np.array([[0, 0], [1, 1]])), _whereabouts(np.eye(2))
    (', mostly in the north-west', ', mostly in the south', '')
    """
    sides = [
        side
        for places, count, (first, last) in zip(np.nonzero(marked), marked.shape, _SIDES, strict=True)
        for side, within in ((first, places + 0.5 < count / 2), (last, places + 0.5 > count / 2))
        if within.sum() > _MOSTLY * len(places)
    ]
    return f", mostly in the {'-'.join(sides)}" if sides else ""
