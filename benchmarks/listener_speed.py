"""How fast the listener delivers and receives, on simulated cubes. Run it on a quiet machine.

    python -m benchmarks.listener_speed [--scans 5] [--shape 200x1024x200]

Turnaround runs from the end of the quiet period until Orthanc holds the last object, with a warm worker.
Receiving is the wall time of DCMTK's storescu, sending in turn to storescp and to the listener while its
worker analyses. The listener syncs each object to disk, and storescp does not.
"""

import argparse
import json
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from benchmarks import listener_site as site
from octvessel_cli.pacs.spool import Spool
from tests.pacs.peers import free_port, wait_until
from tests.pacs.programs import Orthanc, storescu, system_program

QUIET_SECONDS = 1


def timed_send(port: int, file: Path) -> float:
    started = time.perf_counter()
    storescu(port, "OCTVESSEL", file).check_returncode()
    return time.perf_counter() - started


def turnaround(spool: Spool, port: int, file: Path, job: int) -> tuple[float, float, float]:
    """Seconds in all, by the spool's own times; of them, in `analyse` and in writing."""
    timed_send(port, file)
    ((due_at,),) = spool.rows("SELECT due_at FROM steps WHERE study = ? AND kind = 'survey'", job)
    states = "SELECT DISTINCT state FROM deliveries WHERE study = ?"
    wait_until(lambda: [state for (state,) in spool.rows(states, job)] == ["done"], 900)
    ((stored_at,),) = spool.rows("SELECT changed_at FROM studies WHERE id = ?", job)
    ((result,),) = spool.rows("SELECT result FROM steps WHERE study = ? AND kind = 'scan'", job)
    document = json.loads((spool.folder / result / "result.json").read_bytes())
    assert document["quality"]["status"] != "fail", "a failure has too little to write and send"
    seconds = document["seconds"]
    return stored_at - due_at, sum(seconds.values()) - seconds["write"], seconds["write"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scans", type=int, default=5, help="for each median")
    site.add_shape_option(parser, "200x1024x200")
    options = parser.parse_args()
    site.enter_namespace("benchmarks.listener_speed")

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, dataset = Path(scratch), site.simulated_cube(options.shape)
        files = [folder / f"scan{number}.dcm" for number in range(2 * options.scans + 2)]
        for file in files:
            site.save_as_new_study(dataset, file)
        megabytes, port, other_port = files[0].stat().st_size / 1e6, free_port(), free_port()
        orthanc = stack.enter_context(Orthanc(folder / "orthanc"))
        (folder / "storescp").mkdir()
        for process in (
            subprocess.Popen(
                [system_program("storescp"), "+xa", "-od", folder / "storescp", str(other_port)]
            ),
            site.start_listener(folder, port, orthanc.address, quiet_seconds=QUIET_SECONDS),
        ):
            stack.enter_context(process)
            stack.callback(process.terminate)
        wait_until(lambda: "worker is ready" in (folder / "listener.log").read_text())
        spool = stack.enter_context(closing(Spool(folder / "spool")))

        rounds = [turnaround(spool, port, files.pop(), job + 1) for job in range(options.scans + 1)][1:]
        timed_send(port, files.pop())
        pairs = []
        for file in files:
            wait_until(lambda: spool.rows("SELECT 1 FROM steps WHERE kind = 'scan' AND state = 'running'"))
            pairs.append((timed_send(other_port, file), timed_send(port, file)))

    whole, analysis, writing = map(median, zip(*rounds, strict=True))
    theirs, ours = map(median, zip(*pairs, strict=True))
    shape = " × ".join(map(str, options.shape))
    print(f"simulated cubes of {shape}, {megabytes:.0f} MB; medians of {options.scans}")
    print(f"turnaround {whole:.2f} s, of which analysis {analysis:.2f} s and writing {writing:.2f} s")
    print(
        f"  {whole / analysis:.2f} × the analysis, {whole / (analysis + writing):.2f} × analysis and writing"
    )
    print(f"receiving {ours:.3f} s, storescp {theirs:.3f} s: {ours / theirs:.2f} ×")


if __name__ == "__main__":
    main()
