"""What each estimator stores of its fit, and how it is rebuilt from that without fitting anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kriglet.core.choice import Choice
from kriglet.errors import KrigletError
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.cokriging import CoKriging
from kriglet.estimators.features import Features
from kriglet.estimators.idw import IDW
from kriglet.estimators.indicator import IndicatorKriging
from kriglet.estimators.kriging import Kriging
from kriglet.estimators.regression_kriging import RegressionKriging
from kriglet.estimators.trend import Trend
from kriglet.models.coregionalisation import Coregionalisation
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.transforms import Transform
from kriglet.models.variogram import Variogram
from kriglet.persistence.archive import checked
from kriglet.persistence.foreign import SKOPS, restore_with_skops, store_with_skops
from kriglet.persistence.regressors import restore_from_arrays, store_as_arrays
from kriglet.persistence.values import Unsavable, decode, decode_each, encode, encode_each, known
from kriglet.spatial.frame import Frame
from kriglet.spatial.places import AXES
from kriglet.spatial.samples import Samples
from kriglet.spatial.secondary import JointSamples

Stored = dict[str, Any]


class _Bare(SpatialEstimator):
    """Learns only what every estimator knows of its samples."""

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        pass


@dataclass(frozen=True)
class Context:
    """What an estimator is rebuilt on."""

    samples: Samples
    frame: Frame
    trusted: Sequence[str]

    def attach(self, model: Any) -> None:
        vars(model).update(vars(_Bare().fit_samples(self.samples)), frame_=self.frame)

    def build(self, model: Any, **settled: Any) -> None:
        """Set up the systems with parameters that leave nothing open, and then put back the user's own."""
        asked = {name: getattr(model, name) for name in settled}
        self.attach(model)
        vars(model).update(settled)
        model._fit(self.samples, self.frame.embed(self.samples.places.coords))
        vars(model).update(asked)


class _Keeper:
    """Stores and restores one class. As it stands, it serves an estimator that has nothing to choose."""

    def parameters(self, model: Any) -> Stored:
        return encode_each(model.get_params(deep=False))

    def fitted(self, model: Any) -> Stored:
        return {}

    def restore(self, kind: type, parameters: Stored, fitted: Stored, context: Context) -> Any:
        model = kind(**decode_each(parameters))
        self.rebuild(model, fitted, context)
        return model

    def rebuild(self, model: Any, fitted: Stored, context: Context) -> None:
        context.build(model)


class _IDW(_Keeper):
    def fitted(self, model: IDW) -> Stored:
        return encode_each({"power": model.power_, "neighbourhood": model.neighbourhood_})

    def rebuild(self, model: IDW, fitted: Stored, context: Context) -> None:
        context.build(model, power=_settled(fitted, "power", float), neighbourhood=_neighbourhood(fitted))


class _Kriging(_Keeper):
    def fitted(self, model: Kriging) -> Stored:
        choice = {"chosen": model.choice_.variogram, "account": model.choice_.account}
        used = {"variogram": model.variogram_, "neighbourhood": model.neighbourhood_}
        return encode_each(used | choice | {"reasons": list(model.choice_.reasons)})

    def rebuild(self, model: Kriging, fitted: Stored, context: Context) -> None:
        variogram = _settled(fitted, "variogram", Variogram)
        context.build(model, variogram=variogram, transform=variogram.transform, neighbourhood=_neighbourhood(fitted))
        reasons = tuple(map(str, fitted["reasons"]))
        model.choice_ = Choice(_settled(fitted, "chosen", Variogram), str(fitted["account"]), reasons)


class _IndicatorKriging(_Keeper):
    def fitted(self, model: IndicatorKriging) -> Stored:
        return {"kriging": store_estimator(model.kriging_)}

    def rebuild(self, model: IndicatorKriging, fitted: Stored, context: Context) -> None:
        context.attach(model)
        model.kriging_ = restore_estimator(fitted["kriging"], context)
        model.variogram_ = model.kriging_.variogram_


class _CoKriging(_Keeper):
    def parameters(self, model: CoKriging) -> Stored:
        parameters = model.get_params(deep=False)
        if isinstance(model.secondary, Mapping):  # the tables' rows are stored with the samples
            parameters["secondary"] = {name: table is not None for name, table in model.secondary.items()}
        return encode_each(parameters)

    def fitted(self, model: CoKriging) -> Stored:
        used = {"variogram": model.variogram_, "neighbourhood": model.neighbourhood_}
        return encode_each(used | {"account": model.account_})

    def rebuild(self, model: CoKriging, fitted: Stored, context: Context) -> None:
        variogram, samples = _settled(fitted, "variogram", Coregionalisation), context.samples
        context.build(model, variogram=variogram, transform="auto", neighbourhood=_neighbourhood(fitted))
        model.account_ = str(fitted["account"])
        if isinstance(model.secondary, Mapping) and isinstance(samples, JointSamples):
            model.secondary = {name: _table(name, samples) if own else None for name, own in model.secondary.items()}


