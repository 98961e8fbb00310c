import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import xarray as xr
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal

from kriglet.errors import KrigletError, KrigletWarning
from kriglet.spatial.covariates import Categorical, Covariates, Raster
from kriglet.spatial.extraction import extract
from kriglet.spatial.grid import Grid

VALUES = np.arange(12.0).reshape(3, 4)
NORTH_UP = Affine(0.1, 0, 5, 0, -0.1, 52.3)
# A centre, an inner corner, an edge blurred by rounding, two outer corners, and points that are nowhere.
X = np.array([5.05, 5.1, 5.3 - 1e-13, 5.0, 5.4, 5.41, np.nan, np.inf])
Y = np.array([52.25, 52.2, 52.1 + 1e-13, 52.3, 52.0, 52.1, 52.1, 52.1])
EXPECTED = np.array([0, 5, 11, 0, 11, np.nan, np.nan, np.nan])


@pytest.fixture
def write(tmp_path):
    def write(values=VALUES, transform=NORTH_UP, crs="EPSG:4326", nodata=None, mask=None, **properties):
        path, bands = tmp_path / f"{len(list(tmp_path.iterdir()))}.tif", values.reshape(-1, *values.shape[-2:])
        count, height, width = bands.shape
        with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, nodata) as file:
            file.write(bands)
            if mask is not None:
                file.write_mask(mask)
            for name, value in properties.items():
                setattr(file, name, value)
        return path

    return write


def sample(source, x=X, y=Y, crs=4326):
    return Covariates({"v": source}).sample(x, y, crs)["v"]


@pytest.mark.parametrize(
    ("values", "transform"),
    [
        (VALUES, NORTH_UP),
        (VALUES[::-1], Affine(0.1, 0, 5, 0, 0.1, 52)),
        (VALUES[:, ::-1], Affine(-0.1, 0, 5.4, 0, -0.1, 52.3)),
        (VALUES.T, Affine(0, 0.1, 5, -0.1, 0, 52.3)),
    ],
)
def test_storage_order_does_not_matter(write, values, transform):
    assert_array_equal(sample(write(values, transform)), EXPECTED)


def test_nodata_masks_scale_and_offset(write):
    expected = np.where(EXPECTED == 5, np.nan, EXPECTED)
    packed = write(np.int16(2 * VALUES - 6), nodata=4, scales=[0.5], offsets=[3])
    assert_array_equal(sample(packed), expected)
    assert_array_equal(sample(write(mask=VALUES != 5)), expected)
    assert_array_equal(sample(write(np.float32(np.where(VALUES == 5, -9.9, VALUES)), nodata=-9.9)), expected)
    for decode in (False, True):
        with rioxarray.open_rasterio(packed, mask_and_scale=decode) as array:
            assert_array_equal(sample(array), expected)


def test_another_crs_and_rotation_agree_with_rasterio(write):
    rng = np.random.default_rng(0)
    path = write(rng.normal(size=(60, 60)), Affine(90, 30, 150000, 30, -90, 460000), "EPSG:28992")
    points = gpd.GeoSeries.from_xy(rng.uniform(152500, 154500, 50), rng.uniform(457000, 459000, 50), crs=28992)
    with rasterio.open(path) as file:
        expected = np.concatenate(list(file.sample(zip(points.x, points.y, strict=True))))
    assert_array_equal(extract(points.to_crs(4326).to_frame("geometry"), {"v": path})["v"], expected)


def test_longitudes_from_0_to_360():
    array = xr.DataArray(VALUES, {"lat": [-60, 0, 60], "lon": [45, 135, 225, 315]})
    assert sample(array, [-10, 350, 180, -180, 0, 360], [0] * 6).tolist() == [7, 7, 6, 6, 4, 4]


def test_bilinear_is_exact_on_a_plane_and_keeps_gaps(write):
    assert_allclose(sample(Raster(write(), resampling="bilinear"), [5.12, 5.0], [52.21, 52.3]), [2.3, 0], atol=1e-9)
    holed = Raster(write(nodata=1), resampling="bilinear")
    assert_allclose(sample(holed, [5.09, 5.11], [52.25, 52.25]), [0, np.nan], atol=1e-9)


def test_bands_and_classes(write):
    path = write(np.stack([VALUES, -VALUES]), descriptions=["near IR", ""])
    covariates = Covariates({"s2": path, "a": Raster(path, 2), "b": Categorical(path, "near IR")})
    values = covariates.sample(X, Y, None)
    assert covariates.names == ["s2_near_IR", "s2_2", "a", "b"]
    assert_array_equal(values["a"], -EXPECTED)
    assert values["b"].categories.tolist() == [0, 5, 11]
    assert values["b"].codes.tolist() == [0, 1, 2, 0, 2, -1, -1, -1]
    with pytest.raises(KrigletError, match="no band 3"):
        Covariates({"a": Raster(path, 3)})


