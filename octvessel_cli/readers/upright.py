"""Tell a cube that is upside down in depth.

Light meets the retina at a sharp edge, under a dark vitreous, and fades slowly through choroid and sclera.
So an A-scan has a fading tail beyond its last bright point, and none before its first.
"""

import numpy as np

from octvessel_cli.scan import Spacing

_BSCANS = 16
_COLUMNS = 32
_WIDTH = 5
_BIN_UM = 12.0
_TAIL_UM = (24.0, 120.0)
_LEVELS = (0.28, 0.42)
"""What counts as bright, as a share of an A-scan's range. Every level must give the same answer."""
_MIN_CONTRAST = 3.0
_MIN_SEEN = 0.15
_MIN_RETINA_UM = 180.0
_MARGIN = 0.03
_CLEAR = 0.4


def is_upside_down(voxels: np.ndarray, spacing: Spacing) -> bool:
    """True only on clear evidence: noise, a blank cube and a doubtful one are all left alone."""
    return uprightness(voxels, spacing) < -_CLEAR


def uprightness(voxels: np.ndarray, spacing: Spacing) -> float:
    """From -1, every sampled A-scan upside down, to 1; 0 where there is no retina or the signs disagree."""
    profiles, bin_um = _profiles(voxels, spacing)
    near = max(round(_TAIL_UM[0] / bin_um), 1)
    far = max(round(_TAIL_UM[1] / bin_um), near + 1)
    if profiles.shape[1] < 2 * far + 3:
        return 0.0
    enough = _MIN_SEEN * len(profiles)
    noise = np.median(np.abs(np.diff(profiles, axis=1)), axis=1)
    profiles = (profiles[:, :-2] + profiles[:, 1:-1] + profiles[:, 2:]) / 3
    floor, peak = np.percentile(profiles, (20, 99), axis=1)
    seen = peak - floor > _MIN_CONTRAST * noise
    profiles = (profiles[seen] - floor[seen, None]) / (peak - floor)[seen, None]

    votes = []
    for level in _LEVELS:
        top, above = _edge(profiles, level, near, far)
        bottom, below = _edge(profiles[:, ::-1], level, near, far)
        # Where only the RPE is bright, a dim inner retina would pass for a tail.
        whole_retina = (profiles.shape[1] - top - bottom) * bin_um >= _MIN_RETINA_UM
        lead = (below - above)[whole_retina & (np.minimum(top, bottom) >= far)]
        if len(lead) < enough:
            return 0.0
        votes.append(float(np.mean(lead > _MARGIN) - np.mean(lead < -_MARGIN)))
    return min(votes, key=abs) if min(votes) * max(votes) > 0 else 0.0


def _profiles(voxels: np.ndarray, spacing: Spacing) -> tuple[np.ndarray, float]:
    """A few hundred A-scans from all over the cube, each averaged with its neighbours and binned in depth."""
    bscans, depth, ascans = voxels.shape
    width = min(_WIDTH, ascans)
    rows = np.unique(np.linspace(0, bscans - 1, _BSCANS).round().astype(int))
    starts = np.unique(np.linspace(0, ascans - width, _COLUMNS).round().astype(int))
    size = min(max(round(_BIN_UM / spacing.depth_um), 1), depth)
    bins = depth // size
    columns = (starts[:, None] + np.arange(width)).ravel()
    sample = np.stack([voxels[row, : bins * size][:, columns] for row in rows]).astype(np.float32)
    binned = sample.reshape(len(rows), bins, size, len(starts), width).mean(axis=2).mean(axis=-1)
    return binned.transpose(0, 2, 1).reshape(-1, bins), size * spacing.depth_um


def _edge(profiles: np.ndarray, level: float, near: int, far: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each profile first passes `level`, and its mean from `near` to `far` bins before that."""
    first = (profiles > level).argmax(axis=1)
    window = np.maximum(first[:, None] - np.arange(near, far + 1), 0)
    return first, np.take_along_axis(profiles, window, axis=1).mean(axis=1)
