"""Write an analysis as a result folder or as just its Segmentation."""

import time
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from octvessel_cli.analysis import Analysis
from octvessel_cli.dicom.common import save
from octvessel_cli.dicom.filing import Filing, file_analysis
from octvessel_cli.dicom.opt import with_pixels
from octvessel_cli.dicom.reference import Reference, refer_to
from octvessel_cli.dicom.segmentation import volume_segmentation
from octvessel_cli.errors import OctvesselError
from octvessel_cli.registration.model import Registration
from octvessel_cli.results import layout
from octvessel_cli.results.arrays import collect_arrays
from octvessel_cli.results.content import Content
from octvessel_cli.results.destination import check_destination
from octvessel_cli.results.document import Document, describe, write_document
from octvessel_cli.results.files import write_mask_files, write_scan_files, write_volume_files
from octvessel_cli.results.layout import Export, Output
from octvessel_cli.results.photo import photo_addition
from octvessel_cli.results.preview import make_preview
from octvessel_cli.results.revise import apply, complete
from octvessel_cli.results.staging import staged_file, staged_folder


class QualityError(OctvesselError):
    """Just a Segmentation was asked for, and an analysis of quality ``fail`` has none."""

    exit_code = 4

    def __init__(self, message: str, document: Document) -> None:
        super().__init__(message)
        self.document = document


@dataclass(frozen=True)
class Written:
    paths: tuple[Path, ...]
    """The folder; or the Segmentation, and the OPT if one went beside it."""
    document: Document
    """What ``result.json`` holds, or would."""


def write_result(
    analysis: Analysis,
    out: str | PathLike[str],
    *,
    overwrite: bool = False,
    exports: Collection[Export | str] = (),
    outputs: Collection[Output | str] = tuple(Output),
    registration: Registration | None = None,
) -> Written:
    """Write `analysis` to `out`, whole or not at all.

    Parameters
    ----------
    out
        A folder that is new or empty; or a name that ends in ``.dcm``, for just the Segmentation.
    overwrite
        Replace an earlier result. Nothing else is ever replaced.
    exports
        Any of "ply", "nifti", "pdf", "bscans" and "kit", to add to a folder.
    outputs
        Which of "report", "pictures", "captures", "seg", "sr", "opt" and "whole-photo" a folder holds.
    registration
        What `register` made of this analysis and a photo, to add to a folder.

    Raises
    ------
    UsageError
        If `out` may not be written to.
    InputError
        If the scan has to be written as an OPT and its eye is unknown.
    QualityError
        If just the Segmentation is asked for and the quality is ``fail``.
    """
    out, wanted = Path(out), {Export(export) for export in exports}
    layout.check_exports(out, wanted)
    check_destination(out, analysis.scan, overwrite=overwrite)
    started = time.perf_counter()
    reference = refer_to(analysis.scan)
    filing = file_analysis(analysis, reference)
    document = describe(analysis, reference, filing.key)
    if layout.names_a_file(out):
        return Written(_write_segmentation(analysis, filing, reference, document, out), document)

    preview = make_preview(analysis.scan.voxels, analysis.disc)
    document["outputs"] = sorted(kind.value for kind in {*map(Output, outputs), *wanted})
    document["preview_bscans"] = list(preview.bscans)
    content = Content(document, collect_arrays(analysis), filing, reference, preview)
    with staged_folder(out) as folder:
        write_scan_files(content, analysis.scan, folder)
        write_volume_files(content, analysis.scan.voxels, analysis.volume, folder)
        write_mask_files(content, analysis.measurements, folder)
        if registration:
            content = apply(photo_addition(registration, content), content, folder)
        complete(content, folder)
        content.document["seconds"]["write"] = round(time.perf_counter() - started, 3)
        document = write_document(content.document, folder)
        check_destination(out, analysis.scan, overwrite=overwrite)  # something may have come meanwhile
    return Written((out,), document)


def _write_segmentation(
    analysis: Analysis, filing: Filing, reference: Reference, document: Document, out: Path
) -> tuple[Path, ...]:
    if analysis.volume is None:
        findings = " ".join(finding.message for finding in analysis.quality.findings)
        raise QualityError(
            f"The quality is fail, so {out} was not written. {findings} "
            "Give --out a folder for pictures of what went wrong.",
            document,
        )
    objects = {out: volume_segmentation(analysis.volume.mask, analysis.model, filing, reference)}
    if reference.own_opt:
        objects[layout.opt_beside(out)] = with_pixels(reference.own_opt, analysis.scan)
    with ExitStack() as stack:  # neither is moved into place until both are written
        for path, dataset in objects.items():
            save(dataset, stack.enter_context(staged_file(path)))
    return tuple(objects)
