import numpy as np
import pytest
from joint_oracles import joint, semivariances
from oracles import assert_matches, field, gstat_cases, gstat_data, gstat_kriging

import kriglet as kg
from kriglet.core.joint import Targets, average, error_covariance
from kriglet.core.support import block_support
from kriglet.core.weighted_sum import variance_of_sum
from kriglet.models.packed import as_points
from kriglet.spatial.places import Places

NOISY = kg.Nugget(0.1) + kg.MeasurementError(0.05) + kg.Spherical(psill=1, range=40, azimuth=30, ratio=0.5)
UNBOUNDED = kg.Nugget(0.1) + kg.from_gstat(model="Lin", psill=0.03, range=0)


def targets_of(model, coords, share):
    return Targets(as_points(coords, share=share), model.drift_at(Places(coords), coords)[0])


@gstat_cases("polygons")
def test_polygons_agree_with_gstat(case):
    model = gstat_kriging(case)[0].fit(gstat_data(case)[0], "value")
    nodes = [np.column_stack([points["x"], points["y"]]) for points in case["points"]]
    zones = [average(model.system_, targets_of(model, at, 0.0), np.ones(len(at))) for at in nodes]
    # gstat keeps its weights in single precision.
    assert_matches([zone.mean + model.mean_ for zone in zones], case["prediction"], 1e-6)
    assert_matches([zone.variance for zone in zones], case["variance"], 1e-6)


@gstat_cases("blocks", lambda case: case["dataset"] == "volume")
def test_three_dimensional_blocks_agree_with_gstat(case):
    samples, targets, axes = gstat_data(case)
    model = gstat_kriging(case)[0].fit(samples, "value")
    support = block_support(np.diag(case["block"]))
    estimate = model.system_.predict(*targets_of(model, targets[axes].to_numpy(), 0.0), support=support)
    assert_matches(estimate, [case["prediction"], case["variance"]], 1e-6)


@pytest.mark.parametrize("nearest", [None, 12])
@pytest.mark.parametrize("variogram", [NOISY, UNBOUNDED])
def test_error_covariance_is_the_textbook_one(variogram, nearest):
    (coords, values), at = field(60), field(25, seed=1)[0]
    model = kg.Kriging(variogram, degree=1, neighbourhood=nearest and kg.Neighbourhood(nearest)).fit(coords, values)
    drift, target_drift = (np.column_stack([np.ones(len(each)), each]) for each in (coords, at))
    mean, covariance = joint(variogram, coords, values, at, drift=drift, target_drift=target_drift, nearest=nearest)
    targets, weights = targets_of(model, at, 1.0), np.arange(1, 26) / 325
    np.testing.assert_allclose(error_covariance(model.system_, targets, targets), covariance, atol=1e-9)
    np.testing.assert_allclose(
        error_covariance(model.system_, targets.take(slice(7)), targets), covariance[:7], atol=1e-9
    )
    summed = average(model.system_, targets, weights)
    assert summed[:2] == pytest.approx((weights @ mean, weights @ covariance @ weights), rel=1e-9)


def test_a_trend_from_all_samples_adds_its_uncertainty_as_in_the_map():
    (coords, values), at = field(60), field(25, seed=1)[0] * 1.5
    model = kg.Kriging(NOISY, degree=1, neighbourhood=kg.Neighbourhood(8, global_trend=True)).fit(coords, values)
    targets, (mean, sd) = targets_of(model, at, 1.0), model.predict(at, return_std=True)
    covariance = error_covariance(model.system_, targets, targets)
    np.testing.assert_allclose(covariance.diagonal(), sd**2)
    assert average(model.system_, targets, np.ones(25))[:2] == pytest.approx((mean.mean(), covariance.mean()))


@pytest.mark.parametrize(("variogram", "dimensions"), [(NOISY, 2), (UNBOUNDED, 2), (kg.Gaussian(psill=1, range=30), 3)])
def test_a_large_sum_matches_all_pairs(variogram, dimensions):
    coords = field(3200, dimensions=dimensions)[0]
    weights = np.where(np.arange(3200) < 160, -19.0, 1.0)  # as the error of an estimate from 160 samples
    rows = np.array_split(np.arange(3200), 40)
    exact = -sum(weights[part] @ semivariances(variogram, coords[part], coords) @ weights for part in rows)
    exact -= variogram.measurement_error * weights @ weights
    assert variance_of_sum(variogram.packed(), as_points(coords), weights) == pytest.approx(exact, rel=5e-3)
