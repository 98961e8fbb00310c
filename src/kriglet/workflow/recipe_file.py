"""recipe.toml: a recipe with the fingerprints of its inputs. Paths in it are relative to the file."""

import hashlib
import os
import tomllib
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import tomli_w

from kriglet import __version__, limits
from kriglet.errors import KrigletError, nearest_names, notify
from kriglet.workflow.inputs import split_covariate
from kriglet.workflow.options import Area, Recipe

FORMAT = 1
_PATHS = ("samples", "boundary", "like", "zones")
_NAMED_PATHS = ("covariate", "categorical")
_SHAPEFILE_PARTS = (".dbf", ".prj", ".shx", ".cpg")


def _with_paths(recipe: Recipe, change: Callable[[Path], Path]) -> Recipe:
    changes: dict[str, Any] = {name: change(path) for name in _PATHS if (path := getattr(recipe, name)) is not None}
    for option in _NAMED_PATHS:
        entries = map(split_covariate, getattr(recipe, option))
        changes[option] = tuple(f"{name}={change(path).as_posix()}" for name, path in entries)
    return replace(recipe, **changes)


def input_files(options: Area) -> list[Path]:
    """Every file that the options name as an input."""
    named = [getattr(options, name, None) for name in (*_PATHS, "points")]
    named += [split_covariate(entry)[1] for option in _NAMED_PATHS for entry in getattr(options, option)]
    paths = [path.expanduser() for path in named if path is not None]
    paths += [path.with_suffix(part) for path in paths if path.suffix.lower() == ".shp" for part in _SHAPEFILE_PARTS]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def fingerprints(recipe: Recipe) -> dict[Path, str]:
    """The SHA-256 of each input."""
    digests = {}
    for path in input_files(recipe):
        with path.open("rb") as file:
            digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _relative(path: Path, folder: Path) -> Path:
    whole = path.expanduser().resolve()
    with suppress(ValueError):  # on another drive
        # Paths that share only the root do not move together.
        if Path(os.path.commonpath([whole, folder.resolve()])) != Path(whole.anchor):
            return Path(os.path.relpath(whole, folder.resolve()))
    return whole


def recipe_text(recipe: Recipe, digests: dict[Path, str], folder: Path) -> str:
    """The recipe as it is stored in `folder`. Defaults are written out, so that a later release cannot change them."""
    options = asdict(_with_paths(recipe, lambda path: _relative(path, folder)))
    document = {
        "format": FORMAT,
        "kriglet": __version__,
        "map": {key: v.as_posix() if isinstance(v, Path) else v for key, v in options.items() if v not in (None, ())},
        "sha256": {_relative(path, folder).as_posix(): digest for path, digest in digests.items()},
    }
    return "# Make this map again with: kriglet run recipe.toml\n" + tomli_w.dumps(document)


def read_recipe(path: Path) -> Recipe:
    """The recipe in a file, with a notice of each input that has changed since it was written."""
    try:
        if path.stat().st_size > limits.RECIPE_BYTES:
            raise KrigletError(f"{path} is too large to be a recipe (the limit is {limits.RECIPE_BYTES:,} bytes).")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise KrigletError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise KrigletError(f"{path} is not a recipe in TOML, saved as UTF-8: {error}.") from error
    if str(document.get("format", FORMAT)) != str(FORMAT):
        raise KrigletError(f"{path} is in format {document['format']}, from a newer kriglet. Upgrade to run it.")
    options, stored = document.get("map"), document.get("sha256", {})
    if not isinstance(options, dict) or "samples" not in options or not isinstance(stored, dict):
        raise KrigletError(f"{path} is not a recipe: it needs a [map] table that names the samples.")
    hints, known = typing.get_type_hints(Recipe), [field.name for field in fields(Recipe)]
    for name in options.keys() - set(known):
        raise KrigletError(f"{path} has an unknown option {name!r}. {nearest_names(name, known)}")
    recipe = Recipe(**{name: _typed(name, value, hints[name]) for name, value in options.items()})
    folder = path.resolve().parent
    recipe = _with_paths(recipe, lambda given: (folder / given.expanduser()).resolve())
    now = fingerprints(recipe)
    for name, digest in stored.items():
        if now.get((folder / name).resolve(), digest) != digest:
            notify(f"{name} has changed since the recipe was written, so the map may differ.")
    if document.get("kriglet", __version__) != __version__:
        notify(f"The recipe was written by kriglet {document['kriglet']}; this is {__version__}, and fits may differ.")
    return recipe


def _typed(name: str, value: Any, hint: Any) -> Any:
    """A TOML value as the option's type. A number may stand for text, as in crs = 28992, and one item for a list."""
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        hint = typing.get_args(hint)[0]
    kind, inner = typing.get_origin(hint), typing.get_args(hint)
    if kind is tuple:
        return tuple(_typed(name, item, inner[0]) for item in (value if isinstance(value, list) else [value]))
    accepted = {str: (str, int, float), Path: (str,), float: (int, float), int: (int,), bool: (bool,)}
    if kind is typing.Literal and value in inner:
        return value
    if type(value) in accepted.get(hint, ()) and "\0" not in str(value):
        return hint(value)
    wanted = (
        f"one of {', '.join(inner)}"
        if inner
        else {float: "a number", int: "a whole number", bool: "true or false"}.get(hint, "text")
    )
    raise KrigletError(f"In the recipe, {name} must be {wanted}, not {value!r:.60}.")
