import numpy as np
import pytest
from oracles import field
from scipy.spatial.distance import cdist

import kriglet as kg
from kriglet.models.families import FAMILIES

TARGETS = np.array([[10.0, 20], [55, 45], [95, 5]])


def drawn(count, stretch=((1, 0), (0, 1)), scale=15.0, nugget=0.05, seed=0):
    """An exponential field of unit partial sill, in which distances are those after `stretch`."""
    rng = np.random.default_rng(seed)
    coords = rng.uniform(0, 100, (count, len(stretch)))
    covariance = np.exp(-cdist(coords @ stretch, coords @ stretch) / scale) + nugget * np.eye(count)
    return coords, np.linalg.cholesky(covariance) @ rng.normal(size=count)


def lattice(side):
    return np.mgrid[:side, :side].reshape(2, -1).T.astype(float)


@pytest.mark.parametrize("count", [60, 600])
@pytest.mark.parametrize("factor, length, origin", [(1e4, 1e-6, 0), (1e-12, 1, 5e6)])
def test_the_default_fit_ignores_units_origin_and_row_order(count, factor, length, origin):
    coords, latent = drawn(count)
    values, order = np.exp(latent), np.random.default_rng(1).permutation(count)
    expected = kg.Kriging().fit(coords, values).predict(TARGETS, return_std=True)
    other = kg.Kriging().fit(coords[order] * length + origin, values[order] * factor)
    np.testing.assert_allclose(np.divide(other.predict(TARGETS * length + origin, True), factor), expected, rtol=1e-6)


@pytest.mark.parametrize("transform", ["auto", "log", "box-cox", "normal-score"])
def test_the_printed_variogram_predicts_the_same(transform):
    coords, latent = drawn(60)
    fitted = kg.Kriging(transform=transform).fit(coords, np.exp(latent))
    again = kg.Kriging(eval(repr(fitted.variogram_), {name: getattr(kg, name) for name in kg.__all__}))
    assert fitted.transform_ is not None
    np.testing.assert_allclose(again.fit(coords, np.exp(latent)).predict(TARGETS, True), fitted.predict(TARGETS, True))


@pytest.mark.parametrize("count", [250, 900])
def test_clear_anisotropy_is_found_and_explained(count):
    sine, cosine = np.sin(np.radians(30)), np.cos(np.radians(30))
    model = kg.Kriging().fit(*drawn(count, [[sine, 4 * cosine], [cosine, -4 * sine]], scale=30))
    (structure,) = model.variogram_.structures
    assert structure.azimuth == pytest.approx(30, abs=8)
    assert structure.ratio == pytest.approx(0.25, abs=0.1)
    assert "Anisotropy: yes" in model.summary()


def test_a_plain_field_gets_a_plain_model():
    coords, latent = drawn(200)
    model = kg.Kriging().fit(coords, 10 + latent)
    assert model.transform_ is None
    assert [structure.ratio for structure in model.variogram_.structures] == [1]


def test_layers_get_a_short_vertical_range():
    model = kg.Kriging().fit(*drawn(250, np.diag([1, 1, 8]), scale=80))
    assert model.variogram_.structures[0].vertical_ratio == pytest.approx(1 / 8, rel=0.4)


def test_two_scales_get_two_structures():
    rng = np.random.default_rng(0)
    coords = rng.uniform(0, 100, (1200, 2))
    distances = cdist(coords, coords)
    covariance = np.exp(-((distances / 2.5) ** 2)) + 10 * np.exp(-((distances / 30) ** 2)) + 0.01 * np.eye(1200)
    fitted = kg.Kriging().fit(coords, np.linalg.cholesky(covariance) @ rng.normal(size=1200)).variogram_
    short, long = fitted.structures
    assert short.range < 15 < long.range


