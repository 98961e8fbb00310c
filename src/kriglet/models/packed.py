"""Points and covariances in the kernels' form."""

import numpy as np
from numpy.typing import ArrayLike

from kriglet.kernels import covariance as codes
from kriglet.kernels.covariance import LINEAR, POINT_ROWS, SHARE, VARIABLE, PackedModel, covariance_matrix
from kriglet.kernels.lanes import padded

POINT = np.array([[0.0, 0.0, 0.0, 1.0]])
"""The support of a point: no offset, and all the weight."""

COMPACT = (codes.SPHERICAL, codes.CIRCULAR, codes.CUBIC, codes.PENTASPHERICAL, codes.BOUNDED_LINEAR)
"""The families whose covariance is zero beyond one scale."""


def as_points(coords: np.ndarray, variable: ArrayLike = 0, share: ArrayLike = 1.0) -> np.ndarray:
    """Rows of one to three coordinates, as the kernels' five-row array."""
    points = np.zeros((POINT_ROWS, len(coords)))
    points[: coords.shape[1]], points[VARIABLE], points[SHARE] = coords.T, variable, share
    return points


def is_unbounded(model: PackedModel) -> bool:
    return bool((model.codes >= LINEAR).any())


def nuggets(model: PackedModel) -> np.ndarray:
    """Each variable's nugget."""
    return model.sills[-1, :: model.variables + 1]


def covariance_between(
    model: PackedModel, rows: np.ndarray, columns: np.ndarray, support: np.ndarray = POINT
) -> np.ndarray:
    """The covariance matrix of two sets of points. Unbounded structures contribute minus their variogram."""
    count = columns.shape[1]
    whole = np.zeros((POINT_ROWS, padded(count)))
    whole[:, :count] = columns
    out = np.empty((rows.shape[1], whole.shape[1]))
    covariance_matrix(model, np.ascontiguousarray(rows), support, whole, out)
    return out[:, :count]


def own_variances(model: PackedModel, support: np.ndarray = POINT) -> np.ndarray:
    """Each variable's variance at a point or, without the nugget, over a block."""
    if len(support) == 1:
        return model.sills[np.append(model.codes < LINEAR, True), :: model.variables + 1].sum(axis=0)
    nodes = (as_points(support[:, :3], variable, 0.0) for variable in range(model.variables))
    return np.array([support[:, 3] @ covariance_between(model, at, at) @ support[:, 3] for at in nodes])
