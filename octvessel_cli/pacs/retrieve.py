"""Fetching series into a folder, by C-GET, C-MOVE or WADO-RS."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, code_to_category

from octvessel_cli.dicom.common import item
from octvessel_cli.pacs import dimse, receiver, web
from octvessel_cli.pacs.incoming import stream_to_disk
from octvessel_cli.pacs.nodes import Node, NodeError, Sender
from octvessel_cli.pacs.objects import CANNOT_UNDERSTAND, KINDS, Arrival, BadObjectError, identify
from octvessel_cli.pacs.query import FoundSeries, values_in
from octvessel_cli.pacs.settings import Config
from octvessel_cli.readers.dicom_kinds import PHOTO_CLASSES
from octvessel_cli.result.staging import scratch_folder

_MOVE, _GET = "1.2.840.10008.5.1.4.1.2.2.2", "1.2.840.10008.5.1.4.1.2.2.3"  # Study Root
_USUAL_CLASSES = (
    uid.OphthalmicTomographyImageStorage,
    *PHOTO_CLASSES,
    uid.VLPhotographicImageStorage,
    *KINDS,
    uid.RawDataStorage,
)
"""Proposed even if the PACS does not say what a series holds. The last may lose their lossy syntaxes."""
_UNKNOWN_DESTINATION = 0xA801
_TIMEOUT_FACTOR = 10
"""A PACS may say nothing while it fetches and sends a cube, so a retrieval waits this many timeouts."""


@dataclass(frozen=True)
class Fetched:
    series: FoundSeries
    paths: tuple[Path, ...]
    fault: str = ""
    """Why not all of it came."""


class _Folder:
    """An inbox that files objects as ``STUDY/INSTANCE.dcm``, and takes only the study that was asked for."""

    def __init__(self, out: Path) -> None:
        self.incoming = out
        self.study_uid = ""
        self.paths: list[Path] = []

    def has_room(self, size: int) -> bool:
        return True

    def turned_away(self, size: int) -> None:
        """The PACS counts it as failed."""

    def keep(self, arrival: Arrival, sender: str) -> None:
        if arrival.study_uid != self.study_uid:
            raise BadObjectError(CANNOT_UNDERSTAND, "The object is of a study that was not asked for")
        target = self.incoming / arrival.study_uid / f"{arrival.instance_uid}.dcm"
        target.parent.mkdir(exist_ok=True)
        self.paths.append(arrival.path.replace(target))


_Fetch = Callable[[FoundSeries], str]
"""Fetches one series. Returns why not all of it came, or an empty string."""


def retrieve(
    node: Node, config: Config, wanted: Sequence[FoundSeries], out: Path, move_port: int | None = None
) -> Iterator[Fetched]:
    """Fetch each series into `out`, or raise `NodeError`. With `move_port`, the PACS calls us there."""
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = _Folder(out)
    if node.is_web:
        way = _by_wado(node, folder)
    else:
        way = _by_move(node, config, folder, move_port) if move_port else _by_get(node, config, folder)
    with way as fetch:
        for series in wanted:
            folder.study_uid, folder.paths = series.study_uid, []
            fault = fetch(series) or _shortfall(node, series, len(folder.paths))
            yield Fetched(series, tuple(folder.paths), fault)


def _shortfall(node: Node, series: FoundSeries, received: int) -> str:
    """A PACS may report success though it left objects out, by a limit or a fault of its own."""
    if not received:
        return f"{node.name} sent nothing to us."
    if received < (series.objects or 0):
        return f"{node.name} sent {received} of the {series.objects} objects that it lists."
    return ""


@contextmanager
def _by_wado(node: Node, folder: _Folder) -> Iterator[_Fetch]:
    def fetch(series: FoundSeries) -> str:
        fault = ""
        try:
            with scratch_folder(folder.incoming) as scratch:
                for instance in web.series_objects(node, series.study_uid, series.series_uid):
                    instance.save_as(path := scratch / "instance")
                    try:
                        folder.keep(identify(path), node.name)
                    except BadObjectError as error:
                        fault = f"{error}."
        except NodeError as error:
            fault = str(error)
        return fault

    yield fetch


@contextmanager
def _by_get(node: Node, config: Config, folder: _Folder) -> Iterator[_Fetch]:
    """Fetch by C-GET, with an association for each series, since one has no room for every class."""

    def fetch(series: FoundSeries) -> str:
        told = values_in(node, config.ae_title, series, "SOPClassUID")
        with _getting(node, config, folder, list(dict.fromkeys([*sorted(told), *_USUAL_CLASSES]))) as get:
            return get(series)

    yield fetch


@contextmanager
def _getting(node: Node, config: Config, folder: _Folder, classes: list[str]) -> Iterator[_Fetch]:
    # A context for each compressed syntax, so that the PACS need not convert what it holds.
    syntaxes: list[Any] = [dimse.PLAIN_SYNTAXES, *receiver.READABLE_SYNTAXES[2:]]
    contexts = [build_context(name, syntax) for syntax in syntaxes for name in classes]
    del contexts[dimse.MOST_CONTEXTS - 1 :]
    handlers = [
        (evt.EVT_CONN_OPEN, stream_to_disk, [folder.incoming, folder.has_room]),
        (evt.EVT_C_STORE, lambda event: receiver.store(event, folder)[0]),
    ]
    roles = [build_role(name, scp_role=True) for name in classes]
    contexts.append(build_context(_GET, dimse.PLAIN_SYNTAXES))
    with dimse.associated(node, config.ae_title, contexts, ext_neg=roles, evt_handlers=handlers) as link:
        if not any(context.abstract_syntax == _GET for context in link.accepted_contexts):
            raise NodeError(f"{node.name} does not offer C-GET. Use C-MOVE, with --move-port.")
        yield partial(_retrieve_series, node, link, lambda request: link.send_c_get(request, _GET))


@contextmanager
def _by_move(node: Node, config: Config, folder: _Folder, port: int) -> Iterator[_Fetch]:
    title = config.ae_title
    with dimse.associated(node, title, [build_context(_MOVE, dimse.PLAIN_SYNTAXES)]) as link:
        if not link.is_established:
            raise NodeError(f"{node.name} does not offer C-MOVE in the Study Root model.")
        # We listen only where this node reaches us, and only to it and to the allowed senders.
        allow = (Sender.model_validate(f"*@{link.acceptor.address}"), *config.listen.allow)
        changes = {"bind": link.requestor.address, "port": port, "allow": allow}
        server = receiver.Receiver(title, config.listen.model_copy(update=changes), folder)
        server.start()
        try:
            yield partial(_retrieve_series, node, link, lambda ask: link.send_c_move(ask, title, _MOVE))
        finally:
            server.stop(grace_seconds=1)


def _retrieve_series(
    node: Node, link: Association, send: Callable[[Dataset], Any], series: FoundSeries
) -> str:
    if not link.is_established:
        raise NodeError(f"{node.name} broke off.")
    link.dimse_timeout = _TIMEOUT_FACTOR * node.timeout_seconds
    uids = {"StudyInstanceUID": series.study_uid, "SeriesInstanceUID": series.series_uid}
    *_, (last, _) = send(item(QueryRetrieveLevel="SERIES", **uids))
    if "Status" not in last:
        return f"{node.name} broke off, or did not answer in time."
    failed = last.get("NumberOfFailedSuboperations")
    if code_to_category(last.Status) == STATUS_SUCCESS and not failed:
        return ""
    if last.Status == _UNKNOWN_DESTINATION:
        return f"{node.name} does not know our AE title. Have it entered there, with this address and port."
    return f"{node.name} answered 0x{last.Status:04X}" + (f", with {failed} not sent." if failed else ".")
