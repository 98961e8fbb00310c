"""Inputs on which kriging software often gives a plausible wrong map."""

import numpy as np
import pandas as pd
import pytest
from oracles import FIVE_PLACES, FIVE_VALUES, SPHERICAL, field, textbook
from sklearn.linear_model import LinearRegression

import kriglet as kg

# A radius that takes in everything still goes through the neighbourhood solver.
EITHER_SOLVER = pytest.mark.parametrize("near", [None, kg.Neighbourhood(radius=1e9)], ids=["all", "local"])
LATTICE = np.stack(np.meshgrid(np.arange(9.0), np.arange(9.0))).reshape(2, -1).T


def answer(model, target=(6, 6)):
    prediction, sd = model.predict([target], return_std=True)
    return pytest.approx([prediction[0], sd[0] ** 2], abs=1e-6)


def krige(near, variogram=SPHERICAL, places=FIVE_PLACES, values=FIVE_VALUES, **options):
    return kg.Kriging(variogram, neighbourhood=near, **options).fit(places, values)


def every_estimator(**options):
    models = [kg.Kriging(**options), kg.IDW(**options), kg.Trend(degree=1, **options)]
    models.append(kg.RegressionKriging(LinearRegression(), ["x"], kg.Kriging(**options)))
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


@EITHER_SOLVER
@pytest.mark.parametrize(
    ("variogram", "target", "expected"),
    [
        (SPHERICAL, (6, 6), [4.322366, 0.871360]),
        (kg.Nugget(0.5) + SPHERICAL, (4, 3), [2, 0]),
        (kg.MeasurementError(0.5) + SPHERICAL, (4, 3), [2.296941, 0.362809]),
        (kg.Exponential(psill=2, scale=5), (6, 6), [4.021930, 1.376721]),
        (kg.Exponential(psill=2, range=15), (6, 6), [4.021930, 1.376721]),
        (kg.Spherical(psill=2, range=15, azimuth=30, ratio=1 / 3), (3, 7), [2.836079, 1.986388]),
    ],
)
def test_conventions(near, variogram, target, expected):
    assert answer(krige(near, variogram), target) == expected


@EITHER_SOLVER
def test_a_repeated_location_is_averaged(near):
    with pytest.warns(kg.KrigletWarning, match="1 repeated location.*averaged"):
        model = krige(near, places=[*FIVE_PLACES, (4, 3)], values=[*FIVE_VALUES, 6])
    assert answer(model) == [5.427391, 0.871360]


@EITHER_SOLVER
def test_with_a_nugget_repeats_are_replicates(near):
    places, values, variogram = np.array([*FIVE_PLACES, (4, 3)]), [*FIVE_VALUES, 6], kg.Nugget(0.5) + SPHERICAL
    with pytest.warns(kg.KrigletWarning, match="kept as replicates"):
        model = krige(near, variogram, places, values)
    prediction, variance = textbook(SPHERICAL, places, values, np.array([[6.0, 6]]), errors=0.5)
    assert answer(model) == [prediction[0], variance[0] + 0.5]
    assert model.predict([[4, 3]]) == pytest.approx(4)
    held_out = kg.cross_validate(model, places, values).table["prediction"]
    assert held_out[4:].tolist() == pytest.approx(
        [*krige(near, variogram, places[:4], values[:4]).predict([[4, 3]])] * 2
    )


@EITHER_SOLVER
def test_replicates_with_different_covariates_inform_the_trend(near):
    (coords, values), deep = field(20), np.repeat([0.0, 1.0], 20)
    coords, values = np.vstack([coords, coords]), np.append(values, values + 3 + np.sin(np.arange(20)) / 5)
    table = pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "deep": deep})
    model = krige(near, kg.Nugget(0.1) + SPHERICAL, table, values, trend="deep")
    drift = np.column_stack([np.ones(40), deep])
    expected = textbook(SPHERICAL, coords, values, np.array([[50.0, 50]]), drift, np.ones((1, 2)), 0.1)[0]
    assert model.predict(pd.DataFrame({"x": [50], "y": [50], "deep": [1]})) == pytest.approx(expected)


