"""What format 1 stored must open in every release. The sample is a simulated scan; never make it anew."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from octvessel_cli import open_result
from octvessel_cli.commands.app import app
from octvessel_cli.vessels.models import load_model

VOLUME_MM3 = 4.26804


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def octvessel(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr


def test_a_result_opens_and_can_be_measured_again(stored):
    (folder,) = (stored / "batch/scans").iterdir()
    assert len(open_result(folder).dicom_paths()) == 4
    before = open_result(folder).document["measurements"]
    shutil.copy(folder / "mask.png", stored / "corrected.png")
    octvessel("measure", folder, "--mask", stored / "corrected.png", "--scan", stored / "in/scan.dcm")
    after = open_result(folder).document["measurements"]
    assert before["onh_volume_mm3"] == VOLUME_MM3
    assert after["onh_volume_mm3"] == pytest.approx(VOLUME_MM3, rel=1e-4)


def test_a_batch_goes_on(stored):
    (earlier,) = (stored / "batch/scans").iterdir()
    octvessel("batch", stored / "in", "--out", stored / "batch", "--outputs", "seg,sr", "--workers", 1)
    with (stored / "batch/summary.csv").open(encoding="utf-8-sig") as table:
        (row,) = csv.DictReader(table)
    assert row["status"] == "done"
    assert open_result(earlier).document["measurements"]["onh_volume_mm3"] == VOLUME_MM3
    assert float(row["onh_volume_mm3"]) == pytest.approx(VOLUME_MM3, rel=0.03)


def test_a_model_loads_and_answers(stored):
    picture = np.random.default_rng(0).random((40, 56))
    probability = load_model(stored / "model", "cpu").method.from_pictures([picture], (30, 30))
    assert probability.shape == picture.shape
    assert 0 < probability.min() < probability.max() < 1
