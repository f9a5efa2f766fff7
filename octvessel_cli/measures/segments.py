"""The vessels as segments between branch points, each with its calibre and tortuosity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octvessel_cli.measures.calibre import Profiler, Widths, without_blur
from octvessel_cli.measures.graph import find_graph

SHORTEST_WINDING_UM = 200.0
_EDGE_UM = 120.0
_MOST_TRIMMED = 10  # points
_MOST_WINDING = 4.0  # beyond this a line is a loop, whose chord means nothing


@dataclass(frozen=True, eq=False)
class Segment:
    """A centre line. Arrays have a row for each of its points, which lie about 30 µm apart."""

    points_um: np.ndarray
    """Down and across, from the centre of pixel ``[0, 0]``. Divide by the pixel's size for indices."""
    widths_um: np.ndarray
    """The shadow's width at half depth, or the mask's width where no shadow shows."""
    shadowed: np.ndarray
    """True where the width is the shadow's."""
    contrast: np.ndarray
    """The shadow's depth in grey levels."""
    free_ends: tuple[bool, bool]
    sure: np.ndarray
    """False where the line's course is not the vessel's: at the scan's edge, and past the vessel's end."""

    @cached_property
    def lengths_um(self) -> np.ndarray:
        """Each point's share of the line."""
        steps = np.hypot(*(self.points_um[1:] - self.points_um[:-1]).T)
        return np.convolve(steps, (0.5, 0.5))

    @cached_property
    def length_um(self) -> float:
        return float(self.lengths_um.sum())

    @cached_property
    def calibre_um(self) -> float:
        return float(self.widths_um @ self.lengths_um / self.length_um)

    @cached_property
    def shadow_um(self) -> float | None:
        """The calibre where it casts a shadow; None if it casts none."""
        weights = self.lengths_um * self.shadowed
        return float(np.average(self.widths_um, weights=weights)) if weights.any() else None

    @cached_property
    def tortuosity(self) -> float | None:
        return arc_over_chord(self.points_um[self.sure]) if self.sure.any() else None


@dataclass(frozen=True, eq=False)
class Vessels:
    segments: tuple[Segment, ...]
    branch_points_um: np.ndarray
    noise: float
    """Of the image that their shadows were measured on, in grey levels."""


def arc_over_chord(points_um: np.ndarray) -> float | None:
    """A line's tortuosity; None if it is too short to wind, or a loop."""
    arc = float(np.hypot(*(points_um[1:] - points_um[:-1]).T).sum())
    chord = float(np.hypot(*(points_um[-1] - points_um[0])))
    return max(arc / chord, 1.0) if SHORTEST_WINDING_UM <= arc <= _MOST_WINDING * chord else None


def _sure(line: np.ndarray, free: tuple[bool, bool], widths: Widths, size_um: np.ndarray) -> np.ndarray:
    """Thinning hooks a line into the corners of its end, and a mask may run on where its vessel has ended."""
    contrast = widths.contrast
    known = np.sort(contrast[np.isfinite(contrast)])
    faint = contrast < (known[len(known) // 2] / 2 if known.size else -np.inf)
    at_edge = np.minimum(line, size_um - line).min(axis=1) < _EDGE_UM
    sure = np.ones(len(line), bool)
    for step, is_free in zip((1, -1), free, strict=True):
        if is_free:
            doubtful = (faint | at_edge | widths.tapering)[::step][:_MOST_TRIMMED]
            sure[::step][: np.append(doubtful, False).argmin()] = False
    return sure


def find_segments(
    mask: np.ndarray,
    shadows: np.ndarray,
    pixel_um: tuple[float, float],
    *,
    mirrored: bool = False,
    as_sampled: bool = False,
) -> Vessels:
    """The segments of `mask`, measured on `shadows`, the RPE en-face image.

    Thinning favours one side. With `mirrored` it is done on the mirror image, so that a left eye gets just
    what it would as a right eye. Positions are those in `mask` either way. With `as_sampled`, the widths
    keep the raster's blur.
    """
    if mirrored:
        mask, shadows = mask[:, ::-1], shadows[:, ::-1]
    sign = np.array([1, -1 if mirrored else 1])
    offset = np.array([0, mirrored * (mask.shape[1] - 1) * pixel_um[1]])
    graph = find_graph(mask, pixel_um)
    profiler = Profiler(np.ascontiguousarray(shadows), np.ascontiguousarray(mask), pixel_um)
    segments = []
    for line, free in zip(graph.lines, graph.free_ends, strict=True):
        widths = profiler(line, free)
        shadowed = np.isfinite(widths.shadow_um)
        shadow_um = (
            widths.shadow_um if as_sampled else without_blur(widths.shadow_um, line, np.array(pixel_um))
        )
        widths_um = np.where(shadowed, shadow_um, widths.mask_um)
        ends = bool(free[0]), bool(free[1])
        sure = _sure(line, ends, widths, (np.array(mask.shape) - 1) * pixel_um)
        segments.append(Segment(offset + sign * line, widths_um, shadowed, widths.contrast, ends, sure))
    return Vessels(tuple(segments), offset + sign * graph.branch_points, profiler.noise)
