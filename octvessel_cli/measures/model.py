"""What a quality verdict and a set of measurements consist of."""

from dataclasses import dataclass, field
from enum import StrEnum


class Status(StrEnum):
    PASS = "pass"
    REVIEW = "review"
    FAIL = "fail"


@dataclass(frozen=True)
class Finding:
    code: str
    status: Status
    message: str


@dataclass(frozen=True)
class Quality:
    findings: tuple[Finding, ...] = ()

    @property
    def status(self) -> Status:
        """That of the worst finding."""
        return max((finding.status for finding in self.findings), key=list(Status).index, default=Status.PASS)


@dataclass(frozen=True)
class Measurements:
    values: dict[str, float | None] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each value that is None could not be measured."""
