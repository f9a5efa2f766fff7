"""Write a scan as a standard OPT file."""

from os import PathLike
from pathlib import Path

from octvessel_cli.dicom.opt import opt_header, save_opt
from octvessel_cli.results.destination import check_opt_destination
from octvessel_cli.results.staging import staged_file
from octvessel_cli.scan import Scan


def write_opt(scan: Scan, out: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write the voxels unchanged, whole or not at all. An export gives the OPT that its result holds."""
    check_opt_destination(Path(out), scan, overwrite=overwrite)
    opt = opt_header(scan)
    with staged_file(Path(out)) as staging:
        save_opt(opt, scan, staging)
