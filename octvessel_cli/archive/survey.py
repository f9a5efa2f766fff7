"""What is under IN, and whose each scan is, from headers and the manifest."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from octvessel_cli.archive.manifest import (
    Facts,
    ManifestScan,
    are_two_people,
    folded,
    match,
    names_differ,
    read_manifest,
    same_subject,
)
from octvessel_cli.archive.model import Request
from octvessel_cli.photo import Patient
from octvessel_cli.readers.dicom_file import text
from octvessel_cli.readers.find import find_scans, no_scan_error
from octvessel_cli.readers.model import EYE_WORDS, FoundPhoto, FoundScan, Inventory, Skipped
from octvessel_cli.readers.pairing import UNPAIRED_REASONS, unpaired, with_photos
from octvessel_cli.scan import SIGNS_OF_A_PART, NoteCode

_NO_EYE = (
    "It has to be written as a DICOM OPT, which must name the eye, and the eye is unknown. "
    "Give it in the manifest, or with --eye."
)
_DIFFERING = "This subject's scans differ in name or date of birth. Check that they are one person's."
_SHARED_ID = (
    "Its patient ID is on scans with another name and date of birth, and two people must not get one "
    "pseudonym. Give each of these scans its subject in the manifest."
)


@dataclass(frozen=True, eq=False)
class SurveyedScan:
    """A scan under IN. All of this may identify the patient."""

    path: Path
    """Its first file."""
    facts: Facts
    """What its files and the manifest state, together."""
    found: FoundScan | None
    refusal: str = ""
    """Why it cannot be used, if it cannot. `found` may then be None."""
    note: str = ""
    spelled: str | None = None
    """The patient ID, where the manifest's subject is only another spelling of it, as 42 is of 0042."""
    listed: bool = False
    """A row of the manifest is about it."""
    shares_id: bool = False
    """Two people have its patient ID, and the manifest does not say whose it is."""


@dataclass(frozen=True)
class Survey:
    items: list[SurveyedScan]
    others: list[Skipped]
    """Files that are neither a scan nor a scan's photo."""
    photos: list[FoundPhoto]


def survey(request: Request) -> Survey:
    """List what is under IN. Raises `InputError` if the manifest is wrong, or nothing is like a scan."""
    options, root = request.reading, request.root
    lines = read_manifest(request.manifest, root, options.date_order) if request.manifest else []
    inventory = find_scans(request.source, options)
    if not inventory.scans and not inventory.refused:
        raise no_scan_error(inventory, request.source)
    given = match(lines, list(_targets(inventory)), root) if lines else {}
    if sizes := {path: facts.size_mm for path, facts in given.items() if facts.size_mm}:
        inventory = find_scans(request.source, replace(options, sizes_mm=sizes))

    def given_for(path: Path) -> Facts:
        return given.get(path, Facts())

    scans = [_completed(found, given_for(found.paths[0]), request) for found in inventory.scans]
    scans = with_photos(scans, inventory.photos)  # again, now that more eyes and dates are known
    items = [_item(found, given_for(found.paths[0]), request) for found in scans]
    items += [
        SurveyedScan(entry.path, given_for(entry.path), None, entry.reason)
        for entry in inventory.refused
        if entry.first in (None, entry.path)
    ]
    items = [replace(item, listed=item.path in given) for item in items]
    used = {photo.path for item in items if item.found for photo in item.found.photos}
    others = [
        unpaired(entry.path, entry.code, "name it in the manifest")
        if entry.code in UNPAIRED_REASONS
        else entry
        for entry in inventory.skipped
        if not entry.refused and entry.path not in used and entry.path != request.out
    ]
    items = sorted(_split_shared_ids(items, given), key=lambda item: item.path)
    if request.deidentified:  # no later check would see the names
        items = [replace(item, refusal=_SHARED_ID, note="") if item.shares_id else item for item in items]
    return Survey(items, others, inventory.photos)


def needs_opt(found: FoundScan, request: Request) -> bool:
    return request.convert_only or request.deidentified or not found.as_stored


