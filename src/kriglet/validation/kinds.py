"""What validation needs to know about each kind of estimator."""

from dataclasses import replace
from typing import Any

from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.idw import IDW
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.regression_kriging import RegressionKriging
from kriglet.estimators.residuals import IN_SAMPLE, choose_residuals
from kriglet.estimators.trend import Trend
from kriglet.spatial.samples import Samples

MEAN, TREND, INVERSE_DISTANCE, KRIGING, KRIGING_WITH_TREND, COMPOUND, FLEXIBLE = range(7)
"""The kinds, simplest first."""


def require_estimator(model: Any, caller: str) -> None:
    if not isinstance(model, SpatialEstimator):
        raise KrigletError(f"{caller} takes a kriglet estimator, such as Kriging(), not {model!r:.60}.")


def kind_of(model: SpatialEstimator) -> int:
    if isinstance(model, IDW):
        return INVERSE_DISTANCE
    if isinstance(model, Trend):
        return TREND if _has_terms(model) else MEAN
    if isinstance(model, Kriging):
        return KRIGING_WITH_TREND if _has_terms(model) else KRIGING
    return FLEXIBLE if is_costly(model) else COMPOUND


def is_costly(model: SpatialEstimator) -> bool:
    """Whether each fit trains a non-linear regressor."""
    return isinstance(model, RegressionKriging) and choose_residuals("auto", model.regressor, True) != IN_SAMPLE


def _has_terms(model: Kriging | Trend) -> bool:
    return str(model.trend).strip() != "1" or bool(model.degree)


def suited(samples: Samples, model: SpatialEstimator) -> Samples:
    """The samples, without their error variance for a method that has no use for one."""
    return replace(samples, error_variance=None) if isinstance(model, IDW | Trend) else samples


def baselines_for(models: list[SpatialEstimator]) -> dict[str, SpatialEstimator]:
    """The mean, tuned IDW and the first trend among `models`, reading coordinates as they do."""
    stated = [model.coords_and_crs() for model in models]
    coords, crs = (next((pair[i] for pair in stated if pair[i] is not None), None) for i in range(2))
    found: dict[str, SpatialEstimator] = {
        "mean": Trend("1", coords=coords, crs=crs),
        "idw": IDW("auto", coords=coords, crs=crs),
    }
    trends = [(m.trend, m.degree) for m in models if isinstance(m, Kriging | Trend) and _has_terms(m)]
    for model in models:
        if isinstance(model, RegressionKriging):
            features = [model.features] if isinstance(model.features, str) else model.features
            trends.append((" + ".join(f"`{name}`" for name in features), 0))
    if trends:
        found["trend"] = Trend(*trends[0], coords=coords, crs=crs)
    return found
