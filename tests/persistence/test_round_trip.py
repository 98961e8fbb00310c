import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from oracles import FIVE_PLACES, FIVE_VALUES, MEUSE_MODEL, SPHERICAL, field, meuse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

import kriglet as kg
from kriglet.estimators.indicator import IndicatorKriging
from kriglet.models.families import FAMILIES
from kriglet.models.transforms import BoxCox
from kriglet.persistence.regressors import StoredForest

FEATURES = ["dist", "soil"]
RESIDUALS = kg.Kriging("exponential")
ENCODER = make_column_transformer((OneHotEncoder(), ["soil"]), (StandardScaler(), ["dist"]))
MODELS = {
    "defaults": kg.Kriging(),
    "drift": kg.Kriging("spherical", "poly(dist, 2) + soil + landuse + x", transform="normal-score"),
    "simple": kg.Kriging(MEUSE_MODEL, mean=5.9, transform="log", neighbourhood=kg.Neighbourhood(8, 500, sectors=4)),
    "universal": kg.Kriging(kg.VariogramFit(["matern"], azimuth=30), degree=1, transform=BoxCox(0.2), crs="EPSG:28992"),
    "stabilised": kg.Kriging(kg.Gaussian(psill=1e5, range=3000)),
    "dropped term": kg.Trend("dist + I(2 * dist) + om + soil"),
    "idw": kg.IDW("auto", kg.Neighbourhood(6), coords=("x", "y")),
    "forest": kg.RegressionKriging(RandomForestRegressor(40), FEATURES, RESIDUALS),
    "extra trees": kg.RegressionKriging(ExtraTreesRegressor(3, max_depth=4), FEATURES, RESIDUALS),
    "linear": kg.RegressionKriging(LinearRegression(), "dist"),
    "ridge": kg.RegressionKriging(RidgeCV(), FEATURES, kg.Kriging("spherical", transform="log")),
    "pipeline": kg.RegressionKriging(make_pipeline(ENCODER, SVR(C=500)), FEATURES, RESIDUALS),
    "indicator": IndicatorKriging(500, "spherical", "dist"),
    "cokriging": kg.CoKriging(["lead", "om"], collocated=True, neighbourhood=kg.Neighbourhood(8)),
}


@pytest.fixture(scope="module")
def survey():
    table = meuse().astype({"soil": "category"})
    return table[table.index % 5 > 0], table[table.index % 5 == 0]


def reloaded(model, folder):
    model.save(folder / "model.kriglet")
    return kg.load(folder / "model.kriglet")


def assert_predicts_alike(loaded, model, targets):
    options = {"quantiles": [0.1], "exceed": [500]} if model.has_uncertainty else {}
    expected = pd.DataFrame(model.predict_points(targets, **options))
    assert expected["prediction"].notna().any()
    pd.testing.assert_frame_equal(pd.DataFrame(loaded.predict_points(targets, **options)), expected, rtol=1e-11, atol=0)
    assert loaded.summary() == model.summary()


@pytest.mark.parametrize("name", MODELS)
def test_a_reloaded_model_is_the_same(name, survey, tmp_path, monkeypatch):
    model = clone(MODELS[name]).fit(survey[0], "zinc")
    for fitter in ["kriging.choose_variogram", "cokriging.fit_coregionalisation", "regression_kriging.fit_regressor"]:
        monkeypatch.setattr(f"kriglet.estimators.{fitter}", None)
    loaded = reloaded(model, tmp_path)
    assert_predicts_alike(loaded, model, pd.concat([survey[1], survey[0][:3]]))
    assert (repr(loaded.get_params()), loaded.notices_) == (repr(model.get_params()), model.notices_)
    assert vars(loaded).keys() == vars(model).keys()
    assert_predicts_alike(pickle.loads(pickle.dumps(loaded)), model, survey[1])
    loaded.save(tmp_path / "again.kriglet")
    if name != "pipeline":  # skops records which of its small objects are shared
        assert (tmp_path / "again.kriglet").read_bytes() == (tmp_path / "model.kriglet").read_bytes()


@pytest.mark.parametrize("name", ["forest", "pipeline"])
def test_the_same_fit_gives_the_same_bytes(name, survey, tmp_path):
    for file in "ab":
        clone(MODELS[name]).fit(survey[0], "zinc").save(tmp_path / file)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_reloaded_forest_can_be_fitted_again(survey, tmp_path):
    model = clone(MODELS["extra trees"]).fit(survey[0], "zinc")
    assert_predicts_alike(reloaded(model, tmp_path).fit(survey[0], "zinc"), model, survey[1])


