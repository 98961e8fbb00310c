"""The folder of results, in which kriglet touches only what it wrote."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kriglet.errors import KrigletError, listed
from kriglet.io.atomic import whole_folder

SUMMARY = "summary.json"


@contextmanager
def results_folder(folder: Path, names: list[str], inputs: list[Path], kept: str | None = None) -> Iterator[Path]:
    """A staging folder for the files `names`, which replace an earlier run's results (but for `kept`) all at once."""
    folder = folder.expanduser()
    earlier = [name for name in written_earlier(folder) if name != kept]
    if foreign := [name for name in names if os.path.lexists(folder / name) and name not in (*earlier, kept)]:
        raise KrigletError(
            f"{folder} already holds {listed(foreign)}, which no earlier kriglet map lists as its own. "
            "Move that away, or choose another --out."
        )
    for name in earlier:
        _refuse_overwriting(folder / name, inputs)
    # A viewer's statistics and overviews of the old map would be shown for the new one.
    sidecars = [name + suffix for name in earlier if name.endswith(".tif") for suffix in (".aux.xml", ".ovr")]
    with whole_folder(folder, [*earlier, *sidecars]) as staging:
        yield staging


def check_output(output: Path | None, suffixes: tuple[str, ...], inputs: list[Path]) -> None:
    """Refuse, before the work is done, a single file that could not or should not be written."""
    if output is None:
        return
    if output.suffix.lower() not in suffixes:
        raise KrigletError(f"--out must name a file that ends in {' or '.join(suffixes)}, not {str(output)!r}.")
    if not output.expanduser().parent.is_dir():
        raise KrigletError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    _refuse_overwriting(output, inputs)


def _refuse_overwriting(output: Path, inputs: list[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise KrigletError(f"{output} is an input, and would be overwritten. Choose another --out.")


def written_earlier(folder: Path) -> list[str]:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return [name for name in summary["files"] if isinstance(name, str)] if "kriglet" in summary else []
    except (OSError, ValueError, KeyError, TypeError):
        return []


def as_json(document: Any) -> str:
    """Strict JSON, in which a missing number is null."""

    def plain(item: Any) -> Any:
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, dict):
            return {str(key): plain(value) for key, value in item.items()}
        if isinstance(item, list | tuple):
            return [plain(value) for value in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(plain(document), indent=2, default=str) + "\n"
