"""Tell a cube that is upside down in depth.

Light meets the retina at a sharp edge, under a dark vitreous, and fades slowly through choroid and sclera.
So an A-scan has a fading tail beyond its last bright point, and none before its first. Likewise the choroid
lies beyond the RPE, and nothing before the nerve fibres. Where these two signs settle nothing, as in a
phantom with no choroid, the RPE is the band that does not follow a dome or a pit.
"""

from dataclasses import dataclass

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
CLEAR = 0.4
_DARK = 0.2
_EVEN_FLOOR = 0.1
_MIN_BAND = 0.15
_BAND_EDGE = 0.8
_BAND_FLANK_BINS = 2
"""Smoothing spreads a band this far, which must not count as its tail."""
_MOSTLY = 0.7
_SMOOTH_UM = 10.0
_BENT_UM = 15.0


def is_upside_down(voxels: np.ndarray, spacing: Spacing) -> bool:
    """Whether a cube is clearly upside down. Noise, a blank cube and a doubtful one are not."""
    return uprightness(voxels, spacing) < -CLEAR


def uprightness(voxels: np.ndarray, spacing: Spacing) -> float:
    """Score a cube from -1, upside down, to 1. It is 0 where there is no retina or the signs disagree."""
    sample, bin_um = _profiles(voxels, spacing)
    profiles = sample.reshape(-1, sample.shape[2])
    if profiles.shape[1] * bin_um < 2 * _TAIL_UM[1] + _MIN_RETINA_UM:
        return 0.0
    noise = np.median(np.abs(np.diff(profiles, axis=1)), axis=1)
    profiles = (profiles[:, :-2] + profiles[:, 1:-1] + profiles[:, 2:]) / 3
    floor, peak = np.percentile(profiles, (20, 99), axis=1)
    seen = peak - floor > _MIN_CONTRAST * noise
    profiles = (profiles - floor[:, None]) * (seen / np.maximum(peak - floor, 1e-6))[:, None]

    fades = [_tail_vote(*_ends(profiles, (level, level), bin_um)) for level in _LEVELS]
    fade = min(fades, key=abs) if min(fades) * max(fades) > 0 else 0.0
    peaks, banded = _two_bands(profiles)
    top, bottom, whole = _ends(profiles, _BAND_EDGE * peaks, bin_um, _BAND_FLANK_BINS)
    whole &= banded
    bands = _tail_vote(top, bottom, whole)
    tails = fade + bands * (abs(bands) > _MOSTLY)  # in a weak signal, speckle passes for bands
    if abs(tails) > CLEAR:
        return float(np.clip(tails, -1, 1))
    return _shape_vote(top, bottom, whole.reshape(sample.shape[:2]))


@dataclass(frozen=True, eq=False)
class _End:
    """Where each profile turns bright, coming from the top or from the bottom of the window."""

    distance_um: np.ndarray
    tail: np.ndarray
    """The brightness just before that."""


def _ends(
    profiles: np.ndarray, levels: np.ndarray | tuple[float, float], bin_um: float, flank: int = 0
) -> tuple[_End, _End, np.ndarray]:
    """Both ends, at these levels, and which profiles have a whole retina and room for a tail at either."""
    top, bottom = _end(profiles, levels[0], bin_um, flank), _end(profiles[:, ::-1], levels[1], bin_um, flank)
    # Where only the RPE is bright, a dim inner retina would pass for a tail.
    thick = profiles.shape[1] * bin_um - top.distance_um - bottom.distance_um >= _MIN_RETINA_UM
    return top, bottom, thick & (np.minimum(top.distance_um, bottom.distance_um) >= _TAIL_UM[1])


