"""A value whose need is in doubt is null, in every output, and the others stay."""

import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

from octvessel_cli import analyse, open_result
from octvessel_cli.commands.app import app
from octvessel_cli.measures.definitions import BY_KIND, MACULA, NEVER_GIVEN, QUADRANTS, Need, with_parts
from octvessel_cli.measures.doubts import find_doubts
from octvessel_cli.measures.measure import measure
from octvessel_cli.measures.model import Correction, Finding, Quality, Status
from octvessel_cli.pipeline.finish import finish
from octvessel_cli.render.table import chart_volume
from octvessel_cli.result.save import write_result
from octvessel_cli.result.stored import read_summary
from octvessel_cli.scan import Note, NoteCode, Provenance, Spacing
from tests.builders import make_analysis, make_scan
from tests.measures.drawn import SHAPE, SPACING, positions, ray, retina, vessels
from tests.simulated import small_scan
from tests.validators import dciodvfy_errors

RAYS = [(ray(degrees), 110) for degrees in (10, 60, 100, 170, 215, 260, 310)]
MASK, SHADOWS = vessels(RAYS, positions())
DOME_UM = 300 + 900 * np.exp(-(abs(positions() / 1700) ** 2))
NEED_A_FOVEA_OR_PHOTO = {each.key for each in with_parts(MACULA + BY_KIND)}
WEAK = Finding("weak_signal", Status.REVIEW, "")


def measured(eye, *findings, shadows=SHADOWS):
    return measure(eye, MASK, shadows).withheld(find_doubts(eye, Provenance(), Quality(findings)))


def nulls(found):
    return set(found.reasons) - set(NEVER_GIVEN) - NEED_A_FOVEA_OR_PHOTO


def with_surfaces(eye, **changes):
    return replace(eye, surfaces=replace(eye.surfaces, **changes))


def hidden(eye, where, *names):
    return with_surfaces(eye, fitted=eye.surfaces.fitted | dict.fromkeys(names, where))


def swollen(thickness_um=DOME_UM):
    """Only its nerve fibres are thicker than usual."""
    eye = retina()
    return with_surfaces(eye, ilm=eye.surfaces.bm - thickness_um / SPACING.depth_um)


def cut_off(eye, um):
    """With the window's top that far under the highest point, and `ilm` found at the top there."""
    top = eye.surfaces.ilm.min() + um / SPACING.depth_um
    depths = {name: depth - top for name, depth in eye.surfaces.by_name().items()}
    eye = with_surfaces(eye, **depths | {"ilm": depths["ilm"].clip(-0.5)}, bm_plane=depths["bm"])
    return hidden(eye, depths["ilm"] < 0, "ilm")


def result_of(eye, notes=(), scale=1.0):
    scan = make_scan((SHAPE[0], 24, SHAPE[1]), eye.spacing, provenance=Provenance(notes=notes))
    result = make_analysis(
        scan, surfaces=eye.surfaces, disc=eye.disc, correction=Correction(23, "given", scale)
    )
    deep = replace(scan, voxels=np.zeros((SHAPE[0], 600, SHAPE[1]), np.uint8))
    own = replace(result.vessels, mask=MASK, probability=MASK.astype(np.float32))
    result = replace(result, scan=deep, volume=None, vessels=own, enface=replace(result.enface, rpe=SHADOWS))
    return finish(result, None)[0]


def stretched(eye, factor):
    return replace(eye, spacing=Spacing(30, 4 * factor, 24))


def test_a_sound_eye_lacks_only_the_fractal_dimension_of_its_quadrants():
    found = measured(swollen())
    assert (set(found.reasons) - NEED_A_FOVEA_OR_PHOTO, found.doubts) == (
        {f"fractal_dimension_{name}" for name in QUADRANTS},
        (),
    )


def test_a_cut_off_top_takes_the_volume_only_if_it_could_move_it():
    whole = measured(swollen()).values["onh_volume_mm3"]
    grazed, cut = (measured(cut_off(swollen(), um)) for um in (60, 450))
    assert grazed.values["onh_volume_mm3"] == pytest.approx(whole, rel=0.005)
    assert nulls(grazed) == {"peak_elevation_um"}
    assert "outside the window" in cut.reasons["onh_volume_mm3"]
    assert cut.values["calibre_um"] > 0


