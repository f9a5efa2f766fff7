"""`echo`, `send` and `run --send-to`, against peers that misbehave."""

import io
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydicom import uid
from pynetdicom import evt
from typer.testing import CliRunner

from octvessel_cli.commands.app import app
from octvessel_cli.dicom.common import item
from octvessel_cli.jobs import processor
from octvessel_cli.pacs import dimse, sending
from octvessel_cli.pacs.nodes import Node, NodeError
from octvessel_cli.pacs.objects import Outgoing, StoreStatus
from octvessel_cli.pacs.query import FoundSeries, Query, find_series
from octvessel_cli.pacs.retrieve import retrieve
from octvessel_cli.pacs.security import Tls
from octvessel_cli.pacs.sending import send_once
from octvessel_cli.pacs.settings import Config
from tests.builders import make_scan, save_source
from tests.pacs import light
from tests.pacs.peers import RESULTS_OF_A_SCAN, STUDY, Pacs, companion, cube, free_port
from tests.pacs.programs import tls_table


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def scan(tmp_path):
    return save_source(cube(), tmp_path / "scan.dcm")


@pytest.fixture
def three(tmp_path):
    classes = (uid.SecondaryCaptureImageStorage, uid.SegmentationStorage, uid.ComprehensiveSRStorage)
    return [Outgoing.of(save_source(companion(name), tmp_path / f"{name}.dcm")) for name in classes]


def verdicts(objects, **node):
    return [outcome.status for outcome in send_once(Node(**node), "OCTVESSEL", objects)]


def test_run_keeps_what_it_cannot_deliver_and_send_delivers_it(scan, tmp_path, pacs, monkeypatch):
    monkeypatch.setattr(processor, "load_analyser", light.load)
    out, down = tmp_path / "out", f"PACS@127.0.0.1:{free_port()}"
    assert command("run", scan, "--out", out, "--send-to", "nowhere").exit_code == 2
    assert not out.exists()
    result = command("run", scan, "--out", out, "--send-to", down, "--send-to", pacs.address, "--json")
    assert result.exit_code == 5
    assert "Connection refused" in result.stderr
    assert [receipt["stored"] for receipt in json.loads(result.stdout)["delivery"]] == [0, RESULTS_OF_A_SCAN]

    (out / "original").mkdir()
    save_source(cube(1), out / "original" / "stale.dcm")
    result = command("send", tmp_path, "--to", pacs.address)
    assert (result.exit_code, result.stdout) == (0, f"Stored at {pacs.address}: 11 of 11.\n")
    assert command("run", scan, "--out", tmp_path / "seg.dcm", "--send-to", pacs.address).exit_code == 0
    assert pacs.stored[-1].Modality == "SEG"


def test_send_refuses_a_file_that_is_cut_short_and_sends_the_rest(scan, tmp_path, pacs):
    (tmp_path / "short.dcm").write_bytes(scan.read_bytes()[:-9])
    result = command("send", tmp_path, "--to", pacs.address)
    assert (result.exit_code, len(pacs.stored)) == (3, 1)
    assert "short.dcm cannot be sent. It is cut short." in result.stderr


def test_echo_says_why_not(pacs):
    assert command("echo", pacs.address).stdout == f"{pacs.address} answers.\n"
    pacs.server.ae.require_calling_aet = ["OTHER"]
    result = command("echo", pacs.address)
    assert (result.exit_code, "Calling AE title not recognised" in result.stderr) == (1, True)
    assert command("echo", pacs.address, "--ae-title", "OTHER").exit_code == 0


@pytest.mark.parametrize(
    ("status", "verdict"),
    [
        (0xB000, StoreStatus.STORED),
        (0xA700, StoreStatus.LATER),
        (0xC001, StoreStatus.LATER),
        (0xA900, StoreStatus.REFUSED),
    ],
)
def test_one_objects_status_does_not_touch_the_others(three, pacs, status, verdict):
    pacs.answer = lambda dataset: status if dataset.SOPClassUID == uid.SegmentationStorage else 0
    assert verdicts(three, address=pacs.address) == [StoreStatus.STORED, verdict, StoreStatus.STORED]


def test_an_object_that_hangs_the_pacs_does_not_keep_the_others_out(three, pacs):
    pacs.answer = lambda each: pacs.never_answer(each) if each.SOPClassUID == uid.SegmentationStorage else 0
    assert verdicts(three, address=pacs.address, timeout_seconds=1)[1:] == [
        StoreStatus.LATER,
        StoreStatus.STORED,
    ]


