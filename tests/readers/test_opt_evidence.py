"""A header's statements are checked against each other, and a device's habits are in its profile."""

import numpy as np
import pydicom
import pytest

from octvessel_cli.errors import InputError
from octvessel_cli.readers.find import read_scan
from octvessel_cli.result.conversion import write_opt
from tests.readers.builders import SIZE_MM, SPACING, draw, item, measures, opt, pick, place, retina, save


def lines(count, step_um):
    """At 10 µm a pixel."""
    return np.array([(row, 50, row, 166) for row in 100 + np.arange(count) * step_um / 10])


def stating(cube, positions=None, between=None, by_lines=None, **attributes):
    dataset = opt(cube, step_mm=positions and (0, 0, -positions / 1000), **attributes)
    if by_lines:
        draw(dataset, lines(len(cube), by_lines))
    measures(dataset).SpacingBetweenSlices = between and between / 1000
    return dataset


@pytest.fixture
def profile(tmp_path):
    def write(text):
        (tmp_path / "own.toml").write_text(text)
        return tmp_path / "own.toml"

    return write


@pytest.mark.parametrize(
    ("stated", "wrong", "right"),
    [
        ({"positions": 30, "between": 47}, "30 µm apart by its positions", "SpacingBetweenSlices"),
        ({"positions": 12, "by_lines": 47}, "12 µm apart by its positions", "localizer lines"),
        ({"between": 60, "by_lines": 47}, "60 µm apart by its SpacingBetweenSlices", "localizer lines"),
    ],
)
def test_distances_that_disagree_are_refused_until_someone_settles_it(
    read, cube, profile, stated, wrong, right
):
    dataset = stating(cube, **stated)
    with pytest.raises(InputError, match=f"{wrong}, and 47 µm by its {right}.*--size-mm"):
        read(dataset)
    for options in ({"size_mm": SIZE_MM}, {"profile": profile(f'bscan_spacing_from = "{right}"')}):
        scan = read(dataset, **options)
        assert scan.spacing.bscan_um == pytest.approx(47, abs=0.01)
        assert scan.source.stored is None


@pytest.mark.parametrize("where", ["top", "all frames but the first"])
@pytest.mark.parametrize(
    ("keyword", "rounded", "placeholder", "other", "words"),
    [
        ("SpacingBetweenSlices", 0.0474, 1, 0.09, "90 µm by its SpacingBetweenSlices"),
        ("PixelSpacing", [0.0121, 0.029], [1, 1], [0.006, 0.029], "6 × 29 µm|frame to frame"),
    ],
)
def test_a_spacing_that_is_stated_twice_must_agree(
    read, cube, where, keyword, rounded, placeholder, other, words
):
    def twice(value):
        dataset, again = stating(cube, positions=47, between=47), item(**{keyword: value})
        if where == "top":
            dataset.update(again)
        else:
            for group in dataset.PerFrameFunctionalGroupsSequence[1:]:
                group.PixelMeasuresSequence = [again]
        return dataset

    assert read(twice(rounded)).spacing.enface_um == SPACING.enface_um
    if where == "top":
        assert read(twice(placeholder)).spacing == SPACING
    with pytest.raises(InputError, match=f"({words}).*--size-mm"):
        read(twice(other))
    assert read(twice(other), size_mm=SIZE_MM).spacing.depth_um == pytest.approx(12)


def test_a_field_divided_by_one_bscan_less_is_no_disagreement(read, cube):
    scan = read(stating(cube, positions=47, between=47 * 11 / 12, by_lines=47))
    assert (scan.spacing, scan.provenance.notes) == (SPACING, ())


def test_slice_thickness_counts_only_for_a_device_whose_profile_says_so(read, cube, profile):
    with pytest.raises(InputError, match=r"SliceThickness gives 47 µm.*--size-mm"):
        read(stating(cube))
    assert read(stating(cube), profile=profile('bscan_spacing_from = ["SliceThickness"]')).spacing == SPACING
    assert read(stating(cube, Manufacturer="TOPCON", ManufacturerModelName="Triton plus")).spacing == SPACING
    dataset = opt(cube)
    measures(dataset).SliceThickness = 0.015
    assert read(dataset).provenance.notes == ()
    with pytest.raises(InputError, match="--size-mm"):
        read(dataset, profile=profile("trust_geometry = false"))


