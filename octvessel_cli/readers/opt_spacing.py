"""The spacing that an OPT states, with its statements checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest

import numpy as np

from octvessel_cli.errors import InputError
from octvessel_cli.readers import checks
from octvessel_cli.readers.opt_files import Frame, Numbers
from octvessel_cli.readers.opt_geometry import Raster
from octvessel_cli.readers.profiles import BscanSpacingSource, Profile
from octvessel_cli.scan import Spacing

_SAME_SPACING = 0.02
_THIRD_DECIMAL_UM = 0.5


@dataclass(frozen=True)
class StatedSpacing:
    spacing: Spacing
    origin: str
    overruled: tuple[BscanSpacingSource, ...]
    """The file's statements that disagree with it, and that the profile does not believe."""


@dataclass(frozen=True)
class _Statement:
    """A distance between B-scans."""

    origin: BscanSpacingSource
    um: float
    rounding_um: float = _THIRD_DECIMAL_UM

    def agrees_with(self, other: "_Statement", shape: tuple[int, int, int]) -> bool:
        # Writers divide a field by its number of B-scans and A-scans, or by one less.
        share = _SAME_SPACING + 1 / min(shape[0], shape[2])
        return (
            abs(self.um - other.um) <= share * max(self.um, other.um) + self.rounding_um + other.rounding_um
        )


def stated_spacing(
    frames: Sequence[Frame],
    shape: tuple[int, int, int],
    lines: Raster | None,
    positions: Raster | None,
    profile: Profile,
) -> StatedSpacing:
    """Read the spacing. Raises `InputError` if the header gives none to believe, or two that disagree."""
    if not profile.trust_spacing:
        raise InputError(f"Its spacing is a placeholder (profile {profile.name}). {checks.ASK_FOR_SIZE}")
    depth_um, ascan_um = _pixel_spacing(frames, shape)
    stated = _statements(frames, lines, positions, (shape[2] - 1) * ascan_um)
    stated = [each for each in stated if checks.believable_lateral(each.um, shape[0])]
    believed = [each for each in stated if each.origin in profile.bscan_spacing_from]
    if not believed:
        others = "".join(
            f" Its {each.origin} gives {each.um:.3g} µm, which counts only where a device profile names it "
            "in bscan_spacing_from."
            for each in stated[:1]
        )
        raise InputError(
            f"It gives no believable distance between its B-scans.{others} {checks.ASK_FOR_SIZE}"
        )
    for one, other in combinations(believed, 2):
        if not one.agrees_with(other, shape):
            raise InputError(
                f"Its header disagrees with itself: its B-scans are {one.um:.3g} µm apart by its "
                f"{one.origin}, and {other.um:.3g} µm by its {other.origin}. {checks.ASK_FOR_SIZE} "
                "Or say in a device profile which is right, with bscan_spacing_from."
            )
    best = believed[0]
    overruled = tuple(
        each.origin
        for each in stated
        if each.origin != BscanSpacingSource.THICKNESS and not each.agrees_with(best, shape)
    )
    # Rounding takes off the dust of floating point, so that equal spacings compare equal.
    spacing = Spacing(*(round(step, 6) for step in (best.um, depth_um, ascan_um)))
    return StatedSpacing(spacing, f"PixelSpacing and {best.origin}", overruled)


def _pixel_spacing(frames: Sequence[Frame], shape: tuple[int, int, int]) -> tuple[float, float]:
    def believable(depth_um: float, ascan_um: float) -> bool:
        return checks.believable_depth(depth_um, shape[1]) and checks.believable_lateral(ascan_um, shape[2])

    if not (usual := _usual_um([frame.pixel_spacings for frame in frames])):
        raise InputError(f"It has no pixel spacing. {checks.ASK_FOR_SIZE}")
    (depth_um, ascan_um), *others = usual
    if not believable(depth_um, ascan_um):
        raise InputError(
            f"Its pixel spacing, {depth_um:g} µm in depth and {ascan_um:g} µm along a B-scan, is not "
            f"believable for a retinal scan. {checks.ASK_FOR_SIZE}"
        )
    stated = 1000 * np.array([frame.pixel_spacings[0] for frame in frames if frame.pixel_spacings])
    if not np.allclose(stated, (depth_um, ascan_um), rtol=_SAME_SPACING):
        raise InputError(f"Its pixel spacing differs from frame to frame. {checks.ASK_FOR_SIZE}")
    for other in others:
        if believable(*other) and not np.allclose(other, usual[0], _SAME_SPACING, _THIRD_DECIMAL_UM):
            raise InputError(
                f"Its header disagrees with itself: its PixelSpacing is {depth_um:.3g} × {ascan_um:.3g} µm "
                f"in one place, and {other[0]:.3g} × {other[1]:.3g} µm in another. {checks.ASK_FOR_SIZE}"
            )
    return depth_um, ascan_um


def _usual_um(by_frame: Sequence[tuple[Numbers, ...]]) -> list[list[float]]:
    """The frames' median, for each place in the header that states a length."""
    return [
        (1000 * np.median([each for each in place if each], axis=0)).tolist()
        for place in zip_longest(*by_frame)
    ]


def _statements(
    frames: Sequence[Frame], lines: Raster | None, positions: Raster | None, width_um: float
) -> list[_Statement]:
    """The most exact first."""
    stated = []
    if positions:
        stated.append(
            _Statement(BscanSpacingSource.POSITIONS, 1000 * positions.step, 1000 * positions.step_rounding)
        )
    for (um,) in _usual_um([frame.between_slices for frame in frames]):
        stated.append(_Statement(BscanSpacingSource.BETWEEN_SLICES, abs(um)))
    if lines:
        pixel_um = width_um / lines.length
        stated.append(
            _Statement(BscanSpacingSource.LINES, lines.step * pixel_um, lines.step_rounding * pixel_um)
        )
    if thickness := frames[0].thickness:
        stated.append(_Statement(BscanSpacingSource.THICKNESS, 1000 * thickness[0]))
    return stated
