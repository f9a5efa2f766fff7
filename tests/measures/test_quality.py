"""Each check on the truth about a simulated scan, so that no network has a say."""

from dataclasses import replace

import numpy as np
import pytest

from octvessel_cli import analyse
from octvessel_cli.anatomy.model import Disc, Region
from octvessel_cli.anatomy.slabs import find_slabs
from octvessel_cli.measures.quality import check_quality
from octvessel_cli.measures.regions import Retina
from octvessel_cli.scan import Note, NoteCode, Provenance
from octvessel_cli.vessels.maps import VesselMap
from tests.simulated import small_scan


def check(truth=None, *, voxels=None, probability=None, disc=None, **changes):
    """The findings as code and status. `disc` and `changes` alter the disc and the retina."""
    truth = truth or small_scan()
    scan = truth.scan if voxels is None else replace(truth.scan, voxels=voxels)
    centre = np.unravel_index(np.hypot(truth.x_um, truth.y_um).argmin(), truth.mask.shape)
    found = replace(Disc(truth.opening, truth.opening & False, centre, 800.0, False), **disc or {})
    retina = Retina(truth.surfaces, found if disc != {} else None, truth.blink, scan.spacing, 330, scan.eye)
    probability = truth.mask.astype(np.float32) if probability is None else probability
    enface, vessels = find_slabs(scan, truth.surfaces).enface, VesselMap(probability, probability > 0.5)
    sideways = changes.pop("sideways", np.zeros(len(probability), int))
    quality = check_quality(scan, replace(retina, **changes), enface, vessels, sideways)
    return {finding.code: finding.status for finding in quality.findings}


def test_a_good_scan_passes_on_any_grey_scale():
    assert check() == check(voxels=small_scan().scan.voxels.astype(np.uint16) * 200 + 999) == {}


def test_what_may_be_part_of_a_volume_is_for_review():
    truth = small_scan()
    scan = replace(
        truth.scan, provenance=Provenance(notes=(Note(NoteCode.PARTIAL_VOLUME, "It states no total."),))
    )
    assert check(replace(truth, scan=scan)) == {"partial_volume": "review"}


def test_swelling_and_an_absent_disc_are_no_failures():
    assert check(small_scan(severity=0.5), disc={"estimated": True})["opening_estimated"] == "pass"
    assert "fail" not in check(small_scan(severity=0.9), disc={"estimated": True}).values()
    assert check(disc={}) == {"no_disc": "review"}


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"signal_loss": 0.55}, "weak_signal"),
        ({"blink_bscans": 10}, "blink"),
        ({"depth_offset_um": 700}, "outside_window"),
        ({"centre_um": (1500, 0)}, "disc_off_centre"),
    ],
)
def test_a_fault_of_the_acquisition_is_named(fault, code):
    assert check(small_scan(**fault))[code] == "review"


def test_a_dim_side_is_weak_signal():
    voxels = small_scan().scan.voxels.copy()
    voxels[..., :30] = voxels[..., :30] // 5 + 21
    assert check(voxels=voxels) == {"weak_signal": "review"}


def test_a_saccade_is_named():
    truth = small_scan(shape=(96, 330, 200), size_um=(2880, 1980, 6000), centre_um=(0, 700))
    assert "saccade" not in check(truth)

    def jumped(array):
        return np.concatenate([array[:70], np.roll(array[70:], 7, axis=-1)])

    surfaces = replace(
        truth.surfaces, **{name: jumped(one) for name, one in truth.surfaces.by_name().items()}
    )
    moved = {"truth": replace(truth, surfaces=surfaces), "voxels": jumped(truth.scan.voxels)}
    assert check(**moved)["saccade"] == "review"
    assert "saccade" not in check(**moved, region=Region.MACULA)
    assert "saccade" in check(**moved, region=Region.MACULA, sideways=-7 * (np.arange(96) >= 70))


def test_a_coarse_raster_may_have_softer_probabilities():
    truth = small_scan()
    for step_um, sure, flagged in ((30, 0.57, True), (60, 0.57, False), (60, 0.51, True)):
        spacing = replace(truth.scan.spacing, bscan_um=step_um, ascan_um=30)
        probability = np.where(truth.mask, sure, 0.1 * (sure < 0.55)).astype(np.float32)
        assert ("unsure_model" in check(probability=probability, spacing=spacing)) is flagged


