import json

import numpy as np
import pytest

from kriglet.errors import KrigletError, KrigletWarning
from kriglet.io.points import read_points

pytestmark = pytest.mark.filterwarnings("ignore::kriglet.errors.KrigletWarning")


@pytest.fixture
def table(tmp_path):
    def write(*lines):
        path = tmp_path / "samples.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


def test_columns_are_spelled_as_asked_and_can_be_narrowed(table):
    path = table("X,Y, ZINC ,Lead,Depth", "1,2,3,4,5")
    assert list(read_points(path, "zinc")) == ["X", "Y", "zinc", "Lead", "Depth", "geometry"]
    assert list(read_points(path, "zinc", columns=["lead"])) == ["X", "Y", "zinc", "lead", "geometry"]
    assert read_points(path, z="depth").geometry.item().wkt == "POINT Z (1 2 5)"


@pytest.mark.parametrize("gap", ["", "NA", "nan", "MISS", "-inf", "1e999", "#N/A", "-"])
def test_gaps_are_dropped_and_counted(table, gap):
    with pytest.warns(KrigletWarning, match=r"1 line \(4\) without 'x'; 1 line \(3\) without 'zinc'"):
        samples = read_points(table("x,y,zinc", "1,2,3", f"4,5,{gap}", f"{gap},8,9"), "zinc")
    assert samples.index.tolist() == [2]
    facts = json.loads(json.dumps(samples.attrs["kriglet"]))
    assert facts.items() >= {"rows_read": 3, "rows_dropped": 2, "separator": ",", "x": "x", "value": "zinc"}.items()


@pytest.mark.parametrize(
    ("choice", "expected"), [("half", [3, 0.25]), ("limit", [3, 0.5]), ("zero", [3, 0]), ("drop", [3])]
)
def test_detection_limits_follow_the_choice(table, choice, expected):
    with pytest.warns(KrigletWarning, match=r"detection limit in 1 line \(3\)"):
        samples = read_points(table("x;y;zinc", "1;2;3", "4;5;< 0,5"), "zinc", below_limit=choice)
    assert samples["zinc"].tolist() == expected


def test_detection_limits_have_no_default(table):
    path = table("x,y,zinc", "1,2,3", "4,5,<0.5", "6,7,n.d.")
    for keep in (None, lambda rows: rows["zinc"] < 1000):
        with pytest.raises(KrigletError, match=r"2 lines \(3, 4\).*--below-limit"):
            read_points(path, "zinc", keep=keep)
    with pytest.raises(KrigletError, match="does not state the detection limit"):
        read_points(path, "zinc", below_limit="half")


def test_missing_value_codes(table):
    path = table("x,y,zinc,lead", "0,2,3,-9999", "4,5,-9999,2", "6,7,0,0")
    with pytest.raises(KrigletError, match=r"-9999 in 1 row \(3\).*--missing"):
        read_points(path, "zinc")
    samples = read_points(path, "zinc", missing=-9999)
    np.testing.assert_array_equal(samples[["zinc", "lead"]], [[3, np.nan], [0, 0]])
    assert read_points(path, "zinc", missing=["-9999", 0])["x"].tolist() == [0]
    real = read_points(path, "zinc", missing="none")
    assert (real["zinc"].min(), real.attrs["kriglet"]["real_codes"]) == (-9999, [-9999])


def test_a_word_can_be_a_missing_value_code(table):
    assert read_points(table("x,y,zinc", "1,2,3", "4,5,Lost"), "zinc", missing="lost").index.tolist() == [2]


def test_excluded_rows_are_not_checked(table):
    path = table("x,y,zinc,year,dist", "1,2,3,2024,0.5", "4,5,<1,2023,far", "?!,7,-9999,2023,1", "8,9,,2024,2")
    samples = read_points(path, "zinc", keep=lambda rows: rows["year"] > 2023)
    assert samples[["zinc", "dist"]].to_numpy().tolist() == [[3, 0.5]]
    assert [samples.attrs["kriglet"][key] for key in ("rows_read", "rows_excluded", "rows_dropped")] == [4, 2, 1]
    with pytest.raises(KrigletError, match="keeps none"):
        read_points(path, "zinc", keep=lambda rows: rows["year"] > 2030)


def test_degrees_are_wgs84_unless_told_otherwise(table):
    path = table("Lat,Lon", "52.123,5.125", "-10.250,359.000")
    assert read_points(path).crs == "EPSG:4326"
    assert read_points(path, crs=4258).crs == "EPSG:4258"
    with pytest.warns(KrigletWarning, match="look like degrees"):
        assert read_points(path, crs=28992).crs == "EPSG:28992"
    with pytest.raises(KrigletError, match="swapped"):
        read_points(path, x="lat", y="lon")


@pytest.mark.parametrize("rows", [("30,120", "31,121"), ("150,40", "151,41", "150,120")])
def test_a_latitude_of_120_is_refused(table, rows):
    with pytest.raises(KrigletError, match="swapped"):
        read_points(table("lon,lat", *rows))


def test_a_geographic_crs_picks_the_pair_in_degrees(table):
    path = table("x,y,lon,lat", "181072,333611,5.75,50.99")
    with pytest.warns(KrigletWarning, match="Took 'x' and 'y'"):
        assert read_points(path).geometry.x.item() == 181072
    assert read_points(path, crs=4326).geometry.x.item() == 5.75


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("lon;lat", "3°30'36\"W;0°15'S", (-3.51, -0.25)),
        ("lon;lat", "-0 30 00;40:15:00", (-0.5, 40.25)),
        ("x;y", "E 3° 30,6′;N 40,25°", (3.51, 40.25)),
        ("longitud;latitud", "3º30'O;40º15'N", (-3.5, 40.25)),
        ("Länge;Breite", "9°30'O;50°15'N", (9.5, 50.25)),
    ],
)
def test_degrees_minutes_seconds(table, header, row, expected):
    samples = read_points(table(header, row))
    assert samples.crs == "EPSG:4326"
    assert samples.geometry.item().coords[0] == pytest.approx(expected)


@pytest.mark.parametrize("cell", ["3°75'W", "3°30'N", "-3°30'W"])
def test_impossible_angles_are_quoted(table, cell):
    with pytest.raises(KrigletError, match=f"{cell}. on line 2"):
        read_points(table("lon;lat", f"{cell};40°N"))
