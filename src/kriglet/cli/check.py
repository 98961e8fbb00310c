"""`kriglet check`."""

from typing import Annotated

from kriglet.cli.running import AS_USUAL, FLAT, RunningOptions, execute
from kriglet.workflow.options import Inspection


def check(options: Annotated[Inspection, FLAT], *, running: RunningOptions = AS_USUAL) -> None:
    """Say what was read from a file, and what might spoil a map of it."""
    from kriglet.workflow import checking

    execute(running, lambda stage: checking.check(options))
