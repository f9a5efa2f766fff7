"""Where the objects of one analysis are filed: their study, series and UIDs."""

from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from pydicom import Dataset

from octvessel_cli.analysis import Analysis
from octvessel_cli.dicom.common import MAKER, PLACEHOLDER_SERIAL
from octvessel_cli.dicom.geometry import caveats
from octvessel_cli.dicom.header import shared_header, source_checksum
from octvessel_cli.dicom.reference import Reference
from octvessel_cli.dicom.uids import derive_uid
from octvessel_cli.measures.model import Status
from octvessel_cli.scan import Eye
from octvessel_cli.version import __version__
from octvessel_cli.wording import EYE_ABBREVIATIONS, RESEARCH_ONLY

_FROM_THE_CLOCK = (
    "InstanceCreationDate",
    "InstanceCreationTime",
    "DateOfSecondaryCapture",
    "TimeOfSecondaryCapture",
)


class Series(Enum):
    """A series' number and description. Pictures come first, because every viewer shows them."""

    FAILURE = (9001, "analysis failed")
    PICTURES = (9002, "vessel pictures")
    VESSELS = (9003, "vessels")
    ENFACE = (9004, "en-face image")
    ENFACE_VESSELS = (9005, "en-face vessels")


@dataclass(frozen=True, eq=False)
class Filing:
    header: Dataset
    """What `shared_header` gives."""
    key: str
    """Stands for all the inputs of the analysis. Every UID derives from it."""
    eye: Eye | None
    status: Status
    notes: tuple[str, ...]
    """Sentences for each object's comments."""

    def identity(self, series: Series, number: int = 1) -> dict[str, Any]:
        """The arguments that highdicom's constructors share."""
        series_number, words = series.value
        verdict = " (review)" if self.status is Status.REVIEW else ""
        return {
            "series_instance_uid": derive_uid("series", self.key, series.name),
            "series_number": series_number,
            "series_description": f"RESEARCH {words} {EYE_ABBREVIATIONS[self.eye]}{verdict}",
            "sop_instance_uid": derive_uid("instance", self.key, series.name, number),
            "instance_number": number,
            "manufacturer": MAKER,
            "manufacturer_model_name": MAKER,
            "software_versions": __version__,
            "device_serial_number": PLACEHOLDER_SERIAL,
        }

    def finish(self, dataset: Dataset, title: str) -> Dataset:
        """File what highdicom built under the patient, and take out what would differ in a repeat.

        highdicom never sees the patient: it refuses harmless faults, and its warnings quote names.
        """
        dataset.update(self.header)
        verdict = f"{title}, {EYE_ABBREVIATIONS[self.eye]}. Quality: {self.status}."
        dataset.ImageComments = " ".join([f"{RESEARCH_ONLY}.", verdict, *self.notes])
        for keyword in _FROM_THE_CLOCK:
            dataset.pop(keyword, None)
        for equipment in dataset.get("ContributingEquipmentSequence", []):
            equipment.pop("ContributionDateTime", None)
        for keyword in ("DimensionOrganizationSequence", "DimensionIndexSequence"):
            for dimension in dataset.get(keyword, []):
                dimension.DimensionOrganizationUID = derive_uid("dimensions", dataset.SOPInstanceUID)
        return dataset


def file_analysis(analysis: Analysis, reference: Reference) -> Filing:
    scan, stored = analysis.scan, reference.stored
    header = shared_header(scan)
    notes = caveats(scan, nominal=reference.geometry.nominal)
    key = derive_uid(
        "analysis",
        header.to_json_dict(),
        source_checksum(scan),
        reference.instance_uids,
        (stored.frames, stored.depth_reversed, stored.ascans_reversed),
        asdict(scan.spacing),
        notes,
        (analysis.model.checksum, analysis.surface_model.checksum),
        asdict(analysis.settings),
        __version__,
    )
    return Filing(header, key, scan.eye, analysis.quality.status, notes)
