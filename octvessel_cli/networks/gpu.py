"""What a process can know of graphics cards without importing PyTorch."""

import re

WORKER_NUMBER = "OCTVESSEL_WORKER_NUMBER"
"""In a worker's environment: its number among its machine's workers, which take the cards in turn."""


def card_fault(error: BaseException) -> str | None:
    """A CUDA error in a user's words; None for any other error.

    PyTorch raises most as a plain `RuntimeError`, with CUDA's own name for the fault only in the text.
    cuDNN is "unable to find an engine" on a card that is full, or with libraries that do not fit.
    """
    words = str(error) if isinstance(error, RuntimeError) else ""
    if not re.search(r"\b(CUDA|cuDNN|CUDNN_|CUBLAS_|unable to find an engine)", words):
        return None
    if re.search("out of memory|ALLOC(ATION)?_FAILED", words):
        return "the graphics card's memory is full"
    if re.search("no kernel image|ARCH_MISMATCH", words):
        return "this build of PyTorch does not support the graphics card"
    return "the graphics card reported a CUDA error"
