"""Compiled loops, and the threads that run them.

Numba's own ``parallel=True`` clashes with torch's OpenMP, so kernels release the GIL and share a thread pool.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8
# Enough for sums to vectorise, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: F) -> F:
    """Compile `function` without the GIL, cached on disk wherever Numba may write."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # the install and the home folder are both read-only
        return cast(F, numba.njit(**options)(function))


def thread_count() -> int:
    """The cores that this process may use; ``NUMBA_NUM_THREADS`` lowers it."""
    return min(getattr(numba.config, "NUMBA_NUM_THREADS", os.cpu_count() or 1), _MAX_THREADS)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` to each item at once, and return the results in order."""
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))


def in_slices(function: Callable[[slice], object], length: int) -> None:
    """Split ``range(length)`` into a slice for each thread, and call `function` on each."""
    parts = max(min(thread_count(), length), 1)
    edges = [length * part // parts for part in range(parts + 1)]
    in_threads(function, [slice(start, stop) for start, stop in pairwise(edges)])
