"""Predicting a grid, tile by tile. Threads, Dask and the GeoTIFF writer all map the same function."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from kriglet import limits
from kriglet.core.distribution import Predictive
from kriglet.errors import KrigletError, listed
from kriglet.estimators.outputs import FILLED, OUTSIDE, Outputs, empty_reasons, report, tally
from kriglet.spatial.covariates import Covariates
from kriglet.spatial.grid import Grid
from kriglet.spatial.places import Places
from kriglet.threads import map_on_threads

if TYPE_CHECKING:
    import xarray as xr

    from kriglet.estimators.base import SpatialEstimator

Tile = tuple[slice, slice]
TileResult = tuple[dict[str, np.ndarray], Counter[str]]
Progress = Callable[[int, int], object]
"""Called with the tiles done and their total."""


@dataclass(frozen=True)
class MapJob:
    model: "SpatialEstimator"
    grid: Grid
    covariates: Covariates
    outputs: Outputs
    level: float | None = None
    """The third coordinate of the cells."""

    def cells(self, tile: Tile) -> tuple[Places, np.ndarray | None]:
        """The centres of a tile's cells inside the boundary, with their covariates, and the mask that picks them."""
        x, y, inside = self.grid.x[tile[1]], self.grid.y[tile[0]], self.grid.inside(*tile)
        axes = np.empty((2 + (self.level is not None), len(y), len(x)))
        axes[0], axes[1], axes[2:] = x, y[:, None], self.level or 0.0
        axes = axes.reshape(len(axes), -1) if inside is None else axes[:, inside]
        return self.model.places_at(axes.T, self.grid.crs, self.covariates), inside

    def distribution(self, places: Places, tile: Tile) -> Predictive:
        return self.model.distribution(places, self.outputs)

    def predict(self, tile: Tile) -> TileResult:
        """Every variable on one tile, and the tally of its cells."""
        places, inside = self.cells(tile)
        shape = tile[0].stop - tile[0].start, tile[1].stop - tile[1].start
        outside = Counter({OUTSIDE: shape[0] * shape[1] - len(places)})
        if not len(places):
            return dict.fromkeys(self.outputs.names, np.full(shape, np.nan)), outside
        predictive = self.distribution(places, tile)
        arrays = {}
        for name, values in self.outputs.columns(predictive).items():
            arrays[name] = values.reshape(shape) if inside is None else np.full(shape, np.nan)
            if inside is not None:
                arrays[name][inside] = values
        return arrays, tally(predictive, self.model.value_range_) + outside

    def tiles(self, within: Tile | None = None) -> list[Tile]:
        """The tiles of the grid, or of a part of it."""
        # Large tiles match the GeoTIFF's blocks; a small grid needs smaller ones to keep all threads busy.
        side = 256 if self.grid.size > 2**21 else 128
        rows, cols = (
            [slice(start, min(start + side, span.stop)) for start in range(span.start, span.stop, side)]
            for span in within or [slice(0, length) for length in self.grid.shape]
        )
        return [(row, col) for row in rows for col in cols]

    def _results(self, tiles: list[Tile], client: Any) -> Iterator[TileResult]:
        if client is None:
            return map_on_threads(self.predict, tiles)
        from kriglet.estimators.cluster import tiles_from_cluster

        return tiles_from_cluster(client, self, tiles)

    def run(
        self,
        sink: Callable[[slice, slice, dict[str, np.ndarray]], object],
        progress: Progress | None,
        client: Any = None,
    ) -> Counter[str]:
        """Hand each tile to `sink`, on the caller's thread, and give notice of what the tally shows."""
        tiles, total = self.tiles(), Counter[str]()
        with closing(cast("Generator[TileResult, None, None]", self._results(tiles, client))) as results:
            for index, (arrays, counts) in enumerate(results):
                sink(*tiles[index], arrays)
                total.update(counts)
                if progress:
                    progress(index + 1, len(tiles))
        if total[OUTSIDE] == self.grid.size:
            raise KrigletError("No cell centre lies inside the boundary. Use a finer resolution, or check its CRS.")
        report(total, "cell")
        return total

    def in_memory(self, progress: Progress | None = None) -> "xr.Dataset":
        if self.grid.size * len(self.outputs.names) > limits.CELLS_IN_MEMORY:
            raise KrigletError(
                f"{self.grid.size:,} cells of {len(self.outputs.names)} variables are too many to hold in memory (the "
                f"limit is {limits.CELLS_IN_MEMORY:,} values). Stream them with write_grid, or pass chunks=."
            )
        whole = {name: np.empty(self.grid.shape) for name in self.outputs.names}

        def keep(rows: slice, cols: slice, arrays: dict[str, np.ndarray]) -> None:
            for name, values in arrays.items():
                whole[name][rows, cols] = values

        self.run(keep, progress)
        return self.grid.dataset(whole)

    def to_geotiff(
        self, path: str | os.PathLike, dtype: str, cog: bool, progress: Progress | None, client: Any
    ) -> Counter[str]:
        from kriglet.io.geotiff import GeoTiffWriter
        from kriglet.io.precision import with_enough_precision

        totals, grid = [], self.grid

        def write(dtype: str) -> None:
            with GeoTiffWriter(path, grid.shape, grid.transform, grid.crs, self.outputs.names, dtype, cog) as file:
                totals.append(self.run(file.write, progress, client))
                if not totals[-1][FILLED]:
                    causes = [f"{count:,} because {reason}" for reason, count in empty_reasons(totals[-1]).items()]
                    raise KrigletError(f"Every cell of the map is empty: {listed(causes)}.")

        with_enough_precision(write, dtype)
        return totals[-1]
