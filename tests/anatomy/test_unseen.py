"""What a scan does not show is not taken for seen: folds, shadows, wiped boxes, blinks and faint edges."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from octvessel_cli import analyse, read_scan
from octvessel_cli.anatomy.fold import folded
from octvessel_cli.anatomy.wiped import in_wiped_box
from octvessel_cli.lab.simulation.disease import REAL_FADING, Disease, Sign
from octvessel_cli.lab.simulation.render import Device
from octvessel_cli.measures.definitions import QUADRANTS
from octvessel_cli.readers.tissue import without_lettering
from octvessel_cli.scan import Scan, Spacing
from tests.simulated import anatomy_of, small_scan

FIELD = {"size_um": (6000, 1980, 6000), "level": True}
FIBRES = [f"rnfl_thickness_um_{name}" for name in QUADRANTS]


def dome(seed, *signs, **changes):
    return small_scan(seed, Disease(0.6, signs=frozenset(signs), fading=2 * REAL_FADING), **FIELD, **changes)


@pytest.mark.parametrize("seed", [1, 4])
def test_a_top_that_folds_back_into_the_window_is_cut_off(seed):
    truth = dome(seed, depth_offset_um=-750, folds=True)
    result, above = analyse(truth.scan), truth.surfaces.ilm < -20
    assert above.mean() > 0.05
    assert result.surfaces.fitted["ilm"][above].mean() > 0.95
    assert result.measurements.values["onh_volume_mm3"] is None


def test_a_folds_mirrored_surface_is_no_vessel():
    truth = dome(1, depth_offset_um=-750, folds=True)
    far = ~ndimage.binary_dilation(truth.mask, iterations=2) & (truth.surfaces.ilm < 0)
    assert analyse(truth.scan).vessels.mask[far].mean() < 0.03


def test_a_cleft_within_a_cut_off_rim_is_no_fold():
    truth = dome(4, Sign.CLEFT, depth_offset_um=-650)
    ilm = truth.surfaces.ilm
    cleft = ndimage.binary_fill_holes(ilm < 0) & (ilm > 30)
    assert cleft.sum() > 20
    assert np.median(np.abs(anatomy_of(truth.scan).surfaces.ilm - ilm)[cleft]) < 10


def test_a_top_that_is_cut_off_on_one_side_does_not_move_the_disc():
    truth = small_scan(5, 0.25, level=True, tilt=(0.1, 0))
    scan, top = truth.scan, int(np.median(truth.surfaces.ilm[truth.opening]))
    whole, cut = (anatomy_of(replace(scan, voxels=scan.voxels[:, k:].copy())).disc for k in (0, top))
    assert np.hypot(*np.subtract(cut.centre, whole.centre) * scan.spacing.enface_um) < 60


def test_bm_does_not_climb_a_dome_that_fills_the_window():
    truth = small_scan(20144, 1.0, **FIELD)
    assert truth.surfaces.bm.mean() > 0.9 * truth.scan.shape[1]
    volume = analyse(truth.scan).measurements.values["onh_volume_mm3"]
    assert volume == pytest.approx(truth.volume_mm3, rel=0.03)


def test_a_blink_in_strong_noise_is_a_blink():
    truth = small_scan(blink_bscans=30, device=Device(floor=70, gain=60, floor_noise=34, tissue_noise=34))
    assert np.array_equal(anatomy_of(truth.scan).blank, truth.blink)


@pytest.mark.parametrize("severity", [0, 0.4])
def test_a_dense_shadow_is_no_cup(severity):
    truth, patch = small_scan(2, severity, **FIELD), np.s_[15:38, 55:100]
    voxels = truth.scan.voxels.copy()
    voxels[patch[0], :, patch[1]] = np.random.default_rng(0).normal(26, 9, (23, 330, 45)).clip(0)
    result = analyse(replace(truth.scan, voxels=voxels))
    assert result.retina.seen[patch].mean() < 0.02
    assert result.retina.seen.mean() > 0.88
    assert result.measurements.values["retina_thickness_um_superior"] is None
    assert result.measurements.values["onh_volume_mm3"] in (None, pytest.approx(truth.volume_mm3, rel=0.03))
    assert result.quality.status == "review"


@pytest.mark.parametrize("reach", [13, 20])
def test_a_shadow_on_the_disc_is_neither_a_cup_nor_a_fovea(data, reach):
    scan = read_scan(data / "real/cubes/disc.dcm")
    voxels, patch = scan.voxels.copy(), slice(102 - reach, 102 + reach)
    vitreous = scan.voxels[150:, :60, :100]
    voxels[patch, :, patch] = np.random.default_rng(0).choice(vitreous.ravel(), (2 * reach, 340, 2 * reach))
    result = analyse(replace(scan, voxels=voxels))
    assert (result.fovea, result.measurements.values["cup_area_mm2"]) == (None, None)


def test_a_fold_all_around_leaves_the_retina_within_it():
    y, z, x = np.ogrid[-50:50, :200, -50:50]
    height = 100 - np.hypot(y, x) ** 2 / 16
    sharp, fading = z > height, np.exp(-np.abs(z + height) / 30) * (z < -height)
    voxels = (20 + 100 * np.where(height > 0, sharp, fading)).astype(np.uint8)
    found = SimpleNamespace(depths={"ilm": np.abs(height[:, 0])}, blank=np.zeros(100, bool))
    fold = folded(Scan(voxels, Spacing(60, 6, 60)), found)
    assert fold[height[:, 0] < -20].all()
    assert not fold[height[:, 0] > 30].any()


def test_the_rpe_is_seen_on_both_sides_of_a_steep_dome():
    truth = small_scan(1, 0.5, size_um=(6000, 2400, 6000), level=True, tilt=(0.2, 0))
    assert anatomy_of(truth.scan).surfaces.fitted["bm"][~truth.surfaces.fitted["bm"]].mean() < 0.1


def test_nerve_fibres_that_do_not_stand_out_are_withheld_and_the_whole_retina_is_not():
    faint, clear = (analyse(small_scan(seed, **FIELD).scan).measurements for seed in (20035, 2))
    assert "lower edge" in faint.reasons["rnfl_thickness_um"]
    assert faint.values["retina_thickness_um"] > 0
    assert all(clear.values[key] > 0 for key in FIBRES)


@pytest.mark.parametrize("rows", [slice(115, 175), slice(150, 170), slice(318, 334)], ids=str)
def test_a_wiped_box_leaves_each_value_right_or_null(data, rows):
    scan = read_scan(data / "real/cubes/disc.dcm")
    lettered = replace(scan, source=replace(scan.source, lettered=((slice(None), rows, slice(2, 125)),)))
    whole, wiped = (analyse(each).measurements.values for each in (scan, without_lettering(lettered)))
    assert wiped["onh_volume_mm3"] in (None, pytest.approx(whole["onh_volume_mm3"], rel=0.03))
    assert all(wiped[key] in (None, pytest.approx(whole[key], abs=15)) for key in FIBRES)
    assert wiped["onh_volume_mm3"] or rows.stop - rows.start > 20  # one line of text costs no volume


def test_only_a_box_in_speckle_counts_as_wiped():
    scan, depths = small_scan().scan, {"ilm": np.full((96, 150), 100.0)}
    boxed, black, smooth = scan.voxels.copy(), scan.voxels.copy(), np.full_like(scan.voxels, 90)
    boxed[:, 90:110, 30:60], black[:, :150] = 0, 0
    found = [in_wiped_box(replace(scan, voxels=each), depths)["ilm"] for each in (boxed, black, smooth)]
    assert np.flatnonzero(found[0].all(axis=0)).tolist() == list(range(30, 60))
    assert not np.any(found[1:])
    black = scan.voxels * (np.arange(330)[:, None] > 20 + np.arange(150) // 3)
    assert not in_wiped_box(replace(scan, voxels=black), {"ilm": np.full((96, 150), 20.0)})["ilm"].any()
