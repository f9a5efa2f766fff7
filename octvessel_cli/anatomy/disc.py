"""The neural canal opening and the cup, found together by graph search in polar coordinates.

References
----------
Hu et al., MICCAI 2010;13(3):33. https://doi.org/10.1007/978-3-642-15711-0_5. To its signed edge we add region
terms: the layer network's word on where the RPE ends, and the ILM's dip below the plane of `bm`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy.estimate import SurfaceEstimate
from octvessel_cli.anatomy.model import SWOLLEN_UM, TOP_UM, Disc
from octvessel_cli.anatomy.polar import Polar
from octvessel_cli.graph.cut import optimal_surface
from octvessel_cli.scan import Spacing

_STEP_UM = 20.0
_RADII_UM = np.arange(0, 2600, _STEP_UM)
_USUAL_RADIUS_UM = 850.0
_LEAST_AREA_MM2 = 0.25
_LEAST_CUP_MM2 = 0.015
_LEAST_FIBRES_UM = 35.0
_LEAST_DIP_UM, _LEAST_DIP_MM2 = 30.0, 0.05
_DIMMEST_RPE = 0.3
_SWOLLEN_FIBRES_UM = 280.0
_LEAST_SWELLING_MM2 = 2.0
_LEAST_BASE_UM = 150.0


@dataclass(frozen=True, eq=False)
class Outline:
    """The opening's edge along each ray."""

    polar: Polar
    radii_um: np.ndarray


def _pixel_mm2(spacing: Spacing) -> float:
    return spacing.bscan_um * spacing.ascan_um * 1e-6


def locate_nerve_head(estimate: SurfaceEstimate, spacing: Spacing) -> np.ndarray:
    """A rough ``[B-scan, A-scan]`` mask of the nerve head, where the RPE is missing. Empty with no disc."""
    sigma = 60 / np.array(spacing.enface_um)
    ilm_um, bm_um = (estimate.depths[name] * spacing.depth_um for name in ("ilm", "bm"))
    # A dome whose top is cut off still shows its base, and a blink is bridged. Either, left out, would move
    # the disc aside.
    shown = estimate.seen["ilm"] | ((ilm_um < TOP_UM) & (bm_um > _LEAST_BASE_UM)) | estimate.blank[:, None]
    patches, _ = ndimage.label(ndimage.gaussian_filter(estimate.opening * shown, sigma) > 0.4)
    areas = np.bincount(patches.ravel())[1:] * _pixel_mm2(spacing)
    fibres_um = (estimate.depths["rnfl"] - estimate.depths["ilm"]) * spacing.depth_um
    for index in np.argsort(-areas)[:3]:
        if areas[index] < _LEAST_AREA_MM2:
            break
        patch = ndimage.binary_fill_holes(patches == index + 1)
        # Atrophy in the macula lacks RPE too, but no nerve fibres gather around it, and it has no cup.
        ring = ~patch & (ndimage.distance_transform_edt(~patch, sampling=spacing.enface_um) < 300)
        if ring.any() and (
            np.median(fibres_um[ring]) > _LEAST_FIBRES_UM or _is_cupped(estimate, patch, ring, spacing)
        ):
            return patch
    return _under_swelling(fibres_um * shown, spacing)


def _is_cupped(estimate: SurfaceEstimate, patch: np.ndarray, ring: np.ndarray, spacing: Spacing) -> bool:
    """Whether `ilm` dips below the plane of the RPE in `ring`, with no retina beneath it."""
    bm, ilm = (estimate.depths[name] - estimate.shifts[:, None] for name in ("bm", "ilm"))
    terms = np.stack([*np.indices(patch.shape), np.ones(patch.shape)], axis=-1)
    plane = terms[patch] @ np.linalg.lstsq(terms[ring], bm[ring])[0]
    dip_um, retina_um = (ilm[patch] - plane) * spacing.depth_um, (bm - ilm)[patch] * spacing.depth_um
    sunk = (dip_um > _LEAST_DIP_UM) & (retina_um < _LEAST_DIP_UM)
    return bool(sunk.sum() * _pixel_mm2(spacing) > _LEAST_DIP_MM2)


def _under_swelling(fibres_um: np.ndarray, spacing: Spacing) -> np.ndarray:
    """A disc of the usual size under a wide swelling of the nerve fibres, which may hide the RPE's gap."""
    patches, count = ndimage.label(fibres_um > _SWOLLEN_FIBRES_UM)
    sizes = np.bincount(patches.ravel())[1:]
    if not count or sizes.max() * _pixel_mm2(spacing) < _LEAST_SWELLING_MM2:
        return np.zeros(patches.shape, bool)
    middle = ndimage.center_of_mass(patches == sizes.argmax() + 1)
    return Polar(middle, patches.shape, spacing.enface_um).grid[0] < _USUAL_RADIUS_UM