def test_a_dataset_whole_or_by_name():
    maps = Grid.from_bounds((5, 52, 5.4, 52.3), 0.1, 4326).dataset({"u": -VALUES, "v": VALUES})
    assert Covariates(maps).names == ["u", "v"]
    assert_array_equal(sample(maps.chunk(2).transpose("x", "y")), EXPECTED)


def test_threads_and_pickles(write):
    with pickle.loads(pickle.dumps(Covariates({"v": write()}))) as covariates, ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: covariates.sample(X, Y, 4326)["v"], range(60)))
    assert_array_equal(results, [EXPECTED] * 60)


def test_a_huge_raster_is_read_by_window(tmp_path):
    size, cells = 60_000, np.array([[5, 59_000], [30_000, 7], [59_999, 59_999]])
    layout = {"height": size, "width": size, "transform": Affine(1, 0, 0, 0, -1, size), "tiled": True}
    with rasterio.open(tmp_path / "a.tif", "w", count=1, dtype="uint8", sparse_ok=True, **layout) as file:
        for value, (row, col) in enumerate(cells, 1):
            file.write(np.uint8([[value]]), 1, window=((row, row + 1), (col, col + 1)))
    tracemalloc.start()
    values = sample(tmp_path / "a.tif", cells[:, 1] + 0.5, size - cells[:, 0] - 0.5, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values.tolist() == [1, 2, 3]
    assert peak < 10e6


CELLS = pd.DataFrame({"x": [5, 15, 25, 5], "y": [5, 5, 5, 15], "v": [1, 2, 3, 4], "soil": list("aabb")})


def test_a_table_is_joined_by_nearest_cell_within_reach(tmp_path):
    CELLS.to_csv(tmp_path / "cells.csv", index=False)
    for source in (CELLS, tmp_path / "cells.csv"):
        values = Covariates(source).sample([14, 39, 41], [1, 5, 5], 28992)
        assert_array_equal(values["v"], [2, 3, np.nan])
        assert values["soil"].tolist() == ["a", "b", np.nan]


def test_ties_in_a_table_depend_on_neither_order_nor_rounding():
    x, y = np.array([10, 20, 5.0]), np.array([5, 5, 10.0])
    for blur in (-1e-11, 1e-11):
        assert_array_equal(sample(CELLS[::-1], x + blur, y + blur, None), sample(CELLS, x, y, None))


def test_meuse_organic_matter_regression(shared_data):
    from kriglet.io.points import read_points

    samples = read_points(shared_data / "meuse2" / "meuse2.Rds").dropna(subset="om")
    samples = extract(samples, {"river_dist_m": shared_data / "meuse2" / "meuse.grid2.Rds"})
    assert len(samples) == 162
    assert np.polyfit(np.log(samples.river_dist_m), samples.om, 1) == pytest.approx([-2.8799, 23.3054], abs=5e-5)


def test_grids_like_a_source(write):
    path = write(VALUES[::-1], Affine(0.1, 0, 5, 0, 0.1, 52))
    with rioxarray.open_rasterio(path) as array:
        for grid in (Grid.like(path), Grid.like(array)):
            assert (grid.shape, grid.crs.to_epsg()) == ((3, 4), 4326)
            assert grid.transform.almost_equals(NORTH_UP, 1e-12)
    grid = Grid.like(CELLS)
    assert grid.bounds == (0, 0, 30, 20)
    assert grid.inside().tolist() == [[True, False, False], [True, True, True]]
    with pytest.raises(KrigletError, match="regular grid"):
        Grid.like(CELLS.assign(x=[5, 15, 28, 6]))


def test_extract_names_the_samples_without_a_value(write):
    samples = pd.DataFrame({"lon": [5.05, 5.15, 9], "lat": 52.25}, index=["a", "b", "c"])
    with pytest.warns(KrigletWarning, match=r"2 samples \(1 outside it, 1 on cells without data\): rows b, c"):
        result = extract(samples, {"v": write(nodata=1)})
    assert_array_equal(result["v"], [0, np.nan, np.nan])
    assert result.crs.to_epsg() == 4326
    assert list(samples) == ["lon", "lat"]
    with pytest.raises(KrigletError, match="swapped, they would fall inside"):
        extract(samples, {"v": write()}, coords=("lat", "lon"), crs=4326)


def test_unusable_sources(tmp_path):
    (tmp_path / "a.tif").write_text("not a raster")
    uneven = xr.DataArray(VALUES, {"y": [0, 1, 5], "x": range(4)})
    cases = [(tmp_path / "a.tif", "as a raster"), ("none.tif", "no file"), (VALUES, "ndarray"), (uneven, "evenly")]
    for source, message in cases:
        with pytest.raises(KrigletError, match=message):
            sample(source)
