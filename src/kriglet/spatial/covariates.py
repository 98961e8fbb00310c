"""Covariates: named layers that give a value at any point, in the same way for samples and for cells."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError, counted, nearest_names
from kriglet.io.columns import find_column, find_coordinates, folded
from kriglet.io.crs import parse_crs
from kriglet.spatial.cell_table import CellTable
from kriglet.spatial.sampling import RasterLookup
from kriglet.spatial.sources import Source, open_source


@dataclass(frozen=True, eq=False)
class Raster:
    """A covariate with options. `band` is a number from 1, or the name of a band, variable or column."""

    source: Any
    band: int | str | None = None
    resampling: Literal["nearest", "bilinear"] = "nearest"

    def __post_init__(self) -> None:
        if self.resampling not in ("nearest", "bilinear"):
            raise KrigletError(f"resampling must be 'nearest' or 'bilinear', not {self.resampling!r}.")


@dataclass(frozen=True, eq=False)
class Categorical:
    """A covariate whose values are classes, and so are never interpolated."""

    source: Any
    band: int | str | None = None


class _Layer(NamedTuple):
    source: Any
    part: Any  # a band from 0, or a table's column
    resampling: str
    is_class: bool


class Covariates:
    """Layers by name, from a mapping of names to sources, or from a whole table or Dataset.

    Threads may sample at once. Files are released by `close`, at the end of a `with` block, or with the object.
    """

    def __init__(self, mapping: Any = None) -> None:
        self._layers: dict[str, _Layer] = {}
        if isinstance(mapping, Covariates):
            self._layers.update(mapping._layers)
            return
        is_mapping = isinstance(mapping, Mapping) and not hasattr(mapping, "data_vars")
        entries = mapping.items() if is_mapping else [] if mapping is None else [(None, mapping)]
        opened: dict[Any, Source] = {}
        for name, entry in entries:
            entry = entry if isinstance(entry, Raster | Categorical) else Raster(entry)
            key = os.fspath(entry.source) if isinstance(entry.source, str | os.PathLike) else id(entry.source)
            if key not in opened:
                opened[key] = open_source(entry.source)
            resampling = getattr(entry, "resampling", "nearest")
            for label, source, part in _parts(name, opened[key], entry.band):
                if label in self._layers:
                    raise KrigletError(f"Two covariates are named {label!r}.")
                if resampling != "nearest" and isinstance(source, CellTable):
                    raise KrigletError(f"{label!r} comes from a table, which is joined by nearest cell only.")
                self._layers[label] = _Layer(source, part, resampling, isinstance(entry, Categorical))

    @property
    def names(self) -> list[str]:
        return list(self._layers)

    @property
    def classes(self) -> list[str]:
        """The names of the layers that were declared `Categorical`."""
        return [name for name, layer in self._layers.items() if layer.is_class]

    def sample(self, x: Any, y: Any, crs: Any, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Each covariate at each point: float64 with NaN, or a `pandas.Categorical`."""
        sampled = {}
        for name, layer, lookup in self._lookups(x, y, crs, names):
            if isinstance(lookup, RasterLookup):
                values = lookup.values(layer.source, layer.part, layer.resampling)
            else:
                values = layer.source.values(layer.part, lookup)
            sampled[name] = _categorical(values) if layer.is_class else values
        return sampled

    def covers(self, x: Any, y: Any, crs: Any, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """Which points lie within each covariate's extent, whether or not it has a value there."""
        return {
            name: lookup.covered if isinstance(lookup, RasterLookup) else lookup >= 0
            for name, _, lookup in self._lookups(x, y, crs, names)
        }

    def _lookups(self, x: Any, y: Any, crs: Any, names: Iterable[str] | None) -> Iterator[tuple[str, _Layer, Any]]:
        """Each layer with the places of the points in it, found once for all layers on the same cells."""
        x, y, crs = np.asarray(x, float).ravel(), np.asarray(y, float).ravel(), parse_crs(crs)
        lookups: dict[Any, Any] = {}
        for name in self._layers if names is None else names:
            if name not in self._layers:
                raise KrigletError(f"There is no covariate {name!r}. {nearest_names(name, self._layers)}")
            layer = self._layers[name]
            layout = getattr(layer.source, "layout", None)
            key = (layout.transform, layout.shape, layout.crs and layout.crs.srs) if layout else id(layer.source)
            if key not in lookups:
                lookups[key] = RasterLookup(layout, x, y, crs) if layout else layer.source.rows_at(x, y, crs)
            yield name, layer, lookups[key]

    def close(self) -> None:
        for layer in self._layers.values():
            if not isinstance(layer.source, CellTable):
                layer.source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self.close()


def _parts(name: str | None, source: Source, band: Any) -> list[tuple[str, Any, Any]]:
    """The layers that one entry stands for, as (name, source, part). An entry without a name stands for all."""
    wanted = name if band is None else band
    if isinstance(source, CellTable):
        if wanted is None:
            coordinates = find_coordinates(source.names) or ()
            return [(str(column), source, column) for column in source.names if column not in coordinates]
        try:
            return [(str(name or wanted), source, find_column(wanted, source.names))]
        except KrigletError as error:
            raise KrigletError(f"A covariate from a table of cells is named after its column. {error}") from error
    if isinstance(source, dict):
        if wanted is None:
            return [part for label, raster in source.items() for part in _parts(label, raster, None)]
        only = band is None and len(source) == 1
        return _parts(str(name or wanted), source[next(iter(source)) if only else find_column(wanted, source)], None)
    if name is None:
        raise KrigletError("A raster needs a name to be a covariate, as in {'dist': 'dist.tif'}.")
    if band is not None or len(source.bands) == 1:
        return [(name, source, _band_index(name, source.bands, 1 if band is None else band))]
    labels = [re.sub(r"\W+", "_", label or "").strip("_") or str(n) for n, label in enumerate(source.bands, 1)]
    if len(set(labels)) < len(labels):
        labels = [str(number + 1) for number in range(len(labels))]
    return [(f"{name}_{label}", source, index) for index, label in enumerate(labels)]


def _band_index(name: str, bands: list[str | None], band: Any) -> int:
    named = [index for index, label in enumerate(bands) if label and folded(label) == folded(band)]
    if isinstance(band, str) and len(named) == 1:
        return named[0]
    if str(band).isdecimal() and 1 <= int(band) <= len(bands):
        return int(band) - 1
    choices = nearest_names(band, [label or number for number, label in enumerate(bands, 1)])
    raise KrigletError(f"{name!r} has no band {band!r}: it has {counted(len(bands), 'band')}, from 1. {choices}")


def _categorical(values: Any) -> pd.Categorical:
    if isinstance(values, pd.Categorical):
        return values
    codes, levels = pd.factorize(values, sort=True)
    whole = ((np.abs(levels) < 2**53) & (levels == np.rint(levels))).all()
    return pd.Categorical.from_codes(codes, levels.astype(np.int64) if whole else levels, validate=False)
