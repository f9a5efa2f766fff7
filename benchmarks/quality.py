"""Simulated scans with planted faults: are bad results caught, and good ones left alone?"""

import argparse
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context

import numpy as np

import octvessel_cli
from benchmarks.measures import levelled
from octvessel_cli.lab.simulation.cubes import Acquisition, Simulated, simulate
from octvessel_cli.lab.simulation.render import Device
from octvessel_cli.measures.model import Status
from octvessel_cli.scan import Eye

FIRST_SEED = 6000  # none of these eyes was used to choose the limits
BAD_DICE = 0.6
FAULTS = {
    "weak signal": ("weak_signal", "no_retina"),
    "very weak signal": ("weak_signal", "no_retina"),
    "vignetting": ("weak_signal", "no_retina"),
    "blink": ("blink",),
    "saccades": ("saccade",),
    "out of the window": ("outside_window",),
    "off centre": ("disc_off_centre", "no_disc"),
    "wrong depth scale": ("implausible_thickness",),
    "upside down": ("upside_down", "no_retina"),
}
"""Each with the findings that name it."""


@dataclass(frozen=True)
class Outcome:
    fault: str | None
    dice: float
    status: Status
    codes: tuple[str, ...]


def planted(seed: int) -> tuple[str | None, Simulated]:
    """Two scans in five have no fault. Half of all are swollen, and half are from some other device."""
    rng = np.random.default_rng([seed, 6])
    fault = [*FAULTS, *[None] * 6][seed % 15]
    angle, sign = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
    changes = {
        "weak signal": {"signal_loss": rng.uniform(0.3, 0.55)},
        "very weak signal": {"signal_loss": rng.uniform(0.55, 0.85)},
        "vignetting": {"vignetting": rng.uniform(0.8, 2)},
        "blink": {"blink_bscans": int(rng.integers(3, 90))},
        "saccades": {"saccades": int(rng.integers(1, 5))},
        "out of the window": {"depth_offset_um": sign * rng.uniform(800, 1200)},
        "off centre": {
            "centre_um": tuple(rng.uniform(1200, 2800) * np.array([np.cos(angle), np.sin(angle)]))
        },
    }.get(fault, {})
    usual = Acquisition(
        shape=(200, 256, 200),
        centre_um=tuple(rng.normal(0, 150, 2)),
        signal_loss=rng.uniform(0, 0.1),
        device=Device.random(rng) if rng.random() < 0.5 else Device(),
    )
    severity, eye = max(rng.uniform(-1, 1), 0), Eye.LEFT if rng.random() < 0.5 else Eye.RIGHT
    acquisition = levelled(seed, replace(usual, **changes), severity, eye)
    truth = simulate(seed, severity=severity, acquisition=acquisition, eye=eye)
    scan = truth.scan
    if fault == "wrong depth scale":
        scan = replace(scan, spacing=replace(scan.spacing, depth_um=scan.spacing.depth_um * 2.5**sign))
    elif fault == "upside down":
        scan = replace(scan, voxels=scan.voxels[:, ::-1].copy())
    return fault, replace(truth, scan=scan)


def judge(seed: int) -> Outcome:
    fault, truth = planted(seed)
    analysis = octvessel_cli.analyse(truth.scan)
    mask, quality = analysis.vessels.mask, analysis.quality
    dice = 2 * (mask & truth.mask).sum() / (mask.sum() + truth.mask.sum())
    codes = tuple(finding.code for finding in quality.findings if finding.status is not Status.PASS)
    return Outcome(fault, float(dice), quality.status, codes)


def flagged(outcomes: list[Outcome]) -> str:
    count = sum(outcome.status is not Status.PASS for outcome in outcomes)
    return f"{count} of {len(outcomes)} ({count / max(len(outcomes), 1):.0%})"


def report(outcomes: list[Outcome]) -> None:
    good = [each for each in outcomes if each.fault is None and each.dice >= BAD_DICE]
    print("\n| Scans | `review` or `fail` | Target | Fault named | `fail` |\n|---|---|---|---|---|")
    rows = [
        (f"Dice under {BAD_DICE}", [each for each in outcomes if each.dice < BAD_DICE], "at least 95%"),
        (f"good: no fault, and Dice {BAD_DICE} or more", good, "at most 5%"),
        *((fault, [each for each in outcomes if each.fault == fault], "") for fault in FAULTS),
    ]
    for name, some, target in rows:
        named = sum(bool({*each.codes} & {*FAULTS[name]}) for each in some) if name in FAULTS else ""
        failed = sum(each.status is Status.FAIL for each in some)
        print(f"| {name} | {flagged(some)} | {target} | {named} | {failed} |")
    print("\nFindings on good scans:", dict(Counter(code for each in good for code in each.codes)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=200)
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")  # for the workers
    seeds, outcomes = range(FIRST_SEED, FIRST_SEED + given.scans), []
    with ProcessPoolExecutor(given.workers, get_context("spawn")) as pool:
        for seed, each in zip(seeds, pool.map(judge, seeds), strict=True):
            print(
                seed, each.fault or "no fault", f"Dice {each.dice:.2f}", each.status, *each.codes, flush=True
            )
            outcomes.append(each)
    report(outcomes)


if __name__ == "__main__":
    main()
