"""A manifest to correct, with loose photos matched to scans by their names."""

from pathlib import Path

from octvessel_cli.archive.keys import write_private
from octvessel_cli.archive.manifest import COLUMNS, EXPORTS
from octvessel_cli.archive.plan import Plan, relative
from octvessel_cli.archive.survey import SurveyedScan
from octvessel_cli.readers.model import FoundPhoto
from octvessel_cli.readers.pairing import ScanFacts, guess_photos
from octvessel_cli.render.exports import spreadsheet_csv

_GUESSED = "The photo was matched by name: check it."


def write_draft(plan: Plan, path: Path) -> tuple[int, int]:
    """Write a new manifest. Returns how many loose pictures it matches to a scan, and how many there are."""
    taken = {photo.path for item in plan.survey.items if item.found for photo in item.found.photos}
    loose = [photo for photo in plan.survey.photos if photo.patient is None and photo.path not in taken]
    guesses = _match_photos(plan, loose)
    source, folder = plan.request.source, path.resolve().parent
    exports = f"./{source.relative_to(folder).as_posix()}" if source.is_relative_to(folder) else source

    def cells(item: SurveyedScan) -> list[object]:
        facts, guess = item.facts, guesses.get(item.path)
        photo = guess or (item.found.photos[0].path if item.found and item.found.photos else None)
        undated = "Its date is unknown." if item.found and not facts.date else ""
        given = {
            "scan": relative(item.path, plan.request),
            "subject": None if item.shares_id else facts.subject,  # stated, it would join two people
            "eye": facts.eye,
            "photo": photo and relative(photo, plan.request),
        }  # no known date, which a spreadsheet would only respell
        note = " ".join(filter(None, (item.refusal, item.note, undated, _GUESSED if guess else None)))
        return [*map(given.get, COLUMNS), note, exports]

    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, spreadsheet_csv([*COLUMNS, "note", EXPORTS], map(cells, plan.survey.items)))
    return len(set(guesses.values())), len(loose)


def _match_photos(plan: Plan, loose: list[FoundPhoto]) -> dict[Path, Path]:
    """For each scan with no photo, the one loose picture that names it best. A tie matches nothing."""
    items = plan.survey.items
    guesses = guess_photos(
        [ScanFacts(item.path, item.facts.subject, item.facts.eye, item.facts.date) for item in items],
        {photo: relative(photo.path, plan.request) for photo in loose},
    )
    paired = {item.path for item in items if item.found and item.found.photos}
    return {scan: photo for scan, photo in guesses.items() if scan not in paired}
