"""What estimators with a linear trend share: its columns, its table and its diagnostics."""

from typing import Any

import numpy as np
import pandas as pd

from kriglet.core.distribution import Predictive, answered
from kriglet.core.regression import MoransI, RegressionTests, morans_i, regression_tests, share_on_plane
from kriglet.core.sites import Observations
from kriglet.core.system import TrendFit
from kriglet.errors import notify
from kriglet.estimators.base import SpatialEstimator
from kriglet.estimators.outputs import TREND, Outputs
from kriglet.spatial.formula import Formula
from kriglet.spatial.places import Places
from kriglet.spatial.samples import Samples
from kriglet.spatial.trend import TrendColumns, formula_gaps


class LinearTrendEstimator(SpatialEstimator):
    trend: str
    degree: int
    observations_: Observations
    """The samples in working coordinates and columns, on the scale of the transform."""

    def _covariates(self, available: list[str]) -> list[str]:
        return Formula(self.trend).variables(available)

    def _unusable(self, places: Places) -> dict[str, np.ndarray]:
        return formula_gaps(self.trend, places)

    def _taken_as_numbers(self) -> list[str]:
        return [factor.label for factor in self.columns_.design.factors if factor.levels is None]

    def _observe(self, samples: Samples, working: np.ndarray, formula: str) -> Observations:
        self.columns_, drift = TrendColumns.fit(formula, self.degree, samples.places, self.frame_.map_axes(working))
        errors = np.zeros(len(samples)) if samples.error_variance is None else samples.error_variance
        return Observations(working, samples.values, drift, errors)

    def drift_at(self, places: Places, working: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The working columns of the trend at places, and those that have none, by reason."""
        return self.columns_.at(places, self.frame_.map_axes(working))

    def _predict(self, places: Places, working: np.ndarray, outputs: Outputs) -> Predictive:
        drift, gaps = self.drift_at(places, working)
        usable = np.flatnonzero(answered(gaps, len(places))) if gaps else slice(None)
        predictive = self._predict_from(working[usable], drift[usable], outputs)
        if TREND in outputs.layers:
            predictive.layers[TREND] = self._trend_at(drift[usable])
        return predictive if isinstance(usable, slice) else predictive.spread(usable, gaps)

    def _predict_from(self, working: np.ndarray, drift: np.ndarray, outputs: Outputs) -> Predictive:
        raise NotImplementedError

    def _trend_fit(self) -> TrendFit:
        raise NotImplementedError

    def _trend_at(self, drift: np.ndarray) -> np.ndarray:
        return drift @ self._trend_fit().coefficients

    @property
    def regression_(self) -> RegressionTests:
        """The coefficients' standard errors, t and p, and the trend's R² and F."""
        self.require_fit()
        columns = self.columns_
        return regression_tests(self._trend_fit(), self.observations_, columns.to_original(), columns.design.intercept)

    @property
    def coefficients_(self) -> pd.Series:
        """The trend's coefficients, by term."""
        return self.coefficient_table_["estimate"]

    @property
    def coefficient_table_(self) -> pd.DataFrame:
        tests = self.regression_
        table = {"estimate": tests.estimate, "se": tests.standard_error, "t": tests.t, "p": tests.p}
        return pd.DataFrame(table, index=self.columns_.names)

    @property
    def residuals_(self) -> pd.Series:
        """What the trend leaves of each sample."""
        self.require_fit()
        residuals = self.observations_.values - self.observations_.drift @ self._trend_fit().coefficients
        return pd.Series(residuals, self.samples_.index, name="residual")

    @property
    def morans_i_(self) -> MoransI:
        """Moran's I of the residuals over four neighbours, with its test."""
        return morans_i(self.observations_.coords, self.residuals_.to_numpy())

    def diagnose(self) -> None:
        if self.columns_.design.terms:
            notice_leftover_trend(self.frame_.map_axes(self.observations_.coords), self.residuals_.to_numpy())
        terms, count = len(self.columns_.names), len(self.samples_)
        if terms > 2 and count < 3 * terms:
            notify(f"The trend may be overfitted: it has {terms} terms for {count} samples. Simplify it.")

    def _trend_lines(self, method: str) -> list[str]:
        if not self.columns_.names:
            return []
        tests, slopes = self.regression_, len(self.columns_.names) - self.columns_.design.intercept
        if not slopes:
            return [f"Mean ({method}): {tests.estimate[0]:.6g}, standard error {tests.standard_error[0]:.4g}"]
        formats: dict[str, Any] = {"estimate": "{:.6g}", "se": "{:.5g}", "t": "{:.2f}", "p": "{:.2g}"}
        table = self.coefficient_table_.to_string(formatters={name: form.format for name, form in formats.items()})
        return [
            f"Trend ({method}):",
            *(f"  {line}" for line in table.splitlines()),
            f"  R² {tests.r2:.4f}; residual standard error {tests.residual_sd:.4g}; "
            f"F {tests.f:.4g} on {slopes} and {tests.freedom} degrees of freedom (p {tests.f_p:.2g})",
            describe_moran(self.morans_i_),
        ]


def describe_moran(moran: MoransI) -> str:
    return f"Moran's I of the residuals (4 neighbours): {moran.statistic:.4f}, z {moran.z:.2f}, p {moran.p:.2g}"


def notice_leftover_trend(axes: np.ndarray, residuals: np.ndarray) -> None:
    # Autocorrelation alone makes a plane look significant, so it must also explain a good share.
    share, p = share_on_plane(axes, residuals)
    if share > 0.3 and p < 0.001:
        notify(
            f"A trend is left in the residuals: a plane in the coordinates explains {share:.0%} of their variance. "
            "Add a covariate, or degree=1."
        )