def test_a_flat_retina_that_leaves_the_window_at_its_edge_keeps_its_volume():
    eye = retina()
    eye = replace(eye, depth=int(np.percentile(eye.surfaces.bm, 85)))
    assert measured(eye).values["onh_volume_mm3"] == pytest.approx(10.8, rel=0.002)


def test_a_blink_over_an_uneven_circle_takes_its_mean():
    eye = swollen(DOME_UM + 0.08 * abs(positions().imag))
    found = measured(replace(eye, blank=abs(np.arange(SHAPE[0]) - 158) < 28))
    assert {"retina_thickness_um", "rnfl_thickness_um_inferior"} <= nulls(found)
    assert found.values["retina_thickness_um_superior"] > 0
    assert "onh_volume_mm3" in nulls(measured(replace(eye, blank=abs(np.arange(SHAPE[0]) - 100) < 28)))


def test_where_swelling_hides_the_layers_the_fibres_go_and_the_volume_stays_with_its_fitted_share():
    dark = (abs(positions()) < 1900) & (positions().imag < -300)
    found = measured(hidden(swollen(), dark, "rnfl", "bm"))
    counts = {f"{key}{part}" for key in ("major_vessels", "vessel_breaks") for part in ("", "_superior")}
    assert nulls(found) >= {"rnfl_thickness_um_superior", *counts}
    assert nulls(found).isdisjoint({"onh_volume_mm3", "retina_thickness_um", "retina_thickness_um_superior"})
    assert not {key for key in nulls(found) if "inferior" in key}
    outside = abs(positions()) >= 800
    assert found.values["bm_fitted_share"] == pytest.approx(dark[outside].mean(), abs=0.002)


def test_the_volume_goes_where_swelling_hides_bm_out_to_the_border():
    eye = swollen(np.full(SHAPE, 540.0))
    ringed, open_ended = (abs(positions()) < 2400), positions().real > -500
    assert measured(hidden(eye, ringed, "bm")).values["onh_volume_mm3"] > 0
    assert "border" in measured(hidden(eye, open_ended, "bm")).reasons["onh_volume_mm3"]


def test_the_volume_goes_where_little_of_bm_is_seen_around_a_swelling():
    eye, rim = swollen(), abs(positions()) > 3500
    assert "around the swelling" in " ".join(each.reason for each in measured(hidden(eye, ~rim, "bm")).doubts)


@pytest.mark.parametrize(("first", "placed"), [(96, True), (75, False), (10, True)])
def test_a_blink_that_hides_much_of_the_opening_takes_the_circle(first, placed):
    rows = np.arange(SHAPE[0])
    found = measured(replace(retina(), blank=(rows >= first) & (rows < min(first + 30, 100))))
    assert (found.values["retina_thickness_um_inferior"] is not None) == placed


def test_a_ragged_top_takes_the_peak_and_a_narrow_cleft_does_not():
    clots = 300 * (abs(positions()) < 700) * (np.arange(SHAPE[0]) % 7 < 2)[:, None]
    cleft = 500 * np.exp(-(abs(positions() / 250) ** 2))
    assert "ragged" in measured(swollen(DOME_UM + clots)).reasons["peak_elevation_um"]
    assert measured(swollen(DOME_UM - cleft)).values["peak_elevation_um"] > 1000


def test_very_thick_fibres_go_and_the_whole_retina_stays():
    found = measured(swollen(np.where(positions().imag < -1200, 800.0, 400.0)))
    assert "no clear lower edge" in found.reasons["rnfl_thickness_um_superior"]
    assert found.values["retina_thickness_um_superior"] == pytest.approx(800, abs=15)
    assert found.values["rnfl_thickness_um_inferior"] > 0


def test_a_weak_signal_takes_what_rests_on_shadows_and_the_thickness_where_layers_are_fitted():
    found = measured(hidden(retina(), positions().real > 1400, "bm"), WEAK)
    assert {"obscuration", "vessel_breaks", "calibre_um", "retina_thickness_um_nasal"} <= nulls(found)
    assert found.values["onh_volume_mm3"] is None
    assert found.values["retina_thickness_um_temporal"] == pytest.approx(300)
    assert measured(retina(), WEAK).values["onh_volume_mm3"] == pytest.approx(10.8)


