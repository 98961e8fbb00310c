"""Which samples a prediction uses."""

from dataclasses import dataclass

from kriglet.errors import KrigletError
from kriglet.models.checks import number, whole_number


@dataclass(frozen=True)
class Neighbourhood:
    """The `max_points` nearest locations within `radius`; a target with fewer than `min_points` stays empty.

    With `sectors`, the compass is cut into that many equal parts from north, and each supplies at most its share of
    `max_points`. If `layered`, half of the sectors lie above the target and half below, so that 8 are octants; that is
    the default in three dimensions, for an even number from 4.

    With `follow_anisotropy`, distances are stretched as in the variogram's main structure. The trend is estimated anew
    in each neighbourhood, unless `global_trend` takes it from all samples. With `multiscale`, over half of
    `max_points` come from sparser, evenly spread selections of the samples, which bridge gaps between clusters.
    """

    max_points: int | None = None
    radius: float | None = None
    min_points: int = 1
    sectors: int = 1
    follow_anisotropy: bool = False
    global_trend: bool = False
    layered: bool | None = None
    multiscale: bool = False

    def __post_init__(self) -> None:
        if self.max_points is not None:
            object.__setattr__(self, "max_points", whole_number("max_points", self.max_points))
        if self.radius is not None:
            object.__setattr__(self, "radius", number("radius", self.radius, above=0))
        object.__setattr__(self, "min_points", whole_number("min_points", self.min_points))
        object.__setattr__(self, "sectors", whole_number("sectors", self.sectors, most=32))
        if self.max_points is None and self.sectors > 1:
            raise KrigletError("sectors share max_points among them, so max_points must be given too.")
        if self.max_points is not None and self.max_points < max(self.min_points, self.sectors):
            raise KrigletError(f"max_points ({self.max_points}) cannot be less than min_points or sectors.")
        if self.multiscale and (self.sectors > 1 or (self.max_points or 0) < 3):
            raise KrigletError("A multiscale neighbourhood needs a max_points of at least 3, and takes no sectors.")
        if self.layered and not self.can_be_layered:
            raise KrigletError(f"Layered sectors must be an even number from 4, not {self.sectors}.")

    @property
    def can_be_layered(self) -> bool:
        return self.sectors >= 4 and self.sectors % 2 == 0

    def takes_all(self, locations: int) -> bool:
        """Whether every target would use every one of so many locations."""
        share = -(-self.max_points // self.sectors) if self.max_points else locations
        return self.radius is None and self.min_points <= locations <= share
