"""The depth of the vessels: against a real angiogram, and in simulated swollen discs."""

import os
from pathlib import Path

import numpy as np

import octvessel_cli
from octvessel_cli.lab.simulation.cubes import Acquisition, simulate
from octvessel_cli.lab.simulation.render import Device
from octvessel_cli.vessels.volume import find_vessel_volume

USUAL_DEPTH_UM = 75
CENTRE_UM = 1500
SEVERITIES = np.linspace(0.3, 1, 12)
FIRST_SEED = 8000  # none of these eyes was used to choose the method's constants


def summary(error_um: np.ndarray) -> str:
    median, worst = np.nanpercentile(abs(error_um), [50, 90])
    return f"median {median:.1f} µm, 90th percentile {worst:.1f} µm, bias {np.nanmedian(error_um):+.1f} µm"


def real_macula(cubes: Path) -> None:
    scan = octvessel_cli.read_scan(cubes / "macula.dcm")
    analysis = octvessel_cli.analyse(scan)
    flow, depth_um = np.load(cubes / "macula-vessel-depth.npy"), scan.spacing.depth_um
    traced = np.isfinite(flow)
    print("Real macula, used in choosing the constants, against peak flow (target: median 10 µm)")
    for name, depth in (
        ("where our mask meets the tracing", analysis.volume.depth),
        ("the tracing as the mask", find_vessel_volume(scan, analysis.surfaces, traced).depth),
        (f"baseline, {USUAL_DEPTH_UM} µm under ilm", analysis.surfaces.ilm + USUAL_DEPTH_UM / depth_um),
        ("baseline, half-way from ilm to ez", (analysis.surfaces.ilm + analysis.surfaces.ez) / 2),
    ):
        print(f"  {name}: {summary((depth - flow) * depth_um)}")


def simulated_discs() -> None:
    print(f"Simulated swollen discs, true surfaces and mask, within {CENTRE_UM} µm (target: median 15 µm)")
    errors_um = []
    for seed, severity in enumerate(SEVERITIES, FIRST_SEED):
        device = Device.random(np.random.default_rng(seed)) if seed % 2 else Device()
        eye = simulate(seed, severity=severity, acquisition=Acquisition(device=device))
        central, depth_um = eye.mask & (np.hypot(eye.x_um, eye.y_um) < CENTRE_UM), eye.scan.spacing.depth_um
        found = find_vessel_volume(eye.scan, eye.surfaces, eye.mask).depth
        errors_um.append((found - eye.vessel_depth)[central] * depth_um)
        buried_um = np.median((eye.vessel_depth - eye.surfaces.ilm)[central]) * depth_um
        print(f"  {eye.volume_mm3:.1f} mm³, vessels {buried_um:.0f} µm under ilm: {summary(errors_um[-1])}")
    print(f"  all: {summary(np.concatenate(errors_um))}")


def main() -> None:
    simulated_discs()
    if folder := os.environ.get("OCTVESSEL_DATA"):
        real_macula(Path(folder) / "real" / "cubes")
    else:
        print("Set OCTVESSEL_DATA to measure the real macula too.")


if __name__ == "__main__":
    main()
