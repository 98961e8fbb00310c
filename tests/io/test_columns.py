import pytest

from kriglet.errors import KrigletError
from kriglet.io.columns import find_column, find_coordinates


@pytest.mark.parametrize(
    "pair",
    [
        (" X ", "y"),
        ("Easting (m)", "Northing (m)"),
        ("lng", "lat"),
        ("decimalLongitude", "decimalLatitude"),
        ("X_coord", "Y_coord"),
        ("POINT_X", "POINT_Y"),
        ("UTM_E", "UTM_N"),
        ("Rechtswert", "Hochwert"),
        ("Längengrad", "Breitengrad"),
        ("COORDENADA_X_ETRS89", "COORDENADA_Y_ETRS89"),
    ],
)
def test_usual_names(pair):
    assert find_coordinates(["id", pair[1], "zinc", pair[0]]) == pair


@pytest.mark.parametrize("names", [["max", "may"], ["E", "N"], ["x", "lat"], ["x_error", "y_error"], [0, 1]])
def test_other_names_are_not_coordinates(names):
    assert find_coordinates(names) is None


def test_an_exact_name_wins_and_a_doubtful_one_is_refused():
    assert find_column("Co", ["CO", "Co"]) == "Co"
    with pytest.raises(KrigletError, match="'CO', 'Co'"):
        find_column("co", ["CO", "Co"])
