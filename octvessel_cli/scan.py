"""A scan, and the axis convention of the whole package.

Volumes are ``[B-scan, depth, A-scan]``, with the vitreous at depth 0. En-face arrays are ``[B-scan, A-scan]``
and show the eye as a fundus photo does: superior at row 0, the patient's right at column 0. So a right eye's
nasal side is on the right. Only readers and writers flip.

A depth in voxels counts from the centre of voxel 0: the boundary between voxels 9 and 10 lies at 9.5.
"""

from __future__ import annotations

import datetime
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from pydicom import Dataset


MAY_BE_A_PART = "it may be only a part of a volume."
"""Ends each of a scan's notes that raises this doubt."""


class Eye(StrEnum):
    RIGHT = "R"
    LEFT = "L"


@dataclass(frozen=True)
class Spacing:
    """The distance between neighbouring voxels along each axis."""

    bscan_um: float
    depth_um: float
    ascan_um: float

    @property
    def enface_um(self) -> tuple[float, float]:
        return self.bscan_um, self.ascan_um


@dataclass(frozen=True)
class Provenance:
    """Where each fact about a scan came from, in words fit for ``result.json``. Never a name, ID or path."""

    shape_from: str = "given"
    spacing_from: str = "given"
    eye_from: str | None = None
    date_from: str | None = None
    device: str | None = None
    orientation_assumed: bool = True
    notes: tuple[str, ...] = ()
    """Repairs made and facts left unknown, a sentence each."""
    orientation_from: str | None = None


@dataclass(frozen=True)
class StoredFrames:
    """How the voxels lie in an OPT that is usable as it stands, so that results can refer to its frames."""

    instances: tuple[Dataset, ...]
    """Each file's header, without pixels."""
    frames: tuple[tuple[int, int], ...]
    """For each B-scan, the index of its instance and its 1-based frame number there."""
    depth_reversed: bool = False
    ascans_reversed: bool = False


@dataclass(frozen=True)
class Source:
    """What a scan was read from."""

    header: Dataset
    """Patient, study and equipment attributes: the first file's, or what an export's name gives."""
    checksum: str
    """SHA-256 of `Scan.voxels` as read, in hex: the same in any file format, and another after any flip."""
    stored: StoredFrames | None = None
    """None where results need an OPT of our own: a Cirrus export, or a repaired layout or spacing."""
    visit: str = ""
    """The date as an export's name spells it. It tells visits apart even where it is too ambiguous to use."""
    keyed: bool = False
    """De-identified: `checksum` depends on a secret key, and no UID may derive from the plain one."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A raster of B-scans with its geometry. What is unknown is None."""

    voxels: np.ndarray
    """C-contiguous uint8 or uint16, ``[B-scan, depth, A-scan]``."""
    spacing: Spacing
    eye: Eye | None = None
    date: datetime.date | None = None
    provenance: Provenance = field(default_factory=Provenance)
    source: Source | None = None
    """None for a scan made in memory."""

    @property
    def enface_shape(self) -> tuple[int, int]:
        return self.voxels.shape[0], self.voxels.shape[2]
