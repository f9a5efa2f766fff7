"""With Orthanc and DCMTK, in a network namespace that has only loopback. Elsewhere, they rerun in one."""

import json
import subprocess
import sys
from dataclasses import replace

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
    companion,
    config_for,
    cube,
    free_port,
    listening,
    wait_until,
)
from tests.pacs.programs import Orthanc, storescu, tls_table

if reason := programs.why_unavailable():
    pytest.skip(reason, allow_module_level=True)

ISOLATED = programs.has_only_loopback()


def only_where(condition):
    """Collected only then, since a test that the other process runs is not skipped."""

    def mark(test):
        test.__test__ = condition
        return test

    return mark


@only_where(not ISOLATED)
def test_the_rest_in_a_namespace():
    rerun = [*programs.IN_A_NAMESPACE, sys.executable, "-m", "pytest", "-q", __file__, "-k", "not the_rest"]
    done = subprocess.run(rerun, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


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
    wanted.compress(uid.RLELossless, generate_instance_uid=False)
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
