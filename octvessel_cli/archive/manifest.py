"""A user's table of what the files lack, and which scans each of its rows is about."""

import datetime
import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

from octvessel_cli.errors import InputError, UsageError
from octvessel_cli.measures.magnification import check_axial_length
from octvessel_cli.photo import Patient
from octvessel_cli.readers.cirrus_names import date_readings, order_shown_by
from octvessel_cli.readers.options import DateOrder, parse_size_mm
from octvessel_cli.readers.tables import TableRow, read_table
from octvessel_cli.scan import Eye, eye_named

_log = logging.getLogger(__name__)

COLUMNS = {
    "scan": ("file", "path", "source", "file_name", "file_path", "scan_file", "scan_path", "folder", "oct"),
    "subject": ("subject_id", "patient", "patient_id", "participant", "participant_id"),
    "eye": ("laterality", "side"),
    "date": ("visit_date", "scan_date"),
    "photo": ("fundus", "fundus_photo", "photo_file", "photo_path"),
    "axial_length_mm": ("axial_length", "axial", "al", "al_mm"),
    "size_mm": ("size",),
}
EXPORTS = "exports"
"""The draft's column that names IN, from the draft's own folder, for `evaluate` and `train`."""

_NOTHING = {"", "-", "n/a", "#n/a", "na", "null", "none", "unknown"}
_LONGEST_SUBJECT = 64
_MOST_LINES_NAMED = 10
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_WITH_MONTH_NAMES = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_OF_A_FILE = 10_000
"""A row about one file outranks any about a folder or a subject."""


@dataclass(frozen=True)
class Facts:
    subject: str | None = None
    eye: Eye | None = None
    date: datetime.date | None = None
    photo: Path | None = None
    axial_length_mm: float | None = None
    size_mm: tuple[float, float, float] | None = None


@dataclass(frozen=True, eq=False)
class ManifestScan:
    """A scan, usable or not, with what its files say."""

    paths: tuple[Path, ...]
    own: Facts
    patient: Patient = field(default_factory=Patient)


ManifestRow = tuple[TableRow, Facts]


def read_manifest(path: Path, root: Path, order: DateOrder | None) -> list[ManifestRow]:
    """Read each row with its facts, or raise `InputError` with the line at fault."""
    rows = read_table(path, COLUMNS)
    if others := sorted({name for row in rows for name in row.cells} - {*COLUMNS, "note", EXPORTS}):
        _log.warning("The manifest's columns %s are not used. It may have: %s.", others, ", ".join(COLUMNS))
    order = order or order_shown_by(map(_date_text, rows))
    return [
        (row, Facts(_subject(row), _eye(row), _date(row, order), _photo(row, root), _length(row), _size(row)))
        for row in rows
    ]


def match(lines: Sequence[ManifestRow], targets: Sequence[ManifestScan], root: Path) -> dict[Path, Facts]:
    """What the manifest gives each scan, by its first file. The most particular row wins."""
    given = _FactsSoFar()
    _match_by_place(lines, _ScansByPlace(targets, root), given)
    _match_by_subject(lines, targets, given)
    given.check_one_patient_a_row()
    _report_unused([row for row, _ in lines if row.line not in given.lines], anything_used=bool(given.lines))
    return {
        target.paths[0]: Facts(**{name: value for name, (_, _, value) in facts.items()})
        for target, facts in given.held.items()
    }


class _FactsSoFar:
    """Each scan's facts so far, each with the row that gave it and that row's rank."""

    def __init__(self) -> None:
        self.held: dict[ManifestScan, dict[str, tuple[int, TableRow, Any]]] = defaultdict(dict)
        self.lines: set[int] = set()

    def give(self, row: TableRow, facts: Facts, chosen: list[ManifestScan], rank: int) -> None:
        eyes = {self.fact(target, "eye") for target in chosen} - {None}
        if facts.axial_length_mm and not facts.eye and len(eyes) > 1:
            raise row.error("an axial length is one eye's, and this row is about both. Give its eye.")
        for target in chosen:
            self.lines.add(row.line)
            for name, value in vars(facts).items():
                _offer(self.held[target], name, (rank, row, value))

    def fact(self, target: ManifestScan, name: str) -> Any:
        return self.held[target][name][2] if name in self.held.get(target, ()) else getattr(target.own, name)

    def patient(self, target: ManifestScan) -> Patient:
        """With the subject as its ID. If the manifest states the subject, that alone says who it is."""
        own = Patient() if "subject" in self.held.get(target, ()) else target.patient
        return replace(own, id=folded(self.fact(target, "subject") or ""))

    def check_one_patient_a_row(self) -> None:
        people, rows = defaultdict(set), {}
        for target, held in self.held.items():
            for _, row, _ in (held[name] for name in ("axial_length_mm", "photo") if name in held):
                people[row.line].add(self.patient(target))
                rows[row.line] = row
        for line in sorted(people):
            if _have_several_ids(people[line]) or are_two_people(people[line]):
                raise rows[line].error(
                    "an axial length or a photo is one patient's, and this row is about several."
                )


