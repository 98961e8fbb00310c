"""A formula fitted to samples: plain data from which the trend's columns are made for any rows."""

import ast
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kriglet.errors import KrigletError
from kriglet.io.columns import find_column
from kriglet.spatial.classes import Value, as_classes, as_numbers, class_key, is_missing, value_of
from kriglet.spatial.expressions import Evaluator, find_columns
from kriglet.spatial.polynomials import Polynomial, split_poly
from kriglet.spatial.syntax import parse

_MOST_CLASSES_NAMED = 8


@dataclass(frozen=True)
class Factor:
    """One expression of a formula: a number, a class with `levels`, or a `polynomial`."""

    text: str
    levels: tuple[str, ...] | None = None
    polynomial: Polynomial | None = None

    @property
    def label(self) -> str:
        tree = parse(self.text)
        return tree.id if isinstance(tree, ast.Name) else self.text

    @property
    def names(self) -> list[str]:
        parts = range(1, self.polynomial.degree + 1) if self.polynomial else self.levels
        return [self.label] if parts is None else [f"{self.label}[{part}]" for part in parts]


@dataclass(frozen=True)
class Term:
    """A product of factors, by position. A class whose `skip` is 1 leaves out its first level, the baseline."""

    factors: tuple[int, ...]
    skip: tuple[int, ...]


class Gaps:
    """The rows that cannot be evaluated, each under the first reason that hit it."""

    def __init__(self, rows: int) -> None:
        self.reasons: dict[str, np.ndarray] = {}
        self.rows = np.zeros(rows, bool)

    def add(self, reason: str, hit: Any) -> None:
        if np.any(hit) and (new := hit & ~self.rows).any():
            self.reasons[reason] = self.reasons.get(reason, False) | new
            self.rows |= new


@dataclass(frozen=True)
class Design:
    """Made by `Formula.fit`. If there is an `intercept`, it is column 0."""

    intercept: bool = True
    variables: tuple[str, ...] = ()
    factors: tuple[Factor, ...] = ()
    terms: tuple[Term, ...] = ()

    @property
    def names(self) -> list[str]:
        return ["Intercept"] * self.intercept + [
            ":".join(parts) for parts in self._products([factor.names for factor in self.factors])
        ]

    def matrix(self, columns: Mapping[str, Any], rows: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The trend's columns, and for each reason why rows are NaN, a mask of those rows."""
        if not self.terms:
            return np.ones((rows, int(self.intercept))), {}
        values, gaps = evaluate_factors([factor.text for factor in self.factors], self.variables, columns, rows)
        with np.errstate(all="ignore"):
            encoded = [_encode(factor, value, gaps) for factor, value in zip(self.factors, values, strict=True)]
            products = self._products(encoded)
            matrix = np.empty((self.intercept + len(products), rows))
            matrix[: int(self.intercept)] = 1
            for column, (first, *others) in zip(matrix[int(self.intercept) :], products, strict=True):
                column[:] = first
                for other in others:
                    column *= other
        gaps.add("a term of the trend overflows", ~np.isfinite(matrix).all(axis=0))
        matrix = np.ascontiguousarray(matrix.T)
        matrix[gaps.rows] = np.nan
        return matrix, gaps.reasons

    def _products(self, parts: list[list]) -> list[tuple]:
        """For each column, the parts of factors that multiply to it. The first factor varies fastest, as in R."""
        products = []
        for term in self.terms:
            kept = [parts[factor][skip:] for factor, skip in zip(term.factors, term.skip, strict=True)]
            products += [product[::-1] for product in itertools.product(*kept[::-1])]
        return products


def evaluate_factors(
    texts: list[str], variables: tuple[str, ...], columns: Mapping[str, Any], rows: int
) -> tuple[list[Value], Gaps]:
    """The value of each factor, before any polynomial or contrast, and the rows that lack one."""
    gaps, known, values = Gaps(rows), {}, []
    for name in variables:
        column = columns[name if name in columns else find_column(name, columns)]
        if np.shape(column) != (rows,):
            raise KrigletError(f"{name!r} must be one column of {rows:,} values, not of shape {np.shape(column)}.")
        known[name] = value_of(column, name)
        gaps.add(f"{name!r} is missing", is_missing(known[name]))
    for text in texts:
        tree, _, _ = split_poly(parse(text))
        evaluator = Evaluator({name: known[column] for name, column in find_columns(tree, variables).items()})
        value = evaluator.evaluate(tree)
        if np.ndim(array := value if isinstance(value, np.ndarray | np.generic) else value.codes) == 0:
            raise KrigletError(f"The term {text} does not depend on any column.")
        undefined = ~np.isfinite(array) if array is value else is_missing(value)
        shown = repr(tree.id) if isinstance(tree, ast.Name) else text
        gaps.add(f"{shown} is not finite", undefined | evaluator.compared_nan)
        values.append(value)
    return values, gaps


def _encode(factor: Factor, value: Value, gaps: Gaps) -> list[np.ndarray]:
    if factor.levels is None:
        numbers = as_numbers(value)
        return factor.polynomial.columns(numbers) if factor.polynomial else [numbers]
    classes = as_classes(value)
    places = {class_key(level): place for place, level in enumerate(factor.levels)}
    level = classes.spread((places.get(class_key(label), -1) for label in classes.labels), -1)
    if (unseen := (level < 0) & ~gaps.rows).any():
        for code in np.unique(classes.codes[unseen])[:_MOST_CLASSES_NAMED]:
            key = class_key(classes.labels[code])
            shown = repr(key) if isinstance(key, str) else f"{key:.16g}"
            gaps.add(f"class {shown} of {factor.label!r} was never sampled", classes.codes == code)
        gaps.add(f"further classes of {factor.label!r} were never sampled", unseen)
    return [level == place for place in range(len(factor.levels))]
