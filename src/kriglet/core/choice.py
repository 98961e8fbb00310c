"""From what the user asked for to the variogram that kriging uses."""

from dataclasses import dataclass

import numpy as np

from kriglet.core.binned_fit import fit_to_bins
from kriglet.core.empirical import CUTOFF_SHARE, PairStream
from kriglet.core.sites import Observations
from kriglet.errors import KrigletError, counted
from kriglet.models.fit_options import VariogramFit
from kriglet.models.variogram import Variogram

FEWEST_TO_FIT = 4
_MOST_IN_PAIRS = 30_000


@dataclass(frozen=True)
class Choice:
    """A variogram, which carries its transform, and how it came about."""

    variogram: Variogram
    account: str = "given"


def choose_variogram(observations: Observations, options: VariogramFit) -> Choice:
    """Fit a variogram to what the drift leaves of the values."""
    locations, terms = observations.locations[1], observations.drift.shape[1]
    if len(locations) < FEWEST_TO_FIT + max(terms - 1, 0):
        raise KrigletError(
            f"There are too few samples to fit a variogram: {counted(len(locations), 'location')}. "
            "Give a model, as in variogram=Nugget(...) + Spherical(psill=..., range=...), or use IDW."
        )
    rows = np.argsort(observations.locations[0], kind="stable")
    if len(rows) > _MOST_IN_PAIRS:
        rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_IN_PAIRS]]
    stream = PairStream(observations.coords[rows], observations.residuals()[rows])
    # A handful of samples leaves the usual third of the extent nearly empty.
    cutoff = options.cutoff or observations.extent * (CUTOFF_SHARE if len(locations) >= 30 else 1.0)
    azimuths = (0.0, 45.0, 90.0, 135.0) if options.directional else ()
    edges = np.linspace(0, cutoff * (1 + 1e-12), options.bins + 1)
    bins = stream.binned(edges, options.estimator == "cressie", azimuths, 22.5)
    # The pairs contain the samples' known errors, which kriging adds itself.
    bins = bins._replace(gamma=np.maximum(bins.gamma - observations.error_variance.mean(), 1e-6 * bins.gamma))
    fit = fit_to_bins(bins, options)
    return Choice(fit.variogram, f"fitted by weighted least squares to {counted(len(bins.lag), 'bin')}")
