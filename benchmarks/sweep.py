"""Time every feature, in Python and on the command line, on small and large inputs unlike those of speed.py.

python benchmarks/sweep.py [WORD ...]      # only the rows whose names hold a WORD
"""

import contextlib
import io
import os
import sys
import tempfile
import time
import warnings

for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # as in speed.py
    os.environ.pop(setting, None)

SIDE, CORNER = 50_000, (400_000, 5_000_000)
SIZES = {"small": (300, 200), "large": (30_000, 1000)}


def jobs(count, across):
    import geopandas as gpd
    import numpy as np
    import shapely
    from sklearn.ensemble import RandomForestRegressor

    import kriglet as kg
    from kriglet.cli import main

    rng, (left, bottom) = np.random.default_rng(3), CORNER
    grid = kg.Grid.from_bounds((left, bottom, left + SIDE, bottom + SIDE), SIDE / across, 32631)
    centres = rng.uniform(0.1, 0.9, (40, 2))
    at = np.clip(centres[rng.integers(0, 40, count)] + rng.normal(0, 0.04, (count, 2)), 0.001, 0.999)
    samples = gpd.GeoDataFrame(geometry=gpd.points_from_xy(*(at * SIDE + CORNER).T), crs=32631)
    hills = np.sin(grid.x / 3000) + np.cos(grid.y / 4000)[:, None]
    for name, cells in {"hills": hills, "cover": np.floor(hills * np.sin(grid.x / 900))}.items():
        kg.write_raster(grid.dataset({name: cells}), f"{name}.tif")
    rasters = {"hills": "hills.tif", "cover": kg.Categorical("cover.tif")}
    samples = kg.extract(samples, rasters)
    smooth = sum(np.sin(at @ rng.normal(0, 15, 2) + phase) for phase in range(12)) / 3
    samples["value"] = samples["hills"] + smooth + rng.normal(0, 0.3, count)
    samples["amount"], samples["other"] = np.exp(samples["value"]), smooth + rng.normal(0, 0.2, count)
    samples.to_file("samples.gpkg")
    corners = [(left + SIDE * i / 40, bottom + SIDE * j / 25) for i in range(40) for j in range(25)]
    zones = gpd.GeoSeries([shapely.box(x, y, x + SIDE / 40, y + SIDE / 25) for x, y in corners], crs=32631)
    volume, globe = np.column_stack([at, rng.uniform(0, 0.1, count)]) * SIDE, (at - 0.5) * [360, 160]
    nested = (
        kg.Nugget(0.1) + kg.Spherical(psill=1, range=3000) + kg.Exponential(psill=1, range=2e4, azimuth=30, ratio=0.4)
    )

    def mapped(model, value="value", **options):
        return lambda: model.fit(samples, value).predict_grid(grid, rasters, **options)

    def command(*words):
        shared = ["samples.gpkg", "--value", "amount", "--like", "hills.tif", "--covariate", "hills.tif"]

        def run():
            with contextlib.redirect_stdout(io.StringIO()):
                assert main([words[0], *shared, *words[1:]]) == 0

        return run

    forest = RandomForestRegressor(100, min_samples_leaf=5)
    return {
        "map, all defaults": mapped(kg.Kriging()),
        "map, Matern 1.2": mapped(kg.Kriging(kg.Nugget(0.1) + kg.Matern(psill=2, range=9000, smoothness=1.2))),
        "map, nested anisotropic": mapped(kg.Kriging(nested)),
        "map, log with quantiles": mapped(kg.Kriging(transform="log"), "amount", quantiles=[0.05, 0.95], exceed=[3]),
        "map, normal score": mapped(kg.Kriging(transform="normal-score"), "amount"),
        "map, two raster covariates": mapped(kg.Kriging(trend="hills + cover")),
        "map, blocks": mapped(kg.Kriging(nested), block=True),
        "map, IDW": mapped(kg.IDW()),
        "map, forest": mapped(kg.RegressionKriging(forest, ["hills", "cover"])),
        "map, cokriging": mapped(kg.CoKriging(["other"])),
        "map, 3-D": lambda: (
            kg.Kriging()
            .fit(volume, samples["value"])
            .predict_grid(kg.Grid.from_bounds((0, 0, SIDE, SIDE), SIDE / across), z=2000)
        ),
        "map, whole globe": lambda: (
            kg.Kriging(crs=4326)
            .fit(globe, samples["value"])
            .predict_grid(kg.Grid.from_bounds((-180, -90, 180, 90), 255 / across, 4326))
        ),
        "1,000 zones": lambda: kg.Kriging(nested).fit(samples, "value").predict_zones(zones, grid),
        "10 realisations": lambda: kg.Kriging(nested).fit(samples, "value").simulate(grid, 10, 0),
        "variogram map": lambda: kg.variogram_map(samples, "value"),
        "compare, blocks": lambda: kg.compare(None, samples, "value", kg.BlockKFold()),
        "compare, kNNDM": lambda: kg.compare(None, samples, "value", kg.KNNDM(grid)),
        "kriglet check": command("check"),
        "kriglet variogram": command("variogram", "--out", "variogram.png"),
        "kriglet compare": command("compare"),
        "kriglet map --no-report": command("map", "--no-report", "--out", "map"),
        "kriglet map": command("map", "--out", "map"),
        "kriglet simulate": command("simulate", "--out", "fields.tif"),
        "kriglet suggest": command("suggest"),
    }


def sweep(words):
    warnings.simplefilter("ignore")
    times = {}
    for size, (count, across) in [("warm-up", (80, 40)), *SIZES.items()]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, job in jobs(count, across).items():
                if not words or any(word in name for word in words):
                    start = time.perf_counter()
                    job()
                    times.setdefault(name, {})[size] = time.perf_counter() - start
                    if size == "large":
                        print(f"{name:<28}" + "".join(f"{times[name][each]:8.2f} s" for each in SIZES), flush=True)


if __name__ == "__main__":
    print("; ".join(f"{count:,} clustered samples onto {across**2:,} cells" for count, across in SIZES.values()))
    sweep(sys.argv[1:])
