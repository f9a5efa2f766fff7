"""All the studies that match, from a PACS that may cut its answers short without saying so.

The search is repeated for each half of its dates, and within a day of its minutes. A half that gives fewer
studies than the whole did is under the PACS's limit, and so complete. Any other is halved again.
"""

import datetime
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pydicom import Dataset

from octvessel_cli.pacs.nodes import NodeError
from octvessel_cli.pacs.search import Keys, Matches, Search
from octvessel_cli.readers.dicom_file import text

_log = logging.getLogger(__name__)

_Span = tuple[int, int]
"""The first and last day, or minute."""


@dataclass(frozen=True)
class _Axis:
    keyword: str
    whole: _Span
    parse: Callable[[str], int]
    spell: Callable[[int], str]
    end_of_last: str = ""

    def key(self, span: _Span) -> str:
        first = self.spell(span[0]) if span[0] > self.whole[0] else ""
        last = self.spell(span[1]) + self.end_of_last if span[1] < self.whole[1] else ""
        return first if first == last else f"{first}-{last}"

    def values(self, studies: list[Dataset]) -> list[int]:
        found = set()
        for study in studies:
            with suppress(ValueError):
                found.add(self.parse(text(study, self.keyword)))
        return sorted(found)


_DAYS = _Axis(
    "StudyDate",
    (datetime.date.min.toordinal(), datetime.date.max.toordinal()),
    lambda date: datetime.date.fromisoformat(date).toordinal(),
    lambda day: datetime.date.fromordinal(day).isoformat().replace("-", ""),
)
_MINUTES = _Axis(
    "StudyTime",
    (0, 24 * 60 - 1),
    lambda time: 60 * int(time[:2]) + int(time[2:4] or 0),
    lambda minute: f"{minute // 60:02}{minute % 60:02}",
    "59.999999",
)


def find_studies(
    search: Search, keys: Keys, since: datetime.date | None, until: datetime.date | None
) -> Matches:
    """The studies that match `keys` in these days. They are `cut` if some may still be missing."""
    days = (since or datetime.date.min).toordinal(), (until or datetime.date.max).toordinal()
    keys = keys | {"StudyInstanceUID": "", "StudyDate": _DAYS.key(days), "StudyTime": ""}
    first = search("STUDY", keys)
    halving = _Halving(search, limit=max(len(first.found), 2))
    halving.complete(first, keys, _DAYS, days)
    studies = list(halving.studies.values())
    if not first.cut and len(studies) == len(first.found):
        if halving.unsettled and len(studies) > 2:  # two are often one for each eye
            _log.warning(
                "Of the %d studies, some share a minute or lack a date or time. If the PACS has a limit on "
                "results near that number, it may have cut the list short.",
                len(studies),
            )
        return Matches(studies)
    # What lacks a date or a time is in no half.
    unplaced = any(not axis.values([study]) for axis in halving.axes_cut for study in studies)
    if not (halving.unsettled or unplaced or since or until):
        _log.warning("The PACS cuts its answers short, so it was asked by date. It may hold undated studies.")
    return Matches(studies, cut=halving.unsettled or unplaced)


class _Halving:
    def __init__(self, search: Search, limit: int) -> None:
        self._search, self._limit = search, limit
        self.studies: dict[str, Dataset] = {}
        self.unsettled = False
        """Whether halving could not cover an answer that reached the limit."""
        self.axes_cut: set[_Axis] = set()
        """Those along which halving found more."""

    def complete(self, matches: Matches, keys: Keys, axis: _Axis, span: _Span) -> None:
        self._keep(matches.found)
        if not matches.cut and len(matches.found) < self._limit:
            return
        if axis is _DAYS and span[0] == span[1]:
            axis, span = _MINUTES, _MINUTES.whole
        pieces, before = _pieces(span, axis.values(matches.found)), len(self.studies)
        try:
            for piece in pieces:
                narrower = keys | {axis.keyword: axis.key(piece)}
                self.complete(self._search("STUDY", narrower), narrower, axis, piece)
            if not pieces or not all(axis.values([study]) for study in matches.found):
                self.unsettled = True
                # Objects often have a limit of their own, and so can show that there are more.
                self._keep([each for each in self._search.instances(keys) if text(each, "StudyInstanceUID")])
        except NodeError as error:  # not every PACS searches by time
            self.unsettled = True
            _log.warning("Could not check that the search gave every study. %s", error)
        if len(self.studies) > before:
            self.axes_cut.add(axis)

    def _keep(self, studies: list[Dataset]) -> None:
        for study in studies:
            self.studies.setdefault(text(study, "StudyInstanceUID"), study)


def _pieces(span: _Span, values: list[int]) -> list[_Span]:
    """Narrower spans that part the sorted `values`. None if the PACS ignored `span`, or nothing is left."""
    first, last = span
    if not values or first == last or values[0] < first or values[-1] > last:
        return []
    middle = values[len(values) // 2]
    if len(values) > 1:
        return [(first, middle - 1), (middle, last)]
    around = [(first, middle - 1), (middle, middle), (middle + 1, last)]
    return [(start, end) for start, end in around if start <= end]
