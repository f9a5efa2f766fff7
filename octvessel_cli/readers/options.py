"""What the user can tell a reader that the files do not. The command line imports this, so it stays light."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from octvessel_cli.errors import UsageError
from octvessel_cli.scan import Eye


class DateOrder(StrEnum):
    MONTH_FIRST = "mdy"
    DAY_FIRST = "dmy"


@dataclass(frozen=True)
class ReadOptions:
    size_mm: tuple[float, float, float] | None = None
    """Width (along a B-scan), height (across the B-scans) and depth. It replaces what the file says."""
    eye: Eye | None = None
    """For a scan that does not say. A scan that names the other eye is refused."""
    date_order: DateOrder | None = None
    """How to read a date such as 3-4-2020 in an export's name."""
    flip_vertical: bool = False
    """Swap superior and inferior, after everything that the file and its profile say."""
    profile: Path | None = None
    """A device profile, whose keys replace those of the shipped ones."""
    default_size_mm: tuple[float, float, float] | None = None
    """As `size_mm`, but only for a scan with no believable scale of its own."""
    sizes_mm: Mapping[Path, tuple[float, float, float]] = field(default_factory=dict)
    """The `size_mm` of single scans, each by its first file."""
    hide_profile_name: bool = False
    """Call the user's profile "custom" in notes and reasons."""

    def at(self, path: Path) -> "ReadOptions":
        """The options for the scan that starts with this file."""
        return replace(self, size_mm=self.sizes_mm[path]) if path in self.sizes_mm else self


_NUMBER = r"\d+(?:[.,]\d*)?|[.,]\d+"
_RIGHT_WORDS = {"r", "od", "re", "right"}
_LEFT_WORDS = {"l", "os", "le", "left"}


def parse_size_mm(text: str) -> tuple[float, float, float]:
    """Read ``6x6x2``, as well as ``6 × 6 × 2 mm``, ``4,5*4,5*2``, ``6,6,2`` and ``6 6 2``."""
    bare = text.lower().replace("mm", " ").strip(" \t()[]")
    for separator in (r"[x×*;]|by", r",?\s+", ","):
        parts = [part.strip() for part in re.split(separator, bare)]
        if len(parts) == 3 and all(re.fullmatch(_NUMBER, part) for part in parts):
            width, height, depth = (float(part.replace(",", ".")) for part in parts)
            if min(width, height, depth) > 0:
                return width, height, depth
    raise UsageError(
        f"--size-mm takes WIDTHxHEIGHTxDEPTH in millimetres, above zero, such as 6x6x2; not {text!r}."
    )


def eye_named(word: str) -> Eye | None:
    """The eye that R, OD, right, L, OS or left names, in any letter case; None for anything else."""
    word = word.strip().lower().replace(".", "")
    return Eye.RIGHT if word in _RIGHT_WORDS else Eye.LEFT if word in _LEFT_WORDS else None


def parse_eye(text: str) -> Eye:
    eye = eye_named(text)
    if eye is None:
        raise UsageError(f"--eye takes R or OD for the right eye, L or OS for the left; not {text!r}.")
    return eye
