"""`kriglet map`."""

from pathlib import Path
from typing import Annotated

from kriglet.cli.running import AS_USUAL, FLAT, Running, RunningOptions, cluster, execute
from kriglet.workflow.account import Account, Stage
from kriglet.workflow.options import Recipe


def map_command(
    recipe: Annotated[Recipe, FLAT], *, out: Path, scheduler: str | None = None, running: RunningOptions = AS_USUAL
) -> None:
    """Make a map with its uncertainty, validation and report.

    Example: kriglet map samples.csv --value zinc --crs 28992 --resolution 40 --out zinc

    Parameters
    ----------
    out
        The folder for the results.
    scheduler
        The address of a running Dask scheduler, whose workers then compute the map.
    """
    carry_out(recipe, out, scheduler, running)


def carry_out(recipe: Recipe | Path, out: Path, scheduler: str | None, running: Running) -> None:
    def work(stage: Stage) -> Account:
        from kriglet.workflow.mapping import make_map

        with cluster(scheduler) as client:
            return make_map(recipe, out, stage, client)

    execute(running, work)
