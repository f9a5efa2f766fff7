"""Where the objects of one analysis are filed: their study, series and UIDs."""

from dataclasses import asdict, dataclass, replace
from enum import Enum
from typing import Any

from pydicom import Dataset

from octvessel_cli.analysis import Analysis
from octvessel_cli.dicom.common import MAKER, PLACEHOLDER_SERIAL, item
from octvessel_cli.dicom.geometry import caveats
from octvessel_cli.dicom.header import shared_header, source_checksum
from octvessel_cli.dicom.reference import Reference
from octvessel_cli.dicom.uids import derive_uid
from octvessel_cli.measures.model import Quality, Status
from octvessel_cli.scan import Eye
from octvessel_cli.version import __version__
from octvessel_cli.wording import EDITED_NOTE, EYE_ABBREVIATIONS, RESEARCH_ONLY

_FROM_THE_CLOCK = (
    "InstanceCreationDate",
    "InstanceCreationTime",
    "DateOfSecondaryCapture",
    "TimeOfSecondaryCapture",
)
_OF_IMAGES_ONLY = (
    "ImageComments",
    "LossyImageCompression",
    "LossyImageCompressionRatio",
    "LossyImageCompressionMethod",
)


class Series(Enum):
    """A series' number and description. The summary and pictures come first: every viewer shows them."""

    FAILURE = (9001, "analysis failed")
    SUMMARY = (9001, "summary")
    OVERLAY = (9002, "vessel overlay")
    PICTURES = (9003, "en-face pictures")
    PHOTO = (9004, "registered photo")
    BSCANS = (9005, "B-scans")
    PDF = (9006, "summary PDF")
    VESSELS = (9007, "vessels")
    ENFACE = (9008, "en-face image")
    ENFACE_VESSELS = (9009, "en-face vessels")
    MEASUREMENTS = (9010, "measurements")


@dataclass(frozen=True, eq=False)
class Filing:
    header: Dataset
    """What `shared_header` gives."""
    key: str
    """Stands for all the inputs of an object. Every UID derives from it."""
    eye: Eye | None
    quality: Quality
    """The analysis' own. What a photo adds later is not in it, so that no object changes."""
    notes: tuple[str, ...]
    """Sentences for each object's comments."""
    edited: bool = False

    def showing(self, *inputs: object) -> "Filing":
        """For objects that depend on something more, such as a photo's checksum."""
        return replace(self, key=derive_uid(self.key, __version__, *inputs))

    def with_edit(self, mask_checksum: str) -> "Filing":
        """For objects that show a corrected mask."""
        return replace(self.showing("edit", mask_checksum), notes=(EDITED_NOTE, *self.notes), edited=True)

    def instance_uid(self, series: Series, number: int = 1) -> str:
        return derive_uid("instance", self.key, series.name, number)

    def series_uid(self, series: Series) -> str:
        return derive_uid("series", self.key, series.name)

    def identity(self, series: Series, number: int = 1) -> dict[str, Any]:
        """The arguments that highdicom's constructors share."""
        series_number, words = series.value
        verdict = " (review)" if self.quality.status is Status.REVIEW else ""
        edited = "edited " if self.edited else ""
        return {
            "series_instance_uid": self.series_uid(series),
            "series_number": series_number,
            "series_description": f"RESEARCH {edited}{words} {EYE_ABBREVIATIONS[self.eye]}{verdict}",
            "sop_instance_uid": self.instance_uid(series, number),
            "instance_number": number,
            "manufacturer": MAKER,
            "manufacturer_model_name": MAKER,
            "software_versions": __version__,
            "device_serial_number": PLACEHOLDER_SERIAL,
        }

    def comments(self, title: str) -> str:
        verdict = f"{title}, {EYE_ABBREVIATIONS[self.eye]}. Quality: {self.quality.status}."
        return " ".join([f"{RESEARCH_ONLY}.", verdict, *self.notes])

    def finish(self, dataset: Dataset, title: str) -> Dataset:
        """File what highdicom built under the patient, and take out what would differ in a repeat.

        highdicom never sees the patient: it refuses harmless faults, and its warnings quote names.
        """
        dataset.update(self.header)
        dataset.ImageComments = self.comments(title)
        for keyword in _FROM_THE_CLOCK:
            dataset.pop(keyword, None)
        for equipment in dataset.get("ContributingEquipmentSequence", []):
            equipment.pop("ContributionDateTime", None)
        for keyword in ("DimensionOrganizationSequence", "DimensionIndexSequence"):
            for dimension in dataset.get(keyword, []):
                dimension.DimensionOrganizationUID = derive_uid("dimensions", dataset.SOPInstanceUID)
        return dataset

    def document(self, series: Series, **attributes: Any) -> Dataset:
        """The start of an object that is no image."""
        for argument, value in self.identity(series).items():
            attributes[argument.title().replace("_", "").replace("Uid", "UID").replace("Sop", "SOP")] = value
        dataset = item(**attributes)
        dataset.update(self.header)
        for keyword in _OF_IMAGES_ONLY:
            dataset.pop(keyword, None)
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
        asdict(analysis.correction),
        __version__,
    )
    return Filing(header, key, scan.eye, analysis.quality, notes)
