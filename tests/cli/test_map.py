import json
import shutil
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
from oracles import MEUSE_FOLDER, field, meuse

import kriglet as kg
from kriglet.cli import main

SAMPLES, OUTLINE, DIST = (str(MEUSE_FOLDER / name) for name in ("samples.csv", "outline.geojson", "dist.tif"))
QUICK = ["--value", "zinc", "--crs", "28992", "--resolution", "80", "--cv", "5", "--no-report"]
SPHERICAL = [*QUICK, "--method", "kriging", "--variogram", "spherical"]


def make(out, *arguments, samples=SAMPLES):
    assert main(["map", str(samples), *map(str, arguments), "--out", str(out)]) == 0
    return json.loads((out / "summary.json").read_text())


def bands(out):
    with rasterio.open(out / "map.tif") as raster:
        return dict(zip(raster.descriptions, raster.read(), strict=True))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    out = tmp_path_factory.mktemp("earlier") / "zinc"
    make(out, *SPHERICAL, "--boundary", OUTLINE, "--exceed", 500, "--quantile", 0.9)
    return out


def test_the_map_is_the_librarys_and_lies_in_the_right_place(earlier):
    grid = kg.Grid.from_boundary(OUTLINE, 80)
    expected = kg.Kriging("spherical").fit(meuse(), "zinc").predict_grid(grid, quantiles=[0.9], exceed=[500])
    found = rioxarray.open_rasterio(earlier / "map.tif", band_as_variable=True)
    assert found.rio.crs.to_epsg() == 28992
    assert [band.long_name for band in found.values()] == ["prediction", "sd", "q0.9", "p_exceed_500"]
    for band in found.values():
        np.testing.assert_allclose(band.sel(x=grid.x, y=grid.y), expected[band.long_name], rtol=1e-6, atol=1e-30)


def test_the_summary_and_the_validation_table(earlier):
    summary, table = json.loads((earlier / "summary.json").read_text()), pd.read_csv(earlier / "cv.csv")
    assert (
        summary["files"]
        == sorted(contents(earlier))
        == ["cv.csv", "map.tif", "model.kriglet", "recipe.toml", "summary.json"]
    )
    assert (summary["samples_used"], summary["samples_dropped"], summary["unit"]) == (155, 0, "metre")
    assert summary["cells"]["filled"] == np.isfinite(bands(earlier)["prediction"]).sum()
    expected = kg.cross_validate(kg.Kriging("spherical"), meuse(), "zinc", cv=5).table
    np.testing.assert_allclose(table["prediction"], expected["prediction"])
    assert {"prediction_mean", "prediction_idw"} < set(table)


def test_the_printed_account(tmp_path, capsys):
    make(tmp_path, *SPHERICAL[2:], "--value", "om", "--where", "soil != 3")
    printed = capsys.readouterr().out
    for words in (
        "141 of 'om' used, 2 dropped, 12 left out",
        "EPSG:28992",
        "metre",
        "Spherical(",
        "5-fold",
        "idw",
        "mean",
        "map.tif",
    ):
        assert words in printed


def test_auto_picks_a_method_that_uses_the_covariate(tmp_path, capsys):
    summary = make(tmp_path, *QUICK, "--covariate", f"dist={DIST}", "--trend", "sqrt(dist)", "--components", "--json")
    assert json.loads(capsys.readouterr().out) == summary
    assert summary["method"] in ("kriging", "forest") and summary["cells"]["empty_because"].keys() == {
        "'dist' is missing"
    }
    layers = bands(tmp_path)
    assert list(layers) == ["prediction", "sd", "trend", "residual", "extrapolated"]
    assert np.nansum(layers["extrapolated"]) == summary["cells"]["extrapolated"] > 0


