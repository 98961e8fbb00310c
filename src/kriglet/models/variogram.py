"""Variogram models: what all structures share, and their sums."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from kriglet.errors import KrigletError, nearest_names
from kriglet.kernels.covariance import TABULATED, PackedModel
from kriglet.models.anisotropy import Anisotropy
from kriglet.models.checks import number
from kriglet.models.packed import as_points, covariance_between
from kriglet.models.transforms import Transform

_ANISOTROPY = {item.name: item.default for item in fields(Anisotropy)}


class Variogram:
    """An immutable variogram model. Add models with `+`, and call one on distances.

    >>> import kriglet as kg
    >>> model = kg.Nugget(0.05) + kg.Spherical(psill=0.59, range=897)
    >>> model([0, 300, 900]).round(3)
    array([0.   , 0.335, 0.64 ])
    """

    @property
    def parts(self) -> tuple["Part", ...]:
        raise NotImplementedError

    @property
    def transform(self) -> Transform | None:
        """The transform of the values that the sills describe, if any."""
        return None

    @property
    def structures(self) -> tuple["Structure", ...]:
        """The parts that depend on distance."""
        return tuple(part for part in self.parts if isinstance(part, Structure))

    @property
    def nugget(self) -> float:
        return sum((part.psill for part in self.parts if isinstance(part, Nugget)), 0.0)

    @property
    def measurement_error(self) -> float:
        return sum((part.psill for part in self.parts if isinstance(part, MeasurementError)), 0.0)

    @property
    def bounded(self) -> bool:
        return all(structure.has_sill for structure in self.structures)

    @property
    def sill(self) -> float:
        """The total of all parts, nugget and measurement error included."""
        return sum(part.psill for part in self.parts) if self.bounded else math.inf

    def __add__(self, other: "Variogram") -> "Nested":
        if not isinstance(other, Variogram):
            return NotImplemented
        if self.transform and other.transform and self.transform != other.transform:
            raise KrigletError(f"Models of {self.transform} and of {other.transform} values cannot be added.")
        return Nested(self.parts + other.parts, self.transform or other.transform)

    def under(self, transform: Transform | None) -> "Nested":
        """The same model, describing the values after `transform`."""
        return Nested(self.parts, transform)

    def __call__(self, distance: ArrayLike, azimuth: float | None = None) -> Any:
        """The semivariance at each distance: towards `azimuth`, or else along each structure's long axis."""
        lags = np.abs(np.asarray(distance, float))
        angle = math.radians(azimuth or 0.0)
        separations = lags.reshape(-1, 1) * [math.sin(angle), math.cos(angle)]
        return self._semivariance(separations, azimuth is None).reshape(lags.shape)[()]

    def at_separation(self, separations: ArrayLike) -> np.ndarray:
        """The semivariance for each row of east, north and (optionally) up."""
        return self._semivariance(np.atleast_2d(np.asarray(separations, float)), False)

    def covariance(self, distance: ArrayLike, azimuth: float | None = None) -> Any:
        """The sill minus the semivariance."""
        if not self.bounded:
            raise KrigletError("A linear or power variogram has no sill, and so no covariance.")
        return self.sill - self(distance, azimuth)

    def _semivariance(self, separations: np.ndarray, isotropic: bool) -> np.ndarray:
        points = as_points(np.vstack([np.zeros(separations.shape[1]), separations]))
        covariances = covariance_between(self.packed(isotropic), points[:, :1], points)[0]
        gamma = covariances[0] - covariances[1:] + self.measurement_error * separations.any(axis=1)
        return np.where(np.isnan(separations).any(axis=1), np.nan, gamma)

    def packed(self, isotropic: bool = False) -> PackedModel:
        """The model as kernels take it, without the measurement error."""
        return pack(self.structures, [*(part.psill for part in self.structures), self.nugget], isotropic)

    def replace(self, **changes: Any) -> "Variogram":
        """A copy with other parameters: `nugget`, `measurement_error`, or those of its one structure."""
        parts = list(self.parts)
        for name, kind in [("measurement_error", MeasurementError), ("nugget", Nugget)]:
            if name in changes:
                parts = [kind(changes.pop(name)), *(part for part in parts if not isinstance(part, kind))]
        if changes:
            candidates = self.structures or self.parts
            if len(candidates) != 1:
                raise KrigletError(f"{next(iter(changes))!r} could belong to any of the structures of {self}.")
            parts[parts.index(candidates[0])] = candidates[0].changed(changes)
        return parts[0] if len(parts) == 1 and not self.transform else Nested(tuple(parts), self.transform)

    def check_valid_in(self, dimensions: int) -> None:
        """Refuse families that are not positive definite in the working dimension."""
        for structure in self.structures:
            structure.check_family_in(dimensions)
            if dimensions < 3 and structure.anisotropy.needs_three_dimensions:
                raise KrigletError(f"dip, tilt and vertical_ratio need three coordinates: {structure}.")
            if dimensions == 1 and not structure.anisotropy.isotropic:
                raise KrigletError(f"Anisotropy needs two or three coordinates: {structure}.")

    def describe(self, digits: int | None = 6) -> str:
        """The model as it would be written in Python, rounded to `digits` significant digits."""
        text = " + ".join(part.written(digits) for part in self.parts)
        return f"({text}).under({self.transform!r})" if self.transform else text

    def __repr__(self) -> str:
        return self.describe(None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variogram) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


