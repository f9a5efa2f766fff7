"""Worker processes that can be killed one at a time.

Each is a newly spawned interpreter, never a fork. `multiprocessing` would not do: its pools break as a whole
when one worker dies, it cannot set a child's thread limits, and a Dask worker may not use it.
"""

import os
import pickle
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from octvessel_cli.archive.task import Outcome
from octvessel_cli.heap import KEEP_FREED_MEMORY

Submit = Callable[[Callable[[], Outcome]], Future[Outcome]]

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
_TRIES = 2
"""A worker may die for a reason that has nothing to do with its scan."""
_MOST_ON_A_CARD = 4
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Workers:
    """Gives each thread that calls it a process, which is kept for the next call."""

    def __init__(self, threads: int, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._environment = KEEP_FREED_MEMORY | os.environ | dict.fromkeys(_THREAD_LIMITS, str(threads))
        self._environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self._lock = threading.Lock()
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._closed = False

    def call(self, job: bytes) -> Outcome:
        """Run a pickled callable. A crash or a hang is an outcome too."""
        code = None
        for _ in range(_TRIES):
            if (process := self._process()) is None:
                break
            late = threading.Event()
            timer = threading.Timer(self.timeout_s, _expire, (process, late))
            timer.daemon = True
            timer.start()
            try:
                return _ask(process, job)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                code = _end(process)
            finally:
                timer.cancel()
            if late.is_set():
                return Outcome(
                    reason=f"It took over {self.timeout_s:g} s, and was stopped. --timeout allows more."
                )
        return Outcome(reason=f"Its worker crashed (code {code}). If memory is short, give fewer --workers.")

    def close(self) -> None:
        """Kill them all, busy or not. What they were writing is only in the work folder."""
        with self._lock:
            self._closed = True
        for process in self._processes.values():
            _end(process)

    def _process(self) -> "subprocess.Popen[bytes] | None":
        with self._lock:
            if self._closed:
                return None
            process = self._processes.get(threading.get_ident())
            if process is None or process.poll() is not None:
                process = self._processes[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-m", "octvessel_cli.archive.child"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                    start_new_session=True,  # Ctrl-C is for the parent alone
                )
            return process


def _ask(process: "subprocess.Popen[bytes]", job: bytes) -> Outcome:
    assert process.stdin
    assert process.stdout
    pickle.dump(job, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)


def _expire(process: "subprocess.Popen[bytes]", late: threading.Event) -> None:
    late.set()
    process.kill()


def _end(process: "subprocess.Popen[bytes]") -> int:
    process.kill()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    return process.wait()


def share_out(asked: int | None, tasks: int, bytes_each: int, device: str) -> tuple[int, int]:
    """How many workers this machine should run, and how many threads each."""
    import joblib
    import psutil

    cores = joblib.cpu_count()  # within any affinity and container quota
    memory = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    most = min(cores, memory // bytes_each)
    if device == "cuda" or (device == "auto" and shutil.which("nvidia-smi")):
        most = min(most, _MOST_ON_A_CARD)  # each holds a CUDA context
    workers = max(min(asked or most, tasks), 1)
    return workers, max(cores // workers, 1)


@contextmanager
def local_pool(count: int, threads: int, timeout_s: float) -> Iterator[Submit]:
    workers, executor = Workers(threads, timeout_s), ThreadPoolExecutor(count)
    try:
        yield lambda job: executor.submit(lambda: workers.call(pickle.dumps(job)))
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        workers.close()
        executor.shutdown()
