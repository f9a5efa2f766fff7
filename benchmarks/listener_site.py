"""What the listener's benchmarks share: a private network, simulated scans, and the real command."""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
from pydicom import Dataset
from pydicom.uid import generate_uid

from octvessel_cli.lab.simulation.cubes import Acquisition, simulate
from tests.builders import save_source
from tests.pacs import programs
from tests.pacs.peers import cube

_MARK = "OCTVESSEL_BENCHMARK_NAMESPACE"


def enter_namespace(module: str) -> None:
    """Start again with a loopback-only network and mounts of our own."""
    if not os.environ.get(_MARK):
        if reason := programs.why_unavailable():
            sys.exit(f"Cannot run: {reason}.")
        command = [*programs.IN_A_NAMESPACE, sys.executable, "-m", module, *sys.argv[1:]]
        # Without TCP_NODELAY, DCMTK waits 40 ms at each message.
        os.execvpe(command[0], command, os.environ | {_MARK: "1", "TCP_NODELAY": "1"})


def add_shape_option(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--shape",
        type=lambda text: tuple(map(int, text.split("x"))),
        default=default,
        help="B-scans x depth x A-scans (default: %(default)s)",
    )


def simulated_cube(shape: tuple[int, int, int], seed: int = 1) -> Dataset:
    """A Cirrus disc cube's field, or less of it where the pixels would be over 45 µm."""
    size_um = (min(6000, 45 * shape[0]), 2000, min(6000, 45 * shape[2]))
    scan = simulate(seed, severity=0.2, acquisition=Acquisition(shape=shape, size_um=size_um)).scan
    return cube(scan=replace(scan, source=None))


def save_as_new_study(dataset: Dataset, path: Path) -> str:
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.SOPInstanceUID = (
        generate_uid() for _ in range(3)
    )
    dataset.PatientID = path.stem
    save_source(dataset, path)
    return dataset.StudyInstanceUID


def start_listener(folder: Path, port: int, pacs: str, **settings: float) -> subprocess.Popen:
    """Its spool is `folder`/spool, and its log `folder`/listener.log."""
    keys = {"port": port, "spool": "spool", "send_to": pacs, **settings}
    config = folder / "listener.toml"
    config.write_text("[listen]\n" + "".join(f"{key} = {value!r}\n" for key, value in keys.items()))
    with (folder / "listener.log").open("a") as log:
        return subprocess.Popen(
            [sys.executable, "-m", "octvessel_cli", "listen", "--config", config], stderr=log
        )


def memory_mb(listener: subprocess.Popen) -> tuple[float, float]:
    """Resident in the listener, and in its worker."""
    process = psutil.Process(listener.pid)
    return process.memory_info().rss / 1e6, max(child.memory_info().rss for child in process.children()) / 1e6