@dataclass(frozen=True, repr=False, eq=False)
class Nested(Variogram):
    """A sum of parts."""

    terms: tuple["Part", ...]
    scale_of_values: Transform | None = None

    @property
    def parts(self) -> tuple["Part", ...]:
        return self.terms

    @property
    def transform(self) -> Transform | None:
        return self.scale_of_values


@dataclass(frozen=True, repr=False, eq=False)
class Part(Variogram):
    """One term of a model."""

    psill: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "psill", number(f"The sill of {type(self).__name__}", self.psill, least=0))

    @property
    def parts(self) -> tuple["Part", ...]:
        return (self,)

    def parameters(self) -> dict[str, float]:
        """The arguments that make this part again."""
        return {"psill": self.psill}

    def changed(self, changes: dict[str, Any]) -> Self:
        return type(self)(**self.parameters() | changes)

    def written(self, digits: int | None) -> str:
        def shown(value: float) -> str:
            return repr(value if digits is None else float(f"{value:.{digits}g}")).removesuffix(".0")

        return f"{type(self).__name__}({', '.join(f'{k}={shown(v)}' for k, v in self.parameters().items())})"


class Nugget(Part):
    """Real variation below the sampling scale. A target exactly on a sample returns that sample."""


class MeasurementError(Part):
    """Noise in the samples. It is filtered out, so predictions do not pass through the samples."""


