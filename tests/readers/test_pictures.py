import io

import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from octvessel_cli.errors import InputError, UsageError
from octvessel_cli.readers import pictures
from octvessel_cli.readers.enface_pictures import picture_spacing_um, read_pictures
from octvessel_cli.readers.find import read_scan
from octvessel_cli.readers.options import ReadOptions
from octvessel_cli.readers.photos import read_photo
from tests.readers.builders import SIZE_MM, instance, item
from tests.traced import save, traced_picture

GREY = traced_picture()[0]


@pytest.mark.parametrize(
    ("name", "pixels", "scale"),
    [
        ("8.png", GREY, 1),
        ("16.png", GREY.astype(np.uint16) * 257, 257),
        ("16.TIF", GREY.astype(np.uint16) * 16, 16),
        ("float.tiff", GREY.astype(np.float32) / 255, 1 / 255),
        ("rgb.png", np.dstack([GREY] * 3), 1),
        ("rgba.tif", np.dstack([GREY] * 3 + [np.full_like(GREY, 255)]), 1),
    ],
)
def test_every_kind_of_file_gives_the_same_picture(tmp_path, name, pixels, scale):
    (picture,) = read_pictures([save(tmp_path / name, pixels)])
    np.testing.assert_allclose(picture / scale, GREY, atol=0.01)


@pytest.mark.parametrize("thumbnail", [False, True])
@pytest.mark.parametrize(
    ("pixels", "options", "scale"),
    [
        (GREY, {}, 1),
        (GREY / 255, {}, 1 / 255),
        (~GREY, {"photometric": "miniswhite"}, 1),
        (~(GREY.astype(np.uint16) * 257), {"photometric": "miniswhite"}, 257),
        (~(GREY.astype(np.uint16) * 257), {"photometric": "miniswhite", "byteorder": ">"}, 257),
    ],
)
def test_tiffs_as_scientific_programs_write_them(tmp_path, pixels, options, scale, thumbnail):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    if thumbnail:
        tifffile.imwrite(tmp_path / "a.tif", GREY[::3, ::3], subfiletype=1, append=True)
    np.testing.assert_allclose(read_pictures([tmp_path / "a.tif"])[0] / scale, GREY, atol=0.01)


def test_a_jpeg_is_turned_as_a_viewer_turns_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    (picture,) = read_pictures([save(tmp_path / "a.jpg", np.rot90(GREY), exif=exif, quality=98)])
    assert np.abs(picture - GREY).mean() < 2


def test_bad_files_are_refused_by_cause(tmp_path, monkeypatch):
    whole = save(tmp_path / "whole.png", GREY)
    (tmp_path / "cut.png").write_bytes(whole.read_bytes()[:900])
    save(tmp_path / "stack.tif", GREY, save_all=True, append_images=[Image.fromarray(GREY)])
    save(tmp_path / "turned.png", GREY.T)
    causes = {"cut.png": "damaged", "stack.tif": "several", "turned.png": "one size", "none.png": "No such"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_pictures([whole, tmp_path / name])
    monkeypatch.setattr(pictures, "MAX_PIXELS", GREY.size - 1)
    with pytest.raises(InputError, match="limit"):
        read_pictures([whole])


def test_pixels_are_square_unless_a_height_is_given():
    assert picture_spacing_um((100, 400), 6) == (15, 15)
    assert picture_spacing_um((100, 400), 6, 4.5) == (45, 15)
    for width in (6000, 0, float("nan")):
        with pytest.raises(UsageError, match="millimetres"):
            picture_spacing_um((100, 400), width)


def jpeg(pixels, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", **options)
    return buffer.getvalue()


CUTS = {
    "closed": lambda whole: whole[: len(whole) * 3 // 4] + b"\xff\xd9",
    "filled with zeros": lambda whole: whole[: len(whole) * 3 // 4] + bytes(len(whole)),
}


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
def test_a_jpeg_bscan_that_ends_early_is_refused_by_number(tmp_path, cube, cut):
    for number, bscan in enumerate(cube):
        (tmp_path / f"{number}.jpg").write_bytes(cut(jpeg(bscan)) if number == 4 else jpeg(bscan))
    with pytest.raises(InputError, match="5th picture is damaged"):
        read_scan(tmp_path, ReadOptions(SIZE_MM))


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"comment": jpeg(GREY[:8, :8])}])
def test_a_jpeg_photo_that_ends_early_is_refused(tmp_path, cut, options):
    whole = jpeg(np.random.default_rng(0).integers(0, 256, (200, 170, 3), np.uint8), **options)
    photo = instance(uid.OphthalmicPhotography8BitImageStorage, Rows=200, Columns=170, SamplesPerPixel=3)
    photo.update(item(BitsAllocated=8, BitsStored=8, HighBit=7, PixelRepresentation=0, PlanarConfiguration=0))
    photo.PhotometricInterpretation, photo.file_meta.TransferSyntaxUID = "YBR_FULL_422", uid.JPEGBaseline8Bit

    def saved(data, trailer):
        (tmp_path / "a.jpg").write_bytes(data + trailer)
        photo.PixelData = encapsulate([data])
        photo.save_as(tmp_path / "a.dcm", enforce_file_format=True)
        return tmp_path / "a.jpg", tmp_path / "a.dcm"

    for path in saved(whole[:-1] + b"\xff\xd9", b"a camera's own data"):
        assert read_photo(path).pixels.shape == (200, 170, 3)
    for path in saved(cut(whole), b""):
        with pytest.raises(InputError, match="cut short"):
            read_photo(path)
