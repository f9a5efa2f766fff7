"""Tell a cube that is upside down in depth.

Light meets the retina at a sharp edge, under a dark vitreous, and fades slowly through the choroid and sclera.
So in an A-scan the signal beyond the first bright point is at the background, and beyond the last it is not.
"""

import numpy as np

from octvessel_cli.scan import Spacing

_BSCANS = 16
_COLUMNS = 32
_BIN_UM = 12.0
_BEYOND_UM = (24.0, 144.0)
_LEVELS = (0.25, 0.4)
_MIN_CONTRAST = 4.0
_MIN_VOTERS = 0.2
_MARGIN = 0.03
_MAJORITY = 0.5


def is_upside_down(voxels: np.ndarray, spacing: Spacing) -> bool:
    """True only on clear evidence: noise, a blank cube and a doubtful one are all left alone."""
    return uprightness(voxels, spacing) < -_MAJORITY


def uprightness(voxels: np.ndarray, spacing: Spacing) -> float:
    """From -1, every sampled A-scan upside down, to 1; 0 where there is no retina to judge by."""
    profiles, bin_um = _profiles(voxels, spacing)
    near, far = (
        max(round(distance / bin_um), least) for distance, least in zip(_BEYOND_UM, (1, 2), strict=True)
    )
    if profiles.shape[1] < 2 * far + 3:
        return 0.0
    noise = np.median(np.abs(np.diff(profiles, axis=1)), axis=1)
    profiles = (profiles[:, :-2] + profiles[:, 1:-1] + profiles[:, 2:]) / 3
    floor, peak = np.percentile(profiles, (20, 99), axis=1)
    seen = peak - floor > _MIN_CONTRAST * noise
    if seen.mean() < _MIN_VOTERS:
        return 0.0
    profiles = (profiles[seen] - floor[seen, None]) / (peak - floor)[seen, None]
    votes = []
    for level in _LEVELS:
        lead = _glow_before(profiles[:, ::-1], level, near, far) - _glow_before(profiles, level, near, far)
        lead = lead[np.isfinite(lead)]
        if len(lead) < _MIN_VOTERS * len(seen):
            return 0.0
        votes.append(float(np.mean(lead > _MARGIN) - np.mean(lead < -_MARGIN)))
    # A dim inner retina looks like a fading tail at a high level, so the levels must agree.
    return min(votes, key=abs) if votes[0] * votes[1] > 0 else 0.0


def _profiles(voxels: np.ndarray, spacing: Spacing) -> tuple[np.ndarray, float]:
    """A few hundred A-scans from all over the cube, each averaged with its neighbours and binned in depth."""
    bscans, depth, ascans = voxels.shape
    width = min(3, ascans)
    rows = np.unique(np.linspace(0, bscans - 1, _BSCANS).round().astype(int))
    starts = np.unique(np.linspace(0, ascans - width, _COLUMNS).round().astype(int))
    size = min(max(round(_BIN_UM / spacing.depth_um), 1), depth)
    bins = depth // size
    columns = (starts[:, None] + np.arange(width)).ravel()
    sample = np.stack([voxels[row, : bins * size][:, columns] for row in rows]).astype(np.float32)
    binned = sample.reshape(len(rows), bins, size, len(starts), width).mean(axis=2).mean(axis=-1)
    return binned.transpose(0, 2, 1).reshape(-1, bins), size * spacing.depth_um


def _glow_before(profiles: np.ndarray, level: float, near: int, far: int) -> np.ndarray:
    """The mean signal from `far` to `near` bins before each profile first passes `level`; NaN out of view."""
    first = (profiles > level).argmax(axis=1)
    window = first[:, None] - np.arange(near, far + 1)
    glow = np.take_along_axis(profiles, np.maximum(window, 0), axis=1).mean(axis=1)
    return np.where(first >= far, glow, np.nan)