@dataclass(frozen=True, repr=False, eq=False, init=False)
class Structure(Part):
    """A family with a partial sill and either its practical `range` or the `scale` in its formula.

    Anisotropy is `azimuth` and `ratio`, and in three dimensions also `dip`, `tilt` and `vertical_ratio`.
    """

    range: float
    scale: float
    anisotropy: Anisotropy
    shape: float = field(default=0.0)
    """The family's own parameter, if it has one."""

    code: ClassVar[int]
    range_over_scale: ClassVar[float] = 1.0
    shape_name: ClassVar[str | None] = None
    shape_default: ClassVar[float] = 0.0
    shape_bounds: ClassVar[tuple[float, float]] = (0.0, 0.0)
    most_dimensions: ClassVar[int] = 3
    has_sill: ClassVar[bool] = True

    def __new__(cls, *unnamed: Any, **named: Any) -> Self:
        if unnamed:  # other libraries order and define these differently
            raise TypeError(f"{cls.__name__} takes its parameters by name, as in Spherical(psill=0.6, range=900).")
        return super().__new__(cls)

    def __init__(self, *, psill: float, range: float | None = None, scale: float | None = None, **rest: float) -> None:
        self._set(psill=psill, shape=self.shape_default)
        self.__post_init__()
        if self.shape_name in rest:
            least, most = self.shape_bounds
            self._set(shape=number(self.shape_name, rest.pop(self.shape_name), least=least, most=most))
        for name in rest.keys() - _ANISOTROPY.keys():
            known = ["psill", "range", "scale", *_ANISOTROPY, *filter(None, [self.shape_name])]
            hint = "Add it: Nugget(...) + ..." if name == "nugget" else nearest_names(name, known)
            raise KrigletError(f"{type(self).__name__} has no parameter {name!r}. {hint}")
        if range is None and scale is None:
            raise KrigletError(f"{type(self).__name__} needs a range (the practical one) or a scale.")
        factor = self._range_factor()
        scale = number("range", range, above=0) / factor if scale is None else number("scale", scale, above=0)
        range = scale * factor if range is None else number("range", range, above=0)
        if not math.isclose(range, scale * factor, rel_tol=2e-3):  # both are printed, perhaps rounded
            raise KrigletError(f"A scale of {scale:g} means a range of {scale * factor:g}, not {range:g}. Give one.")
        self._set(range=range, scale=scale, anisotropy=Anisotropy(**rest))

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    def _range_factor(self) -> float:
        return self.range_over_scale

    def __getattr__(self, name: str) -> float:
        if name == self.shape_name:
            return self.shape
        if name in _ANISOTROPY:
            return float(getattr(self.anisotropy, name))
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    @property
    def smooth(self) -> bool:
        """Whether the variogram starts flat. Without a nugget, such models overshoot between noisy samples."""
        return False

    def kernel_form(self) -> tuple[int, np.ndarray | None]:
        """The family's code and, if it is tabulated, its table."""
        return self.code, None

    @classmethod
    def check_family_in(cls, dimensions: int) -> None:
        if dimensions > cls.most_dimensions:
            raise KrigletError(
                f"The {cls.__name__} model is valid only up to {cls.most_dimensions}-D, and these distances are "
                f"{dimensions}-D (as are chords between far-flung longitudes and latitudes). Use Spherical instead."
            )

    def _size_parameters(self) -> dict[str, float]:
        return {"psill": self.psill, "range": self.range, "scale": self.scale}

    def parameters(self) -> dict[str, float]:
        shape = {self.shape_name: self.shape} if self.shape_name else {}
        angles = {name: value for name, value in asdict(self.anisotropy).items() if value != _ANISOTROPY[name]}
        return self._size_parameters() | shape | angles

    def changed(self, changes: dict[str, Any]) -> Self:
        kept = self.parameters()
        kept.pop("range" if "scale" in changes else "scale", None)
        return type(self)(**kept | changes)


def main_structure(structures: Sequence[Structure]) -> Structure | None:
    """The structure with the largest sill."""
    return max(structures, key=lambda structure: structure.psill, default=None)


def main_stretch(structures: Sequence[Structure]) -> np.ndarray | None:
    """The matrix by which a search follows the main structure's anisotropy; None if it has none."""
    main = main_structure(structures)
    return main.anisotropy.stretch() if main and not main.anisotropy.isotropic else None


def pack(structures: Sequence[Structure], sills: ArrayLike, isotropic: bool = False) -> PackedModel:
    """Structures in the kernels' form. `sills` has a number or a matrix for each, and last the nugget's."""
    flat = np.array(sills, float).reshape(len(structures) + 1, -1)
    codes, shapes = np.zeros(len(structures), np.int64), np.zeros(len(structures))
    metrics = np.zeros((len(structures), 6))
    tables: list[np.ndarray] = []
    for index, structure in enumerate(structures):
        codes[index], table = structure.kernel_form()
        shapes[index] = sum(map(len, tables)) if codes[index] == TABULATED else structure.shape
        if table is not None:
            tables.append(table)
        if isotropic or structure.anisotropy.isotropic:
            metrics[index, 0] = structure.scale**-2
        else:
            metrics[index] = _triangle(structure.anisotropy) / structure.scale
    joined = np.vstack(tables) if tables else np.zeros((0, 0))
    return PackedModel(codes, shapes, metrics, flat, joined, math.isqrt(flat.shape[1]))


@lru_cache(maxsize=64)
def _triangle(anisotropy: Anisotropy) -> np.ndarray:
    return np.linalg.qr(anisotropy.stretch()).R[np.triu_indices(3)]
