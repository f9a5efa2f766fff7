import io
import shutil
import struct
import zlib

import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit

from octvessel_cli import read_photo, register
from octvessel_cli.errors import InputError
from octvessel_cli.readers.find import find_scans
from octvessel_cli.readers.options import ReadOptions
from octvessel_cli.scan import Eye
from tests.builders import make_analysis, make_scan, save_source, source_opt, write_export
from tests.photographed import dicom_photo, photo_of, save_photo, tree_scan

SMALL = np.random.default_rng(0).integers(0, 256, (70, 90, 3), np.uint8)


def uncompressed_422(path, pixels):
    photo = dicom_photo(pixels)
    pairs = np.asarray(Image.fromarray(pixels).convert("YCbCr")).reshape(-1, 2, 3)
    photo.PixelData = np.column_stack(
        [pairs[:, :, 0], pairs[:, :, 1:].mean(axis=1).astype(np.uint8)]
    ).tobytes()
    photo.PhotometricInterpretation = "YBR_FULL_422"
    return save_source(photo, path)


def jpeg_422(path, pixels):
    photo, stream = dicom_photo(pixels), io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=92, subsampling="4:2:2")
    photo.PixelData, photo.PhotometricInterpretation = encapsulate([stream.getvalue()]), "YBR_FULL_422"
    photo.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
    photo.save_as(path, enforce_file_format=True)
    return path


def deep_tiff(path, pixels):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(pixels, isVector=pixels.ndim == 3), path)
    return path


def test_one_photo_in_every_format_registers_alike(tmp_path):
    pixels, analysis, exif = photo_of(), make_analysis(tree_scan()), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "b.jpg", quality=92, exif=exif)
    deep_tiff(tmp_path / "c.tif", pixels.astype(np.uint16) * 257)
    deep_tiff(tmp_path / "d.tif", pixels[..., 1].astype(np.uint16) * 16)
    uncompressed_422(tmp_path / "e.dcm", pixels)
    jpeg_422(tmp_path / "f", pixels)
    first, *others = (register(analysis, read_photo(path)).fit.xy for path in sorted(tmp_path.iterdir()))
    assert len(others) == 5
    assert max(np.linalg.norm(xy - first, axis=-1).max() for xy in others) < 1


@pytest.mark.parametrize("write", [uncompressed_422, jpeg_422])
def test_dicom_gives_true_colours_and_its_facts(tmp_path, write):
    photo = read_photo(write(tmp_path / "photo", photo_of()))
    assert np.abs(photo.pixels.astype(int) - photo_of()).mean() < 2
    assert (photo.eye, str(photo.date), photo.patient.id) == (Eye.RIGHT, "2021-03-14", "P-0417")
    assert "P-0417" not in repr(photo)


def test_monochrome1_is_inverted(tmp_path):
    photo = dicom_photo(255 - SMALL[..., 0])
    photo.PhotometricInterpretation = "MONOCHROME1"
    np.testing.assert_array_equal(read_photo(save_source(photo, tmp_path / "a")).pixels, SMALL[..., 0])


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    Image.fromarray(SMALL).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 11000, 10000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    photo = dicom_photo(SMALL)
    photo.Rows = photo.Columns = 60000
    for path in (tmp_path / "a.png", save_source(photo, tmp_path / "a.dcm")):
        with pytest.raises(InputError, match="100 megapixels"):
            read_photo(path)


def test_what_is_no_photo_is_refused_by_name(tmp_path):
    (tmp_path / "text.jpg").write_text("no picture")
    cases = {
        tmp_path: "folder",
        tmp_path / "missing.png": "cannot be read",
        tmp_path / "text.jpg": "another format",
        save_source(source_opt(), tmp_path / "scan.dcm"): "no photograph",
        save_photo(tmp_path / "both.dcm", SMALL, Laterality="L"): "conflict",
        save_photo(tmp_path / "tiny.dcm", SMALL[:20]): "too small",
    }
    for path, words in cases.items():
        with pytest.raises(InputError, match=words):
            read_photo(path)


@settings(max_examples=40)
@given(kind=st.sampled_from(["png", "jpg", "tif", "dcm", "jpeg.dcm"]), share=st.floats(0, 0.95))
def test_a_file_cut_short_is_refused(tmp_path_factory, kind, share):
    path = tmp_path_factory.mktemp("cut") / f"photo.{kind}"
    {"dcm": save_photo, "jpeg.dcm": jpeg_422}.get(kind, lambda *_: Image.fromarray(SMALL).save(path))(
        path, SMALL
    )
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError):
        read_photo(path)


def photos_by_eye(folder):
    return {scan.eye: [photo.path.name for photo in scan.photos] for scan in find_scans(folder).scans}


def test_a_scan_gets_only_the_photos_of_its_patient_eye_and_visit(tmp_path):
    right = source_opt(PatientBirthDate="19700101")
    save_source(right, tmp_path / "right.dcm")
    save_source(source_opt(make_scan(seed=1, eye=Eye.LEFT)), tmp_path / "left.dcm")
    save_photo(tmp_path / "a-localizer", SMALL[..., 0], StudyInstanceUID=right.StudyInstanceUID)
    save_photo(tmp_path / "b-colour", SMALL, PatientName="PATIENT^SAMPLE^M")
    save_photo(tmp_path / "c-left", SMALL, ImageLaterality="L")
    strangers = [
        {"PatientID": "P-0418", "StudyInstanceUID": right.StudyInstanceUID},
        {"PatientID": ""},
        {"PatientBirthDate": "19700102"},
        {"PatientName": "Other^Patient"},
        {"ImageLaterality": ""},
        {"ImageLaterality": "B"},
        {"Laterality": "L"},
        {"StudyDate": "20220314"},
    ]
    for number, facts in enumerate(strangers):
        save_photo(tmp_path / f"stranger-{number}", SMALL, **facts)
    assert photos_by_eye(tmp_path) == {"R": ["b-colour", "a-localizer"], "L": ["c-left"]}
    inventory = find_scans(tmp_path)
    assert (len(inventory.skipped), inventory.refused) == (len(strangers), [])


def test_a_plain_picture_needs_the_patient_and_the_eye_in_its_name(tmp_path):
    _, (_, profile) = write_export(tmp_path, make_scan())
    Image.fromarray(SMALL).save(tmp_path / "p_0417 od.JPG")
    for name in (
        "photo",
        "OD",
        "P_0417",
        "P_0417_OS",
        "P_04170_OD",
        "P_0417_2_OD",
        "XP_0417_OD",
        "P_0417_OD_OS",
    ):
        shutil.copy(tmp_path / "p_0417 od.JPG", tmp_path / f"{name}.jpg")
    (scan,) = find_scans(tmp_path, ReadOptions(profile=profile)).scans
    assert [photo.path.name for photo in scan.photos] == ["p_0417 od.JPG"]
