"""The `poly(x, degree)` of formulas."""

import ast
from dataclasses import dataclass
from typing import Self

import numpy as np

from kriglet.errors import KrigletError

_HIGHEST_DEGREE = 12


@dataclass(frozen=True)
class Polynomial:
    """Polynomials orthonormal over the samples, as R's are, by their three-term recurrence; or plain powers."""

    degree: int
    centres: tuple[float, ...] = ()
    norms: tuple[float, ...] = ()

    @classmethod
    def orthonormal(cls, x: np.ndarray, degree: int, text: str) -> Self:
        if (distinct := len(np.unique(x))) <= degree:
            raise KrigletError(f"{text} needs at least {degree + 1} distinct values, but the samples have {distinct}.")
        centres, norms = [], [float(np.sqrt(len(x)))]
        previous, current = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
        with np.errstate(all="ignore"):
            for _ in range(degree):
                centres.append(float(x @ current**2))
                following = (x - centres[-1]) * current - norms[-1] * previous
                norms.append(float(np.hypot.reduce(following)))
                previous, current = current, following / norms[-1]
        return cls(degree, tuple(centres), tuple(norms))

    def columns(self, x: np.ndarray) -> list[np.ndarray]:
        if not self.norms:
            return [x**power for power in range(1, self.degree + 1)]
        columns: list = [0.0, 1 / self.norms[0]]
        for centre, norm, next_norm in zip(self.centres, self.norms, self.norms[1:], strict=False):
            columns.append(((x - centre) * columns[-1] - norm * columns[-2]) / next_norm)
        return columns[2:]


def split_poly(tree: ast.expr) -> tuple[ast.expr, int, bool]:
    """The argument, degree and `raw` of a call of poly. Any other tree comes back with degree 0."""
    if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) and tree.func.id == "poly"):
        return tree, 0, False
    options: dict[str, object] = {"degree": 1, "raw": False}
    for position, node in enumerate(tree.args[1:]):
        match node:
            case ast.Constant(value) if position == 0:
                options["degree"] = value
            case ast.Compare(ast.Name("degree" | "raw" as name), [ast.Eq()], [ast.Constant(value)]):
                options[name] = value
            case _:
                options["degree"] = None
                break
    degrees = range(1, _HIGHEST_DEGREE + 1)
    if not tree.args or options["degree"] not in degrees:
        raise KrigletError(f"poly takes one variable and a degree from 1 to {_HIGHEST_DEGREE}, as in poly(dist, 2).")
    return tree.args[0], next(degree for degree in degrees if degree == options["degree"]), bool(options["raw"])
