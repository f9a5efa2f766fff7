"""What an analysis takes and gives."""

from dataclasses import dataclass

import numpy as np

from octvessel_cli.anatomy.model import Disc, EnFace, Surfaces
from octvessel_cli.measures.magnification import check_axial_length
from octvessel_cli.measures.model import Correction, Measurements, Quality
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.model import VesselMap, VesselVolume


@dataclass(frozen=True)
class Settings:
    """The choices that change a result. Every field enters the UIDs of what is written."""

    threshold: float | None = None
    """The probability above which a pixel is vessel; None for the model's own rule."""
    axial_length_mm: float | None = None
    """Corrects the lateral scale of the measurements; None for the header's, if it has one."""

    def __post_init__(self) -> None:
        check_axial_length(self.axial_length_mm)


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    checksum: str


@dataclass(frozen=True, eq=False)
class Analysis:
    scan: Scan
    settings: Settings
    model: ModelIdentity
    surface_model: ModelIdentity
    surfaces: Surfaces
    disc: Disc | None
    blank: np.ndarray
    """``[B-scan]``: nothing to see, as in a blink."""
    enface: EnFace
    vessels: VesselMap
    volume: VesselVolume | None
    """None on quality ``fail``."""
    measurements: Measurements
    """Empty on quality ``fail``."""
    correction: Correction
    quality: Quality
    seconds: dict[str, float]
    """By stage."""
