"""The report's tables, as text."""

import math
import platform
import re
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyproj
import rasterio

from kriglet import __version__
from kriglet.estimators.outputs import shortest
from kriglet.estimators.trend_based import LinearTrendEstimator
from kriglet.estimators.zones import COVERED
from kriglet.validation.comparison import Comparison
from kriglet.validation.scores import LEVEL
from kriglet.validation.verdict import figure
from kriglet.workflow.mapping import MapResult
from kriglet.workflow.report.wording import share

_LARGEST_ERRORS, _ZONES_AT_MOST, _LETTERS_AT_MOST = 10, 300, 80
_NAME_WORDS = ("name", "naam", "nom", "site", "station", "label", "well", "location", "sample", "id", "code")
"""Best first."""
_SCORES = {"rmse": "RMSE", "mae": "MAE", "bias": "Bias", "r2": "R²", "crps": "CRPS", "coverage": "Coverage"}
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "pandas", "geopandas", "rasterio", "pyproj", "matplotlib")


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    note: str = ""
    labels: int = 1
    """How many columns at the left hold names rather than numbers."""
    marked: int | None = None
    """A row to stress."""


def _table(columns: list[tuple[str, Any]], note: str, labels: int = 1, marked: int | None = None) -> Table:
    headings, cells = zip(*columns, strict=True)
    return Table(list(headings), list(map(list, zip(*cells, strict=True))), note, labels, marked)


def _text(values: Any, form: Callable[[Any], str] = figure) -> list[str]:
    return ["" if pd.isna(value) else form(value) for value in values]


def _names(values: Any) -> list[str]:
    return [name if len(name) <= _LETTERS_AT_MOST else f"{name[:_LETTERS_AT_MOST]}…" for name in _text(values, str)]


def _value_format(result: MapResult) -> Callable[[float], str]:
    """The same decimals for all values in the data's units: three digits of their size or, if less, of their spread."""
    values = result.model.samples_.values
    scale = min(filter(None, (np.ptp(values), np.median(np.abs(values)))), default=0)
    return f"{{:,.{max(0, 2 - math.floor(math.log10(scale)))}f}}".format if 1e-4 < scale < 1e9 else figure


def name_column(table: pd.DataFrame) -> Any:
    """The column that best names the rows, if any does.

    >>> name_column(pd.DataFrame({"code": ["A1", "B2"], "soil": ["clay", "clay"], "SiteName": ["Ayr", "Ely"]}))
    'SiteName'
    """
    ranks = {}
    for name, column in table.head(2000).items():
        is_text = pd.api.types.infer_dtype(column) in ("string", "categorical")
        if is_text or pd.api.types.is_integer_dtype(column):
            words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
            rank = next((place for place, word in enumerate(_NAME_WORDS) if word in words), None)
            # Sites may be sampled many times, but "site_type" is a class.
            named = rank is not None and words[-1] in _NAME_WORDS
            if named or (is_text and column.nunique() > 0.9 * len(column)):
                ranks[name] = not named, not is_text, rank or 0
    return min(ranks, key=ranks.__getitem__, default=None)


def scores(comparison: Comparison | None) -> Table | None:
    if comparison is None:
        return None
    text = comparison.formatted()
    columns = [(heading, text[name]) for name, heading in _SCORES.items()]
    note = (
        "RMSE and MAE are the root mean square and the mean absolute error. Bias is prediction minus observation. "
        f"CRPS scores prediction and uncertainty together; lower is better. Coverage should be near {LEVEL:.0%}. "
        "The method in bold made the map."
    )
    marked = list(text.index).index(comparison.choice)
    return _table([("Method", text.index), ("Standing", text["standing"]), *columns], note, 2, marked)


def trend(result: MapResult) -> Table | None:
    model = result.model
    if not isinstance(model, LinearTrendEstimator) or len(model.columns_.names) < 2:
        return None
    terms, r2 = model.coefficient_table_, model.regression_.r2
    columns = [
        ("Term", terms.index),
        ("Estimate", _text(terms["estimate"], "{:.5g}".format)),
        ("Standard error", _text(terms["se"])),
        ("t", _text(terms["t"])),
        ("p", _text(terms["p"], lambda p: "< 0.001" if p < 0.001 else f"{p:.3f}")),
    ]
    notes = [f"The trend alone has an R² of {r2:.2f} on the samples it was fitted to."] * math.isfinite(r2)
    notes += ["It is on the scale of the transform."] * bool(getattr(model, "transform_", None))
    return _table(columns, " ".join(notes))


def largest_errors(result: MapResult) -> Table | None:
    if result.comparison is None or not np.ptp(result.model.samples_.values):
        return None
    samples, form = result.inputs.samples, _value_format(result)
    worst = result.comparison.worst(_LARGEST_ERRORS, model=result.method)
    columns: list[tuple[str, Any]] = []
    if (label := name_column(samples.drop(columns=result.inputs.value))) is not None:
        columns += [(str(label), _names(samples.loc[worst.index, label]))]
    columns += [(str(worst.index.name or "row").replace("_", " ").capitalize(), _names(worst.index))]
    labels = len(columns)
    if label is None:  # the place then stands in for a name
        columns += [(axis, _text(worst[axis], "{:.7g}".format)) for axis in ("x", "y", "level") if axis in worst]
    columns += [("Observed", _text(worst["observed"], form)), ("Predicted", _text(worst["prediction"], form))]
    columns += [("Error", _text(worst["error"], form))]
    if result.model.has_uncertainty:
        ends = zip(_text(worst["lower"], form), _text(worst["upper"], form), strict=True)
        columns += [(f"{LEVEL:.0%} interval", [f"{low} to {high}" for low, high in ends])]
    return _table(columns, "Error is prediction minus observation. The file cv.csv has every held-out sample.", labels)


def zones(result: MapResult) -> Table | None:
    if result.zones is None:
        return None
    shown, form = result.zones.head(_ZONES_AT_MOST), _value_format(result)
    label = name_column(shown)
    columns = [("Zone", _names(range(1, len(shown) + 1))) if label is None else (str(label), _names(shown[label]))]
    columns += [("Mean", _text(shown["prediction"], form))]
    columns += [("sd", _text(shown["sd"]))] if result.model.has_uncertainty else []
    for level in dict.fromkeys(result.recipe.quantile):
        columns += [(f"Quantile {level:g}", _text(shown[f"q{shortest(level)}"], form))]
    for threshold in map(shortest, dict.fromkeys(result.recipe.exceed)):
        columns += [(f"Chance above {threshold}", _text(shown[f"p_exceed_{threshold}"], share))]
    note = "The figures describe each zone's mean, over the covered share of its area."
    if len(shown) < len(result.zones):
        note += f" These are the first {len(shown):,} of {len(result.zones):,} zones; zones.csv has them all."
    return _table([*columns, ("Covered", _text(shown[COVERED], share))], note)


def versions() -> dict[str, str]:
    native = {"GDAL": rasterio.__gdal_version__, "PROJ": pyproj.proj_version_str}
    own = {"kriglet": __version__, "Python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES} | native
