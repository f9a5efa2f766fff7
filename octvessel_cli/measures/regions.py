"""Where things are measured: what a scan shows of the retina, and the zones and quadrants about its disc."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from octvessel_cli.anatomy.model import Anatomy, Disc, Region, Surfaces
from octvessel_cli.measures.definitions import MEASURES, QUADRANTS, Sector, with_parts
from octvessel_cli.measures.model import Correction
from octvessel_cli.scan import Eye, Scan, Spacing

LEAST_COVERAGE = 0.5
SPARSEST_UM = 70.0
NO_DISC = "The scan shows no optic disc."
NO_EYE = "The eye is unknown, so nasal and temporal cannot be told apart. Give --eye."

Value = float | str
"""A number, or the reason why there is none."""


@dataclass(frozen=True, eq=False)
class Retina:
    """All that is measured but the vessels. A result folder holds it, so the cube is not needed again."""

    surfaces: Surfaces
    disc: Disc | None
    blank: np.ndarray
    spacing: Spacing
    """As scanned."""
    depth: int
    """The window's, in voxels."""
    eye: Eye | None
    scale: float = 1.0
    """The correction of lateral sizes. Every size that the properties give has it applied."""
    fovea: tuple[float, float] | None = None
    region: Region | None = None

    @classmethod
    def of(cls, scan: Scan, anatomy: Anatomy, correction: Correction) -> "Retina":
        depth = scan.voxels.shape[1]
        return cls(
            anatomy.surfaces,
            anatomy.disc,
            anatomy.blank,
            scan.spacing,
            depth,
            scan.eye,
            correction.scale,
            anatomy.fovea,
            anatomy.region,
        )

    @property
    def pixel_um(self) -> tuple[float, float]:
        return self.spacing.bscan_um * self.scale, self.spacing.ascan_um * self.scale

    @property
    def pixel_mm2(self) -> float:
        return self.pixel_um[0] * self.pixel_um[1] * 1e-6

    @property
    def is_sparse(self) -> bool:
        """Whether the B-scans or A-scans lie too far apart to show the vessels between them."""
        return max(self.spacing.enface_um) > SPARSEST_UM

    @property
    def radius_um(self) -> float:
        return self.disc.radius_um * self.scale if self.disc else 0.0

    @property
    def centre_um(self) -> np.ndarray:
        """The disc's, or else the scan's."""
        centre = self.disc.centre if self.disc else (np.array(self.seen.shape) - 1) / 2
        return np.multiply(centre, self.pixel_um)

    @cached_property
    def in_window(self) -> np.ndarray:
        """Where the retina lies whole in the window. A deep cup, which has none, may leave it."""
        inside = (self.surfaces.ilm >= 0) & (self.surfaces.bm_plane <= self.depth - 1)
        if self.disc:
            inside |= self.disc.cup
        return inside if self.surfaces.in_fill is None else inside & ~self.surfaces.in_fill

    @cached_property
    def hidden(self) -> np.ndarray:
        """Where a blink, fill or a shadow stands in the retina's place."""
        in_fill = self.surfaces.in_fill
        return self.blank[:, None] | (np.zeros(self.surfaces.ilm.shape, bool) if in_fill is None else in_fill)

    @cached_property
    def seen(self) -> np.ndarray:
        return self.in_window & ~self.blank[:, None]

    @cached_property
    def thickness_um(self) -> np.ndarray:
        """From `ilm` to `bm`, with blank B-scans bridged from those beside them."""
        thickness = (self.surfaces.bm - self.surfaces.ilm) * self.spacing.depth_um
        rows = np.flatnonzero(~self.blank)
        if len(rows) in (0, len(self.blank)):
            return thickness
        place = np.interp(np.arange(len(self.blank)), rows, np.arange(len(rows)))
        before, after = (thickness[rows[pick(place).astype(int)]] for pick in (np.floor, np.ceil))
        return before + (place % 1)[:, None] * (after - before)

    @cached_property
    def pixels(self) -> "Places":
        """Every A-scan, in the order of ``ravel``."""
        return self.locate(np.indices(self.seen.shape).reshape(2, -1).T * self.pixel_um)

    def locate(self, points_um: np.ndarray) -> "Places":
        """Say where ``[n, 2]`` positions lie, which are down and across from pixel ``[0, 0]``."""
        down, across = (points_um - self.centre_um).T
        nasal = -across if self.eye is Eye.LEFT else across
        quadrant = np.where(np.abs(down) > np.abs(nasal), np.where(down < 0, 0, 2), np.where(nasal > 0, 1, 3))
        return Places(down, nasal, np.hypot(down, nasal), quadrant, self.at(self.seen, points_um))

    def at(self, mask: np.ndarray, points_um: np.ndarray) -> np.ndarray:
        """`mask` at the nearest pixels; False outside the scan."""
        rows, columns = np.rint(points_um / self.pixel_um).astype(int).T
        inside = (rows >= 0) & (rows < mask.shape[0]) & (columns >= 0) & (columns < mask.shape[1])
        return inside & mask[rows * inside, columns * inside]

    def why_no(self, quadrant: str) -> str | None:
        """Why nothing can be measured in a quadrant; None if it can."""
        if self.disc is None:
            return NO_DISC
        return NO_EYE if self.eye is None and quadrant in ("nasal", "temporal") else None


