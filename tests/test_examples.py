"""The scripts in examples/, and what they should find."""

import runpy
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rdata
import shapely

import kriglet as kg

EXAMPLES = Path(__file__).parents[1] / "examples"
ANNUAL, METADATA = "summary_annual_AURN_2023.rds", "AURN_metadata.RData"


def script(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def bands(path):
    with rasterio.open(path) as file:
        return file.descriptions


def test_organic_matter_falls_away_from_the_river(tmp_path):
    trend, model, ranking, maps = script("meuse_organic_matter")["run"](tmp_path / "out")
    assert len(model.samples_) == 153
    assert trend.coefficients_.iloc[1] < 0
    assert trend.morans_i_.z > 3
    rmse = ranking.table["rmse"]
    assert rmse["external drift"] < min(rmse["ordinary kriging"], rmse["trend"]) < rmse["mean"]
    assert int(maps.prediction.count()) == 3103
    assert bands(tmp_path / "out" / "om.tif") == ("prediction", "sd", "trend", "residual")


def test_trend_plus_residuals_recovers_the_truth(tmp_path):
    ranking, maps, truth = script("trend_plus_residuals")["run"](tmp_path)
    rmse = ranking.table["rmse"]
    assert rmse["linear + kriging"] < rmse["forest + kriging"] < rmse["ordinary kriging"]
    np.testing.assert_allclose(maps.trend + maps.residual, maps.prediction, rtol=1e-6)
    errors = abs(maps.prediction - truth)
    assert errors.size == 6400
    assert errors.mean() < 0.2 * truth.std()
    assert (errors < 1.96 * maps.sd).mean() > 0.9
    assert bands(tmp_path / "map.tif") == ("prediction", "sd", "trend", "residual", "extrapolated")


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Files laid out like Defra's, for 30 generated stations of which the first seven are not to be used."""
    folder, rng = tmp_path_factory.mktemp("network"), np.random.default_rng(0)
    cells = kg.Grid.from_bounds((-3, 51, 0, 54), 0.1, 4326)
    kg.write_raster(cells.dataset({"density": rng.uniform(0, 70, cells.shape) ** 2}), folder / "density.tif")
    gpd.GeoSeries([shapely.Point(-1.5, 52.5).buffer(1.2)], crs=4326).to_file(folder / "boundary.gpkg")

    codes = np.array([f"S{index:02}" for index in range(30)], object)
    kinds = np.array(
        ["Urban Traffic"] * 3 + ["Urban Industrial"] + ["Urban Background", "Rural Background"] * 13, object
    )
    places = {"latitude": rng.uniform(51.5, 53.5, 30), "longitude": rng.uniform(-2.5, -0.5, 30)}
    sites = pd.DataFrame({"site_id": codes, "location_type": kinds, **places})
    density = kg.extract(sites, {"density": folder / "density.tif"})["density"].to_numpy()
    no2, capture = 4 + 0.2 * np.sqrt(density) + rng.normal(0, 0.5, 30), np.full(30, 0.95)
    no2[:4], no2[4], capture[5] = 60, np.nan, 0.4
    annual = pd.DataFrame({"code": codes, "site": codes, "NO2.mean": no2, "NO2.capture": capture})
    # A site has a row for each parameter, and more if it was closed and opened again.
    metadata = pd.concat([sites.drop(6).assign(parameter=name) for name in ("O3", "NO2", "NO2")], ignore_index=True)

    def plain(table):  # rdata writes only Python's strings
        text = dict.fromkeys(table.select_dtypes(exclude="number"), object)
        return table.astype(text).set_axis(table.columns.astype(object), axis=1)

    rdata.write_rds(folder / ANNUAL, plain(annual))
    rdata.write_rda(folder / METADATA, {"AURN_metadata": plain(metadata)})
    return folder


@pytest.fixture
def server(network, monkeypatch):
    """The address of a local server of the network's files, and the paths that it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=network)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", asked
        httpd.shutdown()


def test_uk_files_are_fetched_once_and_joined(server, tmp_path, capsys):
    (address, asked), read = server, script("uk_no2")["background_stations"]
    first, again = read(2023, tmp_path / "cache", address), read(2023, tmp_path / "cache", address)
    assert asked == [f"/{ANNUAL}", f"/{METADATA}"]
    assert first.index.tolist() == [f"S{index:02}" for index in range(7, 30)]
    assert "the metadata lack them: S06\n" in capsys.readouterr().out
    assert first.crs.to_epsg() == 27700
    assert first.equals(again)


def test_uk_map_takes_the_covariate_and_the_boundary(network, server, tmp_path):
    address, asked = server
    options = {"year": 2023, "folder": network, "base-url": address, "resolution": 5000}
    options |= {"boundary": network / "boundary.gpkg", "covariate": network / "density.tif"}
    ranking, maps = script("uk_no2")["main"]([str(tmp_path), *(f"--{key}={value}" for key, value in options.items())])
    assert not asked
    assert ranking.choice == "trend"  # the stations' departures from it are independent
    assert ranking.table["rmse"]["trend"] < 0.8
    assert float(maps.prediction.notnull().mean()) == pytest.approx(np.pi / 4, abs=0.06)
    assert bands(tmp_path / "no2.tif") == ("prediction", "sd", "p_exceed_10")


def test_uk_map_needs_only_the_stations(network, server, tmp_path):
    arguments = [str(tmp_path), "--year=2023", f"--folder={network}", f"--base-url={server[0]}", "--resolution=10000"]
    ranking, maps = script("uk_no2")["main"](arguments)
    assert ranking.choice == "ordinary kriging"
    assert maps.prediction.notnull().all()
    assert len(gpd.read_file(tmp_path / "stations.gpkg")) == 23
