from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from octvessel_cli.lab.simulation.cubes import Acquisition, simulate
from octvessel_cli.lab.simulation.traced_trees import Forest, tree_from_tracing
from octvessel_cli.scan import Eye
from tests.simulated import SMALL, small_scan


def test_a_seed_is_one_eye_wherever_the_scan_is_aimed():
    first = small_scan(severity=0.3)
    again = small_scan(severity=0.3, centre_um=(5 * 32, 2 * 45))
    assert (first.mask[2:, 5:] != again.mask[:-2, :-5]).mean() < 0.001
    thickness = [s.surfaces.bm - s.surfaces.ilm for s in (first, again)]
    assert np.abs(thickness[0][2:, 5:] - thickness[1][:-2, :-5]).max() < 0.1


def test_a_left_eye_mirrors_the_right():
    left = simulate(1, acquisition=SMALL, eye=Eye.LEFT)
    assert left.scan.eye is Eye.LEFT
    assert np.array_equal(left.mask[:, ::-1], small_scan().mask)


def test_a_scan_repeats_and_another_seed_changes_only_its_speckle():
    assert np.array_equal(simulate(1, acquisition=SMALL).scan.voxels, small_scan().scan.voxels)
    other = simulate(1, acquisition=replace(SMALL, seed=1))
    assert np.array_equal(other.mask, small_scan().mask)
    assert not np.array_equal(other.scan.voxels, small_scan().scan.voxels)


@pytest.mark.parametrize(("severity", "least", "most"), [(0, 8.5, 13), (0.5, 17, 21.5), (1, 25, 30)])
def test_severity_spans_the_published_volumes(severity, least, most):
    truth = simulate(2, severity=severity, acquisition=Acquisition(shape=(50, 64, 60)))
    assert least < truth.volume_mm3 < most


def test_the_picture_agrees_with_the_truth():
    truth = small_scan(tilt=(0.1, 0.05), jitter_um=30)
    rows, columns = np.indices(truth.mask.shape)

    def grey(depth):
        return truth.scan.voxels[rows, np.rint(depth).astype(int), columns]

    assert grey(truth.surfaces.ilm - 3).mean() == pytest.approx(27, abs=4)
    assert grey(truth.surfaces.ilm + 2).mean() > 70
    rpe, outside = grey(truth.surfaces.bm - 2), ~truth.opening
    assert rpe[outside & truth.mask].mean() + 8 < rpe[outside & ~truth.mask].mean()


def test_a_tracing_keeps_its_width():
    rows, columns = np.indices((480, 800))
    band = np.abs((rows - 240) * 0.8 - (columns - 400) * 0.6) < 12
    share = ndimage.uniform_filter(band.astype(float), 4)[::4, ::4]
    assert np.median(tree_from_tracing(share, (60, 100), 15).points[:, 2]) == pytest.approx(45, rel=0.15)


def test_no_subject_is_both_trained_and_tested_on(data):
    subjects = [
        {path.name.removesuffix("-vessels.png").rstrip("LR") for path in forest.tracings}
        for forest in (Forest.from_folder(data / "training", held_out=held) for held in (False, True))
    ]
    assert min(map(len, subjects)) > 5
    assert not subjects[0] & subjects[1]
