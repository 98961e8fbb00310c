"""`kriglet run`."""

from pathlib import Path

from kriglet.cli.map import carry_out
from kriglet.cli.running import AS_USUAL, RunningOptions


def run(
    recipe: Path, *, out: Path | None = None, scheduler: str | None = None, running: RunningOptions = AS_USUAL
) -> None:
    """Make a map again from its recipe.

    Parameters
    ----------
    recipe
        A recipe.toml, or the folder of results that holds one.
    out
        The folder for the results. By default the recipe's own.
    scheduler
        The address of a running Dask scheduler, whose workers then compute the map.
    """
    recipe = recipe / "recipe.toml" if recipe.is_dir() else recipe
    carry_out(recipe, out or recipe.parent, scheduler, running)
