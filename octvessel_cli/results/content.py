"""A result without its cube. All but the 3-D files are drawn from this, at first and in any revision."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octvessel_cli.analysis import ModelIdentity
from octvessel_cli.anatomy.model import SURFACE_NAMES, Disc, Surfaces
from octvessel_cli.dicom.filing import Filing
from octvessel_cli.dicom.record import from_record
from octvessel_cli.dicom.reference import Reference
from octvessel_cli.errors import InputError
from octvessel_cli.measures.model import Correction, Status
from octvessel_cli.measures.regions import Retina
from octvessel_cli.results import layout
from octvessel_cli.results.canvas import Labels
from octvessel_cli.results.document import Document
from octvessel_cli.results.layout import Export, Output
from octvessel_cli.results.preview import Preview
from octvessel_cli.results.stored import StoredResult
from octvessel_cli.scan import Spacing


@dataclass(frozen=True, eq=False)
class Content:
    document: Document
    arrays: dict[str, np.ndarray]
    filing: Filing
    """For objects that do not show the mask. Its header names the patient."""
    reference: Reference
    preview: Preview

    def wants(self, kind: Output | Export) -> bool:
        return kind in self.document["outputs"]

    @property
    def failed(self) -> bool:
        return self.filing.quality.status is Status.FAIL

    @property
    def model(self) -> ModelIdentity:
        return ModelIdentity(**self.document["model"])

    @property
    def correction(self) -> Correction:
        return Correction(**self.document["correction"])

    @property
    def mask_filing(self) -> Filing:
        """For objects that show the mask."""
        edit = self.document["edit"]
        return self.filing.with_edit(edit["mask_checksum"]) if edit else self.filing

    @cached_property
    def labels(self) -> Labels:
        retina, assumed = self.retina, self.document["scan"]["orientation_assumed"]
        spacing = Spacing(retina.pixel_um[0], retina.spacing.depth_um, retina.pixel_um[1])
        return Labels(spacing, retina.eye, self.filing.quality.status, assumed, bool(self.document["edit"]))

    @cached_property
    def retina(self) -> Retina:
        arrays, scan, disc = self.arrays, self.document["scan"], self.document["disc"]
        surfaces = Surfaces(
            **{name: arrays[name] for name in SURFACE_NAMES},
            bm_plane=arrays["bm_plane"],
            fitted={name: arrays[f"{name}_fitted"] for name in SURFACE_NAMES},
            shifts=arrays["shift"][:, 0],
        )
        return Retina(
            surfaces,
            disc and Disc(arrays["opening"], arrays["cup"], **disc | {"centre": tuple(disc["centre"])}),
            arrays["blank"][:, 0],
            Spacing(**scan["spacing"]),
            scan["shape"][1],
            self.filing.eye,
            self.correction.scale,
        )


def load_content(stored: StoredResult) -> Content:
    """Raises `InputError` if a part is missing or damaged."""
    document, arrays = stored.document, stored.arrays()
    try:
        filing, reference = from_record((stored.folder / layout.FILING).read_bytes())
        preview = Preview((stored.folder / layout.PREVIEW).read_bytes(), tuple(document["preview_bscans"]))
        content = Content(document, arrays, filing, reference, preview)
        preview.tile(content.retina)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{stored.folder} lacks part of its result, or it is damaged: {layout.FILING}, {layout.PREVIEW} "
            f"and {layout.ARRAYS} must be as they were written. Run the scan again."
        ) from error
    if filing.key != document["uid"]:
        raise InputError(f"{stored.folder / layout.FILING} belongs to another result. Run the scan again.")
    return content
