import hashlib
import html
import json
import re
from pathlib import Path

import geopandas as gpd
import matplotlib
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import kriglet as kg
from kriglet.workflow import report
from kriglet.workflow.mapping import make_map
from kriglet.workflow.options import Recipe
from kriglet.workflow.report import pictures
from kriglet.workflow.report.cells import Cells
from kriglet.workflow.report.tables import name_column
from kriglet.workflow.report.verdict import validation_distances
from kriglet.workflow.report.wording import without_folders


def survey(count=40):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 100, (2, count))
    return pd.DataFrame({"x": x, "y": y, "v": 5 + np.sin(x / 20) + y / 50 + rng.normal(0, 0.1, count)})


def mapped(folder, samples=None, **options):
    """The page, and the result that it describes."""
    if not isinstance(samples, Path):
        (survey() if samples is None else samples).to_csv(folder / "in.csv", index=False)
        samples = folder / "in.csv"
    results, write = [], report.write_report
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report, "write_report", lambda result, path: (results.append(result), write(result, path)))
        make_map(Recipe(samples, **{"value": "v", "resolution": 5, "cv": "3"} | options), folder / "out")
    return (folder / "out" / "report.html").read_text(encoding="utf-8"), results[0]


def text(page, section=None):
    if section:
        page = re.search(f'id="{section}">(.*?)</section>', page, re.S)[1]
    page = re.sub(r"<(script|style).*?</\1>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub("<[^>]*>", "", re.sub("</t[dh]>", " ", page))).split())


@pytest.fixture(scope="module")
def zinc(tmp_path_factory, meuse_folder):
    folder = tmp_path_factory.mktemp("zinc")
    halves = [shapely.box(178000, 329000, 182000, 331500), shapely.box(178000, 331500, 182000, 334000)]
    gpd.GeoDataFrame({"name": ["Lower", "Upper"]}, geometry=halves, crs=28992).to_file(folder / "zones.gpkg")
    return mapped(
        folder,
        meuse_folder / "samples.csv",
        value="zinc",
        crs="28992",
        boundary=meuse_folder / "outline.geojson",
        covariate=(f"dist={meuse_folder / 'dist.tif'}",),
        trend="sqrt(dist)",
        method="kriging",
        variogram="spherical",
        transform="log",
        resolution=80,
        exceed=(500,),
        quantile=(0.9,),
        components=True,
        zones=folder / "zones.gpkg",
    )


def test_the_verdict_comes_first_and_has_the_scores(zinc):
    page, result = zinc
    rmse, verdict = result.comparison.table["rmse"], text(page, "verdict")
    assert page.index('id="map"') < page.index('id="verdict"') < page.index('id="model"')
    assert "kriging with external drift on sqrt(dist)" in verdict
    assert f"{rmse['kriging']:.0f} typical error" in verdict
    assert f"{1 - rmse['kriging'] / rmse['mean']:.0%} less error" in verdict
    for part in (
        result.comparison.verdict,
        "Far from samples",
        "Where the sd is high",
        "Beyond the sampled covariates",
    ):
        assert part in verdict


def test_all_the_evidence_is_there(zinc):
    page, result = zinc
    assert page.count("<img ") == 15
    assert f"sqrt(dist) {result.model.coefficients_['sqrt(dist)']:.5g}" in text(page, "model")
    assert f"Upper {result.zones['prediction'][1]:,.0f}" in text(page, "zones")
    worst = result.comparison.worst(1)
    assert f"interval {worst.index[0]} {worst['x'].iloc[0]:.0f}" in text(page, "errors")
    assert result.summary["notices"]
    assert all(notice in text(page, "notices") for notice in result.summary["notices"])


def test_the_methods_are_those_of_the_fitted_model(zinc):
    page, result = zinc
    structure, methods = result.model.variogram_.structures[0], text(page, "methods")
    assert f"a spherical structure (partial sill {structure.psill:.3g}, practical range" in methods
    for part in (
        "155 samples",
        "cells of 80 m",
        "log transform",
        "3-fold, refitting",
        "Each prediction used all samples",
    ):
        assert part in methods
    assert "was chosen on these scores" not in methods


def test_inputs_are_named_with_hashes_and_without_folders(zinc, meuse_folder):
    page, result = zinc
    digest = hashlib.sha256((meuse_folder / "dist.tif").read_bytes()).hexdigest()
    assert f"dist.tif SHA-256 {digest}" in text(page.replace("</dt>", " "), "inputs")
    assert f"kriglet {kg.__version__}" in text(page, "inputs")
    assert not any(str(file.parent) in page for file in result.digests)


def test_the_page_is_small_and_refers_to_nothing_outside(zinc):
    page, _ = zinc
    assert len(page) < 1e6
    assert "default-src 'none'" in page
    assert all(target.startswith(("data:", "#")) for target in re.findall('(?:src|href)="([^"]*)', page))


def test_idw_claims_no_uncertainty_and_repeats_byte_for_byte(tmp_path):
    page, _ = mapped(tmp_path, method="idw", power=2, radius=15)
    assert "inverse distance weighting with a power of 2" in text(page, "methods")
    assert "all samples within 15 units" in text(page, "methods")
    assert "Empty cells. There is no prediction in" in text(page, "verdict")
    assert "95% interval" not in text(page)
    assert list(json.loads(re.search('id="cell-values">(.*?)</script>', page)[1])["bands"]) == ["prediction"]
    with matplotlib.rc_context({"font.size": 20, "figure.facecolor": "black"}):
        assert mapped(tmp_path, method="idw", power=2, radius=15)[0] == page


def test_a_forest_is_described_as_one(tmp_path, meuse_folder):
    options = {"crs": "28992", "resolution": 200, "covariate": (f"dist={meuse_folder / 'dist.tif'}",), "cv": "2"}
    page, _ = mapped(
        tmp_path, meuse_folder / "samples.csv", value="zinc", method="forest", variogram="exponential", **options
    )
    assert "a random forest on dist" in text(page, "verdict")
    assert "out-of-bag residuals were interpolated by ordinary kriging" in text(page, "methods")


def test_a_map_without_validation_says_so(tmp_path):
    page, result = mapped(tmp_path, survey(2), method="idw")
    assert result.comparison is None
    assert "This map was not validated" in text(page, "verdict")
    assert "RMSE" not in text(page)


def test_constant_values(tmp_path):
    page, _ = mapped(tmp_path, survey().assign(v=7.0), method="kriging")
    assert "did not vary, so no variogram was fitted" in text(page, "methods")
    assert "Largest errors" not in page
    assert not re.search(r"\b(nan|inf)\b", text(page))


def test_a_level_beyond_the_samples(tmp_path):
    samples = survey().assign(depth=np.linspace(0, 10, 40))
    page, _ = mapped(tmp_path, samples, z="depth", level=12, method="kriging", variogram="exponential")
    assert "Map of v at level 12" in text(page)
    assert "the samples lie from 0 to 10" in text(page, "verdict")


def test_a_trend_in_degrees_with_thinned_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "_SAMPLES_AT_MOST", 30)
    samples = survey().assign(x=lambda table: table.x / 50, y=lambda table: 50 + table.y / 50)
    options = {"crs": "4326", "to_crs": "4326", "resolution": 0.1, "cv": "auto"}
    page, result = mapped(tmp_path, samples, method="trend", degree=1, **options)
    assert "cells of 0.1°" in text(page, "methods")
    assert "least squares regression on a polynomial of degree 1" in text(page, "methods")
    assert "variogram" not in text(page, "methods")
    assert re.search(r"Half of the map is within [\d.]+ km", text(page, "verdict"))
    assert "a random 30 of the 40 samples" in text(page)
    assert validation_distances(result).scheme == result.comparison.scheme


