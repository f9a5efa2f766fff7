"""How far the eye moved in depth between B-scans."""

from itertools import pairwise

import numpy as np
from scipy import fft

_STRIPS = 9
_BLANK_SHARE, _FAINT_SHARE = 0.06, 0.3
_LEAST_ALIKE = 0.15


def _blank(spectra: np.ndarray) -> np.ndarray:
    """Which B-scans show nothing, from the coarse spectra of their A-scans. Strong noise is nothing, too."""
    strength = (np.abs(spectra) ** 2).sum(axis=(1, 2))
    alike = (spectra[:, 1:] * spectra[:, :-1].conj()).real.sum(axis=(1, 2))
    usual = np.percentile(strength, 80)
    noise = (strength <= _FAINT_SHARE * usual) & (alike <= _LEAST_ALIKE * strength)
    return noise | (strength <= _BLANK_SHARE * usual)


def bscan_shifts(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each B-scan's depth relative to the others, in pixels of `image`, and whether it is blank.

    Neighbours are correlated strip by strip, and the median strip decides, so a cup or a vessel does not.
    A steady slope across B-scans is taken out too: only a shift's roughness means that the eye moved.
    """
    count, depth, columns = image.shape
    per_strip = max(min(columns // _STRIPS, 5), 1)
    chosen = np.linspace(0, columns - 1, _STRIPS * per_strip).astype(int)
    size = fft.next_fast_len(depth + depth // 2, real=True)
    # Keep what is the size of a layer: speckle is finer, and shading coarser.
    frequency = fft.rfftfreq(size).astype(np.float32)
    passed = np.sqrt(frequency / (frequency + 0.03)) * np.exp(-((frequency / 0.22) ** 2))
    samples = (bscan.T[chosen].clip(0) for bscan in image)
    spectra = [fft.rfft(lines - lines.mean(axis=1, keepdims=True), size) * passed for lines in samples]

    blank = _blank(np.stack([each[:, : size // 12 + 1] for each in spectra]))
    rows = np.flatnonzero(~blank)
    if len(rows) < 2:
        return np.zeros(count), blank
    cross = [
        (spectra[b] * spectra[a].conj()).reshape(_STRIPS, per_strip, -1).sum(1) for a, b in pairwise(rows)
    ]
    match = fft.irfft(np.stack(cross), size)
    peak = match.argmax(axis=2)
    before, at, after = (
        np.take_along_axis(match, (peak[..., None] + k) % size, 2)[..., 0] for k in (-1, 0, 1)
    )
    between = 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-9)
    lags = (peak + size // 2) % size - size // 2 + between
    # A strip with no retina in it is left out.
    lags[at < 0.15 * np.median(at, axis=1, keepdims=True)] = np.nan
    steps = np.ma.median(np.ma.masked_invalid(lags), axis=1).filled(0)
    shifts = np.interp(np.arange(count), rows, np.concatenate([[0], np.cumsum(steps)]))
    return shifts - np.median(shifts), blank
