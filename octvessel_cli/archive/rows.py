"""A row for each scan, from the result folders, with its place among that eye's visits."""

import datetime
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from octvessel_cli.anatomy.model import Region
from octvessel_cli.archive.manifest import folded
from octvessel_cli.archive.model import ScanLabel, State
from octvessel_cli.archive.plan import PlannedScan
from octvessel_cli.archive.store import RECORD, ScanFolder
from octvessel_cli.history import Review
from octvessel_cli.measures.model import Finding, Status
from octvessel_cli.result.stored import Summary

_NOT_REACHED = "The run stopped before it. The same command goes on from here."
_NO_SOURCE = "Its source is not under IN now. Delete its folder to drop this row."
_REPLACED = "It is replaced by scan {}, which has the same voxels. Delete its folder to drop this row."
_DAMAGED = "Its result is damaged, and its source is not under IN now. Delete its folder to drop this row."
_FILED_TWICE = (
    "The same B-scans are also filed under another subject, eye or date, as scan {}. Take the wrong one out "
    "of IN, and run the batch again."
)


@dataclass(frozen=True, eq=False)
class ScanRow:
    label: ScanLabel
    state: State
    reason: str
    result: ScanFolder | None
    """None unless it is done."""
    folder: Path | None = None
    """Its result's folder, even if that result is outdated."""
    replaced: bool = False
    """The same scan has a newer result in another row."""
    days: int | None = None
    best: bool = False
    """The best scan of its subject, eye and date."""
    best_of_region: bool = False
    """The best of that visit's disc scans, or the best of its other scans."""

    @property
    def summary(self) -> Summary | None:
        return self.result.summary if self.result else None

    @property
    def outputs(self) -> list[str]:
        """The kinds of output that its result has."""
        return self.summary.document["outputs"] if self.summary else []

    @property
    def quality(self) -> Status | None:
        return self.summary.quality.status if self.summary else None

    @property
    def usable(self) -> bool:
        """Whether it may enter a change."""
        return self.quality in (Status.PASS, Status.REVIEW) and not self.rejected

    @property
    def region(self) -> Region | None:
        return self.summary.region if self.summary else None

    @property
    def is_of_the_disc(self) -> bool:
        return self.region is Region.DISC or bool(self.summary and self.summary.has_disc and not self.region)

    @property
    def review(self) -> Review | None:
        return self.summary.review if self.summary else None

    @property
    def rejected(self) -> bool:
        return bool(self.review and self.review.rejects)

    @property
    def findings(self) -> list[Finding]:
        """The findings of status ``review`` or ``fail``."""
        findings = self.summary.quality.findings if self.summary else ()
        return [finding for finding in findings if finding.status is not Status.PASS]

    @property
    def measurements(self) -> dict[str, float | None]:
        return self.summary.measurements.values if self.summary else {}

    @property
    def eye_key(self) -> tuple[str, str] | None:
        """The subject and the eye; None unless both and the date are known."""
        label = self.label
        return (label.subject, label.eye) if label.subject and label.eye and label.date else None

    @property
    def series_key(self) -> tuple[tuple[str, str] | None, bool]:
        return self.eye_key, self.is_of_the_disc


def make_rows(entries: list[PlannedScan], results: dict[str, ScanFolder]) -> list[ScanRow]:
    """A row for each scan under IN, and for each result whose scan is gone."""
    rows = [_row(entry, results.get(entry.label.scan)) for entry in entries]
    return ranked_by_visit([*_noting_copies(rows), *_without_source(rows, results)])


def ranked_by_visit(rows: list[ScanRow]) -> list[ScanRow]:
    """Sort the rows by subject, eye and date, count their days, and mark each visit's best scan."""
    spelling = {folded(row.label.subject): row.label.subject for row in reversed(rows)}
    rows = [
        replace(row, label=replace(row.label, subject=spelling[folded(row.label.subject)])) for row in rows
    ]
    rows.sort(
        key=lambda row: (row.label.subject, row.label.eye, row.label.date, row.label.source, row.label.scan)
    )

    first: dict[tuple[str, str] | None, ScanRow] = {}
    visits = defaultdict(list)
    for row in rows:
        first.setdefault(row.eye_key, row)
        if row.usable:
            visits[(row.eye_key, row.label.date) if row.eye_key else row].append(row)
    best = {min(visit, key=_rank) for visit in visits.values()}
    regions = (
        [row for row in visit if row.is_of_the_disc is disc]
        for visit in visits.values()
        for disc in (True, False)
    )
    best_of_region = {min(region, key=_rank) for region in regions if region}
    return [
        replace(
            row,
            days=days_between(first[row.eye_key], row) if row.eye_key else None,
            best=row in best,
            best_of_region=row in best_of_region,
        )
        for row in rows
    ]