@pytest.mark.parametrize(("method", "names"), [("idw", ["prediction"]), ("trend", None), ("forest", None)])
def test_each_method_and_its_saved_model(tmp_path, method, names):
    layers = [] if names else ["--covariate", DIST, "--categorical", f"soil={MEUSE_FOLDER / 'soil.tif'}"]
    assert make(tmp_path, *QUICK, "--method", method, *layers)["method"] == method
    assert list(bands(tmp_path)) == (names or ["prediction", "sd", "extrapolated"])
    again = tmp_path / "again"
    again.mkdir()
    assert main(["predict", str(tmp_path), "--like", f"{tmp_path}/map.tif", *layers, "--out", f"{again}/map.tif"]) == 0
    np.testing.assert_equal(bands(again), bands(tmp_path))


@pytest.mark.parametrize(
    ("centre", "span", "crs"), [((10, 60), 1, "EPSG:32632"), ((180, -20), 30, "Azimuthal"), ((0, 0), 170, "8857")]
)
def test_longitude_and_latitude_get_a_fitting_projection(tmp_path, centre, span, crs):
    coords, values = field(60, noise=0.01)
    lon, lat = (centre + (coords / 50 - 1) * [span, span / 2.2]).T
    table = pd.DataFrame({"lon": (lon + 180) % 360 - 180, "lat": lat, "value": values})
    table.to_csv(tmp_path / "in.csv", index=False)
    summary = make(tmp_path / "out", "--value", "value", "--method", "idw", "--no-report", samples=tmp_path / "in.csv")
    assert crs in summary["crs"]
    found = kg.extract(table, {"mapped": tmp_path / "out" / "map.tif"})
    assert np.abs(found["mapped"] - found["value"]).median() < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--value", "zink"], "Did you mean 'zinc'"),
        ([], "Name the column to map with --value"),
        (["--value", "zinc", "--crs", "4326"], "out of range"),
        (["--value", "zinc", "--crs", "27700", "--boundary", OUTLINE], "far outside the map"),
        (["--value", "zinc", "--crs", "28992", "--x", "y", "--y", "x", "--boundary", OUTLINE], "swapped"),
        (["--value", "zinc", "--to-crs", "4326"], "Name it with --crs"),
        (["--value", "zinc", "--resolution", "0.001"], "cells"),
        (["--value", "zinc", "--resolution", "fine"], "--resolution"),
        (["--value", "zinc", "--where", "__import__('os')"], "__import__"),
        (["--value", "zinc", "--where", "zinc > 1800", "--method", "kriging"], "one location"),
        (["--value", "zinc", "--where", "zinc > 1600", "--method", "kriging"], "too few samples"),
        (["--value", "zinc", "--variogram", "sperical"], "Did you mean 'spherical'"),
        (["--value", "zinc", "--trend", "elev"], "--covariate elev=RASTER"),
        (["--value", "zinc", "--covariate", "a=nowhere.tif"], "nowhere.tif"),
        (["--value", "zinc", "--method", "forest"], "needs covariates"),
        (["--value", "zinc", "--method", "idw", "--exceed", "5"], "no uncertainty"),
        (["--value", "zinc", "--method", "trend", "--degree", "1", "--transform", "log"], "no use for --transform"),
        (["--value", "zinc", "--method", "kriging", "--power", "3"], "no use for --power"),
        (["--value", "zinc", "--quantile", "95"], "0.95, not 95"),
        (["--value", "zinc", "--cv", "often"], "--cv is auto"),
        (["--value", "zinc", "--method", "idw", "--z", "elev"], "--level"),
    ],
)
def test_a_refusal_is_one_message_and_leaves_earlier_results(earlier, capsys, arguments, message):
    before = contents(earlier)
    assert main(["map", SAMPLES, *arguments, "--no-report", "--out", str(earlier)]) == 2
    printed = capsys.readouterr()
    lines = [line for line in printed.err.splitlines() if "compiling" not in line]
    assert len(lines) == 1 and message in lines[0] and not printed.out
    assert contents(earlier) == before


