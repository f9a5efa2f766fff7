"""The names in a result folder. The command line imports this, so it stays light."""

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

from octvessel_cli.errors import UsageError

FORMAT = 1

DOCUMENT = "result.json"
ARRAYS = "arrays.npz"
FILING = "filing.json"
PREVIEW = "preview.jpg"
SEGMENTS = "segments.csv"
REPORT = "report.html"
OVERLAY = "overlay.png"
MASK = "mask.png"
BSCANS = "bscans.png"
THICKNESS = "thickness.png"
ENFACE = "enface-{}.png"
PHOTO = "fundus.png"
"""The registered photo over exactly the scan's field, unlettered. The report shows it if it is there."""
CHECKERBOARD = "fundus-checkerboard.png"
WHOLE_PHOTO = "fundus-overlay.png"
KIT_PICTURE = "tracing-kit/{}.png"
KIT_PHOTO = KIT_PICTURE.format("photo")
DICOM = "dicom"
OPT = f"{DICOM}/opt.dcm"
SUMMARY = f"{DICOM}/summary.dcm"
FAILURE = f"{DICOM}/failure.dcm"
OVERLAY_CAPTURE = f"{DICOM}/overlay.dcm"
PHOTO_CAPTURE = f"{DICOM}/fundus.dcm"
CHECKERBOARD_CAPTURE = f"{DICOM}/fundus-checkerboard.dcm"
BSCANS_CAPTURE = f"{DICOM}/bscans.dcm"
PDF = f"{DICOM}/summary-pdf.dcm"
SEGMENTATION = f"{DICOM}/seg.dcm"
ENFACE_IMAGE = f"{DICOM}/enface.dcm"
ENFACE_SEGMENTATION = f"{DICOM}/enface-seg.dcm"
MEASUREMENTS = f"{DICOM}/measurements.dcm"
MESH = "vessels.ply"
NIFTI_VOLUME = "volume.nii"
NIFTI_MASK = "vessels.nii.gz"
ORIGINAL = "original"
"""Holds what the first corrected mask replaced."""

SHOWING_THE_MASK = frozenset(
    {SEGMENTS, OVERLAY, MASK, BSCANS, MESH, NIFTI_MASK, WHOLE_PHOTO}
    | {SUMMARY, OVERLAY_CAPTURE, BSCANS_CAPTURE, PDF, SEGMENTATION, ENFACE_SEGMENTATION, MEASUREMENTS}
)
"""What a corrected mask makes stale. Each is written anew or else taken out."""
SHOWING_THE_PHOTO = (PHOTO, CHECKERBOARD, WHOLE_PHOTO, KIT_PHOTO, PHOTO_CAPTURE, CHECKERBOARD_CAPTURE)

ENFACE_TITLES = {"rpe": "RPE en-face", "inner": "Inner retina en-face", "total": "Total retina en-face"}


class Output(StrEnum):
    """What a result folder holds unless it is told otherwise. The numbers and arrays are always there."""

    REPORT = "report"
    PICTURES = "pictures"
    CAPTURES = "captures"
    SEG = "seg"
    SR = "sr"
    OPT = "opt"
    WHOLE_PHOTO = "whole-photo"
    """Apart from the other pictures, since a camera may have written the patient's name into it."""


class Export(StrEnum):
    """What a result folder holds only on request."""

    PLY = "ply"
    NIFTI = "nifti"
    PDF = "pdf"
    BSCANS = "bscans"
    KIT = "kit"


def names_a_file(out: Path) -> bool:
    """Whether `out` asks for just the Segmentation, and not for a folder."""
    return out.suffix.lower() == ".dcm"


def opt_beside(segmentation: Path) -> Path:
    return segmentation.with_stem(f"{segmentation.stem}-opt")


def check_exports(out: Path, exports: Collection[Export]) -> None:
    if exports and names_a_file(out):
        raise UsageError(f"--export adds to a result folder, and {out} is a file. Give --out a folder.")