def _row(entry: PlannedScan, result: ScanFolder | None) -> ScanRow:
    folder = result.folder if result else None
    if entry.state is None or (entry.state is State.DONE and result is None):
        return ScanRow(entry.label, State.SKIPPED, _NOT_REACHED, None, folder)
    row = ScanRow(entry.label, entry.state, "", result if entry.state is State.DONE else None, folder)
    failures = [finding.message for finding in row.findings if finding.status is Status.FAIL]
    return replace(row, reason=" ".join(filter(None, (entry.reason, *failures, entry.item.note))))


def _noting_copies(rows: list[ScanRow]) -> Iterator[ScanRow]:
    """Warn of a scan that was exported again with a correction, while the first export stayed."""
    visits: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for row in rows:
        for digest in voxel_digests(row.result) if row.result else ():
            visits[digest][_visit(row.label)] = row.label.scan
    for row in rows:
        digests, own = voxel_digests(row.result) if row.result else (), _visit(row.label)
        others = (scan for digest in digests for visit, scan in visits[digest].items() if visit != own)
        other = next(others, None)
        yield replace(row, reason=f"{row.reason} {_FILED_TWICE.format(other)}".strip()) if other else row


def _without_source(rows: list[ScanRow], results: dict[str, ScanFolder]) -> list[ScanRow]:
    """The rows of earlier runs' results. One whose scan was done again under a new name is replaced."""
    planned = {row.label.scan for row in rows}
    gone = sorted((it for scan, it in results.items() if scan not in planned), key=_written_ns, reverse=True)
    # An outdated result counts too, or a wrong one that it replaced would come back.
    outdated = (results[row.label.scan] for row in rows if row.folder and not row.result)
    successors = (*outdated, *(row.result for row in rows if row.result))
    present = {digest: result for result in successors for digest in voxel_digests(result)}
    made = []
    for result in gone:
        label = result.record.label
        successor = next(filter(None, map(present.get, voxel_digests(result))), None)
        if successor and not _has_more_corrections(result, successor):
            reason = _REPLACED.format(successor.record.label.scan)
            made.append(ScanRow(label, State.SKIPPED, reason, None, result.folder, replaced=True))
        elif result.whole:
            made.append(ScanRow(label, State.DONE, _NO_SOURCE, result, result.folder))
            present.update(dict.fromkeys(voxel_digests(result), result))
        else:
            made.append(ScanRow(label, State.SKIPPED, _DAMAGED, None, result.folder))
    return made


def _has_more_corrections(result: ScanFolder, successor: ScanFolder) -> bool:
    """Whether `result` has corrections that `successor`, a result of the same visit, lacks."""
    unshared = result.has_whole_mask or result.steps > successor.steps
    return bool(result.edit and unshared and _visit(successor.record.label) == _visit(result.record.label))


def voxel_digests(result: ScanFolder) -> list[str]:
    return list(filter(None, (result.record.checksum, result.record.voxels)))


def _written_ns(result: ScanFolder) -> int:
    return (result.folder / RECORD).stat().st_mtime_ns


def _visit(label: ScanLabel) -> tuple[str, ...]:
    return folded(label.subject), label.eye, label.date


def _rank(row: ScanRow) -> tuple[object, ...]:
    """Lowest for the best scan of a visit."""
    assert row.summary
    coverage = row.measurements.get("zone_coverage") or 0
    return (
        not row.summary.has_disc,
        not row.is_of_the_disc,
        not row.review,
        len(row.findings),
        not row.summary.edit,
        -round(coverage, 2),
    )


def days_between(earlier: ScanRow, later: ScanRow) -> int:
    start, end = (datetime.date.fromisoformat(row.label.date) for row in (earlier, later))
    return (end - start).days
