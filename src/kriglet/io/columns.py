"""Finding columns by name: the one the user asked for, and the usual names of coordinates."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kriglet.errors import KrigletError, listed, nearest_names
from kriglet.io.crs import beyond_degrees, check_degrees, parse_crs

# Kinds of pair, best first. Projected coordinates come before degrees, since a map is made in the plane.
_PLAIN, _COMPASS, _DEGREES, _INITIALS = range(4)
_AXIS_WORDS = {
    _PLAIN: ("x", "y"),
    _COMPASS: (
        "easting eastings east este leste est ost oost rechtswert ostwert",
        "northing northings north norte nord noord hochwert nordwert",
    ),
    _DEGREES: (
        "lon long lng longitude longitud longitudine lange laenge langengrad laengengrad lengtegraad dlugosc "
        "долгота 经度 経度",
        "lat latitude latitud latitudine breite breitengrad breedtegraad szerokosc широта 纬度 緯度",
    ),
    _INITIALS: ("e", "n"),
}
_MEANINGS = {word: (kind, axis) for kind, both in _AXIS_WORDS.items() for axis in (0, 1) for word in both[axis].split()}
# Words that may stand beside an axis word without making the column something else, as "max" would.
_QUALIFIER = (
    "coordinates?|coordenadas?|coordonnees?|coordinaat|koordinaten?|[ck]oords?|coor|location|loc|position|pos|point|"
    "utm|gps|wgs|etrs|nad|osgb|bng|rd|gk|lambert|lv|epsg|proj|grid|geo|map|site|station|sample|centroid|wert|"
    r"decimal|dec|dd|dms|degrees?|deg|metres?|meters?|km|m|ft|feet|\d{1,6}"
)
_COORDINATE_NAME = re.compile(
    f"((?:{_QUALIFIER}){{0,4}}?)({'|'.join(sorted(_MEANINGS, key=len, reverse=True))})((?:{_QUALIFIER}){{0,4}})"
)
_BRACKETED = re.compile(r"\(.*?\)|\[.*?\]")


class _Axis(NamedTuple):
    kind: int
    axis: int
    qualifiers: str


def find_coordinates(names: Iterable[Any]) -> tuple[Any, Any] | None:
    """The best pair of columns named as coordinates, x first.

    Of several pairs, x and y come before easting and northing, and those before longitude and latitude; then
    bare names before qualified ones; then names in the same case; then the leftmost.

    >>> find_coordinates(["site", "Lat", "Long", "zinc"]), find_coordinates(["lon", "lat", "UTM_N", "UTM_E"])
    (('Long', 'Lat'), ('UTM_E', 'UTM_N'))
    """
    return next(iter(coordinate_pairs(names)), None)


def coordinate_pairs(names: Iterable[Any]) -> list[tuple[Any, Any]]:
    """Every pair of columns named as coordinates, best first."""
    axes = [(name, axis) for name in names if (axis := _axis_named(name))]
    pairs = [
        # R adds a column X of row numbers to tables that already have x and y.
        ((east.kind, bool(east.qualifiers), str(x).islower() != str(y).islower()), x, y)
        for x, east in axes
        for y, north in axes
        if east.axis == 0 and north == east._replace(axis=1)
    ]
    return [(x, y) for _, x, y in sorted(pairs, key=lambda pair: pair[0])]


def degree_axis(name: Any) -> int | None:
    """0 for a name that says longitude, 1 for latitude."""
    axis = _axis_named(name)
    return axis.axis if axis and axis.kind == _DEGREES else None


def _named_as_degrees(x_name: Any, y_name: Any) -> bool:
    """Whether the names say longitude and latitude. Naming them the wrong way round is refused."""
    axes = degree_axis(x_name), degree_axis(y_name)
    if axes == (1, 0):
        raise KrigletError(
            f"x is {x_name!r} and y is {y_name!r}, which looks swapped: x is the longitude and y the latitude. "
            "If the headers themselves are wrong, say what the coordinates are with crs= (--crs)."
        )
    return axes == (0, 1)


def looks_geographic(
    x_name: Any, y_name: Any, x_values: ArrayLike, y_values: ArrayLike, row_labels: ArrayLike | None = None
) -> bool:
    """Whether two columns are named as longitude and latitude, and hold degrees.

    Projected coordinates are sometimes filed under those names. But values that would be degrees if the columns
    were swapped, or but for a few stray rows, are refused rather than taken as planar.

    >>> looks_geographic("lon", "lat", [5.7, 5.8], [50.9, 51.0]), looks_geographic("lon", "lat", [372], [658])
    (True, False)
    """
    if not _named_as_degrees(x_name, y_name):
        return False
    wrong = beyond_degrees(x_values, y_values)
    located = np.isfinite(np.asarray(x_values, dtype=float)) & np.isfinite(np.asarray(y_values, dtype=float))
    wrong_either_way = wrong & beyond_degrees(y_values, x_values)
    if 2 * wrong_either_way.sum() > located.sum():
        return False
    check_degrees(x_values, y_values, parse_crs(4326), row_labels)
    return True


def find_column(name: Any, names: Iterable[Any]) -> Any:
    """The column that `name` means: itself, or else the only one that differs just in case or padding.

    >>> find_column("zinc", ["x", "y", " ZINC "])
    ' ZINC '
    """
    names = list(names)
    matches = [item for item in names if item == name] or [item for item in names if folded(item) == folded(name)]
    if not matches:
        raise KrigletError(f"There is no column {name!r}. {nearest_names(name, names)}")
    if len(matches) > 1:
        raise KrigletError(
            f"{name!r} could be any of the columns {listed([repr(item) for item in matches])}. "
            "Spell it exactly, or rename one of them."
        )
    return matches[0]


def folded(name: Any) -> str:
    """A name without the differences that nobody sees or means: case, padding and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _axis_named(name: Any) -> _Axis | None:
    text = folded(name)
    if len(text) > 60 or text[:1].isdigit():
        return None
    unaccented = unicodedata.normalize("NFKD", _BRACKETED.sub("", text).replace("ł", "l"))
    match = _COORDINATE_NAME.fullmatch("".join(filter(str.isalnum, unaccented)))
    if match is None:
        return None
    kind, axis = _MEANINGS[match[2]]
    qualifiers = match[1] + match[3]
    if kind == _INITIALS and not qualifiers:  # a bare N is as likely to be nitrogen, or a count
        return None
    return _Axis(_COMPASS if kind == _INITIALS else kind, axis, qualifiers)