def test_trees_agree_with_scikit_learn_around_every_threshold():
    coords, values = field(60)
    forest = RandomForestRegressor(5, random_state=0).fit(coords, values)
    edges = np.concatenate([tree.tree_.threshold for tree in forest.estimators_])
    edges = np.concatenate([edges * (1 + step) for step in (0, 1e-15, -1e-15, 3e-8, -3e-8, 2e-7)])
    rows = np.random.default_rng(0).choice(edges, (20_000, 2))
    np.testing.assert_array_equal(StoredForest.of(forest).predict(rows), forest.predict(rows))


@pytest.mark.parametrize("family", FAMILIES.values())
def test_every_family(family, tmp_path):
    structure = family(psill=2, range=15) if family.has_sill else family(slope=0.3)
    model = kg.Kriging(kg.MeasurementError(0.1) + structure).fit([0, 3, 4, 8, 11], FIVE_VALUES, [0, 1, 2, 0, 1])
    loaded = reloaded(model, tmp_path)
    assert loaded.variogram == model.variogram
    assert_predicts_alike(loaded, model, [5, 20])


@pytest.mark.parametrize("size", [0.01, 1])
def test_longitude_and_latitude(size, tmp_path, monkeypatch):
    coords, values = field(40)
    model = kg.Kriging(kg.Exponential(psill=1, range=3e6 * size), degree=1, crs=4326).fit((coords - 20) * size, values)
    monkeypatch.setattr("kriglet.spatial.frame._FLAT_RADIUS", 1e9 * (size == 1))  # a later release's choice
    assert_predicts_alike(reloaded(model, tmp_path), model, [[10 * size, 30 * size]])


@pytest.mark.parametrize("crs", [28992, None])
def test_secondary_tables_come_back_with_only_what_was_used(crs, survey, tmp_path):
    samples, others = (part if crs else pd.DataFrame(part).drop(columns="geometry") for part in survey)
    model = kg.CoKriging({"lead": others, "om": None}).fit(samples, "zinc")
    loaded = reloaded(model, tmp_path)
    assert_predicts_alike(loaded, model, others)
    assert set(loaded.secondary["lead"].columns) <= {"x", "y", "geometry", "lead"}
    assert_predicts_alike(loaded.fit(samples, "zinc"), model, others)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("abcdé"), name="site"),
        pd.Index([1, "b", 2.5, "d", "d"]),
        pd.date_range("2020-01-01", periods=5),
        pd.date_range("2020-01-01", periods=5, tz="Europe/Amsterdam"),
        pd.period_range("2020-01", periods=5, freq="M"),
        pd.CategoricalIndex(list("babab")),
        pd.MultiIndex.from_arrays([list("aabbc"), [1, 2, 1, 2, 1]], names=["farm", None]),
    ],
)
def test_the_index_survives(index, tmp_path):
    index = index[[0, 2, 1, 3, 4]]
    model = kg.IDW().fit(pd.DataFrame(FIVE_PLACES, index, ["x", "y"]), FIVE_VALUES)
    pd.testing.assert_index_equal(reloaded(model, tmp_path).samples_.index, index)


@pytest.mark.parametrize(
    "classes",
    [
        [True, False, True, False, True],
        pd.Categorical(list("babab"), ["z", "b", "a"], ordered=True),
        pd.cut([1, 9, 1, 9, 1], 2),
        pd.to_datetime(["2020-01-01", "2021-01-01"] * 3)[:5],
        pd.to_datetime(["2020-01-01", "2021-01-01"] * 3)[:5].date,
    ],
)
def test_classes_of_any_type(classes, tmp_path):
    samples = pd.DataFrame(FIVE_PLACES, columns=["x", "y"]).assign(kind=classes)
    model = kg.Kriging(SPHERICAL, "kind").fit(samples, FIVE_VALUES)
    assert_predicts_alike(reloaded(model, tmp_path), model, samples.assign(x=5))


def test_unused_columns_stay_out_of_the_file(survey, tmp_path):
    kg.Trend("dist").fit(survey[0].assign(owner="Jansen"), "zinc").save(tmp_path / "model.kriglet")
    with zipfile.ZipFile(tmp_path / "model.kriglet") as archive:
        text = archive.read("model.json").decode()
    assert [column["name"] for column in json.loads(text)["model"]["samples"]["covariates"]] == ["dist"]
    assert "Jansen" not in text


def test_a_later_default_neighbourhood_changes_nothing(tmp_path, monkeypatch):
    model = kg.Kriging(SPHERICAL).fit(*field(80))
    monkeypatch.setattr("kriglet.estimators.kriging._ALL_SAMPLES_UP_TO", 10)
    assert_predicts_alike(reloaded(model, tmp_path), model, [[50, 50]])