def _match_by_place(lines: Sequence[ManifestRow], places: "_ScansByPlace", given: _FactsSoFar) -> None:
    for row, facts in lines:
        if _text(row, "scan"):
            chosen, rank = places.named_by(row)
            if rank != _OF_A_FILE:  # here the eye and the date choose among a folder's scans
                chosen = [
                    target
                    for target in chosen
                    if _agree(facts.eye, target.own.eye) and _agree(facts.date, target.own.date)
                ]
            given.give(row, facts, chosen, rank)


def _match_by_subject(
    lines: Sequence[ManifestRow], targets: Sequence[ManifestScan], given: _FactsSoFar
) -> None:
    by_subject, without_zeros = defaultdict(list), defaultdict(list)
    for target in targets:
        patient = given.patient(target)
        by_subject[patient.id].append(target)
        by_subject[folded(f"{patient.id}@{patient.issuer}")].append(target)
        without_zeros[_subject_key(patient.id)].append(target)

    @cache
    def visits_of(subject: str) -> dict[datetime.date | None, list[ManifestScan]] | None:
        """The scans by date, and all of them under None. None if they are of several patients."""
        meant = by_subject[folded(subject)] or without_zeros[_subject_key(subject)]
        visits = defaultdict(list)
        for target in meant:
            for date in {None, given.fact(target, "date")}:
                visits[date].append(target)
        return None if _have_several_ids(map(given.patient, meant)) else visits

    for row, facts in lines:
        if facts.subject and not _text(row, "scan"):
            if (visits := visits_of(facts.subject)) is None:
                raise row.error(
                    f"the subject {facts.subject} could mean two patients, whose IDs differ in their leading "
                    "zeros or their issuer. Give the whole ID as text, or ID@ISSUER, or name the scans."
                )
            chosen = [each for each in visits[facts.date] if facts.eye in (None, given.fact(each, "eye"))]
            measured = Facts(photo=facts.photo, axial_length_mm=facts.axial_length_mm, size_mm=facts.size_mm)
            given.give(row, measured, chosen, bool(facts.eye) + bool(facts.date) - 3)


def folded(text: object) -> str:
    """Text to compare, whatever its letter case and however its accents are composed, as on a Mac."""
    return unicodedata.normalize("NFC", str(text)).casefold()


def same_subject(given: str, own: str) -> bool:
    return _subject_key(given) == _subject_key(own)


def _subject_key(subject: str) -> str:
    """The subject without leading zeros, which a spreadsheet takes off 00123."""
    return (subject.lstrip("0") or "0") if subject.isdecimal() else folded(subject)


def _have_several_ids(patients: Iterable[Patient]) -> bool:
    ids = ((each.id, each.issuer) for each in patients)
    return any(len(set(stated) - {""}) > 1 for stated in zip(*ids, strict=True))


def names_differ(one: Patient, other: Patient) -> bool:
    return Patient(name=one.name).contradicts(Patient(name=other.name))


def are_two_people(patients: Iterable[Patient]) -> bool:
    """Whether two differ in both name and date of birth. Either alone may be a slip, or a marriage."""
    pairs = combinations({each for each in patients if each.birth_date}, 2)
    return any(one.birth_date != other.birth_date and names_differ(one, other) for one, other in pairs)


def _agree(given: object, own: object) -> bool:
    return given is None or own is None or given == own


def _offer(held: dict[str, tuple[int, TableRow, Any]], name: str, offer: tuple[int, TableRow, Any]) -> None:
    rank, row, value = offer
    if value is None or (name in held and held[name][0] > rank):
        return
    if name in held and held[name][0] == rank and held[name][2] != value:
        raise row.error(f"it gives a scan another {name} than line {held[name][1].line} does.")
    held[name] = offer


def _report_unused(rows: list[TableRow], *, anything_used: bool) -> None:
    if not rows:
        return
    how = "Name a scan by its path under IN, or leave that empty and give the subject that its file names."
    if not anything_used:
        raise InputError(f"No row of {rows[0].table} is about a scan that was found. {how}")
    lines = ", ".join(str(row.line) for row in rows[:_MOST_LINES_NAMED])
    more = f" and {len(rows) - _MOST_LINES_NAMED} more" if len(rows) > _MOST_LINES_NAMED else ""
    _log.warning("Manifest lines about no scan that was found: %s%s. %s", lines, more, how)


