"""Whether a mask is of vessels, and not of noise."""

import numpy as np
from scipy import ndimage

_LEAST_SPAN_UM, _LEAST_SHARE = 1200.0, 0.005


def holds_vessels(mask: np.ndarray, spacing_um: tuple[float, float]) -> bool:
    """Whether enough of `mask` lies in long pieces. What is drawn in noise is short."""
    pieces, _ = ndimage.label(mask, np.ones((3, 3)))
    spans_um = [
        np.hypot((down.stop - down.start) * spacing_um[0], (right.stop - right.start) * spacing_um[1])
        for down, right in ndimage.find_objects(pieces)
    ]
    least_um = min(_LEAST_SPAN_UM, np.max(np.multiply(mask.shape, spacing_um)) / 2)
    return bool((np.array([0, *spans_um]) >= least_um)[pieces].mean() >= _LEAST_SHARE)


def stripiness(mask: np.ndarray, spacing_um: tuple[float, float]) -> float:
    """The length of the mask's outline along the B-scans over that across them. A tree has about 1."""
    along, across = (mask[1:] != mask[:-1]).sum(), (mask[:, 1:] != mask[:, :-1]).sum()
    return float(along * spacing_um[1] / (max(across, 1) * spacing_um[0]))
