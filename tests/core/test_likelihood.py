import numpy as np
import pytest
from oracles import field
from scipy import linalg, optimize

import kriglet as kg
from kriglet.core.likelihood import ExactLikelihood, Response
from kriglet.core.parameters import NUGGET, Parameters, Term
from kriglet.core.vecchia import VecchiaLikelihood
from kriglet.models.families import FAMILIES


def contrast_deviance(variogram, coords, values, drift, errors=0.0):
    """Minus twice the log density of contrasts that the drift cannot move: REML by its definition."""
    count = len(coords)
    separations = (coords[:, None] - coords[None]).reshape(count**2, -1)
    smooth = variogram.replace(nugget=0).at_separation(separations).reshape(count, count)
    level = 0 if drift.shape[1] else variogram.sill - variogram.nugget
    covariance = level - smooth + np.diag(variogram.nugget + errors + np.zeros(count))
    contrasts = linalg.null_space(drift.T) if drift.shape[1] else np.eye(count)
    matrix, projected = contrasts.T @ covariance @ contrasts, values @ contrasts
    return np.linalg.slogdet(matrix)[1] + projected @ np.linalg.solve(matrix, projected)


def case(family, profiled=False, count=30):
    dimensions = family.most_dimensions
    coords, values = field(count, dimensions=dimensions)
    names = ["sill", *["range"] * family.has_sill, *["shape"] * bool(family.shape_name)]
    names += ["azimuth", "ratio"] * (dimensions > 1) + ["vertical_ratio"] * (dimensions > 2)
    ratios = (0.6 if dimensions > 1 else 1.0, 0.4 if dimensions > 2 else 1.0)
    term = Term(family, 0.8, 0.7, 1.2 * bool(family.shape_name), 0.5, *ratios)
    model = Parameters(0.2, (term,), (NUGGET, *((name, 0) for name in names)))
    drift = np.column_stack([np.ones(count), coords[:, 0] / 100])
    return coords / 100, drift, model, Response(values, np.linspace(0, 0.1, count) * (not profiled), profiled)


@pytest.mark.parametrize("family", FAMILIES.values())
def test_the_deviance_is_that_of_contrasts(family):
    coords, drift, model, response = case(family)
    expected = contrast_deviance(model.variogram(1, 1), coords, response.values, drift, response.noise)
    found = ExactLikelihood(coords, drift).evaluate(model, response).deviance
    assert found - np.linalg.slogdet(drift.T @ drift)[1] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("profiled", [False, True])
@pytest.mark.parametrize(
    "family, shape", [*((each, None) for each in FAMILIES.values()), (kg.Matern, 1.5), (kg.Matern, 2.5)]
)
def test_the_gradient_matches_finite_differences(family, shape, profiled):
    coords, drift, model, response = case(family, profiled)
    model, likelihood = model.changed({("shape", 0): shape} if shape else {}), ExactLikelihood(coords, drift)

    def deviance(step):
        return likelihood.evaluate(model.at(model.point() + step), response).deviance

    expected = [(deviance(step) - deviance(-step)) / 2e-6 for step in 1e-6 * np.eye(len(model.free))]
    np.testing.assert_allclose(likelihood.evaluate(model, response).derivatives()[0], expected, atol=1e-5)


@pytest.mark.parametrize("family", [kg.Exponential, kg.Gaussian, kg.Power])
def test_vecchia_with_all_predecessors_is_exact(family):
    coords, drift, model, response = case(family, profiled=True)
    exact = ExactLikelihood(coords, drift).evaluate(model, response)
    approximate = VecchiaLikelihood(coords, drift, predecessors=30).evaluate(model, response)
    assert approximate.deviance == pytest.approx(exact.deviance, rel=1e-9)
    np.testing.assert_allclose(approximate.derivatives()[0], exact.derivatives()[0], atol=1e-4)


@pytest.mark.parametrize("kind", ["ordinary", "universal", "simple", "errors", "replicates", "held nugget"])
def test_reml_reaches_the_optimum_of_a_general_optimiser(kind):
    coords, values = field(40, seed=3, noise=0.4)
    if kind == "replicates":
        coords[30:] = coords[:10]
    errors = np.linspace(0.01, 0.1, 40) * (kind == "errors")
    drift = {"universal": np.column_stack([np.ones(40), coords]), "simple": np.empty((40, 0))}.get(
        kind, np.ones((40, 1))
    )
    nugget = 0.3 if kind == "held nugget" else None
    options = kg.VariogramFit("gaussian", method="reml", nugget=nugget)
    model = kg.Kriging(options, degree=int(kind == "universal"), mean=0.5 if kind == "simple" else None)
    fitted = model.fit(coords, values, errors).variogram_

    def deviance(logs):
        free_nugget, psill, reach = np.exp(logs)
        variogram = kg.Nugget(nugget or free_nugget) + kg.Gaussian(psill=psill, range=reach)
        return contrast_deviance(variogram, coords, values - 0.5, drift, errors)

    best = optimize.minimize(deviance, np.log([0.2, 1, 50]))
    assert contrast_deviance(fitted, coords, values - 0.5, drift, errors) == pytest.approx(best.fun, abs=1e-4)
