"""The plane of Bruch's membrane, to which the retina is flattened."""

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy.estimate import SurfaceEstimate
from octvessel_cli.anatomy.interpolation import blend_in, fill_from_nearest, thin_plate
from octvessel_cli.scan import Spacing

_STIFFNESS_MM2 = 0.02
_BLEND_UM = 90.0
_OUTLIER_UM = 70.0
_LEAST_ROW_SHARE = 0.12
_BOTTOM_SHARE = 0.96


def _from_layers_above(
    estimate: SurfaceEstimate, usable: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """`bm` and where it is known. Where it has left the window, it follows a layer that has not."""
    bm, known = estimate.depths["bm"], estimate.seen["bm"] & usable
    bottom = _BOTTOM_SHARE * depth
    gone = ndimage.binary_dilation(bm > bottom, iterations=3) & usable
    for name in ("ez", "opl", "ilm"):
        above, seen = estimate.depths[name], estimate.seen[name]
        add = gone & seen & ~known
        if add.any() and (known & seen).any():
            followed = above + fill_from_nearest(bm - above, ~(known & seen))
            if name == "ilm":
                add &= followed > bottom  # or it would climb a swollen dome, back into the window
            bm, known = np.where(add, followed, bm), known | add
    return bm, known


def _row_lines(residual: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each B-scan's own offset and tilt in `residual`. One that shows too little takes its neighbours'."""
    count, columns = known.shape
    along = np.linspace(-1, 1, columns)
    rows = np.flatnonzero(known.mean(axis=1) > _LEAST_ROW_SHARE)
    if not len(rows):
        return np.zeros(count), np.zeros(known.shape)
    # The ends count most: they are farthest from a nerve head that bends the membrane.
    weight = known[rows] * (0.15 + along**2)
    weight /= weight.sum(axis=1, keepdims=True)
    middle, mean = weight @ along, (weight * residual[rows]).sum(axis=1)
    lever = along - middle[:, None]
    tilt = (weight * lever * residual[rows]).sum(axis=1) / ((weight * lever**2).sum(axis=1) + 0.02)
    offset, tilt = (np.interp(np.arange(count), rows, values) for values in (mean - tilt * middle, tilt))
    return offset, tilt[:, None] * along


def fit_plane(
    estimate: SurfaceEstimate, nerve_head: np.ndarray, spacing: Spacing, depth: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit the plane of `bm`. Returns it in voxels, where `bm` was seen, and each B-scan's shift.

    A thin-plate spline that ignores `nerve_head` carries it across. The eye's movement is fitted along with
    it, since aligning B-scans to each other follows a swollen dome and so bends the membrane beneath.

    References
    ----------
    Hu et al., MICCAI 2010;13(3):33. https://doi.org/10.1007/978-3-642-15711-0_5
    """
    bm, known = _from_layers_above(estimate, ~nerve_head, depth)
    if not known.any():
        return bm, known, estimate.shifts
    aligned = bm - estimate.shifts[:, None]
    columns = np.flatnonzero(known.any(axis=0))
    profile = np.nanmedian(np.where(known, aligned, np.nan)[:, columns], axis=0)
    smooth = np.broadcast_to(np.interp(np.arange(bm.shape[1]), columns, profile), bm.shape)
    for stiffness in (20 * _STIFFNESS_MM2, _STIFFNESS_MM2):
        offset, tilt = _row_lines(aligned - smooth, known)
        movement = offset[:, None] + tilt
        smooth = thin_plate(aligned - movement, known, spacing.enface_um, stiffness)
        if stiffness > _STIFFNESS_MM2:
            known = known & ~_stray(
                np.abs(aligned - movement - smooth) * spacing.depth_um > _OUTLIER_UM, known
            )
    reach = _BLEND_UM / spacing.bscan_um, _BLEND_UM / spacing.ascan_um
    plane = blend_in(aligned - movement, known, smooth, reach) + movement + estimate.shifts[:, None]
    return plane, known & estimate.seen["bm"], estimate.shifts + offset


def _stray(far: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The small islands of `known` that lie mostly `far` from the spline, and so are not the RPE."""
    islands, count = ndimage.label(known)
    sizes = np.bincount(islands.ravel(), minlength=count + 1)
    share = np.bincount(islands.ravel(), far.ravel(), count + 1) / np.maximum(sizes, 1)
    return ((share > 0.5) & (sizes < 0.05 * known.size))[islands]
