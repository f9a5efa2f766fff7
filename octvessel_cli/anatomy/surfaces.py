"""From a scan to its six surfaces, its disc and its fovea."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy import projections
from octvessel_cli.anatomy.disc import Outline, find_disc, locate_nerve_head
from octvessel_cli.anatomy.estimate import SurfaceEstimate, estimate_surfaces
from octvessel_cli.anatomy.flatten import fit_plane
from octvessel_cli.anatomy.fold import folded
from octvessel_cli.anatomy.fovea import find_fovea, find_region, is_cut_off
from octvessel_cli.anatomy.interpolation import fill_from_nearest
from octvessel_cli.anatomy.layer_network import LayerNetwork
from octvessel_cli.anatomy.model import Anatomy, Region, Surfaces
from octvessel_cli.anatomy.wiped import in_wiped_box
from octvessel_cli.anatomy.zero_fill import cut_by_fill
from octvessel_cli.scan import Scan

_BEYOND_EDGE_UM = np.arange(0, 100, 30)
_LEAST_MIDDLE_SHARE = 0.75
_TAPER_UM = 400.0
_DEEP_CUP_SHARE = 0.85  # of the window. A cup that leaves it returns no light either, and is no shadow


def _into_opening(height: np.ndarray, outline: Outline) -> np.ndarray:
    """Hu's radial interpolation: from each ray's height at the opening's edge to their mean at its centre."""
    polar = outline.polar
    edge = polar.sample(height, outline.radii_um[:, None] + _BEYOND_EDGE_UM).mean(axis=1)
    if np.isnan(edge).all():
        return height
    mean = np.nanmean(edge)
    edge = ndimage.uniform_filter1d(np.nan_to_num(edge, nan=mean), 5, mode="wrap")
    share = polar.grid[0] / np.maximum(polar.spread(outline.radii_um), 1)
    return np.where(share < 1, mean + share * (polar.spread(edge) - mean), height)


def _only_what_shows(
    estimate: SurfaceEstimate, fold: np.ndarray, wiped: dict[str, np.ndarray]
) -> SurfaceEstimate:
    """The estimate with nothing seen in a fold, a shadow or a wiped box. Over a fold, `ilm` is cut off."""
    return replace(
        estimate,
        depths=estimate.depths | {"ilm": np.where(fold, -0.5, estimate.depths["ilm"])},
        seen={name: seen & ~(fold | estimate.shadow | wiped[name]) for name, seen in estimate.seen.items()},
    )


def _whole_ilm(estimate: SurfaceEstimate, plane: np.ndarray, depth: int) -> np.ndarray:
    """The ILM everywhere. Where unseen it keeps its height above the plane, or stays out of the window."""
    found, seen = estimate.depths["ilm"], estimate.seen["ilm"]
    filled = plane - fill_from_nearest(plane - found, ~seen)
    shown = ~estimate.blank[:, None]
    filled = np.where(shown & (found < 0.01 * depth), np.minimum(filled, found), filled)
    filled = np.where(shown & (found > 0.99 * depth), np.maximum(filled, found), filled)
    return np.where(seen, found, filled)


def _taper(outline: Outline | None) -> np.ndarray | float:
    """How much is left of the layers beneath the nerve fibres: 0 at the canal, and 1 away from it."""
    if not outline:
        return 1.0
    return np.clip((outline.polar.grid[0] - outline.polar.spread(outline.radii_um)) / _TAPER_UM, 0, 1)


def _above_middle_layers(estimate: SurfaceEstimate, taper: np.ndarray | float) -> np.ndarray:
    """`rnfl`, held above the layers down to `opl`, which may be as bright."""
    rnfl, opl, seen = estimate.depths["rnfl"], estimate.depths["opl"], estimate.seen["opl"]
    least = _LEAST_MIDDLE_SHARE * np.median((opl - rnfl)[seen]) if seen.any() else 0
    return np.minimum(rnfl, opl - least * taper)


def _complete(
    estimate: SurfaceEstimate,
    plane: np.ndarray,
    ilm: np.ndarray,
    outside: np.ndarray,
    outline: Outline | None,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The four inner surfaces, filled in by height, and where each was seen `outside` the opening."""
    depths, seen, floor = {}, {}, np.maximum(plane, ilm)
    taper = _taper(outline)
    for name in ("ez", "opl", "ipl", "rnfl"):
        seen[name] = estimate.seen[name] & outside
        found = _above_middle_layers(estimate, taper) if name == "rnfl" else estimate.depths[name]
        height = fill_from_nearest(plane - found, ~seen[name])
        depths[name] = floor = np.clip(
            plane - (_into_opening(height, outline) if outline else height), ilm, floor
        )
    # Where the layers taper, their slope blurs the edge without hiding it.
    seen["rnfl"] &= ~estimate.faint | np.less(taper, 1)
    return depths, seen


def find_anatomy(scan: Scan, network: LayerNetwork) -> Anatomy:
    """Find the six surfaces, ordered and complete, and the disc and the fovea if the scan shows them."""
    spacing, depth = scan.spacing, scan.voxels.shape[1]
    estimate = estimate_surfaces(scan, network)
    fold, wiped = folded(scan, estimate), in_wiped_box(scan, estimate.depths)
    estimate = _only_what_shows(estimate, fold, wiped)
    nerve_head = locate_nerve_head(estimate, spacing)
    plane, bm_seen, shifts = fit_plane(estimate, nerve_head, spacing, depth)
    ilm = np.where(wiped["ilm"], estimate.depths["ilm"], _whole_ilm(estimate, plane, depth))  # in the box
    disc = outline = None
    if nerve_head.any():
        projection = (projections.nco_aimed(scan, plane) - estimate.dark) / max(
            estimate.bright - estimate.dark, 1
        )
        disc, outline = find_disc(
            nerve_head, estimate.opening, projection, (plane - ilm) * spacing.depth_um, spacing
        )
    outside = ~disc.opening if disc else np.ones(plane.shape, bool)
    depths, seen = _complete(estimate, plane, ilm, outside, outline)
    depths |= {"ilm": ilm, "bm": np.maximum(plane, ilm)}
    shadow = estimate.shadow & (ilm < _DEEP_CUP_SHARE * depth)
    in_fill = cut_by_fill(scan, estimate.depths["ilm"]) | wiped["ilm"] | shadow
    seen |= {"ilm": estimate.seen["ilm"] & ~in_fill, "bm": bm_seen & outside}
    surfaces = Surfaces(
        **{name: surface.astype(np.float32) for name, surface in depths.items()},
        bm_plane=plane.astype(np.float32),
        fitted={name: ~where for name, where in seen.items()},
        shifts=shifts.astype(np.float32),
        in_fill=in_fill,
    )
    fovea = find_fovea(surfaces, disc, spacing)
    if fovea and (in_fill | estimate.shadow)[round(fovea[0]), round(fovea[1])]:
        fovea = None
    region = find_region(disc, fovea, scan.enface_shape, spacing)
    if disc and region is Region.MACULA and is_cut_off(disc, scan.enface_shape, spacing):
        disc = None
    return Anatomy(surfaces, disc, estimate.blank, estimate.dark, estimate.bright, fovea, region, fold)