@pytest.mark.parametrize(
    ("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 2)]
)
def test_a_failure_at_the_last_step_leaves_earlier_results(earlier, monkeypatch, failure, status):
    def fail(document):
        raise failure

    before = contents(earlier)
    monkeypatch.setattr("kriglet.workflow.mapping.as_json", fail)
    assert main(["map", SAMPLES, *QUICK, "--method", "idw", "--out", str(earlier)]) == status
    assert contents(earlier) == before


def test_only_kriglets_own_files_are_replaced(tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    make(tmp_path, *QUICK, "--method", "idw", "--netcdf")
    assert rioxarray.open_rasterio(tmp_path / "map.nc").rio.crs.to_epsg() == 28992
    make(tmp_path, *QUICK, "--method", "idw")
    assert not (tmp_path / "map.nc").exists()
    assert main(["map", SAMPLES, *QUICK[:-1], "--out", str(tmp_path)]) == 2
    assert "already holds report.html" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_recipe_repeats_the_map_from_anywhere_and_notices_changes(tmp_path, monkeypatch):
    shutil.copytree(MEUSE_FOLDER, tmp_path / "project" / "data")
    monkeypatch.chdir(tmp_path / "project")
    arguments = [
        *SPHERICAL,
        "--covariate",
        "dist=data/dist.tif",
        "--boundary",
        "data/outline.geojson",
        "--exceed",
        "500",
    ]
    make(tmp_path / "project" / "out", *arguments, samples="data/samples.csv")
    monkeypatch.chdir(tmp_path)
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    before = contents(moved / "out")
    assert main(["run", "moved/out/recipe.toml"]) == 0
    assert contents(moved / "out") == before
    with (moved / "data" / "samples.csv").open("a") as file:
        file.write("\n")
    assert main(["run", "moved/out", "--out", "second"]) == 0
    assert "samples.csv has changed" in json.loads((tmp_path / "second" / "summary.json").read_text())["notices"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "newer kriglet"),
        ("samples: a.csv", "not a recipe in TOML"),
        ("[map]\nsamples = 'a.csv'\nresolutoin = 3", "Did you mean 'resolution'"),
        ("[map]\nsamples = 'a.csv'\nresolution = 'fine'", "resolution must be a number"),
        ("[map]\nsamples = 'a.csv'\nmethod = 'magic'", "one of auto"),
    ],
)
def test_a_damaged_recipe(tmp_path, capsys, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    assert main(["run", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


def test_a_model_can_be_given_as_it_prints(earlier, tmp_path):
    printed = json.loads((earlier / "summary.json").read_text())["model"]["variogram"]
    make(tmp_path, *QUICK[:-1], "--boundary", OUTLINE, "--variogram", printed, "--unit", "mg/kg")
    np.testing.assert_array_equal(bands(tmp_path)["sd"], bands(earlier)["sd"])
    assert "Map of zinc (mg/kg)" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_recipe_run_where_it_lies_is_left_as_it_is(tmp_path):
    text = f"# my notes\n[map]\nsamples = '{SAMPLES}'\nvalue = 'zinc'\ncrs = 28992\nmethod = 'idw'\nreport = false\n"
    (tmp_path / "recipe.toml").write_text(text)
    (tmp_path / "map.tif.ovr").touch()
    for _ in range(2):
        assert main(["run", str(tmp_path)]) == 0
    assert (tmp_path / "recipe.toml").read_text() == text
    assert not (tmp_path / "map.tif.ovr").exists()  # overviews of the first map would be shown for the second


@pytest.mark.parametrize("method", ["auto", "kriging", "idw"])
def test_a_small_radius_gives_counted_empty_cells(tmp_path, method):
    summary = make(tmp_path, *QUICK, "--method", method, "--radius", 90)
    assert summary["cells"]["empty"] == np.isnan(bands(tmp_path)["prediction"]).sum() > 0


def test_kilometres_taken_for_metres_are_refused(tmp_path, capsys):
    table = pd.read_csv(SAMPLES)
    table.assign(x=(table.x - 178_000) / 1000 + 178_000, y=(table.y - 329_000) / 1000 + 329_000).to_csv(
        tmp_path / "km.csv"
    )
    assert main(["map", f"{tmp_path}/km.csv", *QUICK, "--boundary", OUTLINE, "--out", f"{tmp_path}/out"]) == 2
    assert "far outside the map" in capsys.readouterr().err


def test_a_map_in_degrees_crosses_the_antimeridian(tmp_path):
    coords, values = field(30)
    table = pd.DataFrame({"lon": (coords[:, 0] / 10 + 355) % 360 - 180, "lat": coords[:, 1] / 10, "v": values})
    table.to_csv(tmp_path / "in.csv")
    options = ["--value", "v", "--method", "idw", "--no-report", "--to-crs", 4326, "--resolution", 0.5]
    left, _, right, _ = make(tmp_path / "out", *options, samples=tmp_path / "in.csv")["bounds"]
    assert 174 < left < 176 and 184 < right < 186


def test_the_forest_keeps_skewed_amounts_positive(tmp_path):
    make(tmp_path, *QUICK, "--boundary", OUTLINE, "--covariate", DIST, "--method", "forest", "--quantile", 0.05)
    assert np.nanmin(bands(tmp_path)["q0.05"]) >= 0


def test_zones(tmp_path):
    fields = gpd.GeoDataFrame({"name": ["=north"]}, geometry=[shapely.box(180500, 332000, 181000, 332800)], crs=28992)
    fields.to_file(tmp_path / "fields.gpkg")
    make(tmp_path / "out", *SPHERICAL, "--boundary", OUTLINE, "--zones", tmp_path / "fields.gpkg", "--exceed", 400)
    model = kg.load(tmp_path / "out" / "model.kriglet")
    expected = model.predict_zones(fields, kg.Grid.from_boundary(OUTLINE, 80), exceed=[400])
    columns = ["prediction", "sd", "p_exceed_400"]
    np.testing.assert_allclose(gpd.read_file(tmp_path / "out" / "zones.gpkg")[columns], expected[columns])
    assert pd.read_csv(tmp_path / "out" / "zones.csv")["name"].item() == "'=north"


def test_other_spellings_of_the_file_give_the_same_map(earlier, tmp_path):
    table = pd.read_csv(SAMPLES).rename(columns=str.upper)
    text = "Bodemmonsters Maas, één ronde\n\n" + table.to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "dutch.csv").write_text(text, encoding="cp1252")
    table.to_excel(tmp_path / "book.xlsx", startrow=2, index=False)
    for name in ("dutch.csv", "book.xlsx"):
        make(tmp_path / "out", *SPHERICAL, "--boundary", OUTLINE, samples=tmp_path / name)
        np.testing.assert_array_equal(bands(tmp_path / "out")["prediction"], bands(earlier)["prediction"])


def test_the_uk_map_accounts_for_lost_stations_and_empty_cells(shared_data, tmp_path):
    uk = shared_data / "uk"
    summary = make(
        tmp_path,
        *[
            "--value",
            "no2",
            "--where",
            "location_type.endswith('Background')",
            "--boundary",
            uk / "uk_outline_ne50m.geojson",
        ],
        *["--to-crs", 27700, "--resolution", 2000, "--covariate", f"people={uk / 'uk_population_2021_1km.tif'}"],
        *["--method", "trend", "--no-report"],
        samples=uk / "aurn_no2_2024.csv",
    )
    assert (summary["samples_used"], summary["samples_dropped"], summary["rows_excluded"]) == (73, 2, 71)
    assert summary["cells"]["filled"] + summary["cells"]["empty"] == 60_166 and summary["cells"]["empty"] > 0


@pytest.mark.parametrize("code", ["import kriglet", "from kriglet.cli import main; main(['map', '--help'])"])
def test_starting_loads_nothing_heavy(code):
    check = "import sys; sys.exit(' '.join({'numpy', 'numba', 'pandas', 'sklearn'} & set(sys.modules)) or None)"
    done = subprocess.run([sys.executable, "-c", f"{code}; {check}"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
