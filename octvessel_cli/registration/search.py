"""Where a scan may lie on another chart: correlation by FFT, at every scale and rotation."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from octvessel_cli.registration.charts import Chart, pixel_grid, sampled, transformed

MOST_ROTATION_DEGREES = 21.0

_PIXEL_UM = 100.0
_MOST_PIXELS = 80
_DETAIL_UM = (50.0, 250.0)
# Half a step moves the edge of a 6 mm scan by under a pixel.
_ANGLES = np.radians(np.arange(-MOST_ROTATION_DEGREES, MOST_ROTATION_DEGREES + 1, 3))
_SCALE_STEP = 1.045
_FFT_STEP = 16


@dataclass(frozen=True, eq=False)
class Candidate:
    score: float
    placement: np.ndarray
    """``[3, 3]``, from the scan's chart to the source of the other one."""


class Search:
    """The spectra of a photo or a scan, to look for a scan and its mirror images in."""

    def __init__(
        self, overviews: list[tuple[Chart, float]], scan_shape: tuple[int, ...], pixel_um: float
    ) -> None:
        """`overviews` holds charts, each with the factor by which its scale may be off."""
        self._pixel_um = max(_PIXEL_UM, max(scan_shape) * pixel_um / _MOST_PIXELS)
        self._reach = math.ceil(0.6 * max(scan_shape) * pixel_um / self._pixel_um)
        self._levels = []
        for chart, doubt in overviews:
            steps = round(math.log(doubt, _SCALE_STEP))
            for zoom in _SCALE_STEP ** np.arange(-steps, steps + 1):
                coarse = chart.coarser(self._pixel_um / chart.pixel_um * zoom)
                detail = coarse.detail(*np.multiply(_DETAIL_UM, zoom))
                # With this much padding, the scan's centre may lie anywhere on the other chart.
                side = max(max(detail.shape) + self._reach, 2 * self._reach + 1)
                side = fft.next_fast_len(_FFT_STEP * math.ceil(side / _FFT_STEP), real=True)
                self._levels.append((coarse, side, fft.rfft2(np.stack([detail, detail**2]), (side, side))))

    def candidates(self, scan: Chart) -> list[Candidate]:
        """The best place at each scale, and the best of them first."""
        coarse = scan.coarser(self._pixel_um / scan.pixel_um)
        middle = (np.array(coarse.seen.shape[::-1]) - 1) / 2
        from_scan = np.linalg.inv(coarse.to_source) @ scan.to_source
        turns = [_turn(angle, middle) for angle in _ANGLES]
        offsets = pixel_grid((2 * self._reach + 1,) * 2) - self._reach
        detail = coarse.detail(*_DETAIL_UM)
        turned = [sampled(detail, transformed(np.linalg.inv(turn), offsets)) for turn in turns]
        templates = np.stack([*turned, sampled(coarse.seen, offsets + middle)])

        spectra: dict[int, np.ndarray] = {}
        found = []
        for chart, side, (values, squares) in self._levels:
            if side not in spectra:
                spectra[side] = fft.rfft2(templates, (side, side)).conj()
            scores = fft.irfft2(spectra[side][:-1] * values, (side, side))
            energy = fft.irfft2(spectra[side][-1] * squares, (side, side))
            # Not divided by the scan's own energy there too, so that a sliver of overlap counts for little.
            scores /= np.sqrt(energy.clip(0) + 0.1 * energy.max() + 1e-9)
            angle, y, x = np.unravel_index(scores.argmax(), scores.shape)
            lowest = (np.array(chart.seen.shape[::-1]) - side) // 2
            shift = np.eye(3)
            shift[:2, 2] = (np.array([x, y]) + self._reach - lowest) % side + lowest
            found.append(
                Candidate(float(scores[angle, y, x]), chart.to_source @ shift @ turns[angle] @ from_scan)
            )
        return sorted(found, key=lambda candidate: -candidate.score)


def _turn(angle: float, middle: np.ndarray) -> np.ndarray:
    """A rotation about `middle`, which it takes to the origin."""
    matrix = np.eye(3)
    matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    matrix[:2, 2] = -matrix[:2, :2] @ middle
    return matrix
