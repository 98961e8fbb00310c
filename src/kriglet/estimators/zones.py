"""The mean of each polygon, and its error."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from kriglet.core.back_transformed import variance_in_zone, with_moments
from kriglet.core.distribution import Predictive
from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.estimators.field import Field
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.mapping import MapJob, Progress
from kriglet.estimators.outputs import NEGATIVE, count_negative, report
from kriglet.io.vectors import read_vector
from kriglet.spatial.outline import polygons_of
from kriglet.spatial.places import Places
from kriglet.spatial.zones import MOST_NODES, mapped_area, nodes_of, relative_areas, zone_outlines
from kriglet.threads import map_on_threads

COVERED = "covered"
_NO_AREA, _OFF_GRID = "the geometry has no area", "the area lies outside the grid or its boundary"
_WHOLE = 1 - 1e-6

# Points this close follow the errors well enough for their standard deviation to be right to within 1%.
_LEAST_NODES, _NODES_PER_SAMPLE, _NODES_PER_RANGE = 500, 25, 6
_TOO_COARSE = 2.5
"""With this many times fewer points than that, the error may pass 2%."""
_SPARE_NODES = 2**22
"""Shared among the zones, to subdivide cells that are too coarse."""


class ZoneMean(NamedTuple):
    mean: float = math.nan
    variance: float = math.nan
    covered: float = 0.0
    reasons: tuple[str, ...] = ()
    """Why some of the area has no prediction, the main cause first."""
    coarse: bool = False


def predict_zones(job: MapJob, polygons: Any, layer: str | None, progress: Progress | None) -> gpd.GeoDataFrame:
    frame = read_vector(polygons, layer)
    field = Field.of(job.model, "predict the means of zones") if job.model.has_uncertainty else None
    outlines = zone_outlines(frame, job.grid)
    zoning = _Zoning(job, field, min(max(_SPARE_NODES // len(outlines), 4 * _LEAST_NODES), MOST_NODES))
    zones: list[ZoneMean] = []
    for zone in map_on_threads(zoning.predict, zoning.clipped(outlines)):
        zones.append(zone)
        if progress:
            progress(len(zones), len(outlines))
    if all(zone.reasons in [(_OFF_GRID,), (_NO_AREA,)] and not zone.covered for zone in zones):
        raise KrigletError(f"No zone overlaps {job.grid!r}. Check the CRS of each.")

    mean, variance, covered = np.array([zone[:3] for zone in zones]).T
    shaped = bool(job.outputs.quantiles or job.outputs.exceed)
    predictive = with_moments(field.unit, mean, np.sqrt(variance), shaped) if field else Predictive(mean)
    columns = job.outputs.columns(predictive) | {COVERED: np.where(covered > _WHOLE, 1.0, covered)}
    _give_notices(zones, frame.index, count_negative(mean, job.model.value_range_))
    if taken := [repr(name) for name in columns if name in frame.columns]:
        notify(f"The zones' own {listed(taken)} gave way to the results of the same name.")
    return frame.assign(**columns)


def _give_notices(zones: list[ZoneMean], labels: Any, negative: int) -> None:
    report(Counter([zone.reasons[0] for zone in zones if not zone.covered]) + Counter({NEGATIVE: negative}), "zone")
    partial = Counter(reason for zone in zones if 0 < zone.covered <= _WHOLE for reason in zone.reasons)
    for reason, count in partial.items():
        notify(
            f"In part of {counted(count, 'zone')}, {reason}. The results describe the rest, whose share of the area "
            f"is in the column {COVERED!r}."
        )
    if coarse := [label for label, zone in zip(labels, zones, strict=True) if zone.coarse]:
        notify(
            f"The sd of {counted(len(coarse), 'zone')} ({listed(coarse)}) may be too large: the variogram's range or "
            "the samples' spacing is too short to follow across so much area."
        )


@dataclass(frozen=True)
class _Zoning:
    job: MapJob
    field: Field | None
    affordable: int
    """The points that one zone may be subdivided into."""

    def clipped(self, outlines: list[Any]) -> list[tuple[Any, Any]]:
        """Each outline, with its part that the grid maps."""
        mapped = mapped_area(self.job.grid)
        shapely.prepare(mapped)
        return [
            (whole, whole)
            if whole is None or mapped.contains(whole)
            else (whole, shapely.multipolygons(polygons_of(mapped.intersection(whole))))
            for whole in outlines
        ]

    def predict(self, zone: tuple[Any, Any]) -> ZoneMean:
        whole, outline = zone
        if outline is None or not outline.area:
            return ZoneMean(reasons=(_NO_AREA if whole is None else _OFF_GRID,))
        job, detail = self.job, self._detail(outline)
        coords, areas = nodes_of(outline, job.grid, min(detail, self.affordable))
        shrink = relative_areas(coords[:, 1], job.grid)
        areas = areas * shrink / np.average(shrink, weights=areas)
        if job.level is not None:
            coords = np.column_stack([coords, np.full(len(coords), job.level)])
        places = job.model.places_at(coords, job.grid.crs, job.covariates)
        mean, variance, rows, gaps = self._average(places, areas, detail)
        lost = Counter({reason: areas[hit].sum() / whole.area for reason, hit in gaps.items()})
        lost[_OFF_GRID] = 1 - outline.area / whole.area
        reasons = tuple(reason for reason, share in lost.most_common() if share > 1e-9)
        return ZoneMean(
            mean,
            variance,
            areas[rows].sum() / whole.area,
            reasons,
            detail > _TOO_COARSE * max(len(areas), _LEAST_NODES),
        )

    def _average(
        self, places: Places, areas: np.ndarray, detail: float
    ) -> tuple[float, float, np.ndarray, dict[str, np.ndarray]]:
        """The mean and its variance, the places that they describe, and the others by reason."""
        if (field := self.field) is None:
            points = self.job.model.distribution(places, self.job.outputs)
            rows = np.flatnonzero(~np.isnan(points.mean))
            return _mean(points.prediction[rows], areas[rows]), math.nan, rows, points.gaps
        rows, targets, offset, gaps = field.locate(places, share=0.0)
        if not len(rows):
            return math.nan, math.nan, rows, gaps
        weights = areas[rows]
        if field.unit.transform is None:
            mean, variance, reached = field.average(targets, weights)
            mean, variance = mean + _mean(offset[reached], weights[reached]), variance * field.inflation
        else:
            points = field.predict(targets, offset)
            reached = ~np.isnan(points.mean)
            points = Predictive(points.mean[reached], points.scale[reached] ** 2, points.transform, points.freedom)
            weights = weights[reached] / (weights[reached].sum() or 1.0)
            mean = variance = _mean(points.prediction, weights)
            if reached.any():
                system, targets = field.kriging.system_, targets.take(reached)
                variance = variance_in_zone(system, targets, weights, points, field.inflation, detail)
        unreached = np.zeros(len(places))
        unreached[rows[~reached]] = np.nan
        return mean, variance, rows[reached], gaps | field.unreached(unreached)

    def _detail(self, outline: Any) -> float:
        """The points that it takes to follow the errors across a zone."""
        if self.field is None or not isinstance(self.field.linear, Kriging):
            return _LEAST_NODES
        model, structures = self.job.model, self.field.linear.variogram_.structures
        left, bottom, right, top = outline.bounds
        share_of_box = outline.area / ((right - left) * (top - bottom))
        x, y = self._samples
        beside = y[np.searchsorted(x, left) : np.searchsorted(x, right)]
        samples = np.count_nonzero((beside >= bottom) & (beside <= top)) * share_of_box
        ranges = [part.range * part.anisotropy.ratio for part in structures if part.has_sill and part.psill]
        middle, half = np.array([left + right, bottom + top]) / 2, np.diag([right - left, top - bottom]) / 2
        ends = Places(middle + np.vstack([half, -half]) / 2, self.job.grid.crs).in_crs(model.crs_).coords
        ends = model.frame_.embed(ends)
        area = np.nan_to_num(4 * np.linalg.norm(ends[:2] - ends[2:], axis=1).prod() * share_of_box, posinf=0)
        per_area = (_NODES_PER_RANGE / min(ranges, default=math.inf)) ** 2
        return max(_LEAST_NODES, _NODES_PER_SAMPLE * samples, area * per_area)

    @cached_property
    def _samples(self) -> np.ndarray:
        """The samples' x and y in the grid's CRS, from west to east."""
        coords = self.job.model.samples_.places.in_crs(self.job.grid.crs).coords[:, :2]
        return np.ascontiguousarray(coords[np.argsort(coords[:, 0])].T)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(values, weights=weights)) if len(values) else math.nan