@EITHER_SOLVER
@pytest.mark.parametrize("gap", [1e-6, 1e-9, 1e-12, 1e-15])
@pytest.mark.parametrize("variogram", [SPHERICAL, kg.Gaussian(psill=2, range=10), kg.Linear(slope=1)])
def test_sites_almost_on_top_of_each_other(near, gap, variogram):
    model = krige(near, variogram, [*FIVE_PLACES, (4 + gap, 3)], [*FIVE_VALUES, 6])
    prediction, sd = model.predict([[6, 6]], return_std=True)
    assert 2 < prediction[0] < 8 and 0 < sd[0] < 3
    assert bool(model.notices_) == (model.variogram_ != variogram)


@EITHER_SOLVER
def test_large_coordinates_cost_no_digits(near):
    shift = np.array([500_000, 5_000_000])
    assert answer(krige(near, places=FIVE_PLACES + shift, degree=1), shift + 6) == [4.201358, 0.872549]
    coords, values = field(40)
    unshifted = krige(near, places=coords, values=values, degree=2).predict([[6, 6]], return_std=True)
    assert answer(krige(near, places=coords + shift, values=values, degree=2), shift + 6) == [
        unshifted[0][0],
        unshifted[1][0] ** 2,
    ]


@every_estimator()
@pytest.mark.parametrize(("size", "length"), [(1e4, 1), (1e-12, 1), (1, 1e-6)])
def test_fitted_models_do_not_depend_on_units(model, size, length):
    (coords, values), targets = field(60), field(20, 1)[0]
    expected = model.fit(coords, values).predict_points(targets)
    rescaled = model.fit(coords * length, values * size).predict_points(targets * length) / size
    np.testing.assert_allclose(rescaled, expected, atol=1e-5)


@every_estimator()
def test_row_order_on_a_lattice_with_tied_neighbours(model):
    values, order = np.sin(LATTICE).sum(axis=1) + field(81)[1] / 4, np.random.default_rng(0).permutation(81)
    model.set_params(**{name: kg.Neighbourhood(6) for name in model.get_params() if name.endswith("neighbourhood")})
    expected = model.fit(LATTICE, values).predict_points(LATTICE + 0.5)
    np.testing.assert_allclose(
        model.fit(LATTICE[order], values[order]).predict_points(LATTICE + 0.5), expected, atol=1e-6
    )


@EITHER_SOLVER
def test_a_model_too_smooth_for_the_samples_gets_a_nugget(near):
    with pytest.warns(kg.KrigletWarning, match="needs a nugget"):
        model = krige(near, kg.Gaussian(psill=1, scale=8), np.arange(10.0)[:, None], [5, 6, 5, 6, 5, 5, 6, 5, 6, 5])
    assert 4.5 < model.predict([[11]])[0] < 6.5


@pytest.mark.parametrize("variogram", ["auto", "gaussian"])
def test_no_fit_picks_such_a_model(variogram):
    model = krige(None, variogram, np.arange(10.0)[:, None], [5, 6, 5, 6, 5, 5, 6, 5, 6, 5])
    assert 4.5 < model.predict([[11]])[0] < 6.5


@pytest.mark.parametrize("variogram", ["auto", kg.Gaussian(psill=10, scale=6)])
def test_a_smooth_bump_is_not_flattened(variogram):
    model = kg.Kriging(variogram).fit(LATTICE, 10 * np.exp(-((LATTICE - 4) ** 2).sum(axis=1) / 8))
    assert model.predict([[4.5, 4.5]])[0] == pytest.approx(9.39, abs=0.15)


def test_the_variogram_is_fitted_to_residuals():
    places = LATTICE[(LATTICE < 6).all(axis=1)]
    values = 3 * places[:, 0] + np.random.default_rng(0).normal(0, 0.02**0.5, 36)
    assert 0.01 < kg.Kriging(degree=1).fit(places, values).variogram_.sill < 0.04


