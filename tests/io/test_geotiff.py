import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401
import xarray as xr

from kriglet.errors import KrigletError, KrigletWarning, collect_notices
from kriglet.io.geotiff import GeoTiffWriter, write_raster
from kriglet.spatial.grid import Grid

GRID = Grid.from_bounds((4, 50, 5.2, 51.08), 0.004, 4326)
VALUES = np.random.default_rng(0).uniform(0.001, 0.002, GRID.shape)
VALUES[0, 1] = np.nan


@pytest.mark.parametrize("cog", [False, True])
def test_a_map_survives_writing(tmp_path, cog):
    (tmp_path / "map.tif.aux.xml").write_text("<PAMDataset><SRS>EPSG:3857</SRS></PAMDataset>")
    maps = GRID.dataset({"flag": VALUES > 0.0015, "sd": VALUES / 2, "prediction": VALUES})
    write_raster(maps, tmp_path / "map.tif", cog=cog)
    assert [path.name for path in tmp_path.iterdir()] == ["map.tif"]
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.descriptions == ("prediction", "sd", "flag")
        assert (file.crs.to_epsg(), file.transform, file.block_shapes[0]) == (4326, GRID.transform, (256, 256))
        assert np.isnan(file.nodata)
        assert bool(file.overviews(1)) == cog
        np.testing.assert_array_equal(file.read(), np.float32([VALUES, VALUES / 2, VALUES > 0.0015]))


def test_a_sliced_flipped_lazy_stack_is_placed_right(tmp_path):
    stack = GRID.dataset({"z": ("realisation", np.stack([VALUES, -VALUES]))}).z
    write_raster(stack[:, ::-1, 10:].chunk(100).transpose("x", "y", ...), tmp_path / "a.tif", dtype="float64")
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.descriptions == ("realisation_1", "realisation_2")
        assert tuple(file.bounds) == pytest.approx((4.04, 50, 5.2, 51.08))
        np.testing.assert_array_equal(file.read(2), -VALUES[:, 10:])


def test_netcdf(tmp_path):
    write_raster(GRID.dataset({"prediction": VALUES}, {"notices": ["one"], "model": None}), tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc") as maps:
        assert maps.prediction.rio.crs.to_epsg() == 4326
        assert maps.rio.transform().almost_equals(GRID.transform, 1e-12)
        np.testing.assert_array_equal(maps.prediction, np.float32(VALUES))


@pytest.mark.parametrize("values", [VALUES * 1e50, VALUES * 1e-50, VALUES + 1e6])
def test_values_beyond_float32_are_kept(tmp_path, values):
    with pytest.warns(KrigletWarning, match="float64"):
        write_raster(GRID.dataset({"prediction": values}), tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.read(1), values)


def test_harmless_rounding_stays_float32(tmp_path):
    maps = GRID.dataset({"prediction": 5.1 + VALUES * 1e-12, "sd": 1 + VALUES * 1e-4, "p_exceed_9": VALUES * 1e-60})
    with collect_notices() as notices:
        write_raster(maps, tmp_path / "a.tif")
    assert notices == []


def test_tiles_never_written_are_nodata(tmp_path):
    with GeoTiffWriter(tmp_path / "a.tif", GRID.shape, GRID.transform, None, ["z"]) as writer:
        writer.write(slice(256, 512), slice(0, 256), {"z": VALUES[256:, :256]})
    expected = np.full(GRID.shape, np.nan, np.float32)
    expected[256:, :256] = VALUES[256:, :256]
    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.read(1), expected)


@pytest.mark.parametrize(("name", "cog"), [("a.tif", False), ("a.tif", True), ("a.nc", False)])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.9, 0.9999])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, name, cog, share):
    resource = pytest.importorskip("resource")
    path, maps = tmp_path / name, GRID.dataset({"prediction": VALUES})
    write_raster(maps, path, cog=cog)
    earlier, limit = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(KrigletError, match="Cannot write"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(earlier)), limit[1]))
        try:
            write_raster(maps, path, cog=cog)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == earlier


def test_a_crs_beyond_geotiff_keys_is_kept(tmp_path):
    grid = Grid.from_bounds((0, 0, 20, 20), 10, "+proj=eqearth +lon_0=7")
    with collect_notices():
        write_raster(grid.dataset({"z": np.ones(grid.shape)}), tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.crs.to_dict().items() >= {"proj": "eqearth", "lon_0": 7}.items()
