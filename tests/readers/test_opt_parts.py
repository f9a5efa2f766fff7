"""A part of a volume: suspected, shown, or declared whole."""

import pytest

from octvessel_cli.readers.find import find_scans, read_scan
from octvessel_cli.readers.options import ReadOptions
from octvessel_cli.result.conversion import write_opt
from tests.readers.builders import opt, pick, retina, save, save_frames

SQUARE = (25, 96, 41)


def first_files(folder, count, **attributes):
    save_frames(pick(opt(retina(SQUARE), **attributes), range(count)), folder)
    return folder


def codes(path, **options):
    (scan,) = find_scans(path, ReadOptions(**options)).scans
    return [note.code for note in scan.provenance.notes if note.code in ("partial_volume", "missing_bscans")]


@pytest.mark.parametrize(
    ("count", "total", "expected"),
    [(25, None, []), (16, None, ["partial_volume"]), (16, 16, []), (16, 25, ["missing_bscans"])],
)
def test_a_stated_total_settles_what_a_narrow_field_only_suggests(tmp_path, count, total, expected):
    assert codes(first_files(tmp_path, count, ImagesInAcquisition=total)) == expected


def test_a_given_size_is_compared_with_what_the_files_cover(tmp_path):
    first_files(tmp_path, 16)
    assert codes(tmp_path, size_mm=(1.19, 0.75, 1.15)) == []
    assert codes(tmp_path, size_mm=(1.19, 1.18, 1.15)) == ["missing_bscans"]
    assert codes(tmp_path, size_mm=(6, 6, 2)) == ["partial_volume"]


@pytest.mark.parametrize(("counts", "expected"), [([16, 25], []), ([25], ["missing_bscans"])])
def test_a_profile_says_how_many_bscans_are_whole(tmp_path, counts, expected):
    (tmp_path / "own.toml").write_text(f"bscan_counts = {counts}")
    assert codes(first_files(tmp_path / "scan", 16), profile=tmp_path / "own.toml") == expected


def test_one_file_is_whole_unless_it_numbers_its_bscans_from_above_1(tmp_path):
    whole = opt(retina(SQUARE))
    assert codes(save(pick(whole, range(16)), tmp_path / "a")) == []
    assert codes(save(pick(whole, range(9, 25)), tmp_path / "a")) == ["missing_bscans"]


@pytest.mark.parametrize("sign", [{"ConcatenationUID": "1.2.9"}, {"ImagesInAcquisition": 25}])
def test_a_first_file_that_hints_at_others_is_suspected_unless_its_field_is_square(tmp_path, sign):
    whole = opt(retina(SQUARE), **sign)
    assert codes(save(pick(whole, range(16)), tmp_path / "a")) == ["partial_volume"]
    assert codes(save(whole, tmp_path / "a")) == []


@pytest.mark.parametrize(("total", "code"), [(None, "partial_volume"), (25, "missing_bscans")])
def test_a_part_is_still_one_after_conversion(tmp_path, total, code):
    write_opt(read_scan(first_files(tmp_path / "in", 16, ImagesInAcquisition=total)), tmp_path / "out.dcm")
    assert codes(tmp_path / "out.dcm") == [code]
