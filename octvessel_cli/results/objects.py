"""Which DICOM objects a result holds."""

from collections.abc import Iterator

import numpy as np
from pydicom import Dataset

from octvessel_cli.analysis import Analysis
from octvessel_cli.dicom.captures import Placement, capture, place
from octvessel_cli.dicom.filing import Filing, Series
from octvessel_cli.dicom.opt import with_pixels
from octvessel_cli.dicom.reference import Reference
from octvessel_cli.dicom.segmentation import enface_segmentation, volume_segmentation
from octvessel_cli.results import layout
from octvessel_cli.results.canvas import Labels
from octvessel_cli.results.pictures import Picture, enface_grey, failure_picture


def dicom_objects(
    analysis: Analysis, pictures: dict[str, Picture], labels: Labels, filing: Filing, reference: Reference
) -> Iterator[tuple[str, Dataset]]:
    """Each object with its path in the folder, one at a time because an OPT is large."""
    if analysis.volume is None:
        messages = [finding.message for finding in analysis.quality.findings]
        page = np.asarray(failure_picture(messages, labels))
        failure = capture(page, "Analysis failed", filing, Series.FAILURE)
        failure.ImageComments = " ".join([failure.ImageComments, *messages])
        yield f"{layout.DICOM}/failure.dcm", failure
        return

    if reference.own_opt:
        yield layout.OPT, with_pixels(reference.own_opt, analysis.scan)
    yield layout.SEGMENTATION, volume_segmentation(analysis.volume.mask, analysis.model, filing, reference)

    for number, (name, picture) in enumerate(pictures.items(), start=1):
        image = capture(np.asarray(picture.image), picture.title, filing, Series.PICTURES, number)
        stem = f"enface-{name}" if name in layout.ENFACE_TITLES else name
        yield f"{layout.DICOM}/{stem}.dcm", place(image, reference, picture.placement)

    # The 2-D Segmentation needs an image with exactly its pixels, which leaves no room for lettering.
    bare = capture(enface_grey(analysis.enface.total), layout.ENFACE_TITLES["total"], filing, Series.ENFACE)
    yield f"{layout.DICOM}/enface.dcm", place(bare, reference, Placement())
    mask = analysis.vessels.mask
    yield f"{layout.DICOM}/enface-seg.dcm", enface_segmentation(mask, analysis.model, filing, bare)
