"""The table that a scikit-learn regressor is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kriglet.spatial.classes import class_key
from kriglet.spatial.formula import Design, Formula
from kriglet.spatial.places import Places

_ENCODERS = {"ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}


@dataclass(frozen=True)
class Features:
    """Each feature has a design of its own, which knows its classes and says why a row has no value."""

    names: tuple[str, ...]
    designs: tuple[Design, ...]
    encode: bool

    @classmethod
    def fit(cls, names: list[str], places: Places, encode: bool) -> "Features":
        designs = [Formula(f"0 + `{name}`").fit({name: places.columns[name]}) for name in names]
        return cls(tuple(names), tuple(designs), encode)

    @staticmethod
    def encoded_by(regressor: Any) -> bool:
        """Whether the regressor deals with classes itself, and so wants the columns as they are."""
        parts = [regressor, *regressor.get_params(deep=True).values()]
        return any(
            type(part).__name__ in _ENCODERS or getattr(part, "categorical_features", None) is not None
            for part in parts
        )

    def table(self, places: Places) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The features at places, and the rows that lack one, each under one reason."""
        columns: dict[str, Any] = {}
        gaps, lacking = {}, np.zeros(len(places), bool)
        for name, design in zip(self.names, self.designs, strict=True):
            matrix, reasons = design.matrix(places.columns, len(places))
            for reason, hit in reasons.items():
                gaps[reason], lacking = hit & ~lacking, hit | lacking
            levels = design.factors[0].levels
            if levels is None:
                columns[name] = matrix[:, 0]
            elif self.encode:
                columns |= {f"{name}_{level}": column for level, column in zip(levels, matrix.T, strict=True)}
            else:
                keys = [class_key(level) for level in levels]
                labels = levels if any(isinstance(key, str) for key in keys) else keys
                columns[name] = pd.Categorical.from_codes(matrix.argmax(axis=1), labels)
        return pd.DataFrame(columns), gaps