@dataclass(frozen=True, eq=False)
class Places:
    """Points, as they lie about the disc's centre."""

    down_um: np.ndarray
    nasal_um: np.ndarray
    distance_um: np.ndarray
    quadrant: np.ndarray
    """An index into `QUADRANTS`."""
    seen: np.ndarray

    def part(self, quadrant: int | None) -> np.ndarray:
        """Those that are seen and lie in a quadrant, or for None in any."""
        return self.seen if quadrant is None else self.seen & (self.quadrant == quadrant)


@dataclass(frozen=True)
class Annulus:
    """Between two circles about the disc. Without a disc, it is the whole scan."""

    name: str
    retina: Retina
    inner_um: float
    outer_um: float

    def holds(self, places: Places, quadrant: int | None) -> np.ndarray:
        if self.retina.disc is None:
            return places.part(quadrant)
        distance = places.distance_um
        return places.part(quadrant) & (distance >= self.inner_um) & (distance < self.outer_um)

    def coverage(self, quadrant: int | None) -> float:
        return self._coverages[quadrant]

    @cached_property
    def _coverages(self) -> dict[int | None, float]:
        if self.retina.disc is None:
            return {None: float(self.retina.seen.mean())}
        radii = np.sqrt(np.linspace(self.inner_um**2, self.outer_um**2, 25)[1::2])
        places = self.retina.locate(circles(self.retina, radii))
        shares = np.bincount(places.quadrant, places.seen) / np.bincount(places.quadrant)
        return {None: float(shares.mean()), **dict(enumerate(shares.tolist()))}


def circles(retina: Retina, radii_um: np.ndarray) -> np.ndarray:
    """``[n, 2]``: points around the disc's centre, as many in each quadrant."""
    angles = (np.arange(256) + 0.5) * 2 * np.pi / 256
    around = np.column_stack([np.sin(angles), np.cos(angles)])
    return retina.centre_um + (radii_um[:, None, None] * around).reshape(-1, 2)


@dataclass(frozen=True)
class Sheet:
    """The measurements of one scan while they are gathered: each a number, or the reason for none."""

    retina: Retina
    values: dict[str, Value] = field(default_factory=dict)

    def put(self, key: str, measure: Callable[[int | None], Value], band: Annulus | None = None) -> None:
        """Measure overall and in each quadrant, wherever enough of `band` is seen."""
        for name, quadrant, reason in self._parts(key):
            if not reason and band and (coverage := band.coverage(quadrant)) < LEAST_COVERAGE:
                reason = (
                    f"Only {coverage:.0%} of the {band.name} is seen{'' if quadrant is None else ' there'}."
                )
            self.values[name] = reason or measure(quadrant)

    def refuse(self, reason: str, *keys: str) -> None:
        self.values.update({each.key: reason for each in with_parts(tuple(MEASURES[key] for key in keys))})

    def put_sectors(self, key: str, measure: Callable[[Sector], Value]) -> None:
        for sector in MEASURES[key].sectors:
            sided = self.retina.eye is None and sector.degrees % 180
            self.values[MEASURES[key].within(sector).key] = NO_EYE if sided else measure(sector)

    def _parts(self, key: str) -> Iterator[tuple[str, int | None, str | None]]:
        yield key, None, None
        for index, quadrant in enumerate(QUADRANTS if MEASURES[key].by_quadrant else ()):
            yield MEASURES[key].of(quadrant).key, index, self.retina.why_no(quadrant)
