"""Finding the anatomy of a raster of vertical B-scans, which readers rearrange into horizontal ones.

The eye moves in depth between the B-scans as they were taken, so only those show whole layers.
"""

from dataclasses import replace

import numpy as np

from octvessel_cli.anatomy.layer_network import LayerNetwork
from octvessel_cli.anatomy.model import Anatomy, Surfaces
from octvessel_cli.anatomy.surfaces import find_anatomy
from octvessel_cli.scan import Scan, Spacing


def anatomy_as_scanned(scan: Scan, network: LayerNetwork) -> Anatomy:
    """`find_anatomy` on the B-scans as the device took them. The answer is on the scan's own grid."""
    spacing = scan.spacing
    if not spacing.scanned_vertically or _moves_between_rows(scan.voxels):
        return find_anatomy(scan, network)
    taken = Scan(scan.voxels.T, Spacing(spacing.ascan_um, spacing.depth_um, spacing.bscan_um))
    return _transposed(find_anatomy(taken, network))


def _moves_between_rows(voxels: np.ndarray) -> bool:
    """Whether rows differ more than columns, though they lie closer. Then they are the device's B-scans."""
    count = min(voxels.shape[::2])  # as many A-scans in each mean, so that both have the same speckle

    def roughness(cube: np.ndarray) -> float:
        means = cube[..., np.linspace(0, cube.shape[2] - 1, count).astype(int)].mean(axis=2)
        return float(np.abs(np.diff(means, 2, axis=0)).mean())

    return count > 2 and roughness(voxels) > 1.05 * roughness(voxels.T)


def _transposed(anatomy: Anatomy) -> Anatomy:
    found, disc, rows = anatomy.surfaces, anatomy.disc, anatomy.surfaces.ilm.shape[1]
    assert found.in_fill is not None
    surfaces = Surfaces(
        **{name: surface.T.copy() for name, surface in found.by_name().items()},
        bm_plane=found.bm_plane.T.copy(),
        fitted={name: where.T.copy() for name, where in found.fitted.items()},
        shifts=np.zeros(rows, np.float32),
        in_fill=np.ascontiguousarray(found.in_fill.T | anatomy.blank),  # a blink is now a band of columns
    )
    if disc:
        disc = replace(disc, opening=disc.opening.T.copy(), cup=disc.cup.T.copy(), centre=disc.centre[::-1])
    fovea = anatomy.fovea and anatomy.fovea[::-1]
    fold = None if anatomy.fold is None else anatomy.fold.T.copy()
    return replace(anatomy, surfaces=surfaces, disc=disc, blank=np.zeros(rows, bool), fovea=fovea, fold=fold)
