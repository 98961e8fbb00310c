"""`kriglet predict`."""

from typing import Annotated

from kriglet.cli.running import AS_USUAL, FLAT, RunningOptions, execute
from kriglet.workflow.options import Reuse


def predict(options: Annotated[Reuse, FLAT], *, running: RunningOptions = AS_USUAL) -> None:
    """Predict with a saved model, at new points or on another grid."""
    from kriglet.workflow import predicting

    execute(running, lambda stage: predicting.predict(options, stage))
