import json
import os

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from octvessel_cli.archive.manifest import read_manifest
from octvessel_cli.errors import InputError
from tests.archive.support import add_scan, batch, by_source, snapshot, table
from tests.readers.builders import retina

pytestmark = pytest.mark.usefixtures("tasks")

CLEAN = "scan,subject,eye,date,photo,axial_length_mm,size_mm\n"
CLEAN += "arrays/x.npy,S 1,L,2021-03-14,photos/é.png,23.5,4.1x1.2x1.152\nb.dcm,S2,,,,,\n"
AS_SAVED = (
    "\ufeffOur cohort;;;\r\n;;;\r\nFile;Patient ID;EYE;Date;Photo;Axial length (mm);Size (mm);\r\n;;;;\r\n"
    "ARRAYS\\X.npy ;S 1;os;14.03.2021 00:00;photos\\é.png;23,5 mm;4,1 x 1,2 x 1,152;\r\n\r\nb;S2;;;;NA;;\r\n"
)


def add_picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (80, 70), "orange").save(path)


def run_with(text, source, out, *options):
    manifest = out.with_name("manifest.csv")
    manifest.write_bytes(text.encode())
    return batch(source, "--out", out, "--manifest", manifest, *options or ("--outputs", "none"))


@pytest.mark.parametrize("text", [CLEAN, AS_SAVED])
def test_it_supplies_what_files_lack(source, out, text):
    add_scan(source / "b.dcm")
    add_picture(source / "photos" / "é.png")
    (source / "arrays").mkdir()
    np.save(source / "arrays" / "x.npy", np.where(retina() > 140, 255, retina()).astype(np.uint8))
    assert run_with(text, source, out, "--outputs", "opt").exit_code == 0
    columns = ("subject", "eye", "date", "axial_length_mm", "registration")
    assert [[row[name] for name in columns] for row in table(out)] == [
        ["S 1", "L", "2021-03-14", "23.5", "failed"],
        ["S2", "R", "2021-03-14", "", ""],
    ]
    folder = out / table(out)[0]["folder"]
    scan = json.loads((folder / "result.json").read_text())["scan"]
    assert (scan["eye_from"], scan["spacing"]["bscan_um"]) == ("the manifest", pytest.approx(100))
    assert "eye is unknown" not in " ".join(scan["notes"])
    assert pydicom.dcmread(folder / "dicom" / "opt.dcm").PatientID == "S 1"
    assert table(out, "other-files.csv") == []


