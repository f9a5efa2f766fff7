"""Which needs of the measures a scan leaves in doubt. Each is judged from what a result folder holds."""

from collections.abc import Callable, Iterator

import numpy as np
from skimage.morphology import convex_hull_image

from octvessel_cli.anatomy.model import SWOLLEN_UM
from octvessel_cli.measures import signs
from octvessel_cli.measures.definitions import QUADRANTS, WHOLE, Need
from octvessel_cli.measures.model import Doubt, Finding, Quality, Status
from octvessel_cli.measures.nerve_head import Circle, field_shares
from octvessel_cli.measures.regions import SPARSEST_UM, Annulus, Places, Retina
from octvessel_cli.scan import NoteCode, Provenance

_THINNEST_OUTER_UM, _THIN_MIDDLE_UM, _THICK_MIDDLE_UM = 90.0, 85.0, 100.0
_THICKEST_OUTER_UM = {"disc": 160.0, "macula": 170.0, "fovea": 190.0}
_SEVERE_DOME_UM, _SWOLLEN_OUTER_UM = (1150.0, 1500.0), 12.0
"""Such a dome thickens the outer retina out to the scan's corners. A higher one suggests the scale."""
_THICKEST_RETINA_UM = 580.0
_FOVEAL_FIELD_MM2, _WIDE_FIELD_MM2 = 20.0, 30.0
_VOLUME_ERROR = 0.02
_MEAN_ERROR_UM = 20.0
_MOST_LOST = 0.45
_NEAR_RADII, _MOST_LOST_NEAR = 1.3, 0.25
_MOST_UNBRIDGED = 0.1  # beyond where `bm` is seen, its spline has nothing to hold it
_THICKEST_FIBRES_UM = 450.0
_WEAK_FITTED = 0.1
_MOST_DARK = 1 / 3
_FINDING_CODES = {Need.WHOLE_VOLUME: "missing_bscans", Need.DEPTH_SCALE: "doubtful_scale"}


def find_doubts(retina: Retina, provenance: Provenance, quality: Quality) -> Iterator[Doubt]:
    """All but the photo's, the most far-reaching first."""
    if any(note.code is NoteCode.MISSING_BSCANS for note in provenance.notes):
        yield Doubt(Need.WHOLE_VOLUME, "B-scans are missing, so nothing is measured. Export the whole scan.")
    yield from anatomy_doubts(retina)
    if retina.is_sparse:
        yield Doubt(
            Need.DENSE_RASTER,
            f"The B-scans or A-scans lie {max(retina.spacing.enface_um):.3g} µm apart, and vessels are "
            f"measured only up to {SPARSEST_UM:.0f} µm. Scan with a denser raster.",
        )
    if any(finding.code == "other_eye" for finding in quality.findings):
        yield Doubt(Need.SIDE, "The anatomy is that of the other eye.", ("nasal", "temporal"))
    if any(finding.code == "weak_signal" for finding in quality.findings):
        yield Doubt(Need.SIGNAL, "The signal is too weak to trust the vessels' shadows.")
        yield from _weak_bounds(retina) if retina.disc else ()


def anatomy_doubts(retina: Retina) -> Iterator[Doubt]:
    yield from _depth_scale(retina)
    if retina.disc:
        possible_um = signs.possible_error_um(retina)
        yield from _field(retina, possible_um)
        yield from _bounds(retina)
        yield from _centre(retina)
        yield from _circle(Circle(retina), possible_um)
        yield from _light(retina, retina.disc.opening)


def with_findings(quality: Quality, doubts: tuple[Doubt, ...]) -> Quality:
    """The quality, with a finding for each doubt that is about the scan as a whole."""
    known = {finding.code for finding in quality.findings}
    found = [
        Finding(code, Status.REVIEW, doubt.reason)
        for doubt in doubts
        if (code := _FINDING_CODES.get(doubt.need)) and code not in known
    ]
    return Quality((*found, *quality.findings))


def _depth_scale(retina: Retina) -> Iterator[Doubt]:
    """A wrong scale stretches every layer. Disease of the outer retina alone is no reason for doubt."""
    if wrong := _odd_layers(retina) or _odd_retina(retina):
        yield Doubt(
            Need.DEPTH_SCALE, f"The depth scale is in doubt: {wrong}. Check the scan's depth (--size-mm)."
        )


def _odd_layers(retina: Retina) -> str | None:
    if not (layers := signs.layers(retina)):
        return None
    narrow = retina.seen.size * retina.pixel_mm2 < _FOVEAL_FIELD_MM2
    thickest = _THICKEST_OUTER_UM["disc" if retina.disc else "fovea" if narrow else "macula"]
    if _SEVERE_DOME_UM[0] < np.percentile(retina.thickness_um, 90) < _SEVERE_DOME_UM[1]:
        thickest += _SWOLLEN_OUTER_UM
    thin = layers.outer_um < _THINNEST_OUTER_UM and layers.middle_um < _THIN_MIDDLE_UM
    thick = layers.unswollen_outer_um > thickest and layers.middle_um > _THICK_MIDDLE_UM
    words = f"the outer retina measures {layers.outer_um:.0f} µm, and 95 to 145 µm is usual"
    return words if thin or thick else None


