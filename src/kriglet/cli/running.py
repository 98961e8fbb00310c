"""What every command shares: how it runs, shows progress and prints."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TextIO

from cyclopts import Parameter

from kriglet.errors import KrigletError, collect_notices
from kriglet.workflow.account import Account, Stage, silent

FLAT = Parameter(name="*")
"""Turns a dataclass's fields into a command's options."""


@dataclass(frozen=True, kw_only=True)
class Running:
    json: bool = False
    """Print the result as JSON."""
    threads: int | None = None
    """The number of threads. By default one for each core."""


RunningOptions = Annotated[Running, FLAT]
AS_USUAL = Running()


def execute(running: Running, work: Callable[[Stage], Account]) -> None:
    from kriglet.threads import use_threads
    from kriglet.workflow.results_folder import as_json

    with collect_notices() as notices, use_threads(running.threads), _compilation_note(), _stages() as stage:
        account = work(stage)
    if running.json:
        print(as_json(account.data | {"notices": notices}), end="", flush=True)
        return
    for notice in notices:
        account.say("Notice", notice)
    print(printable("\n".join(account.lines), sys.stdout), flush=True)


def printable(text: str, stream: TextIO) -> str:
    """Text from the data can neither steer the terminal nor fail in its encoding."""
    encoding = stream.encoding or "utf-8"
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text).encode(encoding, "replace").decode(encoding)


@contextmanager
def _stages() -> Iterator[Stage]:
    """A progress bar, if a person is watching."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:

        def begin(name: str) -> Callable[[int, int], None]:
            for earlier in bar.task_ids:
                bar.remove_task(earlier)
            task = bar.add_task(name, total=None)
            return lambda done, total: bar.update(task, completed=done, total=total)

        yield begin


@contextmanager
def _compilation_note() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, happening: Any) -> None:
            if not self.said:
                print("kriglet: compiling for this processor, which takes a few seconds, once.", file=sys.stderr)
            self.said = True

        def on_end(self, happening: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, which also takes the validation folds; None without an address."""
    if address is None:
        yield None
        return
    from joblib import parallel_config

    from kriglet.estimators.cluster import require_dask

    try:
        client = require_dask("distributed").Client(address, timeout=10)
    except KrigletError:
        raise
    except (OSError, ValueError) as error:
        raise KrigletError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError as error:
            raise KrigletError(f"The Dask scheduler at {address} has no workers.") from error
        with parallel_config(backend="dask"):
            yield client
