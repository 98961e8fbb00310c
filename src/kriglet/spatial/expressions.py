"""Evaluating expressions over columns. Nothing reaches `eval`: only the nodes and functions listed here run."""

import ast
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from kriglet.errors import KrigletError, counted, nearest_names
from kriglet.io.columns import find_column
from kriglet.spatial.classes import Classes, Value, as_classes, as_numbers, is_missing, value_of
from kriglet.spatial.syntax import column_names, parse, tokens_of

# All numbers are float64, so 9**9**9 is infinity at once rather than a long computation.
_ARITHMETIC: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_ORDERINGS: dict[type, Callable] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_NUMPY_NAMES = (
    "log log10 log2 log1p exp expm1 sqrt cbrt square abs sign floor ceil sin cos tan arcsin arccos arctan arctan2 "
    "sinh cosh tanh radians degrees deg2rad hypot power minimum maximum isfinite"
)
_NUMERIC: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in _NUMPY_NAMES.split()},
    **{"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "atan2": np.arctan2, "round": np.rint},
    **{"pmin": np.minimum, "pmax": np.maximum},
}
_TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "contains": str.__contains__,
}
_TEXT_CHANGES: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "strip": str.strip}
_MISSING_TESTS = {"isna": True, "isnull": True, "isnan": True, "notna": False, "notnull": False}
_CLASS_MAKERS = ("C", "factor", "asfactor")
_ARGUMENT_COUNTS = {
    **{name: function.nin for name, function in _NUMERIC.items()},
    **dict.fromkeys((*_TEXT_CHANGES, *_MISSING_TESTS, *_CLASS_MAKERS, "I"), 1),
    **dict.fromkeys((*_TEXT_TESTS, "isin"), 2),
    **dict.fromkeys(("between", "clip", "where", "ifelse"), 3),
}
_CONSTANTS = {"pi": np.pi, "np.pi": np.pi}


def select_rows(table: pd.DataFrame, expression: str) -> np.ndarray:
    """Which rows meet a condition.

    >>> select_rows(pd.DataFrame({"z": [1, 5, 9], "kind": ["a", "a", "b"]}), "z > 2 & kind = 'a'").tolist()
    [False, True, False]
    """
    tokens_of(expression)  # refuses what is not text before the cache would hash it
    tree = parse(expression)
    try:
        found = find_columns(tree, table.columns)
    except KrigletError as error:
        raise KrigletError(f'{error} Text goes in quotes, as in kind == "rural".') from None
    evaluator = Evaluator({name: value_of(table[column], name) for name, column in found.items()})
    return np.broadcast_to(_as_truth(evaluator.evaluate(tree)), len(table)).copy()


def find_columns(tree: ast.expr, available: Any) -> dict[str, Any]:
    """For each name in the tree, the column that it means."""
    names = [name for name in column_names(tree) if name in available or name not in _CONSTANTS]
    return {name: find_column(name, available) for name in names}


