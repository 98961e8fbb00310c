"""The covariance formulas, and the one loop that evaluates them.

Points are arrays of five rows: three coordinates, the index of the variable, and the share of the nugget that the point
has in common with its location (1 for a lone sample or a target, 1/r for the mean of r replicates, 0 for a block).
"""

import math
from typing import NamedTuple

import numpy as np

from kriglet.kernels.compiler import inline, kernel, step
from kriglet.kernels.elementary import exp, power
from kriglet.kernels.lanes import (
    LANES,
    Lanes,
    asin,
    count,
    exponent,
    fill,
    floor,
    gather,
    load,
    maximum,
    minimum,
    power_of_two,
    sin,
    sqrt,
    store,
    where,
)

X, Y, Z, VARIABLE, SHARE = range(5)
POINT_ROWS = 5

(SPHERICAL, EXPONENTIAL, GAUSSIAN, MATERN_3_2, MATERN_5_2, TABULATED, STABLE) = range(7)
(CIRCULAR, CUBIC, PENTASPHERICAL, HOLE_EFFECT, BOUNDED_LINEAR, LINEAR, POWER) = range(7, 14)

# A tabulated correlation is a polynomial on each of several equal parts of every octave of the squared distance.
TABLE_OCTAVES = (-100, 22)
TABLE_PARTS = 8
TABLE_TERMS = 10


class PackedModel(NamedTuple):
    """A variogram as kernels take it. Each array but `table` has a row for each structure."""

    codes: np.ndarray
    shapes: np.ndarray
    """The family's own parameter; for a tabulated one, its first row in `table`."""
    metrics: np.ndarray
    """The upper triangle of the matrix that takes a separation to units of the scale. If isotropic: 1/scale², 0, ..."""
    sills: np.ndarray
    """A flattened matrix over pairs of variables. One more row, the last, holds the nugget."""
    table: np.ndarray
    variables: int


@inline
def _tabulated(table: np.ndarray, first_row: int, q: Lanes) -> Lanes:
    bounded = minimum(maximum(q, 2.0 ** TABLE_OCTAVES[0]), 0.999 * 2.0 ** TABLE_OCTAVES[1])
    octave = exponent(bounded)
    position = (bounded * power_of_two(-octave) - 1.0) * TABLE_PARTS
    part = floor(position)
    column, t = (octave - TABLE_OCTAVES[0]) * TABLE_PARTS + part, 2.0 * (position - part) - 1.0
    value = fill(0.0)
    for term in range(TABLE_TERMS):
        value = value * t + gather(table, first_row + term, column)
    return where(q > 0.0, value, 1.0)


@step
def _rare_correlation(code: int, shape: float, table: np.ndarray, q: Lanes) -> Lanes:
    if code == TABULATED:
        return _tabulated(table, int(shape), q)
    if code in (STABLE, POWER):
        raised = power(q, 0.5 * shape)
        return exp(-raised) if code == STABLE else -raised
    u = sqrt(q)
    if code == LINEAR:
        return -u
    if code == HOLE_EFFECT:
        return where(u > 0.0, sin(u) / u, 1.0)
    m = minimum(u, 1.0)
    m2 = m * m
    if code == CIRCULAR:
        return 1.0 - (2 / math.pi) * (m * sqrt(1.0 - m2) + asin(m))
    if code == CUBIC:
        return 1.0 - m2 * (7.0 - m * (8.75 - m2 * (3.5 - 0.75 * m2)))
    if code == PENTASPHERICAL:
        return 1.0 - m * (1.875 - m2 * (1.25 - 0.375 * m2))
    return 1.0 - m


@inline
def correlation(code: int, shape: float, table: np.ndarray, q: Lanes) -> Lanes:
    """A family's correlation at the squared scaled distance `q`; minus the variogram, for the unbounded families."""
    if code == SPHERICAL:
        m = minimum(sqrt(q), 1.0)
        return 1.0 - m * (1.5 - 0.5 * m * m)
    if code > MATERN_5_2:
        return _rare_correlation(code, shape, table, q)
    u = q if code == GAUSSIAN else sqrt(q)
    decay = exp(-u)
    if code == MATERN_3_2:
        return (1.0 + u) * decay
    if code == MATERN_5_2:
        return (1.0 + u + q * (1 / 3)) * decay
    return decay