def test_a_pacs_that_takes_no_class_refuses_each(three):
    with Pacs([uid.CTImageStorage]) as pacs:
        assert verdicts(three, address=pacs.address) == [StoreStatus.REFUSED] * 3


@pytest.mark.parametrize("form", ["PACS@127.0.0.1:{}", "http://127.0.0.1:{}/dicom-web"])
def test_a_port_that_says_nothing_is_given_up_on(three, form):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = form.format(silent.getsockname()[1])
        assert verdicts(three, address=address, timeout_seconds=0.2) == [StoreStatus.LATER] * 3


def test_a_pacs_that_stops_reading_is_given_up_on(tmp_path, pacs, monkeypatch):
    monkeypatch.setattr(dimse, "_SLOWEST_BYTES_PER_SECOND", 1e12)
    large = Outgoing.of(save_source(cube(scan=make_scan((20, 1000, 1000))), tmp_path / "large.dcm"))
    pacs.server.bind(evt.EVT_PDU_RECV, lambda event: event.pdu.pdu_type == 4 and pacs.closing.wait())
    assert verdicts([large], address=pacs.address, timeout_seconds=0.5) == [StoreStatus.LATER]


def test_tls_checks_the_pacs_and_shows_our_certificate(three, certificates):
    ours = tls_table(certificates)
    with Pacs(tls=Tls(**tls_table(certificates, "theirs")).for_server()) as pacs:
        assert verdicts(three, address=pacs.address, tls=ours) == [StoreStatus.STORED] * 3
        assert verdicts(three, address=pacs.address, tls={"ca": ours["ca"]}) == [StoreStatus.LATER] * 3
        for address, tls in ((pacs.address, True), (f"PACS@localhost:{pacs.port}", ours)):
            (outcome,) = send_once(Node(address=address, tls=tls), "OCTVESSEL", three[:1])
            assert "certificate verify failed" in outcome.reason
    assert len(pacs.stored) == 3


@contextmanager
def web_server(code, body="", headers=(), tls=None):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self.headers)
            self.send_response(code)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else body.encode())

        do_GET = do_POST  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/web", requests
        finally:
            server.shutdown()


SENT = "THE-UID-SENT"


def receipt(tag, reason=None, instance=SENT):
    entry = {"00081155": {"vr": "UI", "Value": [instance]}}
    entry |= {"00081197": {"vr": "US", "Value": [reason]}} if reason else {}
    return json.dumps({tag: {"vr": "SQ", "Value": [entry]}})


def xml_receipt(tag, reason=None):
    element = '<DicomAttribute tag="{}" vr="{}"><Value number="1">{}</Value></DicomAttribute>'.format
    entry = element("00081155", "UI", SENT) + (element("00081197", "US", reason) if reason else "")
    return f"""<?xml version="1.0" encoding="utf-8"?>
        <NativeDicomModel xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM">
          <DicomAttribute tag="{tag}" vr="SQ"><Item number="1">{entry}</Item></DicomAttribute>
        </NativeDicomModel>"""


@pytest.mark.parametrize(
    ("code", "body", "verdict"),
    [
        (200, receipt("00081199"), StoreStatus.STORED),
        (202, receipt("00081199", instance=""), StoreStatus.STORED),
        (202, receipt("00081199"), StoreStatus.STORED),
        (202, receipt("00081198", 0xA700), StoreStatus.LATER),
        (200, receipt("00081198", 0x0122), StoreStatus.REFUSED),
        (409, receipt("00081198", 0x0110), StoreStatus.LATER),
        (409, receipt("00081198", 0xB00F), StoreStatus.LATER),
        (202, receipt("00081198", 0xB000), StoreStatus.LATER),
        (409, receipt("00081198", 0x0001), StoreStatus.LATER),
        (409, receipt("00081198"), StoreStatus.LATER),
        (409, receipt("00081198", 0x0111), StoreStatus.STORED),
        (409, receipt("00081198", 45070), StoreStatus.STORED),
        (200, receipt("00081199", instance="1.2.3"), StoreStatus.LATER),
        (202, receipt("00081199", instance="1.2.3"), StoreStatus.LATER),
        (200, '{"00081198": {"vr": "SQ"}, "00081199": {"vr": "SQ", "Value": []}}', StoreStatus.LATER),
        (200, "", StoreStatus.STORED),
        (202, "", StoreStatus.LATER),
        (200, xml_receipt("00081199"), StoreStatus.STORED),
        (200, xml_receipt("00081198", 0xA700), StoreStatus.LATER),
        (409, xml_receipt("00081198", 0xB00F), StoreStatus.LATER),
        (409, xml_receipt("00081198", 45070), StoreStatus.STORED),
        (200, "<html/>", StoreStatus.LATER),
        (200, "<html>Please log in</html>", StoreStatus.LATER),
        (200, '{"error": "no session"}', StoreStatus.LATER),
        (302, "", StoreStatus.LATER),
        (401, "", StoreStatus.LATER),
        (415, "", StoreStatus.REFUSED),
        (503, "", StoreStatus.LATER),
    ],
)
def test_only_a_receipt_counts_as_stored_over_dicomweb(three, code, body, verdict):
    body = body.replace(SENT, three[0].instance_uid)
    with web_server(code, body, [("Location", "/login")]) as (address, requests):
        assert verdicts(three[:1], address=address) == [verdict]
    assert len(requests) == 1