def check_tree(tree: ast.expr) -> None:
    """Refuse unknown functions before there is any data."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and not _is_list(node):
            _function_and_arguments(node)


class Evaluator:
    """Evaluates trees on one set of columns."""

    def __init__(self, columns: Mapping[str, Value]) -> None:
        self.columns = columns
        self.compared_nan: Any = False  # rows where a comparison hid a NaN behind False

    def evaluate(self, tree: ast.expr) -> Value:
        with np.errstate(all="ignore"):
            return self._value(tree)

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(name):
                return self.columns[name] if name in self.columns else np.array(_CONSTANTS[name])
            case ast.Constant(str(text)):
                return Classes(np.array(0), [text])
            case ast.Constant(number):
                return np.array(number)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)](as_numbers(self._value(left)), as_numbers(self._value(right)))
            case ast.UnaryOp(ast.Not(), operand):
                return ~_as_truth(self._value(operand))
            case ast.UnaryOp(sign, operand):
                return as_numbers(self._value(operand)) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BoolOp(operator, operands):
                join = np.logical_and if isinstance(operator, ast.And) else np.logical_or
                return reduce(join, (_as_truth(self._value(operand)) for operand in operands))
            case ast.Compare(left, operators, rights):
                return self._chain(self._value(left), operators, rights)
            case ast.Call() if not _is_list(node):
                return self._call(*_function_and_arguments(node))
            case ast.Attribute(_, name):
                raise KrigletError(f"'.{name}' must be a function with its brackets, as in name.endswith('x').")
        raise KrigletError("Lists can only follow 'in', and indexing is not supported. Join conditions with 'and'.")

    def _chain(self, left: Value, operators: list[ast.cmpop], rights: list[ast.expr]) -> np.ndarray:
        result = np.array(True)
        for operator, node in zip(operators, rights, strict=True):
            if isinstance(operator, ast.In | ast.NotIn):
                result = result & (self._is_in(left, node) ^ isinstance(operator, ast.NotIn))
                continue
            right = self._value(node)
            self.compared_nan = self.compared_nan | is_missing(left) | is_missing(right)
            if isinstance(operator, ast.Eq | ast.NotEq):
                result = result & (_equal(left, right) ^ isinstance(operator, ast.NotEq))
            else:
                result = result & _ordered(_ORDERINGS[type(operator)], left, right)
            left = right
        return result

    def _is_in(self, value: Value, node: Any) -> np.ndarray:
        if not _is_list(node) and column_names(node):
            raise KrigletError("'in' takes a list, as in soil in [1, 2]. To search text, use name.contains('x').")
        items = (node.args if isinstance(node, ast.Call) else node.elts) if _is_list(node) else [node]
        self.compared_nan = self.compared_nan | is_missing(value)
        return reduce(np.logical_or, (_equal(value, self._value(item)) for item in items), np.array(False))

    def _call(self, name: str, nodes: list[ast.expr]) -> Value:
        first = self._value(nodes[0])
        if name == "isin":
            return self._is_in(first, nodes[1])
        rest = [self._value(node) for node in nodes[1:]]
        if name in _NUMERIC:
            return _NUMERIC[name](*map(as_numbers, (first, *rest)))
        if name in _MISSING_TESTS:
            return is_missing(first) == _MISSING_TESTS[name]
        if name in _TEXT_TESTS:
            part, text = as_classes(rest[0]), as_classes(first)
            if np.ndim(part.codes) or len(part.labels) != 1:
                raise KrigletError(f"{name} takes text in quotes, as in name.{name}('x').")
            return text.spread((_TEXT_TESTS[name](label, part.labels[0]) for label in text.labels), False)
        if name in _TEXT_CHANGES:
            text = as_classes(first)
            return text._replace(labels=[_TEXT_CHANGES[name](label) for label in text.labels])
        if name == "between":
            return _ordered(np.greater_equal, first, rest[0]) & _ordered(np.less_equal, first, rest[1])
        if name == "clip":
            return np.clip(as_numbers(first), as_numbers(rest[0]), as_numbers(rest[1]))
        if name in ("where", "ifelse"):
            return np.where(_as_truth(first), as_numbers(rest[0]), as_numbers(rest[1]))
        return as_classes(first) if name in _CLASS_MAKERS else first


def _is_list(node: ast.expr) -> bool:
    is_r_vector = isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "c"
    return is_r_vector or isinstance(node, ast.List | ast.Tuple)


def _function_and_arguments(call: ast.Call) -> tuple[str, list[ast.expr]]:
    """`a.f(b)` is read as `f(a, b)`."""
    match call.func:
        case ast.Name(name):
            arguments = call.args
        case ast.Attribute(owner, name):
            arguments = [owner, *call.args]
        case _:
            raise KrigletError("An operator is missing before a bracket.")
    if name not in _ARGUMENT_COUNTS:
        raise KrigletError(f"There is no function {name!r}. {nearest_names(name, _ARGUMENT_COUNTS)}")
    if len(arguments) != _ARGUMENT_COUNTS[name] or call.keywords:
        raise KrigletError(f"{name} takes {counted(_ARGUMENT_COUNTS[name], 'argument')}, not {len(arguments)}.")
    return name, arguments


def _as_truth(value: Value) -> np.ndarray:
    numbers = as_numbers(value, strict=False)
    if not ((numbers == 0) | (numbers == 1) | is_missing(value)).all():
        raise KrigletError("A condition must be true or false for each row, as in zinc > 100.")
    return numbers == 1


def _equal(left: Value, right: Value) -> np.ndarray:
    if isinstance(left, Classes) and isinstance(right, Classes):
        return np.equal(*_ranks(left, right))
    return as_numbers(left, strict=False) == as_numbers(right, strict=False)


def _ordered(compare: Callable, left: Value, right: Value) -> np.ndarray:
    try:
        return compare(as_numbers(left), as_numbers(right))
    except KrigletError:
        if isinstance(left, Classes) and isinstance(right, Classes):
            return compare(*_ranks(left, right))
        raise


def _ranks(left: Classes, right: Classes) -> list[np.ndarray]:
    """Each label's place in alphabetical order, which for ISO dates is the order of time."""
    rank = {label: place for place, label in enumerate(sorted({*left.labels, *right.labels}))}
    return [side.spread((rank[label] for label in side.labels), np.nan) for side in (left, right)]
