"""The names in a result folder. The command line imports this, so it stays light."""

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

from octvessel_cli.errors import UsageError

FORMAT = 1

DOCUMENT = "result.json"
ARRAYS = "arrays.npz"
REPORT = "report.html"
OVERLAY = "overlay.png"
MASK = "mask.png"
BSCANS = "bscans.png"
ENFACE = "enface-{}.png"
DICOM = "dicom"
OPT = f"{DICOM}/opt.dcm"
SEGMENTATION = f"{DICOM}/seg.dcm"
MESH = "vessels.ply"
NIFTI_VOLUME = "volume.nii"
NIFTI_MASK = "vessels.nii.gz"

ENFACE_TITLES = {"rpe": "RPE en-face", "inner": "Inner retina en-face", "total": "Total retina en-face"}


class Export(StrEnum):
    """What a result folder holds only on request."""

    PLY = "ply"
    NIFTI = "nifti"


def names_a_file(out: Path) -> bool:
    """Whether `out` asks for just the Segmentation, and not for a folder."""
    return out.suffix.lower() == ".dcm"


def opt_beside(segmentation: Path) -> Path:
    return segmentation.with_stem(f"{segmentation.stem}-opt")


def check_exports(out: Path, exports: Collection[Export]) -> None:
    if exports and names_a_file(out):
        raise UsageError(f"--export adds to a result folder, and {out} is a file. Give --out a folder.")
