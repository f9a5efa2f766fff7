"""En-face pictures, in true proportions, and the page that says why an analysis failed."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from octvessel_cli.dicom.captures import Placement
from octvessel_cli.results import canvas
from octvessel_cli.results.canvas import HEADER, LINE, MARGIN, Canvas, Colour, Labels
from octvessel_cli.results.layout import ENFACE_TITLES

_SIDE = 600
_VESSEL_OPACITY = 0.3
_MESSAGE_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    image: Image.Image
    placement: Placement


def enface_grey(values: np.ndarray) -> np.ndarray:
    return canvas.to_grey(values, 0.5, 99.5)


def enface_pictures(arrays: Mapping[str, np.ndarray], labels: Labels) -> dict[str, Picture]:
    """The three en-face images and ``overlay``, from the arrays of a result folder."""
    shape = arrays["mask"].shape
    size = _true_size(shape, labels)
    greys = {
        name: Image.fromarray(enface_grey(arrays[f"enface_{name}"])).resize(size, Image.Resampling.BICUBIC)
        for name in ENFACE_TITLES
    }
    overlay, legend = _overlay(greys["total"], arrays)
    return {
        "overlay": _framed(overlay, "Vessels", shape, labels, legend),
        **{name: _framed(grey, ENFACE_TITLES[name], shape, labels, {}) for name, grey in greys.items()},
    }


def mask_picture(mask: np.ndarray) -> Image.Image:
    """White on black, at the scan's own size and unlettered, so that it can be corrected and read back."""
    return Image.fromarray(mask.astype(np.uint8) * 255)


def failure_picture(messages: Sequence[str], labels: Labels) -> Image.Image:
    lines = ["No vessels or measurements are given, because:"]
    for message in messages:
        lines += ["", *textwrap.wrap(message, _MESSAGE_COLUMNS, initial_indent="• ", subsequent_indent="   ")]
    size = (_SIDE + 2 * MARGIN, max(HEADER + LINE * (len(lines) + 4), _SIDE // 2))
    page = Canvas("L", size, "Analysis failed", labels)
    for number, line in enumerate(lines, start=1):
        page.text((MARGIN, HEADER + LINE * number), line, size=16)
    return page.image


def _true_size(shape: tuple[int, ...], labels: Labels) -> tuple[int, int]:
    height_um, width_um = np.multiply(shape, labels.spacing.enface_um)
    pixel_um = max(height_um, width_um) / max(_SIDE, *shape)
    return max(round(width_um / pixel_um), 1), max(round(height_um / pixel_um), 1)


def _overlay(grey: Image.Image, arrays: Mapping[str, np.ndarray]) -> tuple[Image.Image, dict[str, Colour]]:
    pixels = np.array(grey.convert("RGB"))
    mask = canvas.enlarged(arrays["mask"], grey.size)
    pixels[mask] = pixels[mask] * (1 - _VESSEL_OPACITY) + np.multiply(canvas.ORANGE, _VESSEL_OPACITY)
    pixels[canvas.outline(mask)] = canvas.ORANGE
    legend = {"vessels": canvas.ORANGE}
    for name, words, colour in (("opening", "canal opening", canvas.SKY_BLUE), ("cup", "cup", canvas.WHITE)):
        if arrays[name].any():
            pixels[canvas.outline(canvas.enlarged(arrays[name], grey.size), width=2)] = colour
            legend[words] = colour
    return Image.fromarray(pixels), legend


def _framed(
    image: Image.Image, title: str, shape: tuple[int, ...], labels: Labels, legend: dict[str, Colour]
) -> Picture:
    width = max(image.width, _SIDE) + 2 * MARGIN
    left, top = (width - image.width) // 2, HEADER + LINE
    right, bottom = left + image.width, top + image.height
    page = Canvas(image.mode, (width, bottom + 3 * LINE + 8), title, labels)
    page.image.paste(image, (left, top))

    assumed = " (assumed)" if labels.orientation_assumed else ""
    page.text((width / 2, top - LINE / 2), f"S{assumed}", anchor="mm")
    page.text((width / 2, bottom + LINE / 2), f"I{assumed}", anchor="mm")
    for x, letter in zip((left - MARGIN / 2, right + MARGIN / 2), labels.sides, strict=True):
        page.text((x, (top + bottom) / 2), letter, anchor="mm")
    page.legend(bottom + 1.6 * LINE, legend)

    rows, columns = shape[0] / image.height, shape[1] / image.width
    page.scale_bar(columns * labels.spacing.ascan_um)
    first_pixel = ((0.5 - top) * rows - 0.5, (0.5 - left) * columns - 0.5)
    return Picture(title, page.image, Placement(first_pixel, (rows, columns)))
