"""The joint model of several variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kriglet.errors import KrigletError, listed, nearest_names
from kriglet.kernels.covariance import PackedModel
from kriglet.models.transforms import Transform
from kriglet.models.variogram import Nested, Nugget, Structure, Variogram, pack

Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True, init=False)
class Coregionalisation:
    """A linear model of coregionalisation: structures that all variables share, each with a matrix of partial sills.

    A structure gives the family, range and anisotropy. Its own `psill` is replaced by its matrix, whose rows and
    columns follow `variables`. Every matrix must be symmetric and positive semi-definite. With `transforms`
    (one for each variable, or None), the sills describe the transformed values.

    >>> import kriglet as kg
    >>> model = Coregionalisation(["Cd", "Zn"], [kg.Spherical(psill=1, range=2)], [[[0.5, 9], [9, 650]]])
    >>> model.variogram("Cd")
    Nugget(psill=0) + Spherical(psill=0.5, range=2, scale=2)
    >>> model.semivariance("Cd", "Zn", [1, 3])
    array([6.1875, 9.    ])
    """

    variables: tuple[str, ...]
    structures: tuple[Structure, ...]
    sills: tuple[Matrix, ...]
    nugget: Matrix
    transforms: tuple[Transform | None, ...]

    def __init__(
        self,
        variables: Sequence[str],
        structures: Sequence[Structure],
        sills: Sequence[ArrayLike],
        nugget: ArrayLike | None = None,
        transforms: Sequence[Transform | None] | None = None,
    ) -> None:
        names = (variables,) if isinstance(variables, str) else tuple(map(str, variables))
        if len(names) < 2 or len(set(names)) < len(names):
            raise KrigletError(f"A coregionalisation needs two or more different variables, not {list(names)}.")
        if not np.iterable(structures) or not all(isinstance(s, Structure) and s.has_sill for s in structures):
            raise KrigletError(
                "structures must be a list of families with a sill, such as [Spherical(psill=1, range=...)]. "
                "The nugget's matrix goes in nugget=."
            )
        if not np.iterable(sills) or len(sills) != len(structures):
            raise KrigletError(f"sills must be a list with a matrix for each structure, {len(structures)} in all.")
        scales = (None,) * len(names) if transforms is None else tuple(transforms) if np.iterable(transforms) else ()
        if len(scales) != len(names) or not all(isinstance(each, Transform | None) for each in scales):
            raise KrigletError("transforms must be a list with a transform, such as Log(), or None for each variable.")
        vars(self).update(
            transforms=scales,
            variables=names,
            structures=tuple(structure.changed({"psill": 1.0}) for structure in structures),
            sills=tuple(_valid(m, names, type(s).__name__) for s, m in zip(structures, sills, strict=True)),
            nugget=_valid(np.zeros((len(names),) * 2) if nugget is None else nugget, names, "the nugget"),
        )
        if flat := [repr(name) for name, spread in zip(names, self.spreads, strict=True) if not spread]:
            raise KrigletError(f"Every sill of {listed(flat)} is zero. Give it a positive sill, or leave it out.")

    @property
    def matrices(self) -> np.ndarray:
        """The structures' sills and then the nugget's, as one array."""
        return np.array([*self.sills, self.nugget])

    @property
    def spreads(self) -> np.ndarray:
        """Each variable's standard deviation: the root of its total sill."""
        return np.sqrt(self.matrices.sum(axis=0).diagonal())

    @property
    def correlation(self) -> np.ndarray:
        """The matrix of correlations between the variables at one place."""
        return self.matrices.sum(axis=0) / np.outer(self.spreads, self.spreads)

    def variogram(self, variable: str) -> Variogram:
        """One variable's own model."""
        *sills, nugget = self.matrices[:, self._index(variable), self._index(variable)]
        parts = (structure.changed({"psill": sill}) for structure, sill in zip(self.structures, sills, strict=True))
        return Nested((Nugget(nugget), *parts), self.transforms[self._index(variable)])

    def semivariance(self, first: str, second: str, distance: ArrayLike, azimuth: float | None = None) -> np.ndarray:
        """The cross-variogram of two variables, which is negative where one falls as the other rises."""
        sills = self.matrices[:, self._index(first), self._index(second)]
        shapes = [part(distance, azimuth) for part in (*self.structures, Nugget(1.0))]
        return np.tensordot(sills, shapes, 1)

    def of(self, variables: Sequence[str]) -> "Coregionalisation":
        """The model of some of the variables, in the order given."""
        order = [self._index(name) for name in variables]
        *sills, nugget = self.matrices[:, order][:, :, order]
        return Coregionalisation(variables, self.structures, sills, nugget, [self.transforms[i] for i in order])

    def packed(self) -> PackedModel:
        """The model as kernels take it, of the variables divided by their `spreads`."""
        return pack(self.structures, self.matrices / np.outer(self.spreads, self.spreads))

    def describe(self, digits: int = 4) -> str:
        """Each structure above its matrix of sills."""
        titles = [structure.written(digits).replace("psill=1, ", "") for structure in self.structures]
        width, lines = max(map(len, self.variables)), []
        for title, matrix in zip(["Nugget", *titles], [self.nugget, *self.sills], strict=True):
            lines.append(title)
            for name, row in zip(self.variables, matrix, strict=True):
                lines.append(f"  {name:<{width}}" + "".join(f"{sill:>{digits + 9}.{digits}g}" for sill in row))
        return "\n".join(lines)

    def _index(self, variable: str) -> int:
        if variable not in self.variables:
            hint = nearest_names(variable, self.variables)
            raise KrigletError(f"The coregionalisation has no variable {variable!r}. {hint}")
        return self.variables.index(variable)


def _valid(given: ArrayLike, names: tuple[str, ...], owner: str) -> Matrix:
    try:
        matrix = np.array(given, float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (len(names),) * 2 or not np.isfinite(matrix).all():
        raise KrigletError(f"The sills of {owner} must be a {len(names)} × {len(names)} matrix of finite numbers.")
    # Judged as correlations, so that a variable in large units cannot hide a fault among the others.
    roots = np.sqrt(np.abs(matrix.diagonal()))
    bounds = np.outer(roots, roots)
    if (np.abs(matrix - matrix.T) > 1e-9 * bounds).any():
        raise KrigletError(f"The sills of {owner} must be a symmetric matrix.")
    invalid = f"The sills of {owner} are not positive semi-definite"
    for index in np.flatnonzero(matrix.diagonal() < 0):
        raise KrigletError(f"{invalid}: that of {names[index]!r} is negative.")
    for a, b in np.argwhere(np.abs(matrix) > bounds * (1 + 1e-9)):
        raise KrigletError(
            f"{invalid}: the cross sill of {names[a]!r} and {names[b]!r} is {matrix[a, b]:g}, and their own sills "
            f"allow at most {bounds[a, b]:g} either way."
        )
    if np.linalg.eigvalsh(matrix / np.where(bounds > 0, bounds, 1.0))[0] < -1e-9:
        raise KrigletError(
            f"{invalid}: the correlations that they imply contradict each other. Reduce the cross sills."
        )
    return tuple(map(tuple, ((matrix + matrix.T) / 2).tolist()))
