import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from oracles import MEUSE_MODEL, field, meuse, textbook
from scipy import integrate, stats
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import kriglet as kg
from kriglet.validation.folds import make_folds

MODEL = kg.Nugget(0.05) + kg.Exponential(psill=1, range=60)


def table_of(count=24, replicates=0):
    coords, values = field(count)
    coords[count - replicates :] = coords[:replicates]
    return pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "a": np.cos(coords[:, 0] / 9), "value": values})


def by_hand(model, samples, folds, errors=None):
    """Each fold's prediction and sd, from a fit of its own."""
    found = np.full((len(samples), 2), np.nan)
    for fold in np.unique(folds):
        fitted = clone(model).fit(samples[folds != fold], "value", errors)
        predicted = fitted.predict_points(samples[folds == fold])
        found[folds == fold, : predicted.shape[1]] = predicted
    return found.T


@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize(("replicates", "errors"), [(0, None), (4, None), (4, "errors")])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mean": 0.3},
        {"trend": "a"},
        {"degree": 1},
        {"neighbourhood": kg.Neighbourhood(8)},
        {"trend": "a", "neighbourhood": kg.Neighbourhood(10)},
    ],
    ids=["ordinary", "simple", "drift", "universal", "local", "local drift"],
)
def test_closed_form_equals_refitting(options, replicates, errors, cv):
    samples, model = table_of(16, replicates).assign(errors=np.linspace(0.01, 0.2, 16)), kg.Kriging(MODEL, **options)
    table = kg.cross_validate(model, samples, "value", cv, error_variance=errors).table
    prediction, sd = by_hand(model, samples, table["fold"].to_numpy(), errors)
    np.testing.assert_allclose(table["prediction"], prediction, rtol=1e-8)
    np.testing.assert_allclose(table["sd"] ** 2, sd**2 + (samples[errors] if errors else 0), rtol=1e-8)


@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize("model", [kg.Trend("a"), kg.IDW(), kg.IDW("auto"), kg.Kriging("exponential")], ids=repr)
def test_other_methods_equal_refitting(model, cv):
    samples = table_of(20, replicates=2 * (cv == 4))
    table = kg.cross_validate(model, samples, "value", cv).table
    np.testing.assert_allclose(table[["prediction", "sd"]].T, by_hand(model, samples, table["fold"].to_numpy()), 1e-8)


def test_leave_one_out_against_the_textbook():
    coords, values = field(12)
    expected = [textbook(MODEL, np.delete(coords, i, 0), np.delete(values, i), coords[[i]]) for i in range(12)]
    table = kg.cross_validate(kg.Kriging(MODEL), coords, values).table
    np.testing.assert_allclose(np.c_[table["prediction"], table["sd"] ** 2], np.squeeze(expected), rtol=1e-8)


def test_without_refitting_the_variogram_of_all_samples_is_kept():
    samples, model = table_of(40), kg.Kriging("exponential")
    kept = kg.cross_validate(model, samples, "value", refit=False)
    fixed = kg.cross_validate(kg.Kriging(clone(model).fit(samples, "value").variogram_), samples, "value")
    pd.testing.assert_frame_equal(kept.table, fixed.table)
    assert not kept.refitted and not hasattr(model, "variogram_")


@pytest.mark.parametrize("model", [kg.Kriging(MODEL, trend="soil"), kg.Trend("soil")], ids=["kriging", "trend"])
def test_a_class_with_one_sample_is_left_unscored(model):
    samples = table_of().assign(soil=["peat", *["clay", "sand"] * 11, "clay"])
    with pytest.warns(kg.KrigletWarning, match="1 sample could not be predicted.*rows 0"):
        result = kg.cross_validate(model, samples, "value")
    np.testing.assert_allclose(result.table["prediction"], by_hand(model, samples, np.arange(24))[0], rtol=1e-8)
    assert result.scores["rmse"] == pytest.approx(np.sqrt(np.mean(result.table["error"][1:] ** 2)))
    assert len(result.worst(100)) == 23


def test_scores_by_their_definitions():
    result = kg.cross_validate(kg.Kriging(MODEL), table_of(), "value")
    observed, mean, sd = result.table[["observed", "prediction", "sd"]].to_numpy().T
    steps = np.linspace(0, 10, 4001)[:, None]
    tails = stats.norm.cdf(observed - steps, mean, sd) ** 2 + stats.norm.sf(observed + steps, mean, sd) ** 2
    expected = {
        "rmse": np.sqrt(np.mean((mean - observed) ** 2)),
        "mae": np.mean(np.abs(mean - observed)),
        "bias": np.mean(mean - observed),
        "r": np.corrcoef(mean, observed)[0, 1],
        "r2": 1 - np.mean((mean - observed) ** 2) / np.var(observed),
        "crps": integrate.simpson(tails, x=steps[:, 0], axis=0).mean(),
        "z_mean": np.mean((mean - observed) / sd),
        "z_sd": np.std((mean - observed) / sd, ddof=1),
        "coverage": np.mean(np.abs(mean - observed) <= stats.norm.ppf(0.975) * sd),
    }
    assert result.scores.to_dict() == pytest.approx(expected)
    np.testing.assert_allclose(result.table["pit"], stats.norm.cdf(observed, mean, sd))


