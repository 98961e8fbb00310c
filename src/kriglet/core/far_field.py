"""A shortcut for kriging many close targets from many samples.

Across a small patch, the covariance with a distant sample is smooth, or zero. A short Chebyshev series then stands for
all distant samples together, and the products that cost n² for each target shrink to the near samples and its terms.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kriglet.kernels.covariance import PackedModel
from kriglet.kernels.dense import SERIES_ORDER
from kriglet.models.packed import COMPACT, covariance_between, is_unbounded
from kriglet.threads import slices

_NODES = SERIES_ORDER + 2
_ANGLES = np.pi * (np.arange(_NODES) + 0.5) / _NODES
_TO_SERIES = np.cos(np.arange(_NODES)[:, None] * _ANGLES) * np.append(1, np.full(_NODES - 1, 2))[:, None] / _NODES
# The coefficients fall off with the length of the pair of degrees, so a quarter disc of them is kept.
_KEPT = np.hypot(*np.indices((_NODES, _NODES))) < SERIES_ORDER - 0.5
DEGREES = np.ascontiguousarray(np.argwhere(_KEPT))
NO_DEGREES = np.empty((0, 2), np.intp)

_SAMPLE_TOLERANCE = 1e-9
_SMOOTH_BEYOND = 1.3  # radii of the patch
_USUALLY_NEAR = 1.9
_FEWEST_TARGETS = 300


class Patch(NamedTuple):
    """Some of the targets, and the cheapest way to krige them."""

    members: np.ndarray
    cost: float
    near: np.ndarray | None
    """A mask of the samples that must be treated exactly; None for the plain path."""
    needs_series: bool
    box: np.ndarray
    """The centre's x and y, and half the width and height."""


def patches(model: PackedModel, samples: np.ndarray, targets: np.ndarray, support: np.ndarray) -> Iterator[Patch]:
    """Divide the targets, for as long as that lowers the estimated work."""
    margin = np.abs(support[:, :3]).max(axis=0)
    pending = [_plan(model, samples, targets, np.arange(targets.shape[1]), margin)]
    while pending:
        patch = pending.pop()
        if len(patch.members) >= 2 * _FEWEST_TARGETS:
            axes = targets[:3, patch.members]
            order = np.argsort(axes[np.ptp(axes, axis=1).argmax()], kind="stable")
            halves = [_plan(model, samples, targets, half, margin) for half in np.array_split(patch.members[order], 2)]
            if patch.near is None or halves[0].cost + halves[1].cost < 0.9 * patch.cost:
                pending += halves
                continue
        yield patch


def _plan(
    model: PackedModel, samples: np.ndarray, targets: np.ndarray, members: np.ndarray, margin: np.ndarray
) -> Patch:
    own = targets.take(members, axis=1)
    low, high = own.min(axis=1), own.max(axis=1)
    centre, half = (low + high)[:3] / 2, (high - low)[:3] / 2
    corners = (half + margin)[:, None] * np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1]])
    offsets, count, size = samples[:3] - centre[:, None], len(members), samples.shape[1]
    # A sample on a target shares its nugget, whatever the structures.
    in_reach = rough = likely = (np.abs(offsets) <= 1.001 * (half + margin)[:, None]).all(axis=0)
    for code, metric in zip(model.codes, model.metrics, strict=True):
        stretch = np.sqrt(abs(metric[0])) * np.eye(3)
        if metric[5]:
            stretch[np.triu_indices(3)] = metric
        distance, radius = np.linalg.norm(stretch @ offsets, axis=0), np.linalg.norm(stretch @ corners, axis=0).max()
        reaches = (distance < 1 + radius) | (code not in COMPACT)
        kinked = (np.abs(distance - 1) < radius) & (code in COMPACT)
        in_reach = in_reach | reaches
        rough = rough | kinked | (reaches & (distance < _SMOOTH_BEYOND * radius))
        likely = likely | rough | (reaches & (distance < _USUALLY_NEAR * radius))

    def reduced(terms: int) -> float:
        return terms**2 * (count + terms + 500.0) + 2e7

    box = np.append(centre[:2], half[:2])
    plans = [Patch(members, count * size**2, None, False, box)]
    if not is_unbounded(model):
        plans.append(Patch(members, 1.2 * reduced(int(in_reach.sum())), in_reach, False, box))
    if half[:2].all() and (low == high)[2:].all():
        setting_up = 1.3 * len(DEGREES) * size**2 + 1e5 * size
        plans.append(Patch(members, setting_up + 1.2 * reduced(int(likely.sum()) + len(DEGREES)), rough, True, box))
    return min(plans, key=lambda plan: plan.cost)


def far_series(
    model: PackedModel, samples: np.ndarray, template: np.ndarray, support: np.ndarray, patch: Patch, stakes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The near samples, and the series' coefficients for all others (zero for the near ones).

    A sample whose series errs by more than the tolerance over its `stakes` joins the near ones.
    """
    nodes = np.repeat(template[:, None], _NODES**2, axis=1)
    nodes[:2] = patch.box[:2, None] + patch.box[2:, None] * np.cos(_ANGLES)[np.indices((_NODES, _NODES)).reshape(2, -1)]
    values = covariance_between(model, samples, nodes, support).reshape(-1, _NODES, _NODES)
    series = _TO_SERIES @ (values @ _TO_SERIES.T)
    near = (np.abs(series[:, ~_KEPT]).sum(axis=1) * stakes > _SAMPLE_TOLERANCE) | np.asarray(patch.near)
    return near, series[:, _KEPT] * ~near[:, None]


def root_of_form(whitener: np.ndarray, precision: np.ndarray, near: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Lower triangular T with |T u|² = k' precision k, where u holds the near covariances, then the series' terms."""
    rows = precision.take(near, axis=0)
    form = rows.take(near, axis=1)
    if series.shape[1]:
        # In bands of rows, the product skips the whitener's zeros.
        white = np.vstack([whitener[band, : band.stop] @ series[: band.stop] for band in slices(len(series), 192)])
        across = rows @ series
        form = np.block([[form, across], [across.T, white.T @ white]])
        # The terms of a series are seldom independent.
        form.flat[:: len(form) + 1] += 1e-13 * form.diagonal() + 1e-300
    return np.ascontiguousarray(np.linalg.cholesky(form[::-1, ::-1])[::-1, ::-1].T)
