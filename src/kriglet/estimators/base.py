"""What all estimators share: reading samples, and output for points and grids."""

import dataclasses
import os
from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pyproj import CRS
from sklearn.base import RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import TransformerTags

from kriglet.core.distribution import Predictive
from kriglet.core.neighbours import compact_order
from kriglet.errors import KrigletError, collect_notices, counted, listed, notify
from kriglet.estimators.cluster import lazy_map
from kriglet.estimators.decisions import Decisions
from kriglet.estimators.mapping import MapJob, Progress
from kriglet.estimators.outputs import EXTRAPOLATED, Outputs, report, tally
from kriglet.estimators.parameters import Parameterised
from kriglet.estimators.targets import locate_targets
from kriglet.io.columns import find_column, folded
from kriglet.io.crs import describe_crs, parse_crs, unit_name
from kriglet.io.numbers import is_usual_code
from kriglet.models.checks import number
from kriglet.spatial.covariates import Covariates
from kriglet.spatial.frame import Frame
from kriglet.spatial.grid import Grid
from kriglet.spatial.overlap import MIX_UP, far_from, notice_strays, refuse_distant_grid
from kriglet.spatial.places import Places, Source, locate
from kriglet.spatial.samples import Samples, available_names, read_samples, with_derived
from kriglet.threads import map_on_threads, serial_blas, slices

if TYPE_CHECKING:
    import xarray as xr


class NotFitted(KrigletError, NotFittedError):
    """An estimator used before `fit`."""


class Summary(str):
    """Text that shows as itself at a prompt."""

    def __repr__(self) -> str:
        return str(self)


