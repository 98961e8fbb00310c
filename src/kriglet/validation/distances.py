"""Whether folds ask for predictions as far from the samples as the map does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from kriglet.errors import notify
from kriglet.estimators.idw import IDW
from kriglet.io.crs import unit_name
from kriglet.spatial.frame import Frame
from kriglet.spatial.places import Places, locate
from kriglet.spatial.samples import Samples
from kriglet.validation.area import embed_with_area, embed_with_hull, nearest_distance
from kriglet.validation.folds import Folds, make_folds
from kriglet.validation.verdict import figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FOLDS_MEASURED = 500
_TOO_CLOSE = 2.0
_TOO_FAR = 4.0
"""Ratios of median distances. Even on a regular lattice, a sample left out is 2.5 times as far as a typical cell."""


@dataclass(frozen=True, eq=False)
class FoldDistances:
    """Distances to the nearest sample that a prediction can use."""

    held_out: np.ndarray
    """From each test sample to its fold's training samples."""
    mapped: np.ndarray
    """From points spread over the map to all samples."""
    scheme: str
    unit: str

    @property
    def medians(self) -> tuple[float, float]:
        """Of `held_out` and of `mapped`."""
        return float(np.median(self.held_out)), float(np.median(self.mapped))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Both distributions, as cumulative curves."""
        from kriglet import plot

        return plot.fold_distances(self, ax=ax)

    def __repr__(self) -> str:
        held_out, mapped = map(figure, self.medians)
        return f"Median distance to a sample ({self.unit}): {mapped} on the map, {held_out} in {self.scheme}"


def fold_distances(cv: Any, X: Any, area: Any, *, coords: Any = None, crs: Any = None) -> FoldDistances:
    """The distances in the folds of `cv`, and in a map of `area`: a `Grid`, a boundary or the target points."""
    coords = getattr(cv, "coords", None) if coords is None else coords
    crs = getattr(cv, "crs", None) if crs is None else crs
    samples = IDW(coords=coords, crs=crs).read_samples(X, np.zeros(len(locate(X, coords, crs).places)))
    return _measure(make_folds(cv, samples, X), samples.places, *embed_with_area(samples.places, area, coords))


def notice_unlike_distances(folds: Folds, samples: Samples, area: Any) -> None:
    """Say if the scores describe another task than mapping `area` or, without one, the samples' convex hull."""
    places, names = samples.places, samples.coordinate_names or None
    embedded = embed_with_hull(places) if area is None else embed_with_area(places, area, names)
    if embedded is None:
        return
    held_out, mapped = _measure(folds, places, *embedded).medians
    where = "the area between the samples" if area is None else "the map"
    facts = f"a held-out sample is typically {figure(held_out)} from a training sample, and {where} {figure(mapped)}"
    remedy = "cv=KNNDM(grid) (--cv knndm) matches the map's distances"
    if mapped > _TOO_CLOSE * held_out:
        notify(
            f"The samples are clustered, or cover only part of the map: {facts}. The scores are likely to be too good, "
            f"and may favour the wrong method; {remedy}."
        )
    elif area is not None and held_out > _TOO_FAR * mapped > 0:
        notify(f"The folds are harder than the map: {facts}. The scores are likely to be too poor; {remedy}.")


def _measure(folds: Folds, places: Places, working: np.ndarray, targets: np.ndarray) -> FoldDistances:
    # Each fold builds a search tree, so of very many, some stand for all.
    step = -(-len(folds.tests) // _FOLDS_MEASURED)
    splits = map(folds.split, range(0, len(folds.tests), step))
    held_out = np.concatenate([nearest_distance(working[train], working[test]) for train, test in splits])
    unit = "metre" if Frame.fit(places.coords, places.crs).geographic else unit_name(places.crs)
    return FoldDistances(held_out, nearest_distance(working, targets), folds.name, unit)
