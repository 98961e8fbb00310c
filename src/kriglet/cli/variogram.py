"""`kriglet variogram`."""

from pathlib import Path
from typing import Annotated, Literal

from kriglet.cli.running import AS_USUAL, FLAT, RunningOptions, execute
from kriglet.workflow.options import Study


def variogram(
    options: Annotated[Study, FLAT],
    *,
    cutoff: float | None = None,
    bins: int = 15,
    directions: int | None = None,
    estimator: Literal["classical", "cressie"] = "classical",
    out: tuple[Path, ...] = (),
    running: RunningOptions = AS_USUAL,
) -> None:
    """Show the empirical variogram and the model that a map would use.

    Parameters
    ----------
    cutoff
        The greatest distance. By default a third of the diagonal of the samples' extent.
    bins
        The number of bins, 15 by default.
    directions
        A number of directions to show apart.
    estimator
        Cressie's resists outliers.
    out
        A .csv file for the bins, or a .png, .svg or .pdf file for the picture. Repeatable.
    """
    from kriglet.workflow import studies

    binning = {"cutoff": cutoff, "bins": bins, "directions": directions, "estimator": estimator}
    execute(running, lambda stage: studies.show_variogram(options, binning, out, stage))
