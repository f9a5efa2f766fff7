"""Compiled loops, and the threads that run them.

Numba's own ``parallel=True`` clashes with torch's OpenMP, so kernels release the GIL for plain threads.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_MAX_THREADS = 8
# Enough for sums to vectorise, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: F) -> F:
    """Compile `function` without the GIL, cached on disk wherever Numba may write."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}
    if sys.platform == "win32" and not numba.config.CACHE_DIR:
        # Numba would first try the install's folder, and there Python retries a denied file for hours.
        numba.config.CACHE_DIR = str(Path.home() / "AppData" / "Local" / "octvessel" / "numba")
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # the install and the home folder are both read-only
        return cast(F, numba.njit(**options)(function))


def in_slices(function: Callable[[slice], object], length: int) -> None:
    """Split ``range(length)`` among the cores, and call `function` on all the slices at once.

    ``NUMBA_NUM_THREADS`` lowers the number of threads.
    """
    parts = max(min(numba.config.NUMBA_NUM_THREADS, _MAX_THREADS, length), 1)  # type: ignore[attr-defined]
    edges = [length * part // parts for part in range(parts + 1)]
    with ThreadPoolExecutor(parts) as pool:
        list(pool.map(function, starmap(slice, pairwise(edges))))
