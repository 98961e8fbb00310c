"""Folds whose distances to the training samples match those of the map."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from kriglet.core.sites import group_rows
from kriglet.errors import KrigletError, counted
from kriglet.models.checks import whole_number
from kriglet.spatial.places import Places
from kriglet.validation.area import embed_with_area, nearest_distance
from kriglet.validation.splitters import SpatialSplitter, Splits, seed_of, splits_by_label

_CLUSTERED_AT_MOST = 2000
_CLUSTERINGS = 30
_LARGEST_FOLD = 0.5


class KNNDM(SpatialSplitter):
    """k-fold nearest neighbour distance matching, for a map of `area`: a `Grid`, a boundary or the target points.

    It clusters the samples ever more finely, merges the clusters into folds, and keeps the folds whose distances from
    test to training samples are closest (by Wasserstein distance) to those from the map to all samples. For samples
    that are spread over the whole area, those are random folds.
    """

    def __init__(
        self,
        area: Any,
        n_splits: int = 5,
        *,
        random_state: int = 0,
        coords: Sequence[Any] | None = None,
        crs: Any = None,
    ) -> None:
        self.area = area
        self.n_splits = whole_number("n_splits", n_splits, least=2)
        self.random_state = seed_of(random_state)
        self.coords = coords
        self.crs = crs

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split_places(self, places: Places) -> Splits:
        from scipy.stats import wasserstein_distance

        working, targets = embed_with_area(places, self.area, self.coords)
        location, first = group_rows(working.T)
        if len(first) < self.n_splits:
            raise KrigletError(f"{counted(len(first), 'location')} cannot make {self.n_splits} folds.")
        sites = working[first]
        wanted = nearest_distance(sites, targets)

        def mismatch(labels: np.ndarray) -> float:
            held_out = [nearest_distance(sites[train], sites[test]) for train, test in splits_by_label(labels)]
            return float(wasserstein_distance(np.concatenate(held_out), wanted))

        return splits_by_label(min(self._candidates(sites), key=mismatch)[location])

    def _candidates(self, sites: np.ndarray) -> Iterator[np.ndarray]:
        """Each site's fold: at random, and then for each clustering that gives no fold too large a share."""
        from scipy.cluster.hierarchy import fcluster, linkage

        shuffled = np.random.default_rng(self.random_state).permutation(len(sites))
        yield shuffled % self.n_splits
        seeds, centred = sites[shuffled < _CLUSTERED_AT_MOST], sites - sites.mean(axis=0)
        tree, seed_of_site = linkage(seeds, "ward"), cKDTree(seeds).query(sites)[1]
        along = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
        largest = max(_LARGEST_FOLD, 1.2 / self.n_splits) * len(sites)
        for count in np.unique(np.geomspace(self.n_splits, len(seeds), _CLUSTERINGS).round()):
            labels = _merged(fcluster(tree, count, "maxclust")[seed_of_site] - 1, along, self.n_splits)
            sizes = np.bincount(labels, minlength=self.n_splits)
            if sizes.min() > 0 and sizes.max() <= largest:
                yield labels

    def describe(self) -> str:
        return f"{self.n_splits} folds matched to the map's distances"

    def __repr__(self) -> str:
        return f"KNNDM(<{type(self.area).__name__}>, n_splits={self.n_splits}, random_state={self.random_state})"


def _merged(cluster: np.ndarray, along: np.ndarray, folds: int) -> np.ndarray:
    """A large cluster is a fold. The others take turns `along` the main axis, which keeps neighbours apart."""
    sizes = np.bincount(cluster)
    order = np.argsort(np.bincount(cluster, along) / sizes)
    is_large = sizes[order] > len(cluster) / folds
    large, small = order[is_large], order[~is_large]
    fold = np.empty(len(sizes), np.intp)
    fold[large] = np.arange(len(large))
    fold[small] = len(large) + np.arange(len(small)) % (folds - len(large))
    return fold[cluster]
