import numpy as np
import pytest
from oracles import MEUSE_MODEL, assert_matches, gstat_cases, gstat_data, gstat_kriging, gstat_neighbourhood, meuse

import kriglet as kg


# gstat thins quadrants after taking the nearest, and so has no counterpart with both limits.
@gstat_cases("kriging", lambda case: not {"omax", "nmax"} <= case.keys())
def test_kriging(case):
    samples, targets, _ = gstat_data(case)
    model, errors = gstat_kriging(case)
    prediction, sd = model.fit(samples, "value", errors).predict(targets, return_std=True)
    expected = np.array([case["prediction"], case["variance"]], float)
    if "beta" in case and "maxdist" in case:  # with nothing in reach gstat gives the mean, and we give no answer
        expected[:, expected[0] == case["beta"]] = np.nan
    assert_matches([prediction, sd**2], expected)


@gstat_cases("idw")
def test_idw(case):
    samples, targets, coords = gstat_data(case)
    model = kg.IDW(case.get("idp", 2), gstat_neighbourhood(case), coords)
    assert_matches(model.fit(samples, "value").predict(targets), case["prediction"])


@gstat_cases("cv")
def test_cross_validation(case):
    model, errors = gstat_kriging(case)
    samples = gstat_data(case)[0]
    table = kg.cross_validate(model, samples, "value", case.get("fold", "loo"), error_variance=errors).table
    assert_matches(table["prediction"], case["prediction"])
    # Held-out observations hold their errors, which gstat leaves out of the variance.
    noise = model.variogram.measurement_error + (samples[errors].to_numpy() if errors else 0)
    assert_matches(table["sd"] ** 2 - noise, case["variance"])


@pytest.mark.parametrize(
    ("options", "predictions", "variances"),
    [
        ({}, [6.49987661, 4.95838724, 6.42467216], [0.31867761, 0.19053526, 0.23564684]),
        (
            {"neighbourhood": kg.Neighbourhood(16)},
            [6.59477305, 4.85457076, 6.41289260],
            [0.34982267, 0.19245691, 0.24368285],
        ),
        ({"mean": 5.9}, [6.45237192, 4.95838351, 6.39794148], [0.31488334, 0.19053526, 0.23444547]),
        ({"trend": "sqrt(dist)"}, [7.01269027, 4.92460691, 7.03077308], [0.32727780, 0.19057258, 0.24766059]),
    ],
)
def test_meuse_grid_cells(options, predictions, variances, meuse_folder):
    model = kg.Kriging(MEUSE_MODEL, **options).fit(meuse(), "log_zinc")
    maps = model.predict_grid(kg.Grid.like(meuse_folder / "dist.tif"), {"dist": meuse_folder / "dist.tif"})
    cells = [maps.sel(x=x, y=y) for x, y in [(181180, 333740), (180260, 331300), (179220, 329620)]]
    assert [float(cell.prediction) for cell in cells] == pytest.approx(predictions, abs=6e-9)
    assert [float(cell.sd) ** 2 for cell in cells] == pytest.approx(variances, abs=6e-9)


def test_meuse_leave_one_out():
    scores = kg.cross_validate(kg.Kriging(MEUSE_MODEL), meuse(), "log_zinc").scores
    assert scores["rmse"] == pytest.approx(0.39174947, abs=6e-9)
