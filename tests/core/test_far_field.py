"""The shortcut for many close targets must stay within 1e-8 of the sill of the plain path."""

import numpy as np
import pytest
from oracles import field

import kriglet as kg
from kriglet.core.dense import DenseSystem
from kriglet.models.packed import as_points
from kriglet.spatial.places import Places
from kriglet.threads import serial_blas

NUGGET = kg.Nugget(0.05)


@pytest.fixture
def shortcuts(monkeypatch):
    """Whether each attempt at the shortcut was kept."""
    kept, attempt = [], DenseSystem._project_patch

    def watched(*arguments):
        products = attempt(*arguments)
        kept.append(products is not None)
        return products

    monkeypatch.setattr(DenseSystem, "_project_patch", watched)
    with serial_blas():
        yield kept


def differences(model, targets, monkeypatch):
    quick = model.system_.predict(*targets)
    monkeypatch.setattr("kriglet.core.dense._SHORTCUT_SITES", np.inf)
    plain, scale = model.system_.predict(*targets), model.system_.scales[0]
    return np.abs(quick.mean - plain.mean).max() / scale**0.5, np.abs(quick.variance - plain.variance).max() / scale


def patch(model, coords, dimensions=2):
    cells = np.stack(np.meshgrid(np.linspace(40, 52, 70), np.linspace(60, 70, 70), *[[30.0]] * (dimensions - 2)))
    cells = cells.reshape(dimensions, -1).T
    if dimensions == 2:  # with some targets exactly on samples
        cells = np.vstack([cells, coords[(np.abs(coords - [46, 65]) < 5).all(axis=1)]])
    return as_points(cells), model.drift_at(Places(cells), cells)[0]


@pytest.mark.parametrize(
    ("variogram", "degree", "dimensions"),
    [
        (NUGGET + kg.Exponential(psill=1, range=40), 0, 2),
        (kg.Exponential(psill=1, range=0.3), 0, 2),
        (NUGGET + kg.Spherical(psill=1, range=15), 1, 2),
        (kg.Spherical(psill=1, range=70), 0, 2),
        (NUGGET + kg.Matern(psill=1, range=50, smoothness=1.1, azimuth=35, ratio=0.4), 2, 2),
        (NUGGET + kg.Cubic(psill=0.3, range=6) + kg.Exponential(psill=1, range=90), 0, 2),
        (NUGGET + kg.Power(slope=0.01, exponent=1.2), 1, 2),
        (NUGGET + kg.Exponential(psill=1, range=40, vertical_ratio=0.3), 0, 3),
        (NUGGET + kg.Spherical(psill=1, range=30, azimuth=125, ratio=0.3), 0, 2),
        (kg.Nugget(1), 0, 2),
    ],
    ids=str,
)
def test_the_shortcut_agrees_with_the_plain_path(variogram, degree, dimensions, shortcuts, monkeypatch):
    coords, values = field(900, dimensions=dimensions)
    model = kg.Kriging(variogram, degree=degree).fit(coords, values)
    assert max(differences(model, patch(model, coords, dimensions), monkeypatch)) < 1e-8
    assert any(shortcuts)


def test_the_plain_path_serves_where_the_bound_cannot_be_kept(shortcuts, monkeypatch):
    coords, values = field(900, noise=0)
    model = kg.Kriging(kg.Gaussian(psill=1, range=40)).fit(coords, values)
    assert max(differences(model, patch(model, coords), monkeypatch)) < 1e-8
    assert shortcuts and not all(shortcuts)
