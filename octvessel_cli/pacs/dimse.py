"""Calling a node over the DICOM protocol: C-ECHO and C-STORE."""

import logging
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydicom import uid
from pydicom.errors import InvalidDicomError
from pynetdicom import build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from octvessel_cli.pacs import wire
from octvessel_cli.pacs.nodes import Node, NodeError
from octvessel_cli.pacs.objects import DOES_NOT_MATCH, Outcome, Outgoing, Verdict, class_name

_MOST_CONTEXTS = 128
_MOST_SILENCES = 2
_SLOWEST_BYTES_PER_SECOND = 250_000
PLAIN_SYNTAXES: list[Any] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_DUPLICATE, _CLASS_NOT_SUPPORTED, _SYNTAX_NOT_SUPPORTED = 0x0111, 0x0122, 0xC122


@contextmanager
def associated(
    node: Node, title: str, contexts: list[PresentationContext], **options: Any
) -> Iterator[Association]:
    """Raises `NodeError`. Where the node accepts none of `contexts`, the association is not established."""
    called, host, port = node.peer
    entity = wire.application_entity(title, node.timeout_seconds)
    opened = threading.Event()

    def on_open(event: evt.Event) -> None:
        wire.tune(event.assoc, node.timeout_seconds)
        opened.set()

    handlers = [(evt.EVT_CONN_OPEN, on_open), *options.pop("evt_handlers", ())]
    try:
        with _connection_faults(entity) as faults:
            tls = (node.tls.for_client(), host) if node.tls else None
            association = entity.associate(
                *(host, port, contexts, called, entity.maximum_pdu_size),
                tls_args=tls,
                evt_handlers=handlers,
                **options,
            )
    except (OSError, ValueError) as error:  # an unknown host; a certificate that has gone
        raise NodeError(f"No connection to {node.name}: {error}.") from error
    answer: Any = association.acceptor.primitive
    if not opened.is_set():
        raise NodeError(f"No connection to {node.name}: {faults[0] if faults else 'it timed out'}.")
    if association.is_rejected:
        raise NodeError(f"{node.name} rejected {title}: {answer.reason_str}.")
    if not association.is_established and not association.rejected_contexts:
        raise NodeError(
            f"{node.name} took the connection, but no association. It may be stuck, expect "
            f"{'another certificate' if node.tls else 'TLS'}, or not know {title} at this address."
        )
    wire.keep_answers_for_the_caller(association)
    association.network_timeout = None  # it would count the time that we spend on sending
    try:
        yield association
        association.release()
    finally:
        wire.hang_up(association)


@contextmanager
def _connection_faults(entity: object) -> Iterator[list[str]]:
    """pynetdicom tells only its log why it could not connect, from the association's own thread."""
    faults: list[str] = []

    def overhear(record: logging.LogRecord) -> bool:
        association = getattr(threading.current_thread(), "assoc", None)
        _, found, fault = record.getMessage().partition("TCP Initialisation Error: ")
        if found and association and association.ae is entity:
            faults.append(fault)
        return True

    log = logging.getLogger("pynetdicom.transport")
    log.addFilter(overhear)
    try:
        yield faults
    finally:
        log.removeFilter(overhear)


def echo(node: Node, title: str) -> None:
    with associated(node, title, [build_context(Verification, PLAIN_SYNTAXES)]) as association:
        if not association.is_established:
            raise NodeError(f"{node.name} answers, but does not offer C-ECHO.")
        if association.send_c_echo().get("Status") != 0:
            raise NodeError(f"{node.name} took the association, but did not confirm the C-ECHO.")


def store(node: Node, title: str, objects: Sequence[Outgoing]) -> Generator[Outcome, None, None]:
    """One outcome for each object, in order. `NodeError` ends them where the node is out of reach."""
    done = silences = 0
    while done < len(objects):
        batch = objects[done : done + _MOST_CONTEXTS]
        needs = dict.fromkeys(map(_need, batch))
        with associated(
            node, title, [build_context(name, list(syntaxes)) for name, syntaxes in needs]
        ) as link:
            # They are numbered as they were proposed: 1, 3, 5 and so on.
            accepted = {list(needs)[(each.context_id or 1) // 2] for each in link.accepted_contexts}
            for outgoing in batch:
                done += 1
                if _need(outgoing) not in accepted:
                    yield Outcome(Verdict.REFUSED, f"{node.name} does not accept {_offer(outgoing)}.")
                elif outcome := _store_one(link, node, outgoing):
                    silences = 0
                    yield outcome
                else:  # the object may be to blame, so the rest get an association of their own
                    silences += 1
                    yield Outcome(Verdict.LATER, f"{node.name} broke off, or did not answer in time.")
                    break
        if silences >= _MOST_SILENCES and done < len(objects):
            raise NodeError(f"{node.name} broke off, or did not answer in time.")


def _need(outgoing: Outgoing) -> tuple[str, tuple[str, ...]]:
    return outgoing.class_uid, tuple(PLAIN_SYNTAXES) if outgoing.syntax in PLAIN_SYNTAXES else (
        outgoing.syntax,
    )


def _offer(outgoing: Outgoing) -> str:
    syntax = "" if outgoing.syntax in PLAIN_SYNTAXES else f" as {uid.UID(outgoing.syntax).name}"
    return class_name(outgoing.class_uid) + syntax


def _store_one(association: Association, node: Node, outgoing: Outgoing) -> Outcome | None:
    """None if the association is lost."""
    try:
        # The wait for the answer starts before the first byte is sent.
        sending_seconds = outgoing.path.stat().st_size / _SLOWEST_BYTES_PER_SECOND
        association.dimse_timeout = node.timeout_seconds + sending_seconds
        status = association.send_c_store(outgoing.path).get("Status")
    except RuntimeError:
        return None
    except (OSError, AttributeError, InvalidDicomError, ValueError) as error:
        return Outcome(Verdict.REFUSED, f"The file cannot be read or encoded ({type(error).__name__}).")
    return None if status is None else judge(node, outgoing, status)


def judge(node: Node, outgoing: Outgoing, status: int) -> Outcome:
    """Only a refusal of the class is final. A PACS gives most other failures for passing troubles too."""
    if status == _DUPLICATE or code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        return Outcome(Verdict.STORED)
    final = status in (_CLASS_NOT_SUPPORTED, _SYNTAX_NOT_SUPPORTED) or status & 0xFF00 == DOES_NOT_MATCH
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "an unknown status"))[1]
    reason = f"{node.name} answered 0x{status:04X} ({meaning}) for {class_name(outgoing.class_uid)}."
    return Outcome(Verdict.REFUSED if final else Verdict.LATER, reason)
