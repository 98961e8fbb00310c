import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from oracles import MEUSE_FOLDER, MEUSE_MODEL, meuse

import kriglet as kg
from kriglet.cli import main

SAMPLES, OUTLINE = MEUSE_FOLDER / "samples.csv", MEUSE_FOLDER / "outline.geojson"
ZINC = [SAMPLES, "--value", "zinc", "--crs", 28992, "--boundary", OUTLINE, "--resolution", 100]
GRID = kg.Grid.from_boundary(OUTLINE, 100)


@pytest.fixture
def run(capsys):
    """Runs a command for people and then for programs, and returns its JSON."""

    def run(*arguments):
        assert main(list(map(str, arguments))) == 0
        assert capsys.readouterr().out.strip()
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_check(run, tmp_path):
    table = pd.read_csv(SAMPLES)
    table.loc[3, "zinc"], table.loc[5, "zinc"], table.loc[9, ["x", "y"]] = 765_432, np.nan, table.loc[8, ["x", "y"]]
    table.loc[20, "x"] -= 2000
    table.to_csv(tmp_path / "in.csv", sep=";", decimal=",", index=False)
    found = run("check", tmp_path / "in.csv", *ZINC[1:], "--covariate", MEUSE_FOLDER / "dist.tif")
    assert (found["file"]["separator"], found["samples_used"], found["samples_dropped"]) == (";", 154, 1)
    assert (found["repeated_locations"], found["values"]["outlier_rows"], found["gaps"]["om"]) == (1, [5], 2)
    assert found["covariates"]["dist"]["samples"] == 153
    assert any("1 sample outside the boundary" in notice for notice in found["notices"])


def test_check_needs_no_value_and_keeps_control_characters_off_the_terminal(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("x,y,a\x9b2Jb\n0,0,1\n3,4,2\n", encoding="utf-8")
    assert main(["check", str(tmp_path / "in.csv"), "--encoding", "utf-8"]) == 0
    printed = capsys.readouterr().out
    assert "min 5, median 5" in printed and "\x9b" not in printed


def test_variogram(run, tmp_path):
    found = run("variogram", *ZINC, "--transform", "none", "--out", tmp_path / "bins.csv", "--out", tmp_path / "v.png")
    expected = kg.empirical_variogram(meuse(), "zinc")
    np.testing.assert_allclose([row["gamma"] for row in found["bins"]], expected.gamma)
    assert pd.read_csv(tmp_path / "bins.csv")["pairs"].tolist() == expected.pairs.tolist()
    assert (tmp_path / "v.png").read_bytes().startswith(b"\x89PNG")
    assert {row["azimuth"] for row in run("variogram", *ZINC, "--directions", 2)["bins"]} == {0, 90}


@pytest.mark.parametrize("scheme", ["4", "block:800", "knndm"])
def test_compare(run, tmp_path, scheme):
    run("compare", *ZINC, "--cv", scheme, "--out", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="model")
    cv = {"4": 4, "block:800": kg.BlockKFold(800), "knndm": kg.KNNDM(GRID)}[scheme]
    assert sorted(scores.index) == ["idw", "kriging", "mean"]
    assert scores.rmse["mean"] == pytest.approx(kg.cross_validate(kg.Trend(), meuse(), "zinc", cv).scores["rmse"])


def test_compare_on_a_test_set(run, tmp_path):
    table = pd.read_csv(SAMPLES)
    table[::2].to_csv(tmp_path / "train.csv", index=False)
    table[1::2].to_csv(tmp_path / "test.csv", index=False)
    run("compare", tmp_path / "train.csv", *ZINC[1:], "--test", tmp_path / "test.csv", "--out", tmp_path / "scores.csv")
    errors = table.zinc[1::2] - table.zinc[::2].mean()
    assert pd.read_csv(tmp_path / "scores.csv", index_col="model").mae["mean"] == pytest.approx(errors.abs().mean())


def test_predict_at_points_in_another_crs(run, tmp_path):
    model = kg.Kriging(MEUSE_MODEL, "dist").fit(meuse()[:100], "log_zinc")
    model.save(tmp_path / "model.kriglet")
    targets = meuse()[100:].to_crs(4326)
    pd.DataFrame({"lon": targets.geometry.x, "lat": targets.geometry.y, "dist": targets["dist"], "sd": 0}).to_csv(
        tmp_path / "points.csv", index=False
    )
    run("predict", tmp_path, "--points", tmp_path / "points.csv", "--exceed", 6, "--out", tmp_path / "found.csv")
    expected, found = model.predict_points(meuse()[100:], exceed=[6]), pd.read_csv(tmp_path / "found.csv")
    columns = ["prediction", "sd", "p_exceed_6"]
    np.testing.assert_allclose(found[columns], expected[columns], atol=1e-4)
    assert (found["sd_given"] == 0).all()


def test_predict_refuses_points_in_the_wrong_system(tmp_path, capsys):
    kg.IDW().fit(meuse(), "zinc").save(tmp_path / "model.kriglet")
    (tmp_path / "degrees.csv").write_text("x,y\n5.75,50.99\n")
    assert main(["predict", str(tmp_path), "--points", f"{tmp_path}/degrees.csv", "--out", f"{tmp_path}/out.csv"]) == 2
    assert "far outside" in capsys.readouterr().err
    assert main(["check", f"{tmp_path}/degrees.csv", "--resolution", "1"]) == 0
    assert "may be degrees" in capsys.readouterr().out


def test_an_output_never_replaces_an_input(tmp_path, capsys):
    copy = tmp_path / "samples.csv"
    copy.write_bytes(SAMPLES.read_bytes())
    assert main(["suggest", str(copy), "--value", "zinc", "--out", str(copy)]) == 2
    assert "is an input" in capsys.readouterr().err and copy.read_bytes() == SAMPLES.read_bytes()


def test_simulate(run, tmp_path):
    run("simulate", *ZINC, "-n", 3, "--seed", 5, "--out", tmp_path / "fields.tif")
    with rasterio.open(tmp_path / "fields.tif") as raster:
        np.testing.assert_allclose(raster.read(), kg.Kriging().fit(meuse(), "zinc").simulate(GRID, 3, 5), rtol=1e-6)


def test_suggest(run, tmp_path):
    found = run("suggest", *ZINC, "-n", 4, "--out", tmp_path / "sites.csv")
    expected = kg.suggest(kg.Kriging().fit(meuse(), "zinc"), GRID, 4)
    assert (
        [site["x"] for site in found["sites"]]
        == pd.read_csv(tmp_path / "sites.csv").x.tolist()
        == list(expected.geometry.x)
    )
