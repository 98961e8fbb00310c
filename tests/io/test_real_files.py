import numpy as np
import pandas as pd
import pytest

from kriglet.errors import KrigletError, KrigletWarning
from kriglet.io.crs import parse_crs, reproject
from kriglet.io.points import read_points

pytestmark = pytest.mark.filterwarnings("ignore::kriglet.errors.KrigletWarning")


@pytest.mark.parametrize(
    ("file", "value", "read", "kept", "mean"),
    [
        ("files/Oise_Thickness.csv", "Thickness", 1025, 1025, 7.236449),
        ("files/Scotland_Temperatures.csv", "January_temp", 236, 151, 2.814570),
        ("files/Pollution.dat", "Pb", 102, 101, 6.103960),
        ("files/cluster.dat", "Primary", 140, 140, 4.350429),
        ("files/geo_fco2.xlsx", "FCO2", 188, 188, 4.393125),
        ("files/madrid_stations.csv", "ALTITUD", 24, 24, 658.5),
        ("meuse2/meuse2.Rds", "zinc", 164, 164, 464.597561),
        ("heaton/AllSatelliteTemps.RData", "MaskTemp", 150_000, 105_569, 44.538694),
    ],
)
def test_counts_and_means(shared_data, file, value, read, kept, mean):
    samples = read_points(shared_data / file, value)
    assert (samples.attrs["kriglet"]["rows_read"], len(samples)) == (read, kept)
    assert samples[value].mean() == pytest.approx(mean, abs=1e-6)


def test_repeated_locations_are_kept(shared_data):
    assert read_points(shared_data / "files/Oise_Thickness.csv").duplicated(["X", "Y"]).sum() == 15


def test_kilometres_named_as_degrees_are_planar(shared_data):
    with pytest.warns(KrigletWarning, match="out of range for degrees"):
        assert read_points(shared_data / "files/Scotland_Temperatures.csv").crs is None


def test_three_spellings_of_madrid_agree(shared_data):
    path = shared_data / "files/madrid_stations.csv"
    utm = read_points(path, crs=25830).get_coordinates()
    for x, y in [("LONGITUD", "LATITUD"), ("LONGITUD_ETRS89", "LATITUD_ETRS89")]:
        degrees = read_points(path, x=x, y=y)
        east, north = reproject(degrees[x], degrees[y], degrees.crs, parse_crs(25830))
        # On line 24 the file's own degrees, minutes and seconds are 800 m out.
        assert np.hypot(east - utm.x, north - utm.y).drop(24).max() < 10


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"crs": 4326}])
def test_degrees_mangled_by_a_spreadsheet_are_quoted(shared_data, options):
    with pytest.raises(KrigletError, match=r"'-37\.122\.567' on line 2"):
        read_points(shared_data / "files/madrid_stations_resaved.csv", x="LONGITUD", y="LATITUD", **options)


def test_r_factors_are_categories(shared_data):
    soil = read_points(shared_data / "meuse2/meuse.grid2.Rds")["soil"]
    assert isinstance(soil.dtype, pd.CategoricalDtype)
    assert list(soil.cat.categories) == ["1", "2", "3"]


def test_r_workspace_with_a_filter(shared_data):
    sites = read_points(shared_data / "uk/AURN_metadata.RData", keep=lambda table: table["site_id"] == "ABD")
    assert sites.crs == "EPSG:4326"
    assert set(zip(sites.geometry.x, sites.geometry.y, strict=True)) == {(-2.094278, 57.15736)}
