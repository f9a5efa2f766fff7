"""Where no light came back, as behind a dense floater or the lashes. The network would take it for a cup."""

import numpy as np
from scipy import ndimage

_BIN = (6, 4)
"""In depth and across, in pixels of the reduced cube."""
_BRIGHTEST = 0.25
_NOISES = 3.5
_BLACK = 0.05
_WIDTH_UM = 300.0


def in_shadow(bscans: np.ndarray, row_um: float) -> np.ndarray:
    """``[B-scan, A-scan]``: patches whose A-scans hold only noise. `bscans` are of the reduced cube."""
    count, depth, columns = bscans.shape
    deep, wide = depth // _BIN[0], columns // _BIN[1]
    if deep < 2 or not wide:
        return np.zeros((count, columns), bool)
    bins = bscans[:, : deep * _BIN[0], : wide * _BIN[1]].reshape(count, deep, _BIN[0], -1).mean(axis=2)
    bins = bins.reshape(count, deep, wide, -1) @ np.full(_BIN[1], 1 / _BIN[1], np.float32)
    peak = bins.max(axis=1) - np.median(bins, axis=1).clip(0)
    noise = 1.05 * np.median(np.abs(np.diff(bins, axis=1)), axis=1)
    empty = peak < np.clip(_NOISES * noise, _BLACK, _BRIGHTEST)
    size = round(_WIDTH_UM / row_um) | 1, 3
    patches = ndimage.grey_opening(ndimage.uniform_filter(empty.astype(np.float32), size) > 0.5, size)
    patches = ndimage.maximum_filter1d(patches, 3)  # the surfaces dive at a shadow's edge
    return patches[:, (np.arange(columns) // _BIN[1]).clip(max=wide - 1)]
