"""One person has one pseudonym, and keeps it. The values here are those that 0.1.0 gave."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from tests.archive.support import add_scan, batch, table

pytestmark = pytest.mark.usefixtures("tasks")

OF_SUBJECT = {"7": "S-AB5FA0856FC4FBC8", "42": "S-1308B404C275BDF8", "0055": "S-FDE6A2ADCFD1906D"}


def patients(source, out, key, *options):
    """Each file's pseudonym."""
    links = out.with_suffix(".csv")
    batch(source, "--out", out, "--convert-only", "--deidentify", key, "--link-table", links, *options)
    return {Path(row["source"]).name: row["pseudonym"] for row in table(links.parent, links.name)}


def test_a_subject_has_one_pseudonym_and_lost_zeros_do_not_change_it(source, out, key, tmp_path):
    for seed, (name, patient) in enumerate(zip("abcde", ("007", "7", "0042", "XY9", "0055"), strict=True)):
        add_scan(source / name, seed, PatientID=patient)
    (tmp_path / "m.csv").write_text("scan,subject\na,7\nb,7\nc,42\nd,42\ne,55\n")
    found = patients(source, out, key, "--manifest", tmp_path / "m.csv")
    assert [found[name] for name in "abcde"] == [OF_SUBJECT[each] for each in ("7", "7", "42", "42", "0055")]


def test_two_people_under_one_id_get_no_pseudonym_until_the_manifest_parts_them(source, out, key, tmp_path):
    for seed, (name, born) in enumerate([("Roe^Ann", "19600101"), ("Poe^Bea", "19700202")]):
        add_scan(source / str(seed), seed, PatientID="42", PatientName=name, PatientBirthDate=born)
    manifest = tmp_path / "m.csv"
    batch(source, "--out", out, "--dry-run", "--manifest", manifest)
    for options in ((), ("--manifest", manifest)):  # the draft as it is decides nothing
        patients(source, out, key, *options)
        assert [(row["status"], "two people" in row["reason"]) for row in table(out)] == [
            ("failed", True)
        ] * 2
    manifest.write_text("scan,subject\n1,7\n")
    assert patients(source, out, key, "--manifest", manifest) == {"0": OF_SUBJECT["42"], "1": OF_SUBJECT["7"]}
    assert [(row["status"], row["reason"]) for row in table(out)] == [("done", "")] * 2


def test_two_archives_scans_with_no_id_are_two_people(tmp_path, key):
    for seed in range(2):
        add_scan(tmp_path / f"in{seed}" / "IM0001", seed, PatientID="")
    shutil.copytree(tmp_path / "in0", tmp_path / "in2", copy_function=shutil.copy)
    first, second, copied = (patients(tmp_path / f"in{n}", tmp_path / f"out{n}", key) for n in range(3))
    assert first == copied != second


def test_a_scan_with_no_id_keeps_the_pseudonym_that_its_out_holds(tmp_path, key):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "format-1-nameless.zip", tmp_path)
    source, out = tmp_path / "nameless", tmp_path / "converted"
    for _ in range(2):
        assert patients(source, out, key) == {"IM0001": "S-2AEDCF08B8396530"}
        assert [row["date"] for row in table(out) if row["status"] == "done"] == ["2019-05-07"]
    add_scan(source / "IM0001", 1, PatientID="")
    patients(source, out, key)
    assert len({row["pseudonym"] for row in table(tmp_path, "converted.csv")}) == 2


def test_a_full_disk_leaves_no_key_to_block_the_retry(source, out, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    add_scan(source / "a")
    arguments = [source, "--out", out, "--convert-only", "--deidentify", tmp_path / "k", "--new-key"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in batch(*arguments).stderr
    assert list(tmp_path.iterdir()) == [source]
    assert batch(*arguments, "--link-table", tmp_path / "links.csv").exit_code == 0
    modes = {(tmp_path / name).stat().st_mode & 0o777 for name in ("k", "links.csv")}
    assert os.name != "posix" or modes == {0o600}
