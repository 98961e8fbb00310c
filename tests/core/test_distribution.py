import numpy as np
import pytest
from scipy import integrate, stats

from kriglet import KrigletError
from kriglet.core.distribution import Predictive
from kriglet.core.transform_choice import normal_score
from kriglet.models.transforms import BoxCox, Log, NormalScore, Sqrt

TRANSFORMS = [
    Log(),
    Log(shift=0.7, ceiling=4),
    Sqrt(),
    Sqrt(shift=0.2, ceiling=3),
    BoxCox(0, unit=2),
    BoxCox(0.25, shift=0.1, ceiling=5),
    BoxCox(0.3),
    BoxCox(0.5, unit=3),
    BoxCox(0.75, unit=2, ceiling=6),
    BoxCox(1, unit=2),
    NormalScore((0, 1, 4, 20), (-1, 0, 1, 2), floor=0),
    NormalScore((-3, 1, 4), (-1, 0, 1)),
]
each_transform = pytest.mark.parametrize("transform", TRANSFORMS, ids=repr)


def one(transform, mean=0.6, variance=0.81, **rest):
    return Predictive(np.array([mean]), np.array([variance]), transform, **rest)


@each_transform
def test_a_transform_is_invertible_and_its_repr_makes_it_again(transform):
    values = np.array([0.001, 0.5, 2, 30, 1000])
    np.testing.assert_allclose(transform.inverse(transform.forward(values)), values, rtol=1e-10)
    assert eval(repr(transform)) == transform
    everywhere = transform.inverse(np.linspace(-50, 50, 1001))
    assert np.all(np.diff(everywhere) >= 0)
    assert everywhere.min() >= 0 or transform.floor is None


def test_box_cox_is_scipys():
    values = np.array([0.1, 1, 7])
    np.testing.assert_allclose(BoxCox(0.3).forward(values), stats.boxcox(values, 0.3))


def test_normal_scores_are_about_standard_normal():
    values = np.random.default_rng(0).lognormal(0, 1.5, 2000)
    assert stats.kstest(normal_score(values).forward(values), "norm").statistic < 0.01


@pytest.mark.parametrize("make", [lambda: BoxCox(-1), lambda: Log(shift=-1), lambda: NormalScore((2, 1), (0, 1))])
def test_impossible_transforms_are_refused(make):
    with pytest.raises(KrigletError):
        make()


@each_transform
def test_moments_and_scores_match_a_fine_grid(transform):
    z = np.linspace(-10, 10, 400_001)
    values, weights = transform.inverse(0.6 + 0.9 * z), stats.norm.pdf(z) * (z[1] - z[0])
    mean, predictive = weights @ values, one(transform)
    assert predictive.prediction[0] == pytest.approx(mean, rel=1e-7)
    assert predictive.sd[0] == pytest.approx(np.sqrt(weights @ (values - mean) ** 2), rel=1e-7)
    assert predictive.exceedance(2.5)[0] == pytest.approx(weights[values > 2.5].sum(), abs=1e-4)
    assert predictive.exceedance(predictive.quantile(0.9)[0])[0] == pytest.approx(0.1)
    half_mean_difference = weights @ (values * (2 * np.cumsum(weights) - weights - 1))
    for observed in (0.0, 1.3, 50.0):
        expected = weights @ np.abs(values - observed) - half_mean_difference
        assert predictive.crps(np.array([observed]))[0] == pytest.approx(expected, rel=1e-6)


@each_transform
def test_no_variance_gives_the_sample_back_and_no_answer_stays_none(transform):
    latent = float(transform.forward(2.0))
    predictive = Predictive(np.array([latent, np.nan]), np.array([0, np.nan]), transform)
    found = [predictive.prediction, predictive.sd, predictive.quantile(0.1), predictive.crps(np.array([5.0, 5.0]))]
    found += [predictive.exceedance(2.0), predictive.exceedance(1.9)]
    np.testing.assert_allclose(found, [[value, np.nan] for value in (2, 0, 2, 3, 0, 1)])


def test_an_amount_surely_exceeds_a_negative_threshold():
    assert one(Sqrt()).exceedance(-1)[0] == 1
    assert one(Sqrt()).exceedance(0)[0] == pytest.approx(stats.norm.sf(0, 0.6, 0.9))


@pytest.mark.parametrize("freedom", [3, 20, np.inf])
def test_crps_without_a_transform_matches_its_definition(freedom):
    law = stats.t(freedom, 0.6, 0.9)
    expected = (
        integrate.quad(lambda x: law.cdf(x) ** 2, -np.inf, 2)[0]
        + integrate.quad(lambda x: law.sf(x) ** 2, 2, np.inf)[0]
    )
    assert one(None, freedom=freedom).crps(np.array([2.0]))[0] == pytest.approx(expected)
