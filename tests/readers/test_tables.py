import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from octvessel_cli.errors import InputError
from octvessel_cli.readers.tables import read_table, spreadsheet_text

COLUMNS = {"scan": ("file",), "patient": ("patient_id",), "width_mm": ()}


def read(folder, text, encoding="utf-8"):
    (folder / "table.csv").write_bytes(text.encode(encoding))
    return read_table(folder / "table.csv", COLUMNS, ["scan"])


@pytest.mark.parametrize(
    "text",
    [
        "scan,patient,width_mm\nsub/é 1.dcm,007,4.5\n",
        "\ufeffSCAN;PatientID;Width (mm)\r\nsub\\é 1.dcm;007;4,5\r\n;;\r\n",
        'Scan, list of 2021\n\nFile, Patient ID, width-mm,\n\n"sub/é 1.dcm", 007 ,"4,5",\n# checked\n',
        "scan\nnote\twidth_mm\tscan\tpatient\nx;y\t4.50\tsub/é 1.dcm\t007\nnote\twidth_mm\tscan\tpatient",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (row,) = read(tmp_path, text)
    assert (row.path("scan"), row.text("patient")) == (tmp_path / "sub" / "é 1.dcm", "007")
    assert row.number("width_mm") == 4.5
    assert (row.text("absent"), row.number("absent"), row.path("absent")) == ("", None, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column named scan"),
        ("patient\n1\n", "no column named scan"),
        ("scan,file\na,b\n", "two columns for scan"),
        ("scan,patient\n\n", "no rows"),
        ("scan,width_mm\n\na,4,5\n", "line 3: it has more cells"),
        ('scan,patient\n"a,1\nb,2\n', "never closed"),
        ("scan;width_mm\na;1.234,5\n", "line 2: width_mm takes a plain number"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)[0].number("width_mm")


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path, "scan\né\n", "utf-16")


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("ab ,;\"'é=", max_size=8), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_comes_back(tmp_path, patients, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("scan", "patient"), *(("x", p) for p in patients)])
    assert [row.text("patient") for row in read(tmp_path, text.getvalue())] == [p.strip() for p in patients]


def test_a_formula_stays_text():
    assert [spreadsheet_text(text) for text in ("=1+1", "a=1")] == ["'=1+1", "a=1"]
