"""The parameters of a variogram while it is being fitted, in units of the samples' extent and spread."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kriglet.kernels.covariance import PackedModel
from kriglet.models.variogram import Nested, Nugget, Structure, pack

Key = tuple[str, int]
"""A parameter's name, and the index of its structure."""
NUGGET: Key = ("nugget", -1)


class Term(NamedTuple):
    """One structure. `azimuth` is in radians. An unbounded family's `range` is the distance at which it is `sill`."""

    family: type[Structure]
    sill: float
    range: float
    shape: float = 0.0
    azimuth: float = 0.0
    ratio: float = 1.0
    vertical_ratio: float = 1.0

    @property
    def kind(self) -> tuple[Any, float]:
        return self.family, self.shape

    @property
    def unit(self) -> Structure:
        return _unit(*self.kind)

    @property
    def scale(self) -> float:
        return self.range * self.unit.scale

    @property
    def isotropic(self) -> bool:
        return self.ratio == self.vertical_ratio == 1

    def metric(self) -> list[float]:
        """The row of `PackedModel.metrics`."""
        if self.isotropic:
            return [self.scale**-2, 0, 0, 0, 0, 0]
        sine, cosine, squeeze = math.sin(self.azimuth), math.cos(self.azimuth), self.ratio**-2
        first = math.sqrt(sine**2 + squeeze * cosine**2)
        triangle = first, sine * cosine * (1 - squeeze) / first, 0, 1 / (self.ratio * first), 0, 1 / self.vertical_ratio
        return [entry / self.scale for entry in triangle]

    def structure(self, length: float, variance: float) -> Structure:
        """The same in the caller's units."""
        family, given = self.family, {"vertical_ratio": self.vertical_ratio}
        given |= {family.shape_name: self.shape} if family.shape_name else {}
        given |= {"azimuth": math.degrees(self.azimuth) % 180, "ratio": self.ratio} if self.ratio < 1 else {}
        if family.has_sill:
            return family(psill=self.sill * variance, range=self.range * length, **given)
        given["slope"] = self.sill * variance / (self.range * length) ** (self.shape or 1.0)
        return family(**given)


@dataclass(frozen=True)
class Parameters:
    """A model and which of its numbers are `free`. The search moves their logarithms, or the azimuth itself."""

    nugget: float
    terms: tuple[Term, ...] = ()
    free: tuple[Key, ...] = ()

    def __getitem__(self, key: Key) -> float:
        return self.nugget if key == NUGGET else float(getattr(self.terms[key[1]], key[0]))

    def changed(self, values: dict[Key, float]) -> "Parameters":
        terms = list(self.terms)
        for (name, index), value in values.items():
            if index >= 0:
                terms[index] = terms[index]._replace(**{name: value})  # type: ignore[arg-type]
        return Parameters(values.get(NUGGET, self.nugget), tuple(terms), self.free)

    def freed(self, values: dict[Key, float]) -> "Parameters":
        """With these parameters free too, starting from the given values."""
        return replace(self.changed(values), free=tuple(dict.fromkeys([*self.free, *values])))

    def point(self) -> np.ndarray:
        return np.array([self[key] if key[0] == "azimuth" else math.log(self[key]) for key in self.free])

    def at(self, point: np.ndarray) -> "Parameters":
        pairs = zip(self.free, point.tolist(), strict=True)
        return self.changed({key: value if key[0] == "azimuth" else math.exp(value) for key, value in pairs})

    def variogram(self, length: float, variance: float) -> Nested:
        structures = sorted((term.structure(length, variance) for term in self.terms), key=lambda each: each.range)
        return Nested((Nugget(self.nugget * variance), *structures))


def packed(terms: tuple[Term, ...]) -> PackedModel:
    """Structures in the kernels' form, without a nugget."""
    codes, shapes, _, _, table, _ = _packed_units(tuple(term.kind for term in terms))
    metrics = np.array([term.metric() for term in terms], float).reshape(-1, 6)
    return PackedModel(codes, shapes, metrics, np.array([*([term.sill] for term in terms), [0.0]]), table, 1)


@lru_cache(maxsize=64)
def _unit(family: Any, shape: float) -> Structure:
    given = {"psill": 1.0, "range": 1.0} if family.has_sill else {"slope": 1.0}
    return family(**given, **({family.shape_name: shape} if family.shape_name else {}))


@lru_cache(maxsize=32)
def _packed_units(kinds: tuple[tuple[Any, float], ...]) -> PackedModel:
    return pack([_unit(*kind) for kind in kinds], np.ones(len(kinds) + 1))
