"""Expanding a formula into its terms. formulaic does the algebra, and sees only placeholders for the factors."""

import ast
import math
from functools import lru_cache

from kriglet import limits
from kriglet.errors import KrigletError
from kriglet.spatial.syntax import Token, is_called, python_tree, tokens_of, unreadable

_OPERATORS = ("+", "-", "*", "/", ":", "^", "**", "(", ")")
_HINT = (
    "terms are joined by + - * : / and ^, other arithmetic goes inside I(...), and a name with spaces in `backticks`"
)
_HIGHEST_POWER = 10
_MOST_PRODUCTS = 20_000  # formulaic expands a power of n terms through all n^k products


@lru_cache(maxsize=256)
def expand(text: str) -> tuple[tuple[tuple[str, ...], ...], bool]:
    """The terms, each as the texts of its factors, in R's order; and whether there is an intercept.

    >>> expand("sqrt(dist) * soil - 1")
    ((('sqrt(dist)',), ('soil',), ('sqrt(dist)', 'soil')), False)
    """
    words, factors = _skeleton(text)
    if words == ["1"]:
        return (), True
    python = " ".join({":": "@", "^": "**"}.get(word, word) for word in words)
    _most_terms(python_tree(python, text, _HINT), text)
    if all(word in factors for word in words[::2]) and set(words[1::2]) <= {"+"}:
        return tuple((factors[word],) for word in dict.fromkeys(words[::2])), True  # spares a slow import

    from formulaic import Formula

    try:
        terms = [[factor.expr for factor in term.factors] for term in Formula(" ".join(words))]
    except Exception as error:  # formulaic lets built-in errors out on odd input
        raise unreadable(text, _HINT) from error
    if any("0" in term for term in terms):
        raise unreadable(text, "0 can only be added, to remove the intercept")
    expanded = dict.fromkeys(tuple(factors[word] for word in term if word != "1") for term in terms)
    return tuple(term for term in expanded if term), () in expanded


def _skeleton(text: str) -> tuple[list[str], dict[str, str]]:
    """The formula's words with a placeholder for each factor, and the text that each stands for."""
    tokens = tokens_of(text)
    position = int(bool(tokens) and tokens[0].text == "~")
    words: list[str] = []
    factors: dict[str, str] = {}
    placeholders: dict[tuple[str, ...], str] = {}
    while position < len(tokens):
        token, end = tokens[position], position + 1
        if token.kind in ("name", "quoted"):
            end = _end_of_factor(tokens, position)
            spelling = tuple(item.text.strip("`") for item in tokens[position:end])
            words.append(placeholders.setdefault(spelling, f"f{len(placeholders)}"))
            factors.setdefault(words[-1], text[token.start : tokens[end - 1].end])
        elif token.text == "~":
            raise KrigletError(
                f"Give only the right-hand side of the formula, {text[token.end :].strip()!r}: "
                "the value to predict is named separately."
            )
        elif token.text in (*_OPERATORS, "0", "1") or (token.text.isdigit() and words[-1:] in (["^"], ["**"])):
            words.append(token.text)
        else:
            raise unreadable(text, _HINT)
        position = end
    return words, factors


def _end_of_factor(tokens: list[Token], start: int) -> int:
    depth = 0
    for position in range(start, len(tokens)):
        depth += {"(": 1, ")": -1}.get(tokens[position].text, 0)
        has_method = position + 1 < len(tokens) and tokens[position + 1].kind == "method"
        if not (depth or has_method or is_called(tokens, position)):
            return position + 1
    return len(tokens)


def _most_terms(node: ast.expr, text: str) -> int:
    """A bound on the terms that a formula expands to, found before any are made."""
    match node:
        case ast.Name() | ast.Constant():
            return 1
        case ast.UnaryOp(_, operand):
            return _most_terms(operand, text)
        case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) if 0 < power <= _HIGHEST_POWER:
            size = _most_terms(base, text)
            if size == 1 and power > 1:
                raise unreadable(text, f"^ crosses terms, so a^{power} is just a. For a power write I(a^{power})")
            count = sum(math.comb(size, order) for order in range(1, power + 1))
            count = count if size**power <= _MOST_PRODUCTS else size**power
        case ast.BinOp(_, ast.Pow(), _):
            raise unreadable(text, f"^ crosses terms, up to order {_HIGHEST_POWER}. For a power write I(a^2)")
        case ast.BinOp(left, operator, right):
            a, b = _most_terms(left, text), _most_terms(right, text)
            count = {ast.Mult: a * b + a + b, ast.MatMult: a * b}.get(type(operator), a + b)
        case _:
            raise unreadable(text, _HINT)
    if count > limits.TREND_COLUMNS:
        raise unreadable(text, f"it expands to too many terms (the limit is {limits.TREND_COLUMNS})")
    return count
