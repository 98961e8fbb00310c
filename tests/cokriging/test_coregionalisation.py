import numpy as np
import pandas as pd
import pytest
from oracles import assert_matches, field, gstat_cases, gstat_data

import kriglet as kg
from kriglet.core.coregional_fit import fit_to_cross_bins
from kriglet.core.cross_empirical import CrossBins
from kriglet.core.empirical import Bins

SPHERICAL = kg.Spherical(psill=1, range=30)


@gstat_cases("variograms", lambda case: "variables" in case)
def test_cross_variograms_agree_with_gstat(case):
    first, *others = case["variables"]
    ours = kg.cross_variograms(gstat_data(case)[0], first, others, case.get("cutoff"), width=case.get("width"))
    theirs = pd.DataFrame({key: case[key] for key in ("id", "np", "dist", "gamma")})
    assert len(ours.to_frame()) == len(theirs)
    for (a, b), bins in ours.to_frame().groupby(["first", "second"]):
        expected = theirs[theirs["id"] == (a if a == b else f"{a}.{b}")]
        # gstat counts the pairs of a cross-variogram both ways round.
        assert_matches(
            [bins["lag"], bins["gamma"], bins["pairs"] * (1 + (a != b))], expected[["dist", "gamma", "np"]].T
        )


def apart(count):
    """Two variables that mirror each other, and share no location."""
    (here, a), (there, b) = field(count, seed=1), field(count, seed=2)
    return pd.DataFrame(here, columns=["x", "y"]).assign(a=a), pd.DataFrame(there, columns=["x", "y"]).assign(b=-5 * b)


def test_variables_without_shared_locations_get_cross_covariances():
    first, second = apart(70)
    table = kg.cross_variograms(first, "a", {"b": second}, bins=[0, 10, 20, 40]).to_frame().query("first != second")
    distance = np.linalg.norm(first[["x", "y"]].to_numpy()[:, None] - second[["x", "y"]].to_numpy(), axis=2)
    product = np.outer(first["a"] - first["a"].mean(), second["b"] - second["b"].mean())
    masks = [(distance > low) & (distance <= high) for low, high in [(0, 10), (10, 20), (20, 40)]]
    expected = [[distance[mask].mean(), mask.sum(), product[mask].mean()] for mask in masks]
    assert_matches(table[["lag", "pairs", "covariance"]], expected)


@pytest.mark.parametrize("method", ["auto", "wls"])
def test_a_variable_sampled_elsewhere_improves_the_map(method):
    (first, second), (targets, truth) = apart(300), field(300, seed=3, noise=0)
    models = kg.Kriging("spherical"), kg.CoKriging({"b": second}, kg.VariogramFit(method=method))
    alone, helped = (np.std(model.fit(first[:30], "a").predict(targets) - truth) for model in models)
    assert helped < 0.8 * alone
    assert models[1].variogram_.correlation[0, 1] < -0.7


def curves(sills, nugget):
    lag = np.linspace(2, 50, 15)
    gamma = np.multiply.outer(sills, SPHERICAL(lag)) + np.array(nugget)[..., None]
    pairs = zip(*np.triu_indices(len(sills)), strict=True)
    return [CrossBins(a, b, Bins(lag, gamma[a, b], np.full(15, 100), lag * np.nan)) for a, b in pairs]


def test_exact_curves_give_back_their_model_with_cross_sills_a_hundredth_smaller():
    sills, nugget = np.array([[2e-6, -3], [-3, 9e6]]), np.array([[1e-6, 0.2], [0.2, 1e6]])
    fitted = fit_to_cross_bins(["a", "b"], curves(sills, nugget), SPHERICAL)
    assert fitted.matrices == pytest.approx(np.array([sills, nugget]) * [[1, 0.99], [0.99, 1]], rel=1e-6)


@pytest.mark.parametrize("family", ["auto", "exponential", "gaussian+spherical", ["nugget", "matern"]])
def test_impossible_curves_give_a_valid_model(family):
    impossible = curves([[1, 2, 2], [2, 1, -2], [2, -2, 1]], [[0.1, 1, 0], [1, 0.1, 0], [0, 0, 0]])
    fitted = fit_to_cross_bins(["a", "b", "c"], impossible, kg.VariogramFit(family))
    assert np.linalg.eigvalsh(fitted.matrices).min() >= 0
    assert np.sign(fitted.correlation).tolist() == [[1, 1, 1], [1, 1, -1], [1, -1, 1]]


def test_given_structures_keep_their_ranges_and_anisotropy():
    first, second = apart(60)
    structure = kg.Spherical(psill=1, range=60, azimuth=30, ratio=0.5)
    assert kg.CoKriging({"b": second}, structure).fit(first, "a").variogram_.structures == (structure,)


def test_a_printed_model_can_be_passed_back():
    first, second = apart(60)
    model = kg.cross_variograms(first, "a", {"b": second}).fit()
    assert eval(repr(model), {"Coregionalisation": kg.Coregionalisation, "Exponential": kg.Exponential}) == model


@pytest.mark.parametrize(
    ("sills", "message"),
    [
        ([[1e-12, 1.1, 0], [1.1, 1e12, 0], [0, 0, 1]], "cross sill of 'a' and 'b' is 1.1"),
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "contradict each other"),
        ([[1, 0.5, 0], [0.4, 1, 0], [0, 0, 1]], "symmetric"),
        (np.diag([1, -1, 1]), "that of 'b' is negative"),
        (np.diag([1, 1, 0]), "Every sill of 'c' is zero"),
        (np.eye(2), "3 × 3 matrix"),
        (np.full((3, 3), np.nan), "finite numbers"),
    ],
)
def test_invalid_sills_are_refused(sills, message):
    with pytest.raises(kg.KrigletError, match=message):
        kg.Coregionalisation(["a", "b", "c"], [SPHERICAL], [sills])
