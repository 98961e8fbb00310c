"""Published worked examples, on real data that cannot be shipped."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import kriglet as kg

UK_MODEL = kg.Nugget(15) + kg.Spherical(psill=20, range=350_000)


@pytest.fixture(scope="module")
def stations(shared_data):
    return kg.read_points(shared_data / "uk" / "aurn_no2_2024.csv", value="no2").to_crs(27700)


@pytest.fixture(scope="module")
def background(stations):
    return stations[stations["location_type"].str.endswith("Background")]


@pytest.fixture(scope="module")
def organic(shared_data):
    cells = kg.read_points(shared_data / "meuse2" / "meuse.grid2.Rds", crs=28992)
    samples = kg.read_points(shared_data / "meuse2" / "meuse2.Rds", value="om", crs=28992)
    return kg.extract(samples, {"river_dist_m": cells}), cells


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (kg.Trend("1"), [5.442, 4.355, 0]),
        (kg.IDW(1), [5.101, 4.225, 0.753]),
        (kg.IDW(2), [5.201, 4.479, 1.239]),
        (kg.IDW(3), [5.492, 4.789, 1.300]),
        (kg.Kriging(UK_MODEL), [5.079, 4.176, 0.118]),
    ],
)
def test_uk_leave_one_out(background, model, expected):
    scores = kg.cross_validate(model, background, "no2").scores
    assert scores[["rmse", "mae", "bias"]].tolist() == pytest.approx(expected, abs=5e-4)


def test_uk_calibration_and_traffic_stations(stations, background):
    scores = kg.cross_validate(kg.Kriging(UK_MODEL), background, "no2").scores
    assert scores[["z_sd", "coverage"]].tolist() == pytest.approx([1.125, 0.960], abs=5e-4)
    traffic = stations[stations["location_type"] == "Urban Traffic"]
    predicted = kg.Kriging(UK_MODEL).fit(background, "no2").predict(traffic)
    assert [len(traffic), traffic["no2"].mean(), predicted.mean()] == pytest.approx([64, 20.66, 11.66], abs=5e-3)


def test_uk_density_trend(background, shared_data):
    samples = kg.extract(background, {"density": shared_data / "uk" / "uk_density_005deg.tif"})
    model = kg.Trend("sqrt(density)")
    assert model.fit(samples, "no2").coefficients_.tolist() == pytest.approx([4.1019, 0.18875], abs=5e-5)
    assert kg.cross_validate(model, samples, "no2").scores["rmse"] == pytest.approx(3.472, abs=5e-4)


def test_a_transform_does_not_spoil_a_trend_that_fits_as_written(background, shared_data):
    samples = kg.extract(background, {"density": shared_data / "uk" / "uk_density_005deg.tif"})
    model = kg.Kriging(trend="sqrt(density)")
    assert model.fit(samples, "no2").transform_ is None


def test_organic_matter_least_squares(organic):
    model = kg.Trend("log(river_dist_m)").fit(organic[0], "om")
    found = model.coefficient_table_[["estimate", "se"]].to_numpy().ravel()
    assert found == pytest.approx([23.3054, 1.2582, -2.8799, 0.2237], abs=5e-5)
    tests, moran = model.regression_, model.morans_i_
    assert (round(tests.r2, 4), round(tests.residual_sd, 3), round(tests.f, 1)) == (0.5089, 2.418, 165.8)
    assert (round(moran.statistic, 6), round(moran.z, 4)) == (0.264065, 5.2262)


def test_organic_matter_kriging(organic):
    (samples, cells), trend = organic, "log(river_dist_m)"
    variogram = kg.Nugget(4.071125) + kg.Gaussian(psill=2.543230, scale=749.2864)
    model, where = kg.Kriging(variogram, trend), {"x": [181140, 181180], "y": 333700}
    maps = model.fit(samples, "om").predict_grid(kg.Grid.like(cells), cells).sel(where)
    assert maps.prediction.values == pytest.approx([15.14792, 13.63526], abs=6e-6)
    assert maps.sd.values**2 == pytest.approx([5.011159, 4.946983], abs=1e-6)
    assert kg.cross_validate(model, samples, "om").scores["rmse"] == pytest.approx(2.142893, abs=6e-7)

    samples, cells = (each.assign(log_dist=np.log(each["river_dist_m"])) for each in (samples, cells))
    two_steps = kg.RegressionKriging(LinearRegression(), ["log_dist"], kg.Kriging(variogram)).fit(samples, "om")
    maps = two_steps.predict_grid(kg.Grid.like(cells), cells).sel(where)
    assert maps.prediction.values == pytest.approx([14.36646, 13.10516], abs=6e-6)
