"""From what the user asked for to the variogram that kriging uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kriglet.core.binned_fit import fit_to_bins, residual_bins
from kriglet.core.distribution import Predictive
from kriglet.core.problem import Problem
from kriglet.core.selection import Selection
from kriglet.core.sites import Observations
from kriglet.core.stable import build_system
from kriglet.core.transform_choice import transformed_errors
from kriglet.errors import KrigletError, counted
from kriglet.models.fit_options import VariogramFit
from kriglet.models.transforms import Transform
from kriglet.models.variogram import Nugget, Variogram

FEWEST_TO_FIT = 4


@dataclass(frozen=True)
class Choice:
    """A variogram, which carries its transform, and how it came about."""

    variogram: Variogram
    account: str = "given"
    reasons: tuple[str, ...] = ()
    """A sentence for each decision: what was chosen, over what, and on what evidence."""


def choose_variogram(
    observations: Observations,
    options: VariogramFit,
    transforms: Sequence[Transform | None] = (None,),
    mean: float = 0.0,
    has_vertical: bool = True,
) -> Choice:
    """Fit a variogram to what the drift leaves of the values, under the best of `transforms`.

    `mean` is subtracted after the transform. Without `has_vertical`, a third coordinate is that of a chord.
    """
    locations, (_, terms), dimensions = (
        observations.locations[1],
        observations.drift.shape,
        observations.coords.shape[1],
    )
    _check_options(options, observations)
    if len(locations) > max(3, terms):
        for transform in transforms:
            if nothing_left(transformed(observations, transform, mean)):
                return Choice(Nugget(0.0).under(transform), "nothing varies")
    if len(locations) < FEWEST_TO_FIT + max(terms - 1, 0):
        raise KrigletError(
            f"There are too few samples to fit a variogram: {counted(len(locations), 'location')}. "
            "Give a model, as in variogram=Nugget(1) + Spherical(psill=2, range=300) (--variogram), or use IDW."
        )
    has_vertical &= dimensions == 3
    if options.least_squares:
        transform = transforms[0]
        if len(transforms) > 1:  # misfits on different scales cannot be compared
            plain = Problem(observations, VariogramFit("exponential"), mean, has_vertical)
            transform = Selection(plain, transforms).scaled.transform
        bins = residual_bins(transformed(observations, transform, mean), options)
        account = f"fitted by weighted least squares to {counted(len(bins.lag), 'bin')}"
        return Choice(fit_to_bins(bins, options).variogram.under(transform), account)
    problem = Problem(observations, options, mean, has_vertical)
    selection = Selection(problem, transforms)
    reasons = selection.reasons
    if terms > 1 and problem.exact and transforms[0] is None and selection.scaled.transform:
        # A transform also bends the trend, and the likelihood may gain by an even spread what the map loses in fit.
        untransformed = Selection(problem, [None])
        scores = [_held_out_loss(observations, each.variogram()) for each in (untransformed, selection)]
        if scores[0] < scores[1]:
            selection, reasons = untransformed, untransformed.reasons
            reasons.insert(
                0, "Transform: none. One is likelier, but with this trend it predicts held-out samples worse."
            )
    if selection.widening > 1.0005:
        reasons.append(f"The sills are raised by {selection.widening - 1:.1%} for the parameters' own uncertainty.")
    account = "fitted by REML" + " with weak priors" * (options.method == "auto")
    return Choice(selection.variogram(), account + ", in Vecchia's approximation" * (not problem.exact), (*reasons,))


def _held_out_loss(observations: Observations, variogram: Variogram) -> float:
    """The product of the leave-one-out RMSE and CRPS, in the data's units."""
    seen = transformed(observations, variogram.transform, 0.0)
    system = build_system(variogram.packed(), seen, None, smooth=False).system
    sites = system.sites
    mean, variance = np.asarray(system.hold_out(sites.location))[:, sites.site_of_row]
    known = ~np.isnan(mean)
    predictive = Predictive(mean[known], (variance + sites.excess_of_row)[known], variogram.transform)
    values, count = observations.values[known], max(int(known.sum()), 1)
    return float(np.linalg.norm(predictive.prediction - values) * predictive.crps(values).sum() / count**1.5)


def transformed(observations: Observations, transform: Transform | None, mean: float) -> Observations:
    """The samples on the scale of the transform, less a known mean."""
    if transform is None and not mean:
        return observations
    values = observations.values
    errors = transformed_errors(transform, values, observations.error_variance)
    return replace(
        observations, values=(transform.forward(values) if transform else values) - mean, error_variance=errors
    )


def nothing_left(seen: Observations) -> bool:
    """Whether the trend leaves only rounding error."""
    return bool(np.abs(seen.residuals()).max() <= 1e-13 * np.abs(seen.values).max())


def check_intercept(observations: Observations) -> None:
    """Refuse an unbounded variogram where the mean is known."""
    if not observations.drift.shape[1] or np.ptp(observations.drift[:, 0]) > 1e-12:
        raise KrigletError("A linear or power variogram needs an unknown mean: leave out mean=, keep the intercept.")


def _check_options(options: VariogramFit, observations: Observations) -> None:
    dimensions = observations.coords.shape[1]
    for family in {family for families in options.candidates() for family in families}:
        family.check_family_in(dimensions)
        if not family.has_sill:
            check_intercept(observations)
    if options.directional and dimensions == 1:
        raise KrigletError("Anisotropy needs two or three coordinates.")
    if options.vertical_ratio is not None and dimensions < 3:
        raise KrigletError("vertical_ratio needs three coordinates.")