@pytest.mark.parametrize("disc", [True, False])
@pytest.mark.parametrize(("factor", "doubted"), [(0.55, True), (0.85, False), (1.2, False), (1.45, True)])
def test_a_depth_scale_45_percent_off_is_doubted_on_a_disc_and_on_a_macula(disc, factor, doubted):
    found = measured(stretched(retina(disc=disc), factor))
    assert bool(found.doubt(Need.DEPTH_SCALE)) == doubted
    assert (found.values["retina_thickness_um"] is None) == (doubted or not disc)
    assert found.values["calibre_um"] > 0


@pytest.mark.parametrize("outer_um", [50, 220])
def test_an_unusual_outer_retina_alone_is_no_wrong_scale(outer_um):
    eye = retina()
    opl = eye.surfaces.bm - outer_um / 4
    assert measured(with_surfaces(eye, opl=opl, rnfl=opl - 90 / 4, ilm=opl - 50)).doubts == ()


def test_a_retina_that_is_far_too_thick_everywhere_is_a_wrong_scale_whatever_its_layers_say():
    assert "650 µm" in measured(swollen(np.full(SHAPE, 650.0))).doubt(Need.DEPTH_SCALE).reason


@pytest.mark.parametrize(("dome_um", "doubted"), [(900, True), (1300, False), (1800, True)])
def test_the_worst_swelling_may_thicken_all_of_the_outer_retina(dome_um, doubted):
    eye = swollen(np.where(abs(positions()) < 1500, dome_um, 380.0))
    opl = eye.surfaces.bm - 166 / SPACING.depth_um
    eye = with_surfaces(eye, opl=opl, rnfl=opl - 120 / SPACING.depth_um)
    assert bool(measured(eye).doubt(Need.DEPTH_SCALE)) == doubted


def test_an_outer_retina_that_swelling_has_thickened_is_no_wrong_scale():
    eye = swollen()
    lift = np.clip(DOME_UM - 330, 0, 90) / SPACING.depth_um
    opl = eye.surfaces.bm - 140 / SPACING.depth_um - lift
    eye = with_surfaces(eye, opl=opl, rnfl=opl - 120 / SPACING.depth_um)
    assert np.median(eye.surfaces.bm - opl) * SPACING.depth_um > 165
    assert not measured(eye).doubt(Need.DEPTH_SCALE)


def test_a_short_stretch_of_vessel_gives_a_calibre_only_if_its_shadow_is_clear():
    mask, shadows = vessels([(ray(0), 110)], positions())
    noisy = shadows + np.random.default_rng(0).normal(0, 22, SHAPE).astype(np.float32)

    def calibre(end_um, image):
        return measure(retina(), mask & (positions().real < end_um), image).values["calibre_um"]

    assert calibre(2000, noisy) is None
    assert [calibre(2000, shadows), calibre(2700, noisy)] == pytest.approx([110, 110], rel=0.15)


def test_a_segment_with_no_shadow_has_no_calibre():
    shadows = np.where(positions().real > 0, SHADOWS, vessels([], positions())[1])
    long = [row for row in measured(retina(), shadows=shadows).segments if row["length_um"] > 2000]
    assert {row["calibre_um"] for row in long if row["quadrant"] == "temporal"} == {None}
    assert [row["calibre_um"] for row in long if row["quadrant"] == "nasal"] == pytest.approx([110], abs=8)


