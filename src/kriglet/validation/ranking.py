"""Which differences between methods are real, and which method to use."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from kriglet.core.neighbours import compact_order
from kriglet.core.sites import group_rows
from kriglet.validation.kinds import MEAN
from kriglet.validation.scores import LEVEL, score

BEST, TIE, WORSE = "best", "tie", "worse"
_SCORES = ["rmse", "mae", "bias", "r", "r2", "crps", "coverage"]
_RESAMPLES = 2000
_UNITS_AT_MOST = 1000
_PATCHES = 32
_UNITS_FOR_EVIDENCE = 6
"""With fewer, one method wins on every unit by chance more than one time in twenty."""
_PRICE_OF_SIMPLICITY = 1.03
_PRICE_OF_UNCERTAINTY = 1.10
"""The most by which RMSE may grow in exchange. On few samples, a large loss can still be a statistical tie."""


def resampling_units(table: pd.DataFrame, in_patches: bool) -> np.ndarray:
    """Rows whose errors go together: those of one location or, where folds leave large gaps, of one patch."""
    axes = table.filter(["x", "y", "level"]).to_numpy().T
    location, first = group_rows(axes)
    if not in_patches:
        return location
    size = -(-len(first) // _PATCHES)
    return (np.argsort(compact_order(axes[:, first], size)) // size)[location]


class Ranking:
    """Scores of the same rows, and a bootstrap that resamples the same `units` (groups of rows) for every method."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], units: np.ndarray, kinds: Mapping[str, int]) -> None:
        self.kinds = kinds
        scores = pd.DataFrame({name: score(table)[_SCORES] for name, table in tables.items()}).T
        self.scores = scores.sort_values("rmse", kind="stable").rename_axis("model")
        self._rounding = 1e-12 * float(next(iter(tables.values()))["observed"].abs().max())
        rng = np.random.default_rng(0)
        units = np.unique(units, return_inverse=True)[1]
        units = rng.permutation(units.max() + 1)[units] % _UNITS_AT_MOST
        sizes = np.bincount(units)
        self._units = len(sizes)
        drawn = rng.integers(len(sizes), size=(_RESAMPLES, len(sizes)))
        self._resampled = {
            name: np.sqrt(np.bincount(units, table["error"] ** 2)[drawn].sum(axis=1) / sizes[drawn].sum(axis=1))
            for name, table in tables.items()
        }

    def rmse(self, name: str) -> float:
        return float(self.scores.at[name, "rmse"])

    def interval(self, name: str, other: str) -> tuple[float, float]:
        """The 95% interval of the RMSE of `name` minus that of `other`."""
        difference, tail, freedom = self.rmse(name) - self.rmse(other), (1 + LEVEL) / 2, max(self._units - 1, 1)
        ends = np.quantile(self._resampled[name] - self._resampled[other], [1 - tail, tail])
        # Percentiles of few units lie too close together, by the factor that Student's t corrects.
        stretch = np.sqrt(self._units / freedom) * special.stdtrit(freedom, tail) / special.ndtri(tail)
        low, high = map(float, difference + stretch * (ends - difference))
        return (low, high) if self._units >= _UNITS_FOR_EVIDENCE else (min(low, 0.0), max(high, 0.0))

    def hardly_trails(self, name: str, other: str) -> bool:
        """Whether the loss is too small to matter, even if many samples show it to be real."""
        return self._costs_at_most(_PRICE_OF_SIMPLICITY, name, other, "rmse")

    def is_worse(self, name: str, other: str) -> bool:
        return self.interval(name, other)[0] > self._rounding

    def table(self) -> pd.DataFrame:
        names, best = list(self.scores.index), self.scores.index[0]
        low, high = np.transpose([self.interval(name, best) for name in names])
        return self.scores.assign(
            difference=self.scores["rmse"] - self.rmse(best),
            difference_low=low,
            difference_high=high,
            standing=[BEST if name == best else WORSE if self.is_worse(name, best) else TIE for name in names],
        )

    def has_uncertainty(self, name: str) -> bool:
        return not np.isnan(self.scores.at[name, "coverage"])

    def choose(self, candidates: Sequence[str]) -> str:
        """The simplest candidate with an uncertainty whose RMSE is within one standard error of the best such."""
        ranked = [name for name in self.scores.index if name in candidates]
        best, uncertain = ranked[0], list(filter(self.has_uncertainty, ranked))
        if not uncertain or (self.is_worse(uncertain[0], best) and not self.hardly_trails(uncertain[0], best)):
            return best
        close = [name for name in uncertain if self._is_as_good(name, uncertain[0])]
        simplest = min(close, key=self.kinds.__getitem__)
        # A flat map is too much to pay for an uncertainty.
        price = _PRICE_OF_SIMPLICITY if self.kinds[simplest] == MEAN else _PRICE_OF_UNCERTAINTY
        return simplest if self._costs_at_most(price, simplest, best, "rmse") else best

    def _is_as_good(self, name: str, leader: str) -> bool:
        standard_error = float(np.std(self._resampled[name] - self._resampled[leader]))
        return self.rmse(name) - self.rmse(leader) <= standard_error + self._rounding and all(
            self._costs_at_most(_PRICE_OF_SIMPLICITY, name, leader, measure) for measure in ("rmse", "crps")
        )

    def _costs_at_most(self, factor: float, name: str, other: str, measure: str) -> bool:
        return not (self.scores.at[name, measure] > factor * self.scores.at[other, measure] + self._rounding)
