import numpy as np
import pydicom
from typer.testing import CliRunner

from octvessel_cli.commands.app import app
from octvessel_cli.readers.find import read_scan
from octvessel_cli.scan import Eye
from tests.builders import EXPORT_NAME, SPACING, make_scan, write_export
from tests.validators import dcentvfy_errors, dciodvfy_errors


def convert(*arguments):
    return CliRunner().invoke(app, ["convert", *map(str, arguments)], catch_exceptions=False)


def test_an_export_becomes_a_valid_opt_with_the_same_voxels(tmp_path):
    export, options = write_export(tmp_path, make_scan())
    result = convert(export, "--out", tmp_path / "scan.dcm", *options)
    assert result.exit_code == 0
    assert "--flip-vertical" in result.stdout

    scan = read_scan(tmp_path / "scan.dcm")
    np.testing.assert_array_equal(scan.voxels, make_scan().voxels)
    assert (scan.spacing, scan.eye, str(scan.date)) == (SPACING, Eye.RIGHT, "2021-03-14")
    assert scan.provenance.orientation_assumed
    assert scan.source.header.PatientID == "P_0417"
    assert dciodvfy_errors(tmp_path / "scan.dcm") == []


def test_a_flip_is_a_new_object_and_needs_overwrite(tmp_path):
    export, options = write_export(tmp_path, make_scan())
    arguments = [export, "--out", tmp_path / "scan.dcm", *options]
    convert(*arguments)
    before = pydicom.dcmread(tmp_path / "scan.dcm")
    assert convert(*arguments, "--flip-vertical").exit_code == 2
    assert convert(*arguments, "--flip-vertical", "--overwrite").exit_code == 0
    after = pydicom.dcmread(tmp_path / "scan.dcm")
    np.testing.assert_array_equal(after.pixel_array, before.pixel_array[::-1])
    assert after.SOPInstanceUID != before.SOPInstanceUID


def test_both_eyes_are_converted_one_by_one_into_one_study(tmp_path):
    right, options = write_export(tmp_path, make_scan())
    left, _ = write_export(tmp_path, make_scan(seed=1), EXPORT_NAME.replace("9-8-0_OD", "9-12-0_OS"))
    assert convert(tmp_path, "--out", tmp_path / "both.dcm", *options).exit_code == 2
    outs = [tmp_path / "right.dcm", tmp_path / "left.dcm"]
    for export, out in zip((right, left), outs, strict=True):
        convert(export, "--out", out, *options)
    assert len({pydicom.dcmread(out).StudyInstanceUID for out in outs}) == 1
    assert dcentvfy_errors(outs) == []


def test_out_must_be_a_dcm_file(tmp_path):
    export, options = write_export(tmp_path, make_scan())
    result = convert(export, "--out", export, "--overwrite", *options)
    assert result.exit_code == 2
    assert ".dcm" in result.stderr
