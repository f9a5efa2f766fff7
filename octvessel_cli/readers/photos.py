"""Fundus photos: DICOM, JPEG, PNG and TIFF."""

import os
from pathlib import Path

import numpy as np
from PIL import ImageOps, UnidentifiedImageError
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut

from octvessel_cli.errors import InputError
from octvessel_cli.photo import Patient, Photo
from octvessel_cli.readers import checks, dicom_file, dicom_kinds
from octvessel_cli.readers.dicom_file import text
from octvessel_cli.readers.dicom_frames import first_frame
from octvessel_cli.readers.faults import unreadable
from octvessel_cli.readers.heidelberg_vol import read_infrared
from octvessel_cli.readers.model import FoundPhoto
from octvessel_cli.readers.opt import date_of
from octvessel_cli.readers.pictures import MAX_PIXELS, PictureError, TooLargeError, check_whole, open_picture
from octvessel_cli.scan import eye_named

MIN_SIDE = 64

# A camera's own software may wrap its photo as one of these, but so is every screenshot.
_PICTURE_CLASSES = (uid.VLPhotographicImageStorage, uid.SecondaryCaptureImageStorage)
_MAX_PIXEL_BYTES = 6 * MAX_PIXELS
_WANTED = "Give a fundus photo as DICOM, JPEG, PNG or TIFF."


def read_photo(path: str | os.PathLike[str]) -> Photo:
    """Read a photo, turned upright by its EXIF tag, or raise `InputError`. Of several frames, the first."""
    try:
        return load_photo(Path(path))
    except InputError as error:
        raise InputError(f"{path} cannot be used as a photo. {error}") from error


def load_photo(path: Path) -> Photo:
    """Read a photo as `read_photo` does, with errors that hold no path, and so may go into a result."""
    try:
        if path.is_dir():
            raise InputError(f"It is a folder. {_WANTED}")
        if path.suffix.lower() == ".vol":
            photo = read_infrared(path)
            _check_size(*photo.pixels.shape[::-1])
            return photo
        return _read_dicom(path) if dicom_file.is_dicom(path) else Photo(_read_picture(path))
    except OSError as error:
        raise unreadable(error) from error


def describe_dicom_photo(path: Path, header: Dataset) -> FoundPhoto:
    """Describe a DICOM photo by its header, or raise `InputError` if that names both eyes."""
    named = {eye_named(text(header, keyword)): keyword for keyword in ("Laterality", "ImageLaterality")}
    eye, _ = checks.settle_eye({eye: keyword for eye, keyword in named.items() if eye}, None)
    return FoundPhoto(
        path,
        eye=eye,
        date=date_of(header)[0],
        patient=Patient.of(header),
        study_uid=text(header, "StudyInstanceUID"),
        colour=header.get("SamplesPerPixel") == 3 or text(header, "PhotometricInterpretation") == "RGB",
        pixel_count=int(header.get("Rows") or 0) * int(header.get("Columns") or 0),
    )


def _read_dicom(path: Path) -> Photo:
    with dicom_file.open_dicom(path, pixel_room=_MAX_PIXEL_BYTES) as file:
        header = file.header
        if not (dicom_kinds.is_photo(header) or dicom_kinds.sop_class(header) in _PICTURE_CLASSES):
            raise InputError(f"It is DICOM, but no photograph. {_WANTED}")
        _check_size(header.Columns, header.Rows)
        dicom_file.check_decoder(file)
        found = describe_dicom_photo(path, header)
        pixels = _first_frame(file)
        colours = text(header, "PhotometricInterpretation")
        if colours == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, header)
        pixels = _as_bytes(pixels)
        pixels = 255 - pixels if colours == "MONOCHROME1" else pixels
        source_uid, flag = text(header, "SOPInstanceUID") or None, text(header, "BurnedInAnnotation")
        return Photo(
            pixels, found.eye, found.date, Patient.of(header), source_uid, lettered=flag.upper() == "YES"
        )


def _first_frame(file: dicom_file.OpenFile) -> np.ndarray:
    header, length = file.header, dicom_file.enter_pixels(file)
    colours = text(header, "PhotometricInterpretation")
    if colours == "RGB":  # OCT-Converter counts one sample a pixel, and stores three
        header.SamplesPerPixel, header.PlanarConfiguration = 3, header.get("PlanarConfiguration") or 0
    if colours != "YBR_FULL_422":  # which has two samples for three
        dicom_file.check_pixel_length(file, length, whole=True)
    return first_frame(file, length)


def _read_picture(path: Path) -> np.ndarray:
    try:
        with open_picture(path) as image:
            _check_size(*image.size)
            check_whole(path, image)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith(("I", "F")):
                return _as_bytes(np.asarray(image))
            return np.asarray(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))
    except PictureError as error:
        if isinstance(error.__cause__, UnidentifiedImageError):
            raise InputError(f"It is empty, damaged or in another format. {_WANTED}") from error
        raise


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLargeError
    if min(width, height) < MIN_SIDE:
        raise InputError(f"At {width} × {height} pixels it is too small to show vessels. Give the original.")


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Scale deep pixels to 8 bits. They seldom fill their range, and lettering may be far brighter."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= min(float(values.min()), 0)
    brightest = min(float(values.max()), 1.5 * float(np.percentile(values[::4, ::4], 98)))
    values *= 255 / (brightest or 1)
    return (values + 0.5).clip(0, 255).astype(np.uint8)