def test_rows_about_subjects_and_folders_yield_to_rows_about_files(source, out, tasks, caplog):
    for seed, (name, eye) in enumerate([("p/1", "R"), ("p/2", "L"), ("p/3", "L"), ("q/1", "R")]):
        add_scan(source / name, seed, eye, PatientID="00123" if name == "q/1" else "P")
    text = "scan,subject,eye,axial length\np,Anna,,\n,anna,R,22\np,,L,23\np/3,,,{}\n,123,R,25\ngone.dcm,,,\n"
    run_with(text.format(24), source, out)
    rows = [(row["subject"], row["axial_length_mm"]) for _, row in sorted(by_source(out).items())]
    assert rows == [("Anna", "22.0"), ("Anna", "23.0"), ("Anna", "24.0"), ("00123", "25.0")]
    assert "about no scan that was found: 7." in caplog.text
    run_with(text.format(26), source, out)
    assert [task.processor.settings.axial_length_mm for task in tasks[4:]] == [26]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a/s.dcm,,both,,,", "line 2: eye takes"),
        ("a/s.dcm,,,3/4/2021,,", "ambiguous"),
        ("a/s.dcm,,,3/14/21,,", "a whole year"),
        ("a/s.dcm,,,Mar-21,,", "a day, a month"),
        ("a/s.dcm,,,31 Feb 2021,,", "a day, a month"),
        ("a/s.dcm,,,,2.35,", "not believable"),
        ("a/s.dcm,,,,,lost.jpg", "no photo 'lost.jpg'"),
        ("a/s.dcm,1.23E+11,,,,", "has rounded"),
        ("a/s.dcm,A,,,,\na/s.dcm,B,,,,", "line 3: it gives a scan another subject than line 2"),
        ("s.dcm,A,,,,", "2 scans are named"),
        (",P-0417,,,23,", "one eye's"),
        ("elsewhere.dcm,A,,,,", "No row"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(source, out, rows, words):
    add_scan(source / "a" / "s.dcm")
    add_scan(source / "b" / "s.dcm", 1, "L")
    result = run_with(f"scan,subject,eye,date,axial_length_mm,photo\n{rows}\n", source, out)
    assert (result.exit_code, words in result.stderr, out.exists()) == (3, True, False), result.stderr


def test_a_stated_subject_is_used_as_typed(source, out):
    for seed, (name, patient) in enumerate(zip("abcd", ("007", "7", "0042", "XY9"), strict=True)):
        add_scan(source / name, seed, PatientID=patient)
    run_with("scan,subject\na,7\nb,7\nc,42\nd,42\n", source, out, "--convert-only")
    assert [by_source(out)[name]["subject"] for name in "abcd"] == ["7", "7", "42", "42"]


@pytest.mark.parametrize(
    ("row", "lengths"),
    [
        (",12", None),
        (",Q", None),
        ("all,", None),
        (",012", ["23.0", "", "", ""]),
        (",q@south", ["", "", "", "23.0"]),
    ],
)
def test_a_row_that_could_mean_two_patients_is_an_error(source, out, row, lengths):
    for seed, (patient, issuer) in enumerate([("012", ""), ("0012", ""), ("Q", "North"), ("Q", "South")]):
        add_scan(source / "all" / str(seed), seed, PatientID=patient, IssuerOfPatientID=issuer)
    result = run_with(f"scan,subject,axial_length_mm\n{row},23\n", source, out)
    if lengths:
        assert [row["axial_length_mm"] for _, row in sorted(by_source(out).items())] == lengths
    else:
        assert (result.exit_code, "line 2" in result.stderr, out.exists()) == (3, True, False)


@pytest.mark.parametrize(("name", "code"), [("Poe^Bea", 3), ("Roe^Ann", 0)])
def test_a_row_about_an_id_that_two_people_share_is_an_error(source, out, name, code):
    add_scan(source / "a", 0, PatientName="Roe^Ann", PatientBirthDate="19600101")
    add_scan(source / "b", 1, PatientName=name, PatientBirthDate="19700202")
    result = run_with("subject,axial_length_mm\nP-0417,23\n", source, out, "--convert-only")
    assert (result.exit_code, "about several" in result.stderr) == (code, bool(code))


def test_contradicting_a_file_fails_that_scan(source, out):
    for seed, name in enumerate("abc"):
        add_scan(source / name, seed)
    run_with("scan,eye,date\na,L,\nb,,2020-01-01\nc,R,3/14/2021\n", source, out, "--convert-only")
    rows = by_source(out)
    assert [rows[name]["status"] for name in "abc"] == ["failed", "failed", "done"]
    assert "manifest says left eye" in rows["a"]["reason"]


@given(st.lists(st.text("0123456789-/.,x RLodsE+'\\é", max_size=12), min_size=6, max_size=6))
def test_any_cells_are_read_or_refused(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("scan;subject;eye;date;photo;axial_length_mm;size_mm\na;" + ";".join(cells), "utf-8")
    try:
        assert len(read_manifest(path, path.parent, None)) == 1
    except InputError as error:
        assert "line 2" in str(error)  # noqa: PT017


def test_a_dry_run_drafts_a_manifest_that_matches_loose_photos(source, out, tasks, tmp_path):
    scans = {
        "oct/1.dcm": ("P1", "R", "20210314", "photos/p1_OD_2021-03-14.jpg"),
        "oct/2.dcm": ("P1", "R", "20220405", "photos/P1 right 5.4.2022.jpg"),
        "oct/3.dcm": ("P1", "R", "20230101", ""),
        "oct/4.dcm": ("P1", "L", "20210314", "photos/P1/OS.jpg"),
        "oct/5.dcm": ("P11", "R", "20210314", "photos/P11OD.jpg"),
        "oct/6.dcm": ("P2", "R", "20210314", ""),
        "=odd/cube.dcm": ("0042", "R", "20210314", "=odd/cube_fundus.jpg"),
    }
    for seed, (name, (patient, eye, date, photo)) in enumerate(scans.items()):
        add_scan(source / name, seed, eye, date, PatientID=patient)
        if photo:
            add_picture(source / photo)
    for name in ("P1_OD.jpg", "P2_OS.jpg", "P2_OD_a.jpg", "P2_OD_b.jpg", "44.jpg"):
        add_picture(source / "photos" / name)
    before = snapshot(source)

    result = batch(source, "--out", out, "--dry-run")
    assert (result.exit_code, out.exists(), tasks, snapshot(source)) == (0, False, [], before)
    assert "7 to do" in result.stdout
    assert "matched by name: 5 of 10." in result.stdout
    assert "Disk space needed: about" in result.stdout
    drafted = {
        row["scan"].lstrip("'"): row["photo"].lstrip("'") for row in table(tmp_path, "out-manifest.csv")
    }
    assert drafted == {name: facts[3] for name, facts in scans.items()}

    draft = tmp_path / "out-manifest.csv"
    assert os.name != "posix" or draft.stat().st_mode & 0o777 == 0o600
    draft.write_bytes(draft.read_bytes().replace(b",0042,", b",42,"))  # as a spreadsheet saves it
    corrected = draft.read_bytes()
    assert "No manifest was drafted" in batch(source, "--out", out, "--dry-run").stdout
    assert (
        "with the photo =odd/cube_fundus.jpg"
        in batch(source, "-o", out, "--dry-run", "--manifest", draft).stdout
    )
    assert draft.read_bytes() == corrected
    batch(source, "--out", out, "--manifest", draft, "--convert-only")
    assert {row["subject"] for row in table(out)} == {"P1", "P11", "P2", "42"}


@pytest.mark.parametrize(
    "text",
    [
        "4-Sep-21",
        "4 September 2021",
        "Sept. 4th, 2021 9:30 AM",
        "04SEP2021",
        "2021-Sep-04",
        "44443",
        "44443,6",
    ],
)
def test_dates_with_a_months_name_or_as_a_count_of_days(tmp_path, text):
    path = tmp_path / "manifest.csv"
    path.write_text(f"scan;date\na;{text}\n")
    assert str(read_manifest(path, tmp_path, None)[0][1].date) == "2021-09-04"
