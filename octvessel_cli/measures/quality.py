"""Checks on whether a result can be believed. Neither swelling nor an absent disc is a failure by itself."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from octvessel_cli.anatomy.model import EnFace, Region
from octvessel_cli.anatomy.side import find_side
from octvessel_cli.anatomy.upright import is_upside_down
from octvessel_cli.measures import signs
from octvessel_cli.measures.model import Finding, Quality, Status
from octvessel_cli.measures.nerve_head import off_centre_um
from octvessel_cli.measures.regions import NO_DISC, Retina
from octvessel_cli.scan import NoteCode, Scan
from octvessel_cli.vessels.maps import VesselMap

# Pairs are the limits for review and for fail.
_SIGNAL = (3.5, 0.8)
WEAK_SIGNAL = _SIGNAL[0]
_BLANK_SHARE = (0.0, 0.5)
_OUTSIDE_SHARE = (0.02, 0.6)
_FITTED_SHARE = (0.45, 0.92)
_THINNEST_UM = (165.0, 110.0)
_THICKEST_UM = (520.0, 800.0)
_DOUBT = ((30.0, 47.0, 60.0), (0.24, 0.34, 0.4))
"""By the raster's step. On a coarse one a vessel fills only part of a pixel, however sure the model is."""
_LEAST_STEP_UM = 55.0
_EVENNESS = 0.42
_LEAST_VESSEL_SHARE = (0.03, 0.003)
_OPENING_RADIUS_UM = (400.0, 1500.0)
_OFF_CENTRE_UM = 1000.0
_UPSIDE_DOWN = -0.15
_OF_ANATOMY = {
    *("implausible_thickness", "outside_window", "surfaces_fitted", "ragged_surface", "doubtful_scale"),
    *("no_disc", "disc_off_centre", "opening_estimated", "implausible_opening"),
}


def check_quality(
    scan: Scan, retina: Retina, enface: EnFace, vessels: VesselMap, sideways: np.ndarray
) -> Quality:
    """The findings, worst first. `sideways` has the offsets by which eye motion was undone."""
    signal = signs.signal(scan, retina, enface)
    if signal < _SIGNAL[1] or retina.surfaces.fitted["bm"].mean() > _FITTED_SHARE[1]:
        message = (
            "No retina was found. Check that this is a retinal OCT raster of the size given, with the retina "
            "upright and inside the window, or scan the eye again."
        )
        return Quality((Finding("no_retina", Status.FAIL, message),))
    findings = [
        *_plausibility(scan, retina, enface),
        *_acquisition(scan, retina, enface, signal),
        *_motion(retina, enface, sideways),
        *_bounds(retina),
        *_vessels(retina, vessels),
        *_disc(retina),
        *_side(retina, vessels),
    ]
    return _worst_first(findings)


def with_anatomy_judged_again(quality: Quality, retina: Retina) -> Quality:
    """The findings once a person has corrected the anatomy. A correction never makes a result fail."""
    kept = [finding for finding in quality.findings if finding.code not in _OF_ANATOMY]
    anew = [
        replace(finding, status=Status.REVIEW) if finding.status is Status.FAIL else finding
        for finding in (*_thickness(retina), *_bounds(retina), *_disc(retina))
    ]
    return _worst_first([*kept, *anew])


def _worst_first(findings: list[Finding]) -> Quality:
    return Quality(tuple(sorted(findings, key=lambda finding: -list(Status).index(finding.status))))


def _status(failed: bool | np.bool_) -> Status:
    return Status.FAIL if failed else Status.REVIEW


def _plausibility(scan: Scan, retina: Retina, enface: EnFace) -> Iterator[Finding]:
    for note in scan.provenance.notes:
        if note.code is NoteCode.PARTIAL_VOLUME:
            yield Finding("partial_volume", Status.REVIEW, note.text)
    # A cube that is made in Python has passed no reader, which would have turned it over.
    if is_upside_down(scan.voxels, scan.spacing) or signs.uprightness(scan, retina, enface) < _UPSIDE_DOWN:
        message = "The scan seems upside down: it is brighter above the retina than below. Check the export."
        yield Finding("upside_down", Status.FAIL, message)
    yield from _thickness(retina)


def _thickness(retina: Retina) -> Iterator[Finding]:
    thickness = signs.outer_thickness_um(retina)
    if not _THINNEST_UM[0] <= thickness <= _THICKEST_UM[0]:
        failed = not _THINNEST_UM[1] <= thickness <= _THICKEST_UM[1]
        seen = f"measures {thickness:.0f} µm away from the disc, and 200 to 350 µm is usual"
        if failed:
            seen = f"seems far too {'thin' if thickness < _THINNEST_UM[1] else 'thick'}"
        message = f"The retina {seen}. Check the surfaces, and the scan's depth (--size-mm)."
        yield Finding("implausible_thickness", _status(failed), message)


