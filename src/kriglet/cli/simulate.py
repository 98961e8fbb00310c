"""`kriglet simulate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kriglet.cli.running import AS_USUAL, FLAT, RunningOptions, execute
from kriglet.workflow.options import Study


def simulate(
    options: Annotated[Study, FLAT],
    *,
    out: Path,
    n: Annotated[int, Parameter(name=["--n", "-n", "--realisations"])] = 10,
    seed: int = 0,
    unconditional: bool = False,
    running: RunningOptions = AS_USUAL,
) -> None:
    """Draw maps that are as rough as the real thing and honour the samples.

    Parameters
    ----------
    out
        A GeoTIFF with a band for each realisation, or a NetCDF file (.nc).
    n
        The number of realisations, 10 by default.
    seed
        The same seed gives the same realisations.
    unconditional
        Use the fitted model, but do not honour the samples.
    """
    from kriglet.workflow import studies

    execute(running, lambda stage: studies.draw_realisations(options, n, seed, not unconditional, out, stage))
