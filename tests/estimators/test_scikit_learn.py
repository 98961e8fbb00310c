import pickle

import numpy as np
import pytest
from oracles import MEUSE_MODEL, field, meuse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import kriglet as kg

MODEL = kg.Nugget(0.1) + kg.Exponential(psill=1, range=40)

# The checks make arrays of up to ten columns, so these estimators take their coordinates from the first.
CHECKED = [
    kg.Kriging(MODEL, coords=(0,)),
    kg.IDW(coords=(0,)),
    kg.Trend(degree=1, coords=(0,)),
    kg.RegressionKriging(LinearRegression(), ["x0"], kg.Kriging(MODEL, coords=(0,))),
]


def exceptions(estimator):
    reasons = {
        "check_dtype_object": "every refusal is a KrigletError, which is a ValueError, and the check wants a TypeError",
        "check_fit1d": "a one-dimensional X is a list of positions along a line",
        "check_supervised_y_2d": "a column of values is taken without a warning, since nothing is lost",
    }
    if isinstance(estimator, kg.Trend):
        reasons["check_regressors_train"] = "the signal in the check's data is not in the column used as a coordinate"
    if isinstance(estimator, kg.Kriging):
        checks = ["check_transformer_data_not_an_array", "check_transformer_general", "check_transformers_unfitted"]
        reasons |= dict.fromkeys(checks, "`transform` is a parameter, which the checks take for a method")
    return reasons


@parametrize_with_checks(CHECKED, expected_failed_checks=exceptions)
def test_estimator_checks(estimator, check, monkeypatch):
    def has_attribute(thing, name):  # so that the general checks run, instead of calling the `transform` parameter
        return name != "transform" and hasattr(thing, name)

    monkeypatch.setattr(estimator_checks, "hasattr", has_attribute, raising=False)
    check(estimator)


def test_a_grid_search_reaches_inside_immutable_values():
    coords, values = field(80)
    model = kg.Kriging(MODEL, neighbourhood=kg.Neighbourhood(10))
    grid = {"variogram__range": [0.5, 80], "neighbourhood__max_points": [1, 20]}
    search = GridSearchCV(model, grid, cv=4).fit(coords, values)
    assert search.best_estimator_.variogram_ == kg.Nugget(0.1) + kg.Exponential(psill=1, range=80)
    assert search.best_estimator_.neighbourhood == kg.Neighbourhood(20)
    assert model.variogram is MODEL


@pytest.mark.parametrize("name", ["variogram__rnage", "neighbourhood__max_points", "nothing__here"])
def test_a_nested_parameter_is_never_ignored(name):
    with pytest.raises(ValueError, match=name.split("__")[1]):
        kg.Kriging(MODEL).set_params(**{name: 3})


def test_cross_val_predict_matches_the_closed_form():
    samples, model = meuse().iloc[:60], kg.Kriging(MEUSE_MODEL, trend="sqrt(dist)")
    expected = cross_val_predict(model, samples, samples["log_zinc"], cv=LeaveOneOut())
    np.testing.assert_allclose(kg.cross_validate(model, samples, "log_zinc").table["prediction"], expected, rtol=1e-10)


@pytest.mark.parametrize(
    "model", [*CHECKED, kg.Kriging(neighbourhood=kg.Neighbourhood(8))], ids=lambda m: type(m).__name__
)
def test_fitted_models_survive_pickling(model):
    coords, values = field(40)
    fitted = clone(model).fit(coords, values)
    assert (pickle.loads(pickle.dumps(fitted)).predict(coords + 1) == fitted.predict(coords + 1)).all()


def test_a_pipeline_that_strips_the_geodataframe_type():
    samples = meuse()
    columns = ColumnTransformer([("kept", "passthrough", ["dist", "geometry"])], verbose_feature_names_out=False)
    pipeline = make_pipeline(columns.set_output(transform="pandas"), kg.Kriging(MEUSE_MODEL, trend="dist"))
    expected = kg.Kriging(MEUSE_MODEL, trend="dist").fit(samples[:100], "log_zinc").predict(samples[100:])
    np.testing.assert_allclose(pipeline.fit(samples[:100], samples["log_zinc"][:100]).predict(samples[100:]), expected)
