"""The methods paragraph, written from the model as it was fitted."""

from typing import Any

from kriglet import __version__
from kriglet.errors import counted, joined
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.idw import IDW
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.regression_kriging import RegressionKriging
from kriglet.estimators.trend import Trend
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.transforms import BoxCox, Log, NormalScore, PowerTransform, Sqrt, Transform
from kriglet.models.variogram import MeasurementError, Nugget, Part
from kriglet.validation.scores import LEVEL
from kriglet.validation.verdict import figure
from kriglet.workflow.mapping import MapResult
from kriglet.workflow.report.wording import cell_size, length

_FAMILIES = {"Matern": "Matérn", "Gaussian": "Gaussian"}
_TRANSFORMS: dict[type, str] = {Log: "log", Sqrt: "square-root", BoxCox: "Box–Cox", NormalScore: "normal-score"}
_PARAMETERS = {"psill": "partial sill", "range": "practical range", "ratio": "anisotropy ratio"}
_ANGLES = ("azimuth", "dip", "tilt")


def method_name(model: SpatialEstimator) -> str:
    """The method, as part of a sentence."""
    if isinstance(model, IDW):
        return f"inverse distance weighting with a power of {model.power_:g}"
    if isinstance(model, RegressionKriging):
        return f"a random forest on {joined(model.features_.names)}, with kriging of its residuals"
    assert isinstance(model, Kriging | Trend)
    terms = [model.trend] if model.columns_.design.terms else []
    terms += [f"a polynomial of degree {model.degree} in the coordinates"] if model.degree else []
    if isinstance(model, Trend):
        return f"least squares regression on {joined(terms)}" if terms else "the mean of the samples"
    return model.title().lower() + (f" on {joined(terms)}" if terms else "")


def methods_paragraph(result: MapResult) -> str:
    sentences = [*_data(result), *_model(result), *_outputs(result), *_validation(result)]
    return " ".join([*sentences, f"The analysis used kriglet {__version__}."])


def _data(result: MapResult) -> list[str]:
    facts, recipe, model = result.summary, result.recipe, result.model
    crs = f"in {facts['crs']}" if result.inputs.grid.crs else "in local coordinates"
    level = "" if recipe.level is None else f" at level {recipe.level:g} of the third coordinate"
    sentences = [
        f"We mapped {facts['value']}{level} from {counted(facts['samples_used'], 'sample')} onto a grid with cells of "
        f"{cell_size(facts['resolution'], facts['unit'])}, {crs}, using {method_name(model)}."
    ]
    if facts["rows_excluded"]:
        sentences += [
            f"The condition {recipe.where} excluded {facts['rows_excluded']:,} of {facts['rows_read']:,} rows."
        ]
    if facts["samples_dropped"]:
        sentences += [f"We dropped {counted(facts['samples_dropped'], 'row')} with missing or unusable data."]
    if recipe.below_limit:
        fates = {"half": "set to half of it", "limit": "set to it", "zero": "set to zero", "drop": "dropped"}
        sentences += [f"Any values below a detection limit were {fates[recipe.below_limit]}."]
    if model.frame_.geographic and not isinstance(model, Trend):
        sentences += [f"Distances were measured as {model.frame_.describe()}."]
    return sentences


def _model(result: MapResult) -> list[str]:
    model, unit = result.model, result.model.distance_unit_
    if isinstance(model, IDW):
        is_tuned = model.fits_parameters and result.comparison is not None  # too few to validate are too few to tune
        tuned = ["The power was chosen by predicting samples from the others."] * is_tuned
        return [*tuned, _neighbourhood(model.neighbourhood_, unit), "The method gives no measure of uncertainty."]
    if isinstance(model, Trend):
        return ["Prediction intervals assume independent, normally distributed errors of constant variance."]
    assert isinstance(model, Kriging | RegressionKriging)
    kriging = model.kriging_ if isinstance(model, RegressionKriging) else model
    sentences = [_transform(model.transform_)] if model.transform_ else []
    if isinstance(model, RegressionKriging):
        forest = model.regressor_
        sentences += [
            f"The forest had {forest.n_estimators} trees with at least {forest.min_samples_leaf} samples in each leaf, "
            f"and its {model.residual_kind_} residuals were interpolated by {method_name(kriging)}."
        ]
    has_trend = len(kriging.columns_.names) > 1
    sentences += ["The trend was estimated by generalised least squares."] * has_trend
    sentences += [_variogram(kriging, has_trend or kriging is not model)]
    if result.recipe.error_variance:
        sentences += [f"Each sample's known error variance was taken from {result.recipe.error_variance}."]
    return [*sentences, _neighbourhood(kriging.neighbourhood_, unit)]


