import numpy as np
import pandas as pd
import pytest
from oracles import MEUSE_MODEL, field, meuse, textbook
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import kriglet as kg

TARGETS = np.random.default_rng(5).uniform(-20, 120, (300, 2))
MODEL = kg.Nugget(0.05) + kg.Exponential(psill=1, range=60)


def with_covariate(count, seed):
    """Columns x, y and c, and values that depend on all three."""
    coords, values = field(count, seed)
    covariate = np.random.default_rng(seed + 100).normal(size=count)
    return pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "c": covariate}), values + covariate


def test_log_gives_lognormal_kriging():
    coords, latent = field(30)
    mean, variance = textbook(MODEL, coords, latent, TARGETS)
    model = kg.Kriging(MODEL, transform=kg.Log()).fit(coords, np.exp(latent))
    table = model.predict_points(TARGETS, quantiles=[0.5])
    np.testing.assert_allclose(model.predict(TARGETS), np.exp(mean + variance / 2))
    np.testing.assert_allclose(table["sd"], table["prediction"] * np.sqrt(np.expm1(variance)))
    np.testing.assert_allclose(table["q0.5"], np.exp(mean))
    np.testing.assert_allclose(model.predict(coords, True), [np.exp(latent), 0 * latent])


def test_a_transform_is_chosen_only_when_everything_is_open():
    coords, latent = field(60)
    values = np.exp(latent)
    assert isinstance(kg.Kriging().fit(coords, values).transform_, kg.Log)
    for model in (kg.Kriging("spherical"), kg.Kriging(MODEL), kg.Kriging(mean=2), kg.Kriging(transform=None)):
        assert model.fit(coords, values).transform_ is None
    assert kg.Kriging().fit(coords, values, error_variance=0.01).transform_ is None


@pytest.mark.parametrize("power, made", [(0, np.exp), (0.5, lambda z: (z + 2.7) ** 2), (1, lambda z: z + 2.7)])
def test_box_cox_finds_the_power(power, made):
    coords, latent = field(150)
    assert kg.Kriging("gaussian", transform="box-cox").fit(coords, made(latent)).transform_.power == power


@pytest.mark.parametrize("transform", ["auto", "log", "sqrt", "box-cox", "normal-score"])
def test_mostly_zeros_stay_positive_and_keep_their_mean(transform):
    (coords, latent), (others, truth) = field(120), field(2000, seed=11)
    values, truth = (np.maximum(each - np.quantile(latent, 0.75), 0) ** 2 for each in (latent, truth))
    model = kg.Kriging(transform=transform).fit(coords, values)
    assert model.predict_points(TARGETS, quantiles=[0.01]).to_numpy().min() >= 0
    assert model.predict(others).mean() == pytest.approx(truth.mean(), rel=0.15)


@pytest.mark.parametrize("transform", ["auto", "log"])
def test_an_extrapolated_covariate_does_not_explode(transform):
    table, latent = with_covariate(80, 0)
    model = kg.Kriging(trend="c", transform=transform).fit(table, np.exp(latent))
    near, far = (model.predict(table[:1].assign(x=1.0, c=c))[0] for c in (20, 40))
    assert isinstance(model.transform_, kg.Log)
    assert near < far < 3 * near  # the plain exponential would multiply it by 5e8


def test_error_variance_is_in_the_datas_units():
    coords, latent = field(30)
    values = np.exp(latent)
    model = kg.Kriging(MODEL, transform="log").fit(coords, values, error_variance=(0.01 * values) ** 2)
    np.testing.assert_allclose(model.observations_.error_variance, 0.01**2, rtol=0.02)


@pytest.mark.parametrize(
    "model, shift, message",
    [
        (kg.Kriging(transform="log"), -1, "cannot take"),
        (kg.Kriging(transform="logg"), 0, "Did you mean 'log'"),
        (kg.Kriging(MODEL, transform="box-cox"), 0, "needs the power"),
        (kg.Kriging(MODEL.under(kg.Log()), transform=None), 0, "describes values under"),
        (kg.Kriging(MODEL, transform="log", mean=500), 500, "scale of the transform"),
    ],
)
def test_refusals(model, shift, message):
    coords, latent = field(30)
    with pytest.raises(kg.KrigletError, match=message):
        model.fit(coords, np.exp(latent) + shift)


def test_validation_learns_a_transform_without_the_held_out_sample():
    coords, latent = field(20)
    values, model = np.exp(latent), kg.Kriging(MODEL, transform="normal-score")
    table, top = kg.cross_validate(model, coords, values).table, values.argmax()
    alone = model.fit(np.delete(coords, top, 0), np.delete(values, top)).predict(coords[[top]])
    assert table["prediction"][top] == pytest.approx(alone[0])


def test_closed_form_validation_under_a_fixed_transform_matches_refitting():
    samples, model = meuse()[:40], kg.Kriging(MEUSE_MODEL, transform=kg.Log())
    table = kg.cross_validate(model, samples, "zinc").table
    assert table["prediction"].iloc[0] == pytest.approx(model.fit(samples[1:], "zinc").predict(samples[:1])[0])


def test_regression_kriging_transforms_before_the_regressor():
    (table, latent), targets = with_covariate(60, 0), with_covariate(20, 1)[0]
    on_logs = kg.RegressionKriging(LinearRegression(), ["c"], kg.Kriging("exponential")).fit(table, latent)
    mean, sd = on_logs.predict(targets, return_std=True)
    model = kg.RegressionKriging(LinearRegression(), ["c"], kg.Kriging("exponential", transform=kg.Log()))
    for each in (model.fit(table, np.exp(latent)), model.frozen().fit(table, np.exp(latent))):
        np.testing.assert_allclose(each.predict(targets), np.exp(mean + sd**2 / 2), rtol=1e-6)


def test_a_deep_forests_intervals_cover_new_samples():
    model = kg.RegressionKriging(RandomForestRegressor(60), ["c", "x", "y"]).fit(*with_covariate(250, 0))
    targets, observed = with_covariate(2000, 1)
    low, high = model.predict_points(targets, quantiles=[0.025, 0.975])[["q0.025", "q0.975"]].to_numpy().T
    assert 0.92 <= np.mean((low <= observed) & (observed <= high)) <= 0.97


def test_indicator_kriging_is_kriging_of_zeros_and_ones_kept_in_bounds():
    coords, values = field(40)
    variogram = kg.Nugget(0.01) + kg.Gaussian(psill=0.25, range=40)
    expected = textbook(variogram, coords, (values > 0.3) * 1.0, TARGETS)[0]
    assert expected.min() < 0 and expected.max() > 1
    model = kg.IndicatorKriging(0.3, variogram).fit(coords, values)
    np.testing.assert_allclose(model.predict(TARGETS), np.clip(expected, 0, 1), atol=1e-9)


@pytest.mark.parametrize("refit", [True, False])
def test_indicator_kriging_beats_the_base_rate(refit):
    coords, values = field(80)
    scores = kg.cross_validate(kg.IndicatorKriging(0.3), coords, values, cv=5, refit=refit).scores
    assert scores["rmse"] < 0.8 * np.std(values > 0.3)


@pytest.mark.parametrize("threshold, probability", [(-9, 1), (9, 0)])
def test_a_threshold_beyond_all_samples_is_noticed(threshold, probability):
    model = kg.IndicatorKriging(threshold).fit(*field(20))
    np.testing.assert_allclose(model.predict(TARGETS), probability)
    assert f"probability is {probability} everywhere" in model.notices_[0]
