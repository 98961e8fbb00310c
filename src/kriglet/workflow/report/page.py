"""Fills the template."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from kriglet.errors import collect_notices, counted
from kriglet.estimators.outputs import FILLED
from kriglet.workflow.mapping import MapResult
from kriglet.workflow.report import tables
from kriglet.workflow.report.canvas import report_style
from kriglet.workflow.report.cells import Cells
from kriglet.workflow.report.paragraph import method_name, methods_paragraph
from kriglet.workflow.report.pictures import Pictures
from kriglet.workflow.report.verdict import cautions, headlines, validation_distances
from kriglet.workflow.report.wording import cell_size, without_folders


def write_report(result: MapResult, path: Path) -> None:
    """Write the report of a map. The same result gives the same bytes."""
    with collect_notices(), report_style():  # reading the samples again would repeat their notices
        contents = _contents(result)
    style, script = _asset("style.css"), _asset("readout.js")
    policy = (
        f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(_asset("page.html.jinja"))
    page = template.render(contents, style=Markup(style), script=Markup(script), policy=Markup(policy))
    path.write_bytes(page.encode("utf-8", "replace"))


def _contents(result: MapResult) -> dict[str, Any]:
    facts = result.summary
    cells = Cells.read(result.raster, result.inputs.grid, facts["cells"][FILLED])
    distances = validation_distances(result)
    pictures = Pictures(result, cells, distances)
    prediction = pictures.prediction()
    return {
        "name": result.inputs.value + (f" ({result.recipe.unit})" if result.recipe.unit else ""),
        "level": result.recipe.level,
        "samples": counted(facts["samples_used"], "sample"),
        "cell_size": cell_size(facts["resolution"], facts["unit"]),
        "crs": facts["crs"] if result.inputs.grid.crs else "local coordinates",
        "method": method_name(result.model),
        "has_uncertainty": result.model.has_uncertainty,
        "comparison": result.comparison,
        "headlines": headlines(result),
        "cautions": cautions(result, cells, distances),
        "prediction": prediction,
        "step": cells.step,
        "readout": cells.readout() | {"frame": prediction.frame},
        "maps": pictures.maps(),
        "components": pictures.components(),
        "variograms": pictures.variograms(),
        "validation": pictures.validation(),
        "trend": tables.trend(result),
        "scores": tables.scores(result.comparison),
        "zones": tables.zones(result),
        "largest_errors": tables.largest_errors(result),
        "notices": [without_folders(notice, result.digests) for notice in facts["notices"]],
        "model": without_folders(result.model.summary(), result.digests),
        "paragraph": methods_paragraph(result),
        "inputs": [(file.name, digest) for file, digest in result.digests.items()],
        "versions": tables.versions(),
    }


def _asset(name: str) -> str:
    return files("kriglet.workflow.report").joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
