"""One model's held-out predictions."""

from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.io.columns import find_column
from kriglet.models.checks import whole_number
from kriglet.spatial.places import AXES
from kriglet.spatial.samples import Samples
from kriglet.validation.scores import COLUMNS, score

TEST_SET = "a separate test set"


@dataclass(frozen=True, eq=False)
class Validation:
    """The outcome of `cross_validate` or `evaluate`."""

    table: pd.DataFrame
    """A row for each sample, under the caller's index."""
    scheme: str
    refitted: bool
    """Whether parameters were fitted anew in each fold, rather than held fixed."""
    name: str = "value"
    positions: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """Each row's position in the caller's table."""

    @classmethod
    def of(cls, tested: Samples, rows: np.ndarray, fold: np.ndarray, scheme: str, refitted: bool) -> "Validation":
        """From the output of `judge` for each tested sample."""
        place = dict(zip((*AXES[:2], "level"), tested.places.coords.T, strict=False))
        table = pd.DataFrame({**place, **dict(zip(COLUMNS, rows.T, strict=True)), "fold": fold}, tested.index)
        if (empty := table["prediction"].isna()).any():
            notify(
                f"{counted(int(empty.sum()), 'sample')} could not be predicted and did not count towards the scores "
                f"(no neighbours, or a class that no other sample has): rows {listed(table.index[empty])}."
            )
        return cls(table, scheme, refitted, tested.name, tested.positions)

    @cached_property
    def scores(self) -> pd.Series:
        """rmse, mae, bias, r, r2, crps, z_mean, z_sd, and the coverage of 95% intervals."""
        return score(self.table)

    def worst(self, count: int = 5, label: Any = None) -> pd.DataFrame:
        """The rows with the largest errors. `label`, one name for each of the caller's rows, becomes a column."""
        sizes = self.table["error"].abs().to_numpy()
        order = np.argsort(-sizes, kind="stable")[: min(whole_number("count", count), np.isfinite(sizes).sum())]
        rows = self.table.iloc[order].copy()
        if label is not None:
            if np.ndim(label) != 1 or len(label) <= self.positions.max():
                raise KrigletError('label must hold a name for each row of the samples, as samples["site"] does.')
            heading = getattr(label, "name", None)
            heading = "label" if heading is None or heading in rows else heading
            rows.insert(0, heading, np.asarray(label)[self.positions[order]])
        return rows

    def _heading(self) -> str:
        samples = counted(len(self.table), "sample")
        if self.scheme == TEST_SET:
            return f"Validation of {self.name} on {TEST_SET} of {samples}"
        how = "refitted in each fold" if self.refitted else "model fixed"
        return f"Cross-validation of {self.name}: {samples} ({self.scheme}, {how})"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.scores.dropna().to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        table = self.scores.dropna().to_frame().T.to_html(index=False, float_format="{:.4g}".format, border=0)
        return f"<p><strong>{escape(self._heading())}</strong></p>{table}"


def labels_in(source: Any, label: Any) -> Any:
    """`label` itself or, if it is a name, that column of `source`."""
    if not isinstance(label, str):
        return label
    if not isinstance(source, pd.DataFrame):
        raise KrigletError(f"The label {label!r} needs the samples as a DataFrame. Pass the names themselves.")
    return source[find_column(label, source.columns)]
