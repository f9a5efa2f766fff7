"""With Orthanc and DCMTK, in a network namespace that has only loopback. Elsewhere, they rerun in one."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pydicom
import pytest
from pydicom import uid
from typer.testing import CliRunner

from octvessel_cli.commands.app import app
from octvessel_cli.pacs import overview
from tests.builders import save_source
from tests.pacs import programs
from tests.pacs.peers import (
    RESULTS_OF_A_SCAN,
    STUDY,
    Pacs,
    companion,
    config_for,
    cube,
    free_port,
    listening,
    wait_until,
)
from tests.pacs.programs import Orthanc, only_where, storescu, tls_table

if reason := programs.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

ISOLATED = programs.has_only_loopback()


@only_where(not ISOLATED)
def test_the_rest_in_a_namespace():
    programs.rerun_in_a_namespace(__file__)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def assert_results_in_the_study(orthanc):
    wait_until(lambda: orthanc.count() == 1 + RESULTS_OF_A_SCAN)
    ((study, series),) = orthanc.series_by_study().items()
    assert (study, len(orthanc.get("/patients"))) == (STUDY, 1)
    results = {(modality, text.removesuffix(" (review)")) for modality, text, _ in series}
    assert {
        ("SEG", "RESEARCH vessels OD"),
        ("OT", "RESEARCH summary OD"),
        ("OT", "RESEARCH vessel overlay OD"),
        ("SR", "RESEARCH measurements OD"),
    } <= results


@only_where(ISOLATED)
def test_a_simulated_scan_goes_round_through_the_real_command_and_model(tmp_path):
    from tests.simulated import small_scan

    scan = save_source(cube(scan=replace(small_scan().scan, source=None)), tmp_path / "scan.dcm")
    port, spool = free_port(), tmp_path / "spool"
    with Orthanc(tmp_path / "orthanc", port, forwarding="everything") as orthanc:
        options = ["--port", port, "--spool", spool, "--send-to", orthanc.address, "--quiet-seconds", 0.2]
        with subprocess.Popen(
            [sys.executable, "-m", "octvessel_cli", "listen", *map(str, options)]
        ) as listener:
            try:
                wait_until(lambda: listener.poll() or command("health", "--spool", spool).exit_code == 0)
                assert storescu(orthanc.port, "ORTHANC", scan).returncode == 0
                wait_until(lambda: orthanc.count() > 1, seconds=600)  # Numba may have to compile
                assert_results_in_the_study(orthanc)
                wait_until(lambda: {job["State"] for job in orthanc.get("/jobs?expand")} == {"Success"})
            finally:
                listener.terminate()
    assert listener.returncode == 0
    (job,) = json.loads(command("queue", "--spool", spool, "--json").stdout)
    assert (job["state"], job["sender"]) == ("done", "ORTHANC")
    assert len(list(spool.glob("studies/*/received/*"))) == 1


@only_where(ISOLATED)
@pytest.mark.parametrize(("web", "tls"), [(True, False), (False, True)])
def test_the_round_trip_over_dicomweb_and_tls(tmp_path, certificates, monkeypatch, web, tls):
    scan, port, ours = save_source(cube(), tmp_path / "scan.dcm"), free_port(), tls_table(certificates)
    monkeypatch.setenv("PACS_PASSWORD", "a password")
    with Orthanc(tmp_path / "orthanc", port, certificates if tls else None, "scans", "a password") as orthanc:
        node = {"address": f"{orthanc.url}/dicom-web" if web else orthanc.address, "tls": tls and ours}
        if web:
            node |= {"username": "octvessel", "password": {"env": "PACS_PASSWORD"}}
        listen = {"port": port, "allow": "ORTHANC@127.0.0.1", "tls": ours if tls else None}
        with listening(
            config_for(tmp_path / "spool", "pacs", listen=listen, nodes={"pacs": node})
        ) as listener:
            secure = ["+tls", ours["key"], ours["certificate"], "+cf", ours["ca"]] if tls else []
            sent = storescu(orthanc.port, "ORTHANC", *secure, scan)
            assert sent.returncode == 0, sent.stderr
            assert_results_in_the_study(orthanc)
            wait_until(lambda: [job.state for job in overview.list_jobs(listener.spool)] == ["done"])


@only_where(ISOLATED)
def test_pull_fetches_just_what_was_asked_for_in_each_way(tmp_path):
    study = {"SpecificCharacterSet": "ISO_IR 192", "PatientID": "Pé 1&x", "AccessionNumber": "A1"}
    port, wanted = free_port(), cube(**study)
    wanted.compress(uid.RLELossless, encoding_plugin="pydicom", generate_instance_uid=False)
    others = [
        companion(uid.EncapsulatedPDFStorage, Modality="DOC", StudyDate=wanted.StudyDate, **study),
        cube(1, PatientID="Pé 1&x2", StudyInstanceUID="1.2.3", StudyDate="20220101"),
    ]
    (tmp_path / "in").mkdir()
    for number, dataset in enumerate([wanted, *others]):
        dataset.save_as(tmp_path / "in" / f"{number}.dcm", enforce_file_format=True)
    with Orthanc(tmp_path / "orthanc", port) as orthanc:
        assert command("send", tmp_path / "in", "--to", orthanc.address).exit_code == 0
        ways = [[orthanc.address], [orthanc.address, "--move-port", port], [f"{orthanc.url}/dicom-web"]]
        queries = [["--patient-id", "Pé 1&x"], ["--accession", "A1"], ["--until", "2021-12-31"]]
        for number, way in enumerate(ways):
            out = tmp_path / f"out{number}"
            assert command("echo", way[0]).exit_code == 0
            # Orthanc's own QIDO-RS finds no ID that holds a space, a sign or an accent.
            for query in queries[1:] if "http" in way[0] else queries:
                result = command("pull", *way, *query, "--out", out)
                assert result.exit_code == 0, result.stderr
                (path,) = (path for path in out.rglob("*") if path.is_file())
                assert path == out / STUDY / f"{wanted.SOPInstanceUID}.dcm"
                assert (pydicom.dcmread(path).pixel_array == cube().pixel_array).all()
            listed = command("pull", *way, "--since", "2021/03/14", "--modality", "all", "--list", "--json")
            assert len(listed.stdout.splitlines()) == 3
            assert command("pull", *way, "--date", "2020-01-01", "--list").exit_code == 3
        lost = command(
            "pull", orthanc.address, "--move-port", free_port(), *queries[1], "--out", tmp_path / "x"
        )
        assert lost.exit_code == 5


def filed(patient, study, series=1, sop_class=uid.OphthalmicPhotography8BitImageStorage, **attributes):
    uids = {"StudyInstanceUID": f"1.2.{study}", "SeriesInstanceUID": f"1.2.{study}.{series}"}
    usual = {"Modality": "OP", "StudyDate": "20210314", "StudyTime": "101500"}
    return companion(sop_class, **{"PatientID": patient, **uids, **usual, **attributes})


@only_where(ISOLATED)
def test_pull_gets_past_a_limit_on_results_or_names_it_and_fetches_any_class(tmp_path):
    classes = [
        uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
        uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
        uid.OphthalmicThicknessMapStorage,
    ]
    with Orthanc(tmp_path / "orthanc", LimitFindResults=3) as orthanc:
        for number in range(6):
            orthanc.upload(
                filed("days", 10 + number, StudyDate=f"2021031{number}"),
                filed("minutes", 20 + number, StudyTime=f"101{number}30"),
                filed("alike", 30 + number),
                filed("results", 40, number, Modality="OT" if number < 5 else "OP"),
                filed("photos", 50, number),
            )
        orthanc.upload(filed("twins", 60), filed("twins", 61))
        orthanc.upload(*(filed("wide", 70, number, name) for number, name in enumerate(classes)))
        for node in (orthanc.address, f"{orthanc.url}/dicom-web"):
            for patient, count in {"days": 6, "minutes": 6, "results": 1, "twins": 2}.items():
                result = command("pull", node, "--patient-id", patient, "--list")
                assert (result.exit_code, len(result.stdout.splitlines())) == (0, count), (node, patient)
            for patient, what in {"alike": "studies", "photos": "series"}.items():
                result = command("pull", node, "--patient-id", patient, "--list")
                assert (result.exit_code, f"cut the list of {what} short" in result.stderr) == (5, True)
        assert command("pull", orthanc.address, "--patient-id", "wide", "-o", tmp_path / "out").exit_code == 0
    assert {pydicom.dcmread(path).SOPClassUID for path in tmp_path.glob("out/*/*")} == set(classes)


@only_where(ISOLATED)
@pytest.mark.parametrize("most_objects", [0, 3])
def test_no_cut_is_silent_among_studies_that_no_time_parts(tmp_path, caplog, most_objects):
    with Orthanc(tmp_path / "orthanc", LimitFindResults=3, LimitFindInstances=most_objects) as orthanc:
        for number in range(6):
            orthanc.upload(
                filed("alike", 10 + number),
                filed("untimed", 20 + number, StudyTime=""),
                filed("mixed", 30 + number, StudyDate=f"2021031{number}" if number < 2 else ""),
                filed("frames", 40),
            )
        for number, node in enumerate((orthanc.address, f"{orthanc.url}/dicom-web")):
            for patient in ("alike", "untimed", "mixed"):
                caplog.clear()
                code = command("pull", node, "--patient-id", patient, "--list").exit_code
                assert code == 5 or (most_objects and "may have cut" in caplog.text), (node, patient)
            result = command("pull", node, "--patient-id", "frames", "--json", "-o", tmp_path / str(number))
            series = json.loads(result.stdout)
            assert (result.exit_code, series["objects"], len(series["files"])) == (0, 6, 6)


@only_where(ISOLATED)
def test_forwarding_outlasts_the_listeners_absence_a_refusal_and_a_restart_of_orthanc(tmp_path):
    port, photos = free_port(), [filed("P", number) for number in range(5)]
    ignored = {"LuaHeartBeatPeriod": 5}  # by Orthanc 1.10
    orthanc = Orthanc(tmp_path / "orthanc", port, forwarding="scans", JobsHistorySize=2, **ignored)
    with orthanc:
        orthanc.upload(*photos, filed("P", 99, Modality="OT"))
        wait_until(lambda: "Connection refused" in (orthanc.folder / "orthanc.log").read_text())
    with orthanc:
        orthanc.http.delete(f"{orthanc.url}/studies/{orthanc.get('/studies')[0]}").raise_for_status()
        wanted = set(orthanc.series_by_study()) - {"1.2.99"}
        refused = max(wanted)
        with Pacs(
            port=port, answer=lambda each: 0xC000 if each.StudyInstanceUID == refused else 0
        ) as listener:
            wait_until(lambda: {each.StudyInstanceUID for each in listener.stored} == wanted - {refused})
            listener.answer = lambda each: 0
            wait_until(lambda: {each.StudyInstanceUID for each in listener.stored} == wanted)
            wait_until(lambda: not (tmp_path / "orthanc" / "storage" / "octvessel-owed.txt").read_text())


@only_where(ISOLATED)
def test_with_a_heartbeat_forwarding_tries_again_at_each_beat(tmp_path):
    """Orthanc 1.10 has none, so the test calls it."""
    port, settings = free_port(), {"LuaHeartBeatPeriod": 3600, "ExecuteLuaEnabled": True}
    with Orthanc(tmp_path / "orthanc", port, forwarding="scans", **settings) as orthanc:
        beat = partial(orthanc.http.post, f"{orthanc.url}/tools/execute-script", data="OnHeartBeat()")
        beat().raise_for_status()
        orthanc.upload(filed("P", 1), filed("P", 2))
        wait_until(lambda: {job["State"] for job in orthanc.get("/jobs?expand")} == {"Failure"})
        with Pacs(port=port) as listener:
            wait_until(lambda: beat().ok and len(listener.stored) == 2)