class _ScansByPlace:
    """Finds the scans that a row names by a file, a folder or a bare name."""

    def __init__(self, targets: Sequence[ManifestScan], root: Path) -> None:
        self.root = root
        self.files: dict[str, list[ManifestScan]] = defaultdict(list)
        self.folders: dict[str, list[ManifestScan]] = defaultdict(list)
        self.names: dict[str, list[ManifestScan]] = defaultdict(list)
        for target in targets:
            first = target.paths[0]
            for path in target.paths:
                self.files[folded(path)].append(target)
            for folder in first.parents[: len(first.parts) - len(root.parts)]:
                self.folders[folded(folder)].append(target)
            for name in {first.name, first.stem, first.name.removesuffix(".nii.gz")}:
                self.names[folded(name)].append(target)

    def named_by(self, row: TableRow) -> tuple[list[ManifestScan], int]:
        """The scans that the row names, and its rank: the more exactly it names them, the higher."""
        for path in _possible_paths(row, "scan", self.root):
            if found := self.files.get(folded(path)):
                return self._one([each for each in found if path in each.paths] or found, row), _OF_A_FILE
            if found := self.folders.get(folded(path)):
                return found, len(path.parts)
        return self._one(self.names.get(folded(_text(row, "scan")), []), row), _OF_A_FILE

    @staticmethod
    def _one(found: list[ManifestScan], row: TableRow) -> list[ManifestScan]:
        if len(found) > 1:
            raise row.error(f"{len(found)} scans are named {_text(row, 'scan')!r}. Give its path under IN.")
        return found


def _text(row: TableRow, column: str) -> str:
    text = row.unescaped(column)
    return "" if text.casefold() in _NOTHING else text


def _possible_paths(row: TableRow, column: str, root: Path) -> Iterator[Path]:
    text = _text(row, column).strip('"').replace("\\", "/")
    for base in (root, row.table.resolve().parent):
        yield Path(os.path.normpath(base / text))
    yield (row.table.parent / text).resolve()


def _subject(row: TableRow) -> str | None:
    text = _text(row, "subject")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", text):
        raise row.error(f"a spreadsheet has rounded the subject to {text}. Format that column as text.")
    if len(text) > _LONGEST_SUBJECT or "\\" in text or not text.isprintable():
        raise row.error(f"a subject is up to {_LONGEST_SUBJECT} visible characters, with no backslash.")
    return text or None


def _eye(row: TableRow) -> Eye | None:
    text = _text(row, "eye")
    if text and not eye_named(text):
        raise row.error(f"eye takes R, OD or right, or L, OS or left; not {text!r}.")
    return eye_named(text)


def _date_text(row: TableRow) -> str:
    """The row's date in digits and hyphens, without a time. A spreadsheet may give a count of days."""
    text = re.sub(r"[T ]+\d{1,2}:.*", "", _text(row, "date"))
    if days := re.fullmatch(r"([345]\d{4})([.,]\d+)?", text):
        return str(_SPREADSHEET_EPOCH + datetime.timedelta(int(days[1])))
    words = re.findall(r"\d+|[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower()))
    short = " ".join(word if word.isdecimal() else word[:3] for word in words)
    for form in _WITH_MONTH_NAMES:
        with suppress(ValueError):
            return str(datetime.datetime.strptime(short, form).date())
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", re.sub(r"[/.] ?", "-", text))


def _date(row: TableRow, order: DateOrder | None) -> datetime.date | None:
    if not (text := _date_text(row)):
        return None
    readings = date_readings(text)
    if len(dates := set(readings.values())) == 1:
        return dates.pop()
    if not readings:
        raise row.error(
            f"date takes a day, a month and a whole year, such as 2021-03-14; not {row.text('date')!r}."
        )
    if order is None:
        raise row.error(f"the date {row.text('date')} is ambiguous. Give --date-order mdy or dmy.")
    return readings[order]


def _photo(row: TableRow, root: Path) -> Path | None:
    if not _text(row, "photo"):
        return None
    for path in _possible_paths(row, "photo", root):
        if path.is_file():
            return path
    raise row.error(f"there is no photo {_text(row, 'photo')!r}, under IN or beside the manifest.")


def _length(row: TableRow) -> float | None:
    bare = re.sub(r"(?i)(?<=\d)\s*mm$", "", row.text("axial_length_mm"))
    length_mm = replace(row, cells={"axial_length_mm": bare}).number("axial_length_mm")
    try:
        check_axial_length(length_mm)
    except UsageError as error:
        raise row.error(
            f"an axial length of {length_mm:g} mm is not believable. Give millimetres."
        ) from error
    return length_mm


def _size(row: TableRow) -> tuple[float, float, float] | None:
    try:
        return parse_size_mm(text) if (text := _text(row, "size_mm")) else None
    except UsageError as error:
        raise row.error(f"size_mm takes width, height and depth, such as 6x6x2; not {text!r}.") from error
