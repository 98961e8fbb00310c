"""Any other regressor, through skops."""

import io
import json
import warnings
import zipfile
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

from kriglet.errors import KrigletError, listed, notify
from kriglet.persistence.archive import check_zip, checked, write_zip

SKOPS = "skops"
_SCHEMA = "schema.json"
_CHECKED_ROWS = 200
_ONLY_CONTAINERS = {"builtins", "numpy", "scipy"}

_distributions = cache(metadata.packages_distributions)


def store_with_skops(template: Any, fitted: Any, table: pd.DataFrame) -> dict[str, Any]:
    """With its predictions for the first rows of `table`, by which a reader can tell that it still works."""
    import skops.io

    try:
        content, modules = _repeatable(skops.io.dumps([clone(template), fitted]))
        untrusted = skops.io.get_untrusted_types(data=content)
    except Exception as error:
        raise KrigletError(f"The regressor {type(fitted).__name__} cannot be saved: {error!s:.200}") from error
    if any(name.endswith("<lambda>") for name in untrusted):
        raise KrigletError("The regressor holds a lambda, which cannot be saved. Use a function from a module.")
    if untrusted:
        notify(f"Loading this model will need trusted={untrusted}, since skops does not vouch for those types.")
    names = sorted({name for module in modules - _ONLY_CONTAINERS for name in _distributions().get(module, ())})
    return {
        "type": SKOPS,
        "libraries": [[name, _installed(name)] for name in names],
        "content": np.frombuffer(content, np.uint8),
        "first_predictions": _first_predictions(fitted, table),
    }


def restore_with_skops(stored: dict[str, Any], table: pd.DataFrame, trusted: Sequence[str]) -> tuple[Any, Any]:
    """The unfitted regressor and the fitted one."""
    import skops.io

    content = checked(stored["content"], "regressor's bytes", (None,), np.uint8).tobytes()
    expected = checked(stored["first_predictions"], "regressor's predictions", (min(len(table), _CHECKED_ROWS),))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_zip(archive, zipfile.ZIP_STORED)  # skops would inflate without a bound
    changed = listed(
        f"{name} {version} (here: {_installed(name)})"
        for name, version in stored["libraries"]
        if _installed(name) != version
    )
    remedy = f"It was saved under {changed}. Install that, or fit the model again." if changed else "Fit it again."
    try:
        if untrusted := sorted(set(skops.io.get_untrusted_types(data=content)) - set(trusted)):
            raise KrigletError(
                "its regressor is made of types that could run code or crash Python. If you trust where the file came "
                f"from, pass trusted={untrusted} to kg.load."
            )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            template, fitted = skops.io.loads(content, trusted=list(trusted))
        found = _first_predictions(fitted, table)
    except KrigletError:
        raise
    except Exception as error:
        raise KrigletError(f"its regressor does not work here ({error!s:.200}). {remedy}") from error
    if not np.allclose(found, expected, rtol=0, atol=1e-6 * np.ptp(expected) + 1e-12 * np.abs(expected).max()):
        raise KrigletError(f"its regressor no longer predicts what it did. {remedy}")
    if changed:
        notify(f"The regressor was saved under {changed}. At the samples checked, it still predicts the same.")
    return template, fitted


def _first_predictions(fitted: Any, table: pd.DataFrame) -> np.ndarray:
    return np.ravel(fitted.predict(table.iloc[:_CHECKED_ROWS])).astype(float)


def _installed(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def _repeatable(content: bytes) -> tuple[bytes, set[str]]:
    """skops' zip with its memory addresses numbered instead, and the top-level modules that it refers to."""
    numbers: dict[int, int] = {}
    files: dict[str, str] = {}
    modules: set[str] = set()

    def renumbered(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__loader__"), str):
            modules.add(node["__module__"].partition(".")[0])
            if "__id__" in node:
                node["__id__"] = numbers.setdefault(node["__id__"], len(numbers) + 1)
            if "file" in node:
                node["file"] = files.setdefault(node["file"], f"{len(files)}{PurePath(node['file']).suffix}")
        return node

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        schema = json.dumps(json.loads(archive.read(_SCHEMA), object_hook=renumbered)).encode()
        members = {_SCHEMA: schema} | {new: archive.read(old) for old, new in files.items()}
    write_zip(buffer := io.BytesIO(), members, zipfile.ZIP_STORED)
    return buffer.getvalue(), modules
