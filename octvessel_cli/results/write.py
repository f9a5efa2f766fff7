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
from octvessel_cli.results import layout
from octvessel_cli.results.arrays import collect_arrays, write_arrays
from octvessel_cli.results.bscans import bscans_picture
from octvessel_cli.results.canvas import Labels, png
from octvessel_cli.results.destination import check_destination
from octvessel_cli.results.document import Document, describe, write_document
from octvessel_cli.results.exports import write_nifti, write_ply
from octvessel_cli.results.layout import Export
from octvessel_cli.results.objects import dicom_objects
from octvessel_cli.results.pictures import enface_pictures, mask_picture
from octvessel_cli.results.report import write_report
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
) -> Written:
    """Write `analysis` to `out`, whole or not at all.

    Parameters
    ----------
    out
        A folder that is new or empty; or a name that ends in ``.dcm``, for just the Segmentation.
    overwrite
        Replace an earlier result. Nothing else is ever replaced.
    exports
        Any of "ply" and "nifti", to add to a folder.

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

    with staged_folder(out) as folder:
        _fill(folder, analysis, filing, reference)
        _export(folder, analysis, reference, wanted)
        write_report(document, folder)
        document["seconds"]["write"] = round(time.perf_counter() - started, 3)
        document = write_document(document, folder)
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


def _fill(folder: Path, analysis: Analysis, filing: Filing, reference: Reference) -> None:
    scan = analysis.scan
    arrays = collect_arrays(analysis)
    write_arrays(arrays, folder / layout.ARRAYS)

    labels = Labels(scan.spacing, scan.eye, analysis.quality.status, scan.provenance.orientation_assumed)
    pictures = enface_pictures(arrays, labels)
    images = {
        layout.OVERLAY: pictures["overlay"].image,
        layout.MASK: mask_picture(arrays["mask"]),
        layout.BSCANS: bscans_picture(analysis, labels),
        **{layout.ENFACE.format(name): pictures[name].image for name in layout.ENFACE_TITLES},
    }
    for name, image in images.items():
        (folder / name).write_bytes(png(image))

    (folder / layout.DICOM).mkdir()
    for name, dataset in dicom_objects(analysis, pictures, labels, filing, reference):
        save(dataset, folder / name)


def _export(folder: Path, analysis: Analysis, reference: Reference, wanted: set[Export]) -> None:
    volume, geometry = analysis.volume, reference.geometry
    if Export.NIFTI in wanted:
        write_nifti(analysis.scan.voxels, geometry, folder / layout.NIFTI_VOLUME)
    if volume and Export.NIFTI in wanted:
        write_nifti(volume.mask, geometry, folder / layout.NIFTI_MASK)
    if volume and Export.PLY in wanted:
        write_ply(volume.mesh, geometry, folder / layout.MESH)