def test_noise_is_no_retina():
    noise = np.random.default_rng(0).integers(0, 256, small_scan().scan.voxels.shape, np.uint8)
    assert check(voxels=noise) == {"no_retina": "fail"}


def test_a_cube_upside_down_fails():
    truth = small_scan()
    turned = {
        name: 329 - one
        for name, one in zip(
            truth.surfaces.by_name(), [*truth.surfaces.by_name().values()][::-1], strict=True
        )
    }
    surfaces = replace(truth.surfaces, **turned, bm_plane=turned["bm"])
    found = check(replace(truth, surfaces=surfaces), voxels=truth.scan.voxels[:, ::-1].copy())
    assert "fail" in (found.get("upside_down"), found.get("no_retina"))


@pytest.mark.parametrize("seed", [1, 2, 3, 4])
def test_a_cube_that_skipped_the_reader_fails_upside_down_wherever_its_surfaces_land(seed):
    scan = small_scan(seed).scan
    assert analyse(replace(scan, voxels=scan.voxels[:, ::-1].copy())).quality.status == "fail"


@pytest.mark.parametrize(
    ("factor", "status"), [(0.3, "fail"), (0.55, "review"), (2.3, "review"), (4, "fail")]
)
def test_a_depth_scale_that_is_far_off(factor, status):
    spacing = small_scan().scan.spacing
    assert check(spacing=replace(spacing, depth_um=factor * spacing.depth_um)) == {
        "implausible_thickness": status
    }


def test_a_lateral_scale_that_is_far_off():
    assert check(disc={"radius_um": 1900}) == {"implausible_opening": "review"}


def test_surfaces_that_are_mostly_fitted():
    surfaces = small_scan().surfaces
    mostly = np.broadcast_to(np.arange(150) > 40, surfaces.bm.shape)
    assert check(surfaces=replace(surfaces, fitted=surfaces.fitted | {"bm": mostly})) == {
        "surfaces_fitted": "review"
    }


def test_a_model_that_is_unsure_or_finds_little():
    mask = small_scan().mask
    assert check(probability=0.1 + 0.5 * mask) == {"unsure_model": "review"}
    assert check(probability=1.0 * mask * (np.arange(150) < 25)) == {"few_vessels": "review"}
    assert check(probability=0.0 * mask) == {"no_vessels": "fail"}


def test_a_sparse_macula_may_have_few_vessels_but_not_none():
    truth = small_scan()
    spacing, few = replace(truth.scan.spacing, bscan_um=240), 1.0 * truth.mask * (np.arange(150) < 25)
    macula = {"disc": {}, "region": Region.MACULA, "fovea": (48, 75), "eye": None, "spacing": spacing}
    assert check(probability=few, **macula) == {"sparse_raster": "pass"}
    assert check(probability=0 * few, **macula) == {"no_vessels": "fail"}
    assert check(probability=few, region=Region.DISC, spacing=spacing)["few_vessels"] == "review"


def test_a_disc_is_not_off_centre_in_a_scan_that_holds_its_whole_field():
    wide = replace(small_scan().scan.spacing, ascan_um=80)  # 12 mm
    middle = (len(small_scan().mask) - 1) / 2
    assert "disc_off_centre" not in check(disc={"centre": (middle, 105)}, spacing=wide)
    assert "disc_off_centre" in check(disc={"centre": (middle, 130)}, spacing=wide)


def test_a_scan_that_is_mostly_blank_fails():
    assert check(blank=np.arange(96) < 60)["blink"] == "fail"


def test_an_ilm_that_jumps_between_bscans_is_for_review():
    truth = small_scan()
    clots = (np.hypot(truth.x_um - 1200, truth.y_um) < 600) & (np.arange(len(truth.mask)) % 5 == 0)[:, None]
    surfaces = replace(truth.surfaces, ilm=truth.surfaces.ilm - 25 * clots)
    assert check(surfaces=surfaces) == {"ragged_surface": "review"}
