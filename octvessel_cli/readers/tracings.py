"""Tracings as people save them: any colours on any plain ground, enlarged by any factor."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from octvessel_cli.errors import InputError
from octvessel_cli.readers.pictures import FORMATS, read_pixels

_LEAST_BACKGROUND = 0.6
_FAINTEST_INK = 0.1
_ASPECT_TOLERANCE = 0.01
_MOST_LABELS = 8
_MOSTLY = 0.9
_LEAST_CLEAR = 0.25


def read_tracing(path: Path, shape: tuple[int, int], spacing_um: tuple[float, float]) -> np.ndarray:
    """The bool mask at `shape`: the pixels that are at least half covered.

    The file may have the proportions of the pixel grid, or those of the field on the retina.
    """
    exact = FORMATS.get(path.suffix.lower()) != "JPEG"  # whose noise would pass for labels
    ink = _ink(path, exact)
    _check_size(path, ink.shape, shape, spacing_um)
    # A stroke's edge lies at half of its own strength, whatever its colour and however it was smoothed.
    reach = 2 * int(np.ceil(np.max(np.divide(ink.shape, shape)))) + 3
    drawn = (ink > _FAINTEST_INK * ink.max()) & (ink >= ndimage.maximum_filter(ink, reach) / 2)
    if exact:
        drawn |= _faint_labels(ink, 2 * reach + 1)
    down, across = map(_overlaps, drawn.shape, shape)
    mask = down @ drawn.astype(np.float32) @ across.T > 0.499
    if not mask.any():
        raise InputError(f"{path} is empty: nothing in it covers half a pixel of the scan.")
    return mask


def _faint_labels(ink: np.ndarray, reach: int) -> np.ndarray:
    """Faint levels that also lie clear of stronger ink, as no halo does: a 1 beside a soft brush's 255."""
    inked = ink > ink.min()
    faint = inked & (ink <= _FAINTEST_INK * ink.max())
    if inked.mean() > 1 - _LEAST_BACKGROUND or not faint.any():
        return np.zeros_like(faint)
    clear = ink >= ndimage.maximum_filter(ink, reach) / 2
    level = np.unique(ink[faint], return_inverse=True)[1]
    faint[faint] = (np.bincount(level, clear[faint]) > _LEAST_CLEAR * np.bincount(level))[level]
    # The same level may lie in a stroke's halo too, but there it is cut off from what is clear.
    return ndimage.binary_propagation(faint & clear, np.ones((3, 3)), faint)


def _overlaps(old: int, new: int) -> np.ndarray:
    """``[new, old]``: the share of each new pixel that each old one covers."""
    edges = np.arange(old + 1) * new / old - np.arange(new)[:, None]
    return np.diff(edges.clip(0, 1)).astype(np.float32)


def _ink(path: Path, exact: bool) -> np.ndarray:
    """How far each pixel is from the background."""
    pixels, opacity = read_pixels(path)
    if opacity is not None and (opacity == 0).mean() >= _LEAST_BACKGROUND:
        return opacity.astype(np.float32)
    if exact and (opacity is None or opacity.all()):
        labels = _labels(pixels)
        if labels is not None:
            return labels.astype(np.float32)
    brightest, darkest = pixels.max(axis=2).astype(np.float32), pixels.min(axis=2).astype(np.float32)
    shown = 1.0 if opacity is None else opacity / np.float32(255)
    ground = np.median(pixels[::3, ::3], axis=(0, 1)).astype(np.float32)  # such as a colour map's for 0
    off_ground = np.abs(pixels - ground).max(axis=2)
    for ink in (brightest * shown, (brightest.max() - darkest) * shown, off_ground * shown):
        if (ink <= _FAINTEST_INK / 2 * ink.max()).mean() >= _LEAST_BACKGROUND:
            return ink
    raise InputError(
        f"{path} has no plain background, so what is traced is unclear. Save the tracing alone, "
        "without the scan beneath it, on black or on a transparent background."
    )


def _labels(pixels: np.ndarray) -> np.ndarray | None:
    """All that is not background, in a picture of a few flat colours. There, 1 counts as much as 255."""
    left = np.ones(pixels.shape[:2], bool)
    colours: list[np.ndarray] = []
    while left.any():
        if len(colours) == _MOST_LABELS:
            return None
        same = (pixels == pixels[np.unravel_index(left.argmax(), left.shape)]).all(axis=2)
        colours.append(same)
        left &= ~same
    ground = max(colours, key=np.count_nonzero)
    if ground.mean() < _LEAST_BACKGROUND:
        return None
    # A colour that only ever borders stronger ones is the smoothed edge of their strokes.
    strength = np.abs(
        pixels.astype(np.float32) - pixels[np.unravel_index(ground.argmax(), ground.shape)]
    ).max(axis=2)
    faint = strength < ndimage.maximum_filter(strength, 3) / 2
    edges = [same for same in colours if same is not ground and faint[same].mean() > _MOSTLY]
    return ~np.any([ground, *edges], axis=0)


def _check_size(
    path: Path, found: tuple[int, ...], shape: tuple[int, int], spacing_um: tuple[float, float]
) -> None:
    sizes = f"{path} has {found[1]} × {found[0]} pixels, and its scan {shape[1]} × {shape[0]}"
    aspects = (shape[0] / shape[1], shape[0] * spacing_um[0] / (shape[1] * spacing_um[1]))
    if all(abs(found[0] - found[1] * aspect) > max(1, _ASPECT_TOLERANCE * found[0]) for aspect in aspects):
        raise InputError(f"{sizes}: the proportions differ. Save it with no cropping, border or turning.")
    if found[0] < shape[0] and found[1] < shape[1]:
        raise InputError(f"{sizes}. Save it at the scan's size, or larger.")
