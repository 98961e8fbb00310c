"""From options to estimators, and the choice among them."""

from typing import Any

from kriglet.errors import KrigletError, listed
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.idw import IDW
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.regression_kriging import RegressionKriging
from kriglet.estimators.trend import Trend
from kriglet.io.columns import degree_axis, folded
from kriglet.models.fit_options import VariogramFit
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.spatial.formula import Formula
from kriglet.spatial.places import locate
from kriglet.spatial.samples import available_names
from kriglet.validation.matching import KNNDM
from kriglet.validation.splitters import BlockKFold, BufferedLeaveOneOut
from kriglet.workflow.inputs import Inputs
from kriglet.workflow.options import Contest, Modelling

_FOREST_TRIED_UP_TO = 20_000


def trend_formula(options: Modelling, inputs: Inputs) -> str:
    if options.trend is not None:
        return options.trend
    return " + ".join(name if name.isidentifier() else f"`{name}`" for name in inputs.covariates.names) or "1"


def require_rasters(options: Modelling, inputs: Inputs) -> None:
    """Refuse, before any fitting, a trend that names a column which the map's cells will not have."""
    named = Formula(trend_formula(options, inputs)).variables(available_names(locate(inputs.samples)))
    known = {*map(folded, inputs.covariates.names), *(folded(inputs.reading[axis] or axis) for axis in "xyz"), *"xyz"}
    if lacking := [name for name in named if folded(name) not in known and degree_axis(name) is None]:
        raise KrigletError(
            f"The trend needs {listed([repr(name) for name in lacking])} in every cell of the map. "
            f"Give it as --covariate {lacking[0]}=RASTER."
        )


def _neighbourhood(options: Modelling) -> Neighbourhood | str:
    given = options.max_points is not None or options.radius is not None
    return Neighbourhood(options.max_points, options.radius) if given else "auto"


def make_kriging(options: Modelling, trend: str) -> Kriging:
    if "(" not in options.variogram:
        VariogramFit(options.variogram)  # a mistyped name is refused here, rather than in a validation fold
    return Kriging(options.variogram, trend, options.degree, None, options.transform, _neighbourhood(options))


def _forest(options: Modelling, inputs: Inputs) -> RegressionKriging:
    from sklearn.ensemble import RandomForestRegressor

    if not inputs.covariates.names:
        raise KrigletError("A forest needs covariates. Give at least one --covariate NAME=RASTER.")
    # Bounded bags keep a forest on very many samples from outgrowing memory.
    bag = _FOREST_TRIED_UP_TO if len(inputs.samples) > 2 * _FOREST_TRIED_UP_TO else None
    forest = RandomForestRegressor(150, min_samples_leaf=3, max_features=0.67, max_samples=bag, random_state=0)
    kriging, values = make_kriging(options, "1"), inputs.samples[inputs.value]
    # A forest has no likelihood by which to choose a transform, and skewed amounts would go negative without one.
    if options.transform == options.variogram == "auto" and values.min() >= 0 and values.skew() > 1:
        kriging.set_params(transform="sqrt")
    return RegressionKriging(forest, inputs.covariates.names, kriging)


def candidates(options: Contest, inputs: Inputs, needs_uncertainty: bool = False) -> dict[str, SpatialEstimator]:
    """The methods among which to choose. The comparison adds its own baselines."""
    trend = trend_formula(options, inputs)
    has_trend = trend.strip() != "1" or options.degree > 0
    if options.method == "idw" and (has_trend or needs_uncertainty):
        raise KrigletError("IDW has no trend and no uncertainty, so it takes no covariates, quantiles or thresholds.")
    if options.method == "trend" and not has_trend:
        raise KrigletError("--method trend needs a --covariate, a --trend or a --degree.")
    _refuse_unused(options)
    makers: dict[str, Any] = {
        "kriging": lambda: make_kriging(options, trend),
        "idw": lambda: IDW("auto" if options.power is None else options.power, _neighbourhood(options)),
        "trend": lambda: Trend(trend, options.degree),
        "forest": lambda: _forest(options, inputs),
        "ordinary kriging": lambda: make_kriging(options, "1").set_params(degree=0),
    }
    if options.method != "auto":
        return {options.method: makers[options.method]()}
    # Options that only kriging can honour are a request for it.
    only_kriging = options.variogram != "auto" or options.transform not in ("auto", "none") or options.error_variance
    wanted = {
        "kriging": True,
        "idw": not (needs_uncertainty or only_kriging),
        "trend": has_trend and not only_kriging,
        "forest": inputs.covariates.names and len(inputs.samples) <= _FOREST_TRIED_UP_TO and not only_kriging,
        "ordinary kriging": has_trend and options.trend is None and not options.degree,
    }
    return {name: makers[name]() for name, applies in wanted.items() if applies}


def _refuse_unused(options: Contest) -> None:
    kriging_only = {
        "--variogram": options.variogram != "auto",
        "--transform": options.transform not in ("auto", "none"),
        "--error-variance": options.error_variance is not None,
    }
    near = {"--max-points": options.max_points is not None, "--radius": options.radius is not None}
    power = {"--power": options.power is not None}
    unused = {"auto": {}, "idw": kriging_only, "trend": kriging_only | near | power}.get(options.method, power)
    if names := [name for name, given in unused.items() if given]:
        raise KrigletError(f"--method {options.method} has no use for {listed(names)}.")


def validation_scheme(options: Contest, inputs: Inputs) -> Any:
    """The `cv` argument that the option spells."""
    kind, _, size = options.cv.strip().lower().partition(":")
    if kind in ("auto", "loo") or kind.isdecimal():
        return int(kind) if kind.isdecimal() else kind
    try:
        if kind == "knndm":
            return KNNDM(inputs.grid)
        if kind == "block":
            return BlockKFold(float(size) if size else None)
        if kind == "buffer":
            return BufferedLeaveOneOut(float(size))
    except KrigletError:
        raise
    except ValueError:
        pass
    raise KrigletError(
        f"--cv is auto, loo, a number of folds, block, block:SIZE, buffer:RADIUS or knndm, not {options.cv!r}."
    )