@inline
def scaled_square(metrics: np.ndarray, s: int, dx: Lanes, dy: Lanes, dz: Lanes, square: Lanes) -> Lanes:
    """The squared length of a separation, in units of structure `s`'s scale."""
    if metrics[s, 5] == 0.0:
        return square * metrics[s, 0]
    a = dx * metrics[s, 0] + dy * metrics[s, 1] + dz * metrics[s, 2]
    b = dy * metrics[s, 3] + dz * metrics[s, 4]
    c = dz * metrics[s, 5]
    return a * a + b * b + c * c


@inline
def load_points(points: np.ndarray, at: int) -> tuple[Lanes, ...]:
    """Eight consecutive points."""
    return (
        load(points, X, at),
        load(points, Y, at),
        load(points, Z, at),
        load(points, VARIABLE, at),
        load(points, SHARE, at),
    )


@inline
def repeat_point(points: np.ndarray, at: int) -> tuple[Lanes, ...]:
    """One point in every lane."""
    return (
        fill(points[X, at]),
        fill(points[Y, at]),
        fill(points[Z, at]),
        fill(points[VARIABLE, at]),
        fill(points[SHARE, at]),
    )


@inline
def _add_structure(
    model: PackedModel,
    s: int,
    code: int,
    variables: int,
    weight: float,
    origin: tuple[Lanes, ...],
    points: np.ndarray,
    out: np.ndarray,
    span: tuple[int, int, bool],
) -> Lanes:
    """One structure's part of `covariance_row`. Returns each lane's least squared distance."""
    row, length, adding = span
    shape, sill, closest = model.shapes[s], fill(weight * model.sills[s, 0]), fill(math.inf)
    for at in range(0, length, LANES):
        dx, dy = load(points, X, at) - origin[X], load(points, Y, at) - origin[Y]
        dz = load(points, Z, at) - origin[Z]
        square = dx * dx + dy * dy + dz * dz
        closest = minimum(closest, square)
        if variables > 1:
            sill = weight * gather(model.sills, s, origin[VARIABLE] * variables + load(points, VARIABLE, at))
        value = sill * correlation(code, shape, model.table, scaled_square(model.metrics, s, dx, dy, dz, square))
        store(out, row, at, value + load(out, row, at) if adding else value)
    return closest


@inline
def covariance_row(
    model: PackedModel,
    origin: tuple[Lanes, ...],
    support: np.ndarray,
    points: np.ndarray,
    length: int,
    out: np.ndarray,
    row: int,
) -> None:
    """Write to `out[row, :length]` the covariance of each lane of `origin` with the same lane of `points`.

    It is averaged over `support`: rows of three offsets and a weight, symmetric about zero.
    """
    codes, sills, variables = model.codes, model.sills, model.variables
    structures, started = codes.shape[0], False
    for node in range(support.shape[0]):
        x, y, z = origin[X] + support[node, 0], origin[Y] + support[node, 1], origin[Z] + support[node, 2]
        weight, closest = support[node, 3], fill(0.0)
        for s in range(structures):
            place, span = (x, y, z, origin[VARIABLE]), (row, length, started)
            # Constant arguments give the cheapest family a loop without branches, which would cost as much again.
            if codes[s] == SPHERICAL and variables == 1:
                closest = _add_structure(model, s, SPHERICAL, 1, weight, place, points, out, span)
            else:
                closest = _add_structure(model, s, codes[s], variables, weight, place, points, out, span)
            started = True
        for at in range(0, length if count(closest == 0.0) else 0, LANES):
            dx, dy, dz = load(points, X, at) - x, load(points, Y, at) - y, load(points, Z, at) - z
            share = where(dx * dx + dy * dy + dz * dz == 0.0, minimum(origin[SHARE], load(points, SHARE, at)), 0.0)
            value = (
                share * weight * gather(sills, structures, origin[VARIABLE] * variables + load(points, VARIABLE, at))
            )
            store(out, row, at, value + load(out, row, at) if started else value)
        started = True


@kernel
def covariance_matrix(
    model: PackedModel, rows: np.ndarray, support: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    """The covariance of every point of `rows` with every point of `columns`, whose number is a multiple of LANES."""
    for row in range(rows.shape[1]):
        covariance_row(model, repeat_point(rows, row), support, columns, columns.shape[1], out, row)
