"""Where the retina has left the top of the window, and a device shows it mirrored back in."""

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy.estimate import SurfaceEstimate
from octvessel_cli.anatomy.model import TOP_UM
from octvessel_cli.scan import Scan

_GAP_UM = 60.0
_BESIDE_UM = np.arange(8, 40, 8)
_LEAST_MM2 = 0.3  # a narrow cleft's walls are too steep to be sharp
_LEAST_STEP = 0.45
"""Of the sharpest part's. A fold's mirror image fades in from above, so it has a quarter of that."""


def folded(scan: Scan, estimate: SurfaceEstimate) -> np.ndarray:
    """``[B-scan, A-scan]``: where the `ilm` that was found is the mirror image's.

    The line along which `ilm` meets the window's top parts a fold from the rest. A real crater may be
    parted so, too, but its edge is as sharp as the rest.
    """
    ilm, step = estimate.depths["ilm"], scan.spacing.depth_um
    at_top = (ilm * step < TOP_UM) & ~estimate.blank[:, None]
    if not at_top.any():
        return at_top
    parts, count = ndimage.label(ndimage.distance_transform_edt(~at_top, scan.spacing.enface_um) > _GAP_UM)
    if count < 2:
        return np.zeros_like(at_top)

    def grey(offsets_um: np.ndarray) -> np.ndarray:
        depths = np.rint(ilm[:, None] + offsets_um[:, None] / step).astype(int)
        return np.take_along_axis(scan.voxels, depths.clip(0, scan.voxels.shape[1] - 1), axis=1).mean(axis=1)

    shown = parts * ~estimate.blank[:, None]
    sizes = np.bincount(shown.ravel(), minlength=count + 1)
    rises = np.bincount(shown.ravel(), (grey(_BESIDE_UM) - grey(-_BESIDE_UM)).ravel(), count + 1)
    steps = rises / sizes.clip(1)
    wide = sizes * np.prod(scan.spacing.enface_um) * 1e-6 > _LEAST_MM2
    wide[0] = False
    fold = (wide & (steps < _LEAST_STEP * steps[wide].max(initial=0)))[parts]
    if not fold.any():
        return fold
    # The rim at the window's top belongs to it, and so do the specks within.
    whole = ndimage.binary_fill_holes(ndimage.binary_propagation(fold, mask=fold | (parts == 0)))
    return whole & (fold | ~wide[parts])
