"""Whether an evenly spaced OPT volume is whole. One with a gap in it is refused before this is asked."""

import math
from collections.abc import Sequence

from octvessel_cli.readers.checks import missing_bscans_note, partial_volume_note
from octvessel_cli.readers.dicom_file import text
from octvessel_cli.readers.opt_files import OptFile
from octvessel_cli.readers.opt_plan import VolumePlan
from octvessel_cli.readers.profiles import Profile
from octvessel_cli.scan import Note

_ALIKE = 0.03


def part_notes(
    files: Sequence[OptFile], shape: tuple[int, int, int], plan: VolumePlan, profile: Profile, alike: int
) -> list[Note]:
    """A note of evidence that B-scans are missing, or else of a suspicion. `alike` is `describe_volume`'s."""
    if evidence := _stated_lack(files, shape[0]):
        return [missing_bscans_note(evidence)]
    if shape[0] in profile.bscan_counts:
        return []
    if alike > 1:
        twins = f"{alike} scans share its series, eye and time, and each numbers its B-scans anew"
        return [partial_volume_note(twins)]
    if (
        (len(files) == 1 and not _may_have_others(files[0]))
        or _count(files[0], "InConcatenationTotalNumber") == len(files)
        or _count(files[0], "ImagesInAcquisition") == shape[0]
    ):
        return []
    if shape[0] < max(profile.bscan_counts, default=0):
        counts = " or ".join(map(str, profile.bscan_counts))
        return [
            missing_bscans_note(f"It has {shape[0]} B-scans, and profile {profile.name} expects {counts}")
        ]
    return _by_field(shape, plan)


def _stated_lack(files: Sequence[OptFile], bscans: int) -> str | None:
    first = files[0]
    if (number := min(frame.stack_position or 1 for frame in first.frames)) > 1:
        return f"Its B-scans are numbered from {number}"
    if text(first.header, "ConcatenationUID") and (number := _count(first, "InConcatenationNumber")) > 1:
        return f"Its files are numbered from {number}"
    # One more may be the localizer.
    if len(files) > 1 and (total := _count(first, "ImagesInAcquisition")) > bscans + 1:
        return f"It has {bscans} of the {total} images of its acquisition"
    return None


def _may_have_others(file: OptFile) -> bool:
    more_images = _count(file, "ImagesInAcquisition") > len(file.frames) + 1
    return more_images or bool(text(file.header, "ConcatenationUID"))


def _by_field(shape: tuple[int, int, int], plan: VolumePlan) -> list[Note]:
    uncounted = f"Nothing shows that its {shape[0]} B-scans are all"
    width_mm, height_mm, _ = plan.spacing.size_mm(shape)
    if not plan.size_given:
        if height_mm >= (1 - _ALIKE) * width_mm:
            return []
        return [partial_volume_note(f"{uncounted}, and they cover {width_mm:.1f} × {height_mm:.1f} mm")]
    if plan.stated:
        own_width_mm, own_height_mm, _ = plan.stated.size_mm(shape)
        if math.isclose(own_height_mm, height_mm, rel_tol=_ALIKE):
            return []
        if math.isclose(own_width_mm, width_mm, rel_tol=_ALIKE) and own_height_mm < height_mm:
            covered = f"Its B-scans cover {own_height_mm:.1f} of the {height_mm:.1f} mm that were given"
            return [missing_bscans_note(covered)]
    return [partial_volume_note(f"{uncounted}, and the size was given for however many came")]


def _count(file: OptFile, keyword: str) -> int:
    value = text(file.header, keyword)
    return int(value) if value.isdecimal() else 0
