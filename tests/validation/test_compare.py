import json

import numpy as np
import pandas as pd
import pytest
from oracles import MEUSE_MODEL, field, meuse
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import kriglet as kg
from kriglet.validation import kinds
from kriglet.validation.ranking import Ranking
from kriglet.validation.scores import COLUMNS
from kriglet.validation.verdict import write_verdict

MODEL = kg.Nugget(0.05) + kg.Exponential(psill=1, range=60)
KINDS = {"mean": kinds.MEAN, "trend": kinds.TREND, "idw": kinds.INVERSE_DISTANCE, "kriging": kinds.KRIGING}


@pytest.fixture(scope="module")
def on_meuse():
    models = {"plain": kg.Kriging(MEUSE_MODEL), "drift": kg.Kriging(MEUSE_MODEL, trend="sqrt(dist)")}
    return kg.compare(models, meuse(), "log_zinc")


def test_every_method_scores_as_it_does_alone(on_meuse):
    alone = {
        "plain": kg.Kriging(MEUSE_MODEL),
        "mean": kg.Trend(),
        "idw": kg.IDW("auto"),
        "trend": kg.Trend("sqrt(dist)"),
    }
    for name, model in alone.items():
        scores = kg.cross_validate(model, meuse(), "log_zinc", 10).scores.drop(["z_mean", "z_sd"])
        np.testing.assert_allclose(on_meuse.table.loc[name, scores.index].astype(float), scores)
    assert on_meuse.table["rmse"].is_monotonic_increasing
    assert (on_meuse.best, on_meuse.table.at["mean", "standing"]) == ("drift", "worse")


def test_results_as_text_and_json(on_meuse):
    saved = json.loads(json.dumps(on_meuse.to_dict(), allow_nan=False))
    assert {row["model"]: row["rmse"] for row in saved["table"]} == on_meuse.table["rmse"].to_dict()
    assert next(row["crps"] for row in saved["table"] if row["model"] == "idw") is None
    assert "155 samples (10-fold)" in repr(on_meuse) and not on_meuse.notices


def test_the_largest_errors_by_name():
    coords, values = field(30)
    samples = pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "v": values, "site": [f"S{i}" for i in range(30)]})
    samples.loc[[2, 17], "v"] = np.nan, 40
    result = kg.compare({"k": kg.Kriging(MODEL)}, samples.set_axis([0] * 30), "v", 5)
    assert result.worst(1, label="site")[["site", "observed"]].to_numpy().tolist() == [["S17", 40]]
    with pytest.raises(kg.KrigletError, match="Did you mean 'site'"):
        result.worst(label="sites")


def test_names_stay_text_in_a_notebook():
    coords, values = field(20)
    result = kg.compare({"<script>": kg.Kriging(MODEL)}, coords, pd.Series(values, name="<script>"), 4)
    for shown in (
        result,
        result.validations["idw"],
        kg.empirical_variogram(coords, pd.Series(values, name="<script>")),
    ):
        assert "&lt;script&gt;" in shown._repr_html_() and "<script>" not in shown._repr_html_()


def test_kriging_adds_nothing_to_noise():
    result = kg.compare(
        {"kriging": kg.Kriging("exponential")}, field(80)[0], np.random.default_rng(1).normal(size=80), 5
    )
    assert result.choice == "mean" and "kriging adds nothing here" in result.verdict


@pytest.mark.parametrize("count", [4, 12])
def test_equal_values_are_a_tie(count):
    result = kg.compare({"kriging": kg.Kriging(MODEL)}, field(count)[0], np.full(count, 0.7))
    assert result.choice == "mean" and "worse" not in set(result.table["standing"])


def test_all_methods_use_the_samples_that_all_can():
    with pytest.warns(kg.KrigletWarning) as caught:
        result = kg.compare({"om": kg.Kriging(MEUSE_MODEL, trend="om")}, meuse(), "log_zinc", 3)
    assert any("the 153 samples that all" in str(notice.message) for notice in caught)
    for validation in result.validations.values():
        pd.testing.assert_series_equal(validation.table["fold"], result.validations["om"].table["fold"])