def test_a_token_is_read_anew_and_goes_only_to_a_trusted_server(three, tmp_path, certificates):
    ours, token = tls_table(certificates), tmp_path / "token"
    with web_server(200, tls=Tls(**tls_table(certificates, "theirs")).for_server()) as (address, requests):
        for text in ("first\n", "second"):
            token.write_text(text)
            assert verdicts(three[:1], address=address, token={"file": token}, tls=ours) == [
                StoreStatus.STORED
            ]
        for node in (
            {"address": address},
            {"address": address.replace("127.0.0.1", "localhost"), "tls": ours},
        ):
            (outcome,) = send_once(Node(**node, token={"file": token}), "OCTVESSEL", three[:1])
            assert "certificate verify failed" in outcome.reason
    assert [headers["Authorization"] for headers in requests] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize(
    ("kind", "body"),
    [("text/html", "<p>Log in"), ("application/json", '{"error": "Log in"}'), ("application/json", "[7]")],
)
def test_a_search_or_a_fetch_that_gets_another_answer_than_dicomweb_says_so(tmp_path, kind, body):
    with web_server(200, body, [("Content-Type", kind)]) as (address, _):
        node = Config().node(address)
        with pytest.raises(NodeError, match="not as DICOMweb does"):
            find_series(node, "OCTVESSEL", Query("P1"))
        with pytest.raises(NodeError, match="not as DICOMweb does"):
            sending.echo(node, "OCTVESSEL")
        (fetched,) = retrieve(node, Config(), [FoundSeries("1.2", "1.2.3", "", "OPT", "")], tmp_path)
        assert "not as DICOMweb does" in fetched.fault


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("code", "lost_bytes", "listed", "kept", "words"),
    [
        (200, 0, 2, 2, ""),
        (206, 0, None, 2, "only a part"),
        (200, 0, 3, 2, "2 of the 3 objects"),
        (200, 500, 2, 1, "broke off"),
    ],
)
@pytest.mark.filterwarnings("ignore:End of file")
def test_a_series_that_comes_short_by_wado_is_incomplete(
    tmp_path, compressed, code, lost_bytes, listed, kept, words
):
    body = b""
    for scan in (cube(0), cube(1)):
        if compressed:
            scan.compress(uid.RLELossless, encoding_plugin="pydicom")
        scan.save_as(file := io.BytesIO(), enforce_file_format=True)
        body += b"--B\r\nContent-Type: application/dicom\r\n\r\n" + file.getvalue() + b"\r\n"
    body = body[:-lost_bytes] if lost_bytes else body + b"--B--"
    with web_server(code, body, [("Content-Type", "multipart/related; boundary=B")]) as (address, _):
        series = FoundSeries(STUDY, "1.2.3", "", "OPT", "", listed)
        (fetched,) = retrieve(Config().node(address), Config(), [series], tmp_path)
    assert (len(list(tmp_path.glob("*/*"))), bool(fetched.fault)) == (kept, bool(words))
    assert words in fetched.fault


@pytest.mark.parametrize("warning", ["", "299 pacs: There are 4 additional results that can be requested"])
def test_a_search_that_promises_more_and_never_gives_it_is_cut(warning):
    match = item(StudyInstanceUID="1.2", SeriesInstanceUID="1.2.3", PatientID="P1", Modality="OPT")
    with web_server(200, json.dumps([match.to_json_dict()]), [("Warning", warning)]) as (address, _):
        result = command("pull", address, "--patient-id", "P1", "--list")
    assert (len(result.stdout.splitlines()), result.exit_code) == (1, 5 if warning else 0)
