"""Draw the manual's pictures again: python docs/pictures/make.py"""

import runpy
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.figure import Figure
from PIL import Image

import kriglet as kg

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
MEUSE = EXAMPLES / "meuse"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["run"]


def panels(count, width, height):
    return Figure(figsize=(width, height), layout="constrained").subplots(1, count)


def save(axes, name):
    path = HERE / f"{name}.png"
    axes[0].figure.savefig(path, dpi=100, bbox_inches="tight")
    # A palette makes the file a third of the size.
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def zinc():
    samples = kg.read_points(MEUSE / "samples.csv", value="zinc", crs=28992)
    grid = kg.Grid.from_boundary(MEUSE / "outline.geojson", resolution=40)
    maps = kg.Kriging(trend="sqrt(dist)").fit(samples, "zinc").predict_grid(grid, {"dist": MEUSE / "dist.tif"})
    axes, look = panels(2, 10.5, 4.8), {"boundary": grid, "samples": samples, "name": "zinc", "unit": "mg/kg"}
    kg.plot.prediction(maps, ax=axes[0], **look)
    kg.plot.sd(maps, ax=axes[1], **look)
    save(axes, "meuse-zinc")


def organic_matter(scratch):
    _, model, _, maps = example("meuse_organic_matter")(scratch)
    axes, look = panels(3, 12, 3.9), {"boundary": MEUSE / "outline.geojson", "name": "organic matter", "unit": "%"}
    kg.plot.variogram(model, ax=axes[0])
    kg.plot.prediction(maps, ax=axes[1], **look)
    kg.plot.sd(maps, samples=model, ax=axes[2], **look)
    save(axes, "meuse-organic-matter")


def trend_plus_residuals(scratch):
    _, maps, _ = example("trend_plus_residuals")(scratch)
    axes = panels(3, 12, 3.5)
    kg.plot.components(maps, axes=axes, scale_bar=False)
    save(axes, "trend-plus-residuals")


def generated_stations(scratch):
    """The UK script on an invented island, since the real stations are not in the repository."""
    rng, angles = np.random.default_rng(1), np.linspace(0, 2 * np.pi, 200)
    radii = 1 + 0.15 * np.sin(3 * angles) + 0.08 * np.cos(7 * angles)
    island = shapely.Polygon(
        np.column_stack([400e3 + 150e3 * radii * np.cos(angles), 350e3 + 230e3 * radii * np.sin(angles)])
    )
    boundary = gpd.GeoDataFrame(geometry=[island], crs=27700)
    cells = kg.Grid.from_bounds(island.buffer(10e3).bounds, 4000, 27700)
    density = 200 * np.exp(kg.simulate(kg.Matern(psill=1.3, range=70e3), cells, 1, random_state=2)[0])
    points = boundary.sample_points(75, rng=rng).explode(ignore_index=True)
    stations = kg.extract(gpd.GeoDataFrame(geometry=points), {"density": density})
    regional = 3 * np.cos(stations.geometry.y / 120e3)
    stations["no2"] = 7 + 0.3 * np.sqrt(stations["density"]) + regional + rng.normal(0, 0.8, len(stations))
    ranking, maps = example("uk_no2")(stations, scratch, boundary, density, resolution=4000)
    axes, look = panels(3, 12.5, 3.9), {"boundary": boundary, "name": "NO₂", "unit": "µg/m³"}
    kg.plot.prediction(maps, samples=stations, title="Prediction (generated data)", ax=axes[0], **look)
    kg.plot.exceedance(maps, 10, ax=axes[1], **look)
    kg.plot.comparison(ranking, unit="µg/m³", ax=axes[2])
    save(axes, "generated-stations")


if __name__ == "__main__":
    zinc()
    with tempfile.TemporaryDirectory() as folder:
        for draw in (organic_matter, trend_plus_residuals, generated_stations):
            draw(Path(folder))
