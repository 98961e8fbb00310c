"""Reading the text of an expression into a syntax tree."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kriglet import limits
from kriglet.errors import KrigletError

_DEEPEST = 120
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)
      | (?P<method>(?:\.[^\W\d]\w*)+)
      | (?P<quoted>`[^`]+`)
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<symbol>%in%|\*\*|//|&&|\|\||<>|[<>=!]=|[-+*/%^<>=!&|~()\[\],:])
      | (?P<stray>\S)""",
    re.VERBOSE,
)
_KEYWORDS = ("and", "or", "not", "in")
_TRUTHS = {"true": True, "false": False}
# Read as words, & and | bind more loosely than comparisons, which is what "a > 1 & b < 2" means.
_PYTHON_SPELLING = {
    **{"&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "!": "not"},
    **{"^": "**", "=": "==", "<>": "!=", "%in%": "in"},
}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def tokens_of(text: str) -> list[Token]:
    if not isinstance(text, str):
        raise KrigletError(f"An expression must be text, not {text!r:.60}.")
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise KrigletError(
            f"The expression has {len(text):,} characters, and the limit is {limits.EXPRESSION_CHARACTERS:,}."
        )
    tokens = []
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), match[0]
        if kind == "stray":
            raise unreadable(text, f"a {word} is not closed" if word in "\"'`" else f"{word!r} has no meaning here")
        if kind == "name" and word.lower() in _KEYWORDS:
            kind, word = "symbol", word.lower()
        tokens.append(Token(kind, word, *match.span()))
    return tokens


def unreadable(text: str, cause: str) -> KrigletError:
    return KrigletError(f"Cannot read {text!r:.200}: {cause}.")


def is_called(tokens: Sequence[Token], position: int) -> bool:
    return position + 1 < len(tokens) and tokens[position + 1].text == "("


@lru_cache(maxsize=512)
def parse(text: str) -> ast.expr:
    """The tree of an expression. Columns are `Name` nodes, and a function's name is that of a `Name` or `Attribute`.

    Python's parser sees only operators and placeholders. So a column may be called `yield` or `NO2.mean`, and no
    statement, lambda, subscript of a module or other Python construct can be spelled.
    """
    atoms: dict[str, Any] = {}

    def placeholder(atom: Any) -> str:
        atoms[key := f"_{len(atoms)}"] = atom
        return key

    tokens, words = tokens_of(text), []
    for position, (kind, word, _, _) in enumerate(tokens):
        if kind == "symbol":
            words.append(_PYTHON_SPELLING.get(word, word))
        elif kind == "number":
            words.append(placeholder(ast.Constant(float(word.replace("_", "")))))
        elif kind == "text":
            words.append(placeholder(ast.Constant(word[1:-1])))
        elif kind == "method":
            words.append("." + placeholder(word.rpartition(".")[2]))
        elif word.lower() in _TRUTHS:
            words.append(placeholder(ast.Constant(_TRUTHS[word.lower()])))
        elif kind == "name" and is_called(tokens, position):
            owner, _, function = re.sub(r"^(np|numpy|math|pd)\.|^(is|as)\.", r"\2", word).rpartition(".")
            if owner:
                words += [placeholder(ast.Name(owner.removesuffix(".str"))), ".", placeholder(function)]
            else:
                words.append(placeholder(ast.Name(function)))
        else:
            words.append(placeholder(ast.Name(word.strip("`"))))
    hint = 'check its brackets and operators; text goes in "quotes", and a name with spaces or signs in `backticks`'
    return _Restore(atoms).visit(python_tree(" ".join(words), text, hint))


def python_tree(source: str, text: str, hint: str) -> ast.expr:
    """The tree of `source`, which stands for the user's `text`, if it is shallow enough to walk by recursion."""
    too_deep = unreadable(text, f"it chains or nests more than {_DEEPEST} operations")
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError:
        raise unreadable(text, hint if source else "it is empty") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    level: list[ast.AST] = [tree]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return tree


class _Restore(ast.NodeTransformer):
    def __init__(self, atoms: dict[str, Any]) -> None:
        self.atoms = atoms

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.atoms[node.id]

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return ast.Attribute(self.visit(node.value), self.atoms[node.attr])


def column_names(tree: ast.expr) -> list[str]:
    """The columns that a tree uses, from left to right."""
    if isinstance(tree, ast.Name):
        return [tree.id]
    function = tree.func if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) else None
    children = [node for node in ast.iter_child_nodes(tree) if isinstance(node, ast.expr) and node is not function]
    return list(dict.fromkeys(name for child in children for name in column_names(child)))
