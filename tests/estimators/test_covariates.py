"""Trends: their hard cases, their statistics, and the notices about them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import MEUSE_FOLDER, MEUSE_MODEL, field, meuse
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import kriglet as kg

MODEL = kg.Nugget(0.05) + kg.Exponential(psill=1, range=60)
RASTERS = {"dist": MEUSE_FOLDER / "dist.tif", "soil": kg.Categorical(MEUSE_FOLDER / "soil.tif")}
WITH_A_TREND = pytest.mark.parametrize(
    "make",
    [
        lambda **options: kg.Kriging(MODEL, **options),
        lambda **options: kg.Kriging(MODEL, neighbourhood=kg.Neighbourhood(15), **options),
        kg.Trend,
    ],
    ids=["all samples", "local", "least squares"],
)


def table(count=80, seed=0):
    coords, values = field(count, seed)
    warmth = np.random.default_rng(seed + 50).uniform(5, 25, count)
    soil = np.where(coords[:, 0] < 25, "peat", np.where(coords[:, 1] < 50, "clay", "sand"))
    value = values + 0.3 * warmth + 4 * (soil == "peat")
    return pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "celsius": warmth, "soil": soil, "value": value})


@WITH_A_TREND
def test_the_same_covariate_in_two_units(make):
    samples, targets = (each.assign(fahrenheit=np.float32(each.celsius * 1.8 + 32)) for each in (table(), table(9, 1)))
    with pytest.warns(kg.KrigletWarning, match="dropped from the trend: 'fahrenheit'"):
        model = make(trend="celsius + fahrenheit").fit(samples, "value")
    np.testing.assert_allclose(model.predict(targets), make(trend="celsius").fit(samples, "value").predict(targets))


@WITH_A_TREND
def test_more_terms_than_samples(make):
    with pytest.raises(kg.KrigletError, match="more terms"):
        make(degree=2).fit(table(5), "value")


@WITH_A_TREND
def test_samples_on_a_line_predict_only_along_it(make):
    samples = table().assign(y=lambda t: 2 * t.x + 1)
    model = make(degree=1).fit(samples, "value")
    with pytest.warns(kg.KrigletWarning, match="1 point is empty because the samples cannot determine"):
        assert np.isnan(model.predict([[10, 21], [10, 30]])).tolist() == [False, True]


def test_a_class_absent_from_a_neighbourhood_comes_from_the_global_fit():
    model = kg.Kriging(MODEL, "celsius + soil", neighbourhood=kg.Neighbourhood(8)).fit(table(), "value")
    targets = pd.DataFrame({"x": 95.0, "y": 5.0, "celsius": 12.0, "soil": ["clay", "peat"]})
    prediction, sd = model.predict(targets, return_std=True)
    assert prediction[1] - prediction[0] == pytest.approx(model.coefficients_["soil[peat]"])
    assert sd[1] ** 2 - sd[0] ** 2 == pytest.approx(model.coefficient_table_.se["soil[peat]"] ** 2)
    np.testing.assert_allclose(model.weights(targets) @ table().value, prediction)


@pytest.mark.parametrize(
    "model", [kg.Kriging(MODEL, "soil"), kg.Trend("soil"), kg.RegressionKriging(LinearRegression(), ["soil"])]
)
def test_a_class_never_sampled(model):
    targets = pd.DataFrame({"x": 50.0, "y": 50.0, "soil": ["loam", "clay", "loam"]})
    with pytest.warns(kg.KrigletWarning, match="2 points are empty because class 'loam' of 'soil' was never sampled"):
        assert np.isnan(model.fit(table(), "value").predict(targets)).tolist() == [True, False, True]


@WITH_A_TREND
def test_the_logarithm_of_zero_names_rows_and_counts_cells(make):
    samples, grid = meuse(), kg.Grid.like(RASTERS["dist"])
    zeros = samples.index[samples["dist"] == 0]
    with pytest.warns(
        kg.KrigletWarning, match=rf"{len(zeros)} samples dropped because log\(dist\) is not finite: rows {zeros[0]}"
    ):
        model = make(trend="log(dist)").fit(samples, "log_zinc")
    dist = xr.open_dataarray(RASTERS["dist"], engine="rasterio")[0].values
    with pytest.warns(
        kg.KrigletWarning, match=rf"{(dist == 0).sum()} cells are empty because log\(dist\) is not finite"
    ):
        maps = model.predict_grid(grid, RASTERS)
    assert (maps.prediction.notnull() == (dist > 0)).all()


def test_samples_and_cells_see_covariates_alike():
    grid = kg.Grid.from_boundary(MEUSE_FOLDER / "outline.geojson", 100)
    model = kg.Kriging(MEUSE_MODEL, "sqrt(dist) + soil + x").fit(kg.extract(meuse(), RASTERS), "log_zinc")
    maps = model.predict_grid(grid, RASTERS, components=True, extrapolated=True)
    cells = maps.to_dataframe().dropna().reset_index()
    points = model.predict_points(kg.extract(cells[["x", "y"]], RASTERS), components=True, extrapolated=True)
    np.testing.assert_allclose(points[list(maps)], cells[list(maps)], atol=1e-12)
    np.testing.assert_allclose(cells.trend + cells.residual, cells.prediction)


def test_a_map_without_its_covariate_is_refused():
    with pytest.raises(kg.KrigletError, match="needs 'dist' in every cell"):
        kg.Trend("dist").fit(meuse(), "zinc").predict_grid(kg.Grid.like(RASTERS["dist"]))


def test_least_squares_against_the_textbook_formulas():
    samples = table(30)
    line, model = stats.linregress(samples.celsius, samples.value), kg.Trend("celsius").fit(samples, "value")
    assert model.coefficient_table_.loc["celsius", ["estimate", "se", "p"]].tolist() == pytest.approx(
        [line.slope, line.stderr, line.pvalue]
    )
    assert model.coefficient_table_.loc["Intercept", "se"] == pytest.approx(line.intercept_stderr)
    assert (model.regression_.r2, model.regression_.f_p) == pytest.approx((line.rvalue**2, line.pvalue))
    spread = np.sum((samples.celsius - samples.celsius.mean()) ** 2)
    sd = model.regression_.residual_sd * np.sqrt(1 + 1 / 30 + (40 - samples.celsius.mean()) ** 2 / spread)
    with pytest.warns(kg.KrigletWarning, match="1 point is extrapolated"):
        found = model.predict_points(samples[:1].assign(celsius=40.0), quantiles=[0.975])
    assert found["q0.975"].item() == pytest.approx(line.intercept + 40 * line.slope + stats.t.ppf(0.975, 28) * sd)


@pytest.mark.parametrize(("count", "near", "tolerance"), [(60, None, 1e-8), (2600, kg.Neighbourhood(20), 0.1)])
def test_generalised_least_squares_coefficients(count, near, tolerance):
    samples = table(count)
    x, y = samples.x + 1000, samples.y
    design = np.column_stack([np.ones(count), samples.celsius, x, y, x * x, x * y, y * y])
    white = np.linalg.solve(
        np.linalg.cholesky(MODEL.covariance(np.hypot(x.values[:, None] - x.values, y.values[:, None] - y.values))),
        np.column_stack([design, samples.value]),
    )
    inverse = np.linalg.pinv(white[:, :-1] / np.abs(design).max(axis=0)) / np.abs(design).max(axis=0)[:, None]
    estimate, error = inverse @ white[:, -1], np.linalg.norm(inverse, axis=1)
    found = kg.Kriging(MODEL, "celsius", 2, neighbourhood=near).fit(samples.assign(x=x), "value").coefficient_table_
    assert found.index.tolist() == ["Intercept", "celsius", "x", "y", "x^2", "x:y", "y^2"]
    np.testing.assert_allclose(found.se, error, rtol=tolerance)
    assert (np.abs(found.estimate - estimate) <= 3 * tolerance * error).all()


def test_linear_regression_kriging_is_least_squares_plus_kriged_residuals():
    samples, targets = table(), table(10, 1)
    trend = kg.Trend("celsius + soil").fit(samples, "value")
    expected = trend.predict(targets) + kg.Kriging(MODEL).fit(samples, trend.residuals_).predict(targets)
    encoded = make_pipeline(
        ColumnTransformer([("soil", OneHotEncoder(), ["soil"])], remainder="passthrough"), LinearRegression()
    )
    for regressor, residuals in [(LinearRegression(), "auto"), (encoded, "in-sample")]:
        model = kg.RegressionKriging(regressor, ["celsius", "soil"], kg.Kriging(MODEL), residuals).fit(samples, "value")
        np.testing.assert_allclose(model.predict(targets), expected)


def test_only_the_named_features_reach_the_regressor():
    model = kg.RegressionKriging(LinearRegression(), ["celsius"]).fit(table(), "value")
    assert model.regressor_.feature_names_in_.tolist() == ["celsius"]


@pytest.mark.parametrize(
    ("regressor", "kind"), [(RandomForestRegressor(40), "out-of-bag"), (DecisionTreeRegressor(), "out-of-fold")]
)
def test_an_overfitted_regressor_cannot_fake_certainty(regressor, kind):
    samples, held_out = table(200), table(1500, 1)

    def coverage(model):
        return kg.evaluate(model, held_out, "value").scores["coverage"]

    honest = kg.RegressionKriging(regressor, ["celsius", "soil"]).fit(samples, "value")
    assert honest.residual_kind_ == kind and 0.92 < coverage(honest) < 0.98
    np.testing.assert_allclose(honest.predict(samples), samples.value)
    with pytest.warns(kg.KrigletWarning, match="overfitted.*too narrow"):
        assert coverage(honest.set_params(residuals="in-sample").fit(samples, "value")) < 0.7


@pytest.mark.parametrize("model", [kg.Kriging(trend="celsius"), kg.RegressionKriging(LinearRegression(), ["celsius"])])
def test_notices_about_the_residuals(model):
    samples = table(120)
    noise = np.random.default_rng(5).normal(0, 1, 120)
    with pytest.warns(kg.KrigletWarning, match="No spatial structure was found in the residuals"):
        model.fit(samples.assign(value=samples.celsius + noise), "value")
    with pytest.warns(kg.KrigletWarning, match="A trend is left in the residuals"):
        model.fit(samples.assign(value=samples.celsius + samples.x / 5 + noise - 20), "value")


def test_a_covariate_that_equals_a_coordinate_at_the_samples_is_still_read():
    samples = table().assign(gauge=lambda t: t.x, value=lambda t: 2 * t.x)
    assert kg.Trend("gauge").fit(samples, "value").predict(samples[:1].assign(gauge=7.0)) == pytest.approx(14)


def test_latitude_is_known_everywhere_without_a_raster():
    samples = meuse()
    samples = samples.assign(lat=samples.to_crs(4326).geometry.y).assign(value=lambda t: 100 * t.lat)
    maps = kg.Trend("lat").fit(samples, "value").predict_grid(kg.Grid.from_bounds((5.7, 50.9, 5.8, 51), 0.02, 4326))
    np.testing.assert_allclose(maps.prediction, 100 * maps.y.broadcast_like(maps.prediction), atol=1e-5)
