"""Slips that would otherwise give a plausible wrong answer."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from oracles import MEUSE_FOLDER, MEUSE_MODEL, field, meuse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import kriglet as kg

GRID = kg.Grid.like(MEUSE_FOLDER / "dist.tif")
SQUARE = kg.Grid.from_bounds((0, 0, 100, 100), 5)


def test_a_lazy_map_keeps_the_fit_that_it_was_made_from():
    model = kg.IDW().fit(meuse(), "zinc")
    lazy, expected = model.predict_grid(GRID, chunks=50), model.predict_grid(GRID)
    model.fit(meuse(), "copper")
    np.testing.assert_array_equal(lazy.prediction, expected.prediction)


def test_a_model_changed_since_fitting_is_not_saved(tmp_path):
    model = kg.Kriging(MEUSE_MODEL).fit(meuse(), "log_zinc").set_params(degree=1)
    with pytest.raises(kg.KrigletError, match="changed since it was fitted"):
        model.save(tmp_path / "model.kriglet")


def test_swapped_targets_are_noticed_and_never_scored():
    model, swapped = kg.IDW().fit(meuse(), "zinc"), meuse()[["y", "x"]].to_numpy()
    with pytest.warns(kg.KrigletWarning, match="155 points far outside the area sampled"):
        model.predict(swapped)
    with pytest.raises(kg.KrigletError, match="far outside"):
        kg.evaluate(model, swapped, meuse()["zinc"].to_numpy())


def test_a_sample_at_zero_zero_is_named():
    table = pd.DataFrame(meuse()[["x", "y", "zinc"]])
    table.loc[7, ["x", "y"]] = 0
    with pytest.warns(kg.KrigletWarning, match="1 sample far from all others may be misplaced: rows 7"):
        kg.IDW().fit(table, "zinc")


def with_cell(column, cell):
    samples = meuse().astype({column: type(cell) if isinstance(cell, float) else object})
    samples.loc[5, column] = cell
    return samples


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: kg.Trend("elev").fit(with_cell("elev", -9999.0), "zinc"), r"'elev' holds -9999 in 1 row \(5\)"),
        (lambda: kg.Trend("ffreq").fit(with_cell("ffreq", "<5"), "zinc"), r"'<5', in 1 row \(5\)"),
        (lambda: kg.Trend("elev").fit(with_cell("elev", "7.2?"), "zinc"), r"'7.2\?', in 1 row \(5\)"),
        (lambda: kg.IDW().fit([[0], [1], [2]], ["1", "<0.5", "3"]), r"'<0.5', in 1 row \(1\).*below_limit"),
        (lambda: kg.Kriging(kg.Spherical(psill=135_000, range=800), transform="log").fit(meuse(), "zinc"), "sills"),
        (lambda: kg.Kriging(MEUSE_MODEL).fit(meuse(), "log_zinc").predict_grid(GRID, block=400), "True or False"),
        (lambda: kg.compare({"a": kg.IndicatorKriging(500), "b": kg.IDW()}, meuse(), "zinc", 3), "different things"),
        (lambda: kg.RegressionKriging(RandomForestRegressor, ["dist"]).fit(meuse(), "zinc"), "not the class"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(kg.KrigletError, match=message):
        attempt()


def test_a_map_without_one_filled_cell_is_not_written(tmp_path):
    with pytest.raises(kg.KrigletError, match=r"Every cell.*radius"):
        kg.IDW(2, kg.Neighbourhood(radius=1e-6)).fit(*field(9)).write_grid(tmp_path / "map.tif", SQUARE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("transform", [None, "sqrt", "log"])
@pytest.mark.parametrize("two_steps", [False, True], ids=["kriging", "regression kriging"])
def test_zones_blocks_and_realisations_are_in_the_units_of_the_map(transform, two_steps):
    (coords, values), model = field(80), kg.Kriging("exponential", transform=transform)
    model = kg.RegressionKriging(LinearRegression(), ["x"], model) if two_steps else model
    mean = float(model.fit(coords, 100 * np.exp(values / 3)).predict_grid(SQUARE).prediction.mean())
    assert model.predict_zones([shapely.box(0, 0, 100, 100)], SQUARE)["prediction"].item() == pytest.approx(mean, 0.01)
    assert float(model.predict_grid(SQUARE, block=True).prediction.mean()) == pytest.approx(mean, 0.01)
    assert float(model.simulate(SQUARE, 200, 0).mean()) == pytest.approx(mean, 0.01)


def test_a_round_million_is_not_a_missing_value_code():
    assert kg.IDW().fit([[0], [1], [2]], [3, 1e6, 5]).predict([[1]]) == 1e6


def test_a_class_raster_for_a_term_fitted_as_a_number():
    with pytest.warns(kg.KrigletWarning, match="'soil' is Categorical on the map, but was fitted as a number"):
        kg.Trend("soil").fit(meuse(), "zinc").predict_grid(GRID, {"soil": kg.Categorical(MEUSE_FOLDER / "soil.tif")})


@pytest.mark.parametrize("code", [-9999, -3.4e38])
def test_an_undeclared_nodata_code_in_a_raster_leaves_its_cells_empty(code):
    coords, values = field(30)
    cells = np.ones(SQUARE.shape, np.float32)
    cells[:2] = code
    model = kg.Trend("wet").fit(pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "wet": values}), 2 * values)
    with pytest.warns(kg.KrigletWarning, match="40 cells are empty because 'wet' is missing"):
        maps = model.predict_grid(SQUARE, SQUARE.dataset({"wet": cells}))
    np.testing.assert_allclose(maps.prediction, np.where(cells == 1, 2, np.nan))


def test_the_same_float32_covariate_far_from_zero_is_dropped():
    samples = meuse().assign(kelvin=lambda t: np.float32(t["dist"] * 5 + 285))
    with pytest.warns(kg.KrigletWarning, match="dropped from the trend: 'kelvin'"):
        assert np.isfinite(kg.Trend("dist + kelvin").fit(samples, "zinc").predict(samples)).all()


@pytest.mark.parametrize("wet_share", [0.05, 0.2, 0.5])
def test_the_chance_of_any_rain_matches_how_often_it_rains(wet_share):
    (coords, latent), (targets, truth) = field(250, 4, noise=0.6), field(1000, 5, noise=0.6)
    rain = np.maximum(latent - np.quantile(truth, 1 - wet_share), 0) ** 2
    chances = kg.Kriging().fit(coords, rain).predict_points(targets, exceed=[0])["p_exceed_0"]
    assert chances.between(0, 1).all() and chances.mean() == pytest.approx(wet_share, abs=0.05)


def test_points_with_a_height_of_zero_are_flat():
    samples = meuse()
    raised = samples.set_geometry(samples.geometry.force_3d())
    np.testing.assert_array_equal(kg.IDW().fit(raised, "zinc").predict(raised[:5]), samples["zinc"][:5])
    assert kg.IDW().fit(raised, "zinc").score(samples, "zinc") == 1


def test_a_boundary_is_wrapped_onto_a_grid_that_passes_180():
    islands = gpd.GeoSeries([shapely.box(178, -18, 180, -16), shapely.box(-180, -18, -178, -16)], crs=4326)
    grid = kg.Grid.from_bounds((175, -20, 185, -10), 1, 4326).within(islands)
    assert grid.inside(slice(0, 10), slice(0, 10)).sum() == 8


def test_zone_columns_that_differ_only_in_case_are_both_written(tmp_path):
    kg.write_zones(
        gpd.GeoDataFrame({"SD": ["a"], "sd": [1.5]}, geometry=[shapely.box(0, 0, 1, 1)]), tmp_path / "z.gpkg"
    )
    assert gpd.read_file(tmp_path / "z.gpkg").iloc[0][["SD_", "sd"]].tolist() == ["a", 1.5]
