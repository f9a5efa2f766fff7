"""How an array lies in the eye, by the axes that a NIfTI, NRRD or MetaImage header gives it."""

import math
from dataclasses import dataclass

import numpy as np

from octvessel_cli.readers.layout import Layout

_OUR_AXES = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
"""B-scan, depth and A-scan, in DICOM's patient space: towards inferior, posterior and left."""
_FLIPPED_ORIGIN = 0.75


@dataclass(frozen=True)
class HeaderAxes:
    order: tuple[int, ...]
    """The order that brings the array's axes to B-scan, depth, A-scan."""
    layout: Layout


def axes_from_header(
    shape: tuple[int, int, int], steps: np.ndarray, origin: np.ndarray, *, doubtful: bool = False
) -> HeaderAxes | None:
    """Read the axes that a header gives, or None where it holds only a library's defaults.

    `steps` is ``[array axis, 3]``: one voxel's step along each axis. It and `origin` are in DICOM's patient
    space. A `doubtful` header is followed, but the orientation still counts as assumed.
    """
    lengths = np.linalg.norm(steps, axis=1)
    if not (np.isfinite(steps).all() and lengths.all()):
        return None
    directions = steps / lengths[:, None]
    if np.allclose(directions[::-1], np.diag([-1, -1, 1])) and not origin.any():
        return None  # nibabel's default, which outlasts a conversion to another format
    if np.allclose(directions[::-1], np.eye(3)):
        # ITK's default. Turning a scan to it also moves the origin to the scan's inferior end.
        if not origin[2] < -_FLIPPED_ORIGIN * lengths[0] * (shape[0] - 1):
            return None
        doubtful = True

    cosines = directions @ _OUR_AXES.T
    axes = [int(axis) for axis in np.abs(cosines).argmax(axis=0)]
    if sorted(axes) != [0, 1, 2] or (axes[1] != 1 and np.delete(lengths, axes[1]).min() <= lengths[axes[1]]):
        return None  # depth is sampled most finely, so these are not the eye's axes
    across, depth, along = cosines[axes, range(3)]
    degrees = math.degrees(math.acos(min(abs(across), abs(along), 1)))
    if vertical := axes == [2, 1, 0]:
        axes, across, along = [0, 1, 2], along, across
    layout = Layout(
        order=tuple(range(shape[axes[0]]))[:: -1 if across < 0 else 1],
        origin="the header's axes",
        assumed=doubtful,
        reverse_depth=bool(depth < 0),
        reverse_ascans=bool(along < 0),
        vertical=vertical,
    )
    return HeaderAxes(tuple(axes), layout.rotated_by(degrees))
