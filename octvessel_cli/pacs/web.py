"""Calling a node over DICOMweb."""

import io
import secrets
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from xml.etree import ElementTree

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from octvessel_cli.pacs.dimse import DUPLICATE, judge_failure
from octvessel_cli.pacs.nodes import Node, NodeError
from octvessel_cli.pacs.objects import Outcome, Outgoing, StoreStatus, class_name
from octvessel_cli.pacs.security import Tls
from octvessel_cli.pacs.workarounds import TlsAdapter, keep_port_in_host_header
from octvessel_cli.readers.dicom_file import text

_JSON = "application/dicom+json"
_PROCESSING_FAILURE = 0x0110
_HELD_ALREADY = {DUPLICATE, 45070}
"""The second is Azure's. Its next number means only that another process is creating the object."""
_ABOUT_THE_OBJECT = {400, 409, 413, 415, 422}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_FIRST_OF_THE_PIXELS = 0x7FE00008


@contextmanager
def _session(node: Node) -> Iterator[requests.Session]:
    with requests.Session() as session:
        # Scans and secrets go to the node's address only: through no proxy, and after no redirect.
        session.trust_env, session.max_redirects = False, 0
        try:
            if node.address.startswith("https"):
                session.mount("https://", TlsAdapter((node.tls or Tls()).for_client()))
            if node.username and node.password:
                session.auth = (node.username.encode(), node.password.read().encode())  # type: ignore[assignment]
            if node.token:
                session.headers["Authorization"] = f"Bearer {node.token.read().strip()}"
        except ValueError as error:
            raise NodeError(f"No connection to {node.name}: {error}.") from error
        with _explained(node):
            yield session


@contextmanager
def _explained(node: Node) -> Iterator[None]:
    """Turn a failed request into a `NodeError` that holds no URL: a query's would name the patient."""
    try:
        yield
    except requests.RequestException as error:
        raise NodeError(_explain(node, error)) from error


def _explain(node: Node, error: requests.RequestException) -> str:
    if isinstance(error, requests.TooManyRedirects):
        return f"{node.name} redirects to another address. Give that one, if it is the DICOMweb root."
    if isinstance(error, requests.JSONDecodeError):
        return _not_dicomweb(node)
    if error.response is not None:
        return f"{node.name} answered {_http(error.response)}."
    cause: BaseException = error
    while deeper := cause.__cause__ or cause.__context__:
        cause = deeper
    fault = cause if isinstance(cause, OSError) and cause is not error else type(error).__name__
    return f"No answer from {node.name}: {fault}."


def _http(response: requests.Response) -> str:
    phrases = {status.value: f" ({status.phrase})" for status in HTTPStatus}
    return f"HTTP {response.status_code}{phrases.get(response.status_code, '')}"


def _not_dicomweb(node: Node) -> str:
    return f"{node.name} answers, but not as DICOMweb does. Its address should end just before /studies."


class Client(DICOMwebClient):
    def __init__(self, node: Node, session: requests.Session) -> None:
        super().__init__(node.address, session, timeout=node.timeout_seconds, permissive_uid=True)
        self.set_http_retry_params(retry=False)
        keep_port_in_host_header(self)
        self.got_only_part = False
        """Whether the last answer said that there is more. dicomweb-client does not tell."""
        session.hooks["response"].append(self._on_response)

    def _on_response(self, response: requests.Response, **_: Any) -> None:
        warning = response.headers.get("Warning", "").lower()
        partial = response.status_code == HTTPStatus.PARTIAL_CONTENT
        self.got_only_part = partial or "additional results" in warning


@contextmanager
def client(node: Node) -> Iterator[Client]:
    with _session(node) as session:
        yield Client(node, session)


@contextmanager
def _parsing_answer(node: Node) -> Iterator[None]:
    """Turn a failed request, or an answer that the libraries cannot parse, into a `NodeError`."""
    try:
        with _explained(node):
            yield
    except (NodeError, MemoryError):
        raise
    except Exception as error:  # they raise many kinds
        raise NodeError(_not_dicomweb(node)) from error


def matches(node: Node, search: Callable[..., list[Any]], **parameters: Any) -> list[Dataset]:
    """Call one of a client's searches, or raise `NodeError`."""
    with _parsing_answer(node):
        return [Dataset.from_json(each) for each in search(**parameters)]


