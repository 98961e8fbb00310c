"""From options to samples, covariates and a grid."""

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.io.crs import beyond_degrees, describe_crs, parse_crs, reproject
from kriglet.io.points import read_points
from kriglet.spatial.covariates import Categorical, Covariates
from kriglet.spatial.expressions import select_rows
from kriglet.spatial.extraction import extract
from kriglet.spatial.grid import Grid
from kriglet.spatial.overlap import outside_the_map, refuse_distant_grid
from kriglet.spatial.places import Places
from kriglet.spatial.projections import fitting_projection, keeps_distances
from kriglet.workflow.options import Area, Inspection, Layout, Reading

_MARGIN = 0.02


@dataclass(frozen=True)
class Inputs:
    samples: gpd.GeoDataFrame
    """With the covariates, in the CRS in which distances are measured."""
    reading: dict[str, Any]
    """What `read_points` took from the file."""
    source_crs: CRS | None
    covariates: Covariates
    grid: Grid

    @property
    def value(self) -> str:
        if self.reading["value"] is None:
            numeric = [repr(name) for name in self.samples.select_dtypes("number") if name not in self.reading.values()]
            raise KrigletError(f"Name the column to map with --value. The numeric ones are: {listed(numeric, 20)}.")
        return str(self.reading["value"])

    def describe(self, used: int) -> dict[str, Any]:
        """The account of the rows, for a model that could use `used` of the samples."""
        return {
            "value": self.reading["value"],
            "rows_read": self.reading["rows_read"],
            "rows_excluded": self.reading["rows_excluded"],
            "samples_dropped": self.reading["rows_dropped"] + len(self.samples) - used,
            "samples_used": used,
            "coordinates": [self.reading[axis] for axis in "xyz" if self.reading[axis] is not None],
            "samples_crs": describe_crs(self.source_crs),
        }


def load_inputs(options: Inspection) -> Inputs:
    samples = read_samples(options)
    reading, source_crs = samples.attrs["kriglet"], samples.crs
    places = Places(shapely.get_coordinates(samples.geometry.to_numpy()), source_crs)
    if source_crs is None and _could_be_degrees(places.coords):
        notify("The coordinates may be degrees, but are taken as planar. If they are degrees, say so with --crs 4326.")
    grid = make_grid(options, places)
    refuse_distant_grid(places, grid)
    _count_outside(samples, places, grid)
    covariates = open_covariates(options)
    if reading["value"] in covariates.names:
        raise KrigletError(f"A covariate cannot have the name of the value to map, {reading['value']!r}.")
    if covariates.names:
        samples = extract(samples, covariates)
    # Ranges are then in the map's unit. A map that distorts distances is left out of the model.
    if source_crs and grid.crs and grid.crs != source_crs and keeps_distances(grid.crs, places):
        samples = samples.to_crs(grid.crs)
    samples.attrs["kriglet"] = reading
    return Inputs(samples, reading, source_crs, covariates, grid)


def _could_be_degrees(coords: np.ndarray) -> bool:
    """In range, and unlike a local grid, which starts near its origin."""
    away = np.abs(coords).min(axis=0).max() > 2 * np.ptp(coords, axis=0).max()
    return bool(away and not beyond_degrees(coords[:, 0], coords[:, 1]).any())


def read_samples(options: Reading) -> gpd.GeoDataFrame:
    keep = None if options.where is None else partial(select_rows, expression=options.where)
    return read_file(options.samples, options, value=options.value, below_limit=options.below_limit, keep=keep)


def read_file(path: Path, layout: Layout, **more: Any) -> gpd.GeoDataFrame:
    arguments = {field.name: getattr(layout, field.name) for field in fields(Layout)}
    arguments["missing"] = list(layout.missing) or None
    return read_points(path, **arguments, **more)


def split_covariate(entry: str) -> tuple[str, Path]:
    """The name and file of "NAME=FILE". A bare file is named after its stem."""
    name, equals, file = entry.partition("=")
    if equals and not (name.strip() and file):
        raise KrigletError(f"A covariate is written NAME=RASTER, as in dist=dist.tif, not {entry!r}.")
    return (name.strip(), Path(file).expanduser()) if equals else (Path(entry).stem, Path(entry).expanduser())


