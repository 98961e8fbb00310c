"""How to fit a variogram."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from kriglet import limits
from kriglet.errors import KrigletError
from kriglet.models.anisotropy import Anisotropy
from kriglet.models.checks import number, one_of, whole_number
from kriglet.models.families import FAMILIES
from kriglet.models.variogram import Structure

_AUTOMATIC = ("exponential", "spherical", "matern")
_OF_ONE_STRUCTURE = ("psill", "range", "scale", "slope", "smoothness", "exponent")
_OF_BINS = ("cutoff", "bins", "estimator", "weights")


@dataclass(frozen=True, repr=False)
class VariogramFit:
    """Options for fitting. A parameter given a number is held there; the others are fitted.

    `family` is a name, names joined by "+" for a nested model, a list of such candidates, or "auto". With
    `anisotropy=True`, `azimuth` and `ratio` (and in 3-D `vertical_ratio`) are fitted too; None leaves that to the
    evidence if the family is "auto", and means no otherwise.

    `method` is "reml" (restricted maximum likelihood), "wls" (weighted least squares on the empirical variogram) or
    "auto": REML with weak priors, and sills widened for the parameters' own uncertainty. `cutoff`, `bins`, `estimator`
    and `weights` ("pairs/lag2", "pairs" or "equal") describe the empirical variogram, so changing one implies "wls".
    """

    family: str | Sequence[str] = "auto"
    method: str = field(default="auto", kw_only=True)
    nugget: float | None = field(default=None, kw_only=True)
    measurement_error: float = field(default=0.0, kw_only=True)
    psill: float | None = field(default=None, kw_only=True)
    range: float | None = field(default=None, kw_only=True)
    scale: float | None = field(default=None, kw_only=True)
    slope: float | None = field(default=None, kw_only=True)
    smoothness: float | None = field(default=None, kw_only=True)
    exponent: float | None = field(default=None, kw_only=True)
    anisotropy: bool | None = field(default=None, kw_only=True)
    azimuth: float | None = field(default=None, kw_only=True)
    ratio: float | None = field(default=None, kw_only=True)
    vertical_ratio: float | None = field(default=None, kw_only=True)
    cutoff: float | None = field(default=None, kw_only=True)
    bins: int = field(default=15, kw_only=True)
    estimator: str = field(default="classical", kw_only=True)
    weights: str = field(default="pairs/lag2", kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.family, str):
            object.__setattr__(self, "family", tuple(self.family))
        for name in ("nugget", "measurement_error", "psill", "slope"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), least=0)
        for name in ("range", "scale", "smoothness", "exponent", "ratio", "vertical_ratio", "cutoff"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), above=0)
        whole_number("bins", self.bins, most=limits.VARIOGRAM_BINS)
        object.__setattr__(self, "estimator", one_of("estimator", self.estimator, ["classical", "cressie"]))
        object.__setattr__(self, "weights", one_of("weights", self.weights, ["pairs/lag2", "pairs", "equal"]))
        object.__setattr__(self, "method", one_of("method", self.method, ["auto", "reml", "wls"]))
        if self.method == "reml" and self._describes_bins():
            raise KrigletError('cutoff, bins, estimator and weights belong to method="wls": REML uses no bins.')
        Anisotropy(azimuth=self.azimuth or 0.0, ratio=self.ratio or 1.0)  # refuses impossible values
        if not self.candidates():
            raise KrigletError("The list of variogram families is empty.")
        for name in _OF_ONE_STRUCTURE:
            if getattr(self, name) is not None and not all(_takes(each, name) for each in self.candidates()):
                raise KrigletError(f"To hold {name} fixed, name a single, unnested family that has that parameter.")

    def candidates(self) -> list[tuple[type[Structure], ...]]:
        """The structures of each model to try."""
        names = [self.family] if isinstance(self.family, str) else self.family
        return [
            tuple(FAMILIES[part] for part in _parts(spelled) if part != "nugget")
            for name in names
            for spelled in (_AUTOMATIC if str(name).lower() == "auto" else [name])
        ]

    def held(self) -> dict[str, float]:
        """The fixed parameters of the structures, by the names that their families take."""
        given = {name: getattr(self, name) for name in (*_OF_ONE_STRUCTURE, "azimuth", "ratio", "vertical_ratio")}
        return {name: value for name, value in given.items() if value is not None}

    def _describes_bins(self) -> bool:
        return any(getattr(self, item.name) != item.default for item in fields(self) if item.name in _OF_BINS)

    @property
    def least_squares(self) -> bool:
        return self.method == "wls" or self._describes_bins()

    @property
    def automatic(self) -> bool:
        """Whether the family is left open."""
        return isinstance(self.family, str) and self.family.lower() == "auto"

    @property
    def directional(self) -> bool:
        return bool(self.anisotropy) or self.azimuth is not None or self.ratio is not None

    def __repr__(self) -> str:
        given = [item.name for item in fields(self)[1:] if getattr(self, item.name) != item.default]
        return f"VariogramFit({', '.join([repr(self.family), *(f'{k}={getattr(self, k)!r}' for k in given)])})"


def _parts(name: str) -> list[str]:
    parts = [one_of("variogram family", part, [*FAMILIES, "nugget"]) for part in str(name).split("+")]
    if len(parts) > limits.FITTED_STRUCTURES + ("nugget" in parts):
        raise KrigletError(f"At most {limits.FITTED_STRUCTURES} nested structures can be fitted, not {len(parts)}.")
    return parts


def _takes(structures: tuple[type[Structure], ...], parameter: str) -> bool:
    if len(structures) != 1:
        return False
    family = structures[0]
    return parameter in (family.shape_name, *(("psill", "range", "scale") if family.has_sill else ("slope",)))
