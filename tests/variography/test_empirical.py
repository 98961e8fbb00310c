import numpy as np
import pytest
from oracles import assert_matches, field, gstat_cases, gstat_data, gstat_trend, meuse
from scipy.spatial.distance import pdist

import kriglet as kg

FAMILIES = {
    "Sph": "spherical",
    "Exp": "exponential",
    "Gau": "gaussian",
    "Mat": "matern",
    "Cir": "circular",
    "Pen": "pentaspherical",
    "Lin": "linear",
}


def empirical(case):
    samples, _, coords = gstat_data(case)
    if len(coords) == 3:
        # gstat's default cutoff is that of a box whose top is the first row's z. Ours does not depend on row order.
        sides = np.ptp(samples["x"]), np.ptp(samples["y"]), samples["z"][0] - samples["z"].min()
        case = {"cutoff": 0.33333 * np.linalg.norm(sides)} | case
    return kg.empirical_variogram(
        samples,
        "value",
        gstat_trend(case),
        case.get("cutoff"),
        case.get("boundaries", 15),
        width=case.get("width"),
        estimator="cressie" if case.get("cressie") else "classical",
        directions=case.get("alpha"),
        tolerance=case.get("tol.hor"),
        coords=coords,
    )


def misfit(bins, model, method=7):
    weights = {7: bins.pairs / bins.lag**2, 1: bins.pairs, 6: 1}[method]
    return np.sum(weights * (bins.gamma - model(bins.lag)) ** 2)


@gstat_cases("variograms", lambda case: not case.keys() & {"variables", "map"})
def test_bins_match_gstat(case):
    found = empirical(case)
    assert found.pairs.tolist() == case["np"]
    assert_matches(found.lag, case["dist"])
    assert_matches(found.gamma, case["gamma"])
    assert_matches(found.azimuth, case.get("dir.hor", [None] * len(found.lag)))


@gstat_cases("variograms", lambda case: "map" in case)
def test_the_map_matches_gstat(case):
    found = kg.variogram_map(gstat_data(case)[0], "value", cutoff=case["cutoff"], bins=case["cutoff"] // case["width"])
    cells = found.to_dataframe().loc[list(zip(case["dy"], case["dx"], strict=True))]
    # One pair lies exactly on a cell's edge. gstat's map is not symmetric there, and ours is.
    symmetric = np.equal(case["np"], case["np"][::-1])
    for ours, theirs in ((cells["gamma"], np.array(case["gamma"])), (cells["pairs"], np.array(case["np"]))):
        assert_matches(ours[symmetric], theirs[symmetric])
        assert_matches(ours[:41], theirs[:41])
        assert_matches(ours, ours[::-1])
    assert symmetric.sum() == 77


@gstat_cases("fits")
def test_fits_are_no_worse_than_gstats(case):
    bins, start, method = empirical(case), case["model"][-1], case["fit.method"]
    held = {"smoothness": start["kappa"]} if "kappa" in start else {}
    if len(case["model"]) == 1 or "fit.sills" in case:
        held["nugget"] = case["model"][0]["psill"] if "fit.sills" in case else 0
    if case.get("fit.ranges") is False and start["range"]:
        held["scale"] = start["range"]
    model = bins.fit(FAMILIES[start["model"]], weights={7: "pairs/lag2", 1: "pairs", 6: "equal"}[method], **held)
    assert bins.pairs.tolist() == case["np"]
    assert misfit(bins, model, method) <= case["SSErr"] * (1 + 1e-8)
    for name, value in held.items():
        assert getattr(model if name == "nugget" else model.structures[0], name) == pytest.approx(value)


def test_meuse_first_bins():
    found = kg.empirical_variogram(meuse(), "log_zinc").to_frame()[["pairs", "lag", "gamma"]][:2]
    np.testing.assert_allclose(found, [[57, 79.292437, 0.12344793], [299, 163.973666, 0.21621849]], rtol=5e-8)


@pytest.mark.parametrize(
    ("family", "parameters", "least"),
    [
        ("spherical", [0.05066, 0.59061, 897.00], 9.0112e-6),
        ("exponential", [0, 0.71866, 449.77], 1.6283e-5),
        ("gaussian", [0.12436, 0.50507, 411.44], 1.7616e-5),
    ],
)
def test_meuse_fits(family, parameters, least):
    bins = kg.empirical_variogram(meuse(), "log_zinc")
    model = bins.fit(family)
    assert [model.nugget, model.structures[0].psill, model.structures[0].scale] == pytest.approx(parameters, rel=1e-3)
    assert misfit(bins, model) == pytest.approx(least, rel=1e-4)


def test_many_samples_by_brute_force():
    coords, values = field(1500)
    distances, halves = pdist(coords), pdist(values[:, None], "sqeuclidean") / 2
    found, edges = kg.empirical_variogram(coords, values, cutoff=20, bins=8), np.linspace(0, 20, 9)
    pairs = np.histogram(distances, edges)[0]
    assert found.pairs.tolist() == pairs.tolist()
    assert_matches(found.gamma, np.histogram(distances, edges, weights=halves)[0] / pairs)


def test_longitude_and_latitude_give_metres():
    planar, degrees = (kg.empirical_variogram(s, "log_zinc", cutoff=1500) for s in (meuse(), meuse().to_crs(4326)))
    np.testing.assert_allclose(degrees.lag, planar.lag, rtol=0.01)
    assert degrees.unit == "metre"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": 0}, "cutoff"),
        ({"bins": 0}, "bins"),
        ({"bins": [5, 1]}, "increasing"),
        ({"width": 1e-9}, "number of bins"),
        ({"estimator": "median"}, "estimator"),
        ({"directions": 2, "tolerance": 100}, "tolerance"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(kg.KrigletError, match=message):
        kg.empirical_variogram(*field(20), **options)
