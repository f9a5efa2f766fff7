"""Folders whose result no longer counts have a row, and are not sent."""

import json

import pytest

from tests.archive.support import add_scan, batch, snapshot, table
from tests.builders import EXPORT_NAME, make_scan, write_export
from tests.commands.test_register import octvessel
from tests.pacs.peers import Pacs

pytestmark = pytest.mark.usefixtures("tasks")


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("slip", [("0417", "0471"), ("_OD_", "_OS_")])
def test_a_renamed_scan_replaces_its_wrong_result(source, out, key, slip, shared):
    path, profile = write_export(source, make_scan(), EXPORT_NAME.replace(*slip))
    options = ["--out", out, *profile, "--outputs", "sr", *(["--deidentify", key] if shared else [])]
    batch(source, *options)
    (wrong,), before = table(out), snapshot(out / "scans")
    path.rename(source / EXPORT_NAME)
    assert batch(source, *options).exit_code == 0
    right, old = sorted(table(out), key=lambda row: row["status"])
    assert {out / row["folder"] for row in (right, old)} == set((out / "scans").iterdir())
    assert (old["folder"], old["status"], old["onh_volume_mm3"]) == (wrong["folder"], "skipped", "")
    assert right["scan"] in old["reason"]
    assert before.items() < snapshot(out / "scans").items()
    with Pacs() as pacs:
        assert "is not sent" in octvessel("send", out, "--to", pacs.address).stderr
        octvessel("send", out / old["folder"], "--to", pacs.address, code=3)
    assert len(pacs.stored) == len(list((out / right["folder"]).rglob("*.dcm"))) > 0


def test_a_wrong_result_stays_replaced_while_the_right_one_is_outdated(source, out, tmp_path):
    wrong = add_scan(source / "a", PatientID="WRONG")
    batch(source, "--out", out, "--convert-only")
    wrong.unlink()
    add_scan(source / "b", PatientID="RIGHT")
    batch(source, "--out", out, "--convert-only")
    (tmp_path / "m.csv").write_text("scan,eye\nb,L\n")
    batch(source, "--out", out, "--convert-only", "--manifest", tmp_path / "m.csv")
    assert {row["subject"]: row["status"] for row in table(out)} == {"RIGHT": "failed", "WRONG": "skipped"}


@pytest.mark.parametrize("slip", [{"PatientID": "WRONG"}, {"eye": "L"}])
def test_a_wrong_export_that_stays_beside_the_right_one_is_named(source, out, key, slip):
    wrong = add_scan(source / "a", **slip)
    add_scan(source / "b")
    options = ["--out", out, "--convert-only", "--deidentify", key]
    batch(source, *options)
    one, other = table(out)
    assert (other["scan"] in one["reason"], one["scan"] in other["reason"]) == (True, True)
    wrong.unlink()
    add_scan(source / "copy of b")
    batch(source, *options)
    assert {row["reason"] for row in table(out) if row["status"] == "done"} == {""}


@pytest.mark.parametrize("kind", [("--outputs", "sr"), ("--convert-only",)])
def test_a_deidentified_result_of_the_first_release_is_replaced_too(source, out, key, kind):
    path, profile = write_export(source, make_scan(), EXPORT_NAME.replace("0417", "0471"))
    gone, _ = write_export(source, make_scan(seed=1), EXPORT_NAME.replace("0417", "0999"))
    options = ["--out", out, *profile, *kind, "--deidentify", key]
    batch(source, *options)
    for record in out.glob("scans/*/batch.json"):
        record.write_text(
            json.dumps({k: v for k, v in json.loads(record.read_text()).items() if k != "voxels"})
        )
    before = {row["subject"] for row in table(out)}
    path.rename(source / EXPORT_NAME)
    gone.unlink()
    for _ in range(2):
        batch(source, *options)
        rows = sorted((row["subject"] in before, row["status"]) for row in table(out))
        assert rows == [(False, "done"), (True, "done"), (True, "skipped")]


def test_an_outdated_or_damaged_folder_has_a_row_and_is_not_sent(source, out, tmp_path):
    for seed, name in enumerate("abc"):
        add_scan(source / name, seed)
    batch(source, "--out", out, "--convert-only")
    (out / table(out)[1]["folder"] / "opt.dcm").unlink()
    (source / "b").unlink()
    (tmp_path / "m.csv").write_text("scan,eye\na,L\n")
    batch(source, "--out", out, "--convert-only", "--manifest", tmp_path / "m.csv")
    assert [row["status"] for row in table(out)] == ["failed", "skipped", "done"]
    assert {out / row["folder"] for row in table(out)} == set((out / "scans").iterdir())
    with Pacs() as pacs:
        octvessel("send", out, "--to", pacs.address)
    assert len(pacs.stored) == 1
