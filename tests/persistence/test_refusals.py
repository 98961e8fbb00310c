import io
import json
import pickle
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from oracles import SPHERICAL, field
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR

import kriglet as kg

SAMPLES = pd.DataFrame(field(30)[0], columns=["x", "y"]).assign(value=field(30)[1])
FITTED = ("model", "estimator", "fitted")
REGRESSOR = (*FITTED, "regressor")
KRIGING = (*FITTED, "kriging")


def fitted(regressor):
    return kg.RegressionKriging(regressor, ["x"], kg.Kriging(SPHERICAL), "in-sample").fit(SAMPLES, "value")


@pytest.fixture
def path(tmp_path):
    fitted(RandomForestRegressor(2)).save(tmp_path / "model.kriglet")
    return tmp_path / "model.kriglet"


def edit(path, keys, change):
    """Replace a value in the JSON or, if `change` is a function, apply it to the array there."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    owner = reduce(getitem, keys[:-1], document)
    if callable(change):
        name = owner[keys[-1]]["$array"]
        np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(members[name]))))
        members[name] = buffer.getvalue()
    else:
        owner[keys[-1]] = change
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("keys", "change", "message"),
    [
        (("version",), 2, "format version 2.*Upgrade kriglet"),
        (("format",), "keras", "another program's"),
        (("model", "samples"), {}, "damaged, and lacks 'coordinates'"),
        (("model", "samples", "values"), {"$array": "gone.npy"}, "'gone.npy' is missing"),
        (("model", "samples", "values"), lambda a: a[1:], "values are of the wrong type or size"),
        (("model", "samples", "values"), lambda a: a.astype(object), "array of objects"),
        (("model", "samples", "coordinates"), lambda a: a * np.nan, "not all finite"),
        (("model", "samples", "coordinates"), lambda a: np.tile(a, 3), r"shape \(30, 6\)"),
        (("model", "estimator", "type"), "Kriger", "'Kriger', which this release does not know"),
        ((*KRIGING, "parameters", "trend"), "open('x')", "open"),
        ((*KRIGING, "fitted", "variogram", "type"), "print", "'print', which this release does not know"),
        ((*KRIGING, "fitted", "variogram", "with", "psill"), -1, "sill of Spherical"),
        ((*KRIGING, "fitted", "variogram"), "auto", "the fitted variogram is 'auto'"),
        ((*REGRESSOR, "roots"), lambda a: a - 1, "a tree refers"),
        ((*REGRESSOR, "links"), lambda a: np.minimum(a, 0), "a tree refers"),
        ((*REGRESSOR, "links"), lambda a: a + np.int32([0, 1000, 0]), "a tree refers"),
        ((*REGRESSOR, "links"), lambda a: a + np.int32([0, 0, 1]), "a tree refers"),
        ((*REGRESSOR, "numbers"), lambda a: a[:-1], "wrong type or size"),
    ],
)
def test_wrong_contents(path, keys, change, message):
    edit(path, keys, change)
    with pytest.raises(kg.KrigletError, match=f"model.kriglet cannot be read as a saved model: .*{message}"):
        kg.load(path)


def test_truncated_and_foreign_files(path):
    whole = path.read_bytes()
    np.savez(other := io.BytesIO(), values=[1])
    for content, message in [
        (whole[: len(whole) // 2], "truncated"),
        (b"", "not a file that save wrote"),
        (pickle.dumps(kg.IDW()), "not a file that save wrote"),
        (other.getvalue(), "a zip of something else"),
    ]:
        path.write_bytes(content)
        with pytest.raises(kg.KrigletError, match=message):
            kg.load(path)


def test_a_flipped_byte_is_refused_or_harmless(path):
    whole, expected, refused = path.read_bytes(), kg.load(path).predict([[50, 50]]), 0
    for position in (positions := range(0, len(whole), 41)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x55]) + whole[position + 1 :])
        try:
            model = kg.load(path)
        except kg.KrigletError:
            refused += 1
        else:
            assert model.predict([[50, 50]]) == expected
    assert refused > len(positions) / 2


@pytest.mark.parametrize("limit", ["SAVED_BYTES", "SAVED_TEXT_BYTES"])
def test_limits_hold_for_reading_and_writing(path, limit, monkeypatch):
    model, before = kg.load(path), path.read_bytes()
    monkeypatch.setattr(f"kriglet.limits.{limit}", 1000)
    for action in (kg.load, model.save):
        with pytest.raises(kg.KrigletError, match="limit for a saved model is 1,000"):
            action(path)
    assert path.read_bytes() == before


def test_types_that_skops_does_not_vouch_for_must_be_named(path):
    model = fitted(GradientBoostingRegressor(n_estimators=3))
    with pytest.warns(kg.KrigletWarning, match="will need trusted="):
        model.save(path)
    with pytest.raises(kg.KrigletError, match=r"trusted=\['sklearn.tree._tree.Tree'\]"):
        kg.load(path)
    assert kg.load(path, trusted=["sklearn.tree._tree.Tree"]).predict([[5, 5]]) == model.predict([[5, 5]])


def test_a_regressor_from_another_version_must_still_predict_the_same(path):
    fitted(SVR()).save(path)
    edit(path, (*REGRESSOR, "libraries", 0, 1), "0.24")
    with pytest.warns(kg.KrigletWarning, match="saved under scikit-learn 0.24.*still predicts the same"):
        kg.load(path)
    edit(path, (*REGRESSOR, "first_predictions"), lambda a: a + 0.01)
    with pytest.raises(kg.KrigletError, match=r"no longer predicts what it did.*scikit-learn 0\.24"):
        kg.load(path)


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    class Mine(kg.IDW):
        pass

    for model, message in [
        (kg.IDW(), "not fitted"),
        (Mine().fit(SAMPLES, "value"), "only kriglet's own estimators"),
        (fitted(make_pipeline(FunctionTransformer(lambda table: table), SVR())), "lambda"),
    ]:
        with pytest.raises(kg.KrigletError, match=message):
            model.save(tmp_path / "model.kriglet")
    assert not list(tmp_path.iterdir())
