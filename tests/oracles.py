"""Independent answers, and the data that many tests share."""

import json
from functools import cache, reduce
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kriglet as kg

FIVE_PLACES = np.array([[0.0, 0], [10, 0], [0, 10], [10, 10], [4, 3]])
FIVE_VALUES = np.array([1.0, 3, 4, 8, 2])
SPHERICAL = kg.Spherical(psill=2, range=15)
MEUSE_MODEL = kg.Nugget(0.05) + kg.Spherical(psill=0.59, range=897)
MEUSE_FOLDER = Path(__file__).parents[1] / "examples" / "meuse"


def meuse():
    samples = kg.read_points(MEUSE_FOLDER / "samples.csv", value="zinc", crs=28992)
    return samples.assign(log_zinc=np.log(samples["zinc"]))


def field(count, seed=0, dimensions=2, noise=0.2):
    """Scattered samples of a smooth surface plus noise, on a side of 100."""
    rng = np.random.default_rng(seed)
    coords = rng.uniform(0, 100, (count, dimensions))
    return coords, np.sin(coords / 15).sum(axis=1) + rng.normal(0, noise, count)


def textbook(variogram, coords, values, targets, drift=None, target_drift=None, errors=0.0):
    """Kriging by the bordered system in semivariances, which shares no algebra with the library's."""

    def gamma(a, b):
        return variogram.at_separation((a[:, None] - b[None]).reshape(-1, a.shape[1])).reshape(len(a), len(b))

    drift = np.ones((len(coords), 1)) if drift is None else drift
    target_drift = np.ones((len(targets), 1)) if target_drift is None else target_drift
    between = gamma(coords, coords) - np.diag(errors + np.zeros(len(coords)))
    matrix = np.block([[between, drift], [drift.T, np.zeros((drift.shape[1],) * 2)]])
    right = np.vstack([gamma(coords, targets), target_drift.T])
    solution = np.linalg.solve(matrix, right)
    return values @ solution[: len(coords)], (solution * right).sum(axis=0)


@cache
def gstat():
    return json.loads((Path(__file__).parent / "reference" / "gstat.json").read_text())


def gstat_cases(section, keep=lambda case: True):
    return pytest.mark.parametrize("case", [pytest.param(c, id=c["name"]) for c in gstat()[section] if keep(c)])


def gstat_data(case):
    """A case's samples, targets and coordinate names."""
    samples, targets = (pd.DataFrame(gstat()["datasets"][case["dataset"]][part]) for part in ("samples", "targets"))
    return samples, targets, [axis for axis in "xyz" if axis in samples]


def gstat_model(rows):
    return reduce(add, (kg.from_gstat(**row) for row in rows))


def gstat_neighbourhood(case):
    if "omax" in case:
        sectors = 8 if case["dataset"] == "volume" else 4
        return kg.Neighbourhood(sectors * case["omax"], case.get("maxdist"), sectors=sectors)
    if case.keys() & {"nmax", "maxdist"}:
        return kg.Neighbourhood(case.get("nmax"), case.get("maxdist"), case.get("nmin") or 1)
    return None


def gstat_trend(case):
    return case.get("formula", "value ~ 1").split("~")[1].strip()


def gstat_kriging(case):
    """The estimator for a case, and the error variance to fit it with."""
    model = kg.Kriging(
        gstat_model(case["model"]),
        trend=gstat_trend(case),
        degree=case.get("degree", 0),
        mean=case.get("beta"),
        neighbourhood=gstat_neighbourhood(case),
        coords=gstat_data(case)[2],
    )
    return model, "error_variance" if "weights" in case else None


def assert_matches(actual, expected, tolerance=1e-8):
    """Relative agreement, with gstat's NA as NaN and its rounding noise around zero as zero."""
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=tolerance, atol=1e-12)
