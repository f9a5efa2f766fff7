import re

import pytest

from octvessel_cli.measures.definitions import MEASURES
from tests.archive.support import NO_DISC, NOISE, REVIEW, add_scan, batch, by_source, table
from tests.readers.builders import opt, retina, save_frames

pytestmark = pytest.mark.usefixtures("tasks")


def test_visits_the_best_scans_and_changes(source, out):
    scans = {
        "0-noise": {"date": "20201231", "mark": NOISE},
        "1-doubtful": {"date": "20210110", "mark": REVIEW, "volume": 30},
        "1-good": {"date": "20210110", "volume": 20},
        "1-macula": {"date": "20210110", "mark": NO_DISC, "volume": 9},
        "2-lower-case": {"date": "20210301", "mark": REVIEW, "volume": 14, "PatientID": "p-0417"},
        "3-macula": {"date": "20210401", "mark": NO_DISC, "volume": 9},
        "left": {"date": "20210301", "eye": "L"},
        "other": {"date": "20220101", "PatientID": "Q"},
        "nobody-1": {"PatientID": ""},
        "nobody-2": {"PatientID": "", "date": "20220101"},
    }
    for seed, (name, facts) in enumerate(scans.items()):
        add_scan(source / name, seed, **facts)
    batch(source, "--out", out, "--outputs", "none")
    rows = [by_source(out)[name] for name in scans]
    assert [row["days_from_first_visit"] for row in rows] == [
        "0",
        "10",
        "10",
        "10",
        "60",
        "91",
        "0",
        "0",
        "",
        "",
    ]
    assert "".join(row["best_of_visit"][0] for row in rows) == "FFTFTTTTTT"
    assert {row["subject"] for row in rows} == {"P-0417", "Q", ""}
    (change,) = table(out, "changes.csv")
    assert (change["scan"], change["baseline_scan"]) == (rows[4]["scan"], rows[2]["scan"])
    assert (change["days_from_baseline"], change["caution"].split(", ")[0]) == ("50", "quality review")

    described = {(row["table"], row["column"]) for row in table(out, "columns.csv") if row["meaning"]}
    assert described >= {("summary.csv", name) for name in (*rows[0], *MEASURES)}
    assert described >= {("changes.csv", name) for name in change}
    assert set(MEASURES) < set(rows[0])


def test_one_id_from_two_issuers_is_two_subjects(source, out):
    add_scan(source / "a", 0, IssuerOfPatientID="North")
    add_scan(source / "b", 1, date="20220101", IssuerOfPatientID="South")
    add_scan(source / "c", 2, PatientID="Q", PatientBirthDate="19700101")
    add_scan(source / "d", 3, PatientID="Q", PatientBirthDate="19800101")
    batch(source, "--out", out, "--convert-only")
    assert [row["subject"] for row in table(out)] == ["P-0417@North", "P-0417@South", "Q", "Q"]
    assert ["date of birth" in row["reason"] for row in table(out)] == [False, False, True, True]


def test_two_names_under_one_id_get_a_note_also_beside_another_issuer(source, out):
    people = [("North", "Roe^Ann"), ("North", "Poe^Bea"), ("South", "Doe^Cy"), ("South", "DOE^CY^M")]
    for seed, (issuer, name) in enumerate(people):
        add_scan(source / str(seed), seed, IssuerOfPatientID=issuer, PatientName=name)
    batch(source, "--out", out, "--convert-only")
    assert ["differ in name" in row["reason"] for row in table(out)] == [True, True, False, False]


def test_text_stays_text_and_the_doubtful_come_first(source, out):
    add_scan(source / "=1+1.dcm", 0, PatientID="@SUM(A1)", Manufacturer="+cmd")
    add_scan(source / "-review é.dcm", 1, mark=REVIEW, PatientID="<script>x</script>")
    add_scan(source / "noise.dcm", 2, mark=NOISE)
    (source / "broken.dcm").touch()
    batch(source, "--out", out, "--outputs", "report,pictures")
    assert (out / "summary.csv").read_bytes().startswith(b"\xef\xbb\xbfscan,status,")
    cells = [cell for row in table(out) for cell in row.values()]
    assert {"'=1+1.dcm", "'@SUM(A1)", "'-review é.dcm", "'+cmd Unknown"} <= set(cells)
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]

    page = (out / "index.html").read_text(encoding="utf-8")
    assert "<script" not in page
    places = [page.index(name) for name in ("broken.dcm", "noise.dcm", "-review é.dcm", "=1+1.dcm")]
    assert places == sorted(places)
    links = re.findall(r'(?:href|src)="([^"]+)"', page)
    assert all((out / link).is_file() for link in links)
    assert sum(link.endswith(("report.html", "overlay.png")) for link in links) == 6


def test_a_doubt_that_a_volume_is_whole_reaches_its_row(source, out):
    save_frames(opt(retina()), source / "short")
    assert "part of a volume" in batch(source, "--out", out, "--dry-run").stdout
    batch(source, "--out", out, "--convert-only")
    assert [(row["status"], "part of a volume" in row["reason"]) for row in table(out)] == [("done", True)]