@pytest.mark.parametrize("severity", [0, 0.35])
def test_obscuration_follows_swelling_and_not_signal(severity):
    scans = (small_scan(5, severity, signal_loss=loss).scan for loss in (0, 0.3))
    strong, weak = (analyse(scan).measurements.values["obscuration"] for scan in scans)
    assert strong > 0.4 if severity else strong < 0.25
    assert weak is None or weak == pytest.approx(strong, abs=0.15)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_doubt_holds_in_every_output_and_after_measure(tmp_path):
    out = tmp_path / "out"
    write_result(result_of(stretched(retina(), 1.45)), out, outputs=["report", "pictures", "sr"])
    assert command("measure", out, "--mask", out / "mask.png").exit_code == 0
    document = json.loads((out / "result.json").read_bytes())
    assert (document["measurements"]["onh_volume_mm3"], document["quality"]["status"]) == (None, "review")
    assert [each["code"] for each in document["quality"]["findings"]] == ["doubtful_scale"]
    assert read_summary(out).measurements.doubt(Need.DEPTH_SCALE).touches("rnfl_thickness_um_nasal")
    report, page = (
        str(pydicom.dcmread(out / "dicom/measurements.dcm")),
        (out / "report.html").read_text("utf-8"),
    )
    assert ("Nerve-head volume" in report, "'Calibre'" in report, "Not measured" in report) == (
        False,
        True,
        True,
    )
    assert ("this scan, " in page, 'class="ticks"' in page, "depth scale" in page) == (False, False, True)
    picture = np.asarray(Image.open(out / "thickness.png").convert("RGB"))
    assert not np.ptp(picture, axis=2).any()


def test_with_bscans_missing_nothing_is_measured(tmp_path):
    write_result(
        result_of(retina(), (Note(NoteCode.MISSING_BSCANS, "60 of 160."),)), tmp_path / "out", outputs=["sr"]
    )
    result = open_result(tmp_path / "out")
    assert set(result.measurements.values.values()) == {None}
    assert [finding.code for finding in result.quality.findings] == ["missing_bscans"]
    assert not (tmp_path / "out/segments.csv").exists()
    assert "'NUM'" not in str(pydicom.dcmread(tmp_path / "out/dicom/measurements.dcm"))
    assert dciodvfy_errors(tmp_path / "out/dicom/measurements.dcm") == []
    suspected = result_of(retina(), (Note(NoteCode.PARTIAL_VOLUME, "Not square."),))
    assert suspected.measurements.values["onh_volume_mm3"] == pytest.approx(10.8)


@pytest.mark.parametrize("scale", [0.92, 1.08])
def test_the_published_volumes_are_set_against_the_uncorrected_one(scale):
    volume = chart_volume(result_of(swollen(), scale=scale))
    assert volume.mm3 == pytest.approx(measured(swollen()).values["onh_volume_mm3"], rel=1e-4)
    assert "Not corrected" in volume.note


def test_measure_refuses_another_eyes_mask_or_a_turned_one_and_takes_heavy_corrections(tmp_path):
    out, path = tmp_path / "out", tmp_path / "mask.png"
    write_result(analyse(small_scan(5, 0, signal_loss=0).scan), out, outputs=["sr"])
    own, traced, other = (
        open_result(out).vessels.mask,
        small_scan(5, 0, signal_loss=0).mask,
        small_scan(2).mask,
    )
    half = np.arange(own.shape[1]) < own.shape[1] // 2
    for mask, words in (
        (other, "this eye"),
        (traced[::-1], "top to bottom"),
        (own[:, ::-1], "left to right"),
        (traced, ""),
        (own & half, ""),
        (ndimage.binary_dilation(own), ""),
        (own | other, ""),
    ):
        Image.fromarray(mask).save(path)
        done = command("measure", out, "--mask", path)
        assert (done.exit_code, words in done.stderr) == (3 if words else 0, True), done.stderr


@pytest.mark.parametrize("spacing", [Spacing(120, 4, 24), Spacing(30, 4, 75)])
def test_a_sparse_raster_keeps_the_anatomy_and_measures_no_vessel(spacing):
    shape = (int(6000 / spacing.bscan_um), int(6000 / spacing.ascan_um))
    eye = retina(shape, spacing)
    found = measure(eye, *vessels(RAYS, positions(shape, spacing)))
    found = found.withheld(find_doubts(eye, Provenance(), Quality()))
    assert "denser raster" in found.reasons["vessel_density"]
    assert {"calibre_um", "major_vessels_nasal", "vessel_length_mm", "tortuosity"} <= nulls(found)
    assert not {"onh_volume_mm3", "rnfl_thickness_um"} & nulls(found)
    assert {row[key] for row in found.segments for key in ("calibre_um", "tortuosity")} == {None}
