"""What each OPT file says about its frames, and which files make one volume."""

import filecmp
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from octvessel_cli.errors import InputError
from octvessel_cli.readers import dicom_file, dicom_kinds
from octvessel_cli.readers.checks import check_limits
from octvessel_cli.readers.dicom_file import OpenFile, text
from octvessel_cli.scan import Eye, eye_named

Numbers = tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Frame:
    """What the header says of one B-scan. Lengths are in millimetres, as stored."""

    stack_id: str
    stack_position: int | None
    pixel_spacings: tuple[Numbers, ...]
    """Depth, then along the B-scan: from the frame's own group, the shared one and the top level."""
    between_slices: tuple[Numbers, ...]
    """From the same places."""
    thickness: Numbers | None
    position: Numbers | None
    cosines: Numbers | None
    line: Numbers | None
    """Row and column on the localizer of the first A-scan, then of the last."""


@dataclass(frozen=True, eq=False)
class OptFile:
    path: Path
    header: Dataset
    """Without its per-frame groups, so that a whole archive's headers fit in memory."""
    frames: tuple[Frame, ...]
    eyes: dict[Eye, str]
    """Each eye that the file names, and the attribute that does."""

    def lookup(self, keyword: str) -> str:
        shared = _item(self.header, "SharedFunctionalGroupsSequence")
        places = (self.header, self.header.file_meta, _item(shared, "PixelMeasuresSequence"))
        return next(filter(None, (text(place, keyword) for place in places)), "")


