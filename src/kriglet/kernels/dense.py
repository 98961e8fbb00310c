"""The products that kriging from all samples needs for each target."""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from kriglet.kernels.compiler import kernel
from kriglet.kernels.covariance import POINT_ROWS, PackedModel, covariance_row, repeat_point
from kriglet.kernels.lanes import LANES, fill, load, store

# Linked by name, since Numba cannot cache a function that holds an address.
binding.add_symbol("kriglet_dtrmm", get_cython_function_address("scipy.linalg.cython_blas", "dtrmm"))
_dtrmm: Any = types.ExternalFunction("kriglet_dtrmm", types.void(*[types.uintp] * 11))

SERIES_ORDER = 14

_LETTERS = np.frombuffer(b"RUNN", np.uint8)
_ONE = np.ones(1)


@kernel
def project_targets(
    model: PackedModel,
    samples: np.ndarray,
    shifts: np.ndarray,
    projections: np.ndarray,
    whitener: np.ndarray,
    targets: np.ndarray,
    support: np.ndarray,
    degrees: np.ndarray,
    box: np.ndarray,
    chebyshev: np.ndarray,
    batch: np.ndarray,
    block: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each target's covariances k (plus `shifts`), add `projections @ k` and then |whitener @ k|² to `out`.

    k continues with a product of Chebyshev polynomials over `box` for each pair of `degrees`. `whitener` is lower
    triangular, or empty to skip the last. `chebyshev`, `batch`, `block` and `sizes` are work space; `block` holds as
    many targets' k as suit the cache. `out` is padded to whole lanes.
    """
    exact, total, width = samples.shape[1], targets.shape[1], block.shape[1]
    n, last = exact + degrees.shape[0], projections.shape[0]
    for start in range(0, total, width):
        length = min(width, out.shape[1] - start)
        for row in range(POINT_ROWS):
            for at in range(length):
                batch[row, at] = targets[row, min(start + at, total - 1)]
        for axis in range(2 if n > exact else 0):
            for at in range(0, length, LANES):
                t = (load(batch, axis, at) - box[axis]) / box[2 + axis]
                previous, current = t, fill(1.0)
                for degree in range(SERIES_ORDER):
                    store(chebyshev, axis * SERIES_ORDER + degree, at, current)
                    previous, current = current, 2.0 * t * current - previous
        for i in range(n):
            row = min(i, block.shape[0] - 1)  # without variances, one row serves all samples
            if i < exact:
                covariance_row(model, repeat_point(samples, i), support, batch, length, block, row)
            else:
                across, up = degrees[i - exact, 0], SERIES_ORDER + degrees[i - exact, 1]
                for at in range(0, length, LANES):
                    store(block, row, at, load(chebyshev, across, at) * load(chebyshev, up, at))
            if i < exact and shifts[i] != 0.0:
                for at in range(0, length, LANES):
                    store(block, row, at, load(block, row, at) + shifts[i])
            for p in range(last):
                factor = projections[p, i]
                for at in range(0, length, LANES):
                    store(out, p, start + at, load(out, p, start + at) + load(block, row, at) * factor)
        if whitener.shape[0]:
            sizes[0], sizes[1], sizes[2] = length, n, width
            letter, size = _LETTERS.ctypes.data, sizes.ctypes.data
            # BLAS sees both arrays transposed: block' := block' whitener'.
            _dtrmm(
                letter, letter + 1, letter + 2, letter + 3, size, size + 4, _ONE.ctypes.data,
                whitener.ctypes.data, size + 4, block.ctypes.data, size + 8,
            )  # fmt: skip
            for i in range(n):
                for at in range(0, length, LANES):
                    white = load(block, i, at)
                    store(out, last, start + at, load(out, last, start + at) + white * white)
