"""What each measure means. The JSON, the tables, the reports and the docs all draw on this."""

from dataclasses import dataclass, replace
from enum import Enum, StrEnum
from zlib import crc32

QUADRANTS = ("superior", "nasal", "inferior", "temporal")
WHOLE = "all"
"""The part that a value is of, if it is of no quadrant."""
DEFINITIONS = 2
"""Raise it when a measure changes its meaning, so that no change is taken across the two."""
_KEYS_WITH_CUT_CODES = (
    "onh_volume_area_mm2", "peak_elevation_um", "opening_area_mm2", "rnfl_thickness_um", "circle_coverage",
    "retina_thickness_um", "calibre_from_shadow", "vessel_length_mm", "fractal_dimension",
)  # fmt: skip
"""Released with their first 14 characters as their code. Add no key here."""


class Unit(Enum):
    """Its symbol, and its UCUM code."""

    UM = ("µm", "um")
    MM = ("mm", "mm")
    MM2 = ("mm²", "mm2")
    MM3 = ("mm³", "mm3")
    RATIO = ("", "1")
    COUNT = ("", "{counts}")
    DEGREES = ("°", "deg")

    def __init__(self, symbol: str, ucum: str) -> None:
        self.symbol, self.ucum = symbol, ucum


class MeasuredRegion(Enum):
    FIELD = "the 6 × 6 mm about the disc, moved as far as it takes to stay in the scan"
    DISC = "the canal opening"
    CIRCLE = "the circle of 3.46 mm diameter about the disc's centre"
    RING = (
        "2R to 3R from the disc's centre, R being the opening's equivalent radius; without a disc, the scan"
    )
    ZONE = "from the opening's edge to 3 mm from its centre; without a disc, the scan"
    NEAR = "within 2R of the disc's centre"
    COLLAR = "1 to 2 mm from the disc's centre, outside the opening"
    EDGE = "the opening's edge and the retina beside it. Distances run away from the disc's centre"
    ELLIPSE = "about the fovea, from 0.5 to 2.0 mm above and below it, and from 0.6 to 2.4 mm to its sides"
    FOVEA = "within 0.5 mm of the fovea"


class Need(StrEnum):
    """What a value can rest on. Where one is in doubt, the value is null."""

    WHOLE_VOLUME = "whole_volume"
    """No B-scan is missing. Every value needs it."""
    SIDE = "side"
    """The scan is not mirrored. Every quadrant's value needs it."""
    DEPTH_SCALE = "depth_scale"
    FIELD = "field"
    """What the window cuts off, or a blink hides, could not move the volume."""
    BOUNDS = "bounds"
    """`ilm` and `bm` are seen, or nothing but swelling hides `bm`."""
    CIRCLE = "circle"
    """The circle can be placed, and what is not seen of it, or too faintly, could not move its mean."""
    FIBRE_EDGE = "fibre_edge"
    """`rnfl` is seen, and not fitted."""
    SIGNAL = "signal"
    """The scan's signal is not weak."""
    LIGHT = "light"
    """Light reaches the RPE around the opening. Where none does, the signal decides which vessels show."""
    RASTER = "raster"
    """The value depends on how close the B-scans and A-scans lie, so it is comparable only on one raster."""
    DENSE_RASTER = "dense_raster"
    """The B-scans and A-scans lie close enough to show the vessels between them."""
    SAME_DAY = "same_day"
    """The photo was taken when the scan was. Veins narrow as swelling falls."""


@dataclass(frozen=True)
class Sector:
    """A wedge about the disc or the fovea."""

    name: str
    title: str
    degrees: int
    """Of its middle, from superior through nasal: clockwise in a right eye, and the other way in a left."""
    width: int
    quadrant: str = ""
    """The one that holds all of it, if there is one."""

    @property
    def sides(self) -> tuple[str, ...]:
        """The one or two quadrants that it faces. A mirror moves it if it swaps either."""
        return tuple(
            name for k, name in enumerate(QUADRANTS) if abs((self.degrees - 90 * k + 180) % 360 - 180) < 90
        )


