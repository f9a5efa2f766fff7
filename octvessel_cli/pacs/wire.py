"""What pynetdicom leaves open: its sockets have no timeout, and a full disk ends the association."""

import contextlib
import os
import secrets
import socket
import weakref
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

from pydicom.filewriter import write_file_meta_info
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ, DIMSEMessage
from pynetdicom.dsutils import create_file_meta
from pynetdicom.pdu_primitives import P_DATA

from octvessel_cli.dicom.common import MAKER
from octvessel_cli.dicom.uids import IMPLEMENTATION_UID
from octvessel_cli.pacs.objects import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, BadObjectError
from octvessel_cli.version import __version__

MAX_OBJECT_BYTES = 2 * 1024**3 + 64 * 1024**2
"""The most voxels that are read, and a header."""
PARTIAL = ".partial"

_PDU_BYTES = 1024**2
_MAX_PDU_BYTES = 64 * 1024**2  # some senders ignore the size that we ask for
_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def application_entity(title: str, timeout_seconds: float) -> AE:
    entity = AE(title)
    entity.implementation_class_uid = IMPLEMENTATION_UID
    entity.implementation_version_name = f"{MAKER} {__version__}"[:16]
    entity.maximum_pdu_size = _PDU_BYTES
    entity.connection_timeout = min(timeout_seconds, 10)
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = timeout_seconds
    return entity


def tune(association: Association, timeout_seconds: float) -> None:
    """Bound every wait on a connection that has just opened, and read a PDU in one piece."""
    link: Any = association.dul.socket
    connection: socket.socket = link.socket
    connection.settimeout(timeout_seconds)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.recv = lambda count: _receive(connection, count)
    _sockets.add(connection)


def keep_answers_for_the_caller(association: Association) -> None:
    """Now and then, pynetdicom's polling thread takes the answer that a request waits for, and drops it."""
    provider: Any = association.dimse
    take = provider.get_msg
    provider.get_msg = lambda block=False: take(block) if block else (None, None)


def hang_up(association: Association | None = None) -> None:
    """Cut one connection, or all of this process. Whatever waits on it returns at once."""
    link = association and association.dul.socket
    for connection in [link and link.socket] if association else list(_sockets):
        with contextlib.suppress(OSError):
            if connection:
                socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath any TLS


def _receive(connection: socket.socket, count: int) -> bytearray:
    if count > _MAX_PDU_BYTES:
        raise ConnectionError("the PDU is too long")
    data, filled = bytearray(count), 0
    while filled < count and (more := connection.recv_into(memoryview(data)[filled:])):
        filled += more
    del data[filled:]
    return data


def stream_to_disk(association: Association, folder: Path, has_room: Callable[[int], bool]) -> None:
    """Make the data set of each C-STORE request on this association an `Incoming` in `folder`."""
    association.dimse = _Provider(association, folder, has_room)


def drop_unfinished(association: Association) -> None:
    if (message := association.dimse.message) and isinstance(message.data_set, Incoming):
        message.data_set.discard()


class _Provider(DIMSEServiceProvider):
    def __init__(self, association: Association, folder: Path, has_room: Callable[[int], bool]) -> None:
        super().__init__(association)
        self.folder, self.has_room = folder, has_room

    def receive_primitive(self, primitive: P_DATA) -> None:
        if self.message is None:
            self.message = DIMSEMessage()
            self.message.data_set = Incoming(self)
        super().receive_primitive(primitive)


class Incoming(BytesIO):
    """A data set on its way into a file. After a fault the rest is dropped, so that a status can be sent."""

    def __init__(self, provider: _Provider) -> None:
        super().__init__()
        self._provider = provider
        self._path = provider.folder / f".{secrets.token_hex(8)}{PARTIAL}"
        self._cleanup = contextlib.ExitStack()
        self._file: Any = None
        self._fault: BadObjectError | None = None
        self.size = 0
        self.discard = weakref.finalize(self, _discard, self._cleanup)

    def write(self, data: Any) -> int:
        if not isinstance(self._provider.message, C_STORE_RQ):
            return super().write(data) if self.tell() < _MAX_PDU_BYTES else 0
        self.size += len(data)
        if self.size > MAX_OBJECT_BYTES:
            self._fail(CANNOT_UNDERSTAND, "The object is over the limit of 2 GiB")
        try:
            if self._fault is None:
                self._append(data)
        except OSError:
            self._fail(OUT_OF_RESOURCES, "The disk is short of space, or cannot be written")
        except (AttributeError, KeyError, TypeError, ValueError):
            self._fail(CANNOT_UNDERSTAND, "The request is malformed")
        return len(data)

    def finish(self) -> Path:
        """The file, synced to disk; or `BadObjectError`, or `OSError`."""
        if self._fault:
            raise BadObjectError(self._fault.status, str(self._fault))
        if self._file is None:
            raise BadObjectError(CANNOT_UNDERSTAND, "The request has no data set")
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
        return self._path

    def _append(self, data: bytes) -> None:
        if not self._provider.has_room(len(data)):
            raise OSError("only the reserve is left")
        if self._file is None:
            message: Any = self._provider.message
            contexts = {each.context_id: each for each in self._provider.assoc.accepted_contexts}
            meta = create_file_meta(
                sop_class_uid=message.command_set.AffectedSOPClassUID,
                sop_instance_uid=message.command_set.AffectedSOPInstanceUID,
                transfer_syntax=contexts[message.context_id].transfer_syntax[0],
            )
            self._cleanup.callback(self._path.unlink, missing_ok=True)
            self._file = self._cleanup.enter_context(self._path.open("xb"))
            self._file.write(bytes(128) + b"DICM")
            write_file_meta_info(self._file, meta)
        self._file.write(data)

    def _fail(self, status: int, message: str) -> None:
        self._fault = BadObjectError(status, message)
        self.discard()


def _discard(cleanup: contextlib.ExitStack) -> None:
    with contextlib.suppress(OSError):  # closing flushes, and the disk may be full
        cleanup.close()