def _acquisition(scan: Scan, retina: Retina, enface: EnFace, signal: float) -> Iterator[Finding]:
    if signal < _SIGNAL[0]:
        yield Finding("weak_signal", Status.REVIEW, "The signal is weak, so small vessels may be missed.")
    elif signs.evenness(scan, retina, enface) < _EVENNESS:
        message = "The signal is weak in part of the scan, so vessels may be missed there."
        yield Finding("weak_signal", Status.REVIEW, message)
    if blank := int(retina.blank.sum()):
        failed = retina.blank.mean() > _BLANK_SHARE[1]
        then = "Scan the eye again." if failed else "They are left out of the measurements."
        message = f"{blank} of {len(retina.blank)} B-scans show nothing, as in a blink. {then}"
        yield Finding("blink", _status(failed), message)


def _motion(retina: Retina, enface: EnFace, sideways: np.ndarray) -> Iterator[Finding]:
    jumps = signs.saccades(retina, enface)
    undone_um = np.abs(np.diff(sideways))[jumps - 1] * retina.spacing.ascan_um
    # A macula's arcades run along its B-scans and mimic a step, so the deeper slabs must bear one out.
    if retina.region is Region.MACULA and not (undone_um >= _LEAST_STEP_UM).any():
        return
    if len(jumps):
        where = ", ".join(str(bscan + 1) for bscan in jumps[:5]) + (" and more" if len(jumps) > 5 else "")
        message = f"The eye moved sideways before B-scan {where}. Vessels are displaced there."
        yield Finding("saccade", Status.REVIEW, message)


def _bounds(retina: Retina) -> Iterator[Finding]:
    if (outside := 1 - retina.in_window[~retina.blank].mean()) > _OUTSIDE_SHARE[0]:
        then = "Its volume is estimated there, and its vessels are left out of the measurements."
        if failed := outside > _OUTSIDE_SHARE[1]:
            then = "Scan the eye again, with the retina inside the window."
        message = (
            f"The retina leaves the scan's window, or is hidden, over {outside:.0%} of the field. {then}"
        )
        yield Finding("outside_window", _status(failed), message)
    fitted = retina.surfaces.fitted
    if (share := (fitted["ilm"] | fitted["bm"])[retina.seen].mean()) > _FITTED_SHARE[0]:
        message = (
            f"The retina's bounds are fitted, not seen, over {share:.0%} of the field, so thickness and "
            "volume are less sure."
        )
        yield Finding("surfaces_fitted", Status.REVIEW, message)
    if signs.ragged(retina).sum() * retina.pixel_mm2 > signs.RAGGED_MM2:
        message = (
            "The retina's surface jumps from one B-scan to the next, as it does on blood in the vitreous or "
            "in a weak signal. Check the ILM on the B-scans."
        )
        yield Finding("ragged_surface", Status.REVIEW, message)


def _vessels(retina: Retina, vessels: VesselMap) -> Iterator[Finding]:
    share = vessels.mask[retina.seen].mean()
    if share < _LEAST_VESSEL_SHARE[1]:
        message = "No vessels were found. Check the signal, the focus and the scan's size."
        yield Finding("no_vessels", Status.FAIL, message)
        return
    if retina.is_sparse and retina.fovea:  # such a scan is taken for its layers
        message = "On so sparse a raster only some vessels are found, and none is measured."
        yield Finding("sparse_raster", Status.PASS, message)
        return
    if share < _LEAST_VESSEL_SHARE[0]:
        message = f"Few vessels were found: they cover {share:.1%} of the scan. Check the overlay."
        yield Finding("few_vessels", Status.REVIEW, message)
    if signs.doubt(vessels) > np.interp(max(retina.spacing.enface_um), *_DOUBT):
        yield Finding(
            "unsure_model", Status.REVIEW, "The model is unsure of many vessels. Check the overlay."
        )


def _side(retina: Retina, vessels: VesselMap) -> Iterator[Finding]:
    centre = retina.disc.centre if retina.disc and retina.region is Region.DISC else retina.fovea
    if not (retina.eye and retina.region and centre):
        return
    side = find_side(retina.surfaces, vessels.mask, retina.region, centre, retina.spacing)
    if side and side is not retina.eye:
        message = (
            f"The anatomy is that of a {side.name.lower()} eye, and the scan is stated to be of the "
            f"{retina.eye.name.lower()}. Check the eye, and whether the export is mirrored."
        )
        yield Finding("other_eye", Status.REVIEW, message)


def _disc(retina: Retina) -> Iterator[Finding]:
    if retina.disc is None and retina.region is Region.MACULA:
        return
    if retina.disc is None:
        yield Finding("no_disc", Status.REVIEW, f"{NO_DISC} Vessels are measured over the whole scan.")
        return
    if (away_um := off_centre_um(retina)) > _OFF_CENTRE_UM:
        message = (
            f"The disc lies {away_um / 1000:.1f} mm from the centre of the measured field, so the volume is "
            "not comparable with that of a centred scan."
        )
        yield Finding("disc_off_centre", Status.REVIEW, message)
    if retina.disc.estimated:
        message = "The canal opening is hidden, so its outline, and the ring around it, are estimated."
        yield Finding("opening_estimated", Status.PASS, message)
    elif not _OPENING_RADIUS_UM[0] <= retina.radius_um <= _OPENING_RADIUS_UM[1]:
        message = (
            f"The canal opening measures {retina.radius_um / 500:.1f} mm across, and 1.2 to 2.2 mm is usual. "
            "Check its outline, and the scan's width (--size-mm)."
        )
        yield Finding("implausible_opening", Status.REVIEW, message)
