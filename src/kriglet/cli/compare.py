"""`kriglet compare`."""

from pathlib import Path
from typing import Annotated

from kriglet.cli.running import AS_USUAL, FLAT, RunningOptions, execute
from kriglet.workflow.options import Contest


def compare(
    options: Annotated[Contest, FLAT],
    *,
    test: Path | None = None,
    out: Path | None = None,
    running: RunningOptions = AS_USUAL,
) -> None:
    """Cross-validate the methods that apply, on the same folds, and say which to use.

    Parameters
    ----------
    test
        Score on the samples in this file instead. It is read in the same way, without --where.
    out
        A CSV file for the table of scores.
    """
    from kriglet.workflow import studies

    execute(running, lambda stage: studies.rank_methods(options, test, out, stage))