def _odd_retina(retina: Retina) -> str | None:
    """A scale that is far off misleads the search for the layers. No swelling fills a whole wide field."""
    thickness_um = signs.outer_thickness_um(retina)
    if retina.seen.size * retina.pixel_mm2 < _WIDE_FIELD_MM2 or thickness_um < _THICKEST_RETINA_UM:
        return None
    return f"the retina measures {thickness_um:.0f} µm where it is thinner, and 200 to 350 µm is usual"


def _field(retina: Retina, possible_um: np.ndarray) -> Iterator[Doubt]:
    shares = field_shares(retina)
    if (shares * possible_um).sum() > _VOLUME_ERROR * (shares * retina.thickness_um).sum():
        yield Doubt(
            Need.FIELD, "Too much of the nerve head lies outside the window, or in a blink or a shadow."
        )


def _bounds(retina: Retina) -> Iterator[Doubt]:
    shares, fitted = field_shares(retina), retina.surfaces.fitted
    unswollen = retina.thickness_um < SWOLLEN_UM
    if np.average(fitted["ilm"] | (fitted["bm"] & unswollen), weights=shares) > _MOST_LOST:
        yield Doubt(Need.BOUNDS, "The retina's bounds are not found over much of the scan.")
    under_swelling = retina.seen & fitted["bm"] & ~unswollen
    if np.average(under_swelling, weights=shares) <= _MOST_UNBRIDGED:
        return
    if shares[unswollen & fitted["bm"] & ~retina.blank[:, None]].sum() > shares[~fitted["bm"]].sum():
        yield Doubt(Need.BOUNDS, "Too little of Bruch's membrane is seen around the swelling.")
    elif fitted["bm"].all() or (
        np.average(under_swelling & ~convex_hull_image(~fitted["bm"]), weights=shares) > _MOST_UNBRIDGED
    ):
        yield Doubt(Need.BOUNDS, "Swelling hides Bruch's membrane out to the scan's border.")


def _weak_bounds(retina: Retina) -> Iterator[Doubt]:
    """With a weak signal, surfaces go astray beside what is fitted, too."""
    assert retina.disc is not None
    fitted = retina.surfaces.fitted
    unsure = (fitted["ilm"] | fitted["rnfl"] | fitted["bm"]) & retina.seen & ~retina.disc.opening
    circle = Circle(retina)
    on_circle = circle.sample(unsure)
    reason = "The signal is too weak there to show the retina's layers."
    if parts := _parts(circle.places, lambda part: on_circle[part].mean() > _WEAK_FITTED):
        yield Doubt(Need.CIRCLE, reason, parts)
    if np.average(unsure & (retina.thickness_um < SWOLLEN_UM), weights=field_shares(retina)) > _WEAK_FITTED:
        yield Doubt(Need.BOUNDS, reason, (WHOLE,))


def _centre(retina: Retina) -> Iterator[Doubt]:
    near = retina.pixels.distance_um < _NEAR_RADII * retina.radius_um
    if retina.hidden.ravel()[near].sum() > _MOST_LOST_NEAR * near.sum():
        yield Doubt(Need.CIRCLE, "Too much of the opening is not shown to place the circle about it.")


def _circle(circle: Circle, possible_um: np.ndarray) -> Iterator[Doubt]:
    retina, seen = circle.retina, circle.places.seen
    known = seen & ~circle.sample(signs.unknown_thickness(retina))
    spread_um = np.ptp(circle.sample(retina.thickness_um)[known]) if known.any() else 0
    error_um = ~known * (spread_um + circle.sample(possible_um))
    if parts := _parts(circle.places, lambda part: error_um[part].mean() > _MEAN_ERROR_UM):
        yield Doubt(Need.CIRCLE, "Too much of the circle is not seen there for a mean along it.", parts)
    fitted = circle.sample(retina.surfaces.fitted["rnfl"]) & seen
    if parts := _parts(circle.places, lambda part: (fitted & part).sum() > (seen & part).sum() / 2):
        yield Doubt(Need.FIBRE_EDGE, "Under half of the nerve fibres' lower edge is seen there.", parts)
    fibres_um = circle.sample(retina.surfaces.rnfl - retina.surfaces.ilm) * retina.spacing.depth_um
    if parts := _parts(circle.places, lambda part: fibres_um[part].mean() > _THICKEST_FIBRES_UM):
        reason = f"Nerve fibres of over {_THICKEST_FIBRES_UM:.0f} µm have no clear lower edge."
        yield Doubt(Need.FIBRE_EDGE, reason, parts)


def _light(retina: Retina, opening: np.ndarray) -> Iterator[Doubt]:
    around = Annulus("", retina, 0, 2 * retina.radius_um).holds(retina.pixels, None) & ~opening.ravel()
    dark = around & retina.surfaces.fitted["bm"].ravel()
    if parts := _parts(retina.pixels, lambda part: (dark & part).sum() > _MOST_DARK * (around & part).sum()):
        yield Doubt(Need.LIGHT, "Too little light gets through there to count vessels.", parts)


def _parts(places: Places, fails: Callable[[np.ndarray], bool]) -> tuple[str, ...]:
    """The names of the parts that fail a test, which is given a mask of their places."""
    parts = {WHOLE: places.quadrant >= 0} | {name: places.quadrant == k for k, name in enumerate(QUADRANTS)}
    return tuple(name for name, part in parts.items() if fails(part))
