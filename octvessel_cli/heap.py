"""Keeping Python's garbage collector away from what lives as long as the process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def long_lived() -> Iterator[None]:
    """For importing PyTorch, whose hundreds of thousands of objects every collection would walk again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
