"""`batch --convert-only` against OCT-Converter 0.7.0, on the same full-size Cirrus exports, a process each.

OCT-Converter is no dependency of ours. Install it into a folder of its own, and name that folder:

    python -m pip install --target /tmp/oct-converter OCT-Converter==0.7.0
    python -m benchmarks.archive_conversion /tmp/oct-converter [--cubes 10]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom

from benchmarks.archive import export_name, time_batch
from octvessel_cli.lab.simulation.cubes import simulate

SPACING_MM = (6 / 200, 2 / 1024, 6 / 200)
THEIRS = """
import json, sys, time
from importlib.metadata import version
from oct_converter.dicom import create_dicom_from_oct
ends = []
for path in sys.argv[2:]:
    create_dicom_from_oct(path, sys.argv[1], rows=1024, cols=200)
    ends.append(time.perf_counter())
print(json.dumps([version("oct-converter"), (ends[-1] - ends[0]) / (len(ends) - 1)]))
"""


def is_exact(path: Path, voxels: np.ndarray) -> tuple[bool, bool]:
    """Whether the voxels are the export's, in any direction along each axis, and whether the spacing is."""
    opt = pydicom.dcmread(path)
    pixels, measures = opt.pixel_array, opt.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    turns = ((), (0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2))
    spacing = tuple(map(float, (measures.SliceThickness, *measures.PixelSpacing)))
    return any(np.array_equal(np.flip(pixels, axes), voxels) for axes in turns), spacing == SPACING_MM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("installed", type=Path, help="the folder that OCT-Converter was installed into")
    parser.add_argument("--cubes", type=int, default=10, choices=range(2, 101), metavar="N")
    given = parser.parse_args()
    if not (given.installed / "oct_converter").is_dir():
        parser.error(f"OCT-Converter is not in {given.installed}. --help says how to install it.")

    voxels = simulate(0).scan.voxels
    with tempfile.TemporaryDirectory() as name:
        source, ours, theirs = (Path(name, part) for part in ("in", "ours", "theirs"))
        source.mkdir()
        exports = [source / export_name(n, "OD", "Optic Disc Cube 200x200") for n in range(given.cubes)]
        for path in exports:
            voxels[::-1, ::-1, ::-1].tofile(path)
        timing = time_batch(source, ours, "--convert-only", workers=1)

        start = time.perf_counter()
        environment = os.environ | {"PYTHONPATH": str(given.installed)}
        command = [sys.executable, "-c", THEIRS, str(theirs), *map(str, exports)]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
        seconds = time.perf_counter() - start
        version, a_cube_s = json.loads(done.stdout.splitlines()[-1])

        print(f"{given.cubes} exports of a simulated cube of {voxels.shape}, converted one at a time")
        for tool, out, each_s, all_s in (
            ("octvessel", ours, timing.a_scan_s, timing.seconds),
            (f"OCT-Converter {version}", theirs, a_cube_s, seconds),
        ):
            checks = [is_exact(path, voxels) for path in out.rglob("*.dcm")]
            same, spaced = map(sum, zip(*checks, strict=True))
            print(
                f"  {tool}: {each_s:.2f} s a cube after the first, {all_s:.1f} s in all; "
                f"voxels exact in {same} and spacing in {spaced} of {len(checks)}"
            )
        print(
            f"  {a_cube_s / timing.a_scan_s:.1f} times as fast a cube, {seconds / timing.seconds:.1f} in all"
        )


if __name__ == "__main__":
    main()