def _region_costs(inside: np.ndarray) -> np.ndarray:
    """``[ray, radius]``: how much an outline there would put on its wrong side. NaN counts for neither."""
    return np.cumsum(np.nan_to_num(1 - 2 * inside), axis=1)


def _smooth_outline(radii: np.ndarray, knots: int) -> np.ndarray:
    """The nearest periodic cubic B-spline."""
    offsets = (
        np.arange(len(radii))[:, None] * knots / len(radii) - np.arange(knots) + knots / 2
    ) % knots - knots / 2
    basis = (2 - np.abs(offsets)).clip(0) ** 3 - 4 * (1 - np.abs(offsets)).clip(0) ** 3
    return (basis @ np.linalg.lstsq(basis, radii)[0]).clip(0)


def _search(opening_costs: np.ndarray, cup_costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The radii in µm of the opening and of the cup inside it, from costs that are ``[ray, radius]``."""
    rays = len(opening_costs)
    ray = np.arange(rays)
    around = np.column_stack([ray, (ray + 1) % rays])
    pairs = np.concatenate([around, around + rays, np.column_stack([ray + rays, ray])])
    lower, upper = np.repeat([-3, -4, 1], rays), np.repeat([3, 4, len(_RADII_UM)], rays)
    costs = np.rint(100 * np.concatenate([opening_costs, cup_costs])).astype(np.int64)
    radii = _RADII_UM[optimal_surface(costs, pairs, lower, upper)] + _STEP_UM / 2
    return _smooth_outline(radii[:rays], 12), _smooth_outline(radii[rays:], 18)


def _hidden_rays(
    polar: Polar, outline_um: np.ndarray, projection: np.ndarray, thickness_um: np.ndarray
) -> np.ndarray:
    """Where swelling, or the scan's border, hides the RPE just beyond the outline."""
    beyond = outline_um[:, None] + np.arange(40, 200, 30)
    brightness = ndimage.median_filter(
        np.nan_to_num(polar.sample(projection, beyond)).mean(axis=1), 9, mode="wrap"
    )
    swollen = np.nan_to_num(polar.sample(thickness_um, beyond)).mean(axis=1) > SWOLLEN_UM
    return (swollen & (brightness < _DIMMEST_RPE)) | np.isnan(
        polar.sample(projection, outline_um[:, None])[:, 0]
    )


def find_disc(
    nerve_head: np.ndarray,
    opening: np.ndarray,
    projection: np.ndarray,
    thickness_um: np.ndarray,
    spacing: Spacing,
) -> tuple[Disc, Outline]:
    """Outline the opening and the cup.

    Parameters
    ----------
    nerve_head
        From `locate_nerve_head`.
    opening
        The probability of lying within the opening.
    projection
        The NCO-aimed projection, with the vitreous at 0 and the RPE at 1.
    thickness_um
        From `ilm` down to the plane of `bm`.
    """
    dip = nerve_head & (thickness_um < 0)
    has_cup = dip.sum() * _pixel_mm2(spacing) > _LEAST_CUP_MM2
    # Rays must cross each outline once, so they start in the cup if there is one.
    polar = Polar(ndimage.center_of_mass(dip if has_cup else nerve_head), dip.shape, spacing.enface_um)
    rise = np.nan_to_num(ndimage.gaussian_filter1d(polar.sample(projection, _RADII_UM), 2, axis=1, order=1))
    near = ndimage.distance_transform_edt(~nerve_head, sampling=spacing.enface_um) < 250
    opening_costs = _region_costs(polar.sample(opening * near, _RADII_UM)) - 12 * rise
    cup_costs = _region_costs(polar.sample(dip, _RADII_UM)) - 4 * rise * has_cup
    usual = np.abs(_RADII_UM - _USUAL_RADIUS_UM) / _STEP_UM
    outline, cup = _search(opening_costs + 0.01 * usual, cup_costs)

    hidden = _hidden_rays(polar, outline, projection, thickness_um)
    hidden |= opening[nerve_head].mean() < 0.25
    estimated = bool(hidden.mean() > 0.5)
    if hidden.any():
        # An unseen edge continues the seen one; with little seen, it is a circle of the usual size.
        radius = _USUAL_RADIUS_UM if estimated else np.median(outline[~hidden])
        unseen = (
            ndimage.binary_closing(np.tile(hidden, 3), iterations=2)[len(hidden) : -len(hidden)] | estimated
        )
        opening_costs[unseen] = 0.2 * np.abs(_RADII_UM - radius) / _STEP_UM
        outline, cup = _search(opening_costs, cup_costs)

    inside = polar.within(outline)
    disc = Disc(inside, polar.within(cup) & inside & has_cup, *polar.equal_circle(outline), estimated)
    return disc, Outline(polar, outline)
