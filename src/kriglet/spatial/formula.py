"""The right-hand side of an R-style formula."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kriglet import limits
from kriglet.errors import KrigletError, counted, listed
from kriglet.spatial.classes import Classes, Value, as_classes, as_numbers, class_key
from kriglet.spatial.design import Design, Factor, Term, evaluate_factors
from kriglet.spatial.expressions import check_tree, find_columns
from kriglet.spatial.polynomials import Polynomial, split_poly
from kriglet.spatial.syntax import parse
from kriglet.spatial.terms import expand

__all__ = ["Design", "Formula"]


@dataclass(frozen=True)
class Formula:
    """A trend, as written.

    >>> Formula("sqrt(dist) + soil").fit({"dist": np.array([1, 4]), "soil": np.array(["clay", "sand"])}).names
    ['Intercept', 'sqrt(dist)', 'soil[sand]']
    """

    text: str

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise KrigletError(f"A trend is a formula in text, such as 'sqrt(dist) + soil', not {self.text!r:.60}.")
        for factor in self._factors():
            check_tree(split_poly(parse(factor))[0])

    def variables(self, available_names: Iterable[str]) -> list[str]:
        """The columns that the formula uses. One that is not available is refused."""
        available = list(available_names)
        trees = (split_poly(parse(factor))[0] for factor in self._factors())
        return list(dict.fromkeys(column for tree in trees for column in find_columns(tree, available).values()))

    def fit(self, columns: Mapping[str, Any]) -> Design:
        """Learn levels and polynomials from the samples on which every factor can be evaluated."""
        products, intercept = expand(self.text)
        if not products:
            return Design(intercept)
        texts, variables = self._factors(), tuple(self.variables(columns))
        rows = len(columns[variables[0]]) if variables else 1
        values, gaps = evaluate_factors(texts, variables, columns, rows)
        if gaps.rows.all():
            causes = [f"{reason} in {counted(int(hit.sum()), 'row')}" for reason, hit in gaps.reasons.items()]
            raise KrigletError(f"The trend {self.text!r} fits no sample: {listed(causes) or 'there are none'}.")
        factors = tuple(_fit_factor(text, value, ~gaps.rows) for text, value in zip(texts, values, strict=True))
        terms = _with_contrasts([tuple(map(texts.index, product)) for product in products], factors, intercept)
        self._check_width(factors, terms, intercept)
        return Design(intercept, variables, factors, terms)

    def _factors(self) -> list[str]:
        return list(dict.fromkeys(factor for term in expand(self.text)[0] for factor in term))

    def _check_width(self, factors: tuple[Factor, ...], terms: tuple[Term, ...], intercept: bool) -> None:
        widths = [len(factor.names) for factor in factors]
        count = intercept + sum(
            math.prod(widths[factor] - skip for factor, skip in zip(term.factors, term.skip, strict=True))
            for term in terms
        )
        if count > limits.TREND_COLUMNS:
            classes = [f" {item.label!r} has {len(item.levels):,} classes." for item in factors if item.levels]
            raise KrigletError(
                f"The trend {self.text!r} expands to {count:,} columns, and the limit is {limits.TREND_COLUMNS}."
                + "".join(classes)
            )


def _fit_factor(text: str, value: Value, usable: np.ndarray) -> Factor:
    _, degree, raw = split_poly(parse(text))
    if degree:
        polynomial = Polynomial(degree) if raw else Polynomial.orthonormal(as_numbers(value)[usable], degree, text)
        return Factor(text, polynomial=polynomial)
    if isinstance(value, Classes) or value.dtype == bool:
        return Factor(text, levels=_levels(as_classes(value), usable))
    return Factor(text)


def _levels(classes: Classes, usable: np.ndarray) -> tuple[str, ...]:
    """The classes present: numbers in numerical order, and text in the order of its categories or of the alphabet."""
    levels: dict[Any, str] = {}
    for code in np.unique(classes.codes[usable]):
        label = classes.labels[code].strip()
        key = class_key(label)
        levels.setdefault(key, label if isinstance(key, str) or label.isalpha() else f"{key:.16g}")
    order = list(levels) if any(isinstance(key, str) for key in levels) else sorted(levels)
    return tuple(levels[key] for key in order)


def _with_contrasts(products: list[tuple[int, ...]], factors: tuple[Factor, ...], intercept: bool) -> tuple[Term, ...]:
    """R's rule: a class leaves out its baseline when earlier terms span what remains of the term without it."""
    classes = {place for place, factor in enumerate(factors) if factor.levels is not None}
    earlier: list[set[int]] = [set()] if intercept else []

    def is_spanned(rest: set[int]) -> bool:
        return any(rest <= term and term - rest <= classes for term in earlier)

    terms = []
    for product in products:
        skip = tuple(int(place in classes and is_spanned(set(product) - {place})) for place in product)
        terms.append(Term(product, skip))
        earlier.append(set(product))
    return tuple(terms)
