"""Maximising the restricted likelihood, times weak priors, by Newton steps on the information matrix."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kriglet.core.likelihood import Evaluation, Likelihood, Response
from kriglet.core.parameters import NUGGET, Key, Parameters
from kriglet.core.system import NearlySingular
from kriglet.errors import KrigletError

LEAST_NUGGET = 1e-8
_BOUNDS = {"nugget": (LEAST_NUGGET, 1e4), "sill": (1e-6, 1e6), "ratio": (0.02, 1.0), "vertical_ratio": (1e-5, 1e3)}
_LONGEST_RANGE = 30.0  # extents: beyond that, only the slope can be told
_SMOOTHNESS = (0.1, 10.0)
_EXPONENT = (0.1, 1.99)

_NORMAL_PRIORS = {"range": (math.log(0.4), 1.0), "ratio": (0.0, 0.7), "shape": (0.0, 1.0)}
"""The mean and the standard deviation of each logarithm. Ranges are in extents."""
_NUGGET_PRIOR = (0.25, 0.25)
"""The exponents of the nugget's share of the sill, and of the rest."""

_LONGEST_STEP = 1.5
_MOST_STEPS = 60


class Fit(NamedTuple):
    parameters: Parameters
    cost: float
    """The deviance plus the priors' penalty."""
    evaluation: Evaluation


@dataclass(frozen=True)
class Search:
    """The likelihood of one set of values, and the means to climb it."""

    likelihood: Likelihood
    response: Response
    shortest_range: float
    priors: bool

    def at(self, parameters: Parameters) -> Fit | None:
        """None if the model is singular."""
        try:
            evaluation = self.likelihood.evaluate(parameters, self.response)
        except NearlySingular:
            return None
        return Fit(parameters, evaluation.deviance + self._penalty(parameters)[0], evaluation)

    def best_of(self, starts: Iterable[Parameters], tolerance: float) -> Fit:
        """The optimum reached from the best of `starts`."""
        best = None
        for start in starts:
            fit = self.at(start.at(np.clip(start.point(), *self._bounds(start))))
            # Rounding must not choose between starts that are equally good.
            if fit and (best is None or fit.cost < best.cost - 1e-6):
                best = fit
        if best is None:
            raise KrigletError("This variogram is singular at these samples. Leave the nugget free, or raise it.")
        return self.climb(best, tolerance)

    def climb(self, fit: Fit, tolerance: float) -> Fit:
        """Go on until a step promises to lower the cost by less than `tolerance`."""
        (low, high), last = self._bounds(fit.parameters), None
        for _ in range(_MOST_STEPS if fit.parameters.free else 0):
            point, (_, pull, stiffness) = fit.parameters.point(), self._penalty(fit.parameters)
            try:
                gradient, curvature = fit.evaluation.derivatives()
            except NearlySingular:
                break
            gradient, curvature = gradient + pull, curvature + np.diag(stiffness + 1e-6)
            if last is not None:
                curvature = _corrected(curvature, point - last[0], gradient - last[1])
            pinned = ((point <= low + 1e-9) & (gradient > 0)) | ((point >= high - 1e-9) & (gradient < 0))
            step = _newton_step(gradient * ~pinned, curvature + np.diag(1e12 * pinned))
            if -(gradient @ step) / 2 < tolerance:
                break
            trials = (self.at(fit.parameters.at(np.clip(point + step / 3**k, low, high))) for k in range(5))
            better = next((trial for trial in trials if trial and trial.cost < fit.cost), None)
            if better is None:
                break
            fit, last = better, (point, gradient)
        return fit

    def _bounds(self, parameters: Parameters) -> np.ndarray:
        def of(key: Key) -> tuple[float, float]:
            if key[0] == "azimuth":
                return -math.inf, math.inf
            is_matern = key[0] == "shape" and parameters.terms[key[1]].family.shape_name == "smoothness"
            others = {"range": (self.shortest_range, _LONGEST_RANGE), "shape": _SMOOTHNESS if is_matern else _EXPONENT}
            low, high = (_BOUNDS | others)[key[0]]
            return math.log(low), math.log(high)

        return np.array([of(key) for key in parameters.free]).reshape(-1, 2).T

    def _penalty(self, parameters: Parameters) -> tuple[float, np.ndarray, np.ndarray]:
        """Minus twice the log prior, with its gradient and the diagonal of its Hessian."""
        total, pull, stiffness = 0.0, np.zeros(len(parameters.free)), np.zeros(len(parameters.free))
        for row, key in enumerate(parameters.free if self.priors else ()):
            if key[0] in _NORMAL_PRIORS:
                centre, spread = _NORMAL_PRIORS[key[0]]
                z = (math.log(parameters[key]) - centre) / spread
                total, pull[row], stiffness[row] = total + z * z, 2 * z / spread, 2 / spread**2
            elif key == NUGGET and parameters.terms:
                # With the first sill held at 1, or else near it, the nugget is the odds of its share.
                (own, rest), share = _NUGGET_PRIOR, parameters.nugget / (1 + parameters.nugget)
                total -= 2 * (own * math.log(share * (own + rest) / own))
                total -= 2 * (rest * math.log((1 - share) * (own + rest) / rest))
                pull[row], stiffness[row] = 2 * ((own + rest) * share - own), 2 * (own + rest) * share * (1 - share)
        return total, pull, stiffness


def _corrected(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The information matrix, with the curvature that was met along the last step (one BFGS update)."""
    expected = curvature @ step
    if not 0.05 * (step @ expected) < step @ change:
        return curvature
    return curvature + change[:, None] * (change / (step @ change)) - expected[:, None] * (expected / (step @ expected))


def _newton_step(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Damped until it is short enough to trust."""
    damping, largest = 0.0, float(np.abs(gradient).max())
    for _ in range(60):
        _, step, failed = lapack.dposv(curvature + damping * np.eye(len(gradient)), -gradient)
        if not failed and np.abs(step).max() <= _LONGEST_STEP:
            return step
        damping = 3 * damping or 0.003 * largest + 1e-12
    return np.zeros(len(gradient))
