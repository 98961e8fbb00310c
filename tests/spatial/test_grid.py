import pickle
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pytest
import rioxarray  # noqa: F401
import shapely

from kriglet.errors import KrigletError
from kriglet.spatial.grid import Grid


def mask_of(grid, rows=slice(None), cols=slice(None)):
    inside = grid.inside(rows, cols)
    return np.ones((len(grid.y[rows]), len(grid.x[cols])), bool) if inside is None else inside


def test_cells_keep_the_resolution_asked_for():
    grid = Grid.from_bounds((0, 0, 100, 100), (30, 50))
    assert grid.x.tolist() == [15, 45, 75, 105]
    assert grid.y.tolist() == [75, 25]
    assert grid.transform.to_gdal() == (0, 30, 0, 100, 0, -50)


@pytest.mark.parametrize("bounds", [(0.1, 0.1, 0.4, 0.8), (500000.1, 5000000.1, 500000.4, 5000000.8)])
def test_rounding_adds_no_cell(bounds):
    for grid in (Grid.from_bounds(bounds, 0.1), Grid.from_boundary(shapely.box(*bounds), 0.1)):
        assert (grid.shape, grid.bounds) == ((7, 3), bounds)


@pytest.mark.parametrize(("extent", "resolution"), [(1000, 2), (1.22e6, 2500), (0.3, 0.0005), (4500, 10)])
def test_default_resolution_is_round(extent, resolution):
    assert Grid.from_bounds((0, 0, extent, extent / 2)).resolution == (resolution, resolution)


@pytest.mark.parametrize(
    ("bounds", "resolution", "crs", "message"),
    [
        ((0, 0, 1e6, 1e6), 1, 27700, "met.*1,000,000,000,000 cells"),
        ((0, 0, 1, 1), 1e-320, None, "limit"),
        ((-8, 50, 2, 60), 2000, 4326, "degrees"),
        ((0, 100, 2, 120), 1, 4326, "latitude 90"),
        ((0, 0, 1, 1), 0, None, "positive"),
        ((0, 0, 1, 1), "fine", None, "positive"),
        ((1, 0, 0, 1), 1, None, "below its max"),
        ((0, 0, 1), 1, None, "four numbers"),
    ],
)
def test_refusals(bounds, resolution, crs, message):
    with pytest.raises(KrigletError, match=message):
        Grid.from_bounds(bounds, resolution, crs)


def test_inside_agrees_with_shapely_on_any_tiling():
    rng = np.random.default_rng(0)
    discs = shapely.buffer(shapely.points(rng.uniform(0, 100, (30, 2))), rng.uniform(1, 18, 30))
    outline = shapely.union_all(discs[:22]).difference(shapely.union_all(discs[22:]))
    grid = Grid.from_bounds((10, 10, 110, 90), 0.7).within(outline)
    expected = shapely.contains_xy(outline, *np.meshgrid(grid.x, grid.y))
    for size in (7, 64, 500):
        rows, cols = ([slice(start, start + size) for start in range(0, count, size)] for count in grid.shape)
        assert np.array_equal(np.block([[mask_of(grid, r, c) for c in cols] for r in rows]), expected)


def test_neighbouring_polygons_share_no_centre():
    grid = Grid.from_bounds((0, 0, 4, 4), 1)
    quarters = [shapely.box(x, y, x + 2.5, y + 2.5) for x in (-1, 1.5) for y in (-1, 1.5)]
    assert (sum(mask_of(grid.within(quarter)).astype(int) for quarter in quarters) == 1).all()
    assert grid.within(quarters[0]).inside(slice(3, 4), slice(0, 1)) is None


def test_within_narrows_an_earlier_boundary():
    grid = Grid.from_boundary(shapely.box(0, 0, 4, 4).difference(shapely.box(0, 0, 1, 1)), 1)
    assert mask_of(grid.within(shapely.box(0, 0, 2, 2))).sum() == 3
    with pytest.raises(KrigletError, match="outside"):
        grid.within(shapely.box(10, 10, 12, 12))


def test_boundaries_are_mended_snapped_and_must_be_polygons():
    grid = Grid.from_boundary(shapely.Polygon([(3, 3), (13, 13), (13, 3), (3, 13)]), 2)
    assert (grid.bounds, grid.boundary.area) == ((2, 2, 14, 14), 50)
    with pytest.raises(KrigletError, match="LineString"):
        Grid.from_boundary(shapely.LineString([(0, 0), (1, 1)]), 1)


def test_long_edges_bend_when_reprojected():
    grid = Grid.from_boundary(gpd.GeoSeries([shapely.box(-8, 50, 2, 60)], crs=4326), 5000, crs=27700)
    on_southern_edge = gpd.GeoSeries([shapely.Point(-3, 50)], crs=4326).to_crs(27700).iloc[0]
    assert grid.boundary.exterior.distance(on_southern_edge) < 1


def test_uk_cell_count(shared_data):
    grid = Grid.from_bounds((0, 0, 660000, 1220000), 2000, 27700)
    assert grid.within(shared_data / "uk" / "uk_outline_ne50m.geojson").inside().sum() == 60166


@pytest.mark.parametrize(("crs", "height"), [(28992, 3), (4326, 1), (None, 1)])
def test_rioxarray_places_a_dataset(crs, height):
    grid = Grid.from_bounds((4, 50, 6, 50 + height / 2), 0.5, crs)
    maps = grid.dataset({"a": np.zeros(grid.shape), "b": ("realisation", np.zeros((2, *grid.shape)))}, {"k": 1})
    assert maps.b.dims == ("realisation", "y", "x")
    assert maps.a.rio.transform() == grid.transform
    assert (maps.rio.crs and maps.rio.crs.to_epsg()) == crs
    maps.spatial_ref.attrs.clear()
    assert "GeoTransform" in grid.dataset({}).spatial_ref.attrs


def test_pickling():
    grid = Grid.from_boundary(shapely.Point(0, 0).buffer(5), 1, 28992)
    inside = grid.inside()
    copy = pickle.loads(pickle.dumps(grid))
    assert copy == grid
    assert np.array_equal(copy.inside(), inside)


def test_import_is_light():
    code = "import sys, kriglet.spatial.grid; print({'rasterio', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
