"""Samples of a primary variable together with those of secondary ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kriglet.core.cross_empirical import Variable
from kriglet.core.sites import group_rows
from kriglet.errors import KrigletError, collect_notices, counted, listed, notify
from kriglet.io.crs import parse_crs
from kriglet.spatial.frame import Frame
from kriglet.spatial.places import Places, Source, locate
from kriglet.spatial.samples import Samples, read_samples


@dataclass(frozen=True)
class JointSamples(Samples):
    """The rows are the primary variable's. The secondary variables, in the same CRS, may lie anywhere."""

    secondary: Mapping[str, Variable]

    @property
    def names(self) -> list[str]:
        return [self.name, *self.secondary]

    def variables(self, frame: Frame) -> list[Variable]:
        """Every variable in working coordinates, the primary first."""
        own = Variable(self.places.coords, self.values)
        return [Variable(frame.embed(coords), values) for coords, values in (own, *self.secondary.values())]

    def locations(self) -> list[np.ndarray]:
        """For each variable, the number of each sample's location among those of all variables."""
        coords = [variable.coords for variable in self.variables(Frame.fit(self.places.coords, self.places.crs))]
        return np.split(group_rows(np.vstack(coords).T)[0], np.cumsum([len(each) for each in coords[:-1]]))

    def take(self, rows: np.ndarray) -> "JointSamples":
        """A location that loses its primary samples loses its secondary ones too, as an unvisited place has none."""
        own, *others = self.locations()
        gone, secondary = np.setdiff1d(own, own[rows]), {}
        for (name, (coords, values)), location in zip(self.secondary.items(), others, strict=True):
            kept = ~np.isin(location, gone)
            secondary[name] = Variable(coords[kept], values[kept])
        taken = super().take(rows)
        assert isinstance(taken, JointSamples)
        return replace(taken, secondary=secondary)

    def with_collocated(self) -> "JointSamples":
        """With a covariate for each secondary variable: its mean at the row's location, or NaN."""
        own, *others = self.locations()
        columns = {
            name: pd.Series(variable.values).groupby(location).mean().reindex(own).to_numpy()
            for (name, variable), location in zip(self.secondary.items(), others, strict=True)
        }
        return replace(self, places=replace(self.places, columns=columns))


def read_joint_samples(X: Any, y: Any, secondary: Any, error_variance: Any, coords: Any, crs: Any) -> JointSamples:
    """`secondary` names columns of `X`, or maps names to tables that hold them (None stands for `X`)."""
    source = locate(X, coords, crs)
    if crs is not None:
        source = replace(source, places=source.places.in_crs(parse_crs(crs)))
    with collect_notices():  # a row that lacks one variable is not dropped if it has another
        primary = read_samples(source, y, error_variance, ())
    used, others = np.zeros(len(source.places), bool), {}
    used[primary.positions] = True
    for name, table in secondary_tables(secondary).items():
        if table is None:
            found = _column(source, name)
            used[found.positions] = True
        else:
            found = _elsewhere(table, name, primary.places, coords, crs)
        _refuse_copy(primary, found, own_table=table is None)
        others[name] = Variable(found.places.coords, found.values)
    if extra := int(used.sum()) - len(primary):
        notify(f"{counted(extra, 'row')} without a usable {primary.name!r} gave only secondary variables.")
    rows = np.arange(len(used))
    Samples(source.places, rows, None, source.index, rows, primary.name, (), {}).without(
        {
            "a coordinate is missing or infinite": ~np.isfinite(source.places.coords).all(axis=1),
            "no variable has a usable value": ~used,
        }
    )
    return JointSamples(**vars(primary), secondary=others)


def secondary_tables(secondary: Any) -> dict[str, Any]:
    """Each secondary variable's own table, or None."""
    is_list = isinstance(secondary, list | tuple | Mapping | pd.Index | np.ndarray)
    names = list(secondary) if is_list else [secondary]
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise KrigletError(
            'secondary names one or more different columns, as in ["Ni", "Zn"], or maps each name to the table that '
            f"holds it. It cannot be {secondary!r:.60}."
        )
    return dict(secondary) if isinstance(secondary, Mapping) else dict.fromkeys(map(str, names))


def _column(source: Source, name: str) -> Samples:
    with collect_notices():
        found = read_samples(source, name, None, ())
    if (infinite := np.isinf(np.asarray(source.column(name), float))).any():
        count = counted(int(infinite.sum()), "infinite value")
        notify(f"{count} of {name!r} dropped: rows {listed(source.index[infinite])}.")
    return found


def _elsewhere(table: Any, name: str, primary: Places, coords: Any, crs: Any) -> Samples:
    if not isinstance(table, pd.DataFrame):
        raise KrigletError(f"The samples of {name!r} must be a DataFrame or GeoDataFrame, not {type(table).__name__}.")
    has_coords = coords is not None and all(column in table.columns for column in np.ravel(coords))
    source = locate(table, coords if has_coords else None, crs)
    if (dimensions := source.places.coords.shape[1]) != primary.coords.shape[1]:
        raise KrigletError(
            f"The samples of {name!r} have {counted(dimensions, 'coordinate')}, and X has {primary.coords.shape[1]}."
        )
    with collect_notices() as notices:
        found = read_samples(replace(source, places=source.places.in_crs(primary.crs)), name, None, ())
    for notice in notices:
        notify(f"In the table of {name!r}: {notice}")
    return found


def _refuse_copy(primary: Samples, other: Samples, own_table: bool) -> None:
    same_rows = own_table and np.array_equal(primary.positions, other.positions)
    if other.name == primary.name or (same_rows and np.array_equal(primary.values, other.values)):
        raise KrigletError(f"{other.name!r} is the value to be predicted, so it cannot also be a secondary variable.")
