"""The drift columns: a formula's terms, then a polynomial of the coordinates."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from kriglet import limits
from kriglet.core.drift import DriftBasis, monomials
from kriglet.errors import KrigletError, counted, listed, notify
from kriglet.models.checks import whole_number
from kriglet.spatial.formula import Design, Formula
from kriglet.spatial.places import AXES, Places

UNDETERMINED = "the samples cannot determine the trend there (they lie on a line, or terms depend on each other)"


def formula_gaps(formula: str, places: Places) -> dict[str, np.ndarray]:
    """The samples on which a formula cannot be evaluated, by reason."""
    return Formula(formula).fit(places.columns).matrix(places.columns, len(places))[1]


@dataclass(frozen=True)
class TrendColumns:
    design: Design
    powers: tuple[tuple[int, ...], ...]
    origin: np.ndarray
    """Where the polynomial is centred."""
    basis: DriftBasis

    @classmethod
    def fit(cls, formula: str, degree: int, places: Places, axes: np.ndarray) -> tuple["TrendColumns", np.ndarray]:
        """The columns that these samples can support, and their values there."""
        design = Formula(formula).fit(places.columns)
        powers = tuple(monomials(axes.shape[1], whole_number("degree", degree, least=0, most=limits.DEGREE)))
        if powers and not design.intercept:
            raise KrigletError("A polynomial of the coordinates (degree) needs the intercept that the trend removes.")
        origin = (axes.min(axis=0) + axes.max(axis=0)) / 2
        matrix = _raw(design, powers, origin, places, axes)[0]
        if matrix.shape[1] > len(places):
            raise KrigletError(
                f"The trend has more terms ({matrix.shape[1]}) than the {counted(len(places), 'sample')} can support."
            )
        trend = cls(design, powers, origin, DriftBasis.fit(matrix, design.intercept))
        if len(dropped := trend.basis.dropped):
            names = listed([repr(trend.all_names[index]) for index in dropped])
            notify(
                f"{counted(len(dropped), 'term')} dropped from the trend: {names}. At the samples, "
                f"{'it is' if len(dropped) == 1 else 'each is'} constant or a combination of the other terms."
            )
        return trend, trend.basis.apply(matrix)[0]

    def at(self, places: Places, axes: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The (m, p) working columns, and the places that have none, by reason."""
        if not self.design.terms and not self.powers:
            return np.ones((len(places), int(self.design.intercept))), {}
        matrix, gaps = _raw(self.design, self.powers, self.origin, places, axes)
        drift, undetermined = self.basis.apply(matrix)
        return drift, gaps if undetermined is None or not undetermined.any() else gaps | {UNDETERMINED: undetermined}

    @property
    def all_names(self) -> list[str]:
        def written(term: tuple[int, ...]) -> str:
            return ":".join(AXES[axis] + (f"^{power}" if power > 1 else "") for axis, power in Counter(term).items())

        return [*self.design.names, *map(written, self.powers)]

    @property
    def names(self) -> list[str]:
        return [self.all_names[index] for index in self.basis.kept]

    def to_original(self) -> np.ndarray:
        """The matrix that takes coefficients of the working columns to those of the terms in `names`."""
        start = len(self.design.names)
        place = {term: start + index for index, term in enumerate(self.powers)} | {(): 0}
        uncentre = np.diag((np.arange(len(self.all_names)) < start).astype(float))
        for term in self.powers:
            for stays in itertools.product([True, False], repeat=len(term)):
                lower = tuple(itertools.compress(term, stays))
                factor = math.prod(-self.origin[axis] for axis, kept in zip(term, stays, strict=True) if not kept)
                uncentre[place[lower], place[term]] += factor
        return uncentre[np.ix_(self.basis.kept, self.basis.kept)] @ self.basis.to_original()


def _raw(
    design: Design, powers: tuple[tuple[int, ...], ...], origin: np.ndarray, places: Places, axes: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    matrix, gaps = design.matrix(places.columns, len(places))
    if powers:
        centred = (axes - origin).T
        matrix = np.column_stack([matrix, *(math.prod(centred[axis] for axis in term) for term in powers)])
    return matrix, gaps
