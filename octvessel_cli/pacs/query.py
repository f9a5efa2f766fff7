"""Finding a PACS's series, by C-FIND or QIDO-RS."""

import datetime
import math
import re
from dataclasses import dataclass

from pydicom import Dataset

from octvessel_cli.errors import UsageError
from octvessel_cli.pacs.nodes import Node, NodeError
from octvessel_cli.pacs.objects import is_uid
from octvessel_cli.pacs.search import Keys, Matches, Search, searching
from octvessel_cli.pacs.studies import find_studies
from octvessel_cli.photo import Patient
from octvessel_cli.readers.dicom_file import text

EYE_MODALITIES = frozenset({"OPT", "OP"})


@dataclass(frozen=True)
class Query:
    """Which studies to find. Every part that is given must match exactly."""

    patient_id: str = ""
    accession: str = ""
    since: datetime.date | None = None
    until: datetime.date | None = None
    modalities: frozenset[str] | None = EYE_MODALITIES
    """None for all."""
    patient: Patient | None = None
    """Leave out the studies for which the PACS states another issuer or birth date."""

    def __post_init__(self) -> None:
        if not (self.patient_id or self.accession or self.since or self.until):
            raise UsageError("Say what to pull: --patient-id, --accession, --date, --since or --until.")
        if any(sign in self.patient_id + self.accession for sign in "*?\\"):
            raise UsageError("A PACS reads *, ? and \\ as patterns. Give the exact ID or accession number.")
        if self.since and self.until and self.since > self.until:
            raise UsageError("--since is later than --until.")

    @property
    def keys(self) -> Keys:
        """All but the dates."""
        asked_for = {"NumberOfStudyRelatedSeries": "", "ModalitiesInStudy": ""}
        asked_for |= {"IssuerOfPatientID": "", "PatientBirthDate": ""} if self.patient else {}
        return {"PatientID": self.patient_id, "AccessionNumber": self.accession} | asked_for

    def matches(self, study: Dataset) -> bool:
        """Whether a study was asked for. A PACS may match loosely, and so offer other patients'."""
        date, stated = text(study, "StudyDate"), Patient.of(study)
        if self.patient and not (
            stated.issuer in ("", self.patient.issuer) and stated.birth_date in ("", self.patient.birth_date)
        ):
            return False
        return (
            self.patient_id in ("", text(study, "PatientID"))
            and self.accession in ("", text(study, "AccessionNumber"))
            and _dicom_date(self.since) <= date
            and (not self.until or "" < date <= _dicom_date(self.until))
        )


def _dicom_date(date: datetime.date | None) -> str:
    return date.strftime("%Y%m%d") if date else ""


@dataclass(frozen=True)
class FoundSeries:
    """A series at a PACS, whose UIDs are safe in a path."""

    study_uid: str
    series_uid: str
    date: str
    modality: str
    description: str
    objects: int | None = None
    """How many it holds, if the PACS says."""


@dataclass(frozen=True)
class Listing:
    series: list[FoundSeries]
    cuts: list[str]
    """A sentence for each answer that the PACS cut short, and that narrower searches did not complete."""


def find_series(node: Node, title: str, query: Query) -> Listing:
    """The series that match `query`, by date, or `NodeError`."""
    found, cuts = set(), []
    with searching(node, title) as search:
        studies = find_studies(search, query.keys, query.since, query.until)
        if studies.cut:
            cuts.append(f"{node.name} cut the list of studies short, so some may be missing.")
        for study in filter(query.matches, studies.found):
            study_uid = _checked_uid(node, study, "StudyInstanceUID")
            listed = _series_of(search, study, query.modalities)
            if listed.cut:
                cuts.append(f"{node.name} cut the list of series short for the study {study_uid}.")
            for series in listed.found:
                modality = text(series, "Modality")
                if query.modalities is None or modality in query.modalities:
                    series_uid = _checked_uid(node, series, "SeriesInstanceUID")
                    facts = text(study, "StudyDate"), modality, text(series, "SeriesDescription")
                    objects = _count(series, "NumberOfSeriesRelatedInstances")
                    found.add(FoundSeries(study_uid, series_uid, *facts, objects))
    return Listing(sorted(found, key=lambda each: (each.date, each.study_uid, each.series_uid)), cuts)


def values_in(node: Node, title: str, series: FoundSeries, keyword: str) -> set[str]:
    """The SOPClassUID or the SOPInstanceUID of a series' objects, as far as the PACS tells."""
    keys = {"StudyInstanceUID": series.study_uid, "SeriesInstanceUID": series.series_uid}
    try:
        with searching(node, title) as search:
            objects = search.instances(keys | {"SOPInstanceUID": "", "SOPClassUID": ""})
    except NodeError:
        return set()
    return set(filter(is_uid, (text(each, keyword) for each in objects)))


def _series_of(search: Search, study: Dataset, modalities: frozenset[str] | None) -> Matches:
    """List a study's series. Unless the PACS gives as many as it states, ask for each modality alone."""
    asked_for = "SeriesInstanceUID", "Modality", "SeriesDescription", "NumberOfSeriesRelatedInstances"
    keys = dict.fromkeys(asked_for, "") | {"StudyInstanceUID": text(study, "StudyInstanceUID")}
    first, stated = search("SERIES", keys), _count(study, "NumberOfStudyRelatedSeries")
    if not first.cut and not 1 < len(first.found) < (stated or math.inf):
        return first
    wanted = modalities or re.findall(r"\w+", str(study.get("ModalitiesInStudy") or ""))
    answers = [search("SERIES", keys | {"Modality": modality}) for modality in sorted(wanted)]
    found = {text(each, "SeriesInstanceUID"): each for answer in (first, *answers) for each in answer.found}
    if not (first.cut or stated) and len(found) == len(first.found):  # nothing shows a limit
        return first
    doubtful = not modalities or any(each.cut or len(each.found) >= len(first.found) for each in answers)
    return Matches(list(found.values()), cut=doubtful and len(found) < (stated or math.inf))


def _count(match: Dataset, keyword: str) -> int | None:
    return int(count) if (count := text(match, keyword)).isdecimal() else None


def _checked_uid(node: Node, match: Dataset, keyword: str) -> str:
    if not is_uid(value := text(match, keyword)):
        raise NodeError(f"{node.name} answered with a missing or malformed {keyword}.")
    return value
