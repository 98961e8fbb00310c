"""Cross-validation, and scoring on a separate test set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from kriglet.errors import KrigletError, collect_notices, counted
from kriglet.estimators.base import SpatialEstimator
from kriglet.spatial.overlap import MIX_UP
from kriglet.spatial.samples import Samples, with_derived
from kriglet.validation.folds import Folds, make_folds
from kriglet.validation.kinds import is_costly, require_estimator
from kriglet.validation.processes import run_folds
from kriglet.validation.results import TEST_SET, Validation
from kriglet.validation.scores import judge


def cross_validate(
    model: SpatialEstimator, X: Any, y: Any, cv: Any = "loo", refit: bool = True, error_variance: Any = None
) -> Validation:
    """Predict each sample from the others. `model` itself is left as it is.

    `cv` is "loo", a number of random folds, "auto" (leave-one-out, then k-fold, then a subsample, as samples grow),
    a label for each row, or a scikit-learn splitter. Whatever the model fits is fitted anew in each fold, unless
    `refit` is false: then the variogram of all samples is kept, which is quick and slightly optimistic.
    """
    require_estimator(model, "cross_validate")
    samples = model.read_samples(X, y, error_variance)
    return validate(model, samples, make_folds(cv, samples, X, is_costly(model)), refit)


def evaluate(model: SpatialEstimator, X: Any, y: Any, error_variance: Any = None) -> Validation:
    """Score a fitted model on samples that it has not seen."""
    require_estimator(model, "evaluate")
    model.require_fit()
    return validate_on(model, model.read_test_samples(X, y, error_variance))


def validate_on(fitted: SpatialEstimator, test: Samples) -> Validation:
    """Score on test samples that were read already."""
    dimensions = [samples.places.coords.shape[1] for samples in (test, fitted.samples_)]
    if dimensions[0] != dimensions[1]:
        raise KrigletError("The test samples have {} coordinates, and the fitted ones {}.".format(*dimensions))
    test = replace(test, places=with_derived(test.places.in_crs(fitted.crs_), fitted.samples_.derived))
    if fitted.notice_distant(test.places):
        raise KrigletError(f"The test samples lie far outside the area of the fitted ones. {MIX_UP}")
    rows = judge(fitted.observed_distribution(test), test.values)
    return Validation.of(test, rows, np.zeros(len(test), int), TEST_SET, False)


def validate(
    model: SpatialEstimator,
    samples: Samples,
    folds: Folds,
    refit: bool = True,
    on_fold: Callable[[int], object] | None = None,
) -> Validation:
    """Cross-validate on samples that were read and split already. `on_fold` is called with the folds done."""
    refitted, labels = refit and model.fits_parameters, folds.labels()
    results: dict[int, np.ndarray] = {}
    if not refitted:
        fitted = clone(model).fit_samples(samples)
        model = fitted.frozen()
        closed = fitted.hold_out(labels) if folds.withheld is None and labels.min() >= 0 else None
        if closed is not None:
            rows = judge(closed, samples.values)
            # Without a stated reason, a gap means that the closed form broke down, and a refit may not.
            unsolved = np.isnan(closed.mean) & ~np.any([labels < 0, *closed.gaps.values()], axis=0)
            if not unsolved.any():
                return Validation.of(samples, rows, labels, folds.name, False)
            skipped = set(labels[unsolved].tolist())
            results = {fold: rows[test] for fold, test in enumerate(folds.tests) if fold not in skipped}
    pending = [fold for fold in range(len(folds.tests)) if fold not in results]
    for fold, result in zip(pending, run_folds(_Fold(model, samples, folds), pending), strict=True):
        results[fold] = result
        if on_fold:
            on_fold(len(results))
    tested, rows = np.concatenate(folds.tests), np.vstack([results[fold] for fold in range(len(folds.tests))])
    fold_of_row = np.repeat(np.arange(len(folds.tests)), [len(test) for test in folds.tests])
    order = np.argsort(tested, kind="stable")
    return Validation.of(samples.take(tested[order]), rows[order], fold_of_row[order], folds.name, refitted)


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
