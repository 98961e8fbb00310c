import numpy as np
import pandas as pd
import pytest
import rasterio
from joint_oracles import joint, semivariances
from oracles import MEUSE_MODEL, field, meuse
from shapely import box
from sklearn.linear_model import LinearRegression

import kriglet as kg
from kriglet.models.transforms import Log

COORDS, VALUES = field(40)
BOUNDED = kg.Nugget(0.1) + kg.MeasurementError(0.05) + kg.Spherical(psill=0.5, range=40, azimuth=60, ratio=0.6)
UNBOUNDED = kg.Nugget(0.05) + kg.from_gstat(model="Lin", psill=0.01, range=0)
SMOOTH = kg.Nugget(0.02) + kg.Gaussian(psill=1, range=30)
# Both reach beyond the samples, where the trend's uncertainty shows. The fine one is drawn in sequence.
COARSE, FINE = (kg.Grid.from_bounds((0, 0, 130, 100), step) for step in (10, 1.8))
DRAWS = 2000


def some_cells(fields):
    """Realisations at a cluster of cells and at a scatter of them, with their coordinates."""
    cells = fields.stack(cell=("y", "x"))
    picks = np.union1d(np.arange(40, 50), np.linspace(0, cells.sizes["cell"] - 1, 40).astype(int))
    cells = cells.isel(cell=picks)
    return cells.to_numpy(), np.column_stack([cells.x, cells.y])


def assert_drawn_from(draws, mean, covariance):
    """Every mean and covariance within 4.5 standard errors, and their typical miss no more than chance gives."""
    variance = covariance.diagonal()
    assert np.abs((draws.mean(axis=0) - mean) / np.sqrt(variance / len(draws))).max() < 4.5
    misses = (np.cov(draws.T) - covariance) / np.sqrt((np.outer(variance, variance) + covariance**2) / len(draws))
    assert np.abs(misses).max() < 4.5
    assert np.sqrt(np.mean(misses**2)) < 1.25


@pytest.mark.parametrize("grid", [COARSE, FINE], ids=["exact", "sequential"])
@pytest.mark.parametrize(("variogram", "log"), [(BOUNDED, False), (BOUNDED, True), (UNBOUNDED, False), (SMOOTH, False)])
def test_realisations_follow_the_exact_joint_distribution(variogram, log, grid):
    model = kg.Kriging(variogram, degree=1, transform=Log() if log else None)
    fields = model.fit(COORDS, np.exp(VALUES) if log else VALUES).simulate(grid, DRAWS, random_state=1)
    draws, at = some_cells(fields)
    drift, target_drift = (np.column_stack([np.ones(len(each)), each]) for each in (COORDS, at))
    exact = joint(variogram, COORDS, VALUES, at, drift=drift, target_drift=target_drift)
    assert_drawn_from(np.log(draws) if log else draws, *exact)


@pytest.mark.parametrize("grid", [COARSE, FINE], ids=["exact", "sequential"])
def test_unconditional_realisations_have_the_variogram(grid):
    draws, at = some_cells(kg.simulate(BOUNDED, grid, DRAWS, mean=3, random_state=2))
    assert_drawn_from(draws, 3, 0.65 - semivariances(BOUNDED, at, at) - 0.05 * np.eye(len(at)))


def test_a_model_can_ignore_its_samples():
    model = kg.Kriging(BOUNDED, mean=2).fit(COORDS, VALUES)
    draws = model.simulate(COORDS, DRAWS, 3, conditional=False).to_numpy()
    assert_drawn_from(draws, 2, 0.65 - semivariances(BOUNDED, COORDS, COORDS) - 0.05 * np.eye(40))


@pytest.mark.parametrize("others", [10, 4000])
@pytest.mark.parametrize("neighbourhood", [None, kg.Neighbourhood(10)])
def test_samples_are_honoured_and_repeated_points_agree(others, neighbourhood):
    model = kg.Kriging(UNBOUNDED, transform="log", neighbourhood=neighbourhood).fit(COORDS, np.exp(VALUES))
    extra = field(others, seed=5)[0]
    draws = model.simulate(np.vstack([COORDS, extra, extra[:5]]), 4, 0).to_numpy()
    np.testing.assert_allclose(draws[:, :40], np.tile(np.exp(VALUES), (4, 1)), rtol=1e-6)
    np.testing.assert_allclose(draws[:, 40:45], draws[:, -5:], rtol=1e-6)
    assert draws[:, 40:].std(axis=0).min() > 0


def test_a_smooth_model_without_a_nugget_stays_stable():
    fields = kg.simulate(kg.Gaussian(psill=1, range=30), kg.Grid.from_bounds((0, 0, 100, 100), 1), 200, random_state=0)
    assert fields.var() == pytest.approx(1, rel=0.1)
    assert (fields.diff("x") ** 2).mean() / 2 == pytest.approx(1 - np.exp(-3 / 900), rel=0.1)


