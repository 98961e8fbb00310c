import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kriglet as kg
from kriglet.models.anisotropy import Anisotropy, rotation
from kriglet.models.parsing import parse_variogram

U = np.concatenate([np.geomspace(1e-9, 1, 40), np.linspace(1, 60, 40)])
M = np.minimum(U, 1)
PUBLIC = {name: getattr(kg, name) for name in ("Nugget", "MeasurementError", "Exponential", "Matern", "Power")}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (kg.Spherical(psill=1, scale=1), 1.5 * M - 0.5 * M**3),
        (kg.Exponential(psill=1, scale=1), -np.expm1(-U)),
        (kg.Gaussian(psill=1, scale=1), -np.expm1(-(U**2))),
        (kg.Stable(psill=1, scale=1, exponent=0.7), -np.expm1(-(U**0.7))),
        (kg.Circular(psill=1, scale=1), 2 / np.pi * (M * np.sqrt(1 - M**2) + np.arcsin(M))),
        (kg.Cubic(psill=1, scale=1), 7 * M**2 - 8.75 * M**3 + 3.5 * M**5 - 0.75 * M**7),
        (kg.Pentaspherical(psill=1, scale=1), 15 / 8 * M - 5 / 4 * M**3 + 3 / 8 * M**5),
        (kg.HoleEffect(psill=1, scale=1), 1 - np.sin(U) / U),
        (kg.BoundedLinear(psill=1, scale=1), M),
        (kg.Linear(slope=1), U),
        (kg.Power(slope=1, exponent=1.3), U**1.3),
    ],
    ids=lambda value: type(value).__name__,
)
def test_formulas(model, expected):
    np.testing.assert_allclose(model(U), expected, rtol=1e-13, atol=2e-15)
    assert model(0) == 0


@pytest.mark.parametrize("smoothness", [0.05, 0.5, 1, 1.5, 2.5, 3.7, 20, 300])
def test_matern_of_any_smoothness(smoothness):
    def exact(u):
        with mpmath.workdps(30):
            nu, u = mpmath.mpf(smoothness), mpmath.mpf(u)
            return float(1 - 2 ** (1 - nu) / mpmath.gamma(nu) * u**nu * mpmath.besselk(nu, u))

    model = kg.Matern(psill=1, scale=1, smoothness=smoothness)
    np.testing.assert_allclose(model(U[::5]), [exact(u) for u in U[::5]], rtol=0, atol=1e-12)


@pytest.mark.parametrize("family", [kg.Exponential, kg.Gaussian, kg.Matern, kg.Stable])
def test_the_range_is_where_correlation_falls_to_exp_minus_three(family):
    assert family(psill=2, range=70).covariance(70) == pytest.approx(2 * np.exp(-3), rel=1e-12)


def test_two_tables_in_one_model_stay_apart():
    first, second = kg.Matern(psill=1, range=9, smoothness=0.8), kg.Matern(psill=2, range=30, smoothness=3.3)
    np.testing.assert_allclose((first + second)(U), first(U) + second(U), atol=1e-14)


def test_nugget_and_error_act_only_away_from_zero():
    model = kg.Nugget(0.1) + kg.MeasurementError(0.2) + kg.Spherical(psill=1, range=10)
    assert model([0, 1e-12, 10]) == pytest.approx([0, 0.3, 1.3])
    assert (model.nugget, model.measurement_error, model.sill) == pytest.approx((0.1, 0.2, 1.3))


def test_anisotropy_is_clockwise_from_north():
    model = kg.Spherical(psill=1, range=100, azimuth=30, ratio=0.25)
    assert model(40, azimuth=30) == pytest.approx(model(10, azimuth=120)) == pytest.approx(model(40))


