"""Which DICOM objects are scans, which are their companions, and which we know that we cannot read."""

import re
from collections.abc import Iterable

from pydicom import Dataset, uid

from octvessel_cli.errors import InputError
from octvessel_cli.readers.dicom_file import OpenFile, frame_count, raw_bytes, starts_as_jpeg_2000, text

PHOTO_CLASSES = (
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
)
_ZEISS_WAY_OUT = "Export the scan from the Cirrus or FORUM as IMG, or as standard DICOM OPT."
RAW_DATA = f"It is Raw Data Storage, the maker's private format, with no readable image. {_ZEISS_WAY_OUT}"
_SCRAMBLED = f"It is a scrambled Zeiss (CZM) file, which only the maker's software reads. {_ZEISS_WAY_OUT}"
_CZM_CLASS = "1.2.840.10008.5.1.4.1.1.12.77"
_CIRRUS_DEPTH = 1024
_CIRRUS_ASCANS = (200, 512)

_RASTER_PATTERNS = ("128279", "128280")
_OTHER_PATTERNS = {"128281": "line", "128282": "radial", "128283": "cross", "128288": "grid"} | {
    str(code): "circle" for code in range(128284, 128288)
}
# Of PS3.16's CID 4209, each by its SNOMED CT code and its older SRT one. Other codes count by their meaning.
_NO_RETINA = {
    "anterior chamber": ("31636006", "T-AA050"),
    "anterior segment": (),
    "ciliary body": ("29534007", "T-AA400"),
    "conjunctiva": ("29445007", "T-AA860"),
    "cornea": ("28726007", "T-AA200"),
    "eyelid": ("80243003", "T-AA810", "62736007", "T-AA830", "38934000", "T-AA820"),
    "iris": ("41296002", "T-AA500"),
    "lacrimal apparatus": ("43045000", "T-AA862", "13561001", "T-AA910", "3954005", "T-AA940"),
    "lens": ("78076003", "T-AA700"),
    "sclera": ("18619003", "T-AA110"),
}
WANT_A_RASTER = "Only parallel B-scans make a cube: export a cube or raster scan."


def sop_class(header: Dataset) -> uid.UID:
    spelled = text(header, "SOPClassUID") or text(header.file_meta, "MediaStorageSOPClassUID")
    return uid.UID(spelled.partition("\0")[0])


def is_oct_raw_data(header: Dataset) -> bool:
    return sop_class(header) == uid.RawDataStorage and (
        _is_zeiss(header) or text(header, "Modality") == "OPT"
    )


def is_photo(header: Dataset) -> bool:
    """Whether it is an ophthalmic photograph. OCT-Converter has filed those under the class of a scan."""
    kind = sop_class(header)
    return kind in PHOTO_CLASSES or (
        kind == uid.OphthalmicTomographyImageStorage
        and text(header, "Modality") == "OP"
        and frame_count(header) == 1
    )


def companion_reason(header: Dataset) -> str | None:
    """Why an object is no OCT scan; None if it is one."""
    kind = sop_class(header)
    if not kind:
        raise InputError("It is a damaged DICOM file, with no SOP class. Copy or export it again.")
    if kind == uid.OphthalmicTomographyImageStorage or (kind == _CZM_CLASS and _is_zeiss(header)):
        return None
    name = kind.name.removesuffix(" Storage") if kind.keyword else "a private or unknown class"
    return f"It is DICOM, but no OCT scan: {name}."


def check_zeiss_header(header: Dataset) -> None:
    """Refuse a scrambled file by its header. Call this first: such values do not parse."""
    if _is_zeiss(header) and (
        sop_class(header) == _CZM_CLASS
        or any(
            re.search(rb"\0[^\0 ]", raw_bytes(header, keyword))
            for keyword in ("SOPClassUID", "SOPInstanceUID", "Manufacturer", "NumberOfFrames")
        )
        or has_transposed_frames(header)
    ):
        raise InputError(_SCRAMBLED)


def check_zeiss_pixels(file: OpenFile, length: int | None) -> None:
    compressed = file.syntax in uid.JPEG2000TransferSyntaxes
    if _is_zeiss(file.header) and compressed and not starts_as_jpeg_2000(file, length):
        raise InputError(_SCRAMBLED)


def has_transposed_frames(header: Dataset) -> bool:
    """Whether the frames of a Cirrus cube lie on their side."""
    return header.get("Columns") == _CIRRUS_DEPTH and header.get("Rows") in _CIRRUS_ASCANS


def check_scan_pattern(header: Dataset) -> None:
    """Refuse a pattern that is known to be no raster. A maker's own code leaves that to the geometry."""
    for item in header.get("ScanPatternTypeCodeSequence") or ():
        if kind := _OTHER_PATTERNS.get(text(item, "CodeValue")):
            raise InputError(f"By its scan pattern it is a {kind} scan. {WANT_A_RASTER}")


def check_known_pattern(header: Dataset) -> None:
    """Refuse a maker's own pattern. For a scan with no geometry, which may as well be radial."""
    codes = {text(item, "CodeValue") for item in header.get("ScanPatternTypeCodeSequence") or ()}
    if codes - {"", *_RASTER_PATTERNS}:
        raise InputError(
            f"Its scan pattern is the maker's own, and nothing shows it to be a raster. {WANT_A_RASTER}"
        )


def check_region(places: Iterable[Dataset]) -> None:
    """Refuse a scan of the front of the eye. `places` are the header and its Frame Anatomy items."""
    for place in places:
        regions = [
            *(place.get("AnatomicRegionSequence") or ()),
            *(place.get("PrimaryAnatomicStructureSequence") or ()),
        ]
        codes = {text(region, "CodeValue") for region in regions}
        words = [text(place, "BodyPartExamined"), *(text(region, "CodeMeaning") for region in regions)]
        for name, known in _NO_RETINA.items():
            if not codes.isdisjoint(known) or any(each.lower().startswith(name) for each in words):
                raise InputError(
                    f"By its header it is a scan of the {name}, not of the retina. "
                    "Export a cube of the optic disc or the macula."
                )


def _is_zeiss(header: Dataset) -> bool:
    return text(header, "Manufacturer").lower().startswith("carl zeiss")
