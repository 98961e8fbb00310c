"""A regression on covariates, plus kriging of what it leaves, on a generated landscape whose truth is known."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import kriglet as kg

GRID = kg.Grid.from_bounds((0, 0, 8000, 8000), resolution=100)
FEATURES = ["height", "wetness"]


def landscape(count=150):
    """Two covariates and the true field on the grid, and `count` noisy samples of it."""

    def field(variogram, seed):
        return kg.simulate(variogram, GRID, 1, random_state=seed).isel(realisation=0, drop=True)

    rasters = {
        "height": 300 + field(kg.Matern(psill=60**2, range=2500), seed=1),
        "wetness": field(kg.Exponential(psill=1, range=800), seed=2),
    }
    unexplained = field(kg.Matern(psill=1, range=4000), seed=3)
    truth = 20 - 0.02 * rasters["height"] + 1.2 * rasters["wetness"] + unexplained

    rng = np.random.default_rng(4)
    places = pd.DataFrame(rng.uniform(0, 8000, (count, 2)), columns=["x", "y"])
    samples = kg.extract(places, rasters | {"value": truth})
    samples["value"] += rng.normal(0, 0.2, count)
    return samples, rasters, truth


def run(out: Path):
    """Compare the methods, and map with the best. Returns the comparison, the maps and the truth."""
    samples, rasters, truth = landscape()
    forest = RandomForestRegressor(60, min_samples_leaf=3, random_state=0)
    models = {
        "ordinary kriging": kg.Kriging("matern"),
        "linear + kriging": kg.RegressionKriging(LinearRegression(), FEATURES, kg.Kriging("matern")),
        "forest + kriging": kg.RegressionKriging(forest, FEATURES, kg.Kriging("matern")),
    }
    ranking = kg.compare(models, samples, "value", cv=5, candidates=list(models))
    model = models[ranking.choice].fit(samples, "value")
    maps = model.predict_grid(GRID, rasters, components=True, extrapolated=True)

    print(ranking, model.summary(), sep="\n\n")
    print(f"RMSE against the true field: {float(np.sqrt(((maps.prediction - truth) ** 2).mean())):.3f}")
    out.mkdir(parents=True, exist_ok=True)
    kg.write_raster(maps, out / "map.tif")
    ranking.table.to_csv(out / "scores.csv")
    return ranking, maps, truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the results")
    run(parser.parse_args().out)
