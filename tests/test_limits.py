"""Past each limit, the refusal comes before any large allocation; and kriglet runs where it cannot write its cache."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracles import SPHERICAL, field

import kriglet as kg
from kriglet import limits


def fitted(count=30, **options):
    return kg.Kriging(SPHERICAL, **options).fit(*field(count))


def classes(count):
    coords, values = field(count)
    return pd.DataFrame({"x": coords[:, 0], "y": coords[:, 1], "v": values, "site": np.arange(count).astype(str)})


@pytest.mark.parametrize(
    ("attempt", "limit"),
    [
        (lambda: kg.Grid.from_bounds((0, 0, 1e6, 1e6), 1), limits.GRID_CELLS),
        (lambda: fitted().predict_grid(kg.Grid.from_bounds((0, 0, 100, 100), 0.005)), limits.CELLS_IN_MEMORY),
        (lambda: fitted(limits.DENSE_SAMPLES + 1, neighbourhood=None), limits.DENSE_SAMPLES),
        (lambda: fitted(5000, neighbourhood=kg.Neighbourhood(radius=90)).predict([[50, 50]]), limits.NEIGHBOURS),
        (lambda: kg.Trend("x + " * 2000 + "y").fit(*field(30)), limits.EXPRESSION_CHARACTERS),
        (lambda: kg.Trend("site").fit(classes(20_000), "v"), limits.TREND_COLUMNS),
        (lambda: kg.Trend(degree=1000).fit(*field(30)), limits.DEGREE),
        (lambda: kg.empirical_variogram(*field(30), width=1e-9), limits.VARIOGRAM_BINS),
        (lambda: kg.VariogramFit("+".join(["spherical"] * 9)), limits.FITTED_STRUCTURES),
    ],
)
def test_past_a_limit_the_refusal_names_it_and_takes_little_memory(attempt, limit):
    fitted(neighbourhood=kg.Neighbourhood(5)).predict([[1, 1]])  # loading and compiling are not what is measured
    tracemalloc.start()
    try:
        with pytest.raises(kg.KrigletError, match=f"{limit:,}|{limit}"):
            attempt()
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_without_anywhere_to_cache_the_kernels_still_run(tmp_path):
    (tmp_path / "file").touch()
    # The only place allowed for the cache lies beneath a file, so it cannot be made, even by root.
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": f"{tmp_path}/file/cache"}
    code = "import kriglet as kg; print(kg.Spherical(psill=1, range=2)(1))"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | nowhere, capture_output=True, text=True, check=False
    )
    assert (done.stdout.strip(), done.stderr) == ("0.6875", "")
