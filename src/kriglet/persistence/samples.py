"""The samples that a model used, as arrays and JSON."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from kriglet.core.cross_empirical import Variable
from kriglet.errors import KrigletError
from kriglet.persistence.archive import checked
from kriglet.persistence.values import decode, encode
from kriglet.spatial.classes import label_of
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples
from kriglet.spatial.secondary import JointSamples


def store_samples(samples: Samples) -> dict[str, Any]:
    places, index = samples.places, samples.index
    stored = {
        "name": samples.name,
        "crs": encode(places.crs),
        "coordinate_names": encode(list(samples.coordinate_names)),
        "coordinates": places.coords,
        "values": samples.values,
        "error_variance": samples.error_variance,
        "positions": samples.positions.astype(np.int64),
        "index": [_store_level(index.get_level_values(level)) for level in range(index.nlevels)],
        "covariates": [{"name": name, **_store_column(column)} for name, column in places.columns.items()],
        "derived": [
            {"name": name, "axis": int(axis), "degrees": degrees} for name, (axis, degrees) in samples.derived.items()
        ],
    }
    if isinstance(samples, JointSamples):
        stored["secondary"] = [
            {"name": name, "coordinates": coords, "values": values}
            for name, (coords, values) in samples.secondary.items()
        ]
    return stored


def restore_samples(stored: dict[str, Any]) -> Samples:
    coords, values = _variable(stored, None)
    count, errors = len(values), stored["error_variance"]
    if errors is not None and (checked(errors, "error variances", (count,)) < 0).any():
        raise KrigletError("it is damaged: an error variance is negative.")
    columns = {column["name"]: _restore_column(column, count) for column in stored["covariates"]}
    levels = [_restore_level(level, count) for level in stored["index"]]
    derived = {item["name"]: (item["axis"], bool(item["degrees"])) for item in stored["derived"]}
    if any(axis not in range(coords.shape[1]) for axis, _ in derived.values()):
        raise KrigletError("it is damaged: a covariate refers to a coordinate that the samples lack.")
    samples = Samples(
        Places(coords, decode(stored["crs"]), columns),
        values,
        errors,
        levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels),
        checked(stored["positions"], "row positions", (count,), np.int64),
        str(stored["name"]),
        tuple(decode(stored["coordinate_names"])),
        derived,
    )
    if "secondary" not in stored:
        return samples
    secondary = {item["name"]: _variable(item, coords.shape[1]) for item in stored["secondary"]}
    return JointSamples(**vars(samples), secondary=secondary)


def _variable(stored: dict[str, Any], dimensions: int | None) -> Variable:
    coords = checked(stored["coordinates"], "coordinates", (None, dimensions))
    if not len(coords) or not 1 <= coords.shape[1] <= 3:
        raise KrigletError(f"it is damaged: the coordinates have the shape {coords.shape}.")
    # The layout in which tables are read. Sums then run in the same order, and so round alike.
    return Variable(np.asfortranarray(coords), checked(stored["values"], "values", (len(coords),)))


def _store_column(column: Any) -> dict[str, Any]:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufMm":
        return {"numbers": np.asarray(column)}
    if isinstance(column.dtype, pd.CategoricalDtype):
        used = pd.Categorical(column).remove_unused_categories()
        return {"codes": used.codes.astype(np.int32), "labels": _labels(used.categories), "ordered": bool(used.ordered)}
    codes, items = pd.factorize(np.asarray(column, object))
    return {"codes": codes.astype(np.int32), "labels": _labels(items)}


def _labels(items: Any) -> list[Any]:
    """Numbers and text as they are. Anything else becomes the text by which a formula knows it as a class."""
    plain = (item.item() if isinstance(item, np.number | np.bool_) else item for item in items.tolist())
    return [encode(item) if isinstance(item, int | float | str) else label_of(item) for item in plain]


def _restore_column(stored: dict[str, Any], count: int) -> Any:
    if "numbers" in stored:
        if stored["numbers"].shape != (count,):
            raise KrigletError("it is damaged: a column is not as long as the samples.")
        return stored["numbers"]
    codes, labels = checked(stored["codes"], "class codes", (count,), np.int32), decode(stored["labels"])
    if codes.min() < -1 or codes.max() >= len(labels):
        raise KrigletError("it is damaged: a class has no label.")
    if "ordered" in stored:
        return pd.Categorical.from_codes(codes, labels, stored["ordered"])
    return np.array([*labels, None], object)[codes]


def _store_level(level: pd.Index) -> dict[str, Any]:
    name = None if level.name is None else _labels(pd.Index([level.name], dtype=object, tupleize_cols=False))[0]
    return {"name": name, "dtype": str(level.dtype), **_store_column(level)}


def _restore_level(stored: dict[str, Any], count: int) -> pd.Index:
    level = pd.Index(_restore_column(stored, count), name=decode(stored["name"]))
    with suppress(TypeError, ValueError, NotImplementedError):  # then the labels stay text
        level = level.astype(str(stored["dtype"]))
    return level
