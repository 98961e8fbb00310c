"""The estimators' methods for averages over areas and for realisations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from kriglet.errors import KrigletError
from kriglet.estimators.mapping import MapJob, Progress
from kriglet.spatial.grid import Grid

if TYPE_CHECKING:
    import geopandas as gpd
    import xarray as xr

    from kriglet.estimators.base import SpatialEstimator


class Decisions:
    """A mixin of `SpatialEstimator`. The work is done in modules that know the subclasses, and so load on use."""

    def predict_zones(
        self,
        polygons: Any,
        grid: Grid,
        covariates: Any = None,
        quantiles: Sequence[float] = (),
        exceed: Sequence[float] = (),
        *,
        layer: str | None = None,
        z: float | None = None,
        progress: Progress | None = None,
    ) -> "gpd.GeoDataFrame":
        """The polygons, with the columns of `predict_points` for each one's mean in the data's units.

        `polygons` is a vector file, a GeoDataFrame, a GeoSeries or Shapely geometries. The results describe the part of
        each that lies on the grid and has a prediction; the column `covered` is that part's share of the area.
        """
        from kriglet.estimators.zones import predict_zones

        job = cast("SpatialEstimator", self).map_job(grid, covariates, quantiles=quantiles, exceed=exceed, z=z)
        with job.covariates:
            return predict_zones(job, polygons, layer, progress)

    def simulate(
        self,
        grid_or_points: Any,
        n: int,
        random_state: Any = None,
        covariates: Any = None,
        conditional: bool = True,
        *,
        neighbours: int = 32,
        z: float | None = None,
    ) -> "xr.DataArray":
        """`n` equally likely fields in the data's units, on (realisation, y, x) or (realisation, point).

        They honour the samples and vary with the trend's uncertainty; unless `conditional`, they vary freely around the
        fitted trend. A few thousand targets are drawn exactly, and more in sequence, each given so many `neighbours`.
        """
        from kriglet.estimators.simulation import simulate_model

        model = cast("SpatialEstimator", self)
        if isinstance(grid_or_points, Grid):
            job = model.map_job(grid_or_points, covariates, z=z)
            with job.covariates:
                return simulate_model(model, job, n, random_state, conditional, neighbours)
        if covariates is not None or z is not None:
            raise KrigletError("covariates and z are for a grid. Points carry theirs as columns, as from extract.")
        return simulate_model(model, model._locate(grid_or_points), n, random_state, conditional, neighbours)

    def _block_job(self, job: MapJob) -> MapJob:
        """The same map, of each cell's mean instead of its centre."""
        from kriglet.estimators.blocks import block_job

        return block_job(job)