@pytest.mark.parametrize("transform", [None, "log"])
def test_zone_means_of_realisations_agree_with_predict_zones(transform):
    variogram = kg.Nugget(0.05) + kg.Exponential(psill=0.6, range=50)
    model, grid = kg.Kriging(variogram, transform=transform), kg.Grid.from_bounds((10, 10, 90, 70), 1)
    zone = model.fit(COORDS, np.exp(VALUES)).predict_zones(box(20, 20, 70, 60), grid).iloc[0]
    means = model.simulate(grid, DRAWS, 4).sel(x=slice(20, 70), y=slice(60, 20)).mean(["x", "y"])
    assert means.mean() == pytest.approx(zone["prediction"], abs=4 * zone["sd"] / np.sqrt(DRAWS))
    assert means.std() == pytest.approx(zone["sd"], rel=4 / np.sqrt(2 * DRAWS))


@pytest.mark.parametrize("grid", [COARSE, FINE], ids=["exact", "sequential"])
def test_a_seed_repeats_at_any_thread_count(grid):
    model = kg.Kriging(BOUNDED).fit(COORDS, VALUES)
    with kg.use_threads(1):
        first = model.simulate(grid, 3, 7)
    with kg.use_threads(3):
        assert model.simulate(grid, 3, 7).identical(first)
    assert (model.simulate(grid, 3, 8) != first).all()


def test_empty_cells_are_counted_and_the_result_can_be_written(meuse_folder, tmp_path):
    grid, rasters = kg.Grid.from_bounds((178600, 329600, 181400, 333600), 200), {"dist": meuse_folder / "dist.tif"}
    model = kg.RegressionKriging(LinearRegression(), ["dist"], kg.Kriging(MEUSE_MODEL)).fit(meuse(), "log_zinc")
    maps = model.predict_grid(grid, rasters)
    with pytest.warns(kg.KrigletWarning, match=f"{int(maps.sd.isnull().sum())} cells are empty"):
        fields = model.simulate(grid, 400, 0, rasters)
    assert fields.dims == ("realisation", "y", "x")
    assert (fields.isnull() == maps.sd.isnull()).all()
    assert (abs(fields.mean("realisation") - maps.prediction) / maps.sd).max() < 4.5 / 20
    kg.write_raster(fields[:3], tmp_path / "fields.tif")
    with rasterio.open(tmp_path / "fields.tif") as file:
        assert file.crs.to_epsg() == 28992
        np.testing.assert_allclose(file.read(masked=True).filled(np.nan), fields[:3], rtol=1e-6)


def test_points_keep_their_labels():
    points = pd.DataFrame({"x": [1.0, np.nan, 3], "y": [1.0, 2, 3]}, index=["a", "b", "c"])
    for draw in (kg.Kriging(BOUNDED).fit(COORDS, VALUES).simulate, lambda *given: kg.simulate(BOUNDED, *given)):
        with pytest.warns(kg.KrigletWarning, match="1 point is empty because a coordinate is missing"):
            draws = draw(points, 2)
        assert draws.isnull().any("realisation").to_pandas().to_dict() == {"a": False, "b": True, "c": False}


def test_constant_samples_give_constant_fields():
    assert np.allclose(kg.Kriging().fit(COORDS, np.full(40, 3.0)).simulate(COARSE, 2), 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: kg.simulate(UNBOUNDED, COARSE, 1), "no sill"),
        (lambda: kg.simulate("spherical", COARSE, 1), "Expected a variogram"),
        (lambda: kg.simulate(BOUNDED, COARSE, 0), "n must be"),
        (lambda: kg.simulate(BOUNDED, COARSE, 1, random_state="x"), "random_state"),
        (lambda: kg.simulate(BOUNDED, FINE, 10**6), "too many to hold"),
        (lambda: kg.IDW().fit(COORDS, VALUES).simulate(COORDS, 1), "IDW cannot simulate"),
        (lambda: kg.IDW().fit(COORDS, VALUES).simulate(COARSE, 1), "IDW cannot simulate"),
        (lambda: kg.Kriging().simulate(COARSE, 1), "not fitted"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(kg.KrigletError, match=cause):
        call()


def test_neighbourhoods_give_the_errors_of_their_own_map():
    model = kg.Kriging(BOUNDED, degree=1, neighbourhood=kg.Neighbourhood(6, global_trend=True)).fit(COORDS, VALUES)
    draws, at = some_cells(model.simulate(FINE, DRAWS, random_state=1))
    mean, sd = model.predict(at, return_std=True)
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 4.5 / np.sqrt(DRAWS)
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=4.5 / np.sqrt(2 * DRAWS))


def test_a_grid_drawn_in_sections_has_no_seams(monkeypatch):
    monkeypatch.setattr("kriglet.estimators.canvas.SECTION_SIDE", 32)
    variogram = kg.Exponential(psill=1, range=60)
    grid = kg.Grid.from_bounds((0, 0, 80, 80), 1).within(box(0, 0, 80, 80).difference(box(0, 0, 10, 10)))
    fields = kg.Kriging(variogram).fit(COORDS, VALUES).simulate(grid, DRAWS, 0)
    np.testing.assert_array_equal(fields[0].notnull(), grid.inside())
    lines = [0, 30, 31, 32, 33, 63, 64]
    corner = fields.isel(x=lines, y=lines).stack(cell=("y", "x"))
    assert_drawn_from(corner.to_numpy(), *joint(variogram, COORDS, VALUES, np.column_stack([corner.x, corner.y])))