def test_all_methods_are_scored_on_the_samples_that_all_predict():
    result = kg.compare({"near": kg.IDW(neighbourhood=kg.Neighbourhood(radius=10))}, *field(60), 5)
    reached = result.validations["near"].table["prediction"].notna()
    errors = result.validations["mean"].table["error"][reached]
    assert result.count == reached.sum() < 60
    assert result.table.at["mean", "rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_baselines_follow_the_models_coordinates_and_avoid_their_names():
    coords, values = field(20)
    samples = pd.DataFrame({"p": coords[:, 0] / 10, "q": 55 + coords[:, 1] / 10, "v": values})
    result = kg.compare({"idw": kg.IDW(3, coords=("p", "q"), crs=4326)}, samples, "v", 4, error_variance=0.1)
    expected = kg.cross_validate(kg.IDW("auto", crs=4326), samples[["p", "q"]].to_numpy(), values, 4)
    assert set(result.models) == {"idw", "mean", "idw (baseline)"}
    assert result.table.at["idw (baseline)", "rmse"] == pytest.approx(expected.scores["rmse"])


@pytest.mark.parametrize(
    ("regressor", "scheme"), [(LinearRegression(), "leave-one-out"), (DecisionTreeRegressor(), "10-fold")]
)
def test_a_flexible_regressor_gets_ten_folds(regressor, scheme):
    model, steps = kg.RegressionKriging(regressor, ["dist.m"], kg.Kriging(MEUSE_MODEL)), []
    result = kg.compare({"rk": model}, meuse()[:12], "log_zinc", progress=lambda *step: steps.append(step))
    assert result.scheme == scheme and result.models["trend"].trend == "`dist.m`"
    assert steps == sorted(steps) and steps[-1][0] == steps[-1][1]


def test_cokriging_takes_part():
    samples, model = meuse()[:60], kg.CoKriging(["copper"], kg.Nugget(1) + kg.Spherical(psill=1, range=800))
    result = kg.compare({"co": model}, samples, "zinc", 3)
    assert result.table.at["co", "rmse"] == pytest.approx(kg.cross_validate(model, samples, "zinc", 3).scores["rmse"])


def test_a_model_that_fails_is_left_out_unless_it_is_the_only_one():
    models = {"bad": kg.Kriging(MODEL, mean=0, degree=1), "good": kg.Kriging(MODEL)}
    with pytest.warns(kg.KrigletWarning, match="'bad' was left out.*known mean"):
        assert set(kg.compare(models, *field(20), 4).table.index) == {"good", "mean", "idw", "trend"}
    with pytest.raises(kg.KrigletError, match="known mean"):
        kg.compare({"bad": models["bad"]}, *field(20), 4)


def test_only_candidates_are_chosen():
    result = kg.compare({"kriging": kg.Kriging(MODEL)}, *field(60), 5, candidates=["mean"])
    assert (result.best, result.choice) == ("kriging", "mean") and "not a candidate" in result.verdict


def test_a_separate_test_set():
    train, test = meuse()[::2], meuse()[1::2]
    for given in (test, (test, test["log_zinc"])):
        result = kg.compare({"k": kg.Kriging(MEUSE_MODEL)}, train, "log_zinc", test=given)
        errors = kg.Kriging(MEUSE_MODEL).fit(train, "log_zinc").predict(test) - test["log_zinc"]
        assert result.table.at["k", "rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
        assert result.table.at["mean", "bias"] == pytest.approx(train["log_zinc"].mean() - test["log_zinc"].mean())
        assert result.worst(1, "zinc", "k")["zinc"].item() == test["zinc"][errors.abs().idxmax()]


def test_clustered_samples_get_a_notice_unless_the_folds_allow_for_them():
    rng, grid = np.random.default_rng(0), kg.Grid.from_bounds((0, 0, 100, 100), 2)
    coords = np.repeat(field(12)[0], 6, axis=0) + rng.normal(0, 0.5, (72, 2))
    values = np.sin(coords / 15).sum(axis=1)
    assert "clustered" in kg.compare({}, coords, values, 5).notices[0]
    assert not kg.compare({}, coords, values, kg.KNNDM(grid)).notices
    assert "harder than the map" in kg.compare({}, *field(200), kg.BufferedLeaveOneOut(25), area=grid).notices[0]


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([kg.IDW()], {}, "models by name"),
        ({"a": LinearRegression()}, {}, "kriglet estimator"),
        ({}, {"baselines": False}, "nothing to compare"),
        ({}, {"candidates": ["idv"]}, "Did you mean 'idw'"),
        ({}, {"test": np.zeros((3, 2))}, r"pair \(X, y\)"),
    ],
)
def test_refusals(models, options, message):
    with pytest.raises(kg.KrigletError, match=message):
        kg.compare(models, *field(10), **options)


