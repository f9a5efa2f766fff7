"""Chosen A-scans resampled in depth, so that the rest of the cube is never read."""

import numpy as np

from octvessel_cli.compiled import in_slices, kernel


def read_profiles(
    voxels: np.ndarray, chosen: np.ndarray, first: np.ndarray, step: np.ndarray | float, count: int
) -> np.ndarray:
    """The mean grey level in `count` adjoining bins down each chosen A-scan.

    Parameters
    ----------
    chosen, first, step
        ``[B-scan, A-scan]``: which to read, the depth of the first bin's middle, and the bins' height, in
        voxels.

    Returns
    -------
    float32 ``[chosen A-scan, bin]``, NaN where a bin is not wholly inside the window.
    """
    rows, columns = (np.ascontiguousarray(index) for index in np.nonzero(chosen))
    starts, steps = (np.broadcast_to(each, chosen.shape)[chosen].astype(np.float64) for each in (first, step))
    out = np.empty((len(rows), count), np.float32)
    in_slices(lambda at: _read(voxels, rows[at], columns[at], starts[at], steps[at], out[at]), len(rows))
    return out


@kernel
def _read(
    voxels: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    first: np.ndarray,
    step: np.ndarray,
    out: np.ndarray,
) -> None:
    depth = voxels.shape[1]
    for k in range(len(rows)):
        ascan = voxels[rows[k], :, columns[k]]
        top = first[k] + 0.5 - step[k] / 2  # counted from the window's upper edge
        voxel, passed, before = int(min(max(top, 0), depth - 1)), 0, np.nan
        for level in range(out.shape[1] + 1):
            edge, integral = top + level * step[k], np.nan
            if 0 <= edge < depth:
                while voxel + 1 <= edge:
                    passed += ascan[voxel]
                    voxel += 1
                integral = passed + (edge - voxel) * ascan[voxel]
            if level:
                out[k, level - 1] = (integral - before) / step[k]
            before = integral