class _RegressionKriging(_Keeper):
    def parameters(self, model: RegressionKriging) -> Stored:
        parameters = model.get_params(deep=False)
        del parameters["regressor"]  # stored beside its fitted copy
        kriging = parameters.pop("kriging")
        return encode_each(parameters) | {"kriging": kriging and _keeper(kriging).parameters(kriging)}

    def fitted(self, model: RegressionKriging) -> Stored:
        regressors, features = (model.regressor, model.regressor_), model.features_
        table = features.table(model.samples_.places)[0]
        return {
            "features": list(features.names),
            "one_hot": features.encode,
            "regressor": store_as_arrays(*regressors) or store_with_skops(*regressors, table),
            "transform": encode(model.transform_),
            "residuals": model.residual_kind_,
            "held_out": np.asarray(model._held_out, float),
            "kriging": store_estimator(model.kriging_),
        }

    def restore(self, kind: type, parameters: Stored, fitted: Stored, context: Context) -> Any:
        samples, kriging, regressor = context.samples, parameters.pop("kriging"), fitted["regressor"]
        model = kind(None, kriging=kriging and Kriging(**decode_each(kriging)), **decode_each(parameters))
        context.attach(model)
        model.features_ = Features.fit(fitted["features"], samples.places, bool(fitted["one_hot"]))
        table = model.features_.table(samples.places)[0]
        if regressor["type"] == SKOPS:
            model.regressor, model.regressor_ = restore_with_skops(regressor, table, context.trusted)
        else:
            model.regressor, model.regressor_ = restore_from_arrays(regressor, table.shape[1])
        model.residual_kind_ = str(fitted["residuals"])
        model._held_out = checked(fitted["held_out"], "held-out predictions", (len(samples),))
        model.transform_ = transform = _settled(fitted, "transform", Transform | None)
        latent = model._transformed(samples)
        model._values = checked(latent.values, "transformed values", (len(samples),))
        residuals = model.residual_samples(latent)
        model.kriging_ = restore_estimator(fitted["kriging"], replace(context, samples=residuals))
        model.variogram_ = model.kriging_.variogram_.under(transform) if transform else model.kriging_.variogram_
        return model


_KEEPERS: dict[type, _Keeper] = {
    Trend: _Keeper(),
    IDW: _IDW(),
    Kriging: _Kriging(),
    IndicatorKriging: _IndicatorKriging(),
    CoKriging: _CoKriging(),
    RegressionKriging: _RegressionKriging(),
}


def store_estimator(model: SpatialEstimator) -> Stored:
    """A fitted estimator, without its samples."""
    keeper = _keeper(model)
    return {"type": type(model).__name__, "parameters": keeper.parameters(model), "fitted": keeper.fitted(model)}


def restore_estimator(stored: Stored, context: Context) -> Any:
    kind = known(stored["type"], {kind.__name__: kind for kind in _KEEPERS})
    return _KEEPERS[kind].restore(kind, stored["parameters"], stored["fitted"], context)


def _keeper(model: Any) -> _Keeper:
    if type(model) not in _KEEPERS:
        raise Unsavable(f"A {type(model).__name__} cannot be saved: only kriglet's own estimators can.")
    return _KEEPERS[type(model)]


def _settled(fitted: Stored, name: str, kind: Any) -> Any:
    """A fitted value. Anything else in its place, such as "auto", would start a new fit."""
    value = decode(fitted[name])
    if not isinstance(value, kind):
        raise KrigletError(f"it is damaged: the fitted {name} is {value!r:.60}.")
    return value


def _neighbourhood(fitted: Stored) -> Neighbourhood | None:
    return _settled(fitted, "neighbourhood", Neighbourhood | None)


def _table(name: str, samples: JointSamples) -> pd.DataFrame:
    """A secondary variable's samples, as a table that `CoKriging` can read again."""
    coords, values = samples.secondary[name]
    if samples.places.crs is None or coords.shape[1] == 1:
        return pd.DataFrame(coords, columns=samples.coordinate_names or AXES[: coords.shape[1]]).assign(
            **{name: values}
        )
    import geopandas as gpd

    return gpd.GeoDataFrame({name: values}, geometry=gpd.points_from_xy(*coords.T), crs=samples.places.crs)