def ranking_of(errors, width=2.0):
    """Methods with these errors, whose intervals reach `width` times their RMSE; IDW has none."""
    tables = {}
    for name, error in errors.items():
        rmse = np.nan if name == "idw" else np.sqrt(np.mean(error**2))
        known = {"observed": 0.0, "prediction": error, "error": error, "sd": rmse, "crps": rmse}
        table = pd.DataFrame(known | {"lower": error - width * rmse, "upper": error + width * rmse})
        tables[name] = table.reindex(columns=COLUMNS)
    return Ranking(tables, np.arange(len(error)), KINDS)


def independent_errors(count, **rmses):
    draws = np.random.default_rng(0).normal(size=(len(rmses), count))
    return {
        name: draw * rmse / np.sqrt(np.mean(draw**2)) for (name, rmse), draw in zip(rmses.items(), draws, strict=True)
    }


@pytest.mark.parametrize(
    ("count", "rmses", "choice"),
    [
        (75, {"kriging": 1, "mean": 1.01}, "mean"),
        (75, {"kriging": 1, "mean": 1.1}, "kriging"),
        (75, {"kriging": 1, "trend": 1.02, "mean": 2}, "trend"),
        (20_000, {"kriging": 1, "trend": 1.02}, "kriging"),
        (75, {"idw": 1, "kriging": 1.05}, "kriging"),
        (75, {"idw": 1, "kriging": 1.5}, "idw"),
        (20_000, {"idw": 1, "kriging": 1.025}, "kriging"),
        (20_000, {"idw": 1, "kriging": 1.05}, "idw"),
        (75, {"idw": 1, "kriging": 1.08, "mean": 1.08}, "idw"),
    ],
)
def test_the_choice(count, rmses, choice):
    assert ranking_of(independent_errors(count, **rmses)).choose(list(rmses)) == choice


def test_a_few_samples_prove_nothing():
    errors = {"kriging": np.array([1, -1.1, 0.9]), "mean": np.array([2, -2.1, 1.9])}
    assert ranking_of(errors).table()["standing"].tolist() == ["best", "tie"]


def test_the_interval_is_paired_and_matches_the_delta_method():
    errors = independent_errors(800, kriging=1, mean=0.4)
    errors["mean"] += errors["kriging"]
    rmse = {name: np.sqrt(np.mean(error**2)) for name, error in errors.items()}
    influence = errors["mean"] ** 2 / (2 * rmse["mean"]) - errors["kriging"] ** 2 / (2 * rmse["kriging"])
    expected = rmse["mean"] - rmse["kriging"] + np.array([-1.96, 1.96]) * influence.std() / np.sqrt(800)
    np.testing.assert_allclose(ranking_of(errors).interval("mean", "kriging"), expected, atol=0.003)


@pytest.mark.parametrize(("width", "words"), [(1.96, "intervals hold"), (1.2, "too narrow"), (4, "wider than")])
def test_the_verdict_on_intervals(width, words):
    assert words in write_verdict(ranking_of(independent_errors(300, kriging=1), width), "kriging", 300)
