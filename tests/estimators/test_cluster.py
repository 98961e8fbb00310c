"""Maps on Dask workers, which run on this machine's loopback address."""

import os
import signal

import numpy as np
import pytest
import rasterio
from oracles import MEUSE_FOLDER, MEUSE_MODEL, meuse

import kriglet as kg
from kriglet.cli import main

distributed = pytest.importorskip("distributed")
RASTERS = {"dist": MEUSE_FOLDER / "dist.tif"}
GRID = kg.Grid.from_boundary(MEUSE_FOLDER / "outline.geojson", 5)


@pytest.fixture(scope="module")
def model():
    fitted = kg.Kriging(MEUSE_MODEL, "sqrt(dist)").fit(meuse(), "log_zinc")
    fitted.predict(meuse(), return_std=True)  # compiled once, here, rather than by every worker
    return fitted


@pytest.fixture(scope="module")
def client(model):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, silence_logs=60) as cluster, distributed.Client(cluster) as connected:
        yield connected


def bands(path):
    with rasterio.open(path) as raster:
        return raster.read()


def test_a_lazy_map_holds_the_model_once_and_computes_nothing_early(model, client):
    lazy = model.predict_grid(GRID, RASTERS, exceed=[6], chunks=256)
    assert lazy.prediction.chunks[0][:2] == (256, 256)
    assert sum(str(key).startswith("MapJob") for key in lazy.__dask_graph__()) == 1
    expected = model.predict_grid(GRID, RASTERS, exceed=[6])
    for name, values in lazy.compute().items():
        np.testing.assert_array_equal(values, expected[name])


def test_the_command_line_on_a_running_cluster(client, tmp_path):
    command = [
        "map",
        f"{MEUSE_FOLDER}/samples.csv",
        "--value",
        "zinc",
        "--crs",
        "28992",
        "--method",
        "idw",
        "--no-report",
    ]
    assert main([*command, "--out", f"{tmp_path}/local"]) == 0
    before = client.cluster.scheduler.n_tasks
    assert main([*command, "--out", f"{tmp_path}/remote", "--scheduler", client.scheduler.address]) == 0
    assert client.cluster.scheduler.n_tasks > before
    np.testing.assert_array_equal(bands(tmp_path / "remote" / "map.tif"), bands(tmp_path / "local" / "map.tif"))


def test_a_worker_killed_midway_changes_nothing(model, client, tmp_path):
    workers = list(client.run(os.getpid).values())

    def kill_one(done, total):
        if done == total // 3:
            os.kill(workers.pop(), signal.SIGTERM)

    counts = model.write_grid(tmp_path / "remote.tif", GRID, RASTERS, client=client, progress=kill_one)
    assert len(workers) == 1
    assert counts == model.write_grid(tmp_path / "local.tif", GRID, RASTERS)
    np.testing.assert_array_equal(bands(tmp_path / "remote.tif"), bands(tmp_path / "local.tif"))
