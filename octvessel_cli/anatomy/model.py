"""What the anatomy of a scan consists of. Arrays are ``[B-scan, A-scan]`` unless noted."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

SWOLLEN_UM = 480.0
"""A thicker retina counts as swollen. It may hide its RPE and its vessels at any signal."""
TOP_UM = 60.0
"""An `ilm` this near to the window's top may be cut off by it."""
SURFACE_NAMES = ("ilm", "rnfl", "ipl", "opl", "ez", "bm")


class Region(StrEnum):
    """What a scan was aimed at."""

    DISC = "disc"
    MACULA = "macula"


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The retinal surfaces, as float32 depths in voxels of the scan as read.

    They are ordered everywhere: where a cup dips below `bm_plane`, all six lie on its floor.
    A fitted surface may lie outside the scan's window.
    """

    ilm: np.ndarray
    rnfl: np.ndarray
    ipl: np.ndarray
    opl: np.ndarray
    ez: np.ndarray
    bm: np.ndarray
    bm_plane: np.ndarray
    """`bm`, carried across the cup as well."""
    fitted: dict[str, np.ndarray]
    """For each surface, True where it was fitted and not seen."""
    shifts: np.ndarray
    """``[B-scan]``: the depth jitter in voxels. A surface minus this is smooth from B-scan to B-scan."""
    in_fill: np.ndarray | None = None
    """True where `ilm` runs into fill, a shadow or a wiped box, and so has left what the scan shows."""

    def by_name(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in SURFACE_NAMES}


@dataclass(frozen=True, eq=False)
class Disc:
    """The neural canal opening and the cup inside it."""

    opening: np.ndarray
    cup: np.ndarray
    centre: tuple[float, float]
    """B-scan and A-scan."""
    radius_um: float
    """Of the circle with the opening's area."""
    estimated: bool
    """The opening's edge was mostly hidden, so its outline is an estimate."""


@dataclass(frozen=True, eq=False)
class EnFace:
    """Islam's three slab means, as float32 in the scan's grey levels."""

    rpe: np.ndarray
    inner: np.ndarray
    total: np.ndarray


@dataclass(frozen=True, eq=False)
class Anatomy:
    """All that is found of one scan before its vessels."""

    surfaces: Surfaces
    disc: Disc | None
    blank: np.ndarray
    """``[B-scan]``: nothing to see, as in a blink."""
    dark: float
    """The grey level of the vitreous."""
    bright: float
    """That of the brightest layer."""
    fovea: tuple[float, float] | None = None
    """B-scan and A-scan."""
    region: Region | None = None
    fold: np.ndarray | None = None
    """True where the scan shows the retina's top mirrored."""
