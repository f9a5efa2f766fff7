"""A vessel's width, from profiles across its shadow on the RPE.

The width is that at half the shadow's depth. Each side has its own background and its own floor, so neither
uneven light nor the lighter stripe down a wide vessel's middle moves an edge. Blur leaves a half-depth edge
in place until a vessel is about as thin as the raster's step, so that step is taken out of each width.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy.interpolation import fill_from_nearest
from octvessel_cli.compiled import kernel
from octvessel_cli.measures.graph import STEP_UM

_ACROSS_UM = 8.0
_REACH = 32  # samples to either side
_ALONG_UM = 180.0  # profiles are averaged this far each way
_FORK_UM = 60.0  # this near to a branch point, a profile cuts two vessels
_BESIDE_UM = (32.0, 104.0)  # where the background is read, beyond the mask's edge
_TAPERING = 0.8
_CLEARANCE = 3  # samples kept clear of another vessel
_LEAST_SIGNIFICANCE = 3.0
_THINNEST_UM = 20.0  # given to a shadow that is no wider than the raster's step


@dataclass(frozen=True, eq=False)
class Widths:
    """A vessel's widths, with a value for each point of its centre line."""

    shadow_um: np.ndarray
    """NaN where no shadow stands out from the noise."""
    mask_um: np.ndarray
    contrast: np.ndarray
    """The shadow's depth in grey levels, over about 150 µm of the vessel."""
    tapering: np.ndarray
    """True where the mask is narrower than it is nearby, as in the rounded end of a vessel."""


class Profiler:
    """Measures centre lines on one en-face image, which is NaN where it shows nothing."""

    def __init__(self, shadows: np.ndarray, mask: np.ndarray, pixel_um: tuple[float, float]) -> None:
        missing = np.isnan(shadows)
        filled = fill_from_nearest(shadows, missing)
        self._spline = ndimage.spline_filter(filled, output=np.float32, mode="nearest")
        self._spline[missing] = np.nan
        self._mask = mask.astype(np.float32)
        self._pixel_um = np.array(pixel_um, float)
        self.noise = _noise(shadows, mask, pixel_um)

    def __call__(self, line_um: np.ndarray, free_ends: np.ndarray) -> Widths:
        profiles, edges = _profiles(self._spline, self._mask, line_um, self._pixel_um)
        clear = round(_FORK_UM / STEP_UM)
        first, stop = clear * (not free_ends[0]), len(line_um) - clear * (not free_ends[1])
        if stop <= first:
            first, stop = len(line_um) // 2, len(line_um) // 2 + 1
        shadow_um, mask_um, contrast = _widths(profiles, edges, first, stop, self.noise)
        return Widths(shadow_um, mask_um, contrast, edges.sum(axis=1) < _TAPERING * mask_um)


def without_blur(widths_um: np.ndarray, line_um: np.ndarray, pixel_um: np.ndarray) -> np.ndarray:
    """Take out the raster's step across the vessel. Half-depth widths add about as their cubes do."""
    heading = np.arctan2(*np.gradient(line_um, axis=0).T)
    step_um = np.hypot(pixel_um[0] * np.cos(heading), pixel_um[1] * np.sin(heading))
    return np.maximum(np.cbrt(widths_um**3 - step_um**3), np.minimum(widths_um, _THINNEST_UM))


def _noise(image: np.ndarray, mask: np.ndarray, pixel_um: tuple[float, float]) -> float:
    """The noise of one profile's samples, from A-scans about 60 µm apart between the vessels."""
    lag = min(max(round(60 / pixel_um[1]), 1), image.shape[1] - 1)
    steps = np.abs(image[:, lag:] - image[:, :-lag])[~(mask[:, lag:] | mask[:, :-lag])]
    steps = steps[np.isfinite(steps)]
    return 1.05 * float(np.median(steps)) if steps.size else 0.0


@kernel
def _spline_weights(t: float) -> tuple[float, float, float, float]:
    u = 1 - t
    return u**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - u * u * (1 - u / 2), t**3 / 6


@kernel
def _sample(spline: np.ndarray, mask: np.ndarray, y: float, x: float) -> tuple[float, float]:
    """The image by its cubic spline, which adds no blur, and the mask linearly. NaN outside."""
    rows, columns = mask.shape
    if not (0 <= y < rows - 1 and 0 <= x < columns - 1):
        return np.nan, 0.0
    r, c = int(y), int(x)
    down, across, value = _spline_weights(y - r), _spline_weights(x - c), 0.0
    for i in range(4):
        row = min(max(r + i - 1, 0), rows - 1)
        for j in range(4):
            value += down[i] * across[j] * spline[row, min(max(c + j - 1, 0), columns - 1)]
    upper = mask[r, c] + (x - c) * (mask[r, c + 1] - mask[r, c])
    lower = mask[r + 1, c] + (x - c) * (mask[r + 1, c + 1] - mask[r + 1, c])
    return value, upper + (y - r) * (lower - upper)