def open_covariates(options: Area) -> Covariates:
    layers: dict[str, Any] = {}
    for entries, kind in [(options.covariate, Path), (options.categorical, Categorical)]:
        for name, file in map(split_covariate, entries):
            if name in layers:
                raise KrigletError(f"Two covariates are named {name!r}.")
            layers[name] = kind(file)
    return Covariates(layers)


def make_grid(options: Area, samples: Places) -> Grid:
    if options.to_crs is not None and samples.crs is None:
        raise KrigletError("--to-crs needs to know the samples' own CRS. Name it with --crs.")
    if options.like is not None:
        if any(given is not None for given in (options.resolution, options.bounds, options.to_crs)):
            raise KrigletError("--like fixes the cells, so it cannot go with --resolution, --bounds or --to-crs.")
        grid = Grid.like(options.like)
        grid = grid if grid.crs else Grid.like(options.like, samples.crs)
    else:
        crs = parse_crs(options.to_crs) or fitting_projection(samples)
        if options.bounds is not None:
            grid = Grid.from_bounds(options.bounds, options.resolution, crs)
        elif options.boundary is not None:
            return _on_boundary(options, samples, crs)
        else:
            grid = _around(samples, options.resolution, crs)
    return grid if options.boundary is None else grid.within(options.boundary)


def _on_boundary(options: Area, samples: Places, crs: CRS | None) -> Grid:
    # Coarse, and in the boundary's own CRS: projected for misplaced samples, it would fail for the wrong reason.
    refuse_distant_grid(samples, Grid.from_boundary(options.boundary))
    return Grid.from_boundary(options.boundary, options.resolution, crs)


def _around(samples: Places, resolution: float | None, crs: CRS | None) -> Grid:
    coords = samples.in_crs(crs).coords[:, :2]
    if not np.isfinite(coords).all():
        raise KrigletError(f"The samples lie outside what {describe_crs(crs)} can show. Check --crs and --to-crs.")
    if crs is not None and crs.is_geographic and np.ptp(coords[:, 0] % 360) < np.ptp(coords[:, 0]) - 1:
        coords = np.column_stack([coords[:, 0] % 360, coords[:, 1]])  # across the antimeridian
    low, high = coords.min(axis=0), coords.max(axis=0)
    margin = _MARGIN * (high - low).max() or resolution
    if not margin:
        raise KrigletError("All samples are at one location, so give the map's extent with --boundary or --bounds.")
    low, high = low - margin, high + margin
    if crs is not None and crs.is_geographic:
        low, high = np.maximum(low, [-180, -90]), np.minimum(high, [360 if coords[:, 0].max() > 180 else 180, 90])
    snapped = Grid.from_boundary(shapely.box(*low, *high), resolution, crs)
    return Grid.from_bounds(snapped.bounds, snapped.resolution, crs)


def _count_outside(samples: gpd.GeoDataFrame, places: Places, grid: Grid) -> None:
    area = shapely.box(*grid.bounds) if grid.boundary is None else grid.boundary
    shapely.prepare(area)
    x, y = reproject(places.coords[:, 0], places.coords[:, 1], places.crs, grid.crs)
    if grid.crs is not None and grid.crs.is_geographic:
        x = (x - grid.bounds[0]) % 360 + grid.bounds[0]
    outside = ~shapely.intersects_xy(area, x, y)
    # A small field amid a wider survey is usual. Samples in a speck beside the map are in the wrong unit.
    if (
        outside.all()
        and grid.boundary is not None
        and not shapely.box(x.min(), y.min(), x.max(), y.max()).intersects(area)
    ):
        speck = np.hypot(np.ptp(x), np.ptp(y)) < shapely.distance(area, shapely.points(x[0], y[0]))
        if speck or not np.isfinite(x + y).all():
            raise outside_the_map(places, grid)
    if outside.any():
        notify(
            f"{counted(int(outside.sum()), 'sample')} outside the {'map' if grid.boundary is None else 'boundary'} "
            f"{'is' if outside.sum() == 1 else 'are'} used all the same: rows {listed(samples.index[outside])}."
        )
