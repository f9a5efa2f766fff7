"""Whether a study that gave no scan may hold one all the same, so that a person should look at it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydicom import uid

from octvessel_cli.errors import InputError
from octvessel_cli.readers.dicom_file import frame_count, open_dicom, text
from octvessel_cli.readers.dicom_kinds import PHOTO_CLASSES, sop_class

_OCT = {"OPT", "OCT"}
_OTHER_INSTRUMENTS = {"OPV", "OAM", "IOL", "KER", "AR", "LEN", "SRF", "VA"}
"""Perimeters, biometers and the like, which send Raw Data too."""
_FEWEST_BSCANS = 10
"""A series of fewer captures is taken for the pages of a report."""


def is_of_another_instrument(path: Path) -> bool:
    try:
        with open_dicom(path) as file:
            modality = text(file.header, "Modality")
            is_of_a_camera = modality == "OP" and sop_class(file.header) == uid.RawDataStorage
            return is_of_a_camera or modality in _OTHER_INSTRUMENTS
    except InputError:
        return False


def any_like_oct(paths: Iterable[Path]) -> bool:
    """Whether an OCT device made a series of many pictures, or an object of a class that we do not know."""
    pictures: Counter[str] = Counter()
    for path in paths:
        try:
            with open_dicom(path) as file:
                header, kind = file.header, sop_class(file.header)
                if text(header, "Modality") not in _OCT or kind in PHOTO_CLASSES:
                    continue
                if not kind.keyword or kind == uid.RawDataStorage:
                    return True
                if "Rows" in header:
                    pictures[text(header, "SeriesInstanceUID")] += frame_count(header)
        except InputError:
            return True
    return any(count >= _FEWEST_BSCANS for count in pictures.values())