class SpatialEstimator(Decisions, RegressorMixin, Parameterised):
    """A subclass supplies `_fit` and `_predict`, in working coordinates, and names the covariates that it needs."""

    has_uncertainty: ClassVar[bool] = True
    has_trend: ClassVar[bool] = True
    samples_: Samples
    frame_: Frame

    # Fitting

    def fit(self, X: Any, y: Any, error_variance: Any = None) -> Self:
        """Learn from samples. Rows without a value, a coordinate or a covariate are dropped, with a notice.

        `X` is a GeoDataFrame, a DataFrame or an (n, d) array, and `y` holds the values or names their column.
        `error_variance` (a number, an array or a column's name) is the known variance of each sample's error.
        """
        with collect_notices() as notices:
            self.fit_samples(self.read_samples(X, y, error_variance))
            notice_strays(self.frame_.embed(self.samples_.places.coords), self.samples_.index)
            self.diagnose()
        self.notices_, self.settings_ = notices, self.settings()
        self.n_features_in_ = np.shape(X)[1] if isinstance(X, pd.DataFrame) else (*np.asarray(X).shape, 1)[1]
        for notice in notices:
            notify(notice)
        return self

    def read_samples(self, X: Any, y: Any, error_variance: Any = None) -> Samples:
        """The rows of the caller's data that this estimator can use, in its CRS."""
        coords, crs = self.coords_and_crs()
        source = locate(X, coords, crs)
        if source.from_geometry and not np.nan_to_num(source.places.coords[:, 2:]).any():
            source = source.flattened()  # GIS programs often give flat points a height of zero
        if crs is not None:
            source = dataclasses.replace(source, places=source.places.in_crs(parse_crs(crs)))
        samples = read_samples(source, y, error_variance, self._covariates(available_names(source)))
        return samples.without(self._unusable(samples.places))

    def read_test_samples(self, X: Any, y: Any, error_variance: Any = None) -> Samples:
        """Samples on which to score the model, rather than to fit it."""
        return self.read_samples(X, y, error_variance)

    def fit_samples(self, samples: Samples) -> Self:
        """Fit to the output of `read_samples` or a part of it, as each fold of a validation does."""
        self.__dict__.pop("samples_", None)  # a fit that fails must not leave a mixture of old and new
        places = samples.places
        self.crs_, self.frame_ = places.crs, Frame.fit(places.coords, places.crs)
        numeric = {name: v for name, v in places.columns.items() if v.dtype == float and name not in samples.derived}
        self.covariate_ranges_ = {name: (values.min(), values.max()) for name, values in numeric.items()}
        self.value_range_ = float(samples.values.min()), float(samples.values.max())
        self.notices_ = []
        self._fit(samples, self.frame_.embed(places.coords))
        self.samples_ = samples
        return self

    def diagnose(self) -> None:
        """Give notice of signs that the fitted model does not suit the samples."""

    def hold_out(self, folds: np.ndarray) -> Predictive | None:
        """Each sample as predicted from the other folds by the model as fitted, if there is a closed form for that."""
        return None

    def frozen(self) -> "SpatialEstimator":
        """An unfitted copy that keeps the fitted variogram and transform."""
        return clone(self)

    @property
    def fits_parameters(self) -> bool:
        """Whether `fit` learns anything that `hold_out` does not learn again for each fold."""
        return False

    def coords_and_crs(self) -> tuple[Any, Any]:
        return getattr(self, "coords", None), getattr(self, "crs", None)

    def _covariates(self, available: list[str]) -> list[str]:
        return []

    def _unusable(self, places: Places) -> dict[str, np.ndarray]:
        return {}

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "samples_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if hasattr(self, "transform"):  # scikit-learn takes the parameter of that name for a method
            tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as in scikit-learn. `y` may name a column."""
        return float(super().score(X, X[find_column(y, X.columns)] if isinstance(y, str) else y, sample_weight))

    # Predicting

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions at the rows of `X` and, with `return_std`, their standard deviations."""
        columns = self._at_points(self._locate(X), self._checked(Outputs(sd=return_std)))
        return (columns["prediction"], columns["sd"]) if return_std else columns["prediction"]

    def predict_points(
        self,
        X: Any,
        quantiles: Sequence[float] = (),
        exceed: Sequence[float] = (),
        *,
        components: bool = False,
        extrapolated: bool = False,
    ) -> pd.DataFrame:
        """A table with the index (and geometry) of `X`: `prediction`, `sd`, then `q0.05`, `p_exceed_500` and the like.

        `components` adds the `trend` and the kriged `residual`; `extrapolated` marks covariates outside the samples'.
        """
        outputs = self._checked(Outputs.of(self.has_uncertainty, quantiles, exceed, components, extrapolated))
        source = self._locate(X)
        table = pd.DataFrame(self._at_points(source, outputs), index=source.index)
        if hasattr(X, "crs") and getattr(X, "active_geometry_name", "") is not None:
            import geopandas as gpd

            return gpd.GeoDataFrame(table, geometry=X.geometry.array)
        return table

    def predict_grid(
        self,
        grid: Grid,
        covariates: Any = None,
        sd: bool = True,
        quantiles: Sequence[float] = (),
        exceed: Sequence[float] = (),
        block: bool = False,
        chunks: Any = None,
        *,
        components: bool = False,
        extrapolated: bool = False,
        z: float | None = None,
        progress: Progress | None = None,
    ) -> "xr.Dataset":
        """The variables of `predict_points` on (y, x), north up. Cells outside the grid's boundary are not computed.

        `covariates` maps the names in the trend to rasters or tables. Samples in 3-D are mapped at the level `z`. With
        `block`, values are the means of the cells. With `chunks` (cells on a side), the Dataset is lazy, on Dask.
        """
        job = self.map_job(
            grid, covariates, sd, quantiles, exceed, block, components=components, extrapolated=extrapolated, z=z
        )
        if chunks is not None:
            return lazy_map(job, chunks)
        with job.covariates:
            return job.in_memory(progress)

    def write_grid(
        self,
        path: str | os.PathLike,
        grid: Grid,
        covariates: Any = None,
        *,
        dtype: str = "float32",
        cog: bool = False,
        progress: Progress | None = None,
        client: Any = None,
        **options: Any,
    ) -> Counter[str]:
        """Stream what `predict_grid` gives for the same `options` to a GeoTIFF. Returns the count of cells by fate.

        Memory does not grow with the grid. With a `distributed` `client`, its workers compute the tiles.
        """
        job = self.map_job(grid, covariates, **options)
        with job.covariates:
            return job.to_geotiff(path, dtype, cog, progress, client)

    def map_job(
        self,
        grid: Grid,
        covariates: Any = None,
        sd: bool = True,
        quantiles: Sequence[float] = (),
        exceed: Sequence[float] = (),
        block: bool = False,
        *,
        components: bool = False,
        extrapolated: bool = False,
        z: float | None = None,
    ) -> MapJob:
        """The checked description of a map, ready to be run tile by tile."""
        outputs = self._checked(Outputs.of(sd and self.has_uncertainty, quantiles, exceed, components, extrapolated))
        if not isinstance(grid, Grid):
            raise KrigletError(f"Expected a Grid, as from Grid.from_bounds or Grid.like, not {type(grid).__name__}.")
        if not isinstance(block, bool | np.bool_):
            raise KrigletError(f"block is True or False, not {block!r}: blocks are the cells, so set the resolution.")
        z, dimensions = None if z is None else number("z", z), self.samples_.places.coords.shape[1]
        if dimensions != 2 + (z is not None):
            remedy = {
                1: "Use predict.",
                2: "Leave out z= (--level), or name a third coordinate (--z).",
                3: "Give the level to map as z= (--level).",
            }[dimensions]
            raise KrigletError(f"The samples have {counted(dimensions, 'coordinate')}. {remedy}")
        refuse_distant_grid(self.samples_.places, grid)
        layers = Covariates(covariates)
        if lacking := [
            repr(name) for name in self.needed_covariates() if folded(name) not in map(folded, layers.names)
        ]:
            raise KrigletError(f"The map needs {listed(lacking)} in every cell. Give it in covariates= (--covariate).")
        for name in self._taken_as_numbers():
            if name in layers.classes:
                notify(f"{name!r} is Categorical on the map, but was fitted as a number. Fit on extract's output.")
        # A lazy map is computed later, perhaps after this estimator was fitted again.
        job = MapJob(copy(self), grid if grid.crs else dataclasses.replace(grid, crs=self.crs_), layers, outputs, z)
        return self._block_job(job) if block else job

    def places_at(self, coords: np.ndarray, crs: CRS | None, covariates: Covariates) -> Places:
        """Places ready for `distribution`, with the covariates read at them."""
        names = {name: find_column(name, covariates.names) for name in self.needed_covariates()}
        found = covariates.sample(coords[:, 0], coords[:, 1], crs, names.values()) if names and len(coords) else {}
        columns = {name: found[layer] for name, layer in names.items()} if found else {}
        for name, (low, high) in self.covariate_ranges_.items():
            # A raster may hold a nodata code that it does not declare.
            if isinstance(values := columns.get(name), np.ndarray) and values.dtype == float:
                far = np.flatnonzero(np.abs(values - (low + high) / 2) > 4 * (high - low))
                if len(far):
                    values[far[is_usual_code(values[far])]] = np.nan
        return with_derived(Places(coords, crs, columns).in_crs(self.crs_), self.samples_.derived)

    def distribution(self, places: Places, outputs: Outputs) -> Predictive:
        """The predictive distribution at places in the model's CRS, computed on the calling thread."""
        if not np.isfinite(places.coords).all():
            missing = ~np.isfinite(places.coords).all(axis=1)
            known = np.flatnonzero(~missing)
            return self.distribution(places.take(known), outputs).spread(known, {"a coordinate is missing": missing})
        predictive = self._predict(places, self.frame_.embed(places.coords), outputs)
        if self.covariate_ranges_:
            beyond = np.zeros(len(places), bool)
            for name, (low, high) in self.covariate_ranges_.items():
                values, slack = np.asarray(places.columns[name], float), 1e-6 * (high - low)
                beyond |= (values < low - slack) | (values > high + slack)
            predictive.layers[EXTRAPOLATED] = beyond.astype(float)
        return predictive

    def observed_distribution(self, samples: Samples) -> Predictive:
        """The distribution of new observations, which hold the errors that predictions filter out."""
        return self._distribution_in_parts(samples.places, Outputs(sd=self.has_uncertainty))

    def _taken_as_numbers(self) -> list[str]:
        return list(self.covariate_ranges_)

    def needed_covariates(self) -> list[str]:
        """The covariates that targets must bring, since they do not follow from the coordinates."""
        return [name for name in self.samples_.places.columns if name not in self.samples_.derived]

    def _checked(self, outputs: Outputs) -> Outputs:
        self.require_fit()
        if outputs.needs_variance and not self.has_uncertainty:
            raise KrigletError(f"{type(self).__name__} has no uncertainty, and so no sd or probabilities. Use Kriging.")
        if set(outputs.layers) - {EXTRAPOLATED} and not self.has_trend:
            raise KrigletError(f"{type(self).__name__} has no trend, and so no components.")
        return outputs

    def require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _locate(self, X: Any) -> Source:
        """Targets in the model's CRS, with the covariates that it needs."""
        self.require_fit()
        return locate_targets(self, X)

    def notice_distant(self, places: Places) -> bool:
        """Give notice of places far from all samples, and say whether all of them are."""
        own, finite = self.samples_.places.coords, np.isfinite(places.coords).all(axis=1)
        if places.coords.shape[1] != own.shape[1]:
            return False
        working = self.frame_.embed(own[:: max(len(own) // 10_000, 1)])
        far = far_from(np.array([working.min(axis=0), working.max(axis=0)]), self.frame_.embed(places.coords[finite]))
        if far.any():
            notify(f"{counted(int(far.sum()), 'point')} far outside the area sampled got no real prediction. {MIX_UP}")
        return bool(far.any() and far.all())

    def _at_points(self, source: Source, outputs: Outputs) -> dict[str, np.ndarray]:
        predictive = self._distribution_in_parts(source.places, outputs)
        self.notice_distant(source.places)
        report(tally(predictive, self.value_range_), "point")
        return outputs.columns(predictive)

    def _distribution_in_parts(self, places: Places, outputs: Outputs) -> Predictive:
        step = 2 ** int(np.clip(np.log2(len(places) + 1) - 4, 9, 14))  # a power of two, for compact runs
        if len(places) <= step:
            with serial_blas():
                return self.distribution(places, outputs)
        # Neighbouring targets share their search and their factors.
        order = compact_order(np.nan_to_num(places.coords.T, posinf=0, neginf=0), 8)
        parts = map_on_threads(
            lambda part: self.distribution(places.take(order[part]), outputs), slices(len(order), step)
        )
        return Predictive.joined(list(parts)).spread(order, {})

    def save(self, path: str | os.PathLike) -> None:
        """Write the fitted model to a file that `kriglet.load` reads, in this release and every later one."""
        from kriglet.persistence.saving import save

        save(self, path)

    # Describing

    def summary(self) -> Summary:
        """The samples, the fitted model and every notice, as text."""
        self.require_fit()
        distances = self.frame_.describe() if self.frame_.geographic else f"unit: {unit_name(self.crs_)}"
        lines = [
            f"{self.samples_.name}: {self.title()}",
            f"Samples: {len(self.samples_):,}",
            f"CRS: {describe_crs(self.crs_)}" + f"; {distances}" * (self.crs_ is not None),
            *self.details(),
            *(f"Notice: {notice}" for notice in self.notices_),
        ]
        return Summary("\n".join(lines))

    @property
    def distance_unit_(self) -> str:
        """The unit of ranges and radii."""
        return "metre" if self.frame_.geographic else unit_name(self.crs_)

    def title(self) -> str:
        """The method's name."""
        return type(self).__name__

    def details(self) -> list[str]:
        """The lines of the summary that describe what was fitted."""
        return []