CLOCK_HOURS = tuple(
    Sector(f"clock_{hour}", f"{hour} o'clock", 30 * hour % 360, 30, QUADRANTS[(hour + 1) // 3 % 4])
    for hour in range(1, 13)
)
MACULAR_SECTORS = tuple(
    Sector(name, name, 60 * index, 60)
    for index, name in enumerate(
        ("superior", "superonasal", "inferonasal", "inferior", "inferotemporal", "superotemporal")
    )
)
RINGS_UM = ((0, 250), (250, 500), (500, 1000), (1000, 1500))


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    unit: Unit
    decimals: int
    region: MeasuredRegion
    meaning: str
    by_quadrant: bool = False
    needs: tuple[Need, ...] = ()
    """Besides `Need.WHOLE_VOLUME`, and for a quadrant `Need.SIDE`."""
    quadrant: str = ""
    sectors: tuple[Sector, ...] = ()
    """Each gives it one more key."""
    sector: Sector | None = None

    @property
    def sides(self) -> tuple[str, ...]:
        """The quadrants that its value is wrong for, if a mirror swaps them."""
        return self.sector.sides if self.sector else (self.quadrant,) if self.quadrant else ()

    @property
    def part(self) -> str:
        """The quadrant that its region lies in, or `WHOLE`."""
        return (self.sector.quadrant if self.sector else self.quadrant) or WHOLE

    @property
    def code(self) -> str:
        """Its DICOM code value, of at most 16 characters: 14 for the key, then a quadrant's letter."""
        stem = self.key.removesuffix(f"_{self.quadrant}")
        if len(stem) > 14 and stem not in _KEYS_WITH_CUT_CODES:
            stem = f"{stem[:9]}-{crc32(stem.encode()) & 0xFFFF:04x}"
        return f"{stem[:14]}.{self.quadrant[:1]}".rstrip("._")

    def rests_on(self, need: Need) -> bool:
        return need in self.needs or need is Need.WHOLE_VOLUME or (need is Need.SIDE and bool(self.sides))

    def number(self, value: float) -> str:
        return f"{value:z.{self.decimals}f}"

    def spell(self, value: float) -> str:
        return f"{self.number(value)} {self.unit.symbol}".rstrip().replace(" °", "°")

    def of(self, quadrant: str) -> "Measure":
        return replace(
            self,
            key=f"{self.key}_{quadrant}",
            title=f"{self.title}, {quadrant}",
            by_quadrant=False,
            quadrant=quadrant,
            sectors=(),
        )

    def within(self, sector: Sector) -> "Measure":
        key, title = f"{self.key}_{sector.name}", f"{self.title}, {sector.title}"
        return replace(self, key=key, title=title, by_quadrant=False, sectors=(), sector=sector)


def ring_key(stem: str, ring_um: tuple[int, int]) -> str:
    return f"{stem}_ring_{ring_um[0]}_{ring_um[1]}"


_ON_RASTER = (Need.RASTER, Need.DENSE_RASTER)
_ON_PHOTO = (Need.DENSE_RASTER, Need.SAME_DAY)
_IN_DEPTH = (Need.DEPTH_SCALE, Need.BOUNDS)

# fmt: off
ANATOMY = (
    Measure("onh_volume_mm3", "Nerve-head volume", Unit.MM3, 2, MeasuredRegion.FIELD,
            "Between `ilm` and `bm`, a cup below `bm` counting as zero. Blinks are bridged from the B-scans "
            "beside them.", needs=(Need.DEPTH_SCALE, Need.FIELD, Need.BOUNDS)),
    Measure("onh_volume_area_mm2", "Area of that volume", Unit.MM2, 1, MeasuredRegion.FIELD,
            "How much of the field was scanned. Volumes over different areas are not comparable."),
    Measure("bm_fitted_share", "Share of BM fitted", Unit.RATIO, 2, MeasuredRegion.FIELD,
            "The share of the volume's field, outside the opening, where `bm` is fitted and not seen."),
    Measure("peak_elevation_um", "Peak elevation", Unit.UM, 0, MeasuredRegion.NEAR,
            "The height above the plane of `bm` that the highest 0.05 mm² of `ilm` reach.",
            needs=(Need.DEPTH_SCALE, Need.FIELD, Need.BOUNDS)),
    Measure("opening_area_mm2", "Opening area", Unit.MM2, 2, MeasuredRegion.DISC,
            "The area of the neural canal opening, where its edge is mostly seen."),
    Measure("cup_area_mm2", "Cup area", Unit.MM2, 2, MeasuredRegion.DISC,
            "The area where `ilm` dips below the plane of `bm`."),
    Measure("cup_ratio", "Cup over opening", Unit.RATIO, 2, MeasuredRegion.DISC,
            "The cup's area over the opening's."),
    Measure("rnfl_thickness_um", "Nerve-fibre thickness", Unit.UM, 0, MeasuredRegion.CIRCLE,
            "The mean from `ilm` to `rnfl`, along the A-scans.", by_quadrant=True, sectors=CLOCK_HOURS,
            needs=(Need.DEPTH_SCALE, Need.CIRCLE, Need.BOUNDS, Need.FIBRE_EDGE)),
    Measure("retina_thickness_um", "Retinal thickness", Unit.UM, 0, MeasuredRegion.CIRCLE,
            "The mean from `ilm` to `bm`, along the A-scans.", by_quadrant=True, sectors=CLOCK_HOURS,
            needs=(Need.DEPTH_SCALE, Need.CIRCLE, Need.BOUNDS)),
    Measure("circle_coverage", "Share of circle seen", Unit.RATIO, 2, MeasuredRegion.CIRCLE,
            "The share that lies in the scan, with the retina in the window and no blink.", by_quadrant=True),
    Measure("rim_width_um", "Rim width", Unit.UM, 0, MeasuredRegion.EDGE,
            "The shortest way from the opening's edge to `ilm`, averaged around it.", needs=_IN_DEPTH),
    Measure("opening_height_um", "Opening height", Unit.UM, 0, MeasuredRegion.EDGE,
            "Of the opening's edge above `bm` 2 mm from its centre, averaged around it. Positive towards the "
            "vitreous.", needs=(Need.DEPTH_SCALE,)),
    *(Measure("bm_angle_degrees", "BM angle", Unit.DEGREES, 1, MeasuredRegion.EDGE,
              "Between `bm` up to 0.3 mm from the edge and `bm` 1 to 1.5 mm from it. Positive where the edge "
              "bends towards the vitreous.", needs=(Need.DEPTH_SCALE,)).of(side)
      for side in ("nasal", "temporal")),
    *(Measure(ring_key(stem, (near, far)), f"{title}, ring {near}–{far}", Unit.UM, 0, MeasuredRegion.EDGE,
              f"The mean from `ilm` to `{bottom}`, {near} to {far} µm from the edge.", needs=_IN_DEPTH)
      for stem, title, bottom in (("rnfl_thickness_um", "Nerve fibres", "rnfl"),
                                  ("retina_thickness_um", "Retina", "bm"))
      for near, far in RINGS_UM),
)
MACULA = (
    Measure("gcipl_thickness_um", "GCIPL thickness", Unit.UM, 0, MeasuredRegion.ELLIPSE,
            "The mean from `rnfl` to `ipl`, along the A-scans: the ganglion cell and inner plexiform layers.",
            sectors=MACULAR_SECTORS, needs=(Need.DEPTH_SCALE,)),
    Measure("gcipl_minimum_um", "GCIPL minimum", Unit.UM, 0, MeasuredRegion.ELLIPSE,
            "The lowest such mean along one of 360 spokes.", needs=(Need.DEPTH_SCALE,)),
    Measure("central_thickness_um", "Central thickness", Unit.UM, 0, MeasuredRegion.FOVEA,
            "The mean from `ilm` to `bm`, along the A-scans.", needs=(Need.DEPTH_SCALE,)),
)
BY_KIND = (
    Measure("artery_calibre_um", "Artery calibre", Unit.UM, 0, MeasuredRegion.RING,
            "`calibre_um` of the arteries alone.", needs=(*_ON_RASTER, Need.SIGNAL)),
    Measure("vein_calibre_um", "Vein calibre", Unit.UM, 0, MeasuredRegion.RING,
            "`calibre_um` of the veins alone.", needs=(*_ON_RASTER, Need.SIGNAL)),
    Measure("crae_um", "CRAE", Unit.UM, 0, MeasuredRegion.RING,
            "The central retinal artery equivalent, by Knudtson's formula, from the six widest arteries. The "
            "widths are the photo's, at the scan's scale.", needs=_ON_PHOTO),
    Measure("crve_um", "CRVE", Unit.UM, 0, MeasuredRegion.RING,
            "The central retinal vein equivalent, likewise.", needs=_ON_PHOTO),
    Measure("avr", "AVR", Unit.RATIO, 2, MeasuredRegion.RING, "CRAE over CRVE.", needs=_ON_PHOTO),
)
"""They need a colour photo, or a person's marks."""
VESSELS = (
    Measure("vessel_density", "Vessel density", Unit.RATIO, 3, MeasuredRegion.RING,
            "The mask's share of what is seen.", by_quadrant=True, needs=_ON_RASTER),
    Measure("calibre_um", "Calibre", Unit.UM, 0, MeasuredRegion.RING,
            "The harmonic mean width of the wider vessels' shadows at half depth. A stretch counts by its "
            "length: not at all up to a width of 35 µm, and fully from 75 µm. Where it casts no shadow, the "
            "mask's width stands in.", by_quadrant=True, needs=(*_ON_RASTER, Need.SIGNAL)),
    Measure("calibre_from_shadow", "Share of calibre from shadows", Unit.RATIO, 2, MeasuredRegion.RING,
            "The share of the vessels' length whose width is the shadow's, and not the mask's.",
            needs=_ON_RASTER),
    Measure("tortuosity", "Tortuosity", Unit.RATIO, 3, MeasuredRegion.ZONE,
            "The length-weighted mean of arc over chord, on smoothed centre lines of 200 µm or more between "
            "branch points. A straight line gives 1.", by_quadrant=True, needs=_ON_RASTER),
    Measure("major_vessels", "Major vessels leaving", Unit.COUNT, 0, MeasuredRegion.NEAR,
            "Vessels of 60 µm or more that cross a circle of about 1.5R.", by_quadrant=True,
            needs=(*_ON_RASTER, Need.SIGNAL, Need.LIGHT)),
    Measure("obscuration", "Obscuration", Unit.RATIO, 2, MeasuredRegion.COLLAR,
            "The share of the major vessels' length that is a break, has lost its "
            "shadow, or lies where swelling dims the RPE.",
            by_quadrant=True, needs=(*_ON_RASTER, Need.SIGNAL)),
    Measure("vessel_breaks", "Breaks", Unit.COUNT, 0, MeasuredRegion.NEAR,
            "Where a major vessel stops and goes on within 600 µm, or stops on its way to the opening.",
            by_quadrant=True, needs=(*_ON_RASTER, Need.SIGNAL, Need.LIGHT)),
    Measure("vessel_length_mm", "Vessel length", Unit.MM, 1, MeasuredRegion.ZONE,
            "The length of the centre lines in what is seen.", by_quadrant=True, needs=_ON_RASTER),
    Measure("branch_points", "Branch points", Unit.COUNT, 0, MeasuredRegion.ZONE,
            "Places where centre lines meet, crossings included.", by_quadrant=True, needs=_ON_RASTER),
    Measure("fractal_dimension", "Fractal dimension", Unit.RATIO, 2, MeasuredRegion.ZONE,
            "The centre lines' box-counting dimension, over boxes of 120 to 960 µm. Its quadrants are "
            "always null.", by_quadrant=True,
            needs=_ON_RASTER),
    Measure("ring_coverage", "Share of ring seen", Unit.RATIO, 2, MeasuredRegion.RING,
            "The share that lies in the scan, with the retina in the window and no blink.", by_quadrant=True),
    Measure("zone_coverage", "Share of zone seen", Unit.RATIO, 2, MeasuredRegion.ZONE,
            "The share that lies in the scan, with the retina in the window and no blink.", by_quadrant=True),
    *BY_KIND,
)
# fmt: on


def with_quadrants(measures: tuple[Measure, ...]) -> list[Measure]:
    """Each measure, followed by its four quadrants if it has them."""
    return [each for one in measures for each in (one, *(map(one.of, QUADRANTS) if one.by_quadrant else ()))]


def with_parts(measures: tuple[Measure, ...]) -> list[Measure]:
    """Each measure, followed by its quadrants and its sectors."""
    return [each for one in measures for each in (*with_quadrants((one,)), *map(one.within, one.sectors))]


def by_key(measures: tuple[Measure, ...]) -> dict[str, Measure]:
    """The measures and their parts. Raises `ValueError` if two have the same DICOM code."""
    by_code: dict[str, Measure] = {}
    for measure in with_parts(measures):
        if (other := by_code.setdefault(measure.code, measure)) is not measure:
            raise ValueError(f"{measure.key} has the same DICOM code as {other.key}. Choose another key.")
    return {measure.key: measure for measure in by_code.values()}


MEASURES = by_key(ANATOMY + MACULA + VESSELS)
"""Every key of a result's measurements, in order."""

_ALIGNED_STEMS = (
    "onh_volume_mm3",
    "rnfl_thickness_um",
    "retina_thickness_um",
    "vessel_density",
    "calibre_um",
    "vein_calibre_um",
    "gcipl_thickness_um",
)
ALIGNED = frozenset(each.key for each in with_parts(tuple(MEASURES[key] for key in _ALIGNED_STEMS)))
"""Those whose change between visits is taken on the same retina, and not from each scan's own value."""

NEVER_GIVEN = {
    f"fractal_dimension_{quadrant}": "A quadrant is too small for a fractal dimension."
    for quadrant in QUADRANTS
}
"""Keys that 0.1.0 released, and that cannot be measured."""

HEADLINES = (
    *("onh_volume_mm3", "rnfl_thickness_um", *(measure.key for measure in MACULA)),
    *("vessel_density", "calibre_um", "tortuosity"),
)
"""What a few lines about a scan give."""

SEGMENT_COLUMNS = {
    "segment": "Its number.",
    "quadrant": "That of its middle. Empty without a disc, and at the sides of an unknown eye.",
    "distance_um": "From the disc's centre to its middle.",
    "length_um": "Along its centre line.",
    "calibre_um": "The mean width of its shadow. Empty where under half of it casts one.",
    "calibre_from_shadow": "The share of it that casts a shadow.",
    "tortuosity": "As the measure. Empty for a short segment or a loop.",
    "start_bscan": "Where it starts, in pixels of the mask, from 0.",
    "start_ascan": "Likewise.",
    "end_bscan": "Where it ends.",
    "end_ascan": "Likewise.",
    "kind": "`artery`, `vein` or `unknown`.",
}

FRISEN_VOLUMES_MM3 = ((11.36, 0.56), (12.53, 1.21), (14.42, 2.11), (17.48, 2.63), (21.81, 3.16))
"""The published mean and standard deviation of the volume over 6 × 6 mm, for grades 0 to 4."""
FRISEN_SOURCE = "Wang, Kardon, Kupersmith and Garvin, IOVS 2012;53:4069"
