"""What an analysis takes and gives."""

from dataclasses import dataclass

from octvessel_cli.anatomy.model import Disc, EnFace, Surfaces
from octvessel_cli.measures.model import Measurements, Quality
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.model import VesselMap, VesselVolume


@dataclass(frozen=True)
class Settings:
    """The choices that change a result. Every field enters the UIDs of what is written."""

    threshold: float | None = None
    """The probability above which a pixel is vessel; None for the model's own rule."""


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
    enface: EnFace
    vessels: VesselMap
    volume: VesselVolume | None
    """None on quality ``fail``."""
    measurements: Measurements
    """Empty on quality ``fail``."""
    quality: Quality
    seconds: dict[str, float]
    """By stage."""