def series_objects(node: Node, study_uid: str, series_uid: str) -> Iterator[Dataset]:
    """Fetch a series' objects as they are stored, or raise `NodeError`."""
    with client(node) as service, _parsing_answer(node):
        for instance in service.iter_series(study_uid, series_uid, (("application/dicom", "*"),)):
            if _lacks_its_end(instance):
                raise NodeError(f"{node.name} broke off within an object.")
            yield instance
        if service.got_only_part:
            raise NodeError(f"{node.name} answered that it gives only a part (HTTP 206).")


def _lacks_its_end(instance: Dataset) -> bool:
    """pydicom reads an object that is cut short without an error, and saves it as if it were whole."""
    last = instance.get_item(max(instance.keys(), default=0))
    if isinstance(last, RawDataElement) and len(last.value or b"") < last.length < _UNDEFINED_LENGTH:
        return True
    return last is None or ("BitsAllocated" in instance and last.tag < _FIRST_OF_THE_PIXELS)


def echo(node: Node) -> None:
    """Check that the node answers. DICOMweb has no echo, so this searches for a study that cannot exist."""
    with client(node) as service:
        matches(node, service.search_for_studies, limit=1, search_filters={"StudyInstanceUID": "2.25.0"})


def store(node: Node, objects: Sequence[Outgoing]) -> Generator[Outcome, None, None]:
    """Send the objects by STOW-RS, each in a request of its own, and yield an outcome for each.

    dicomweb-client is no use here: it takes a page that it cannot parse for success.
    """
    with _session(node) as session:
        for outgoing in objects:
            boundary = secrets.token_hex(16)
            try:
                content = outgoing.path.read_bytes()
            except OSError as error:
                yield Outcome(StoreStatus.REFUSED, f"The file cannot be read: {error.strerror}.")
                continue
            opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n"
            kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
            response = session.post(
                f"{node.address}/studies",
                # From a stream, the timeout is for each block and not for the whole.
                data=io.BytesIO(b"".join([opening.encode(), content, f"\r\n--{boundary}--\r\n".encode()])),
                headers={"Content-Type": kind, "Accept": _JSON},
                timeout=node.timeout_seconds,
            )
            yield _outcome(node, outgoing, response)


def _outcome(node: Node, outgoing: Outgoing, response: requests.Response) -> Outcome:
    code, receipt = response.status_code, _receipt(response)
    if receipt is not None:
        failures = [*(receipt.get("FailedSOPSequence") or ()), *(receipt.get("OtherFailuresSequence") or ())]
        for failure in failures:
            status = failure.get("FailureReason")
            if not isinstance(status, int) or status not in _HELD_ALREADY:
                return judge_failure(
                    node, outgoing, status if isinstance(status, int) else _PROCESSING_FAILURE
                )
        if failures:
            return Outcome(StoreStatus.STORED)
        if code in (HTTPStatus.OK, HTTPStatus.ACCEPTED):
            stored = receipt.get("ReferencedSOPSequence") or ()
            listed = any(
                text(each, "ReferencedSOPInstanceUID") in ("", outgoing.instance_uid) for each in stored
            )
            # With no receipt to say otherwise, 200 means that all was stored. 202 means only some.
            if listed or (code == HTTPStatus.OK and not receipt):
                return Outcome(StoreStatus.STORED)
            reason = f"{node.name} answered {_http(response)}, but does not list the object as stored."
            return Outcome(StoreStatus.LATER, reason)
    reason = f"{node.name} answered {_http(response)} for {class_name(outgoing.class_uid)}."
    if code in _ABOUT_THE_OBJECT:
        return Outcome(StoreStatus.REFUSED, reason)
    if code == HTTPStatus.INTERNAL_SERVER_ERROR:
        return Outcome(StoreStatus.LATER, reason)
    response.raise_for_status()
    raise NodeError(_not_dicomweb(node))


def _receipt(response: requests.Response) -> Dataset | None:
    """Parse the answer to a STOW-RS. Gives None for anything else, such as a login page."""
    try:
        if response.content.lstrip().startswith(b"<"):  # some answer in XML, whatever is asked for
            root = ElementTree.fromstring(response.content.lstrip())
            return Dataset.from_json(_as_json(root)) if root.tag.endswith("NativeDicomModel") else None
        parsed = response.json() if response.content else {}
        return Dataset.from_json(parsed[0] if isinstance(parsed, list) else parsed)
    except (AttributeError, LookupError, TypeError, ValueError, ElementTree.ParseError):
        return None


def _as_json(dataset: ElementTree.Element) -> dict[str, Any]:
    """A data set of PS3.19's XML model, in the JSON model."""
    return {
        element.attrib["tag"]: {
            "vr": element.attrib["vr"],
            "Value": [_as_json(each) if each.tag.endswith("Item") else each.text for each in element],
        }
        for element in dataset
    }
