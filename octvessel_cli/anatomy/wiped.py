"""Where the retina runs through a box that was wiped in every B-scan, as de-identifying does to lettering."""

import numpy as np
from scipy import ndimage

from octvessel_cli.scan import Scan

_BSCANS = 8
_LEAST_SIDE = 9
_MOST_SMOOTH = 0.5
_MOST_BLACK = 0.25
_LEAST_FILLED = 0.95
_MARGIN_UM = 12.0


def _boxes(voxels: np.ndarray) -> np.ndarray:
    """``[depth, A-scan]``: what has no speckle in any B-scan, in a scan that has speckle."""
    if voxels.shape[1] < _LEAST_SIDE:
        return np.zeros(voxels.shape[1:], bool)
    some = voxels[np.linspace(0, len(voxels) - 1, _BSCANS).astype(int)].astype(np.int32)
    smooth = np.pad((np.abs(np.diff(some, 2, axis=1)) <= 1).all(axis=0), ((1, 1), (0, 0)))
    black = ~some.any(axis=0)
    if black.all() or smooth[~black].mean() > _MOST_SMOOTH:
        return np.zeros_like(black)
    if black.mean() > _MOST_BLACK:  # then it is the background
        smooth &= ~black
    if not smooth.any():
        return smooth
    patches, _ = ndimage.label(ndimage.grey_opening(smooth, _LEAST_SIDE))
    for number, (rows, columns) in enumerate(ndimage.find_objects(patches), 1):
        own = patches[rows, columns] == number
        if rows.start <= 1 and (own.shape[1] == patches.shape[1] or own.mean() < _LEAST_FILLED):
            patches[patches == number] = 0  # a vitreous with no speckle
    return patches > 0


def in_wiped_box(scan: Scan, depths: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each surface, ``[B-scan, A-scan]``: where it lies in such a box, or on its edge."""
    boxes = _boxes(scan.voxels)
    if boxes.any():
        boxes = ndimage.maximum_filter1d(boxes, 2 * round(_MARGIN_UM / scan.spacing.depth_um) + 1, axis=0)
    return {
        name: np.take_along_axis(boxes, np.rint(depth).astype(int).clip(0, len(boxes) - 1), axis=0)
        for name, depth in depths.items()
    }
