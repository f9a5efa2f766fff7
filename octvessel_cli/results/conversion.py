"""Write a scan as a standard OPT file."""

from os import PathLike
from pathlib import Path

from octvessel_cli.dicom.opt import save_opt, volume_header
from octvessel_cli.results.destination import check_opt_destination
from octvessel_cli.results.staging import staged_file
from octvessel_cli.scan import Scan


def write_opt(
    scan: Scan, out: str | PathLike[str], *, overwrite: bool = False, as_read: bool = False
) -> None:
    """Write the voxels unchanged, whole or not at all. An export gives the OPT that its result holds.

    `as_read` saves hashing voxels again that come straight from a reader.
    """
    check_opt_destination(Path(out), scan, overwrite=overwrite)
    opt = volume_header(scan, as_read=as_read)
    with staged_file(Path(out)) as staging:
        save_opt(opt, scan, staging)
