"""The process that holds the model. Whatever happens to it, the listener lives."""

import contextlib
import errno
import multiprocessing
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from octvessel_cli.errors import OctvesselError
from octvessel_cli.pacs.nodes import Kind
from octvessel_cli.pacs.settings import Analysing
from octvessel_cli.pacs.tasks import Answer, Blame, Failure, Task

Loader = Callable[[Analysing], Callable[..., Any]]
"""Gives the analyser. It is called in the worker, so it must be importable."""

_LOAD_SECONDS = 600
_DISK_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}


class StoppingError(Exception):
    """The listener is stopping, and waits no longer."""


class Worker:
    def __init__(
        self, settings: Analysing, kinds: frozenset[Kind], stopping: threading.Event, loader: Loader | None
    ) -> None:
        self._arguments = (settings, kinds, loader)
        self._timeout_seconds, self._stopping = settings.timeout_seconds, stopping
        self._process: Any = None

    @property
    def is_ready(self) -> bool:
        return self._process is not None and self._process.is_alive()

    def start(self) -> None:
        """Wait until the model is loaded, or raise `OctvesselError`."""
        self.stop()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_serve, args=(theirs, *self._arguments), name="worker")
            process.start()
        self._process = process
        if fault := self._answer(_LOAD_SECONDS):
            self.stop()
            raise fault if isinstance(fault, OctvesselError) else OctvesselError(fault.reason)

    def do(self, task: Task) -> Answer:
        with contextlib.suppress(OSError):  # it has just died, as the wait will find
            self._pipe.send(task)
        answer = self._answer(self._timeout_seconds)
        if isinstance(answer, Failure) and answer.blame is Blame.ATTEMPT:
            self.stop()  # its memory, or the card's, may be in any state
        return answer

    def stop(self) -> None:
        """It writes nothing that is in use yet, so it can be killed at any moment."""
        if process := self._process:
            self._process = None
            process.kill()
            process.join(5)
            self._pipe.close()

    def _answer(self, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while not self._pipe.poll(0.1):
            if self._stopping.is_set():
                raise StoppingError
            if time.monotonic() > deadline:
                return Failure(Blame.ATTEMPT, f"The worker did not finish within {seconds:g} seconds.")
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            if self._stopping.wait(0.1):  # the signal reached it first
                raise StoppingError from None
            self._process.join(1)
            code = self._process.exitcode or 0
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            hint = ", as when memory runs out" if code == -signal.SIGKILL else ""
            return Failure(Blame.ATTEMPT, f"The worker crashed with {how}{hint}.")


def _serve(pipe: Connection, settings: Analysing, kinds: frozenset[Kind], loader: Loader | None) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # the listener decides when we end
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_listener, daemon=True).start()
    # Their warnings quote a file's values, which may identify the patient.
    warnings.filterwarnings("ignore", module=r"pydicom|highdicom")

    from octvessel_cli.pacs import work

    try:
        analyser = (loader or work.load_analyser)(settings)
    except OctvesselError as error:
        pipe.send(error)
        return
    with contextlib.suppress(EOFError, ConnectionError):
        pipe.send(None)
        while task := pipe.recv():
            try:
                answer: Answer = work.perform(task, analyser, settings, kinds)
            except Exception as error:
                answer = _failure(error)
            pipe.send(answer)


def _end_with_the_listener() -> None:
    listener: Any = multiprocessing.parent_process()
    wait([listener.sentinel])
    os._exit(1)


def _failure(error: Exception) -> Failure:
    if isinstance(error, OctvesselError):
        return Failure(Blame.INPUT, str(error))
    if isinstance(error, OSError):
        blame = Blame.DISK if error.errno in _DISK_FAULTS else Blame.ATTEMPT
        return Failure(blame, f"A file cannot be read or written: {error.strerror or type(error).__name__}.")
    # The message may quote a patient's name, so only the place is told.
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}, line {place.lineno}"
    return Failure(Blame.ATTEMPT, f"The worker failed with {type(error).__name__} in {where}.")