@pytest.mark.parametrize("cog", [False, True])
def test_a_large_raster_is_thinned_to_true_cells(tmp_path, cog):
    grid = kg.Grid.from_bounds((0, 0, 3100, 301), resolution=1)
    values = np.random.default_rng(0).random(grid.shape, np.float32)
    kg.write_raster(grid.dataset({"prediction": values}), tmp_path / "map.tif", cog=cog)
    cells = Cells.read(tmp_path / "map.tif", grid, grid.size)
    assert (cells.step, cells.grid.shape) == (3, (101, 1034))
    with rasterio.open(tmp_path / "map.tif") as raster:
        rows = [raster.index(0.5, y)[0] for y in cells.y]
    np.testing.assert_array_equal(cells.bands["prediction"], values[np.ix_(rows, cells.x.astype(int))])
    assert np.abs(cells.x - cells.grid.x).max() < 1.5
    assert np.abs(cells.y - cells.grid.y).max() < 1.5


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"site_type": ["a", "a"], "well_id": [7, 8]}, "well_id"),
        ({"soil": ["clay", "clay"], "Ort": ["Ulm", "Jena"]}, "Ort"),
        ({"id": [1, 2], "station": ["Ayr", "Ayr"]}, "station"),
        ({"soil": ["clay", "clay"], "lead": [3, 4]}, None),
    ],
)
def test_the_column_that_names_the_samples(columns, expected):
    assert name_column(pd.DataFrame(columns)) == expected


@pytest.mark.parametrize("spelled", ["/home/Ann Lee/a.csv", "../../Ann Lee/a.csv", r"C:\Users\ann\a.csv", "a.csv"])
def test_notices_lose_their_folders(spelled):
    assert without_folders(f"In '{spelled}': mg/kg", [Path("/home/Ann Lee/a.csv")]) == "In 'a.csv': mg/kg"
