"""Building a system that can be trusted, by adding a nugget where the model as given has no sane answer."""

from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np

from kriglet.core.dense import DenseSystem
from kriglet.core.local import LocalSystem
from kriglet.core.neighbours import same_label
from kriglet.core.sites import Observations, merge_replicates
from kriglet.core.system import LEAST_VARIANCE, NearlySingular, System, variance_scales
from kriglet.errors import KrigletError, collect_notices
from kriglet.kernels.covariance import VARIABLE, PackedModel
from kriglet.models.neighbourhood import Neighbourhood
from kriglet.models.packed import nuggets
from kriglet.threads import serial_blas, thread_count

_TO_SOLVE = (0.0, 1e-10, 1e-8, 1e-6)
_TO_CALM = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0)
_PROBES = 400
_THREADED_FACTORING = 3000  # with fewer sites, BLAS's idle threads spin for longer than they help


class Stabilised(NamedTuple):
    system: System
    added_nuggets: np.ndarray
    """For each variable; zero unless the model needed one."""
    overshot: bool
    """Whether the cause was wild predictions rather than rounding."""


def build_system(
    model: PackedModel,
    observations: Observations,
    neighbourhood: Neighbourhood | None,
    smooth: bool,
    stretch: np.ndarray | None = None,
) -> Stabilised:
    """The system for a model, which is `smooth` if its variogram starts flat."""
    scales = variance_scales(model, observations.extent)
    if not scales.all():
        raise KrigletError("The variogram is zero everywhere. Give it a positive sill.")

    def build(share: float) -> System:
        sills = model.sills.copy()
        sills[-1, :: model.variables + 1] += share * scales
        padded = model._replace(sills=sills)
        sites = merge_replicates(observations, padded)
        if neighbourhood is None or neighbourhood.takes_all(len(sites)):
            with serial_blas() if len(sites) < _THREADED_FACTORING or thread_count() == 1 else nullcontext():
                return DenseSystem(padded, sites)
        system = LocalSystem(padded, sites, neighbourhood, stretch)
        if _least_noise(system) < 10 * LEAST_VARIANCE:
            _check_conditioning(system)
        return system

    for share in _TO_SOLVE:
        with suppress(NearlySingular):
            system = build(share)
            break
    else:
        raise KrigletError("The variogram is not positive definite at these samples. Choose another family.")

    if smooth and _least_noise(system) < 1e-2 and (worst := _miss(system)) > 2:
        # Exact but useless: predicting samples from each other misses by more than guessing their mean would.
        best, calmer = min((_miss(build(more)), more) for more in _TO_CALM if more > share)
        if best < worst / 2:
            return Stabilised(build(calmer), calmer * scales, True)
    return Stabilised(system, share * scales, False)


def _least_noise(system: System) -> float:
    """The smallest share of a sample's variance that is its own."""
    variable = system.sites.points[VARIABLE].astype(np.intp)
    return float(((system.sites.noise + nuggets(system.model)[variable]) / system.scales[variable]).min())


def _probes(system: LocalSystem) -> np.ndarray:
    """A spread of sites, and those closest to another, where trouble starts."""
    sites, order = system.sites, system.search.order
    if len(sites) <= _PROBES:
        return order
    points = sites.points[:, order]
    nearest = system.search.labelled(sites.location).nearest(points, 1, barred=same_label(sites.location[order]))
    gaps = np.linalg.norm(points[:3] - sites.points[:3, nearest.indices[:, 0]], axis=0)
    return np.union1d(np.arange(0, len(sites), len(sites) // _PROBES), order[np.argsort(gaps)[:20]])


def _check_conditioning(system: LocalSystem) -> None:
    with collect_notices() as redundancies:
        variance = system.hold_out(system.sites.location, _probes(system)).variance
    if redundancies or np.any(np.asarray(variance) < LEAST_VARIANCE * system.scales.min()):
        raise NearlySingular


def _miss(system: System) -> float:
    """The root mean square leave-one-out error, in standard deviations of the values."""
    sites = system.sites
    with collect_notices():
        if isinstance(system, LocalSystem):
            predicted = system.hold_out(sites.location, _probes(system)).mean
        else:
            predicted = system.hold_out(sites.location).mean
    variable = sites.points[VARIABLE].astype(np.intp)
    spreads = np.array([np.std(sites.values[variable == index]) or np.inf for index in range(system.model.variables)])
    errors = ((predicted - sites.values) / spreads[variable])[np.isfinite(predicted)]
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else 0.0