@given(st.floats(1e-12, 1e12), st.floats(1e-6, 1e9), st.floats(0.1, 4), st.floats(-360, 360), st.floats(0.01, 1))
def test_what_is_printed_makes_the_same_model(psill, length, smoothness, azimuth, ratio):
    model = kg.Nugget(psill / 3) + kg.Matern(
        psill=psill, range=length, smoothness=smoothness, azimuth=azimuth, ratio=ratio
    )
    assert eval(str(model), PUBLIC) == model == pickle.loads(pickle.dumps(model))
    assert parse_variogram(str(model)) == model
    assert parse_variogram(str(model.under(kg.Log(shift=psill)))) == model.under(kg.Log(shift=psill))
    assert eval(model.describe(), PUBLIC)(length / 2) == pytest.approx(model(length / 2), rel=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kg.Spherical(psill=-1, range=1), "never negative"),
        (lambda: kg.Nugget(float("nan")), "finite"),
        (lambda: kg.Spherical(psill=1), "needs a range"),
        (lambda: kg.Spherical(psill=1, range=0), "greater than 0"),
        (lambda: kg.Exponential(psill=1, range=10, scale=10), "range of 30"),
        (lambda: kg.Spherical(psill=1, range=1, ratio=2), "short range over long"),
        (lambda: kg.Spherical(psill=1, range=1, nugget=2), r"Nugget\(...\) \+"),
        (lambda: kg.Stable(psill=1, range=1, exponent=2.5), "at most 2"),
        (lambda: kg.Power(slope=1, exponent=2), "at most"),
        (lambda: kg.Linear(slope=1, range=3), "no range"),
        (lambda: kg.from_pykrige("spherical", [1, 10, 2]), "never negative"),
        (lambda: kg.from_gstat(1, "Per", 10), "no counterpart"),
        (lambda: parse_variogram("Sperical(psill=1, range=2)"), "Did you mean 'Spherical'"),
        (lambda: parse_variogram("Nugget(len('ab'))"), "is not a model"),
        (lambda: parse_variogram("Spherical(1, 2"), "is not a model"),
        (lambda: kg.Neighbourhood(sectors=4), "max_points"),
        (lambda: kg.Neighbourhood(2.5), "whole number"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(kg.KrigletError, match=message):
        make()


def test_models_are_immutable():
    model = kg.Exponential(psill=1, range=30)
    with pytest.raises(AttributeError):
        model.range = 5
    assert model.replace(scale=2, nugget=1) == kg.Nugget(1) + kg.Exponential(psill=1, range=6)


@pytest.mark.parametrize(
    ("name", "parameters", "formula"),
    [
        ("exponential", [3, 20, 1], lambda h: 1 + 2 * (1 - np.exp(-3 * h / 20))),
        ("gaussian", {"psill": 2, "range": 20, "nugget": 1}, lambda h: 1 + 2 * (1 - np.exp(-((7 * h / 80) ** 2)))),
        ("linear", [0.5, 1], lambda h: 1 + 0.5 * h),
        ("power", [0.5, 1.4, 1], lambda h: 1 + 0.5 * h**1.4),
    ],
)
@pytest.mark.parametrize(
    ("scaling", "angle"), [(1, 0), (2.5, 60), (0.4, 25), ((2, 5), (10, 20, 30)), ((0.5, 3), (-40, 70, 110))]
)
def test_pykrige_conventions(name, parameters, formula, scaling, angle):
    about = np.atleast_1d(angle) if np.ndim(angle) else [0, 0, angle]
    axes = rotation(0, about[0]) @ rotation(1, about[1]) @ rotation(2, about[2])
    separations = np.random.default_rng(0).normal(0, 5, (20, 3)) * [1, 1, np.ndim(angle)]
    effective = np.linalg.norm(separations @ axes * [1, *np.broadcast_to(scaling, 2)], axis=1)
    model = kg.from_pykrige(name, parameters, anisotropy_scaling=scaling, anisotropy_angle=angle)
    np.testing.assert_allclose(model.at_separation(separations), formula(effective), rtol=1e-10)


@given(st.floats(0, 359), st.floats(-89, 89), st.floats(-179, 179))
def test_angles_survive_their_rotation(azimuth, dip, tilt):
    original = Anisotropy(azimuth, 0.5, dip, tilt, 0.2)
    np.testing.assert_allclose(Anisotropy.from_axes(original.axes(), 0.5, 0.2).axes(), original.axes(), atol=1e-9)
