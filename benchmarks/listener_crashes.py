"""Whether the listener loses or doubles a scan while it is killed, its PACS is down and its disk is full.

    python -m benchmarks.listener_crashes [--scans 200] [--kills 30] [--shape 48x160x56]

It runs the real command and models, with Orthanc as the PACS and four storescu as senders, which try again
until they are told of success. To save time the cubes are small and simulated: one eye, filed as a new study
each time. The troubles fall in the first two thirds, so that the last listener lives long enough for its
memory to be judged. The exit code is 1 if a scan is lost, incomplete or doubled.
"""

import argparse
import contextlib
import queue
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import listener_site as site
from tests.pacs.peers import RESULTS_OF_A_SCAN, free_port, wait_until
from tests.pacs.programs import Orthanc, storescu

SENDERS = 4
LEAD = 8
"""How far the senders run ahead of the analysis. So they are at work throughout."""
TROUBLED_SHARE = 2 / 3
OUTAGE_SECONDS, FULL_SECONDS = 20, 6


class Trial:
    def __init__(self, folder: Path, files: list[Path], seed: int) -> None:
        self.folder, self.port, self.chance = folder, free_port(), random.Random(seed)
        self.orthanc = Orthanc(folder / "orthanc")
        self.unsent: queue.SimpleQueue[Path] = queue.SimpleQueue()
        for file in files:
            self.unsent.put(file)
        self.acknowledged: list[Path] = []
        self.lead = LEAD
        self.cut_off = 0
        self.memory: dict[int, tuple[float, float]] = {}

    @property
    def log(self) -> str:
        return (self.folder / "listener.log").read_text()

    @property
    def analysed(self) -> int:
        """By the newest job to be done, since a kill may come between a step and its line in the log."""
        return max(map(int, re.findall(r"Job (\d+): scan done", self.log)), default=0)

    def start(self) -> None:
        settings = {"quiet_seconds": 0.2, "keep_days": 2 / 86400}
        self.listener = site.start_listener(self.folder, self.port, self.orthanc.address, **settings)

    def send_all(self, title: str) -> None:
        with contextlib.suppress(queue.Empty):
            while file := self.unsent.get_nowait():
                wait_until(lambda: len(self.acknowledged) < self.analysed + self.lead, 3600)
                while (sent := storescu(self.port, "OCTVESSEL", "-v", "-aet", title, file)).returncode:
                    self.cut_off += (
                        "Association Accepted" in sent.stderr and "OutOfResources" not in sent.stderr
                    )
                    time.sleep(0.5)
                self.acknowledged.append(file)

    def kill(self) -> None:
        """At any moment; or just as a scan comes in, which would otherwise be rare."""
        if self.chance.random() < 0.5:
            time.sleep(self.chance.uniform(0, 1.5))
        else:
            self.lead += 1
            deadline = time.monotonic() + 1
            while time.monotonic() < deadline and not any(self.folder.glob("spool/incoming/.*")):
                time.sleep(0.001)
            time.sleep(self.chance.uniform(0, 0.01))
            self.lead -= 1
        self.listener.kill()
        self.listener.wait()
        self.start()

    def stop_pacs(self) -> None:
        self.orthanc.__exit__()
        self.outage = threading.Timer(OUTAGE_SECONDS, self.orthanc.__enter__)
        self.outage.start()

    def fill_spool(self) -> None:
        filler = self.folder / "spool" / "filler"
        with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        self.lead += SENDERS
        time.sleep(FULL_SECONDS)
        self.lead -= SENDERS
        filler.unlink()

    def run(self, scans: int, kills: int) -> None:
        troubled = int(scans * TROUBLED_SHARE)
        # Some moments are drawn twice, and the second kill then hits a listener that is starting.
        moments = self.chance.choices(self.chance.choices(range(1, troubled), k=kills), k=kills)
        events: list[tuple[int, Callable[[], None]]] = [
            (troubled // 4, self.fill_spool),
            (troubled // 2, self.stop_pacs),
            *((moment, self.kill) for moment in moments),
        ]
        for number in range(SENDERS):
            threading.Thread(target=self.send_all, args=(f"SENDER{number}",), daemon=True).start()
        for moment, event in sorted(events, key=lambda entry: entry[0]):
            wait_until(lambda moment=moment: self.analysed >= moment, 600)
            event()
        for moment in range(troubled + 3, scans + 1):
            wait_until(lambda moment=moment: self.analysed >= moment, 600)
            self.memory[moment] = site.memory_mb(self.listener)
        self.outage.join()
        # Only delivered studies leave the spool. If one stays, the count below says what became of it.
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not any((self.folder / "spool" / "studies").iterdir()), 90)


def verdict(series: list[tuple[str, str, int]]) -> str:
    descriptions = [description for _, description, _ in series]
    if not series:
        return "lost"
    if len(set(descriptions)) < len(descriptions):
        return "two sets"
    if descriptions == ["RESEARCH analysis failed OD"]:
        return "one set (quality fail)"
    return "one set" if sum(count for *_, count in series) == RESULTS_OF_A_SCAN else "incomplete"


def report_memory(memory: dict[int, tuple[float, float]]) -> None:
    scans, sizes = list(memory), np.array(list(memory.values()))
    for name, series in zip(("listener", "worker"), sizes.T, strict=True):
        thirds = " / ".join(f"{np.median(part):.0f}" for part in np.array_split(series, 3))
        slope = np.polyfit(scans, series, 1)[0]
        print(f"{name} over the last {len(scans)} scans, by thirds: {thirds} MB ({slope:+.2f} MB a scan)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scans", type=int, default=200, help="at least 15")
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--spool-mb", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    site.add_shape_option(parser, "48x160x56")
    options = parser.parse_args()
    site.enter_namespace("benchmarks.listener_crashes")

    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        folder, dataset = Path(scratch), site.simulated_cube(options.shape)
        files = [folder / f"scan{number}.dcm" for number in range(options.scans)]
        studies = {file: site.save_as_new_study(dataset, file) for file in files}
        (spool := folder / "spool").mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={options.spool_mb}m", "tmpfs", spool], check=True
        )
        stack.callback(subprocess.run, ["umount", "--lazy", spool])
        trial, started = Trial(folder, files, options.seed), time.monotonic()
        stack.enter_context(trial.orthanc)
        trial.start()
        try:
            trial.run(options.scans, options.kills)
        except BaseException:
            print(trial.log[-3000:], file=sys.stderr)
            raise
        finally:
            trial.listener.terminate()
            trial.listener.wait()
        found, log = trial.orthanc.series_by_study(), trial.log

    verdicts = Counter(verdict(found.get(studies[file], [])) for file in trial.acknowledged)
    shape = " × ".join(map(str, options.shape))
    print(
        f"{options.scans} simulated cubes of {shape}, {SENDERS} senders, {time.monotonic() - started:.0f} s"
    )
    print(f"kill -9: {options.kills}, which cut off {trial.cut_off} transfers")
    print(f"PACS down for {OUTAGE_SECONDS} s: {log.count('Next try in')} tries failed")
    print(f"spool full for {FULL_SECONDS} s: {log.count('with 0xA700')} objects refused")
    print(f"acknowledged: {len(trial.acknowledged)}; in the PACS: {dict(verdicts)}")
    print(f"tracebacks in the log: {log.count('Traceback')}")
    report_memory(trial.memory)
    sys.exit(any(not outcome.startswith("one set") for outcome in verdicts))


if __name__ == "__main__":
    main()
