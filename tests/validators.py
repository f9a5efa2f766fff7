"""Other people's programs, as judges of the DICOM that we write."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK

_EVERY_OPT_DRAWS = ("ConcatenationFrameOffsetNumber", "InConcatenationNumber", "InConcatenationTotalNumber")


def program(name, package):
    path = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is missing: install {package}")
    return path


def _errors(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    lines = done.stderr.splitlines()
    errors = [line for line in lines if "Error" in line]
    assert errors or done.returncode == 0, done.stderr
    return errors, lines


def dciodvfy_errors(path):
    """All but the three that no OPT can avoid."""
    errors, lines = _errors(program("dciodvfy", "dicom3tools"), path)
    allowed = _EVERY_OPT_DRAWS if "OphthalmicTomographyImage" in lines else ()
    return [line for line in errors if not any(f"<{name}>" in line for name in allowed)]


def dcentvfy_errors(paths):
    """Where files disagree about their patient, study or series."""
    return _errors(program("dcentvfy", "dicom3tools"), *paths)[0]


def dcmqi_points(path, scratch):
    """The centre of each voxel of segment 1 in millimetres, as dcmqi (3D Slicer's reader) sees it."""
    scratch.mkdir()
    command = [program("segimage2itkimage", "dcmqi"), "--inputDICOM", path, "--outputDirectory", scratch]
    subprocess.run(command, check=True, capture_output=True)
    (file,) = scratch.glob("*.nrrd")
    image = SimpleITK.ReadImage(file)
    indices = np.argwhere(SimpleITK.GetArrayFromImage(image) == 1)[:, ::-1]
    return np.array([image.TransformIndexToPhysicalPoint(index) for index in indices.tolist()])


def brightest_points(opt):
    """The centre of each voxel of value 255 in millimetres, by the standard's formula."""
    shared = opt.SharedFunctionalGroupsSequence[0]
    along, down = np.array(shared.PlaneOrientationSequence[0].ImageOrientationPatient, float).reshape(2, 3)
    row_mm, column_mm = map(float, shared.PixelMeasuresSequence[0].PixelSpacing)
    frames = opt.PerFrameFunctionalGroupsSequence
    corners = np.array([frame.PlanePositionSequence[0].ImagePositionPatient for frame in frames], float)
    pixels = np.frombuffer(opt.PixelData, np.uint8, len(frames) * opt.Rows * opt.Columns)
    frame, row, column = np.nonzero(pixels.reshape(-1, opt.Rows, opt.Columns) == 255)
    return corners[frame] + np.outer(row * row_mm, down) + np.outer(column * column_mm, along)


def assert_same_points(found, expected):
    assert len(found) == len(expected) > 0
    distances = np.linalg.norm(found[:, None] - expected, axis=-1)
    assert distances.min(axis=0).max() < 1e-3
