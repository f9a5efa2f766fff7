"""What a fundus photo and its registration consist of."""

from __future__ import annotations

import datetime
import hashlib
import re
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from octvessel_cli.measures.model import Finding, Status
from octvessel_cli.scan import Eye

if TYPE_CHECKING:
    from pydicom import Dataset

MIRRORED = "mirrored_scan"
"""The code of the finding that only a mirrored scan fits the photo."""


@dataclass(frozen=True, repr=False)
class Patient:
    """Whom a file belongs to, only ever for comparing. What is unknown is empty."""

    id: str = ""
    issuer: str = ""
    birth_date: str = ""
    name: frozenset[str] = frozenset()
    """Its words, since devices differ in their order and in middle names."""

    @classmethod
    def of(cls, header: Dataset | None) -> Patient:
        patient_id, issuer, birth_date, name = (
            str(header.get(keyword) or "").strip() if header else ""
            for keyword in ("PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientName")
        )
        return cls(patient_id, issuer, birth_date, frozenset(re.findall(r"\w+", name.casefold())))

    def contradicts(self, other: Patient) -> bool:
        """Whether something that both state shows them to be two people."""
        facts = ((self.id, other.id), (self.issuer, other.issuer), (self.birth_date, other.birth_date))
        names_agree = self.name <= other.name or other.name <= self.name
        return not names_agree or any(mine and theirs and mine != theirs for mine, theirs in facts)


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture of the fundus. What is unknown is None, or empty."""

    pixels: np.ndarray
    """uint8, grey ``[y, x]`` or RGB ``[y, x, 3]``, upright as a viewer shows it."""
    eye: Eye | None = None
    date: datetime.date | None = None
    patient: Patient = field(default_factory=Patient)
    source_uid: str | None = None
    """The SOP Instance UID of a DICOM photo."""

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the pixels, in hex."""
        return hashlib.sha256(np.ascontiguousarray(self.pixels).data).hexdigest()


class Mirror(StrEnum):
    """How a scan may be wrongly oriented."""

    VERTICAL = "vertical"
    HORIZONTAL = "horizontal"
    BOTH = "both"


@dataclass(frozen=True, eq=False)
class Fit:
    """Where a scan lies on a photo, or on another scan. The first pixel's centre is (0, 0)."""

    xy: np.ndarray
    """``[B-scan, A-scan, 2]`` float32: the x and y pixel under each point, which may lie beyond the edge."""
    seen: np.ndarray
    """``[B-scan, A-scan]``: True where the other picture shows that point."""
    affine: np.ndarray
    """``[2, 3]``, from (A-scan, B-scan, 1) to (x, y). `xy` departs from it where the fit is non-rigid."""
    non_rigid: bool
    rotation_degrees: float
    """Clockwise, of the scan as it lies on the other picture."""


@dataclass(frozen=True)
class Agreement:
    """How well two pictures' vessels agree, tile by tile."""

    correlation: float = 0.0
    """The mean over the tiles in which the scan has a vessel."""
    score: float = 0.0
    """The same, weighed by the number of tiles: the evidence that it is no chance."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """What looking for a scan on another picture gave."""

    fit: Fit | None = None
    agreement: Agreement | None = None
    """At the best place found. None if there was no search."""
    mirror: Mirror | None = None
    """Set where there is no fit, and the scan fits once mirrored in this way."""
    partial: bool = False
    """There is no fit, though part of the scan does match."""


@dataclass(frozen=True, eq=False)
class Registration:
    """A photo placed on a scan, or the reason why it was not."""

    photo: Photo | None
    """None if its file could not be read."""
    alignment: Alignment = field(default_factory=Alignment)
    reason: str | None = None
    seconds: float = 0.0

    @property
    def fit(self) -> Fit | None:
        return self.alignment.fit

    @property
    def status(self) -> str:
        return "ok" if self.fit else "failed"

    @property
    def finding(self) -> Finding | None:
        """What the registration shows about the scan itself."""
        return (
            Finding(MIRRORED, Status.REVIEW, self.reason) if self.alignment.mirror and self.reason else None
        )
