"""The nerve head's volume and height, the thicknesses around it, and the opening and the cup."""

import numpy as np
from scipy import ndimage

from octvessel_cli.measures.definitions import ANATOMY
from octvessel_cli.measures.opening_edge import measure_edge
from octvessel_cli.measures.profile import CIRCLE_RADIUS_UM, measure_clock_hours
from octvessel_cli.measures.regions import LEAST_COVERAGE, NO_DISC, Annulus, Retina, Sheet, Value, circles
from octvessel_cli.measures.signs import RAGGED_MM2, ragged, unknown_thickness

FIELD_UM = 6000.0
_PEAK_MM2 = 0.05
_LEAST_OPENING_SEEN = 0.85


class Circle:
    """Points along the circle that thicknesses are measured on."""

    def __init__(self, retina: Retina) -> None:
        self.retina = retina
        self._points_um = circles(retina, np.array([CIRCLE_RADIUS_UM]))
        self.places = retina.locate(self._points_um)

    def sample(self, image: np.ndarray) -> np.ndarray:
        pixels = (self._points_um / self.retina.pixel_um).T
        return ndimage.map_coordinates(image, pixels, order=0, mode="nearest")


def measure_nerve_head(sheet: Sheet) -> None:
    retina = sheet.retina
    if retina.disc is None:
        sheet.refuse(NO_DISC, *(measure.key for measure in ANATOMY))
        return
    sheet.values.update(_volume(retina) | _areas(retina), peak_elevation_um=_peak(retina))

    circle = Annulus("circle", retina, CIRCLE_RADIUS_UM, CIRCLE_RADIUS_UM)
    line, surfaces = Circle(retina), retina.surfaces

    def thickness(key: str, bottom: np.ndarray) -> None:
        along_um = line.sample(bottom - surfaces.ilm) * retina.spacing.depth_um
        sheet.put(key, lambda part: along_um[line.places.part(part)].mean(), circle)

    thickness("rnfl_thickness_um", surfaces.rnfl)
    thickness("retina_thickness_um", surfaces.bm)
    sheet.put("circle_coverage", circle.coverage)
    measure_clock_hours(sheet)
    measure_edge(sheet)


def _share_in_field(count: int, step_um: float, centre_um: float) -> np.ndarray:
    """How much of each pixel lies in the 6 mm about the centre, moved if need be to stay in the scan."""
    start = np.clip(centre_um + step_um / 2 - FIELD_UM / 2, 0, max(count * step_um - FIELD_UM, 0))
    return np.diff(np.clip(np.arange(count + 1) * step_um, start, start + FIELD_UM)) / step_um


def field_shares(retina: Retina) -> np.ndarray:
    """``[B-scan, A-scan]``: how much of each pixel the volume takes in."""
    return np.outer(*map(_share_in_field, retina.seen.shape, retina.pixel_um, retina.centre_um))


def off_centre_um(retina: Retina) -> float:
    """From the disc to the middle of the volume's field, which follows the disc as far as the scan allows."""
    shares = field_shares(retina)
    return float(np.hypot(*(retina.centre_um - np.multiply(ndimage.center_of_mass(shares), retina.pixel_um))))


def field_volume(retina: Retina) -> tuple[float, float]:
    """The volume in mm³, seen or not, and the area that it is of."""
    areas_mm2 = field_shares(retina) * retina.pixel_mm2
    return float((areas_mm2 * retina.thickness_um).sum() / 1000), float(areas_mm2.sum())


def _volume(retina: Retina) -> dict[str, Value]:
    assert retina.disc is not None
    shares = field_shares(retina)
    volume, area = field_volume(retina)
    seen = np.average(retina.seen, weights=shares)
    outside = shares * ~retina.disc.opening
    return {
        "onh_volume_mm3": volume if seen >= LEAST_COVERAGE else f"Only {seen:.0%} of the field is seen.",
        "onh_volume_area_mm2": area,
        "bm_fitted_share": outside[retina.surfaces.fitted["bm"]].sum() / max(outside.sum(), 1),
    }


def _peak(retina: Retina) -> Value:
    """The peak elevation, of an area and not of a point, which a speck on the surface would decide."""
    near = np.flatnonzero(retina.pixels.distance_um < 2 * retina.radius_um)
    heights = retina.thickness_um.ravel()[near]
    top = np.argsort(heights)[-max(round(_PEAK_MM2 / retina.pixel_mm2), 1) :]
    if not near.size or unknown_thickness(retina).ravel()[near[top]].mean() > 0.5:
        return "The top of the nerve head lies outside the window, or is hidden."
    if ragged(retina).ravel()[near].sum() * retina.pixel_mm2 > RAGGED_MM2:
        return "The top of the nerve head is ragged, as under blood."
    return float(heights[top[0]])


def _areas(retina: Retina) -> dict[str, Value]:
    assert retina.disc is not None
    keys = ("opening_area_mm2", "cup_area_mm2", "cup_ratio")
    opening, cup = np.pi * (retina.radius_um / 1000) ** 2, retina.disc.cup.sum() * retina.pixel_mm2
    shown = (retina.disc.opening & ~retina.hidden).sum() * retina.pixel_mm2
    if shown < _LEAST_OPENING_SEEN * opening:
        return dict.fromkeys(keys, "Part of the opening lies outside the scan, or is hidden.")
    if retina.disc.estimated:
        return dict.fromkeys(keys, "The opening's edge is hidden, so its size is unknown.") | {keys[1]: cup}
    return dict(zip(keys, (opening, cup, min(cup / opening, 1)), strict=True))