@kernel
def _profiles(
    spline: np.ndarray, mask: np.ndarray, line: np.ndarray, pixel_um: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """``[point, side, sample]`` outwards, NaN from the next vessel on; and the mask's edge on each side."""
    profiles = np.full((len(line), 2, _REACH), np.nan, np.float32)
    edges = np.zeros((len(line), 2))
    for i in range(len(line)):
        before, after = max(i - 1, 0), min(i + 1, len(line) - 1)
        dy, dx = line[after, 0] - line[before, 0], line[after, 1] - line[before, 1]
        for side in range(2):
            step = (1 - 2 * side) * _ACROSS_UM / max(np.hypot(dy, dx), 1e-6)
            left = False
            for k in range(_REACH):
                y, x = line[i, 0] + (k + 0.5) * step * dx, line[i, 1] - (k + 0.5) * step * dy
                profiles[i, side, k], inside = _sample(spline, mask, y / pixel_um[0], x / pixel_um[1])
                if not left:
                    edges[i, side] += inside * _ACROSS_UM
                    left = inside < 0.2
                elif inside > 0.5:
                    profiles[i, side, max(k - _CLEARANCE, 0) :] = np.nan
                    break
                elif k * _ACROSS_UM > edges[i, side] + 1.5 * _BESIDE_UM[1]:
                    break
    return profiles, edges


@kernel
def _mean_profile(profiles: np.ndarray, first: int, stop: int, out: np.ndarray) -> None:
    for side in range(2):
        for k in range(_REACH):
            total, count = 0.0, 0
            for i in range(first, stop):
                if not np.isnan(profiles[i, side, k]):
                    total, count = total + profiles[i, side, k], count + 1
            out[side, k] = total / count if 3 * count > stop - first else np.nan


@kernel
def _background(profile: np.ndarray, edge_um: float) -> float:
    total, count = 0.0, 0
    for k in range(int((edge_um + _BESIDE_UM[0]) / _ACROSS_UM), int((edge_um + _BESIDE_UM[1]) / _ACROSS_UM)):
        if k < _REACH and not np.isnan(profile[k]):
            total, count = total + profile[k], count + 1
    return total / count if count else np.nan


@kernel
def _shadow(profile: np.ndarray, edge_um: float) -> tuple[float, float]:
    """The width at half depth, NaN if an edge is missing, and the depth."""
    left, right = _background(profile[0], edge_um), _background(profile[1], edge_um)
    width = depth = 0.0
    for side, background in enumerate(
        (right if np.isnan(left) else left, left if np.isnan(right) else right)
    ):
        half, k = profile[side], 0
        for inner in range(min(int(edge_um / _ACROSS_UM), _REACH)):
            k = inner if half[inner] < half[k] else k
        floor = min(half[k], profile[1 - side, 0])
        level = (floor + background) / 2
        depth += (background - floor) / 2
        while k + 1 < _REACH and half[k + 1] < level:
            k += 1
        if k + 1 < _REACH and half[k] < level <= half[k + 1] and k * _ACROSS_UM < edge_um + _BESIDE_UM[0]:
            width += (k + 0.5 + (level - half[k]) / (half[k + 1] - half[k])) * _ACROSS_UM
        else:
            width = np.nan
    return width, depth


@kernel
def _widths(
    profiles: np.ndarray, edges: np.ndarray, first: int, stop: int, noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, reach = len(profiles), round(_ALONG_UM / STEP_UM)
    shadow_um, mask_um, contrast = np.empty(count), np.empty(count), np.empty(count)
    mean = np.empty((2, _REACH), np.float32)
    _mean_profile(profiles, first, stop, mean)
    overall, depth = _shadow(mean, edges[first:stop].mean())
    if not depth > _LEAST_SIGNIFICANCE * noise / np.sqrt(stop - first):
        overall = np.nan
    for i in range(count):
        low = max(min(i - reach, stop - 2 * reach - 1), first)
        high = min(low + 2 * reach + 1, stop)
        edge_um = edges[low:high].mean()
        _mean_profile(profiles, low, high, mean)
        width, depth = _shadow(mean, edge_um)
        clear = depth > _LEAST_SIGNIFICANCE * noise / np.sqrt(high - low)
        faint = overall if depth > 0 else np.nan
        shadow_um[i], mask_um[i] = width if clear and not np.isnan(width) else faint, 2 * edge_um
        _mean_profile(profiles, max(i - 2, 0), min(i + 3, count), mean)
        contrast[i] = _shadow(mean, edge_um)[1]
    return shadow_um, mask_um, contrast
