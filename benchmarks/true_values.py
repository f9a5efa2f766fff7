"""What a simulated scan's volume, thicknesses and calibres truly are, and which given values are off."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from octvessel_cli.analysis import Result
from octvessel_cli.lab.simulation.cubes import Simulated
from octvessel_cli.measures.definitions import MEASURES, with_quadrants
from octvessel_cli.measures.measure import measure
from octvessel_cli.measures.regions import Retina, Sheet
from octvessel_cli.measures.segments import find_segments
from octvessel_cli.measures.vessel_tree import Points, ring_of
from octvessel_cli.scan import Eye

KINDS = {
    "volume": ("onh_volume_mm3",),
    "thickness": ("rnfl_thickness_um", "retina_thickness_um"),
    "calibre": ("calibre_um",),
}
KIND_OF = {
    each.key: kind for kind, keys in KINDS.items() for each in with_quadrants(tuple(map(MEASURES.get, keys)))
}
_ROOM = 10_000  # voxels above and below, so that no true surface leaves the window


def is_right(key: str, value: float, truth: float | None) -> bool:
    if truth is None:
        return False
    return (
        abs(value - truth) <= {"volume": 0.03 * truth, "thickness": 15, "calibre": 0.15 * truth}[KIND_OF[key]]
    )


def true_values(truth: Simulated, result: Result) -> dict[str, float | None]:
    """The measures of the true surfaces and the true mask, with no blink and no window, about the found disc.

    A calibre is that of the mask's widths, over every vessel of the true tree.
    """
    surfaces = truth.surfaces
    lowered = {name: depth + _ROOM for name, depth in surfaces.by_name().items()}
    retina = replace(
        result.retina,
        surfaces=replace(surfaces, **lowered, bm_plane=surfaces.bm_plane + _ROOM),
        blank=np.zeros_like(result.blank),
        spacing=truth.scan.spacing,
        depth=3 * _ROOM,
    )
    values = measure(retina, truth.mask, np.zeros(truth.mask.shape, np.float32)).values
    return {key: values[key] for key in KIND_OF} | _calibres(_points(truth.mask, retina), retina)


def about_true_disc(truth: Simulated, result: Result) -> dict[str, float | None]:
    """The true volume and thicknesses, with the circle about the true opening."""
    if result.disc:
        result = replace(result, disc=replace(result.disc, centre=ndimage.center_of_mass(truth.opening)))
    return {key: value for key, value in true_values(truth, result).items() if KIND_OF[key] != "calibre"}


def true_calibres(truth: Simulated, result: Result) -> dict[str, float | None]:
    """The calibres of just the vessels found. Each point takes the nearest true vessel's width."""
    retina = result.retina
    true, found = _points(truth.mask, retina), _points(result.vessels.mask, retina)
    widths_um = true.widths_um[KDTree(true.positions_um).query(found.positions_um)[1]]
    return _calibres(replace(found, widths_um=widths_um), retina)


def _points(mask: np.ndarray, retina: Retina) -> Points:
    """With no shadows, so that each width is the mask's."""
    blank = np.zeros(mask.shape, np.float32)
    return Points.of(find_segments(mask, blank, retina.pixel_um, mirrored=retina.eye is Eye.LEFT), retina)


def _calibres(points: Points, retina: Retina) -> dict[str, float | None]:
    sheet, ring = Sheet(retina), ring_of(retina)
    sheet.put("calibre_um", lambda part: points.calibre_um(ring.holds(points.places, part)))
    return {key: None if isinstance(value, str) else value for key, value in sheet.values.items()}
