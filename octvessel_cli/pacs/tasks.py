"""What the listener asks of its worker, and what comes back. None of it imports the analysis."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from pathlib import Path

from octvessel_cli.pacs.objects import Outgoing


class Step(StrEnum):
    SURVEY = "survey"
    """Find a study's scans, and the photos of each."""
    SCAN = "scan"
    PHOTO = "photo"
    """Apart from its scan, so that a photo can neither delay nor sink that."""


@dataclass(frozen=True)
class Task:
    step: Step
    files: tuple[Path, ...]
    scratch: Path
    """A folder to make and use. The listener removes it."""
    out: Path
    """Where a new result folder goes."""
    other_photos: tuple[Path, ...] = ()
    """For a survey: those in the patient's other studies."""
    result: Path | None = None
    """For a photo: the scan's result, which is left as it is."""


@dataclass(frozen=True)
class SurveyedScan:
    description: str
    files: tuple[Path, ...]
    photos: tuple[Path, ...]


@dataclass(frozen=True)
class Survey:
    scans: tuple[SurveyedScan, ...]
    refusals: tuple[str, ...]
    """Why scans cannot be used."""
    set_aside: tuple[str, ...]
    """Why the other files are not needed."""
    only_photos: bool


@dataclass(frozen=True)
class Made:
    """A result folder at `Task.out`, synced to disk."""

    objects: tuple[Outgoing, ...]
    note: str


class Blame(Enum):
    INPUT = auto()
    """Another try would end the same."""
    ATTEMPT = auto()
    """A crash, a hang or a bug: it is tried a few times."""
    DISK = auto()
    """Not the scan's fault, so it counts for nothing."""


@dataclass(frozen=True)
class Failure:
    blame: Blame
    reason: str


Answer = Survey | Made | Failure