def _targets(inventory: Inventory) -> Iterator[ManifestScan]:
    for found in inventory.scans:
        own = Facts(text(found.header, "PatientID") or None, found.eye, found.date)
        yield ManifestScan(found.paths, own, Patient.of(found.header))
    refused = defaultdict(list)
    for entry in inventory.refused:
        refused[entry.first or entry.path].append(entry.path)
    for first, paths in refused.items():
        yield ManifestScan((first, *(path for path in paths if path != first)), Facts())


def _completed(found: FoundScan, given: Facts, request: Request) -> FoundScan:
    """Fill in the eye and the date that the scan lacks, and drop its notes about them."""
    provenance = found.provenance
    if not found.eye and (eye := given.eye or request.eye):
        notes = tuple(note for note in provenance.notes if note.code is not NoteCode.UNKNOWN_EYE)
        provenance = replace(provenance, eye_from="the manifest" if given.eye else "--eye", notes=notes)
        found = replace(found, eye=eye, provenance=provenance)
    if not found.date and given.date:
        notes = tuple(note for note in provenance.notes if note.code is not NoteCode.UNKNOWN_DATE)
        provenance = replace(provenance, date_from="the manifest", notes=notes)
        found = replace(found, date=given.date, provenance=provenance)
    return found


def _item(found: FoundScan, given: Facts, request: Request) -> SurveyedScan:
    refusal = ""
    if given.eye not in (None, found.eye):
        refusal = (
            f"Its laterality is in conflict: the file says {EYE_WORDS[found.eye]} but the manifest says "
            f"{EYE_WORDS[given.eye]}. Correct one of them."
        )
    elif given.date not in (None, found.date):
        refusal = "The manifest gives it another date than the file does. Correct one of them."
    elif not found.eye and needs_opt(found, request):
        refusal = _NO_EYE
    if given.photo:
        others = (photo for photo in found.photos if photo.path != given.photo)
        found = replace(found, photos=(FoundPhoto(given.photo), *others))
    subject = given.subject or text(found.header, "PatientID") or None
    facts = replace(given, subject=subject, eye=found.eye, date=found.date)
    doubts = [note.text for note in found.provenance.notes if note.code in SIGNS_OF_A_PART]
    return SurveyedScan(found.paths[0], facts, found, refusal, " ".join(doubts))


def _with_spelling(group: list[SurveyedScan]) -> list[SurveyedScan]:
    """Set `spelled` on one subject's scans, if the subject is only another spelling of their one ID."""
    ids = {item: text(item.found.header, "PatientID") for item in group if item.found}
    subject = group[0].facts.subject or ""
    if len(set(map(folded, ids.values()))) == 1 and all(same_subject(subject, own) for own in ids.values()):
        return [replace(item, spelled=ids.get(item)) for item in group]
    return group


def _split_shared_ids(items: list[SurveyedScan], given: dict[Path, Facts]) -> Iterator[SurveyedScan]:
    """Split a subject whose ID has two issuers, and mark one whose scans may be two people's."""
    named = {path for path, facts in given.items() if facts.subject}  # the user's word links them

    def issuer(item: SurveyedScan) -> str:
        return "" if item.path in named else _patient(item).issuer

    groups = defaultdict(list)
    for item in items:
        groups[folded(item.facts.subject or "")].append(item)
    yield from groups.pop("", [])
    for group in map(_with_spelling, groups.values()):
        if len(set(map(issuer, group)) - {""}) < 2:
            yield from _with_doubts(group, named)
            continue
        parts = defaultdict(list)
        for item in group:
            subject = "@".join(filter(None, (item.facts.subject, issuer(item))))
            parts[issuer(item)].append(
                replace(item, facts=replace(item.facts, subject=subject), spelled=None)
            )
        for part in parts.values():
            yield from _with_doubts(part, named)


def _with_doubts(group: list[SurveyedScan], named: set[Path]) -> Iterator[SurveyedScan]:
    """One subject's scans, with a note if their names or dates of birth differ."""
    patients = set(map(_patient, group))
    differ = len({each.birth_date for each in patients} - {""}) > 1
    differ = differ or any(names_differ(*pair) for pair in combinations(patients, 2))
    shared = are_two_people(patients)
    for item in group:
        note = f"{item.note} {_DIFFERING}".strip() if differ else item.note
        yield replace(item, note=note, shares_id=shared and item.path not in named)


def _patient(item: SurveyedScan) -> Patient:
    return Patient.of(item.found.header if item.found else None)
