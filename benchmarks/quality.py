"""Simulated scans with planted faults: are bad results caught, and are the values that are given right?"""

import argparse
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import octvessel_cli
from benchmarks.labelled_bscans import cirrus_bscans, disc_bscans
from benchmarks.measures import levelled
from benchmarks.surfaces import anatomy_of, repeated
from benchmarks.true_values import KIND_OF, KINDS, about_true_disc, is_right, true_calibres, true_values
from octvessel_cli.lab.simulation.cubes import Acquisition, Simulated, simulate
from octvessel_cli.lab.simulation.render import Device
from octvessel_cli.measures.definitions import Need
from octvessel_cli.measures.doubts import anatomy_doubts
from octvessel_cli.measures.model import Correction, Status
from octvessel_cli.measures.regions import Retina
from octvessel_cli.scan import Eye, Scan

FIRST_SEED = 6000  # the limits were chosen on other eyes
BAD_DICE = 0.6
MILD_MM3 = 18
FAULTS = {
    "weak signal": ("weak_signal", "no_retina"),
    "very weak signal": ("weak_signal", "no_retina"),
    "vignetting": ("weak_signal", "no_retina"),
    "blink": ("blink",),
    "saccades": ("saccade",),
    "out of the window": ("outside_window",),
    "off centre": ("disc_off_centre", "no_disc"),
    "cut-off top": ("outside_window",),
    "depth scale 45% off": ("doubtful_scale",),
    "depth scale 2.5 times off": ("doubtful_scale", "implausible_thickness"),
    "upside down": ("upside_down", "no_retina"),
    "folded top": ("outside_window",),
}
"""Each with the findings that name it."""
ROTA = [*FAULTS, "depth scale 45% off", *[None] * 7]
CUTS = ("cut-off top", "folded top")


@dataclass(frozen=True)
class Outcome:
    fault: str | None
    dice: float
    status: Status
    codes: tuple[str, ...]
    volume_mm3: float
    right: dict[str, bool]
    """For each volume, thickness and calibre that is given, whether it lies near the truth."""
    right_for_tree: dict[str, bool]
    """The same, with each calibre set against the whole true tree's."""
    right_for_disc: dict[str, bool]
    """The same as `right`, with each thickness set against that about the true disc."""


def planted(seed: int) -> tuple[str | None, Scan, Simulated]:
    """The scan with its fault, and the truth without. Half are swollen, and half are from another device."""
    rng = np.random.default_rng([seed, 6])
    fault = ROTA[seed % len(ROTA)]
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
    if fault in CUTS:
        severity = rng.uniform(0.3, 1)
    acquisition = levelled(seed, replace(usual, **changes), severity, eye)
    if fault in CUTS:
        probe = simulate(
            seed, severity=severity, acquisition=replace(acquisition, shape=(40, 32, 40)), eye=eye
        )
        room_um = probe.surfaces.ilm.min() * probe.scan.spacing.depth_um
        offset_um = -room_um - rng.uniform(50, 600)
        acquisition = replace(acquisition, depth_offset_um=offset_um, folds=fault == "folded top")
    truth = simulate(seed, severity=severity, acquisition=acquisition, eye=eye)
    scan = truth.scan
    if factor := {"depth scale 45% off": 1 + 0.45 * sign, "depth scale 2.5 times off": 2.5**sign}.get(fault):
        scan = stretched(scan, factor)
    elif fault == "upside down":
        scan = replace(scan, voxels=scan.voxels[:, ::-1].copy())
    return fault, scan, truth


def judge(seed: int) -> Outcome:
    fault, scan, truth = planted(seed)
    analysis = octvessel_cli.analyse(scan)
    mask, quality = analysis.vessels.mask, analysis.quality
    dice = 2 * (mask & truth.mask).sum() / (mask.sum() + truth.mask.sum())
    codes = tuple(finding.code for finding in quality.findings if finding.status is not Status.PASS)
    given = {key: value for key in KIND_OF if (value := analysis.measurements.values.get(key)) is not None}
    of_tree = true_values(truth, analysis) if given else {}
    of_found = of_tree | true_calibres(truth, analysis) if given else {}
    truths = of_found, of_tree, of_found | about_true_disc(truth, analysis) if given else {}
    right = ({key: is_right(key, given[key], true[key]) for key in given} for true in truths)
    return Outcome(fault, float(dice), quality.status, codes, truth.volume_mm3, *right)


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.1%})"


def report_values(outcomes: list[Outcome]) -> None:
    mild = [each for each in outcomes if each.fault is None and each.volume_mm3 <= MILD_MM3]
    print(
        f"\n| Values | Right, of those given | Null, on good scans of up to {MILD_MM3} mm³ |\n|---|---|---|"
    )
    groups = {"all": list(KIND_OF)} | {
        kind: [key for key in KIND_OF if KIND_OF[key] == kind] for kind in KINDS
    }
    groups["calibre, over all quadrants"] = ["calibre_um"]
    for name, keys in groups.items():
        right = [each.right[key] for each in outcomes for key in keys if key in each.right]
        print(
            f"| {name} | {share(right)} | {share([key not in each.right for each in mild for key in keys])} |"
        )
    trees = [right for each in outcomes for right in each.right_for_tree.values()]
    print(f"| all, with calibres against the whole tree | {share(trees)} | |")
    discs = [right for each in outcomes for right in each.right_for_disc.values()]
    print(f"| all, with thicknesses about the true disc | {share(discs)} | |")
    sound = [each for each in outcomes if each.fault is None]
    print("\n`doubtful_scale` with no fault:", share(["doubtful_scale" in each.codes for each in sound]))


def report_real(data: Path) -> None:
    cubes = [octvessel_cli.read_scan(path) for path in sorted((data / "real" / "cubes").glob("*.dcm"))]
    bscans = [repeated(bscan) for bscan in (*disc_bscans(data), *cirrus_bscans(data))]
    print("\n| `doubtful_scale` | As it is | Depth × 1.45 | Depth × 0.55 |\n|---|---|---|---|")
    for name, scans in (("real cubes", cubes), ("labelled real B-scans", bscans)):
        cells = (
            share([doubts_scale(stretched(scan, factor)) for scan in scans]) for factor in (1, 1.45, 0.55)
        )
        print(f"| {name} | {' | '.join(cells)} |")


def stretched(scan: Scan, factor: float) -> Scan:
    return replace(scan, spacing=replace(scan.spacing, depth_um=scan.spacing.depth_um * factor))


def doubts_scale(scan: Scan) -> bool:
    doubts = anatomy_doubts(Retina.of(scan, anatomy_of(scan), Correction()))
    return any(doubt.need is Need.DEPTH_SCALE for doubt in doubts)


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
    parser.add_argument("--scans", type=int, default=120)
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
    report_values(outcomes)
    if folder := os.environ.get("OCTVESSEL_DATA"):
        report_real(Path(folder))


if __name__ == "__main__":
    main()
