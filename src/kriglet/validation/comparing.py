"""Comparing methods on the same samples and the same folds."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from kriglet.errors import KrigletError, collect_notices, counted, listed, nearest_names, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.mapping import Progress
from kriglet.spatial.samples import Samples
from kriglet.validation.comparison import Comparison
from kriglet.validation.cross_validation import validate, validate_on
from kriglet.validation.distances import notice_unlike_distances
from kriglet.validation.folds import make_folds
from kriglet.validation.kinds import baselines_for, is_costly, kind_of, require_estimator, suited
from kriglet.validation.ranking import Ranking, resampling_units
from kriglet.validation.results import Validation
from kriglet.validation.splitters import SpatialSplitter
from kriglet.validation.verdict import write_verdict

Result = TypeVar("Result")


def compare(
    models: Mapping[str, SpatialEstimator] | None,
    X: Any,
    y: Any,
    cv: Any = "auto",
    *,
    test: Any = None,
    area: Any = None,
    error_variance: Any = None,
    baselines: bool = True,
    candidates: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Validate each model on the same samples and folds, refitting everything, and say which to use.

    Parameters
    ----------
    models : Estimators by name; None for `Kriging()`. They are left as they are.
    cv : As in `cross_validate`.
    test : Samples to score on instead of folds: (X, y) or (X, y, error_variance), or a table with the column `y`.
    area : The grid, boundary or points to be mapped, for a notice if the folds' distances are unlike the map's.
    baselines : Whether to add "mean", "idw" with a tuned power and, if a model has covariates, their "trend" alone.
    candidates : The names that may be chosen; by default, all.
    progress : Is called with the steps done and their total.
    """
    with collect_notices() as notices:
        entrants = _Entrants(models)
        samples = entrants.read(X, y, error_variance, baselines)
        candidates = entrants.known(candidates)
        if test is None:
            validations = _on_folds(entrants, _in_common(samples), X, cv, area, progress)
        else:
            X, *answers = _test_set(test, y, error_variance)
            held_out = entrants.each(lambda _, model: model.read_test_samples(X, *answers))
            validations = _on_test_set(entrants, _in_common(samples), _in_common(held_out), progress)
        scored = _predicted_by_all(validations)
        tables = {name: validation.table[scored] for name, validation in validations.items()}
        units = resampling_units(next(iter(tables.values())), test is None and isinstance(cv, SpatialSplitter))
        ranking = Ranking(tables, units, {name: kind_of(model) for name, model in entrants.models.items()})
        choice, count = ranking.choose(entrants.remaining(candidates)), int(scored.sum())
    for notice in notices:
        notify(notice)
    verdict, scheme = write_verdict(ranking, choice, count), validations[choice].scheme
    return Comparison(ranking.table(), validations, entrants.models, scheme, count, choice, verdict, notices, X)


class _Entrants:
    """The models that still take part. One that fails is left out, unless none of the caller's would remain."""

    def __init__(self, models: Mapping[str, SpatialEstimator] | None) -> None:
        models = {"kriging": Kriging()} if models is None else models
        if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
            raise KrigletError(f'compare takes models by name, as in {{"kriging": Kriging()}}, not {models!r:.60}.')
        for model in models.values():
            require_estimator(model, "compare")
        self.models = {name: clone(model) for name, model in models.items()}
        self._own = set(models)
        self._failures: dict[str, ValueError] = {}

    def read(self, X: Any, y: Any, error_variance: Any, baselines: bool) -> dict[str, Samples]:
        """Each model's usable samples. Baselines follow the models that can read them."""

        def usable(_: str, model: SpatialEstimator) -> Samples:
            return model.read_samples(X, y, error_variance)

        samples = self.each(usable)
        if baselines:
            self._add_baselines()
        if not self.models:
            raise KrigletError("There is nothing to compare: give models, or keep the baselines.")
        return self.each(lambda name, model: samples[name] if name in samples else usable(name, model))

    def _add_baselines(self) -> None:
        for name, baseline in baselines_for(list(self.models.values())).items():
            if name in self.models and repr(self.models[name]) == repr(baseline):
                continue
            while name in self.models or name in self._failures:
                name += " (baseline)"
            self.models[name] = baseline

    def each(self, step: Callable[[str, SpatialEstimator], Result]) -> dict[str, Result]:
        results = {}
        for name, model in list(self.models.items()):
            try:
                results[name] = step(name, model)
            except ValueError as error:  # a regressor's refusals too
                self._failures[name] = error
                del self.models[name]
                self.remaining(self._own or [*self.models, *self._failures])
                notify(f"The method {name!r} was left out. {error}")
        return results

    def known(self, candidates: Sequence[str] | None) -> list[str]:
        names = [*self.models, *self._failures]
        wanted = names if candidates is None else [candidates] if isinstance(candidates, str) else list(candidates)
        if not wanted:
            raise KrigletError(f"candidates must name at least one of {listed(names)}.")
        for name in wanted:
            if name not in names:
                raise KrigletError(f"The candidate {name!r} is not among the methods. {nearest_names(name, names)}")
        return wanted

    def remaining(self, names: Any) -> list[str]:
        """Those of `names` that have not failed. If all have, the first failure is raised."""
        if left := [name for name in names if name in self.models]:
            return left
        name, error = next(item for item in self._failures.items() if item[0] in names)
        raise KrigletError(str(error) if len(names) == 1 else f"No method works. For {name!r}: {error}") from error


