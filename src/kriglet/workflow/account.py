"""What a command did: as data for JSON, and as lines for people."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from kriglet.errors import counted

if TYPE_CHECKING:
    from kriglet.estimators.base import SpatialEstimator
    from kriglet.spatial.grid import Grid
    from kriglet.validation.comparison import Comparison
    from kriglet.workflow.inputs import Inputs

Stage = Callable[[str], Callable[[int, int], object] | None]
"""Told that a named stage begins. It may return what to call with the steps done and their total."""


def silent(stage: str) -> None:
    return None


@dataclass
class Account:
    data: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def say(self, label: str, text: str) -> None:
        """Add text beside a label, with any further lines of it aligned below."""
        self.lines += [f"{'' if index else label:<11}{line}" for index, line in enumerate(text.splitlines())]

    def add_samples(self, inputs: "Inputs", used: int) -> None:
        facts = inputs.describe(used)
        self.data |= facts
        excluded = f", {facts['rows_excluded']:,} left out by --where" if facts["rows_excluded"] else ""
        place = " and ".join(map(repr, facts["coordinates"])) or "the geometry"
        what = f" of {facts['value']!r}" if facts["value"] else ""
        self.say(
            "Samples",
            f"{used:,}{what} used, {facts['samples_dropped']:,} dropped{excluded}\n"
            f"Coordinates from {place}; CRS {facts['samples_crs']}",
        )

    def add_model(self, model: "SpatialEstimator") -> None:
        facts: dict[str, Any] = {"title": model.title(), "summary": model.summary(), "unit": model.distance_unit_}
        if variogram := getattr(model, "variogram_", None):
            facts["variogram"] = repr(variogram)
            facts["parts"] = [{"family": type(part).__name__, **part.parameters()} for part in variogram.parts]
            facts["transform"] = variogram.transform and repr(variogram.transform)
        if hasattr(type(model), "coefficients_"):
            facts["coefficients"] = model.coefficients_.to_dict()
        self.data["model"] = facts
        self.say("Model", "\n".join([model.title(), *model.details()]))

    def add_comparison(self, comparison: "Comparison") -> None:
        self.data["validation"] = comparison.to_dict()
        self.say("Validation", str(comparison))

    def add_grid(self, grid: "Grid") -> None:
        from kriglet.io.crs import describe_crs, unit_name

        crs, unit, (width, height) = describe_crs(grid.crs), unit_name(grid.crs), grid.resolution
        self.data |= {
            "crs": crs,
            "unit": unit,
            "resolution": grid.resolution,
            "shape": grid.shape,
            "bounds": grid.bounds,
        }
        size = f"{width:g}" if width == height else f"{width:g} by {height:g}"
        self.say(
            "Map",
            f"{grid.shape[1]:,} x {grid.shape[0]:,} cells of {size}{f' (unit: {unit})' * bool(grid.crs)}; CRS {crs}",
        )

    def add_cells(self, counts: Counter[str]) -> None:
        from kriglet.estimators import outputs

        empty = outputs.empty_reasons(counts)
        kinds = (outputs.FILLED, outputs.OUTSIDE, outputs.EXTRAPOLATED, outputs.NEGATIVE)
        self.data["cells"] = {
            **{kind: counts[kind] for kind in kinds},
            "empty": sum(empty.values()),
            "empty_because": empty,
        }
        outside = f", {counts[outputs.OUTSIDE]:,} outside the boundary" if counts[outputs.OUTSIDE] else ""
        self.say("", f"{counted(counts[outputs.FILLED], 'cell')} predicted, {sum(empty.values()):,} empty{outside}")

    def add_files(self, names: list[str], folder: object = None) -> None:
        self.data["files"] = names
        self.say("Wrote", ", ".join(names) + (f" in {folder}" if folder is not None else ""))
