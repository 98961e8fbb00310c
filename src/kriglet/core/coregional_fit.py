"""Fitting a linear model of coregionalisation to empirical variograms.

For given structures, the weighted least squares sills under the constraint that every matrix is positive semi-definite
are a convex problem. It is solved for a whole lattice of ranges at once, on standardised variables.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kriglet.core.cross_empirical import CrossBins
from kriglet.errors import KrigletError
from kriglet.models.coregionalisation import Coregionalisation
from kriglet.models.fit_options import VariogramFit
from kriglet.models.variogram import Structure, Variogram

_AUTOMATIC = "exponential+exponential"
_RANGES = {1: 24, 2: 9, 3: 7}
"""The ranges tried for each structure, by the number of structures."""
_SCREENING_STEPS, _FINAL_STEPS = 60, 2000
_SHRINKAGE = 0.99
"""Of the cross sills. A fit on the edge of validity would claim that one variable fixes another exactly."""


def fit_to_cross_bins(
    names: Sequence[str], found: Sequence[CrossBins], wanted: VariogramFit | Variogram
) -> Coregionalisation:
    """The best valid model with the families of a `VariogramFit`, or with the very structures of a `Variogram`."""
    own = [each.bins for each in found if each.first == each.second]
    for name, bins in zip(names, own, strict=True):
        if not (bins.lag > 0).any():
            raise KrigletError(f"No two locations of {name!r} lie within the cutoff, so no variogram can be fitted.")
        if not bins.gamma.any():
            raise KrigletError(f"{name!r} does not vary, so it has no variogram. Leave it out, or use Kriging.")
    for first, second, bins, _ in found:
        if first == 0 and not len(bins.lag):
            raise KrigletError(
                f"No sample of {names[second]!r} lies within the cutoff of one of {names[0]!r}, so their relation "
                "cannot be fitted. Check that the tables' coordinates are in the same system."
            )
    spreads = np.sqrt([np.average(bins.gamma, weights=bins.pairs) for bins in own])
    lags = np.concatenate([bins.lag for bins in own])
    candidates = _candidates(wanted, lags[lags > 0].min(), lags.max())
    weighting = wanted.weights if isinstance(wanted, VariogramFit) else VariogramFit().weights
    normal, right = _normal_equations(found, spreads, candidates, weighting)
    rough = _valid_sills(normal, right, _SCREENING_STEPS)
    misfits = np.einsum("csab,cabst,ctab->c", rough, normal, rough) - 2 * np.einsum("csab,csab->c", rough, right)
    # Rounding must not choose between candidates that fit equally well.
    best = int(np.argmax(misfits <= misfits.min() + 1e-9 * abs(misfits.min())))
    matrices = _valid_sills(normal[[best]], right[[best]], _FINAL_STEPS)[0]
    matrices *= np.where(np.eye(len(names)), 1.0, _SHRINKAGE) * np.outer(spreads, spreads)
    used = [index for index, matrix in enumerate(matrices[:-1]) if matrix.any()]
    return Coregionalisation(names, [candidates[best][i] for i in used], list(matrices[used]), matrices[-1])


def given_structures(wanted: Variogram) -> tuple[Structure, ...]:
    """The structures of a model whose sills are to be fitted, with unit sills."""
    if not wanted.bounded or wanted.transform or wanted.measurement_error:
        raise KrigletError(f"Cokriging takes structures with a sill, and no transform or error term: {wanted}.")
    return tuple(structure.changed({"psill": 1.0}) for structure in wanted.structures)


def candidate_families(wanted: VariogramFit) -> list[tuple[type[Structure], ...]]:
    """The families of each model to try."""
    taken = {name: getattr(wanted, name) for name in ("family", "method", "cutoff", "bins", "weights")}
    if wanted != VariogramFit(**taken):
        raise KrigletError(
            f"Of the options in {wanted}, cokriging takes only {', '.join(taken)}. To fix ranges or anisotropy, give "
            "the structures, as in variogram=Spherical(psill=1, range=900): their sills are fitted."
        )
    candidates = (replace(wanted, family=_AUTOMATIC) if wanted.automatic else wanted).candidates()
    if not all(family.has_sill for families in candidates for family in families):
        raise KrigletError("Cokriging needs families with a sill, not a linear or power variogram.")
    return candidates


def _candidates(wanted: VariogramFit | Variogram, shortest: float, longest: float) -> list[tuple[Structure, ...]]:
    """The lists of structures to try, with unit sills."""
    if isinstance(wanted, Variogram):
        if not all(structure.anisotropy.isotropic for structure in wanted.structures):
            raise KrigletError("These variograms have no direction. Give anisotropic structures to CoKriging instead.")
        return [given_structures(wanted)]
    candidates: list[tuple[Structure, ...]] = []
    for families in candidate_families(wanted):
        ranges = np.geomspace(2 * shortest, 2 * longest, _RANGES.get(len(families), 1))
        choose = itertools.combinations if len(set(families)) == 1 else itertools.permutations
        for chosen in choose(ranges, len(families)):
            candidates.append(tuple(family(psill=1.0, range=r) for family, r in zip(families, chosen, strict=True)))
    return candidates


def _normal_equations(
    found: Sequence[CrossBins], spreads: np.ndarray, candidates: list[tuple[Structure, ...]], weighting: str
) -> tuple[np.ndarray, np.ndarray]:
    """The matrices [candidate, a, b, s, s] and right-hand sides [candidate, s, a, b]. The nugget is the last s."""
    lag, gamma, pairs, _ = map(np.concatenate, zip(*(each.bins for each in found), strict=True))
    owner = np.repeat(np.arange(len(found)), [len(each.bins.lag) for each in found])
    is_covariance = np.array([each.is_covariance for each in found])[owner]
    # A bin of replicates alone counts as lying just off zero, where it measures the nugget.
    weights = {"pairs/lag2": pairs / np.maximum(lag, lag[lag > 0].min()) ** 2, "pairs": pairs, "equal": lag**0}
    shapes = {structure: structure(lag) for structure in set(itertools.chain(*candidates))}
    size, count = max(map(len, candidates)) + 1, len(spreads)
    design = np.zeros((len(candidates), size, len(lag)))
    design[:, -1] = ~is_covariance
    for rows, structures in zip(design, candidates, strict=True):
        for row, structure in zip(rows, structures, strict=False):
            row[:] = np.where(is_covariance, 1 - shapes[structure], shapes[structure])
    normal, right = np.zeros((len(design), count, count, size, size)), np.zeros((len(design), size, count, count))
    for index, (a, b, *_) in enumerate(found):
        mine = owner == index
        # Each curve counts alike, so that a densely sampled variable does not dictate the model of a sparse one.
        weighted = design[:, :, mine] * (weights[weighting][mine] / weights[weighting][mine].sum())
        normal[:, a, b] = normal[:, b, a] = weighted @ design[:, :, mine].transpose(0, 2, 1)
        right[:, :, a, b] = right[:, :, b, a] = weighted @ gamma[mine] / (spreads[a] * spreads[b])
    return normal, right


def _valid_sills(normal: np.ndarray, right: np.ndarray, steps: int) -> np.ndarray:
    """Alternate least squares with projection onto the valid matrices (ADMM). Valid after any number of steps."""
    pull = 0.03
    inverse = np.linalg.inv(normal + pull * np.eye(normal.shape[-1]))
    valid, excess = np.zeros_like(right), np.zeros_like(right)
    for _ in range(steps):
        free = np.einsum("cabst,ctab->csab", inverse, right + pull * (valid - excess))
        values, vectors = np.linalg.eigh(free + excess)
        previous, valid = valid, (vectors * np.maximum(values, 0)[..., None, :]) @ vectors.swapaxes(-1, -2)
        excess += free - valid
        if max(np.abs(valid - previous).max(), np.abs(free - valid).max()) < 1e-9:
            break
    return valid