def _transform(transform: Transform) -> str:
    name = _TRANSFORMS[type(transform)]
    details = (
        [f"power {transform.power:.3g}, in units of {figure(transform.unit)}"] if isinstance(transform, BoxCox) else []
    )
    if isinstance(transform, PowerTransform):
        details += [f"after adding {figure(transform.shift)}"] if transform.shift else []
        details += [f"continued linearly above {figure(transform.ceiling)}"] if transform.ceiling else []
    return (
        f"The model was fitted under a {name} transform{_bracketed(details)}, and predictions were back-transformed "
        "to the mean and standard deviation in the original units."
    )


def _variogram(kriging: Kriging, of_residuals: bool) -> str:
    account = kriging.choice_.account.replace("REML", "restricted maximum likelihood")
    if not account.startswith("fitted"):
        return f"The {'residuals' if of_residuals else 'values'} did not vary, so no variogram was fitted."
    parts = joined([_part(part, kriging.distance_unit_) for part in kriging.variogram_.parts])
    return f"The variogram{' of the residuals' * of_residuals}, {account}, consisted of {parts}."


def _part(part: Part, unit: str) -> str:
    if isinstance(part, Nugget | MeasurementError):
        return f"a {'nugget' if isinstance(part, Nugget) else 'measurement error variance'} of {figure(part.psill)}"

    def stated(name: str, value: Any) -> str:
        text = length(value, unit) if name in ("range", "scale") else figure(value) + "°" * (name in _ANGLES)
        return f"{_PARAMETERS.get(name, name.replace('_', ' '))} {text}"

    family, given = _FAMILIES.get(type(part).__name__, type(part).__name__.lower()), part.parameters()
    details = [stated(name, value) for name, value in given.items() if name != "scale" or "range" not in given]
    return f"{'an' if family[0] in 'aeiou' else 'a'} {family} structure{_bracketed(details)}"


def _neighbourhood(neighbourhood: Neighbourhood | None, unit: str) -> str:
    if neighbourhood is None:
        return "Each prediction used all samples."
    count, radius = neighbourhood.max_points, neighbourhood.radius
    which = f"up to {counted(count, 'nearby location')}" if count else "all samples"
    which += ", chosen at three scales of spacing" * neighbourhood.multiscale
    return f"Each prediction used {which}{f' within {length(radius, unit)}' if radius else ''}."


def _outputs(result: MapResult) -> list[str]:
    blocks = ["Predictions are of the mean over each cell; the validation concerns point values."]
    zones = [] if result.zones is None else [f"Means were also predicted for {counted(len(result.zones), 'zone')}."]
    return blocks * result.recipe.block + zones


def _validation(result: MapResult) -> list[str]:
    comparison = result.comparison
    if comparison is None:
        return ["The map was not validated."]
    own = comparison.table.loc[result.method]
    refitted = ", refitting the model each time" * comparison.validations[result.method].refitted
    scores = [
        f"a root mean square error (RMSE) of {figure(own['rmse'])}",
        f"a mean absolute error of {figure(own['mae'])}",
    ]
    scores += [f"an R² of {own['r2']:.2f}"] if abs(own["r2"]) < float("inf") else []
    sentences = [
        f"Validation on {counted(comparison.count, 'sample')} ({comparison.scheme}{refitted}) gave {joined(scores)}."
    ]
    if result.model.has_uncertainty:
        sentences += [f"The {LEVEL:.0%} prediction intervals contained {own['coverage']:.0%} of the held-out values."]
    rivals = [f"{name} {figure(rmse)}" for name, rmse in comparison.table["rmse"].items() if name != result.method]
    if rivals:
        sentences += [f"On the same samples, the other methods' RMSEs were: {joined(rivals)}."]
    if result.recipe.method == "auto":
        sentences += ["The method was chosen on these scores, which may therefore be slightly optimistic."]
    return sentences


def _bracketed(details: list[str]) -> str:
    return f" ({', '.join(details)})" if details else ""
