"""The usable rows of the caller's samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.io.columns import coordinate_pairs, degree_axis
from kriglet.io.crs import parse_crs, reproject
from kriglet.io.numbers import refuse_missing_codes
from kriglet.spatial.places import AXES, Places, Source, as_floats

_WGS84 = 4326


@dataclass(frozen=True)
class Samples:
    places: Places
    values: np.ndarray
    error_variance: np.ndarray | None
    index: pd.Index
    """The caller's label for each row."""
    positions: np.ndarray
    """Each row's position in the caller's table."""
    name: str
    coordinate_names: tuple[Any, ...]
    derived: Mapping[str, tuple[int, bool]]
    """Covariates that are coordinates, and so are known everywhere: the axis, and whether in WGS 84 degrees."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Samples":
        return replace(
            self,
            places=self.places.take(rows),
            values=self.values[rows],
            error_variance=None if self.error_variance is None else self.error_variance[rows],
            index=self.index[rows],
            positions=self.positions[rows],
        )

    def without(self, gaps: Mapping[str, np.ndarray]) -> "Samples":
        """The rows that no reason in `gaps` hits. The others are counted and named, each under its first reason."""
        kept, causes = np.ones(len(self), bool), []
        for reason, hit in gaps.items():
            if (hit := hit & kept).any():
                rows = f"{'row' if hit.sum() == 1 else 'rows'} {listed(self.index[hit])}"
                causes.append(f"{counted(int(hit.sum()), 'sample')} dropped because {reason}: {rows}.")
                kept &= ~hit
        if not kept.any():
            raise KrigletError(" ".join(["No usable sample is left." if causes else "X has 0 sample(s).", *causes]))
        for cause in causes:
            notify(cause)
        return self.take(np.flatnonzero(kept)) if causes else self


def read_samples(source: Source, y: Any, error_variance: Any, covariates: Sequence[str]) -> Samples:
    """Samples with a value and coordinates. `y` and `error_variance` are arrays or the names of columns."""
    if y is None:
        raise KrigletError("Fitting requires y to be passed, but the target y is None: give values or a column name.")
    name = y if isinstance(y, str) else str(getattr(y, "name", None) or "value")
    if isinstance(y, str) and name in covariates:
        raise KrigletError(f"{name!r} is the value to be predicted, so it cannot also be a covariate.")
    values, places = _per_row(source, y, f"The values {name!r}"), source.places
    facts = {} if source.table is None else source.table.attrs.get("kriglet", {})
    refuse_missing_codes(values, source.index, name, facts.get("real_codes") or ())
    errors = None
    if error_variance is not None:
        same_for_all = not isinstance(error_variance, str) and np.ndim(error_variance) == 0
        errors = _per_row(
            source, np.full(len(places), error_variance) if same_for_all else error_variance, "error_variance"
        )
        if (errors < 0).any():
            raise KrigletError(f"error_variance cannot be negative, but is in rows {listed(source.index[errors < 0])}.")
    columns = {name: source.column(name) for name in covariates if name in source.names}
    for label, column in columns.items():
        _check_covariate(label, column, source, facts.get("real_codes") or ())
    derived = {name: (AXES.index(name), False) for name in covariates if name not in columns}
    # A covariate that only happens to equal a coordinate at the samples may differ from it elsewhere.
    coordinates = {*source.coordinate_names, *map(facts.get, AXES), *AXES, *chain(*coordinate_pairs(source.names))}
    for label, column in columns.items():
        if (label in coordinates or degree_axis(label) is not None) and (
            found := _as_coordinate(label, column, places)
        ):
            derived[label] = found
    places = with_derived(replace(places, columns=columns), derived)
    samples = Samples(
        places, values, errors, source.index, np.arange(len(values)), name, source.coordinate_names, derived
    )
    gaps = {
        "a coordinate is missing or infinite": ~np.isfinite(places.coords).all(axis=1),
        f"{name!r} is missing or infinite": ~np.isfinite(values),
    }
    return samples.without(gaps if errors is None else gaps | {"error_variance is missing": ~np.isfinite(errors)})


def _check_covariate(name: str, column: Any, source: Source, real_codes: Sequence[float]) -> None:
    if column.dtype == float:
        refuse_missing_codes(column, source.index, name, real_codes)
    elif isinstance(column, np.ndarray) and column.dtype == object:
        # One damaged cell must not turn measurements into classes.
        texts = pd.Series(pd.unique(column)).dropna().astype(str)
        numbers = int(pd.to_numeric(texts, errors="coerce").notna().sum())
        if (texts.str.match(r"\s*[<>]\s*[\d.]").any() and numbers) or 0.8 * len(texts) < numbers > 10:
            as_floats(source.series(name), f"The covariate {name!r} (if not declared a pandas Categorical)")


def available_names(source: Source) -> list[str]:
    """What a formula may name: the columns, and x, y and z for the coordinates unless columns are called so."""
    taken = {name.strip().lower() for name in source.names}
    return [*source.names, *(axis for axis in AXES[: source.places.coords.shape[1]] if axis not in taken)]


def with_derived(places: Places, derived: Mapping[str, tuple[int, bool]]) -> Places:
    """The places, with the covariates that follow from their coordinates."""
    if not derived:
        return places
    degrees = _degrees(places) if any(in_degrees for _, in_degrees in derived.values()) else ()
    found = {name: (degrees if in_degrees else places.coords.T)[axis] for name, (axis, in_degrees) in derived.items()}
    return replace(places, columns={**places.columns, **found})


def _degrees(places: Places) -> tuple[np.ndarray, np.ndarray]:
    return reproject(places.coords[:, 0], places.coords[:, 1], places.crs, parse_crs(_WGS84))


def _as_coordinate(name: str, column: Any, places: Places) -> tuple[int, bool] | None:
    if not isinstance(column, np.ndarray) or column.dtype != float:
        return None
    for axis, coordinate in enumerate(places.coords.T):
        if np.array_equal(column, coordinate, equal_nan=True):
            return axis, False
    angle = degree_axis(name)
    if (
        angle is not None
        and places.crs
        and np.allclose(column, _degrees(places)[angle], rtol=0, atol=1e-5, equal_nan=True)
    ):
        return angle, True
    return None


def _per_row(source: Source, given: Any, what: str) -> np.ndarray:
    values = as_floats(source.series(given) if isinstance(given, str) else given, what)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (len(source.places),):
        raise KrigletError(f"{what} must be one number for each of {len(source.places):,} points, not {values.shape}.")
    if isinstance(given, pd.Series) and source.table is not None and not given.index.equals(source.index):
        labelled = not any(index.equals(pd.RangeIndex(len(values))) for index in (given.index, source.index))
        if given.index.isin(source.index).all() or labelled:
            raise KrigletError(
                f"{what} and X have different indexes. Align them, or pass .to_numpy() to pair in order."
            )
    return values
