"""The exact joint distribution of kriging errors, by textbook algebra."""

import numpy as np
import shapely


def semivariances(variogram, a, b):
    parts = np.array_split(a, 1 + len(a) * len(b) // 20_000)  # small enough for the cache
    gammas = [variogram.at_separation((part[:, None] - b).reshape(-1, a.shape[1])) for part in parts]
    return np.concatenate(gammas).reshape(len(a), len(b))


def weights(variogram, coords, targets, drift=None, target_drift=None, nearest=None):
    """The (targets, samples) weights from the bordered system, of all samples or of each target's `nearest`."""
    drift = np.ones((len(coords), 1)) if drift is None else drift
    target_drift = np.ones((len(targets), 1)) if target_drift is None else target_drift
    matrix = np.block([[semivariances(variogram, coords, coords), drift], [drift.T, np.zeros((drift.shape[1],) * 2)]])
    right = np.vstack([semivariances(variogram, coords, targets), target_drift.T])
    if nearest is None:
        return np.linalg.solve(matrix, right)[: len(coords)].T
    found = np.zeros((len(targets), len(coords)))
    for index, target in enumerate(targets):
        near = np.argsort(np.linalg.norm(coords - target, axis=1))[:nearest]
        rows = np.append(near, np.arange(len(coords), len(matrix)))
        found[index, near] = np.linalg.solve(matrix[np.ix_(rows, rows)], right[rows, index])[:nearest]
    return found


def joint(variogram, coords, values, targets, **options):
    """The mean and the error covariance at distinct targets off the samples, nugget included."""
    found = weights(variogram, coords, targets, **options)
    across = found @ semivariances(variogram, coords, targets)
    between = found @ semivariances(variogram, coords, coords) @ found.T
    covariance = across + across.T - between - semivariances(variogram, targets, targets)
    return found @ values, covariance - variogram.measurement_error * np.eye(len(targets))


def mean_of(mean, covariance, nugget, log=False):
    """The mean and sd of the targets' average; with `log`, of their exponentials' average."""
    shared = covariance - nugget * np.eye(len(mean))
    if not log:
        return mean.mean(), np.sqrt(shared.mean())
    expected = np.exp(mean + covariance.diagonal() / 2)
    return expected.mean(), np.sqrt(expected @ np.expm1(shared) @ expected) / len(mean)


def lattice_in(polygon, step):
    left, bottom, right, top = polygon.bounds
    x, y = np.meshgrid(np.arange(left + step / 2, right, step), np.arange(bottom + step / 2, top, step))
    inside = shapely.contains_xy(polygon, x, y)
    return np.column_stack([x[inside], y[inside]])
