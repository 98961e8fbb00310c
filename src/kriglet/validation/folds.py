"""From the `cv` argument to training and test rows. Samples at one location always stay together."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from kriglet.core.sites import group_rows
from kriglet.errors import KrigletError, counted
from kriglet.spatial.frame import Frame
from kriglet.spatial.samples import Samples

_LEAVE_ONE_OUT_UP_TO = 100
_TEN_FOLDS_UP_TO = 1_000
_FIVE_FOLDS_UP_TO = 5_000
_SUBSAMPLE = 2_000


@dataclass(frozen=True)
class Folds:
    """Each fold's test rows. It trains on all other rows, unless `training` says otherwise."""

    name: str
    size: int
    tests: list[np.ndarray]
    training: list[np.ndarray] | None = None

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        test = self.tests[fold]
        return np.delete(np.arange(self.size), test) if self.training is None else self.training[fold], test

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return map(self.split, range(len(self.tests)))

    def labels(self) -> np.ndarray:
        """Each row's fold; -1 for rows that are never tested."""
        labels = np.full(self.size, -1)
        labels[np.concatenate(self.tests)] = np.repeat(np.arange(len(self.tests)), [len(test) for test in self.tests])
        return labels


def make_folds(cv: Any, samples: Samples, X: Any, costly: bool = False) -> Folds:
    """`cv` is "loo", "auto", a number of folds, a label for each row of `X`, a splitter, or (train, test) pairs.

    For `costly` fits, "auto" takes at most ten folds.
    """
    coords = samples.places.coords
    location, first = group_rows(Frame.fit(coords, samples.places.crs).embed(coords).T)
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
    if hasattr(cv, "split"):
        usable = X.iloc[samples.positions] if hasattr(X, "iloc") else np.asarray(X)[samples.positions]
        return _from_pairs(" ".join(repr(cv).split()), cv.split(usable, samples.values), location)
    return _from_pairs("the folds given", _given_pairs(cv, samples, len(X)), location)


def _shuffled(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)


def _by_label(name: str, labels: np.ndarray) -> Folds:
    order = np.argsort(labels, kind="stable")
    return Folds(name, len(labels), np.split(order, np.flatnonzero(np.diff(labels[order])) + 1))


def _given_pairs(cv: Any, samples: Samples, rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Folds written in terms of the caller's rows, in terms of the usable ones."""
    items = list(cv) if np.iterable(cv) else []
    if len(items) == rows and np.isscalar(items[0]):
        labels = np.asarray(items)[samples.positions]
        yield from ((np.flatnonzero(labels != label), np.flatnonzero(labels == label)) for label in np.unique(labels))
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


def _from_pairs(name: str, pairs: Any, location: np.ndarray) -> Folds:
    tests, training = [], []
    for train, test in pairs:
        # A replicate of a test sample would give its value away.
        train = np.asarray(train)[~np.isin(location[train], location[test])]
        if len(test) and not len(train):
            raise KrigletError(f"A fold of {name} has no sample left to train on.")
        if len(test):
            tests.append(np.asarray(test))
            training.append(train)
    if not tests:
        raise KrigletError(f"cv gives no fold with a sample to test ({name}).")
    tested = np.concatenate(tests)
    is_partition = len(np.unique(tested)) == len(tested)
    on_the_rest = all(len(train) + len(test) == len(location) for train, test in zip(training, tests, strict=True))
    return Folds(name, len(location), tests, None if is_partition and on_the_rest else training)