@pytest.mark.parametrize("step_um", [11.7, 23.4, 46.9])
@pytest.mark.parametrize("rounded", ["positions", "lines"])
def test_rounded_coordinates_are_even_and_still_show_a_gap(read, step_um, rounded):
    cube = retina((64, 96, 41))
    dataset = stating(cube)
    if rounded == "positions":
        place(dataset, [(0, 0, round(1.234 - index * step_um / 1000, 2)) for index in range(64)])
    else:
        draw(dataset, np.floor(lines(64, step_um)) + 0.5)
    scan = read(dataset)
    assert np.array_equal(scan.voxels, cube)
    assert scan.spacing.bscan_um == pytest.approx(step_um, rel=0.015)
    with pytest.raises(InputError, match="B-scans are missing"):
        read(pick(dataset, [*range(30), *range(31, 64)]))


def test_a_makers_own_scan_pattern_leaves_it_to_the_geometry(read, cube):
    private = {"ScanPatternTypeCodeSequence": [item(CodeValue="3D-H", CodingSchemeDesignator="99ACME")]}
    assert np.array_equal(read(opt(cube, **private)).voxels, cube)
    with pytest.raises(InputError, match="nothing shows it to be a raster"):
        read(stating(cube, **private), size_mm=SIZE_MM)


@pytest.mark.parametrize(
    ("code", "meaning", "name"),
    [
        ("28726007", "Hornhaut", "cornea"),
        ("T-AA200", "", "cornea"),
        ("ACME-1", "CORNEA", "cornea"),
        ("ACME-2", "Anterior segment of eye", "anterior segment"),
    ],
)
@pytest.mark.parametrize("where", ["top", "shared", "frame"])
def test_a_cornea_is_refused(read, cube, code, meaning, name, where):
    dataset, region = opt(cube), item(AnatomicRegionSequence=[item(CodeValue=code, CodeMeaning=meaning)])
    if where == "top":
        dataset.update(region)
    else:
        groups = dataset[("Shared" if where == "shared" else "PerFrame") + "FunctionalGroupsSequence"]
        groups[0].FrameAnatomySequence = [region]
    with pytest.raises(InputError, match=f"scan of the {name}"):
        read(dataset)


def test_a_scan_not_meant_as_a_volume_is_noted_and_converted_as_such(read, cube, tmp_path):
    scan = read(opt(cube, OphthalmicVolumetricPropertiesFlag="NO"))
    assert ["Volumetric Properties Flag" in note.text for note in scan.provenance.notes] == [True]
    write_opt(scan, tmp_path / "ours.dcm")
    assert pydicom.dcmread(tmp_path / "ours.dcm").OphthalmicVolumetricPropertiesFlag == "NO"


@pytest.mark.parametrize("frame_of_reference", ["", "1.2.3.4"])
def test_oct_converter_is_known_by_its_data_set(cube, tmp_path, frame_of_reference):
    def converted(maker):
        dataset = opt(cube.astype(np.uint16), step_mm=(0, 0, 0.047), Manufacturer=maker, DetectorType="CCD")
        dataset.ImageType, dataset.FrameOfReferenceUID = ["DERIVED", "SECONDARY"], frame_of_reference
        dataset.file_meta.ImplementationVersionName = "A_PACS"
        return read_scan(save(dataset, tmp_path / "scan.dcm"))

    scan = converted("Topcon")
    assert np.array_equal(scan.voxels, cube)
    assert (scan.spacing, scan.provenance.orientation_assumed) == (SPACING, True)
    for maker in ("Heidelberg Engineering", ""):
        with pytest.raises(InputError, match="placeholder"):
            converted(maker)
