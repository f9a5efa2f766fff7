"""The frames of a DICOM file, decoded one at a time."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import openjpeg
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels import as_pixel_options, get_decoder

from octvessel_cli.errors import InputError
from octvessel_cli.readers.dicom_file import (
    JPEG_2000_STARTS,
    OpenFile,
    check_pixel_length,
    enter_pixels,
    frame_count,
)
from octvessel_cli.readers.faults import COPY_AGAIN
from octvessel_cli.readers.jpeg import JpegDecoder, stated_size
from octvessel_cli.readers.pictures import END_OF_IMAGE, jpeg_ends_early

# pydicom would try GDCM first, which must not run in this process.
_PLUGINS = {
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEGExtended12Bit: "pillow",
    uid.RLELossless: "pydicom",
}


def read_frames(file: OpenFile, jpeg: JpegDecoder) -> Iterator[np.ndarray]:
    """Decode the frames of a file that was just opened. Each is valid only until the next."""
    length = enter_pixels(file)
    check_pixel_length(file, length, whole=True)
    if length is None:
        _check_compressed_frames(file)
    return _by_gdcm(file, jpeg) if file.syntax in uid.JPEGTransferSyntaxes else _by_pydicom(file)


def first_frame(file: OpenFile, length: int | None) -> np.ndarray:
    """The picture in a file whose pixel data was just entered."""
    if length is None:
        _check_compressed_frames(file)
    if file.syntax in uid.JPEGTransferSyntaxes and file.syntax not in _PLUGINS:
        with closing(JpegDecoder()) as jpeg:
            return next(_by_gdcm(file, jpeg))
    start, pixels = file.stream.tell(), next(_by_pydicom(file))
    if file.syntax in uid.JPEGTransferSyntaxes:
        file.stream.seek(start)
        if jpeg_ends_early(next(generate_frames(file.stream, number_of_frames=frame_count(file.header)))):
            raise _damaged_frame(file, 1, "is cut short")
    return pixels


def _options(file: OpenFile) -> dict[str, Any]:
    options = as_pixel_options(file.header, transfer_syntax_uid=file.syntax, pixel_keyword="PixelData")
    return options | {"pixel_vr": "OB" if file.header.BitsAllocated == 8 else "OW"}


def _by_pydicom(file: OpenFile) -> Iterator[np.ndarray]:
    plugin = _PLUGINS.get(file.syntax, "")
    frames = get_decoder(file.syntax).iter_array(file.stream, decoding_plugin=plugin, **_options(file))
    for number in range(1, frame_count(file.header) + 1):
        try:
            frame, _ = next(frames)
        except (RuntimeError, ValueError, StopIteration) as error:
            raise _damaged_frame(file, number, "cannot be decoded") from error
        yield frame


def _by_gdcm(file: OpenFile, jpeg: JpegDecoder) -> Iterator[np.ndarray]:
    options = _options(file)
    options.pop("extended_offsets", None)
    for number, frame in enumerate(
        generate_frames(file.stream, number_of_frames=frame_count(file.header)), 1
    ):
        if (pixels := jpeg.decode(frame, options)) is None:
            raise _damaged_frame(file, number, "is cut short or damaged")
        yield pixels


def _check_compressed_frames(file: OpenFile) -> None:
    """Check each frame without decoding it, including its own size, by which its decoder allocates."""
    start, count, size = file.stream.tell(), frame_count(file.header), (file.header.Rows, file.header.Columns)
    found = 0
    for found, frame in enumerate(generate_frames(file.stream, number_of_frames=count), 1):
        if file.syntax in uid.JPEG2000TransferSyntaxes and not frame.startswith(JPEG_2000_STARTS):
            raise _damaged_frame(file, found, "is damaged or scrambled")
        if file.syntax != uid.RLELossless and END_OF_IMAGE not in frame.rstrip(b"\0")[-3:]:
            raise _damaged_frame(file, found, "is cut short")
        if file.syntax != uid.RLELossless and _own_size(frame, file.syntax) != size:
            raise _damaged_frame(file, found, "is damaged, or not of the size that the header gives")
    if found != count:
        raise InputError(f"It should have {count} frames, but has {found}. {COPY_AGAIN}")
    file.stream.seek(start)


def _own_size(frame: bytes, syntax: uid.UID) -> tuple[int, int] | None:
    if syntax not in uid.JPEG2000TransferSyntaxes:
        return stated_size(frame)
    try:
        parameters = openjpeg.get_parameters(frame)
    except RuntimeError:
        return None
    return int(parameters["rows"]), int(parameters["columns"])


def _damaged_frame(file: OpenFile, number: int, fault: str) -> InputError:
    return InputError(f"Frame {number} ({file.syntax.name}) {fault}. {COPY_AGAIN}")
