"""Cross-validation."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from kriglet.errors import KrigletError, collect_notices, counted, listed, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.spatial.places import AXES
from kriglet.spatial.samples import Samples
from kriglet.threads import thread_count, use_threads
from kriglet.validation.folds import Folds, make_folds
from kriglet.validation.scores import COLUMNS, judge, score

_WORTH_PROCESSES = 6.0
"""Seconds of folds above which starting worker processes pays. Fits hold the GIL, so threads would not help."""


@dataclass(frozen=True)
class Validation:
    """The outcome of `cross_validate`."""

    table: pd.DataFrame
    """A row for each sample, under the caller's index."""
    scheme: str
    refitted: bool
    """Whether parameters were fitted anew in each fold, rather than held fixed."""

    @cached_property
    def scores(self) -> pd.Series:
        """rmse, mae, bias, r, r2, crps, z_mean, z_sd, and the coverage of 95% intervals."""
        return score(self.table)

    def worst(self, count: int = 5) -> pd.DataFrame:
        """The rows with the largest errors."""
        return self.table.iloc[np.argsort(-self.table["error"].abs().to_numpy(), kind="stable")[:count]]

    def __repr__(self) -> str:
        how = "refitted in each fold" if self.refitted else "model fixed"
        heading = f"Cross-validation of {counted(len(self.table), 'sample')} ({self.scheme}, {how})"
        return f"{heading}\n{self.scores.dropna().to_string(float_format='{:.4g}'.format)}"


def cross_validate(
    model: SpatialEstimator, X: Any, y: Any, cv: Any = "loo", refit: bool = True, error_variance: Any = None
) -> Validation:
    """Predict each sample from the others. `model` itself is left as it is.

    `cv` is "loo", a number of random folds, "auto" (leave-one-out, then k-fold, then a subsample, as samples grow),
    a label for each row, or a scikit-learn splitter. Whatever the model fits is fitted anew in each fold, unless
    `refit` is false: then the variogram of all samples is kept, which is quick and slightly optimistic.
    """
    if not isinstance(model, SpatialEstimator):
        raise KrigletError(f"cross_validate takes a kriglet estimator, not {type(model).__name__}.")
    samples = model.read_samples(X, y, error_variance)
    return validate(model, samples, make_folds(cv, samples, X), refit)


def validate(model: SpatialEstimator, samples: Samples, folds: Folds, refit: bool = True) -> Validation:
    """Cross-validate on samples that were read and split already."""
    refitted, labels = refit and model.fits_parameters, folds.labels()
    results: dict[int, np.ndarray] = {}
    if not refitted:
        fitted = clone(model).fit_samples(samples)
        model = fitted.frozen()
        closed = fitted.hold_out(labels) if folds.training is None and labels.min() >= 0 else None
        if closed is not None:
            rows = judge(closed, samples.values)
            # Without a stated reason, a gap means that the closed form broke down, and a refit may not.
            unsolved = np.isnan(closed.mean) & ~np.any([labels < 0, *closed.gaps.values()], axis=0)
            if not unsolved.any():
                return _validation(samples, np.arange(len(samples)), rows, labels, folds.name, False)
            skipped = set(labels[unsolved].tolist())
            results = {fold: rows[test] for fold, test in enumerate(folds.tests) if fold not in skipped}
    pending = [fold for fold in range(len(folds.tests)) if fold not in results]
    results |= zip(pending, run_folds(_Fold(model, samples, folds), pending), strict=True)
    tested, rows = np.concatenate(folds.tests), np.vstack([results[fold] for fold in range(len(folds.tests))])
    fold_of_row = np.repeat(np.arange(len(folds.tests)), [len(test) for test in folds.tests])
    order = np.argsort(tested, kind="stable")
    return _validation(samples, tested[order], rows[order], fold_of_row[order], folds.name, refitted)


@dataclass(frozen=True)
class _Fold:
    model: SpatialEstimator
    samples: Samples
    folds: Folds

    def __call__(self, fold: int) -> np.ndarray:
        train, test = map(self.samples.take, self.folds.split(fold))
        with collect_notices():  # the same few, once for every fold
            try:
                fitted = clone(self.model).fit_samples(train)
            except KrigletError as error:
                raise KrigletError(f"In a validation fold of {counted(len(train), 'sample')}: {error}") from error
            return judge(fitted.observed_distribution(test), test.values)


def run_folds(work: Callable[[int], Any], folds: list[int]) -> list[Any]:
    """`work` of each fold: here while they prove quick, and otherwise in worker processes."""
    results: list[Any] = []
    quickest = np.inf
    for done, fold in enumerate(folds):
        # The first fold may include compiling, so two are timed.
        if done >= 2 and thread_count() > 1 and quickest * (len(folds) - done) > _WORTH_PROCESSES:
            return results + _in_processes(work, folds[done:])
        start = time.perf_counter()
        results.append(work(fold))
        quickest = min(quickest, time.perf_counter() - start)
    return results


def _in_processes(work: Callable[[int], Any], folds: list[int]) -> list[Any]:
    from joblib import Parallel, delayed

    # Read-only memory maps would make Numba compile every kernel again.
    return list(Parallel(thread_count(), max_nbytes=None)(delayed(_on_one_thread)(work, fold) for fold in folds))


def _on_one_thread(work: Callable[[int], Any], fold: int) -> Any:
    with use_threads(1):
        return work(fold)


def _validation(
    samples: Samples, tested: np.ndarray, rows: np.ndarray, fold: np.ndarray, scheme: str, refitted: bool
) -> Validation:
    columns = {**dict(zip(COLUMNS, rows.T, strict=True)), "fold": fold}
    table = pd.DataFrame(dict(zip(AXES, samples.places.coords[tested].T, strict=False)), samples.index[tested])
    table = table.rename(columns={"z": "level"}).assign(**columns)
    if (empty := table["prediction"].isna()).any():
        notify(
            f"{counted(int(empty.sum()), 'sample')} could not be predicted from the others and did not count towards "
            f"the scores (no neighbours, or the only one of a class): rows {listed(table.index[empty])}."
        )
    return Validation(table, scheme, refitted)