def _in_common(samples: dict[str, Samples]) -> dict[str, Samples]:
    shared = reduce(np.intersect1d, [own.positions for own in samples.values()])
    if len(quantities := {own.name for own in samples.values()}) > 1:
        raise KrigletError(
            f"The methods predict different things ({listed(sorted(quantities))}), so their errors cannot be compared. "
            "Compare indicator models with each other only, with baselines=False."
        )
    if not len(shared):
        raise KrigletError("No sample is usable by all the methods: each row lacks a covariate of one of them.")
    if any(len(own) > len(shared) for own in samples.values()):
        notify(f"The methods are compared on the {counted(len(shared), 'sample')} that all of them can use.")
    return {name: own.take(np.flatnonzero(np.isin(own.positions, shared))) for name, own in samples.items()}


def _test_set(test: Any, y: Any, error_variance: Any) -> tuple[Any, ...]:
    # One number or a column's name holds for the test samples too; an array does not.
    errors = error_variance if np.ndim(error_variance) == 0 else None
    if isinstance(test, tuple) and len(test) in (2, 3):
        return (*test, errors)[:3]
    if not isinstance(y, str) or not hasattr(test, "columns"):
        raise KrigletError("test is a pair (X, y) or, if y names a column, a table with that column.")
    return test, y, errors


def _on_folds(
    entrants: _Entrants, samples: dict[str, Samples], X: Any, cv: Any, area: Any, progress: Progress | None
) -> dict[str, Validation]:
    shared = next(iter(samples.values()))
    folds = make_folds(cv, shared, X, any(map(is_costly, entrants.models.values())))
    notice_unlike_distances(folds, shared, getattr(cv, "area", None) if area is None else area)

    def run(name: str, model: SpatialEstimator, on_fold: Callable[[int], object]) -> Validation:
        return validate(model, suited(samples[name], model), folds, True, on_fold)

    return _run_all(entrants, run, len(folds.tests), progress)


def _on_test_set(
    entrants: _Entrants, samples: dict[str, Samples], held_out: dict[str, Samples], progress: Progress | None
) -> dict[str, Validation]:
    def run(name: str, model: SpatialEstimator, _: object) -> Validation:
        return validate_on(clone(model).fit_samples(suited(samples[name], model)), held_out[name])

    return _run_all(entrants, run, 1, progress)


def _run_all(
    entrants: _Entrants, run: Callable[..., Validation], steps: int, progress: Progress | None
) -> dict[str, Validation]:
    names = list(entrants.models)

    def report(name: str, done: int) -> None:
        if progress:
            progress(names.index(name) * steps + done, len(names) * steps)

    def checked(name: str, model: SpatialEstimator) -> Validation:
        try:
            validation = run(name, model, partial(report, name))
        finally:
            report(name, steps)
        # Only rows that every method predicts are scored, so such a one would spoil the comparison for all.
        if (empty := validation.table["prediction"].isna().mean()) > 0.5:
            raise KrigletError(
                f"{name!r} has no prediction for {empty:.0%} of the held-out samples: is the radius too small?"
            )
        return validation

    return entrants.each(checked)


def _predicted_by_all(validations: dict[str, Validation]) -> np.ndarray:
    predicted = np.array([validation.table["prediction"].notna() for validation in validations.values()])
    by_all = np.logical_and.reduce(predicted)
    if not by_all.any():
        raise KrigletError("No held-out sample is predicted by all the methods.")
    if (predicted != by_all).any():
        notify(f"The scores are those of the {counted(int(by_all.sum()), 'sample')} that every method predicts.")
    return by_all
