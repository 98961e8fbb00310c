"""Drift columns made safe to solve with: centred, scaled and of full rank."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

_DEPENDENT = (1e-6, 1e-4)
"""The least and greatest share of a column's length below which its difference from others counts as rounding."""
_FLOAT32 = float(np.finfo(np.float32).eps)
_ESTIMABLE = 1e-3


def monomials(dimensions: int, degree: int) -> list[tuple[int, ...]]:
    """The axes multiplied in each term of a polynomial, without the constant."""
    return [term for order in range(1, degree + 1) for term in combinations_with_replacement(range(dimensions), order)]


@dataclass(frozen=True)
class DriftBasis:
    """Which columns of a design matrix are independent at the samples, and how the others follow from them."""

    centre: np.ndarray
    spread: np.ndarray
    kept: np.ndarray
    dropped: np.ndarray
    relation: np.ndarray

    @classmethod
    def fit(cls, design: np.ndarray, intercept: bool) -> "DriftBasis":
        """Of columns that depend on each other, the later is dropped. With `intercept`, column 0 is the constant."""
        centre = design.mean(axis=0) * intercept
        centre[:intercept] = 0
        spread = np.sqrt(np.mean((design - centre) ** 2, axis=0))
        constant = spread <= 1e-13 * np.abs(centre)
        spread = np.where(constant, np.abs(centre) + (centre == 0), spread)
        scaled = (design - centre) / spread
        # The triangle has the columns' lengths and angles, in p rows instead of n.
        triangle = np.linalg.qr(scaled, mode="r") / np.sqrt(len(design)) if scaled.size else scaled[:0]
        # Rasters are often float32, whose rounding grows with the distance from zero, as of kelvins or heights.
        is_single = (np.abs(design) < 1e38).all() and (design.astype(np.float32) == design).all(axis=0)
        rounding = np.clip(_FLOAT32 * np.max(is_single * ~constant * np.abs(centre) / spread, initial=0), *_DEPENDENT)
        independent = np.zeros(design.shape[1], bool)
        basis = np.empty((len(triangle), 0))
        for index, column in enumerate(triangle.T):
            for _ in range(2):
                column = column - basis @ (column @ basis)
            if (length := np.linalg.norm(column)) > rounding:
                independent[index], basis = True, np.column_stack([basis, column / length])
        kept, dropped = np.flatnonzero(independent), np.flatnonzero(~independent)
        relation = np.linalg.lstsq(triangle[:, kept], triangle[:, dropped])[0] if len(dropped) else np.empty((0, 0))
        return cls(centre, spread, kept, dropped, relation)

    def apply(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The working columns, and (if any were dropped) the rows whose trend the samples cannot determine."""
        scaled = (design - self.centre) / self.spread
        if not len(self.dropped):
            return scaled, None
        working = np.ascontiguousarray(scaled[:, self.kept])
        departure = np.abs(scaled[:, self.dropped] - working @ self.relation).max(axis=1)
        return working, departure > _ESTIMABLE * (1 + np.abs(working).max(axis=1, initial=0))

    def to_original(self) -> np.ndarray:
        """The matrix that takes coefficients of the working columns to those of the kept columns as given."""
        matrix = np.diag(1 / self.spread[self.kept])
        if len(matrix):
            matrix[0] -= (self.centre / self.spread)[self.kept]
        return matrix
