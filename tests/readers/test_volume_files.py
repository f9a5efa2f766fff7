"""TIFF stacks, NRRD and MetaImage; and the axes that they and NIfTI state."""

import shutil
from dataclasses import astuple
from functools import partial

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image

from octvessel_cli.errors import InputError
from octvessel_cli.readers.find import find_scans, read_scan
from octvessel_cli.readers.options import ReadOptions
from tests.readers.builders import SIZE_MM, SPACING
from tests.readers.exports import save_canonical_nifti, save_itk, save_ome, steps_mm


def save_imagej(path, cube, spacing):
    metadata = {"axes": "ZYX", "unit": "micron", "spacing": spacing.bscan_um}
    resolution = (1 / spacing.ascan_um, 1 / spacing.depth_um)
    tifffile.imwrite(path, cube, imagej=True, resolution=resolution, metadata=metadata)
    return path


FILES = [
    ("a.ome.tif", save_ome),
    ("packed.ome.tiff", partial(save_ome, compression="zlib", bigtiff=True)),
    ("a.TIF", save_imagej),
    *((f"é.{suffix}", save_itk) for suffix in ("nrrd", "nhdr", "mha", "mhd")),
    *((f"packed.{suffix}", partial(save_itk, compressed=True)) for suffix in ("nrrd", "mha", "mhd")),
]


@pytest.mark.parametrize(("name", "save"), FILES)
def test_it_is_read_with_its_own_spacing_and_refused_when_cut(tmp_path, cube, name, save, capfd):
    path = save(tmp_path / name, cube.astype(np.uint16), SPACING)
    inventory = find_scans(tmp_path)
    (found,) = inventory.scans
    assert (set(found.paths), inventory.skipped) == (set(tmp_path.iterdir()), [])
    scan = read_scan(path)
    assert (np.array_equal(scan.voxels, cube), scan.provenance.orientation_assumed) == (True, True)
    assert astuple(scan.spacing) == pytest.approx(astuple(SPACING))
    whole = found.paths[-1].read_bytes()
    for share in (0.95, 0.5, 0.01):
        found.paths[-1].write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match="cut short"):
            read_scan(path, ReadOptions(SIZE_MM))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["a.ome.tif", "a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
def test_a_mislabelled_file_is_refused(tmp_path, cube, name):
    Image.fromarray(cube[0]).save(tmp_path / name, "PNG")
    assert find_scans(tmp_path).refused[0].reason.startswith("It is no ")


def test_a_plain_stack_needs_a_size(tmp_path, cube):
    first, *others = (Image.fromarray(bscan).convert("RGB") for bscan in cube)
    first.save(
        tmp_path / "a.tif", save_all=True, append_images=others, compression="tiff_lzw", dpi=(300, 300)
    )
    with pytest.raises(InputError, match="--size-mm"):
        read_scan(tmp_path)
    assert np.array_equal(read_scan(tmp_path, ReadOptions(SIZE_MM)).voxels, cube)


def test_channels_are_not_taken_for_bscans(tmp_path, cube):
    tifffile.imwrite(tmp_path / "a.ome.tif", np.stack([cube, cube]), metadata={"axes": "CZYX"})
    tifffile.imwrite(tmp_path / "b.tif", np.stack([cube, cube], 1), imagej=True, metadata={"axes": "ZCYX"})
    assert len(find_scans(tmp_path, ReadOptions(SIZE_MM)).refused) == 2


def test_an_nrrds_units_count_and_a_huge_one_is_refused_unread(tmp_path, cube):
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: {}\nspacings: 29 12 47\n"
    header += 'units: "um" "um" "um"\nencoding: raw\n\n'
    (tmp_path / "a.nrrd").write_bytes(header.format("41 96 12").encode() + cube.tobytes())
    assert read_scan(tmp_path).spacing == SPACING
    (tmp_path / "a.nrrd").write_bytes(header.format("41000 96000 12").encode() + cube.tobytes())
    assert "limit" in find_scans(tmp_path).refused[0].reason


@pytest.mark.parametrize("suffix", ["nhdr", "mhd"])
def test_no_file_outside_the_folder_is_read(tmp_path, cube, suffix):
    (folder := tmp_path / "export").mkdir()
    path = save_itk(folder / f"a.{suffix}", cube, SPACING)
    header, outside = path.read_text(), shutil.move(folder / "a.raw", tmp_path / "a.raw")
    (folder / "link.raw").symlink_to(outside)
    causes = {"../a.raw": "outside", str(outside): "outside", "link.raw": "link out", "a.raw": "missing"}
    for name, cause in (causes | {"LIST\n../a.raw": "many files"}).items():
        path.write_text(header.replace("a.raw", name))
        assert cause in find_scans(path).refused[0].reason
    path.write_text(header.replace("a.raw", "a.img"))
    (folder / "link.raw").unlink()
    shutil.move(outside, folder / "a.img")
    assert (len(find_scans(folder).scans), find_scans(folder).skipped) == (1, [])


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha"])
@pytest.mark.parametrize("orient", ["LPI", "RAS", "LPS", "RPI", "LAS", "PIR", "SRA", "IPL"])
def test_the_headers_axes_are_followed(tmp_path, cube, suffix, orient):
    scan = read_scan(save_itk(tmp_path / f"a.{suffix}", cube, SPACING, orient=orient))
    assert np.array_equal(scan.voxels, cube)
    assert astuple(scan.spacing) == pytest.approx(astuple(SPACING))
    assert scan.provenance.orientation_assumed is (orient == "LPS")


def test_a_default_affine_or_one_that_the_anatomy_belies_is_not_followed(tmp_path, cube):
    assert np.array_equal(read_scan(save_canonical_nifti(tmp_path / "a.nii", cube, SPACING)).voxels, cube)
    default = np.diag([*steps_mm(SPACING), 1])
    moved = nibabel.affines.from_matvec(default[:3, :3], [-3, -1, -3])
    for voxels, affine in (
        (cube, default),
        (cube[:, ::-1], default),
        (cube, moved),
        (cube, moved[[2, 1, 0, 3]]),
    ):
        nibabel.save(nibabel.Nifti1Image(voxels.T, affine), tmp_path / "a.nii")
        scan = read_scan(tmp_path / "a.nii")
        assert (np.array_equal(scan.voxels, cube), scan.provenance.orientation_assumed) == (True, True)


@pytest.mark.parametrize("suffix", ["nrrd", "mha"])
def test_a_default_affine_is_still_one_in_another_format(tmp_path, cube, suffix):
    upside_down = nibabel.Nifti1Image(cube[:, ::-1].T, np.diag([*steps_mm(SPACING), 1]))
    nibabel.save(upside_down, tmp_path / "a.nii")
    SimpleITK.WriteImage(SimpleITK.ReadImage(tmp_path / "a.nii"), tmp_path / f"a.{suffix}")
    scan = read_scan(tmp_path / f"a.{suffix}")
    assert (np.array_equal(scan.voxels, cube), scan.provenance.orientation_assumed) == (True, True)
