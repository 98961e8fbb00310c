"""The peers' side of each workload, through their public interfaces. Each returns its seconds and its answer."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

SPHERICAL = ("spherical", {"psill": 1.0, "range": 300.0, "nugget": 0.1})
EXPONENTIAL = ("exponential", {"psill": 1.0, "range": 300.0, "nugget": 0.1})


class Unavailable(Exception):
    pass


def timed(work, warm_up=None):
    """The best of up to five runs within about two seconds, after a warm-up call."""
    (warm_up or work)()
    times = []
    while len(times) < 5 and sum(times) < 2:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def gstat(task, coords, values, targets=None):
    """R times the task itself, in the same way, so that starting R and passing data do not count."""
    program = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if program is None:
        raise Unavailable("no Rscript")
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([coords, values]).T.tofile(Path(folder, "samples"))
        (coords if targets is None else targets).T.tofile(Path(folder, "targets"))
        script = Path(__file__).with_name("gstat.R")
        done = subprocess.run([program, script, task, folder], capture_output=True, text=True, check=False)
        if done.returncode:
            raise Unavailable(done.stderr.strip().splitlines()[-2])
        seconds, *answer = np.fromfile(Path(folder, "answer"))
    return seconds, np.array(answer)


def pykrige(coords, values, model, style, x, y):
    from pykrige.ok import OrdinaryKriging

    def work():
        fitted = OrdinaryKriging(*coords.T, values, variogram_model=model[0], variogram_parameters=model[1])
        return np.ravel(fitted.execute(style, x, y, backend="vectorized"))

    return timed(work)


def gstools(coords, values, x, y):
    import gstools as gs

    def work():
        model = gs.Spherical(dim=2, var=1, len_scale=300, nugget=0.1)
        fields = gs.krige.Ordinary(model, coords.T, values, exact=True).structured([x, y])
        return np.ravel([field.T for field in fields])

    return timed(work)


def gstlearn_leave_one_out(coords, values):
    import gstlearn as gl

    def work():
        table = gl.Db()
        table["x"], table["y"], table["z"] = coords[:, 0].copy(), coords[:, 1].copy(), values
        table.setLocators(["x", "y"], gl.ELoc.X)
        table.setLocator("z", gl.ELoc.Z)
        model = gl.Model.createFromParam(gl.ECov.SPHERICAL, range=300, sill=1)
        model.addCovFromParam(gl.ECov.NUGGET, sill=0.1)
        model.setDriftIRF(0)
        gl.xvalid(table, model, gl.NeighUnique.create(), flag_xvalid_est=-1, flag_xvalid_std=-1)
        prediction, sd = (np.ravel(table[name]) for name in list(table.getAllNames())[-2:])
        return np.append(prediction, sd**2)

    return timed(work)


def gpboost(coords, values, targets):
    import gpboost as gpb

    def work(rows=slice(None)):
        centre = coords.mean(axis=0)
        trend, target_trend = (np.column_stack([np.ones(len(at)), at - centre])[rows] for at in (coords, targets))
        model = gpb.GPModel(gp_coords=coords[rows], cov_function="exponential", gp_approx="vecchia", num_neighbors=20)
        model.fit(y=values[rows], X=trend)
        found = model.predict(
            gp_coords_pred=targets[rows], X_pred=target_trend, predict_var=True, predict_response=True
        )
        return found["mu"], np.sqrt(found["var"])

    return timed(work, lambda: work(slice(None, None, 200)))


def forest_loop(table, forest):
    """Leave-one-out as it is usually written: a forest and a PyKrige fit to its residuals in each turn of a loop."""
    from pykrige.ok import OrdinaryKriging
    from sklearn.base import clone

    x, y, values, features = (table[names].to_numpy() for names in ("x", "y", "value", ["elevation", "warmth"]))

    def work(count=None):
        predicted = np.empty(count or len(values))
        for held in range(len(predicted)):
            rest = np.arange(len(values)) != held
            trend = clone(forest).fit(features[rest], values[rest])
            residuals = values[rest] - trend.predict(features[rest])
            kriging = OrdinaryKriging(x[rest], y[rest], residuals, variogram_model="spherical", nlags=12, weight=True)
            predicted[held] = trend.predict(features[[held]])[0] + kriging.execute("points", x[[held]], y[[held]])[0][0]
        return predicted

    return timed(work, lambda: work(1))
