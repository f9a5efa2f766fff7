"""Density, calibre, tortuosity, length and branching of the vessels around the disc."""

from dataclasses import dataclass

import numpy as np

from octvessel_cli.measures.regions import Annulus, Places, Retina, Sheet, Value
from octvessel_cli.measures.segments import Vessels, arc_over_chord

ZONE_RADIUS_UM = 3000.0
_BOXES_UM = 120 * 2 ** np.arange(0, 3.1, 0.5)
_LEAST_LENGTH_UM = 200.0
_LEAST_FRACTAL_UM = 2000.0
_LEAST_DIMENSION = 0.85  # an unbroken line has 1
_COUNTED_UM = (35.0, 75.0)  # a width's weight in the calibre rises from 0 to 1 between these, as scanned
_LEAST_COUNTED_UM = 50.0
_SURE_COUNTED_UM = 700.0  # less will do where the shadows are over twice as deep as the noise
_LEAST_STEPS = 1.05  # a calibre of fewer of the raster's steps is mostly blur
_LEAST_SHADOWED = 0.5
_NO_VESSEL = "No vessel is long enough there."
_TOO_THIN = "Too little vessel there is wide enough for a calibre."


@dataclass(frozen=True, eq=False)
class Points:
    """The points of all centre lines, one segment after the other."""

    positions_um: np.ndarray
    places: Places
    segment: np.ndarray
    lengths_um: np.ndarray
    widths_um: np.ndarray
    shadowed: np.ndarray
    contrast: np.ndarray
    sure: np.ndarray
    scale: float
    """The correction for axial length, which every size here has had."""
    noise: float

    @classmethod
    def of(cls, vessels: Vessels, retina: Retina) -> "Points":
        def joined(name: str, *shape: int) -> np.ndarray:
            return np.concatenate([np.empty((0, *shape)), *(getattr(one, name) for one in vessels.segments)])

        positions = joined("points_um", 2)
        counts = [len(segment.points_um) for segment in vessels.segments]
        numbers = np.repeat(np.arange(len(counts)), counts)
        along = {name: joined(name) for name in ("lengths_um", "widths_um", "shadowed", "contrast", "sure")}
        return cls(
            positions, retina.locate(positions), numbers, **along, scale=retina.scale, noise=vessels.noise
        )

    def mean(self, values: np.ndarray, chosen: np.ndarray) -> Value:
        """Weighted by length."""
        lengths = self.lengths_um[chosen]
        return values[chosen] @ lengths / lengths.sum() if lengths.sum() >= _LEAST_LENGTH_UM else _NO_VESSEL

    def calibre_um(self, chosen: np.ndarray) -> Value:
        """The harmonic mean of the wider vessels' widths.

        Thin vessels fade out of it, since chance and the raster decide which of them are found. The mean is
        harmonic because two vessels that run side by side read as one of twice the width.
        """
        weights = self.counted_um[chosen]
        if weights.sum() < _LEAST_COUNTED_UM:
            return _TOO_THIN
        return float(weights.sum() / (weights / np.maximum(self.widths_um[chosen], 1)).sum())

    @property
    def counted_um(self) -> np.ndarray:
        """Each point's weight in the calibre: as much of its length as its width earns."""
        return self.lengths_um * np.interp(self.widths_um / self.scale, _COUNTED_UM, (0, 1))


def ring_of(retina: Retina) -> Annulus:
    return Annulus("ring", retina, 2 * retina.radius_um, 3 * retina.radius_um)


def measure_tree(sheet: Sheet, mask: np.ndarray, vessels: Vessels, points: Points) -> None:
    retina, places = sheet.retina, points.places
    ring = ring_of(retina)
    sheet.put("ring_coverage", ring.coverage)
    sheet.put("vessel_density", lambda part: mask.ravel()[ring.holds(retina.pixels, part)].mean(), ring)
    sheet.put("calibre_um", lambda part: checked_calibre_um(points, ring.holds(places, part), retina), ring)
    sheet.put(
        "calibre_from_shadow", lambda part: points.mean(points.shadowed, ring.holds(places, part)), ring
    )

    zone = Annulus("zone", retina, retina.radius_um, ZONE_RADIUS_UM)
    winding = _tortuosities(points, zone.holds(places, None) & (points.sure > 0))
    forks = retina.locate(vessels.branch_points_um)
    sheet.put("zone_coverage", zone.coverage)
    sheet.put("tortuosity", lambda part: points.mean(winding, zone.holds(places, part) & (winding > 0)), zone)
    sheet.put("vessel_length_mm", lambda part: points.lengths_um[zone.holds(places, part)].sum() / 1000, zone)
    sheet.put("branch_points", lambda part: int(zone.holds(forks, part).sum()), zone)
    sheet.put("fractal_dimension", lambda part: _fractal_dimension(points, zone.holds(places, part)), zone)


def checked_calibre_um(points: Points, chosen: np.ndarray, retina: Retina) -> Value:
    """`Points.calibre_um`, where the shadows and the raster bear it out."""
    if isinstance(calibre := points.calibre_um(chosen), str):
        return calibre
    counted_um, contrast = points.counted_um[chosen], np.nan_to_num(points.contrast[chosen])
    # Noise alone makes short stretches of thin, faint vessels read wide.
    if counted_um.sum() < _SURE_COUNTED_UM and counted_um @ contrast < 2 * _SURE_COUNTED_UM * points.noise:
        return _TOO_THIN
    if np.average(points.shadowed[chosen], weights=counted_um) < _LEAST_SHADOWED:
        return "Under half of the vessels there cast a shadow to measure."
    if calibre < _LEAST_STEPS * max(retina.pixel_um):
        return "The vessels there are too thin for the distance between the B-scans or A-scans."
    return calibre


def _tortuosities(points: Points, inside: np.ndarray) -> np.ndarray:
    """For each point, that of the unbroken piece of its segment that lies `inside`; 0 where there is none."""
    winding = np.zeros(len(inside))
    cuts = np.flatnonzero(np.diff(np.where(inside, points.segment, -1))) + 1
    for piece in np.split(np.arange(len(inside)), cuts):
        if len(piece) and inside[piece[0]]:
            winding[piece] = arc_over_chord(points.positions_um[piece]) or 0
    return winding


def _fractal_dimension(points: Points, chosen: np.ndarray) -> Value:
    if points.lengths_um[chosen].sum() < _LEAST_FRACTAL_UM:
        return "Too little vessel is seen there."
    down, nasal = points.places.down_um[chosen], points.places.nasal_um[chosen]
    counts = [len(np.unique(down // size * 1e4 + nasal // size)) for size in _BOXES_UM]
    dimension = float(-np.polyfit(np.log(_BOXES_UM), np.log(counts), 1)[0])
    return dimension if dimension >= _LEAST_DIMENSION else "The vessels are found only in scattered pieces."
