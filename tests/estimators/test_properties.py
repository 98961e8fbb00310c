"""What must hold for any samples and any model."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import field, textbook

import kriglet as kg

STRUCTURES = st.sampled_from(
    [
        kg.Spherical(psill=1, range=40),
        kg.Exponential(psill=2, range=70),
        kg.Matern(psill=1, range=30, smoothness=0.9),
        kg.Cubic(psill=0.5, range=20) + kg.Pentaspherical(psill=1, range=90),
        kg.Linear(slope=0.02),
        kg.Power(slope=0.002, exponent=1.5),
    ]
)
MODELS = st.builds(lambda nugget, structure: kg.Nugget(nugget) + structure, st.sampled_from([0.01, 0.3]), STRUCTURES)
NEIGHBOURHOODS = st.sampled_from([None, kg.Neighbourhood(12), kg.Neighbourhood(radius=60, min_points=6)])
SEEDS, COUNTS, DIMENSIONS, DEGREES = st.integers(0, 999), st.integers(15, 60), st.integers(1, 3), st.integers(0, 1)


@given(MODELS, SEEDS, COUNTS, DIMENSIONS, DEGREES)
def test_all_samples_agree_with_the_bordered_system(variogram, seed, count, dimensions, degree):
    (coords, values), targets = field(count, seed, dimensions), field(11, seed + 1, dimensions)[0]
    errors = np.random.default_rng(seed).uniform(0, 0.2, count)
    drifts = [np.column_stack([np.ones(len(at)), at][: degree + 1]) for at in (coords, targets)]
    model = kg.Kriging(variogram, degree=degree).fit(coords, values, errors)
    prediction, sd = model.predict(targets, return_std=True)
    np.testing.assert_allclose(
        [prediction, sd**2], textbook(variogram, coords, values, targets, *drifts, errors), 1e-8, 1e-10
    )


@given(MODELS, SEEDS, DIMENSIONS, DEGREES, st.integers(6, 30))
def test_a_neighbourhood_is_kriging_from_the_nearest(variogram, seed, dimensions, degree, most):
    (coords, values), targets = field(80, seed, dimensions), field(9, seed + 1, dimensions)[0]
    model = kg.Kriging(variogram, degree=degree, neighbourhood=kg.Neighbourhood(most)).fit(coords, values)
    for target, prediction, sd in zip(targets[:, None], *model.predict(targets, return_std=True), strict=True):
        near = np.argsort(np.linalg.norm(coords - target, axis=1))[:most]
        drifts = [np.column_stack([np.ones(len(at)), at][: degree + 1]) for at in (coords[near], target)]
        expected = textbook(variogram, coords[near], values[near], target, *drifts)
        np.testing.assert_allclose([[prediction], [sd**2]], expected, 1e-8, 1e-10)


@given(st.one_of(MODELS, STRUCTURES), NEIGHBOURHOODS, SEEDS, COUNTS, DEGREES)
def test_samples_are_returned_with_no_uncertainty(variogram, neighbourhood, seed, count, degree):
    coords, values = field(count + 30, seed)
    model = kg.Kriging(variogram, degree=degree, neighbourhood=neighbourhood).fit(coords, values)
    prediction, sd = model.predict(coords, return_std=True)
    np.testing.assert_allclose(prediction, values, atol=1e-8)
    assert not sd.any()
    assert (model.predict(coords + 1e-9, return_std=True)[1] >= 0).all()


@given(MODELS, NEIGHBOURHOODS, SEEDS, DEGREES, st.floats(0, 6.3))
def test_shift_rotation_and_row_order_change_nothing(variogram, neighbourhood, seed, degree, angle):
    (coords, values), targets = field(50, seed), field(10, seed + 1)[0]
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    order, shift = np.random.default_rng(seed).permutation(50), np.array([5e5, 5e6])
    model = kg.Kriging(variogram, degree=degree, neighbourhood=neighbourhood)
    expected = model.fit(coords, values).predict(targets, return_std=True)
    moved = model.fit(coords[order] @ turn + shift, values[order]).predict(targets @ turn + shift, return_std=True)
    np.testing.assert_allclose(moved, expected, atol=1e-7)


@given(NEIGHBOURHOODS, SEEDS, DEGREES, st.integers(-12, 12), st.integers(-6, 6))
def test_units_only_rescale(neighbourhood, seed, degree, value_power, length_power):
    (coords, values), targets = field(50, seed), field(10, seed + 1)[0]

    def predict(size, length):
        near = neighbourhood and kg.Neighbourhood(neighbourhood.max_points, 60 * length)
        variogram = kg.Nugget(0.1 * size**2) + kg.Exponential(psill=size**2, range=50 * length)
        model = kg.Kriging(variogram, degree=degree, neighbourhood=near).fit(coords * length, values * size)
        return np.array(model.predict(targets * length, return_std=True)) / size

    np.testing.assert_allclose(predict(10.0**value_power, 10.0**length_power), predict(1, 1), atol=1e-9)


@given(MODELS, NEIGHBOURHOODS, SEEDS, DEGREES)
def test_weights_give_the_prediction_and_sum_to_one(variogram, neighbourhood, seed, degree):
    (coords, values), targets = field(60, seed), field(10, seed + 1)[0]
    coords[:3] = coords[3]
    model = kg.Kriging(variogram, degree=degree, neighbourhood=neighbourhood).fit(coords, values)
    weights = model.weights(targets)
    np.testing.assert_allclose(weights @ values, model.predict(targets), atol=1e-9)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        kg.Kriging(kg.Nugget(0.1) + kg.Exponential(psill=1, range=40), degree=1),
        kg.Kriging(kg.Nugget(0.1) + kg.Spherical(psill=1, range=40), neighbourhood=kg.Neighbourhood(10, sectors=4)),
        kg.IDW(2.5, kg.Neighbourhood(9)),
    ],
    ids=["all samples", "sectors", "idw"],
)
def test_tiles_and_threads_change_nothing(model):
    model.fit(*field(70))
    grid = kg.Grid.from_bounds((0, 0, 100, 100), 100 / 150)
    with kg.use_threads(1):
        expected = model.predict_grid(grid)
    with kg.use_threads(3):
        assert model.predict_grid(grid).identical(expected)
    for name, values in model.predict_grid(grid, chunks=(37, 61)).items():
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=1e-12)
    cells = np.stack(np.meshgrid(grid.x, grid.y)).reshape(2, -1).T
    np.testing.assert_allclose(model.predict(cells), expected.prediction.values.ravel(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("neighbourhood", [None, kg.Neighbourhood(radius=1e9)])
@pytest.mark.parametrize(
    ("variogram", "gamma"),
    [
        (kg.Power(slope=1, exponent=1.95), lambda h: h**1.95),
        (kg.Exponential(psill=1, scale=1e6), lambda h: 1 - mpmath.exp(-h / 1e6)),
        (kg.Matern(psill=1, scale=80, smoothness=2.5), lambda h: 1 - (1 + h / 80 + h**2 / 19200) * mpmath.exp(-h / 80)),
    ],
    ids=["steep power", "long range", "smooth"],
)
def test_ill_conditioned_systems_agree_with_fifty_digits(variogram, gamma, neighbourhood):
    (coords, values), target = field(25, noise=0), np.array([43.0, 58.0])
    with mpmath.workdps(50):
        places = [mpmath.matrix(row) for row in [*coords.tolist(), target.tolist()]]
        rows = [[gamma(mpmath.norm(a - b)) for b in places[:-1]] + [1] for a in places]
        right = mpmath.matrix(rows[-1])
        solution = mpmath.lu_solve(mpmath.matrix([*rows[:-1], [1] * 25 + [0]]), right)
        expected = [float(mpmath.fdot(solution[:25], values.tolist())), float(mpmath.fdot(solution, right))]
    prediction, sd = kg.Kriging(variogram, neighbourhood=neighbourhood).fit(coords, values).predict([target], True)
    assert [prediction[0], sd[0] ** 2] == pytest.approx(expected, rel=1e-8)


def test_the_automatic_neighbourhood_follows_all_samples_across_gaps():
    rng, variogram = np.random.default_rng(0), kg.Nugget(0.05) + kg.Exponential(psill=1, range=40)
    coords = (rng.uniform(10, 90, (20, 1, 2)) + rng.normal(0, 2, (20, 140, 2))).reshape(-1, 2)
    values, targets = kg.simulate(variogram, coords, 1, random_state=1).values[0], rng.uniform(0, 100, (300, 2))
    exact, automatic, nearest = (
        kg.Kriging(variogram, neighbourhood=near).fit(coords, values) for near in (None, "auto", kg.Neighbourhood(48))
    )
    expected, sd = exact.predict(targets, return_std=True)
    misses = [np.sqrt(np.mean(((model.predict(targets) - expected) / sd) ** 2)) for model in (automatic, nearest)]
    assert misses[0] < misses[1] / 3
    np.testing.assert_allclose(automatic.predict(targets, return_std=True)[1], sd, rtol=0.03)
    np.testing.assert_allclose(automatic.predict(coords), values, atol=1e-9)
    np.testing.assert_allclose(automatic.weights(targets[:5]) @ values, automatic.predict(targets[:5]), atol=1e-9)
