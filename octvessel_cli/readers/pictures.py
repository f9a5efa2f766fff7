"""Picture files: the formats that are read, and how one is opened."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from octvessel_cli.errors import InputError
from octvessel_cli.readers.silence import silenced

MAX_PIXELS = 100_000_000
FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP"}
"""Pillow's name for the format of each suffix."""

END_OF_IMAGE = b"\xff\xd9"
"""A JPEG's last marker."""

_MOST_PAGES = 16
_PHOTOMETRIC, _MIN_IS_WHITE = 262, 0


class PictureError(InputError):
    """A picture cannot be decoded. The message holds no path; the cause is Pillow's or the system's error."""


class TooLargeError(PictureError):
    def __str__(self) -> str:
        return f"It has over {MAX_PIXELS // 10**6} megapixels, which is the limit. Scale it down."


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open one of `FORMATS`. Pillow decodes at first use, so a fault in the block is a `PictureError` too."""
    try:
        with silenced(), Image.open(path, formats=list(FORMATS.values())) as image:
            if image.width * image.height > MAX_PIXELS:
                raise TooLargeError
            yield image
    except Image.DecompressionBombError as error:
        raise TooLargeError from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise PictureError("It is damaged or cut short. Copy or export it again.") from error


def check_whole(path: Path, image: Image.Image) -> None:
    """Raise `EOFError` for a JPEG that ends early, within `open_picture`."""
    if image.format in ("JPEG", "MPO") and jpeg_ends_early(path.read_bytes()):
        raise EOFError


def jpeg_ends_early(data: bytes) -> bool:
    """Whether bytes put before its end change a JPEG. Pillow fills in what is missing, and does not say."""
    with Image.open(stream := io.BytesIO(data), formats=["JPEG"]):
        end = data.find(END_OF_IMAGE, stream.tell())  # after the header, whose thumbnail has an end too
    if end < 0:
        return True
    coded = data[:end].rstrip(b"\xff")  # a marker may be padded
    return _preview(coded + END_OF_IMAGE) != _preview(coded + b"\x55" * 64 + END_OF_IMAGE)


def _preview(jpeg: bytes) -> bytes:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        image.draft(None, (1, 1))
        return image.tobytes()


def read_pixels(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """A picture as a viewer shows it, ``[row, column, 1 or 3]``, and its 8-bit opacity if it has one."""
    try:
        deep = _deep_grey_tiff(path)
        pixels, opacity = _decoded(path) if deep is None else (deep[..., None], None)
    except TooLargeError as error:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise InputError(f"{path} is past the limit of {limit}. Save it smaller.") from error
    except PictureError as error:
        cause = getattr(error.__cause__, "strerror", None) or "it is damaged, or is no PNG, TIFF or JPEG"
        raise InputError(f"Cannot read {path}: {cause}.") from error
    if not np.isfinite(pixels).all():
        raise InputError(f"{path} has pixels that are not numbers. Save it as an 8- or 16-bit picture.")
    return pixels, opacity


def _decoded(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    with open_picture(path) as stored:
        check_whole(path, stored)
        if stored.format != "MPO" and getattr(stored, "n_frames", 1) > 1:
            sizes = [frame.size for frame in islice(ImageSequence.Iterator(stored), _MOST_PAGES)]
            if sizes.count(max(sizes)) > 1:  # smaller ones are thumbnails
                raise InputError(f"{path} holds several pictures. Save each as a file of its own.")
            stored.seek(sizes.index(max(sizes)))
            if stored.width * stored.height > MAX_PIXELS:
                raise TooLargeError
        tags = getattr(stored, "tag_v2", {})
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I;16") and tags.get(_PHOTOMETRIC) == _MIN_IS_WHITE:
            return ~np.asarray(image)[..., None], None  # Pillow inverts only 8 bits
        if image.mode.startswith(("I", "F", "L")) and not image.has_transparency_data:
            return np.asarray(image)[..., None], None
        pixels = np.asarray(image.convert("RGBA"))
        return pixels[..., :3], pixels[..., 3] if image.has_transparency_data else None


def _deep_grey_tiff(path: Path) -> np.ndarray | None:
    """The pixels of a TIFF that Pillow misreads or refuses: 64-bit, half floats, or deep and min-is-white."""
    if FORMATS.get(path.suffix.lower()) != "TIFF":
        return None
    import tifffile  # seldom needed

    # On any fault, Pillow has its turn, and names the cause.
    with suppress(Exception), silenced(), tifffile.TiffFile(path) as tiff:
        pages: list[Any] = list(islice(tiff.pages, _MOST_PAGES))
        page, *others = (each for each in pages if not each.is_reduced)
        inverted = page.photometric == _MIN_IS_WHITE and page.bitspersample > 8
        unusual = inverted or page.bitspersample == 64 or page.dtype == np.float16
        if unusual and not others and page.ndim == 2 and page.size <= MAX_PIXELS:
            pixels = page.asarray()
            if not inverted:
                return pixels
            return pixels.max() - pixels if pixels.dtype.kind == "f" else ~pixels
    return None
