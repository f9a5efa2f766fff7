"""Numbers that tell how good a scan and its analysis are. `quality` puts limits on them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy.interpolation import fill_from_nearest
from octvessel_cli.anatomy.model import TOP_UM, EnFace
from octvessel_cli.measures.regions import Retina
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.maps import VesselMap

_SAMPLES = 2500
_SLAB_UM = 50.0
_RIM_UM = 200.0
_LEAST_LAYERS_SEEN = 0.02
_LEAST_ROOM = 0.1  # the share of A-scans with room in the window above and below the retina
_LONGEST_JUMP_UM = 450.0
_JUMP_UM, _RUN_UM, _CUP_UM, _WIDEST_ROWS_UM = 60.0, 300.0, 150.0, 70.0
RAGGED_MM2 = 0.15
"""More than a cleft or a tuft of glia makes."""


def _sample(retina: Retina) -> tuple[np.ndarray, np.ndarray]:
    """Some A-scans that are seen, from all over the scan but the disc."""
    where = np.flatnonzero(retina.seen & ~retina.disc.opening if retina.disc else retina.seen)
    return np.divmod(where[:: len(where) // _SAMPLES | 1], retina.seen.shape[1])


def _slab(scan: Scan, rows: np.ndarray, columns: np.ndarray, top: np.ndarray) -> np.ndarray:
    """The mean over 50 µm downwards from `top`; NaN where that leaves the window."""
    count, depth = max(round(_SLAB_UM / scan.spacing.depth_um), 1), scan.voxels.shape[1]
    depths = np.rint(top).astype(int)[:, None] + np.arange(count)
    means = scan.voxels[rows[:, None], depths.clip(0, depth - 1), columns[:, None]].mean(axis=1)
    return np.where((depths[:, 0] >= 0) & (depths[:, -1] < depth), means, np.nan)


def _median(values: np.ndarray) -> float:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if values.size else 0.0


def signal(scan: Scan, retina: Retina, enface: EnFace) -> float:
    """How far the retina stands above the vitreous, in units of the en-face grain."""
    rows, columns = _sample(retina)
    vitreous = _slab(scan, rows, columns, retina.surfaces.ilm[rows, columns] - 90 / scan.spacing.depth_um)
    beside = np.minimum(columns + max(round(30 / scan.spacing.ascan_um), 1), retina.seen.shape[1] - 1)
    grain = 1.05 * _median(np.abs(enface.rpe[rows, columns] - enface.rpe[rows, beside]))
    return _median(enface.total[rows, columns] - vitreous) / max(grain, 0.2)


def evenness(scan: Scan, retina: Retina, enface: EnFace) -> float:
    """The signal in the dimmest tenth of the scan, as a share of that in its brighter parts.

    Swelling dims the RPE and not the surface, and thin nerve fibres the reverse, so the brighter one counts.
    """
    rows, columns = _sample(retina)
    ilm, step = retina.surfaces.ilm[rows, columns], scan.spacing.depth_um
    vitreous = _median(_slab(scan, rows, columns, ilm - 90 / step))
    brightness = np.fmax(_slab(scan, rows, columns, ilm + 10 / step), enface.rpe[rows, columns]) - vitreous
    dim, bright = np.percentile(brightness, (10, 75))
    return float(dim / max(bright, 1))


def uprightness(scan: Scan, retina: Retina, enface: EnFace) -> float:
    """The choroid's brightness less the vitreous', as a share of the retina's. Negative upside down."""
    rows, columns = _sample(retina)
    step, surfaces = scan.spacing.depth_um, retina.surfaces
    above = _slab(scan, rows, columns, surfaces.ilm[rows, columns] - 80 / step)
    below = _slab(scan, rows, columns, surfaces.bm[rows, columns] + 30 / step)
    if np.isfinite(below - above).mean() < _LEAST_ROOM:
        return 0.0
    contrast = _median(enface.total[rows, columns] - np.minimum(above, below))
    return _median(below - above) / max(contrast, 1)


def outer_thickness_um(retina: Retina) -> float:
    """The retina's thickness where it is thinner, which swelling changes least."""
    thickness = retina.thickness_um[_sample(retina)]
    return float(np.percentile(thickness, 25)) if thickness.size else 0.0


class Layers(NamedTuple):
    """The thicknesses that tell the depth scale. Each is a median."""

    outer_um: float
    """From `opl` to `bm`."""
    unswollen_outer_um: float
    """The same in the thinnest quarter of the retina, since swelling and fluid thicken the outer layers."""
    middle_um: float
    """From `rnfl` to `opl`."""