def describe_opt(path: Path, file: OpenFile) -> OptFile:
    """Check a file that was just opened as far as its header allows."""
    header = file.header
    dicom_kinds.check_zeiss_header(header)
    dicom_kinds.check_scan_pattern(header)
    if not all(header.get(keyword) for keyword in ("Rows", "Columns", "BitsAllocated")):
        raise InputError("It has no image size, so it may be cut short. Copy or export it again.")
    count = dicom_file.frame_count(header)
    check_limits((count, header.Rows, header.Columns), header.BitsAllocated // 8)
    dicom_file.check_pixel_format(file)
    length = dicom_file.enter_pixels(file)
    dicom_kinds.check_zeiss_pixels(file, length)
    dicom_file.check_pixel_length(file, length, whole=False)

    shared = _item(header, "SharedFunctionalGroupsSequence")
    groups = header.get("PerFrameFunctionalGroupsSequence") or [Dataset()] * count
    if len(groups) != count:
        raise InputError(f"It has {count} frames but describes {len(groups)}. Export it again.")
    frames = tuple(_frame(own, shared, header) for own in groups)
    anatomy = [_item(group, "FrameAnatomySequence") for group in (shared, *groups)]
    anatomy = [place for place in anatomy if place]
    dicom_kinds.check_region([header, *anatomy])
    eyes = _eyes(header, anatomy)
    header.pop("PerFrameFunctionalGroupsSequence", None)
    dicom_file.decode_text(header)
    return OptFile(path, header, frames, eyes)


_NOTHING = Dataset()


def _item(dataset: Dataset, sequence: str) -> Dataset:
    items = dataset.get(sequence)
    return items[0] if items else _NOTHING


def _frame(own: Dataset, shared: Dataset, header: Dataset) -> Frame:
    """Describe a frame. The whole file's values stand in for its own, but for its place in the stack."""

    def places(sequence: str) -> list[Dataset]:
        return [_item(own, sequence), _item(shared, sequence), header]

    content, measures = _item(own, "FrameContentSequence"), places("PixelMeasuresSequence")
    location = places("OphthalmicFrameLocationSequence")
    for place in location:
        if (orientation := text(place, "OphthalmicImageOrientation")) in ("NONLINEAR", "TRANSVERSE"):
            kind = "circles or curves" if orientation == "NONLINEAR" else "en-face planes"
            raise InputError(f"It has {orientation} frames, which are {kind}. {dicom_kinds.WANT_A_RASTER}")
    stack_position = _numbers([content], "InStackPositionNumber", 1)
    return Frame(
        stack_id=text(content, "StackID"),
        stack_position=int(stack_position[0]) if stack_position else None,
        pixel_spacings=tuple(_all_numbers(measures, "PixelSpacing", 2)),
        between_slices=tuple(_all_numbers(measures, "SpacingBetweenSlices", 1)),
        thickness=_numbers(measures, "SliceThickness", 1),
        position=_numbers(places("PlanePositionSequence"), "ImagePositionPatient", 3),
        cosines=_numbers(places("PlaneOrientationSequence"), "ImageOrientationPatient", 6),
        line=_numbers(location, "ReferenceCoordinates", 4),
    )


def _numbers(places: Iterable[Dataset], keyword: str, count: int) -> Numbers | None:
    """The first value of `keyword` that is `count` finite numbers."""
    return next(_all_numbers(places, keyword, count), None)


def _all_numbers(places: Iterable[Dataset], keyword: str, count: int) -> Iterator[Numbers]:
    for place in places:
        if (value := place.get(keyword)) is not None:
            try:
                numbers = tuple(map(float, [value] if isinstance(value, float | int | str) else value))
            except (TypeError, ValueError):
                continue
            if len(numbers) == count and all(map(math.isfinite, numbers)):
                yield numbers


def _eyes(header: Dataset, anatomy: Iterable[Dataset]) -> dict[Eye, str]:
    places = [(header, "ImageLaterality"), (header, "Laterality")]
    places += [(place, "FrameLaterality") for place in anatomy]
    eyes: dict[Eye, str] = {}
    for place, keyword in places:
        if eye := eye_named(text(place, keyword)):
            eyes.setdefault(eye, keyword)
    return eyes


def without_copies(files: Iterable[OptFile]) -> tuple[list[OptFile], list[OptFile]]:
    """The files, and apart from them those that repeat one in the same folder byte for byte."""
    kept: list[OptFile] = []
    copies: list[OptFile] = []
    for twins in _grouped(files, lambda file: (file.path.parent, text(file.header, "SOPInstanceUID"))):
        kept.append(twins[0])
        for file in twins[1:]:
            (copies if filecmp.cmp(file.path, twins[0].path, shallow=False) else kept).append(file)
    return kept, copies


_SAME_SERIES = (
    "PatientID",
    "StudyInstanceUID",
    "SeriesInstanceUID",
    "ConcatenationUID",
    "Rows",
    "Columns",
    "BitsAllocated",
    "BitsStored",
    "PixelRepresentation",
    "PhotometricInterpretation",
)
_TELLS_APART: tuple[Callable[[OptFile], Hashable], ...] = (
    lambda file: file.path.parent,
    lambda file: frozenset(file.eyes),
    lambda file: text(file.header, "AcquisitionNumber"),
    lambda file: file.frames[0].stack_id,
    lambda file: text(file.header, "AcquisitionDateTime"),
)


def volumes(files: Iterable[OptFile]) -> Iterator[list[OptFile]]:
    """Group files into volumes. A series may be one volume in many files, or hold several."""
    for series in _grouped(files, _series):
        for volume in _split(series):
            yield sorted(volume, key=_file_order)


def _split(files: list[OptFile]) -> list[list[OptFile]]:
    numbers = [frame.stack_position for file in files for frame in file.frames]
    if len(files) == 1 or _all_differ(numbers):
        return [files]
    single_frames = len(numbers) == len(files)
    one_acquisition = all(len({key(file) for file in files}) == 1 for key in _TELLS_APART[1:])
    if _all_differ([frame.position or frame.line for file in files for frame in file.frames]) and (
        one_acquisition or (single_frames and len(set(numbers)) == 1)
    ):
        return [files]
    if not single_frames and all(map(starts_a_volume, files)):
        return [[file] for file in files]
    for key in _TELLS_APART:
        parts = _grouped(files, key)
        if len(parts) > 1 and all(len(part) > 1 or len(part[0].frames) > 1 for part in parts):
            return [volume for part in parts for volume in _split(part)]
    return [files]


def acquisition(volume: Sequence[OptFile]) -> Hashable:
    """A key that is equal for two volumes that differ only in the numbering of their frames."""
    first = volume[0]
    return _series(first), *(key(first) for key in _TELLS_APART)


def _series(file: OptFile) -> Hashable:
    return tuple(text(file.header, key) for key in _SAME_SERIES)


def starts_a_volume(file: OptFile) -> bool:
    first = min(frame.stack_position or 1 for frame in file.frames)
    return first == 1 and not text(file.header, "ConcatenationUID")


def continues_a_volume(header: Dataset) -> bool:
    """Whether a file, which may be unusable, numbers its frames on from another's."""
    content = _item(_item(header, "PerFrameFunctionalGroupsSequence"), "FrameContentSequence")
    return (_numbers([content], "InStackPositionNumber", 1) or (1,))[0] > 1


def _all_differ(values: Sequence[Hashable]) -> bool:
    return None not in values and len(set(values)) == len(values)


def file_number(file: OptFile) -> int | None:
    """Where a file comes among its volume's."""
    keyword = "InConcatenationNumber" if text(file.header, "ConcatenationUID") else "InstanceNumber"
    number = _numbers([file.header], keyword, 1)
    return int(number[0]) if number else None


def _file_order(file: OptFile) -> tuple[int, int]:
    return min(frame.stack_position or 0 for frame in file.frames), file_number(file) or 0


def _grouped(files: Iterable[OptFile], key: Callable[[OptFile], Hashable]) -> list[list[OptFile]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return list(groups.values())
