"""Hu's method: Gabor wavelets on the vessel-aimed projection, templates on the opening's edge, and a k-NN.

Sizes are in pixels of the 30 µm grid, as the paper's are.

References
----------
Hu et al., MICCAI 2010;13(3):33. https://doi.org/10.1007/978-3-642-15711-0_5
"""

import numpy as np
from scipy import fft, ndimage

from octvessel_cli.anatomy import projections
from octvessel_cli.anatomy.model import Surfaces
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.features import GRID_UM
from octvessel_cli.vessels.neighbours import NeighbourMethod

_SIGMAS = (1, 2, 3)
_FREQUENCIES = np.pi / 2 / np.sqrt(2) ** np.array([1, 2, 3])
_ORIENTATIONS = np.pi * np.arange(18) / 18
_REACH = 20
# The paper leaves W and H to "prior knowledge". These cover the edge for as long as it is nearly straight.
_TEMPLATE_W, _TEMPLATE_H = 7.0, 18.0


def gabor(sigma: float, frequency: float, angle: float) -> np.ndarray:
    """The real part of the paper's equation 1, whose wave runs along `angle`."""
    y, x = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1]
    window = (frequency / sigma) ** 2 * np.exp(-((frequency / sigma) ** 2) * (x**2 + y**2) / 2)
    wave = np.cos(frequency * (x * np.cos(angle) + y * np.sin(angle)))
    return (window * (wave - np.exp(-(sigma**2) / 2))).astype(np.float32)


def templates(opening: np.ndarray, angle: float) -> np.ndarray:
    """Equations 3 and 4: two ellipses where a wavelet at `angle` takes the opening's edge for a vessel."""
    pair = np.zeros(opening.shape, bool)
    if not opening.any():
        return pair
    y, x = np.indices(opening.shape) - np.argwhere(opening).mean(axis=0)[:, None, None]
    out, aside = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    on_axis = out[opening & (np.abs(aside) < 1)]
    for radius in (on_axis.max(initial=0), on_axis.min(initial=0)):
        pair |= ((out - radius) / _TEMPLATE_W) ** 2 + (aside / _TEMPLATE_H) ** 2 <= 1
    return pair


def vote(mask: np.ndarray, spacing_um: tuple[float, float]) -> np.ndarray:
    """Each pixel follows the majority of the 90 µm square about it."""
    size = [2 * round(GRID_UM / step) + 1 for step in spacing_um]
    return ndimage.uniform_filter(mask.astype(np.float32), size) > 0.5


class HuMethod(NeighbourMethod):
    @staticmethod
    def project(scan: Scan, surfaces: Surfaces) -> np.ndarray:
        return projections.vessel_aimed(scan, surfaces)

    @staticmethod
    def responses(image: np.ndarray, opening: np.ndarray) -> np.ndarray:
        """Each wavelet's strongest answer to a dark line, over the orientations.

        For each sigma there are three frequencies, and the sum of the two lowest.
        """
        padded = np.pad(image.mean() - image, _REACH, mode="symmetric")
        size = [fft.next_fast_len(n, real=True) for n in padded.shape]
        spectrum = fft.rfft2(padded, size)
        valid = np.s_[..., 2 * _REACH : padded.shape[0], 2 * _REACH : padded.shape[1]]
        strongest = np.full((4 * len(_SIGMAS), *image.shape), -np.inf, np.float32)
        for angle in _ORIENTATIONS:
            family = np.array([[gabor(sigma, k, angle) for k in _FREQUENCIES] for sigma in _SIGMAS])
            found = fft.irfft2(spectrum * fft.rfft2(family, size), size)[valid]
            found = np.concatenate([*found, found[:, 1] + found[:, 2]])
            hidden = templates(opening, angle)
            if not hidden.all():
                found[:, hidden] = found[:, ~hidden].mean(axis=1, keepdims=True)
            np.maximum(strongest, found, out=strongest)
        return strongest

    def mask(
        self, probability: np.ndarray, spacing_um: tuple[float, float], threshold: float | None
    ) -> np.ndarray:
        return vote(super().mask(probability, spacing_um, threshold), spacing_um)