def test_noise_is_nearly_always_a_pure_nugget():
    rng = np.random.default_rng(0)
    models = [kg.Kriging().fit(rng.random((50, 2)), rng.normal(size=50)) for _ in range(30)]
    flat = [model for model in models if not model.variogram_.structures]
    assert len(flat) >= 27
    assert "No spatial structure" in flat[0].notices_[0]


def test_a_smooth_bump_is_followed():
    values = 10 * np.exp(-((lattice(9) - 4) ** 2).sum(axis=1) / 8)
    assert kg.Kriging().fit(lattice(9), values).predict([[4.5, 4.5]])[0] == pytest.approx(9.394, abs=0.02)


@pytest.mark.parametrize("variogram", ["auto", "spherical"])
def test_the_sill_is_that_of_the_residuals(variogram):
    values = 3 * lattice(6)[:, 0] + np.random.default_rng(2).normal(0, 0.02**0.5, 36)
    assert 0.01 < kg.Kriging(variogram, degree=1).fit(lattice(6), values).variogram_.sill < 0.04


@pytest.mark.parametrize("variogram", ["auto", "gaussian"])
def test_no_fit_swings_wildly(variogram):
    model = kg.Kriging(variogram).fit(np.arange(10.0)[:, None], [5, 6, 5, 6, 5, 5, 6, 5, 6, 5])
    assert 5 < model.predict([[11]])[0] < 6


@pytest.mark.parametrize("method", ["auto", "reml", "wls"])
@pytest.mark.parametrize("name", [*FAMILIES, "spherical+gaussian"])
def test_every_family_predicts_a_smooth_curve(name, method):
    coords, values = field(60, dimensions=1, noise=0.1)
    model = kg.Kriging(kg.VariogramFit(name, method=method)).fit(coords, values)
    targets = np.linspace(5, 95, 30)[:, None]
    assert np.std(model.predict(targets) - np.sin(targets[:, 0] / 15)) < 0.15


@pytest.mark.parametrize(
    "held", [{"psill": 2}, {"range": 40}, {"scale": 9}, {"smoothness": 0.8}, {"azimuth": 20}, {"ratio": 0.5}], ids=str
)
def test_a_held_parameter_is_kept_exactly(held):
    fitted = kg.Kriging(kg.VariogramFit("matern", nugget=0.125, **held)).fit(*drawn(50)).variogram_
    ((name, value),) = held.items()
    assert (fitted.nugget, getattr(fitted.structures[0], name)) == (0.125, value)


def test_known_errors_are_not_fitted_again_as_nugget():
    coords, values = field(200, noise=0.5)
    assert kg.Kriging().fit(coords, values).variogram_.nugget == pytest.approx(0.25, rel=0.25)
    assert kg.Kriging().fit(coords, values, error_variance=0.25).variogram_.nugget < 0.06


def test_copied_rows_do_not_change_the_variogram():
    coords, values = field(50)
    copied = kg.Kriging().fit(np.vstack([coords, coords[:20]]), np.append(values, values[:20]))
    assert copied.variogram_ == kg.Kriging().fit(coords, values).variogram_


def test_options_of_bins_mean_least_squares():
    assert "least squares to 8 bins" in kg.Kriging(kg.VariogramFit("spherical", bins=8)).fit(*field(80)).summary()
    with pytest.raises(kg.KrigletError, match="REML uses no bins"):
        kg.VariogramFit("spherical", method="reml", bins=8)


@pytest.mark.parametrize("held", [{"range": 40}, {"scale": 15}, {"psill": 1.5}], ids=str)
def test_an_open_family_is_fitted_with_the_held_parameter_in_place(held):
    coords, values = field(160)
    chosen = kg.Kriging(kg.VariogramFit(method="reml", **held)).fit(coords, values).variogram_
    (structure,) = chosen.structures
    named = kg.VariogramFit("matern", method="reml", smoothness=structure.smoothness, **held)
    np.testing.assert_allclose(chosen([5, 30]), kg.Kriging(named).fit(coords, values).variogram_([5, 30]), rtol=1e-3)
