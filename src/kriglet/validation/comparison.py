"""The outcome of comparing methods."""

from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError, counted, nearest_names
from kriglet.estimators.base import SpatialEstimator
from kriglet.validation.ranking import BEST
from kriglet.validation.results import Validation, labels_in
from kriglet.validation.verdict import figure


@dataclass(frozen=True, eq=False)
class Comparison:
    """The outcome of `compare`."""

    table: pd.DataFrame
    """A row for each method, best first. `difference` is in RMSE from the best, with the ends of its 95% interval."""
    validations: dict[str, Validation]
    models: dict[str, SpatialEstimator]
    """An unfitted copy of each method, baselines included."""
    scheme: str
    count: int
    """The number of held-out predictions that each method is scored on."""
    choice: str
    """The method to use."""
    verdict: str
    notices: list[str]
    tested: Any
    """The caller's table of the samples that were predicted."""

    @property
    def best(self) -> str:
        """The method with the lowest RMSE."""
        return str(self.table.index[0])

    @property
    def name(self) -> str:
        """What was predicted."""
        return self.validations[self.choice].name

    def worst(self, count: int = 5, label: Any = None, model: str | None = None) -> pd.DataFrame:
        """The largest errors of `model`, by default the choice. `label` is a column that names the samples."""
        if model is not None and model not in self.validations:
            raise KrigletError(f"No method is called {model!r}. {nearest_names(model, self.validations)}")
        return self.validations[self.choice if model is None else model].worst(count, labels_in(self.tested, label))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the single predictions, ready for JSON. A score that a method lacks is None."""
        rows = self.table.reset_index().to_dict("records")
        return {
            "value": self.name,
            "scheme": self.scheme,
            "count": self.count,
            "best": self.best,
            "choice": self.choice,
            "verdict": self.verdict,
            "table": [{key: _plain(value) for key, value in row.items()} for row in rows],
            "notices": list(self.notices),
        }

    def formatted(self) -> pd.DataFrame:
        """The table as text, rounded for reading."""
        forms = {"r": "{:.2f}".format, "r2": "{:.2f}".format, "coverage": "{:.0%}".format}
        scores = self.table.loc[:, :"coverage"]
        scores = scores.assign(bias=scores["bias"].mask(scores["bias"].abs() < 1e-9 * scores["rmse"], 0.0))  # rounding
        text = scores.apply(lambda column: column.map(forms.get(column.name, figure))).where(scores.notna(), "")
        text["rmse above best (95%)"] = [
            "" if standing == BEST else f"{figure(difference)} ({figure(low)} to {figure(high)})"
            for difference, low, high, standing in self.table.loc[:, "difference":].to_numpy()
        ]
        return text.assign(standing=self.table["standing"]).rename_axis(None)

    def _heading(self) -> str:
        return f"Comparison of methods for {self.name}: {counted(self.count, 'sample')} ({self.scheme})"

    def _paragraphs(self) -> list[str]:
        return [self.verdict, *(f"Notice: {notice}" for notice in self.notices)]

    def __repr__(self) -> str:
        return "\n".join([self._heading(), self.formatted().to_string(), *(fill(p, 100) for p in self._paragraphs())])

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in self._paragraphs())
        return f"<p><strong>{escape(self._heading())}</strong></p>{self.formatted().to_html(border=0)}{paragraphs}"


def _plain(value: Any) -> Any:
    return value if isinstance(value, str) else float(value) if np.isfinite(value) else None
