"""Any regressor for the trend, and kriging for what it leaves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from kriglet.core.distribution import Predictive, answered
from kriglet.core.regression import MoransI, morans_i
from kriglet.core.sites import group_rows
from kriglet.core.transform_choice import (
    AUTOMATIC,
    BOX_COX,
    candidate_transforms,
    read_transform,
    transformed_errors,
    with_transform,
)
from kriglet.errors import KrigletError, notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.features import Features
from kriglet.estimators.kriging import Kriging, describe_transform
from kriglet.estimators.outputs import TREND, Outputs
from kriglet.estimators.residuals import IN_SAMPLE, choose_residuals, fit_regressor, out_of_fold
from kriglet.estimators.trend_based import describe_moran, notice_leftover_trend
from kriglet.io.columns import find_column
from kriglet.models.transforms import Transform
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples

_OVERFITTED = 2.0
"""Held-out residuals with this many times the variance of the in-sample ones."""


class RegressionKriging(SpatialEstimator):
    """A scikit-learn regressor or pipeline on the named `features`, plus kriging of its residuals.

    Parameters
    ----------
    regressor : Is given only the `features`, as a DataFrame. Classes are one-hot encoded, unless it has an encoder.
    features : The names of the covariates.
    kriging : A `Kriging` for the residuals, which also supplies `coords` and `crs`. If it names a transform,
        the regressor too learns the transformed values.
    residuals : "out-of-bag", "out-of-fold" or "in-sample". A flexible regressor's in-sample residuals are too small,
        so "auto" takes them only from a plain linear model, and otherwise the first of these that is available.
    """

    def __init__(
        self, regressor: Any, features: Sequence[str], kriging: Kriging | None = None, residuals: str = "auto"
    ) -> None:
        self.regressor = regressor
        self.features = features
        self.kriging = kriging
        self.residuals = residuals

    def _template(self) -> Kriging:
        if self.kriging is not None and not isinstance(self.kriging, Kriging):
            raise KrigletError(f"kriging must be a Kriging or None, not {self.kriging!r:.60}.")
        return Kriging() if self.kriging is None else self.kriging

    def coords_and_crs(self) -> tuple[Any, Any]:
        return self._template().coords_and_crs()

    def _feature_names(self, available: Any) -> list[str]:
        names = [self.features] if isinstance(self.features, str) else list(self.features)
        if not names:
            raise KrigletError("features must name at least one covariate.")
        return list(dict.fromkeys(find_column(name, available) for name in names))

    def _covariates(self, available: list[str]) -> list[str]:
        return list(dict.fromkeys([*self._feature_names(available), *self._template()._covariates(available)]))

    def _unusable(self, places: Places) -> dict[str, np.ndarray]:
        features = Features.fit(self._feature_names(places.columns), places, encode=False)
        return features.table(places)[1] | self._template()._unusable(places)

    def _fit(self, samples: Samples, working: np.ndarray) -> None:
        if isinstance(self.regressor, type):
            raise KrigletError(f"regressor must be an instance, as in {self.regressor.__name__}(), not the class.")
        if not all(hasattr(self.regressor, method) for method in ("fit", "predict", "get_params")):
            raise KrigletError(f"regressor must be a scikit-learn regressor, not {self.regressor!r:.60}.")
        names = self._feature_names(samples.places.columns)
        self.features_ = Features.fit(names, samples.places, encode=not Features.encoded_by(self.regressor))
        table, (location, first) = self.features_.table(samples.places)[0], group_rows(working.T)
        self.residual_kind_ = choose_residuals(self.residuals, self.regressor, len(first) < len(location))
        self.transform_ = self._choose_transform(samples)
        latent = self._transformed(samples)
        self._values = latent.values
        self.regressor_, self._held_out = fit_regressor(
            self.regressor, table, self._values, location, self.residual_kind_
        )
        kriging = clone(self._template()).set_params(transform=None)  # residuals have either sign
        if (given := kriging.given_variogram()) and given.transform:
            kriging.set_params(variogram=given.under(None))
        self.kriging_ = kriging.fit_samples(self.residual_samples(latent))
        fitted = self.kriging_.variogram_
        self.variogram_ = fitted.under(self.transform_) if self.transform_ else fitted

    def residual_samples(self, latent: Samples) -> Samples:
        """The residuals of samples on the scale of the transform, with only the covariates that their kriging uses."""
        names = self._template()._covariates(list(latent.places.columns))
        places = replace(latent.places, columns={name: latent.places.columns[name] for name in names})
        derived = {name: found for name, found in latent.derived.items() if name in names}
        return replace(latent, places=places, derived=derived, values=latent.values - self._held_out, name="residuals")

    def _choose_transform(self, samples: Samples) -> Transform | None:
        template = self._template()
        asked = read_transform(template.transform)
        if given := template.given_variogram():
            return with_transform(given, asked, samples.values).transform
        if asked == BOX_COX:  # a regressor has no likelihood, so the power is that of kriging alone
            return Kriging("exponential", transform=asked).fit_samples(samples).transform_
        candidates = candidate_transforms(asked, samples.values)
        if asked != AUTOMATIC:
            return candidates[0]
        # Without a likelihood to choose by, a transform is taken only where the values demand one.
        all_open = template.variogram == "auto" and template.mean is None and samples.error_variance is None
        return candidates[-1] if all_open and None not in candidates else None

    def _transformed(self, samples: Samples) -> Samples:
        transform, errors = self.transform_, samples.error_variance
        if transform is None:
            return samples
        errors = None if errors is None else transformed_errors(transform, samples.values, errors)
        return replace(samples, values=transform.forward(samples.values), error_variance=errors)

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        table, gaps = self.features_.table(places)
        usable = np.flatnonzero(answered(gaps, len(places)))
        places, table = places.take(usable), table.iloc[usable]
        trend = np.ravel(self.regressor_.predict(table)).astype(float) if len(usable) else np.empty(0)
        if self.residual_kind_ != IN_SAMPLE:
            trend += self._hidden_from_residuals(places)
        wanted = replace(outputs, sd=outputs.sd or self.transform_ is not None, layers=())
        kriged = self.kriging_._predict(places, working[usable], wanted)
        whole = replace(kriged, mean=kriged.mean + trend, transform=self.transform_, layers={TREND: trend})
        return whole.spread(usable, gaps)

    def _hidden_from_residuals(self, places: Places) -> np.ndarray:
        """On a sample, the step from the trend that has seen it to the one that its residual was taken from."""
        own, steps = self.samples_.places, np.zeros(len(places))
        suspects = np.flatnonzero(pd.Index(places.coords[:, 0]).isin(own.coords[:, 0]))
        location = group_rows(np.vstack([own.coords, places.coords[suspects]]).T)[0]
        hit = np.flatnonzero(np.isin(location[: len(own)], location[len(own) :]))
        if len(hit):
            step = self._held_out[hit] - np.ravel(self.regressor_.predict(self.features_.table(own.take(hit))[0]))
            counts = np.maximum(np.bincount(location[hit], minlength=len(location)), 1)
            steps[suspects] = (np.bincount(location[hit], step, len(location)) / counts)[location[len(own) :]]
        return steps

    def observed_distribution(self, samples: Samples) -> Predictive:
        return (
            super().observed_distribution(samples).widened(self.kriging_.observation_noise(self._transformed(samples)))
        )

    @property
    def fits_parameters(self) -> bool:
        return True

    def frozen(self) -> "RegressionKriging":
        return clone(self).set_params(kriging=self.kriging_.frozen().set_params(variogram=self.variogram_))

    @property
    def residuals_(self) -> pd.Series:
        """The residuals that are kriged."""
        self.require_fit()
        return pd.Series(self._values - self._held_out, self.samples_.index, name="residual")

    @property
    def morans_i_(self) -> MoransI:
        """Moran's I of the residuals over four neighbours, with its test."""
        return morans_i(self.kriging_.observations_.coords, self.residuals_.to_numpy())

    @property
    def trend_r2_(self) -> float:
        """The share of the variance that the trend explains, judged by the residuals that are kriged."""
        return 1 - float(np.mean(self.residuals_**2)) / (float(np.var(self._values)) or np.nan)

    def diagnose(self) -> None:
        seen, residuals = self.kriging_.observations_, self.residuals_.to_numpy()
        self.kriging_.diagnose(of_residuals=True)
        if len(self.kriging_.columns_.names) <= 1:
            notice_leftover_trend(self.frame_.map_axes(seen.coords), residuals)
        if (
            abs(residuals.mean())
            > max(0.5, 4 / np.sqrt(len(residuals))) * residuals.std() + 1e-9 * np.abs(self._held_out).max()
        ):
            notify(f"The residuals average {residuals.mean():.3g}, far from zero: the trend is biased or mis-scaled.")
        if choose_residuals("auto", self.regressor, True) == IN_SAMPLE:
            return
        table, values = self.features_.table(self.samples_.places)[0], self._values
        if self.residual_kind_ == IN_SAMPLE:
            inside, outside = residuals, values - out_of_fold(self.regressor, table, values, seen.locations[0], 5)
            remedy = 'The intervals will be too narrow: use residuals="auto", or a less flexible regressor.'
        else:
            inside, outside = values - np.ravel(self.regressor_.predict(table)), residuals
            remedy = f"The intervals allow for that, since {self.residual_kind_} residuals are kriged."
        if np.mean(outside**2) > _OVERFITTED * np.mean(inside**2) + 1e-18 * np.var(values):
            errors = [f"{np.sqrt(np.mean(each**2)):.3g}" for each in (inside, outside)]
            notify(
                f"The trend is overfitted: its RMSE is {errors[0]} on its own samples, {errors[1]} on others. {remedy}"
            )

    def title(self) -> str:
        return "Regression kriging"

    def details(self) -> list[str]:
        return [
            *describe_transform(self.transform_),
            f"Trend: {' '.join(repr(self.regressor).split())} on {', '.join(self.features_.names)}",
            f"Residuals: {self.residual_kind_}; the trend's R² by them is {self.trend_r2_:.4f}",
            describe_moran(self.morans_i_),
            *self.kriging_.details(),
        ]
