"""From what the user asked for to the transforms and the coregionalisation that cokriging uses."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import spatial

from kriglet.core.coregional_fit import candidate_families, fit_to_cross_bins, given_structures
from kriglet.core.coregional_likelihood import JointLikelihood
from kriglet.core.cross_empirical import CrossBins, Variable, cross_bins, joint_extent
from kriglet.core.empirical import CUTOFF_SHARE
from kriglet.core.sites import group_rows
from kriglet.core.transform_choice import AUTOMATIC, BOX_COX, candidate_transforms, read_transform
from kriglet.errors import KrigletError, counted, nearest_names
from kriglet.models.coregionalisation import Coregionalisation
from kriglet.models.fit_options import VariogramFit
from kriglet.models.transforms import Sqrt, Transform
from kriglet.models.variogram import Variogram

FEWEST_LOCATIONS = 8
_SKEWED = 0.5
_FIRST_RANGES = {0: (), 1: (0.25,), 2: (0.08, 0.5), 3: (0.04, 0.2, 0.8)}
"""Where the search starts, in extents, by the number of structures."""


def choose_transforms(
    asked: object, names: Sequence[str], variables: Sequence[Variable], may_choose: bool
) -> list[Transform | None]:
    """Each variable's transform. `asked` is one setting for all of them, or a mapping from some names to theirs."""
    settings = dict(asked) if isinstance(asked, Mapping) else dict.fromkeys(names, asked)
    for name in settings.keys() - set(names):
        raise KrigletError(f"transform names {name!r}, which is not a variable. {nearest_names(name, names)}")
    chosen: list[Transform | None] = []
    for name, (_, values) in zip(names, variables, strict=True):
        setting = read_transform(settings.get(name))
        if setting == AUTOMATIC:
            chosen.append(Sqrt(ceiling=float(values.max())) if may_choose and _is_skewed_amount(values) else None)
        elif setting == BOX_COX:
            raise KrigletError("Cokriging does not choose the power of a Box-Cox transform: give BoxCox(power).")
        else:
            try:
                chosen.append(candidate_transforms(setting, values)[0])
            except KrigletError as error:
                raise KrigletError(f"For {name!r}: {error} Each variable can have its own, by name.") from error
    return chosen


def _is_skewed_amount(values: np.ndarray) -> bool:
    if values.min() < 0 or len(np.unique(values)) < 3:
        return False
    return bool(np.mean(((values - values.mean()) / values.std()) ** 3) > _SKEWED)


def fit_coregionalisation(
    names: Sequence[str], variables: Sequence[Variable], wanted: VariogramFit | Variogram, error_variance: float
) -> tuple[Coregionalisation, str]:
    """The model of the samples, and how it was found. `error_variance` is the mean of the first variable's."""
    fewest = min(_checked_locations(name, each, variables[0]) for name, each in zip(names, variables, strict=True))
    if isinstance(wanted, Variogram):
        candidates = [given_structures(wanted)]
    elif wanted.least_squares:
        found = _bins(variables, wanted, error_variance, fewest)
        return fit_to_cross_bins(names, found, wanted), "fitted by weighted least squares"
    else:
        extent = joint_extent(variables[:1])
        candidates = [
            tuple(f(psill=1.0, range=extent * r) for f, r in zip(families, _FIRST_RANGES[len(families)], strict=True))
            for families in candidate_families(wanted)
        ]
    for structures in candidates:
        for structure in structures:
            structure.check_valid_in(variables[0].coords.shape[1])
    likelihood = JointLikelihood(variables, error_variance)
    fits = [likelihood.fit(names, structures, isinstance(wanted, VariogramFit)) for structures in candidates]
    return min(fits, key=lambda fit: fit[0])[1], "fitted by REML with weak priors"


def _checked_locations(name: str, variable: Variable, primary: Variable) -> int:
    if (count := len(group_rows(variable.coords.T)[1])) < FEWEST_LOCATIONS:
        raise KrigletError(
            f"There are too few samples of {name!r} to fit a coregionalisation: {counted(count, 'location')}, "
            f"where {FEWEST_LOCATIONS} are needed. Give a Coregionalisation, or leave the variable out."
        )
    if np.ptp(variable.values) <= 1e-13 * np.abs(variable.values).max():
        raise KrigletError(f"{name!r} does not vary, so it has no variogram. Leave it out, or use Kriging.")
    reach = joint_extent([primary])
    if np.isinf(spatial.KDTree(primary.coords).query(variable.coords, distance_upper_bound=reach)[0]).all():
        raise KrigletError(
            f"The samples of {name!r} all lie far from those of the primary variable, so their relation cannot be "
            "fitted. Check that the tables' coordinates are in the same system."
        )
    return count


def _bins(variables: Sequence[Variable], options: VariogramFit, error_variance: float, fewest: int) -> list[CrossBins]:
    # A handful of samples leaves the usual third of the extent nearly empty.
    share = CUTOFF_SHARE if fewest >= 30 else 1.0
    # A secondary variable may cover far more ground than the one that is mapped.
    cutoff = options.cutoff or share * min(joint_extent(variables), 2 * joint_extent(variables[:1]))
    own, *others = cross_bins(variables, np.linspace(0, cutoff * (1 + 1e-12), options.bins + 1))
    gamma = np.maximum(own.bins.gamma - error_variance, 1e-6 * own.bins.gamma)
    return [own._replace(bins=own.bins._replace(gamma=gamma)), *others]
