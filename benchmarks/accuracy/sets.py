"""Load the accuracy benchmark's data sets from the cache that export.R and automap.R fill."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

CACHE = Path(__file__).parent / "data"
GROUPS = ("named", "development", "holdout")


class Split(NamedTuple):
    """Tables of x, y and value, and automap's answer for each row of `test`."""

    train: pd.DataFrame
    test: pd.DataFrame
    automap_prediction: np.ndarray
    automap_variance: np.ndarray


class DataSet(NamedTuple):
    """One variable of one survey, with a single split or ten."""

    name: str
    group: str
    splits: list[Split]


def load_sets(*groups: str) -> Iterator[DataSet]:
    """Yield the sets of the given groups. "holdout" must be asked for by name, so that it is not tuned on by chance."""
    groups = groups or ("named", "development")
    if unknown := set(groups) - set(GROUPS):
        raise ValueError(f"Unknown groups {sorted(unknown)}: choose from {', '.join(GROUPS)}.")
    index = _read(CACHE / "index.csv", written_by="export.R")
    for name, group in zip(index["name"], index["group"], strict=True):
        if group in groups:
            yield DataSet(name, group, list(_splits(name)))


def _splits(name: str) -> Iterator[Split]:
    rows = _read(CACHE / f"{name}.csv", written_by="export.R").astype(float)
    automap = _read(CACHE / "automap" / f"{name}.csv", written_by="automap.R")
    folds = rows.pop("fold")
    for fold in range(1, int(folds.max()) + 1):  # fold 0 is for training only
        tested = folds == fold
        answers = automap[tested]
        yield Split(rows[~tested], rows[tested], answers["prediction"].to_numpy(), answers["variance"].to_numpy())


def _read(path: Path, written_by: str) -> pd.DataFrame:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `Rscript benchmarks/accuracy/{written_by}` first.")
    return pd.read_csv(path)
