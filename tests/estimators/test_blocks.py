import geopandas as gpd
import numpy as np
import pytest
from joint_oracles import joint, lattice_in, mean_of
from oracles import MEUSE_MODEL, assert_matches, field, gstat_cases, gstat_data, gstat_kriging, meuse
from scipy import stats
from shapely import box
from sklearn.linear_model import LinearRegression

import kriglet as kg
from kriglet.models.transforms import Log

GRID = kg.Grid.from_bounds((0, 0, 100, 100), 20)


@gstat_cases("blocks", lambda case: case["dataset"] == "plane" and "block" in case and "nblockdiscr" not in case)
def test_blocks_agree_with_gstat(case):
    samples, targets, _ = gstat_data(case)
    model, errors = gstat_kriging(case)
    model.fit(samples, "value", errors)
    (dx, dy), found = case["block"], []
    for target in targets.itertuples():
        grid = kg.Grid.from_bounds(
            (target.x - dx / 2, target.y - dy / 2, target.x + dx / 2, target.y + dy / 2), (dx, dy)
        )
        covariates = grid.dataset({"a": np.full((1, 1), target.a)}) if "formula" in case else None
        cell = model.predict_grid(grid, covariates, block=True)
        found.append([cell.prediction.item(), cell.sd.item() ** 2])
    # gstat keeps its weights in single precision, which limits agreement to about 1e-6.
    assert_matches(np.transpose(found), [case["prediction"], case["variance"]], 1e-6)


def test_meuse_blocks(meuse_folder):
    maps = (
        kg.Kriging(MEUSE_MODEL)
        .fit(meuse(), "log_zinc")
        .predict_grid(kg.Grid.like(meuse_folder / "dist.tif"), block=True)
    )
    cells = [maps.sel(x=x, y=y) for x, y in [(181180, 333740), (180260, 331300), (179220, 329620)]]
    assert_matches([cell.prediction for cell in cells], [6.49941032, 4.95811022, 6.42382680], 1e-6)
    assert_matches([cell.sd**2 for cell in cells], [0.24886288, 0.12100072, 0.16626657], 1e-6)


def test_a_transformed_block_is_the_arithmetic_mean():
    samples = meuse()
    grid = kg.Grid.from_bounds((179400, 330600, 179560, 330760), 80, 28992)
    maps = kg.Kriging(MEUSE_MODEL, transform=Log()).fit(samples, "zinc").predict_grid(grid, block=True, quantiles=[0.9])
    for x in grid.x:
        nodes = lattice_in(box(x - 40, grid.y[0] - 40, x + 40, grid.y[0] + 40), 5)
        exact = joint(MEUSE_MODEL, samples.get_coordinates().to_numpy(), samples["log_zinc"], nodes)
        (mean, sd), cell = mean_of(*exact, 0.05, log=True), maps.sel(x=x, y=grid.y[0])
        assert cell.prediction == pytest.approx(mean, rel=2e-3)
        assert cell.sd == pytest.approx(sd, rel=0.02)
        spread = 1 + (sd / mean) ** 2
        lognormal = stats.lognorm(np.sqrt(np.log(spread)), scale=mean / np.sqrt(spread))
        assert cell["q0.9"] == pytest.approx(lognormal.ppf(0.9), rel=0.01)


@pytest.mark.parametrize("crs", [4326, 32631])
def test_cells_in_degrees_have_their_size_in_metres(crs):
    samples, variogram = meuse().to_crs(crs), kg.Nugget(0.05) + kg.Exponential(psill=0.6, range=900)
    grid = kg.Grid.from_bounds((5.73, 50.96, 5.738, 50.966), (0.004, 0.002), 4326)
    maps = kg.Kriging(variogram).fit(samples, "log_zinc").predict_grid(grid, block=True)
    nodes, weights = np.polynomial.legendre.leggauss(4)
    lon, lat = np.meshgrid(grid.x[1] + 0.002 * nodes, grid.y[1] + 0.001 * nodes)
    at = gpd.GeoSeries.from_xy(lon.ravel(), lat.ravel(), crs=4326).to_crs(28992).get_coordinates().to_numpy()
    mean, covariance = joint(variogram, meuse().get_coordinates().to_numpy(), samples["log_zinc"], at)
    weights = np.outer(weights, weights).ravel() / 4
    assert maps.prediction[1, 1] == pytest.approx(weights @ mean, rel=1e-4)
    assert maps.sd[1, 1] ** 2 == pytest.approx(weights @ (covariance - 0.05 * np.eye(16)) @ weights, rel=5e-3)


@pytest.mark.parametrize("transform", [None, "log"])
def test_empty_blocks_are_counted(transform, meuse_folder):
    model = kg.Kriging(MEUSE_MODEL, "dist", transform=transform, neighbourhood=kg.Neighbourhood(8, radius=150))
    grid, rasters = kg.Grid.from_bounds((178600, 329600, 181400, 333600), 200), {"dist": meuse_folder / "dist.tif"}
    points = model.fit(meuse(), "zinc").predict_grid(grid, rasters)
    with pytest.warns(kg.KrigletWarning) as notices:
        blocks = model.predict_grid(grid, rasters, block=True, exceed=[500], extrapolated=True)
    for name in blocks.data_vars:
        np.testing.assert_array_equal(blocks[name].isnull(), points.prediction.isnull())
    counts = [int(str(notice.message).split()[0]) for notice in notices if "empty" in str(notice.message)]
    assert sum(counts) == points.prediction.isnull().sum() > 0


def test_a_trend_is_averaged_over_the_cell():
    coords = field(40)[0]
    maps = kg.Trend(degree=2).fit(coords, coords[:, 0] ** 2).predict_grid(GRID, block=True, components=True)
    np.testing.assert_allclose(maps.prediction[0], GRID.x**2 + 20**2 / 12)
    np.testing.assert_allclose(maps.trend, maps.prediction)


def test_idw_blocks_average_the_surface():
    model = kg.IDW(1).fit(*field(10))
    fine = model.predict_grid(kg.Grid.from_bounds(GRID.bounds, 1)).prediction.coarsen(x=20, y=20).mean()
    np.testing.assert_allclose(model.predict_grid(GRID, block=True).prediction, fine, atol=0.02)


def test_regression_kriging_adds_its_trend_to_the_residuals_blocks(meuse_folder):
    grid, rasters = kg.Grid.like(meuse_folder / "dist.tif"), {"dist": meuse_folder / "dist.tif"}
    model = kg.RegressionKriging(LinearRegression(), ["dist"], kg.Kriging(MEUSE_MODEL)).fit(meuse(), "log_zinc")
    maps, residuals = (
        model.predict_grid(grid, rasters, block=True),
        model.kriging_.predict_grid(grid, rasters, block=True),
    )
    trend = model.predict_grid(grid, rasters, components=True).trend
    np.testing.assert_allclose(maps.prediction, trend + residuals.prediction)
    np.testing.assert_allclose(maps.sd, residuals.sd.where(trend.notnull()))