@pytest.mark.parametrize("variogram", ["auto", "spherical", SPHERICAL])
@pytest.mark.parametrize("value", [7.3, 0.0])
def test_all_values_equal(variogram, value):
    with pytest.warns(kg.KrigletWarning, match="All values are equal"):
        model = kg.Kriging(variogram).fit(field(20)[0], np.full(20, value))
    assert model.predict(field(5, 1)[0]) == pytest.approx(value)


@EITHER_SOLVER
def test_pure_nugget(near):
    with pytest.warns(kg.KrigletWarning, match="No spatial structure"):
        model = krige(near, kg.Nugget(2))
    assert answer(model) == [FIVE_VALUES.mean(), 2 * (1 + 1 / 5)]


@EITHER_SOLVER
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("variogram", [SPHERICAL, kg.Linear(slope=1)])
def test_one_to_three_samples(near, count, variogram):
    places, values = FIVE_PLACES[:count], FIVE_VALUES[:count]
    expected = textbook(variogram, places, values, np.array([[6.0, 6]]))
    assert answer(krige(near, variogram, places, values)) == np.ravel(expected).tolist()
    with pytest.raises(kg.KrigletError, match="too few samples"):
        krige(near, "auto", places, values)


def test_rain_never_goes_negative_unnoticed():
    coords, latent = field(120, 3)
    rain, grid = np.maximum(latent, 0) ** 3, kg.Grid.from_bounds((0, 0, 100, 100), 2)
    for model in (kg.Kriging(), kg.RegressionKriging(LinearRegression(), ["x"])):
        maps = model.fit(coords, rain).predict_grid(grid, quantiles=[0.05])
        assert maps.prediction.min() >= 0 and maps["q0.05"].min() >= 0
    with pytest.warns(kg.KrigletWarning, match="cells are predicted negative") as caught:
        maps = kg.Kriging("spherical").fit(coords, rain).predict_grid(grid)
    assert str(caught[-1].message).startswith(f"{int((maps.prediction < 0).sum()):,} cells")


def test_more_neighbours_than_samples():
    for near in (kg.Neighbourhood(50), kg.Neighbourhood(10**7, 99)):
        assert answer(krige(near)) == [4.322366, 0.871360]


@pytest.mark.parametrize("model", [kg.Kriging(SPHERICAL), kg.IDW()], ids=["kriging", "idw"])
def test_nothing_within_the_radius(model):
    model.set_params(neighbourhood=kg.Neighbourhood(radius=2)).fit(FIVE_PLACES, FIVE_VALUES)
    with pytest.warns(kg.KrigletWarning, match="2 points are empty because no sample lies within the radius of 2"):
        found = model.predict([[50, 50], [0, 1], [7, 6], [9, 9]])
    np.testing.assert_allclose(found, [np.nan, 1, np.nan, 8])


@EITHER_SOLVER
def test_idw_at_a_sample_and_at_a_repeat(near):
    model = kg.IDW(40, near).fit([*FIVE_PLACES, (4, 3)], [*FIVE_VALUES, 6])
    assert model.predict([[10, 10], [4, 3], [1e-30, 0]]).tolist() == [8, 4, 1]


@pytest.mark.parametrize(
    "values",
    [
        [1, 3, 4, 8, np.nan],
        [1, 3, 4, 8, None],
        [1, 3, 4, 8, np.inf],
        np.ma.masked_equal([1, 3, 4, 8, 2], 2),
        pd.Series([1, 3, 4, 8, pd.NA], dtype="Int64"),
    ],
)
def test_a_missing_value_is_dropped_and_counted(values):
    with pytest.warns(kg.KrigletWarning, match="1 sample dropped.*row 4"):
        assert answer(krige(None, values=values)) == [4.794893, 1.229471]


