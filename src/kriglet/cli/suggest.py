"""`kriglet suggest`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kriglet.cli.running import AS_USUAL, FLAT, RunningOptions, execute
from kriglet.workflow.options import Study


def suggest(
    options: Annotated[Study, FLAT],
    *,
    n: Annotated[int, Parameter(name=["--n", "-n", "--sites"])] = 10,
    out: Path | None = None,
    running: RunningOptions = AS_USUAL,
) -> None:
    """Find where to sample next: the sites that most reduce the map's mean variance.

    Parameters
    ----------
    n
        The number of sites, 10 by default.
    out
        A .csv or .gpkg file for them.
    """
    from kriglet.workflow import studies

    execute(running, lambda stage: studies.suggest_sites(options, n, out, stage))
