"""From the `cv` argument to training and test rows. Samples at one location always stay together."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from kriglet.core.sites import group_rows
from kriglet.errors import KrigletError, counted, listed
from kriglet.spatial.samples import Samples
from kriglet.validation.splitters import SpatialSplitter, Splits, splits_by_label, working_coordinates

_LEAVE_ONE_OUT_UP_TO = 100
_TEN_FOLDS_UP_TO = 1_000
_FIVE_FOLDS_UP_TO = 5_000
_SUBSAMPLE = 2_000


@dataclass(frozen=True)
class Folds:
    """Each fold's test rows. It trains on all other rows, but for those `withheld` from it."""

    name: str
    size: int
    tests: list[np.ndarray]
    withheld: list[np.ndarray] | None = None
    """None if the folds are disjoint, and each trains on all the rest."""

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        test = self.tests[fold]
        unseen = test if self.withheld is None else np.append(test, self.withheld[fold])
        return np.delete(np.arange(self.size), unseen), test

    def labels(self) -> np.ndarray:
        """Each row's fold; -1 for rows that are never tested."""
        labels = np.full(self.size, -1)
        labels[np.concatenate(self.tests)] = np.repeat(np.arange(len(self.tests)), [len(test) for test in self.tests])
        return labels


def make_folds(cv: Any, samples: Samples, X: Any, costly: bool = False) -> Folds:
    """`cv` is "loo", "auto", a number of folds, a label for each row of `X`, a splitter, or (train, test) pairs.

    For `costly` fits, "auto" takes at most ten folds.
    """
    location, first = group_rows(working_coordinates(samples.places).T)
    count = len(first)
    if count < 2:
        raise KrigletError("There are too few samples to validate: at least 2 locations are needed.")
    if isinstance(cv, str) and cv == "auto":
        cv = "loo" if count <= (10 if costly else _LEAVE_ONE_OUT_UP_TO) else 10 if count <= _TEN_FOLDS_UP_TO else 5
        if count > _FIVE_FOLDS_UP_TO:
            size = min(_SUBSAMPLE, count // 5)
            held = np.flatnonzero(_shuffled(count)[location] < size)
            return Folds(f"a held-out subsample of {size:,} locations", len(samples), [held])
    if isinstance(cv, str):
        if cv != "loo":
            raise KrigletError(f'cv is "loo", "auto", a number of folds or a splitter, not {cv!r}.')
        return _by_label("leave-one-out", location)
    if isinstance(cv, Integral):
        if not 2 <= int(cv) <= count:
            raise KrigletError(f"The number of folds must be from 2 to the {counted(count, 'location')}, not {cv}.")
        return _by_label(f"{cv}-fold", _shuffled(count)[location] % cv)
    if isinstance(cv, SpatialSplitter) and cv.coords is None and cv.crs is None:
        return _from_pairs(cv.describe(), cv.split_places(samples.places), location)
    if hasattr(cv, "split"):
        name = cv.describe() if isinstance(cv, SpatialSplitter) else " ".join(repr(cv).split())
        return _from_pairs(name, _split_by(cv, samples, X), location)
    return _from_pairs("the folds given", _given_pairs(cv, samples, len(X)), location)


def _shuffled(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


def _by_label(name: str, labels: np.ndarray) -> Folds:
    order = np.argsort(labels, kind="stable")
    return Folds(name, len(labels), np.split(order, np.flatnonzero(np.diff(labels[order])) + 1))


def _split_by(splitter: Any, samples: Samples, X: Any) -> Splits:
    usable = X.iloc[samples.positions] if hasattr(X, "iloc") else np.asarray(X)[samples.positions]
    try:
        yield from splitter.split(usable, samples.values)
    except KrigletError:
        raise
    except ValueError as error:
        raise KrigletError(
            f"{type(splitter).__name__} cannot split these samples: {error} For folds by group, pass the groups as cv."
        ) from error


def _given_pairs(cv: Any, samples: Samples, rows: int) -> Splits:
    """Folds written in terms of the caller's rows, in terms of the usable ones."""
    items = list(cv) if np.iterable(cv) else []
    if items and pd.api.types.is_scalar(items[0]):
        if len(items) != rows:
            raise KrigletError(f"cv holds {counted(len(items), 'label')} for {counted(rows, 'row')}.")
        labels = pd.factorize(np.array(items, object)[samples.positions], sort=True)[0]
        if (labels < 0).any():
            raise KrigletError(f"cv lacks a label for rows {listed(samples.index[labels < 0])}.")
        yield from splits_by_label(labels)
        return
    try:
        for train, test in items:
            masks = np.zeros((2, rows), bool)
            masks[0, train] = masks[1, test] = True
            yield np.flatnonzero(masks[0, samples.positions]), np.flatnonzero(masks[1, samples.positions])
    except (TypeError, ValueError, IndexError) as error:
        raise KrigletError(
            f"cv must hold a label for each row, or pairs of training and test rows: {error}."
        ) from error


def _from_pairs(name: str, pairs: Splits, location: np.ndarray) -> Folds:
    tests, withheld = [], []
    for train, test in pairs:
        if not len(test):
            continue
        unused = np.ones(len(location), bool)
        unused[train] = False
        unused |= np.isin(location, location[test])  # a replicate of a test sample would give its value away
        if unused.all():
            raise KrigletError(f"A fold has no sample left to train on ({name}).")
        unused[test] = False
        tests.append(np.asarray(test))
        withheld.append(np.flatnonzero(unused))
    if not tests:
        raise KrigletError(f"cv gives no fold with a sample to test ({name}).")
    is_plain = np.bincount(np.concatenate(tests)).max() == 1 and not any(map(len, withheld))
    return Folds(name, len(location), tests, None if is_plain else withheld)
