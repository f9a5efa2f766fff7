"""The whole job, with the shipped weights."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pydicom
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import octvessel_cli
from octvessel_cli.commands.app import app
from octvessel_cli.compiled import kernel
from octvessel_cli.result.conversion import write_opt
from octvessel_cli.scan import Eye, Scan, Spacing
from octvessel_cli.vessels.default import threshold_by_continuity
from tests.builders import write_export
from tests.simulated import dice, small_scan


def run(*arguments):
    return CliRunner().invoke(app, ["run", *map(str, arguments)])


@pytest.mark.parametrize(
    ("bscans", "severity", "least_dice"), [(144, 0, 0.75), (96, 0, 0.7), (144, 0.5, 0.6), (96, 0.5, 0.55)]
)
def test_vessels_of_a_simulated_disc(bscans, severity, least_dice):
    truth = small_scan(severity=severity, shape=(bscans, 330, 150))
    analysis = octvessel_cli.analyse(truth.scan)
    assert dice(analysis.vessels.mask, truth.mask) > least_dice
    assert np.array_equal(analysis.volume.mask.any(axis=1), analysis.vessels.mask)
    assert analysis.measurements.values["onh_volume_mm3"] == pytest.approx(truth.volume_mm3, rel=0.02)


def test_vessels_of_the_real_macula(data):
    analysis = octvessel_cli.analyse(octvessel_cli.read_scan(data / "real/cubes/macula.dcm"))
    traced = np.asarray(Image.open(data / "real/cubes/macula-vessels.png")) > 0
    assert roc_auc_score(traced.ravel(), analysis.vessels.probability.ravel()) > 0.96
    assert dice(analysis.vessels.mask, traced) > 0.75
    assert analysis.quality.status == "pass"


def test_the_real_disc_gives_one_mask_as_dicom_and_as_an_export(data, tmp_path):
    source = data / "real/cubes/disc.dcm"
    export, options = write_export(tmp_path, octvessel_cli.read_scan(source))
    assert run(source, "--out", tmp_path / "seg.dcm").exit_code == 0
    assert run(export, "--out", tmp_path / "result", *options).exit_code == 0
    mask = np.load(tmp_path / "result/arrays.npz")["mask"]
    assert 0.06 < mask.mean() < 0.2
    segmentation = pydicom.dcmread(tmp_path / "seg.dcm")
    numbers = [
        frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber
        for frame in segmentation.PerFrameFunctionalGroupsSequence
    ]
    # A vessel on the floor of the cup may lie beneath the window, and so in no frame.
    shown = ~(np.load(tmp_path / "result/arrays.npz")["vessel_depth"] > segmentation.Rows - 1)
    assert shown.mean() > 0.99
    assert np.array_equal(segmentation.pixel_array[np.argsort(numbers)].any(axis=1)[shown], mask[shown])


@pytest.mark.parametrize("kind", ["uniform", "speckle", "constant", "black"])
def test_no_retina_is_exit_4_with_no_segmentation(kind, tmp_path):
    rng, shape = np.random.default_rng(0), (60, 300, 110)
    voxels = {
        "uniform": rng.integers(0, 256, shape),
        "speckle": rng.rayleigh(25, shape),
        "constant": np.full(shape, 90),
        "black": np.zeros(shape),
    }[kind]
    write_opt(Scan(voxels.astype(np.uint8), Spacing(80, 6, 45), Eye.LEFT), tmp_path / "scan.dcm")
    assert run(tmp_path / "scan.dcm", "--out", tmp_path / "result").exit_code == 4
    assert json.loads((tmp_path / "result/result.json").read_text())["quality"]["status"] == "fail"
    assert not (tmp_path / "result/dicom/seg.dcm").exists()


def test_a_cube_upside_down_gives_the_same_mask(tmp_path):
    scan = small_scan().scan
    write_opt(replace(scan, voxels=scan.voxels[:, ::-1].copy()), tmp_path / "scan.dcm")
    turned = octvessel_cli.read_scan(tmp_path / "scan.dcm")
    assert np.array_equal(
        octvessel_cli.analyse(turned).vessels.mask, octvessel_cli.analyse(scan).vessels.mask
    )


def test_a_faint_stretch_stays_only_when_it_continues_a_sure_vessel():
    probability = np.zeros((9, 40))
    probability[2], probability[6] = 0.4, 0.55
    probability[2, :6] = probability[8, 20] = 0.99
    assert np.flatnonzero(threshold_by_continuity(probability, (30, 30), 0.5).any(axis=1)).tolist() == [2]


def test_the_installed_command_needs_no_home_folder(tmp_path):
    write_opt(small_scan().scan, tmp_path / "scan.dcm")
    (tmp_path / "file").touch()
    home = str(tmp_path / "file" / "home")  # not even root can make this
    command = [
        shutil.which("octvessel", path=Path(sys.executable).parent),
        "run",
        "scan.dcm",
        "--out",
        "seg.dcm",
    ]
    environment = {**os.environ, "HOME": home, "USERPROFILE": home, "XDG_CACHE_HOME": home}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert pydicom.dcmread(tmp_path / "seg.dcm").pixel_array.any()


def test_a_kernel_compiles_where_there_is_no_place_for_a_cache():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # Numba finds no folder for code without a file
    assert kernel(namespace["double"])(21) == 42


def test_on_windows_kernels_are_cached_at_home_and_not_in_the_install(monkeypatch, tmp_path):
    def triple(x):
        return 3 * x

    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        compiled = kernel(triple)
    assert compiled(14) == 42
    assert list(tmp_path.rglob("*triple*.nbi"))