@every_estimator()
def test_missing_coordinates_are_dropped_or_left_empty(model):
    coords, values = field(30)
    expected = model.fit(coords[1:], values[1:]).predict(coords[5:8] + 1)
    coords[0, 1] = np.inf
    with pytest.warns(kg.KrigletWarning, match="1 sample dropped because a coordinate"):
        model.fit(coords, values)
    with pytest.warns(kg.KrigletWarning, match="1 point is empty because a coordinate is missing"):
        np.testing.assert_allclose(model.predict(coords[[5, 0, 6, 7]] + 1), np.insert(expected, 1, np.nan))


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.float32, np.float64])
def test_any_numeric_type_and_no_change_to_the_callers_arrays(dtype):
    places, values = FIVE_PLACES.astype(dtype), FIVE_VALUES.astype(dtype)
    model = krige(None, places=places, values=values)
    assert (places == FIVE_PLACES).all() and (values == FIVE_VALUES).all()
    places[:], values[:] = 0, 0
    assert answer(model) == [4.322366, 0.871360]


@every_estimator()
@pytest.mark.parametrize(
    ("cell", "message"), [("<0.5", "'<0.5'.*below_limit"), (-9999, r"-9999 in 1 row \(7\).*missing")]
)
def test_cells_that_are_not_measurements(model, cell, message):
    coords, values = field(30)
    table = pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "lead": [*values[:7], cell, *values[8:]]})
    with pytest.raises(kg.KrigletError, match=message):
        model.fit(table, "lead")


@pytest.mark.parametrize("model", [kg.Kriging(kg.Exponential(psill=1, range=2e6), crs=4326), kg.IDW(crs=4326)])
@pytest.mark.parametrize("far", [[], [(-20, 10)]], ids=["projected", "chords"])
def test_the_antimeridian_and_the_pole_are_no_edges(model, far):
    model.fit([(179, 0), (-179, 0), (175, 0), *far], [1, 3, 8, *[5] * len(far)])
    across = model.predict([(179.999999, 0), (180, 0), (-180, 0), (-179.999999, 0), (181, 0)])
    assert across == pytest.approx([across[1]] * 4 + [3], abs=1e-4) and 1.8 < across[1] < 2.3
    model.fit([(0, 89), (120, 89), (-120, 89), *far], [1, 2, 6, *[3] * len(far)])
    assert model.predict([(0, 90), (77, 90), (-160, 89.999999)]) == pytest.approx(3, abs=1e-3)


def test_degrees_are_never_planar():
    from pyproj import Geod

    table = pd.DataFrame({"lon": [10.0, 12, 10], "lat": [60.0, 60, 61], "value": [1.0, 5, 9]})
    metres = Geod(ellps="WGS84").inv(list(table.lon), list(table.lat), [10.5] * 3, [60.2] * 3)[2]
    expected = np.average(table.value, weights=np.array(metres) ** -2)
    assert kg.IDW().fit(table, "value").predict([[10.5, 60.2]]) == pytest.approx(expected, rel=1e-4)
    with pytest.raises(kg.KrigletError, match="swapped"):
        kg.IDW().fit(table.assign(lat=[60, 120, 61]), "value")


def test_a_family_that_is_invalid_in_the_working_dimension():
    circular = kg.Circular(psill=1, range=1e6)
    for places, crs in [(field(9, dimensions=3)[0], None), ([(0, 0), (90, 10), (-120, 40)], 4326)]:
        with pytest.raises(kg.KrigletError, match="valid only up to 2-D"):
            kg.Kriging(circular, crs=crs).fit(places, np.arange(len(places)))


@every_estimator()
def test_a_grid_far_from_the_samples(model):
    coords, values = field(30)
    model.fit(coords + np.array([180_000, 330_000]), values)
    with pytest.raises(kg.KrigletError, match=r"CRS may be wrong.*swapped"):
        model.predict_grid(kg.Grid.from_bounds((330_000, 180_000, 330_100, 180_100), 10))


def test_too_many_samples_for_one_system_is_a_quick_refusal():
    with pytest.raises(kg.KrigletError, match="20,001 locations are too many"):
        kg.Kriging(SPHERICAL, neighbourhood=None).fit(*field(20_001))
