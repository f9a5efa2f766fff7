"""A picture of B-scans with their surfaces and vessels, in true proportions."""

import numpy as np
from PIL import Image

from octvessel_cli.analysis import Analysis
from octvessel_cli.results import canvas
from octvessel_cli.results.canvas import HEADER, LINE, MARGIN, Canvas, Labels

SURFACE_COLOURS = {
    "ilm": canvas.SKY_BLUE,
    "rnfl": canvas.YELLOW,
    "opl": canvas.GREEN,
    "ez": canvas.PURPLE,
    "bm": canvas.BLUE,
}

_WIDTH = 840
_MAX_HEIGHT = 480
_DASH = 5


def bscans_picture(analysis: Analysis, labels: Labels) -> Image.Image:
    """The first and the last B-scan, the one through the disc's centre, and one half way to either end."""
    count, depth, ascans = analysis.scan.voxels.shape
    width_um, depth_um = ascans * labels.spacing.ascan_um, depth * labels.spacing.depth_um
    pixel_um = max(width_um / _WIDTH, depth_um / _MAX_HEIGHT)
    size = (max(round(width_um / pixel_um), 1), max(round(depth_um / pixel_um), 1))
    centre = int(np.clip(round(analysis.disc.centre[0]), 0, count - 1)) if analysis.disc else count // 2
    chosen = sorted({0, centre // 2, centre, (centre + count) // 2, count - 1})

    bottom = HEADER + len(chosen) * (LINE + size[1])
    page = Canvas("RGB", (_WIDTH + 2 * MARGIN, bottom + 2 * LINE + 12), "B-scans", labels)
    left = (page.image.width - size[0]) // 2
    assumed = " (assumed)" if labels.orientation_assumed else ""
    ends = {0: f", superior{assumed}", count - 1: f", inferior{assumed}"}
    for place, bscan in enumerate(chosen):
        top = HEADER + LINE + place * (LINE + size[1])
        page.image.paste(draw_bscan(analysis, bscan, size), (left, top))
        page.text((MARGIN, top - LINE / 2), f"B-scan {bscan + 1} of {count}{ends.get(bscan, '')}")
        for x, letter in zip((left - MARGIN / 2, left + size[0] + MARGIN / 2), labels.sides, strict=True):
            page.text((x, top + size[1] / 2), letter, anchor="mm")

    legend = {name.upper(): colour for name, colour in SURFACE_COLOURS.items()}
    end = page.legend(bottom + 0.7 * LINE, legend | ({"vessels": canvas.ORANGE} if analysis.volume else {}))
    page.text((end, bottom + 0.7 * LINE), "dashed: fitted, not seen")
    page.scale_bar(pixel_um)
    return page.image


def draw_bscan(analysis: Analysis, bscan: int, size: tuple[int, int]) -> Image.Image:
    """One B-scan at a width and height, with no lettering."""
    voxels = analysis.scan.voxels[bscan]
    grey = Image.fromarray(canvas.to_grey(voxels, 25, 99.9)).resize(size, Image.Resampling.BILINEAR)
    pixels = np.array(grey.convert("RGB"))

    width, height = size
    ascans = np.arange(voxels.shape[1])
    at = (np.arange(width) + 0.5) * len(ascans) / width - 0.5
    dashes = np.arange(width) // _DASH % 2 == 0
    surfaces = analysis.surfaces.by_name()
    for name in ("rnfl", "opl", "ez", "bm", "ilm"):  # where they meet, the retina's two bounds show
        rows = (np.interp(at, ascans, surfaces[name][bscan]) + 0.5) * height / len(voxels)
        seen = np.interp(at, ascans, analysis.surfaces.fitted[name][bscan]) < 0.5
        _draw_curve(pixels, rows, seen | dashes, SURFACE_COLOURS[name])
    if analysis.volume:
        pixels[canvas.outline(canvas.enlarged(analysis.volume.mask[bscan], size))] = canvas.ORANGE
    return Image.fromarray(pixels)


def _draw_curve(pixels: np.ndarray, rows: np.ndarray, shown: np.ndarray, colour: canvas.Colour) -> None:
    """Fill each column from its own row to the next one's, so that steep parts stay joined."""
    here = np.floor(rows)
    following = np.append(here[1:], here[-1])
    every_row = np.arange(len(pixels))[:, np.newaxis]
    covered = (every_row >= np.minimum(here, following + 1)) & (every_row <= np.maximum(here, following - 1))
    pixels[np.nonzero(covered & shown)] = colour
