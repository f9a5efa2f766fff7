"""Whether a picture shows vessels' shadows: not noise, and not the bright vessels of an angiogram."""

import numpy as np
from scipy import fft, ndimage

from octvessel_cli.vessels.features import GRID_UM, grid_shape, resample

_ACROSS_UM, _ALONG_UM = 45.0, 150.0
_DIRECTIONS = np.pi * np.arange(12) / 12
_STRONG = 3.5
_CLEARLY_BRIGHT = -0.008
_MARGIN = 16
_LEAST_SPAN_UM, _LEAST_SHARE = 1200.0, 0.005


def shadow_excess(image: np.ndarray, spacing_um: tuple[float, float]) -> float:
    """The share of `image` that lies on strong dark lines, less that on equally strong bright ones.

    Noise of any grain has as many of one as of the other. Each direction is measured against its own spread,
    so that stripes along the B-scans count for nothing.
    """
    image = resample(image.astype(np.float32), grid_shape(image.shape, spacing_um))
    if np.ptp(image) <= 1e-5 * np.abs(image).max():
        return 0.0
    padded = np.pad(image - image.mean(), _MARGIN, mode="reflect")
    spectrum = fft.rfft2(padded)
    down = 2 * np.pi * fft.fftfreq(padded.shape[0], GRID_UM)[:, None]
    right = 2 * np.pi * fft.rfftfreq(padded.shape[1], GRID_UM)
    dark, bright = np.zeros((2, *image.shape), bool)
    for angle in _DIRECTIONS:
        across = _ACROSS_UM * (right * np.cos(angle) + down * np.sin(angle))
        along = _ALONG_UM * (down * np.cos(angle) - right * np.sin(angle))
        ridge = fft.irfft2(spectrum * across**2 * np.exp(-(across**2 + along**2) / 2), padded.shape)
        ridge = ridge[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        bar = _STRONG * (1.48 * np.median(np.abs(ridge)) + 0.1 * ridge.std())
        dark |= ridge < -bar
        bright |= ridge > bar
    return float(dark.mean() - bright.mean())


def holds_vessels(mask: np.ndarray, spacing_um: tuple[float, float]) -> bool:
    """Whether enough of `mask` lies in long pieces. What is drawn in noise is short."""
    pieces, _ = ndimage.label(mask, np.ones((3, 3)))
    spans_um = [
        np.hypot((down.stop - down.start) * spacing_um[0], (right.stop - right.start) * spacing_um[1])
        for down, right in ndimage.find_objects(pieces)
    ]
    least_um = min(_LEAST_SPAN_UM, np.max(np.multiply(mask.shape, spacing_um)) / 2)
    return bool((np.array([0, *spans_um]) >= least_um)[pieces].mean() >= _LEAST_SHARE)


def has_bright_vessels(image: np.ndarray, spacing_um: tuple[float, float]) -> bool:
    return shadow_excess(image, spacing_um) < _CLEARLY_BRIGHT