def _end(profiles: np.ndarray, level: np.ndarray | float, bin_um: float, flank: int) -> _End:
    near = max(round(_TAIL_UM[0] / bin_um), 1) + flank
    far = max(round(_TAIL_UM[1] / bin_um), near + 1)
    first = (profiles > np.reshape(level, (-1, 1))).argmax(axis=1)
    window = np.maximum(first[:, None] - np.arange(near, far + 1), 0)
    tail = np.take_along_axis(profiles, window, axis=1).mean(axis=1)
    # A vitreous that is merely less black than the window's other end is no tail.
    background = np.clip(np.median(profiles[:, :far]), 0, _DARK)
    return _End(first * bin_um, tail - background)


def _two_bands(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The brightness of each profile's upper and lower main band, and whether it has two."""
    rows, brightest = np.arange(len(profiles)), profiles.argmax(axis=1)
    offsets = np.arange(profiles.shape[1]) - brightest[:, None]
    downwards = np.minimum.accumulate(np.where(offsets >= 0, profiles, np.inf), axis=1)
    upwards = np.minimum.accumulate(np.where(offsets <= 0, profiles, np.inf)[:, ::-1], axis=1)[:, ::-1]
    rise = profiles - np.minimum(downwards, upwards)
    second = rise.argmax(axis=1)
    return profiles[rows, np.sort([brightest, second], axis=0)], rise[rows, second] > _MIN_BAND


def _tail_vote(top: _End, bottom: _End, usable: np.ndarray) -> float:
    if usable.mean() < _MIN_SEEN:
        return 0.0
    lead = (bottom.tail - top.tail)[usable]
    return float(np.mean(lead > _MARGIN) - np.mean(lead < -_MARGIN))


def _shape_vote(top: _End, bottom: _End, usable: np.ndarray) -> float:
    """1 or -1 if one band is a smooth curve in every B-scan, and the other has a dome or a pit."""
    if usable.mean() < _MOSTLY:
        return 0.0
    distances_um = np.stack([top.distance_um, bottom.distance_um], axis=1).reshape(*usable.shape, 2)
    misses = []
    for bscan_um, kept in zip(distances_um, usable, strict=True):
        parabola = np.vander(np.flatnonzero(kept), 3)
        misses.append(bscan_um[kept] - parabola @ np.linalg.lstsq(parabola, bscan_um[kept], rcond=None)[0])
    miss_um = np.concatenate(misses)
    top_um, bottom_um = miss_um.std(axis=0)
    smooth_um, bent_um = sorted((top_um, bottom_um))
    # An edge that noise throws about changes as much between neighbours as over all.
    jitter_um = np.diff(miss_um, axis=0).std(axis=0).max()
    clear = smooth_um < _SMOOTH_UM and bent_um > max(_BENT_UM, 2 * smooth_um, jitter_um)
    return float(np.sign(top_um - bottom_um)) if clear else 0.0


def _profiles(voxels: np.ndarray, spacing: Spacing) -> tuple[np.ndarray, float]:
    """Sample A-scans from all over the cube, averaged and binned, as ``[B-scan, A-scan, depth]``."""
    bscans, depth, ascans = voxels.shape
    width = min(_WIDTH, ascans)
    rows = np.unique(np.linspace(0, bscans - 1, _BSCANS).round().astype(int))
    starts = np.unique(np.linspace(0, ascans - width, _COLUMNS).round().astype(int))
    size = min(max(round(_BIN_UM / spacing.depth_um), 1), depth)
    bins = depth // size
    columns = (starts[:, None] + np.arange(width)).ravel()
    sample = np.stack([voxels[row, : bins * size][:, columns] for row in rows]).astype(np.float32)
    binned = sample.reshape(len(rows), bins, size, len(starts), width).mean(axis=2).mean(axis=-1)
    return _without_gaps(binned).transpose(0, 2, 1), size * spacing.depth_um


def _without_gaps(binned: np.ndarray) -> np.ndarray:
    """Where there is no data, put the background. Black beyond the RPE would pass for the vitreous."""
    if binned.all() or not binned.any():
        return binned
    floor, usual, peak = np.percentile(binned[binned > 0], (10, 30, 99))
    # With no even floor above it, black is the background itself.
    return np.maximum(binned, floor) if usual - floor < _EVEN_FLOOR * (peak - floor) else binned
