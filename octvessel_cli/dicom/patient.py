"""The patient and the study that an object is filed under."""

from collections.abc import Iterable

from pydicom import DataElement, Dataset, config
from pydicom.multival import MultiValue
from pydicom.valuerep import validate_value

_EMPTY_IF_UNKNOWN = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_IF_PRESENT = (
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "TypeOfPatientID",
    "OtherPatientIDsSequence",
    "OtherPatientNames",
    "PatientAge",
    "PatientIdentityRemoved",
    "DeidentificationMethod",
    "DeidentificationMethodCodeSequence",
    "LongitudinalTemporalInformationModified",
    "StudyInstanceUID",
    "StudyDescription",
    "IssuerOfAccessionNumberSequence",
    "TimezoneOffsetFromUTC",
)


def copy_patient_and_study(source: Dataset, target: Dataset) -> None:
    """File `target` with `source`. Text is decoded from the source's character set, for UTF-8."""
    target.SpecificCharacterSet = "ISO_IR 192"
    for keyword in _EMPTY_IF_UNKNOWN:
        setattr(target, keyword, None)
    copy_attributes(source, target, _EMPTY_IF_UNKNOWN + _IF_PRESENT)
    if target.PatientSex not in ("M", "F", "O"):
        target.PatientSex = None


def copy_attributes(source: Dataset, target: Dataset, keywords: Iterable[str]) -> None:
    """Copy those of the attributes that have a value, but for malformed dates, times and ages."""
    for keyword in keywords:
        if keyword in source and not source[keyword].is_empty and not _malformed(source[keyword]):
            target.add(_decoded(source[keyword]))


def _malformed(element: DataElement) -> bool:
    if element.VR not in ("DA", "TM", "DT", "AS"):
        return False
    try:
        validate_value(element.VR, str(element.value), config.RAISE)
    except ValueError:
        return True
    return False


def _decoded(element: DataElement) -> DataElement:
    value = element.value
    if element.VR == "SQ":
        value = [_decoded_item(item) for item in value]
    elif element.VR == "PN":  # a PersonName would keep the bytes that it was read from
        value = [str(name) for name in value] if isinstance(value, MultiValue) else str(value)
    # A PACS matches on these as they are, and pydicom's warning would put them in a log.
    return DataElement(element.tag, element.VR, value, validation_mode=config.IGNORE)


def _decoded_item(item: Dataset) -> Dataset:
    copy = Dataset()
    for element in item:
        if not element.is_private and element.keyword != "SpecificCharacterSet":
            copy.add(_decoded(element))
    return copy
