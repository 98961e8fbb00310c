"""The command line. It parses, calls and prints; nothing heavy is imported until a command runs."""

import atexit
import gc
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from kriglet import __version__
from kriglet.cli.check import check
from kriglet.cli.compare import compare
from kriglet.cli.map import map_command
from kriglet.cli.predict import predict
from kriglet.cli.run import run
from kriglet.cli.running import printable
from kriglet.cli.simulate import simulate
from kriglet.cli.suggest import suggest
from kriglet.cli.variogram import variogram
from kriglet.errors import KrigletError

REFUSED, INTERRUPTED = 2, 130

app = App(
    name="kriglet",
    help="Point samples in, a map that you can defend out. Start with: kriglet map --help",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=(), show_default=False),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: list[Callable[..., None]] = [map_command, check, variogram, compare, predict, simulate, suggest, run]
for order, command in enumerate(_COMMANDS):
    app.command(command, name=command.__name__.removesuffix("_command"), sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    if arguments is None:
        for name in ("SIGTERM", "SIGHUP"):  # so that half-written files are removed
            if signal.getsignal(number := getattr(signal, name, signal.SIGTERM)) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
        # At the usual pace, the collector spends half a second walking the libraries as they load and unload.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except (KrigletError, CycloptsError) as error:
        return _fail(str(error), REFUSED)
    except MemoryError:
        return _fail("There is not enough memory. Use a coarser --resolution, or fewer --max-points.", REFUSED)
    except KeyboardInterrupt:
        return _fail("Interrupted. Earlier results are as they were.", INTERRUPTED)
    except BrokenPipeError:
        pass
    return 0


def _fail(message: str, status: int) -> int:
    print(printable(f"kriglet: {message}", sys.stderr), file=sys.stderr)
    return status
