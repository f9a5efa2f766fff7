"""Whether a place may be written to. Only an earlier result is ever replaced, and only on request."""

import os
from pathlib import Path

from pydicom.uid import OphthalmicTomographyImageStorage, SegmentationStorage

from octvessel_cli.dicom.common import own_instance_uid
from octvessel_cli.dicom.reference import needs_opt
from octvessel_cli.errors import InputError, UsageError
from octvessel_cli.results import layout
from octvessel_cli.results.staging import require_room_for
from octvessel_cli.results.stored import open_result
from octvessel_cli.scan import Scan

_FILE_SUFFIXES = {".dicom", ".nii", ".gz", ".nrrd", ".ply", ".png", ".json", ".npz", ".html", ".pdf", ".csv"}
_LEFT_BY_FILE_MANAGERS = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_destination(out: Path, scan: Scan | None = None, *, overwrite: bool = False) -> None:
    """Raise `UsageError` unless the result of `scan` may go to `out`, a folder or a ``.dcm`` file."""
    if not layout.names_a_file(out):
        _check_folder(out, scan, overwrite)
        return
    _check_file(out, SegmentationStorage, scan, overwrite)
    if scan and needs_opt(scan):
        check_opt_destination(layout.opt_beside(out), scan, overwrite=overwrite)


def check_opt_destination(out: Path, scan: Scan | None = None, *, overwrite: bool = False) -> None:
    """Raise `UsageError` unless `scan` may be written to `out` as an OPT."""
    _check_file(out, OphthalmicTomographyImageStorage, scan, overwrite)


def check_parent(out: Path) -> None:
    """Raise `UsageError` unless `out` may take a subfolder for each of several scans."""
    if (out / layout.DOCUMENT).exists():
        raise UsageError(f"{out} holds one scan's result, and these are several scans. Choose another --out.")
    _refuse_file_name(out)
    require_room_for(out / "scan")


def _check_file(out: Path, sop_class: str, scan: Scan | None, overwrite: bool) -> None:
    require_room_for(out)
    if not out.exists():
        return
    if not out.is_file() or (out.stat().st_size and not own_instance_uid(out, sop_class)):
        raise UsageError(
            f"{out} exists, and is not an earlier result of this kind. Even --overwrite leaves it alone: "
            "choose another --out."
        )
    _refuse_to_replace_source(out, scan)
    if not overwrite:
        raise UsageError(f"{out} exists. Give --overwrite to replace it, or choose another --out.")


def _check_folder(out: Path, scan: Scan | None, overwrite: bool) -> None:
    _refuse_file_name(out)
    if Path.cwd().is_relative_to(out.resolve()) or os.path.ismount(out.resolve()):
        raise UsageError(
            f"A result is a folder of its own, which cannot take the place of the current folder or of a "
            f"drive. Name a new one, such as --out {out / 'result'}."
        )
    require_room_for(out)
    if not out.exists():
        return
    if not out.is_dir():
        raise UsageError(f"{out} is a file. Give --out a new folder, or a name that ends in .dcm.")
    if all(entry.name in _LEFT_BY_FILE_MANAGERS for entry in out.iterdir()):
        return
    try:
        listed = open_result(out).document["files"]
    except InputError as error:
        raise UsageError(
            f"{out} is not empty, and is not an earlier result. Even --overwrite leaves it alone: "
            f"name a new folder, such as --out {out / 'result'}."
        ) from error
    if not overwrite:
        raise UsageError(f"{out} holds a result. Give --overwrite to replace it, or choose another --out.")
    _refuse_to_replace_source(out / layout.OPT, scan)
    known = {*listed, layout.DOCUMENT, layout.DICOM}
    known |= {parent.as_posix() for name in listed for parent in Path(str(name)).parents}
    for path in sorted(out.rglob("*")):
        if path.relative_to(out).as_posix() not in known and path.name not in _LEFT_BY_FILE_MANAGERS:
            raise UsageError(
                f"{path} is no part of the earlier result, and --overwrite would delete it. "
                "Move it away, or choose another --out."
            )


def _refuse_file_name(out: Path) -> None:
    if out.suffix.lower() in _FILE_SUFFIXES and not out.is_dir():
        raise UsageError(
            f"--out takes a folder or a name that ends in .dcm, not a {out.suffix} file. "
            "The folder holds pictures and arrays, and with --export also NIfTI and PLY."
        )


def _refuse_to_replace_source(path: Path, scan: Scan | None) -> None:
    uid = scan.source.header.get("SOPInstanceUID") if scan and scan.source else None
    if uid and path.is_file() and own_instance_uid(path, OphthalmicTomographyImageStorage) == uid:
        raise UsageError(f"{path} is the scan being read, and is never replaced. Choose another --out.")
