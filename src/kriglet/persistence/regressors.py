"""Forests and linear models as arrays, which outlive the scikit-learn version that fitted them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model

from kriglet.errors import KrigletError
from kriglet.kernels.trees import FEATURE, LEAF, LEFT, RIGHT, sum_trees
from kriglet.persistence.archive import checked
from kriglet.persistence.values import Unsavable, decode_each, encode_each, known

_FORESTS = ("RandomForestRegressor", "ExtraTreesRegressor")
_LINEAR = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("BayesianRidge", "HuberRegressor", "QuantileRegressor", "TheilSenRegressor"),
)
_CLASSES = {
    name: getattr(module, name) for module, names in [(ensemble, _FORESTS), (linear_model, _LINEAR)] for name in names
}


@dataclass(frozen=True, eq=False)
class StoredLinear:
    """A fitted linear model."""

    coef_: np.ndarray
    intercept_: float

    @classmethod
    def of(cls, fitted: Any) -> "StoredLinear":
        return cls(np.ravel(fitted.coef_).astype(float), np.asarray(fitted.intercept_, float).item())

    @classmethod
    def restore(cls, stored: dict[str, Any], features: int) -> "StoredLinear":
        intercept = checked(np.array([stored["intercept"]], float), "coefficients", (1,)).item()
        return cls(checked(stored["coefficients"], "coefficients", (features,)), intercept)

    def store(self) -> dict[str, Any]:
        return {"coefficients": self.coef_, "intercept": self.intercept_}

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return np.asarray(table, float) @ self.coef_ + self.intercept_


@dataclass(frozen=True, eq=False)
class StoredForest:
    """A fitted forest: the nodes of all its trees, as `sum_trees` takes them."""

    roots: np.ndarray
    links: np.ndarray
    numbers: np.ndarray
    feature_importances_: np.ndarray

    @classmethod
    def of(cls, fitted: Any) -> "StoredForest":
        trees = [each.tree_ for each in fitted.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        links, numbers = [], []
        for root, tree in zip(roots, trees, strict=True):
            is_leaf = tree.children_left < 0
            rows = np.column_stack([tree.children_left + root, tree.children_right + root, tree.feature])
            links.append(np.where(is_leaf[:, None], LEAF, rows).astype(np.int32))
            numbers.append(np.where(is_leaf, tree.value[:, 0, 0], tree.threshold))
        return cls(roots.astype(np.int32), np.vstack(links), np.concatenate(numbers), fitted.feature_importances_)

    @classmethod
    def restore(cls, stored: dict[str, Any], features: int) -> "StoredForest":
        roots = checked(stored["roots"], "trees", (None,), np.int32)
        links = checked(stored["links"], "trees", (None, 3), np.int32)
        forks = np.flatnonzero(links[:, LEFT] != LEAF)
        # Children come after their parent, so every walk ends, and ends inside the array.
        bounds = [(roots, 0, len(links)), (links[forks, FEATURE], 0, features)]
        bounds += [(links[forks, side], forks + 1, len(links)) for side in (LEFT, RIGHT)]  # type: ignore[misc]
        if not len(roots) or not all(((low <= found) & (found < high)).all() for found, low, high in bounds):
            raise KrigletError("it is damaged: a tree refers to a node or a feature that it cannot have.")
        numbers = checked(stored["numbers"], "trees", (len(links),))
        return cls(roots, links, numbers, checked(stored["importances"], "importances", (features,)))

    def store(self) -> dict[str, Any]:
        importances = self.feature_importances_
        return {"roots": self.roots, "links": self.links, "numbers": self.numbers, "importances": importances}

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        # scikit-learn rounds the features to float32, and compares them with float64 thresholds.
        with np.errstate(over="ignore"):
            rows = np.array(table, np.float32, order="C")
        if rows.shape[1:] != self.feature_importances_.shape:
            raise KrigletError(f"The forest takes {len(self.feature_importances_)} columns, not shape {rows.shape}.")
        if np.isnan(rows).any():
            raise KrigletError("The forest cannot predict where a feature is missing.")
        total = np.zeros(len(rows))
        sum_trees(self.roots, self.links, self.numbers, rows, total)
        return total / len(self.roots)


def store_as_arrays(template: Any, fitted: Any) -> dict[str, Any] | None:
    """A regressor's parameters and what it learnt; None if it is of another kind."""
    name = type(template).__name__
    # The arrays hold thresholds only, and not the splits by class that newer forests can make.
    if type(template) is not _CLASSES.get(name) or getattr(template, "categorical_features", None) is not None:
        return None
    try:
        parameters = encode_each(template.get_params(deep=False))
    except Unsavable:
        return None
    kind = _stored_kind(name)
    learnt = fitted if isinstance(fitted, kind) else kind.of(fitted)
    return {"type": name, "parameters": parameters, **learnt.store()}


def restore_from_arrays(stored: dict[str, Any], features: int) -> tuple[Any, StoredForest | StoredLinear]:
    """The unfitted regressor, with those of its parameters that still exist, and the fitted one."""
    template = known(stored["type"], _CLASSES)()
    current = template.get_params(deep=False)
    template.set_params(**{name: value for name, value in decode_each(stored["parameters"]).items() if name in current})
    return template, _stored_kind(stored["type"]).restore(stored, features)


def _stored_kind(name: str) -> type[StoredForest] | type[StoredLinear]:
    return StoredForest if name in _FORESTS else StoredLinear
