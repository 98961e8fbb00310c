"""The timed workloads. Every time includes fitting, and kriging includes the standard deviation."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import peers

import kriglet as kg

MODEL = kg.Nugget(0.1) + kg.Spherical(psill=1, range=300)


def same_numbers(ours, theirs):
    difference = np.max(np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1))
    return difference <= 1e-8, f"largest difference {difference:.0e}"


@dataclass
class Workload:
    title: str
    target: float
    ours: Callable
    peers: dict[str, Callable]
    check: Callable = same_numbers
    warm_up: Callable | None = None


def samples(count):
    rng = np.random.default_rng(count)
    coords = rng.uniform(0, 1000, (count, 2))
    return coords, np.sin(coords / 80).sum(axis=1) + rng.normal(0, 0.1**0.5, count)


def square_grid(columns, rows):
    grid = kg.Grid.from_bounds((0, 0, 1000, 1000), (1000 / columns, 1000 / rows))
    return grid, np.stack(np.meshgrid(grid.x, grid.y)).reshape(2, -1).T


def on_grid(model, coords, values, grid):
    return lambda: model.fit(coords, values).predict_grid(grid)


def same_maps(maps, theirs):
    layers = [maps.prediction.values, *([maps.sd.values**2] if "sd" in maps else [])]
    return same_numbers(np.ravel(layers), theirs)


def few_samples(options):
    (coords, values), (grid, cells) = samples(74), square_grid(330, 610)
    rivals = {
        "PyKrige": lambda: peers.pykrige(coords, values, peers.SPHERICAL, "grid", grid.x, grid.y),
        "gstat": lambda: peers.gstat("all", coords, values, cells),
        "GSTools": lambda: peers.gstools(coords, values, grid.x, grid.y),
    }
    return Workload(
        "74 samples, 330 x 610 grid", 10, on_grid(kg.Kriging(MODEL), coords, values, grid), rivals, same_maps
    )


def scattered_targets(options):
    (coords, values), targets = samples(2000), samples(40_000)[0]

    def ours():
        prediction, sd = kg.Kriging(MODEL, neighbourhood=None).fit(coords, values).predict(targets, return_std=True)
        return np.append(prediction, sd**2)

    rivals = {"PyKrige": lambda: peers.pykrige(coords, values, peers.SPHERICAL, "points", *targets.T)}
    return Workload("2,000 samples, all used, 40,000 scattered targets", 3, ours, rivals)


def large_grid(options):
    (coords, values), (grid, _), every = samples(2000), square_grid(1000, 1000), 20
    model = kg.Kriging(kg.Nugget(0.1) + kg.Exponential(psill=1, scale=100), neighbourhood=None)

    def pykrige():
        """The whole grid would need over 30 GB. The time for one cell is taken off, so that set-up counts once."""
        set_up = peers.pykrige(coords, values, peers.EXPONENTIAL, "grid", grid.x[:1], grid.y[:1])[0]
        seconds, answer = peers.pykrige(coords, values, peers.EXPONENTIAL, "grid", grid.x, grid.y[::every])
        return set_up + every * (seconds - set_up), answer

    def check(maps, theirs):
        agrees, remark = same_maps(maps.isel(y=slice(None, None, every)), theirs)
        return agrees, f"{remark}; scaled up from every {every}th row"

    title = "2,000 samples, all used, 1000 x 1000 grid, exponential"
    return Workload(title, 40, on_grid(model, coords, values, grid), {"PyKrige": pykrige}, check)


def neighbourhoods(options):
    (coords, values), (grid, cells) = samples(10_000), square_grid(500, 500)
    ours = on_grid(kg.Kriging(MODEL, neighbourhood=kg.Neighbourhood(32)), coords, values, grid)
    rivals = {"gstat": lambda: peers.gstat("nearest", coords, values, cells)}
    return Workload("10,000 samples, 32 nearest, 500 x 500 grid", 10, ours, rivals, same_maps)


def leave_one_out(options):
    coords, values = samples(500)

    def ours():
        table = kg.cross_validate(kg.Kriging(MODEL), coords, values).table
        return np.append(table["prediction"], table["sd"] ** 2)

    rivals = {
        "gstlearn": lambda: peers.gstlearn_leave_one_out(coords, values),
        "gstat": lambda: peers.gstat("leave_one_out", coords, values),
    }
    return Workload("Leave-one-out, 500 samples, model fixed", 25, ours, rivals)


def variogram(options):
    coords, values = samples(20_000)

    def ours():
        found = kg.empirical_variogram(coords, values)
        return np.concatenate([found.pairs, found.lag, found.gamma])

    rivals = {"gstat": lambda: peers.gstat("variogram", coords, values)}
    return Workload("Empirical variogram, 20,000 samples", 20, ours, rivals)


def inverse_distance(options):
    (coords, values), (grid, cells) = samples(74), square_grid(330, 610)
    rivals = {"gstat": lambda: peers.gstat("idw", coords, values, cells)}
    return Workload("IDW, 74 samples, 330 x 610 grid", 10, on_grid(kg.IDW(), coords, values, grid), rivals, same_maps)


def simulation(options):
    (coords, values), (grid, cells) = samples(10_000), square_grid(200, 200)
    model = kg.Kriging(MODEL, neighbourhood=kg.Neighbourhood(32))

    def check(ours, theirs):
        """Realisations differ, so both must scatter about the kriged map by its standard deviation."""
        maps = model.predict_grid(grid)
        spreads = [
            np.sqrt(np.mean(((np.reshape(fields, (10, *grid.shape)) - maps.prediction.values) / maps.sd.values) ** 2))
            for fields in (ours.values, theirs)
        ]
        return abs(spreads[0] - spreads[1]) < 0.02, "scatter in kriging sd: {:.3f}, theirs {:.3f}".format(*spreads)

    return Workload(
        "10 conditional simulations, 10,000 samples, 32 nearest, 200 x 200 grid",
        5,
        lambda: model.fit(coords, values).simulate(grid, 10, random_state=0),
        {"gstat": lambda: peers.gstat("simulate", coords, values, cells)},
        check,
    )


def heaton_data(path):
    """The training coordinates and values, and the test ones, of a file from Heaton et al. (2019)."""
    table = kg.read_points(path, x="Lon", y="Lat")
    train, test = table[table["MaskTemp"].notna()], table[table["MaskTemp"].isna() & table["TrueTemp"].notna()]
    return [(part[["Lon", "Lat"]].to_numpy(), part["TrueTemp"].to_numpy()) for part in (train, test)]


def satellite(options):
    if options.heaton is None:
        raise peers.Unavailable("it needs --heaton")
    (coords, values), (targets, truth) = heaton_data(Path(options.heaton, "AllSatelliteTemps.RData"))

    def ours(rows=slice(None)):
        model = kg.Kriging(degree=1, crs=4326).fit(coords[rows], values[rows])
        return model.predict(targets[rows], return_std=True)

    def check(*answers):
        errors = [np.sqrt(np.mean((prediction - truth) ** 2)) for prediction, _ in answers]
        covered = [np.mean(np.abs(prediction - truth) <= 1.96 * sd) for prediction, sd in answers]
        return errors[0] <= errors[1], "RMSE {:.3f}, theirs {:.3f}; coverage {:.1%}, theirs {:.1%}".format(
            *errors, *covered
        )

    rivals = {"GPBoost": lambda: peers.gpboost(coords, values, targets)}
    title = f"Satellite temperatures: fit on {len(coords):,}, predict {len(targets):,}"
    return Workload(title, 5, ours, rivals, check, lambda: ours(slice(None, None, 20)))


def forest(options):
    from sklearn.ensemble import RandomForestRegressor

    rng, (coords, _) = np.random.default_rng(7), samples(200)
    table = pd.DataFrame(10 * coords, columns=["x", "y"])
    table["elevation"], table["warmth"] = rng.normal(200 + 0.03 * table.y, 15), rng.normal(18 - 9e-4 * table.x, 0.5)
    hill = 3 * np.exp(-((table.x - 4000) ** 2 + (table.y - 6000) ** 2) / 1.25e7)
    table["value"] = rng.normal(0.02 * table.elevation - 0.4 * table.warmth + hill, 0.2)
    trees = RandomForestRegressor(400, max_depth=5, min_samples_leaf=5, random_state=0)
    model = kg.RegressionKriging(trees, ["elevation", "warmth"], kg.Kriging("spherical"), residuals="in-sample")

    def check(*answers):
        errors = [np.sqrt(np.mean((predicted - table.value.to_numpy()) ** 2)) for predicted in answers]
        return errors[0] <= 1.03 * errors[1], "RMSE {:.4f}, theirs {:.4f}".format(*errors)

    return Workload(
        "Leave-one-out of a 400-tree forest with kriged residuals, 200 samples",
        1.5,
        lambda: kg.cross_validate(model, table, "value").table["prediction"].to_numpy(),
        {"plain loop": lambda: peers.forest_loop(table, trees)},
        check,
        lambda: model.fit(table, "value").predict(table[:1], return_std=True),
    )


def reading(options):
    import geopandas as gpd

    folder, (coords, values) = tempfile.TemporaryDirectory(), samples(10**6)
    table = pd.DataFrame({"site": np.arange(10**6), "x": coords[:, 0], "y": coords[:, 1], "value": values})
    table.round(3).to_csv(Path(folder.name, "samples.csv"), index=False)

    def plain():
        read = pd.read_csv(Path(folder.name, "samples.csv"))
        gpd.points_from_xy(read.x, read.y)
        return read["value"].to_numpy()

    def ours():
        return kg.read_points(Path(folder.name, "samples.csv"), "value")["value"].to_numpy()

    return Workload("Reading a million-row CSV", 0.5, ours, {"pandas": lambda: peers.timed(plain)})


WORKLOADS = {
    "A": few_samples,
    "B": scattered_targets,
    "C": large_grid,
    "D": neighbourhoods,
    "E": leave_one_out,
    "F": variogram,
    "G": inverse_distance,
    "H": simulation,
    "I": satellite,
    "J": forest,
    "K": reading,
}
