"""Searches in which each group of points has a neighbourhood of its own, so that none can crowd out another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kriglet.core.neighbours import Neighbours, NeighbourSearch
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.threads import slices

_TARGETS_AT_ONCE = 2048
_COARSEST_POINTS = 200
_COARSE_SHARE = 0.29  # of the neighbours, for each of the two coarser scales


class GroupedSearch(NeighbourSearch):
    """`min_points` counts the first group: a target with too few of those has no neighbours at all."""

    def __init__(self, points: np.ndarray, groups: np.ndarray, stretch: np.ndarray | None = None) -> None:
        super().__init__(points, stretch)
        self._members = [np.flatnonzero(groups == group).astype(np.int32) for group in np.unique(groups)]
        self._searches = [NeighbourSearch(points[:, members], stretch) for members in self._members]

    def labelled(self, labels: np.ndarray) -> NeighbourSearch:
        twin = super().labelled(labels)
        assert isinstance(twin, GroupedSearch)
        twin._searches = [s.labelled(labels[members]) for s, members in zip(self._searches, self._members, strict=True)]
        return twin

    def _rules(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        return [neighbourhood] + [replace(neighbourhood, min_points=1)] * (len(self._searches) - 1)

    def batches(
        self, targets: np.ndarray, neighbourhood: Neighbourhood, barred: np.ndarray | None = None
    ) -> Iterator[tuple[slice, Neighbours]]:
        groups = list(zip(self._searches, self._members, self._rules(neighbourhood), strict=True))
        for part in slices(targets.shape[1], _TARGETS_AT_ONCE):
            blocks = []
            for search, members, rule in groups:
                pieces = list(search.batches(targets[:, part], rule, None if barred is None else barred[:, part]))
                blocks.append(np.full((part.stop - part.start, pieces[-1][1].indices.shape[1]), -1, np.int32))
                for batch, (indices, counts) in pieces:
                    present = np.arange(indices.shape[1]) < counts[:, None]
                    np.copyto(blocks[-1][batch, : indices.shape[1]], members.take(indices), where=present)
            indices = np.hstack(blocks)
            counts = np.full(len(indices), indices.shape[1], np.int32)
            if indices.min() < 0:
                counts = (indices >= 0).sum(axis=1, dtype=np.int32)
                indices = np.take_along_axis(indices, np.argsort(indices < 0, axis=1, kind="stable"), axis=1).clip(0)
            yield part, Neighbours(indices, counts * self._enough(blocks[0], counts, neighbourhood))

    def _enough(self, first_group: np.ndarray, counts: np.ndarray, neighbourhood: Neighbourhood) -> np.ndarray:
        return first_group[:, 0] >= 0


class MultiscaleSearch(GroupedSearch):
    """The nearest points, and the nearest of two ever sparser, evenly spread selections of them.

    The sparse ones surround a target even in a gap or beside a cluster, where the nearest all lie to one side.
    """

    def __init__(self, points: np.ndarray, stretch: np.ndarray | None = None) -> None:
        coords, count = points[:3] if stretch is None else stretch @ points[:3], points.shape[1]
        scales, chosen = np.zeros(count, np.intp), np.random.default_rng(0).permutation(count)
        coarsest = min(_COARSEST_POINTS, count / 9)
        for scale, wanted in enumerate([np.sqrt(count * coarsest), coarsest], 1):
            chosen = chosen[_one_in_each_cell(coords[:, chosen], wanted)]
            scales[chosen] = scale
        super().__init__(points, scales, stretch)

    def _rules(self, neighbourhood: Neighbourhood) -> list[Neighbourhood]:
        most, coarser = neighbourhood.max_points or 0, len(self._searches) - 1
        each = max(round(_COARSE_SHARE * most), 1)
        return [Neighbourhood(share, neighbourhood.radius) for share in [most - coarser * each, *[each] * coarser]]

    def _enough(self, first_group: np.ndarray, counts: np.ndarray, neighbourhood: Neighbourhood) -> np.ndarray:
        return counts >= neighbourhood.min_points


def search_for(neighbourhood: Neighbourhood, points: np.ndarray, stretch: np.ndarray | None = None) -> NeighbourSearch:
    return (MultiscaleSearch if neighbourhood.multiscale else NeighbourSearch)(points, stretch)


def _one_in_each_cell(coords: np.ndarray, wanted: float) -> np.ndarray:
    """The first point in each cell of a lattice of which about `wanted` cells hold any."""
    spans = np.ptp(coords, axis=1)
    # Measured from off the corner, no cell's edge runs along a row of gridded samples.
    scaled = (coords - coords.min(axis=1, keepdims=True))[spans > 0] / (spans.max() or 1) + 0.0031831
    across, first = max(wanted, 1) ** (1 / max(len(scaled), 1)), np.zeros(1, np.intp)
    for _ in range(5 if len(scaled) else 0):
        cells = (scaled * across).astype(np.int64)
        first = np.unique(np.ravel_multi_index(cells, cells.max(axis=1) + 1), return_index=True)[1]
        if 0.8 < len(first) / wanted < 1.25:
            break
        across = min(across * (wanted / len(first)) ** (1 / len(scaled)), 1e6)
    return np.sort(first)