def test_meuse_against_gstat():
    assert kg.cross_validate(kg.Kriging(MEUSE_MODEL), meuse(), "log_zinc").scores["rmse"] == pytest.approx(0.39174947)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (kg.Trend(), {"rmse": 5.442, "mae": 4.355, "bias": 0}),
        (kg.IDW(1), {"rmse": 5.101, "mae": 4.225, "bias": 0.753}),
        (kg.IDW(2), {"rmse": 5.201, "mae": 4.479, "bias": 1.239}),
        (kg.IDW(3), {"rmse": 5.492, "mae": 4.789, "bias": 1.300}),
        (
            kg.Kriging(kg.Nugget(15) + kg.Spherical(psill=20, range=350e3)),
            {"rmse": 5.079, "mae": 4.176, "bias": 0.118, "z_sd": 1.125, "coverage": 0.960},
        ),
    ],
)
def test_uk_stations_against_reference_values(shared_data, model, expected):
    stations = kg.read_points(shared_data / "uk" / "aurn_no2_2024.csv", value="no2").to_crs(27700)
    scores = kg.cross_validate(model, stations[stations["location_type"].str.endswith("Background")], "no2").scores
    assert scores[list(expected)].to_dict() == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("cv", ["loo", 3, KFold(3), np.arange(24) % 5], ids=["loo", "3", "KFold", "labels"])
def test_a_replicate_never_gives_its_twin_away(cv):
    samples = table_of(replicates=12)
    samples.loc[12:, "value"] = samples["value"][:12].to_numpy()
    assert kg.cross_validate(kg.IDW(), samples, "value", cv).table["error"].abs().min() > 1e-6


def test_folds_are_given_in_terms_of_the_callers_rows():
    samples = table_of().set_axis(list("abcdefghijklmnopqrstuvwx"))
    samples.loc["b", "value"] = np.nan
    labels = np.array(["north", "south", "west"] * 8)
    pairs = list(GroupKFold(3).split(samples, groups=labels))
    expected = np.delete(by_hand(kg.IDW(), samples, labels)[0], 1)
    for cv in (labels, pairs):
        table = kg.cross_validate(kg.IDW(), samples, "value", cv).table
        assert "b" not in table.index
        np.testing.assert_allclose(table["prediction"], expected)


def test_folds_may_overlap_and_train_on_part_of_the_rest():
    samples, cv = table_of(), ShuffleSplit(3, test_size=10, train_size=8, random_state=0)
    table = kg.cross_validate(kg.Trend(), samples, "value", cv).table
    for fold, (train, test) in enumerate(cv.split(samples)):
        assert table.index[table["fold"] == fold].tolist() == sorted(test)
        np.testing.assert_allclose(table["prediction"][table["fold"] == fold], samples["value"][train].mean())


@pytest.mark.parametrize(
    ("count", "folds", "tested"), [(100, 100, 100), (101, 10, 101), (1001, 5, 1001), (20_000, 1, 2000)]
)
def test_automatic_folds_get_cheaper(count, folds, tested):
    coords, values = field(count)
    tests = make_folds("auto", kg.IDW().read_samples(coords, values), coords).tests
    assert (len(tests), sum(map(len, tests))) == (folds, tested)


def test_folds_do_not_depend_on_the_order_of_rows():
    tables = [kg.cross_validate(kg.IDW(), rows, "value", 4).table for rows in (table_of(), table_of()[::-1])]
    pd.testing.assert_frame_equal(tables[0], tables[1].sort_index(), check_index_type=False)


SCRIPT = """
import os
import numpy as np, pandas as pd
import kriglet as kg
from kriglet.validation import processes

print("started")
coords = np.random.default_rng(0).random((40, 2))
arguments = kg.Kriging("exponential"), coords, np.sin(5 * coords).sum(axis=1), 5
with kg.use_threads(1):
    serial = kg.cross_validate(*arguments).table
processes.WORTH_PROCESSES = 0
with kg.use_threads(2):
    pd.testing.assert_frame_equal(kg.cross_validate(*arguments).table, serial, check_exact=True)
    print(os.getpid() not in list(processes.run_folds(lambda fold: os.getpid(), [0, 1, 2, 3]))[2:])
"""


def test_worker_processes_agree_and_need_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["started", "True"], done.stderr


def test_evaluate_scores_a_fitted_model_in_any_crs():
    train, test = meuse()[::2], meuse()[1::2]
    model = kg.Kriging(MEUSE_MODEL + kg.MeasurementError(0.01), trend="dist + x").fit(train, "log_zinc")
    mean, sd = model.predict(test, return_std=True)
    table = kg.evaluate(model, test.to_crs(4326), "log_zinc").table
    np.testing.assert_allclose(table["error"], mean - test["log_zinc"], atol=1e-4)
    np.testing.assert_allclose(table["sd"] ** 2, sd**2 + 0.01, atol=1e-4)
    assert table.index.equals(test.index)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ("blocks", 'cv is "loo"'),
        (1, "from 2 to the 24 locations"),
        (25, "from 2 to the 24 locations"),
        ([1, 2], "2 labels for 24 rows"),
        ([None, *range(23)], "lacks a label for rows 0"),
        ([0] * 24, "no sample left to train on"),
        (2.5, "no fold"),
        ([([0, 1], [99])], "pairs of training and test rows"),
        (GroupKFold(2), "pass the groups as cv"),
    ],
)
def test_bad_folds_are_refused(cv, message):
    with pytest.raises(kg.KrigletError, match=message):
        kg.cross_validate(kg.IDW(), table_of(), "value", cv)


def test_evaluate_refuses_what_it_cannot_score():
    coords, values = field(10)
    with pytest.raises(kg.KrigletError, match="not fitted"):
        kg.evaluate(kg.IDW(), coords, values)
    with pytest.raises(kg.KrigletError, match="3 coordinates"):
        kg.evaluate(kg.IDW().fit(coords, values), *field(5, dimensions=3))
    with pytest.raises(kg.KrigletError, match="kriglet estimator"):
        kg.evaluate("kriging", coords, values)
