"""Maps of the cells' means."""

from dataclasses import dataclass, fields, replace

import numpy as np

from kriglet.core.back_transformed import hermite_terms, variance_in_block, with_moments
from kriglet.core.distribution import Predictive
from kriglet.core.joint import Targets
from kriglet.core.sites import group_rows
from kriglet.core.support import block_support
from kriglet.estimators.field import Field, Located
from kriglet.estimators.mapping import MapJob, Tile
from kriglet.estimators.outputs import TREND, Outputs
from kriglet.io.crs import same_crs
from kriglet.models.packed import as_points
from kriglet.spatial.places import Places
from kriglet.spatial.samples import with_derived

_UNIT_CELL = block_support(np.eye(2))
_SHAPE_BITS = 8
"""Cells whose sides agree to so many bits share a support."""


def block_job(job: MapJob) -> "BlockJob":
    field = Field.of(job.model, "predict the means of cells") if job.model.has_uncertainty else None
    return BlockJob(**{item.name: getattr(job, item.name) for item in fields(job) if item.init}, field=field)


@dataclass(frozen=True)
class BlockJob(MapJob):
    field: Field | None = None

    def distribution(self, places: Places, tile: Tile) -> Predictive:
        centres = np.stack(np.meshgrid(self.grid.x[tile[1]], self.grid.y[tile[0]]), axis=-1)
        inside = self.grid.inside(*tile)
        centres = centres.reshape(-1, 2) if inside is None else centres[inside]
        at_centres = self.model.distribution(places, Outputs(sd=False, layers=self.outputs.layers))
        if self.field is None:
            nodes = (self._moved(places, centres, node[:2]) for node in _UNIT_CELL)
            means = [self.model.distribution(node, self.outputs).prediction for node in nodes]
            # As in kriging, the centre decides whether a cell has an answer.
            filled = np.where(np.isnan(means), at_centres.prediction, means)
            return replace(at_centres, mean=_UNIT_CELL[:, 3] @ filled + 0 * at_centres.mean)
        answered = np.flatnonzero(~np.isnan(at_centres.mean))
        if not len(answered):
            return replace(at_centres, variance=at_centres.mean)
        blocks = self._blocks(self.field, places.take(answered), centres[answered])
        blocks = blocks.spread(answered, at_centres.gaps)
        return replace(blocks, layers=at_centres.layers | blocks.layers)

    def _blocks(self, field: Field, places: Places, centres: np.ndarray) -> Predictive:
        located = field.locate(places, share=0.0)
        targets = located.targets
        if field.linear.degree > 1 or self.model.samples_.derived:
            drifts = (self._node(field, located, places, centres, node[:2]).drift * node[3] for node in _UNIT_CELL)
            targets = targets._replace(drift=sum(drifts, np.zeros(targets.drift.shape)))
        shapes = self._shapes(places, centres)
        parts = [
            field.predict(targets.take(rows), located.offset[rows], block_support(edges)) for rows, edges in shapes
        ]
        blocks = Predictive.joined(parts).spread(np.concatenate([rows for rows, _ in shapes]), {})
        if blocks.transform is not None:
            return self._back_transformed(field, blocks, located, places, centres)
        if TREND in self.outputs.layers and field.linear is self.model:
            blocks.layers[TREND] = field.linear._trend_at(targets.drift)
        return blocks

    def _back_transformed(
        self, field: Field, blocks: Predictive, located: Located, places: Places, centres: np.ndarray
    ) -> Predictive:
        centre = field.predict(located.targets, located.offset)
        mean, scale, terms = np.zeros(len(places)), np.zeros(len(places)), np.zeros(1)
        for *offset, _, weight in _UNIT_CELL:
            node = field.predict(self._node(field, located, places, centres, np.array(offset)), located.offset)
            if (unreached := np.isnan(node.mean)).any():
                node = replace(node, mean=np.where(unreached, centre.mean, node.mean))
                node = replace(node, variance=np.where(unreached, centre.scale, node.scale) ** 2)
            mean += weight * node.prediction
            scale += weight * node.scale
            terms = terms + weight * hermite_terms(node)
        correlation = np.minimum(blocks.scale / np.where(scale > 0, scale, 1.0), 1.0) ** 2
        sd = np.sqrt(variance_in_block(terms, correlation))
        return with_moments(centre, mean, sd, shaped=bool(self.outputs.quantiles or self.outputs.exceed))

    def _node(self, field: Field, located: Located, places: Places, centres: np.ndarray, offset: np.ndarray) -> Targets:
        """The same point of every cell. Where its trend is unknown, the centre's stands in."""
        moved = self._moved(places, centres, offset)
        working = self.model.frame_.embed(moved.coords)
        drift = field.linear.drift_at(moved, working)[0]
        return Targets(as_points(working, share=0.0), np.where(np.isfinite(drift), drift, located.targets.drift))

    def _moved(self, places: Places, centres: np.ndarray, offset: np.ndarray) -> Places:
        """The places at `offset` cells from the centres, with the centres' covariates."""
        plane = Places(centres + offset * self.grid.resolution, self.grid.crs).in_crs(self.model.crs_).coords
        coords = np.hstack([np.where(np.isfinite(plane), plane, places.coords[:, :2]), places.coords[:, 2:]])
        return with_derived(replace(places, coords=coords), self.model.samples_.derived)

    def _shapes(self, places: Places, centres: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groups of cells of one shape, each with its two sides in working coordinates."""
        frame, own, wanted = self.model.frame_, self.model.crs_, self.grid.crs
        if not frame.geographic and (own is None or wanted is None or same_crs(own, wanted)):
            return [(np.arange(len(places)), np.diag(self.grid.resolution))]

        def at(offset: np.ndarray) -> np.ndarray:
            return frame.embed(self._moved(places, centres, offset).coords)

        sides = np.stack([2 * (at(quarter) - at(-quarter)) for quarter in np.eye(2) / 4], axis=1)
        unit = np.ldexp(1.0, np.frexp(np.linalg.norm(sides, axis=2, keepdims=True))[1] - _SHAPE_BITS - 1)
        sides = np.round(sides / unit) * unit
        group, first = group_rows(sides.reshape(len(sides), -1).T)
        members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
        return list(zip(members, sides[first], strict=True))
