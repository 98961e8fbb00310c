"""The two ways in which kernels are compiled."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

# Kernels allocate nothing, so they need no reference counting, which would cost more than the work in a short call.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


@cache
def _digest(module: str) -> str:
    """A fingerprint of a kernel module's source and of all the kernel modules it imports."""
    source = (Path(__file__).parent / f"{module}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from kriglet\.kernels\.(\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_digest, imported)]).encode()).hexdigest()[:10]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # Numba names the cache file after the function and misses edits to callees in other files.
    function.__qualname__ += f"_{_digest(function.__module__.rpartition('.')[2])}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the installation nor the user's cache folder can be written
        return numba.njit(**_OPTIONS)(function)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(**_INTERNAL)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A `step` that is copied into its callers, for the innermost loops."""
    return numba.njit(forceinline=True, **_INTERNAL)(function)