def layers(retina: Retina) -> Layers | None:
    """None if too little of them is seen."""
    surfaces, step = retina.surfaces, retina.spacing.depth_um
    seen = retina.seen & ~surfaces.fitted["opl"] & ~surfaces.fitted["bm"]
    if seen.mean() < _LEAST_LAYERS_SEEN:
        return None
    outer, middle = (surfaces.bm - surfaces.opl)[seen], (surfaces.opl - surfaces.rnfl)[seen]
    thin = retina.thickness_um[seen] <= np.percentile(retina.thickness_um[seen], 25)
    return Layers(*(float(np.median(each)) * step for each in (outer, outer[thin], middle)))


def unknown_thickness(retina: Retina) -> np.ndarray:
    """Where the thickness is guessed: what is not seen, and an `ilm` that is fitted at the window's top."""
    surfaces = retina.surfaces
    return ~retina.seen | (surfaces.fitted["ilm"] & (surfaces.ilm * retina.spacing.depth_um < TOP_UM))


def possible_error_um(retina: Retina) -> np.ndarray:
    """How far a guessed thickness could be off, if the slope beside it went on.

    That is much under a dome's cut-off top, and little where a flat retina leaves a corner of the window.
    """
    unknown = unknown_thickness(retina)
    if not unknown.any() or unknown.all():
        return np.zeros(unknown.shape)
    clear = ndimage.distance_transform_edt(~unknown, retina.pixel_um) > _RIM_UM
    smooth = ndimage.gaussian_filter(retina.thickness_um, _RIM_UM / 2 / np.array(retina.pixel_um))
    slope = fill_from_nearest(np.hypot(*np.gradient(smooth, *retina.pixel_um)), ~clear)
    error = slope * ndimage.distance_transform_edt(unknown, retina.pixel_um)
    return np.where(retina.blank[:, None], error / 2, error)  # a blink is bridged from both sides


def ragged(retina: Retina) -> np.ndarray:
    """Where `ilm` jumps from one B-scan to the next, as it does on blood. A cup's wall does not count."""
    step_um, height_um = retina.spacing.bscan_um, retina.thickness_um
    if step_um > _WIDEST_ROWS_UM:
        return np.zeros(height_um.shape, bool)
    usual_um = ndimage.median_filter(height_um, round(_RUN_UM / step_um) | 1, mode="nearest", axes=0)
    return (np.abs(height_um - usual_um) > _JUMP_UM) & (height_um > _CUP_UM) & ~retina.surfaces.fitted["ilm"]


def doubt(vessels: VesselMap) -> float:
    """The Dice that the mask would lose against the truth, if the model's probabilities were right."""
    probability, mask = vessels.probability, vessels.mask
    return float(1 - 2 * probability[mask].sum() / max(probability.sum() + mask.sum(), 1))


def saccades(retina: Retina, enface: EnFace) -> np.ndarray:
    """The B-scans that lie shifted sideways against the one before.

    Such a pair matches best when shifted, and unlike the pairs around it. A slanting vessel shifts them all.
    """
    step_um, columns = retina.spacing.ascan_um, retina.seen.shape[1]
    size = columns + round(_LONGEST_JUMP_UM / step_um) + 1
    spectra = np.fft.rfft(
        [_detail(image, retina) for image in (enface.rpe, enface.inner, enface.total)], size
    )
    match = np.fft.irfft((spectra[:, 1:] * spectra[:, :-1].conj()).mean(axis=0), size)
    shift_um = np.abs(np.fft.fftfreq(size, 1 / size)) * step_um
    match, shift_um = match[:, shift_um <= _LONGEST_JUMP_UM], shift_um[shift_um <= _LONGEST_JUMP_UM]
    still = shift_um <= 1.2 * max(*retina.spacing.enface_um, 30)
    if still.all():
        return np.empty(0, int)
    unusual = match - ndimage.median_filter(match, (7, 1), mode="mirror")
    better = match[:, ~still].max(axis=1) - match[:, still].max(axis=1)
    odd = unusual[:, ~still].max(axis=1) - unusual[:, still].mean(axis=1)
    chance = 1 / np.sqrt(columns * min(step_um / 30, 1))  # of a correlation between unrelated B-scans
    shown = ~retina.blank[1:] & ~retina.blank[:-1]
    return np.flatnonzero(shown & (better > 2 * chance) & (odd > 6 * chance)) + 1


def _detail(image: np.ndarray, retina: Retina) -> np.ndarray:
    """What is the size of a vessel along each B-scan, with extremes cut off and each row of length 1."""
    step_um = retina.spacing.ascan_um
    lines = ndimage.uniform_filter1d(image, max(round(60 / step_um), 1), axis=1)
    lines = (lines - ndimage.uniform_filter1d(lines, max(round(390 / step_um), 3), axis=1)) * retina.seen
    limit = 3.7 * _median(np.abs(lines[_sample(retina)]))
    lines = lines.clip(-limit, limit)
    return lines / np.maximum(np.linalg.norm(lines, axis=1, keepdims=True), 1e-6)
