"""En-face pictures, in true proportions, and the page that says why an analysis failed."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from octvessel_cli.dicom.captures import Placement
from octvessel_cli.measures.regions import Retina
from octvessel_cli.results import canvas
from octvessel_cli.results.canvas import HEADER, LINE, MARGIN, Canvas, Colour, Labels
from octvessel_cli.results.layout import ENFACE_TITLES

THICKNESS_COLOURS: dict[int, Colour] = {
    0: (20, 10, 50),
    200: (68, 50, 130),
    300: (45, 115, 142),
    400: (35, 168, 132),
    600: (125, 208, 80),
    1000: (253, 231, 37),
    1600: (255, 255, 235),
}
"""By micrometres. Lightness rises all the way, so it reads without colour vision and in grey print."""

_OUTLINES = {
    "mask": ("vessels", canvas.ORANGE),
    "opening": ("canal opening", canvas.SKY_BLUE),
    "cup": ("cup", canvas.WHITE),
}
_UNSEEN = (128, 128, 128)
_SIDE = 600
_VESSEL_OPACITY = 77
_MESSAGE_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    image: Image.Image
    placement: Placement


def enface_grey(values: np.ndarray) -> np.ndarray:
    return canvas.to_grey(values, 0.5, 99.5)


def enface_pictures(arrays: Mapping[str, np.ndarray], labels: Labels) -> dict[str, Picture]:
    """The three en-face images, from the arrays of a result folder."""
    shape = arrays["mask"].shape
    return {
        name: framed(enlarged_grey(arrays[f"enface_{name}"], labels), title, shape, labels, {})
        for name, title in ENFACE_TITLES.items()
    }


def overlay_picture(arrays: Mapping[str, np.ndarray], labels: Labels) -> Picture:
    """The vessels, the opening and the cup on the total-retina image."""
    image = enlarged_grey(arrays["enface_total"], labels).convert("RGB")
    layer = outline_layer(arrays, labels).convert("RGBA")
    image.paste(layer, mask=layer)
    return framed(image, labels.mark("Vessels"), arrays["mask"].shape, labels, outline_legend(arrays))


def outline_layer(arrays: Mapping[str, np.ndarray], labels: Labels) -> Image.Image:
    """The overlay without the image beneath it."""
    size = true_size(arrays["mask"].shape, labels)
    indices = canvas.enlarged(arrays["mask"], size).astype(np.uint8)
    palette = [0, 0, 0, 0, *canvas.ORANGE, _VESSEL_OPACITY]
    for index, (name, (_, colour)) in enumerate(_OUTLINES.items(), start=2):
        indices[canvas.outline(canvas.enlarged(arrays[name], size), 1 if name == "mask" else 2)] = index
        palette += [*colour, 255]
    layer = Image.fromarray(indices)
    layer.putpalette(palette, "RGBA")
    return layer


def outline_legend(arrays: Mapping[str, np.ndarray]) -> dict[str, Colour]:
    return dict(entry for name, entry in _OUTLINES.items() if name == "mask" or arrays[name].any())


def thickness_image(retina: Retina, size: tuple[int, int] | None = None) -> Image.Image:
    """From `ilm` to `bm`, on one scale for every scan; grey where the retina is not seen."""
    stops = np.linspace(0, 254, len(THICKNESS_COLOURS))
    levels = np.interp(np.nan_to_num(retina.thickness_um), list(THICKNESS_COLOURS), stops)
    image = Image.fromarray(levels.round().astype(np.uint8))
    image = image.resize(size or image.size, Image.Resampling.BILINEAR)
    image.paste(255, mask=Image.fromarray(canvas.enlarged(~retina.seen, image.size)))
    ramp = [
        np.interp(np.arange(255), stops, channel) for channel in np.transpose([*THICKNESS_COLOURS.values()])
    ]
    image.putpalette(np.vstack([np.transpose(ramp), _UNSEEN]).round().astype(np.uint8).tobytes())
    return image


def thickness_picture(retina: Retina, labels: Labels) -> Picture:
    image = thickness_image(retina, true_size(retina.seen.shape, labels)).convert("RGB")
    legend = {str(um): colour for um, colour in THICKNESS_COLOURS.items()}
    legend |= {} if retina.seen.all() else {"unseen": _UNSEEN}
    return framed(image, "Retinal thickness, µm", retina.seen.shape, labels, legend)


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


def true_size(shape: tuple[int, ...], labels: Labels) -> tuple[int, int]:
    """The width and height of an en-face picture, within its frame."""
    height_um, width_um = np.multiply(shape, labels.spacing.enface_um)
    pixel_um = max(height_um, width_um) / max(_SIDE, *shape)
    return max(round(width_um / pixel_um), 1), max(round(height_um / pixel_um), 1)


def enlarged_grey(values: np.ndarray, labels: Labels) -> Image.Image:
    return Image.fromarray(enface_grey(values)).resize(
        true_size(values.shape, labels), Image.Resampling.BICUBIC
    )


def framed(
    image: Image.Image, title: str, shape: tuple[int, ...], labels: Labels, legend: dict[str, Colour]
) -> Picture:
    """Letter an image of the whole field, at `true_size`, of a scan that is `shape` en face."""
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
