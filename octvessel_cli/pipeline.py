"""The one way from a scan to its analysis. It touches no socket, and no file but shipped weights."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from octvessel_cli.analysis import Analysis, ModelIdentity, Settings
from octvessel_cli.anatomy.layer_network import load_layer_network
from octvessel_cli.anatomy.model import EnFace
from octvessel_cli.anatomy.slabs import Slabs, find_slabs
from octvessel_cli.anatomy.surfaces import find_anatomy
from octvessel_cli.measures.magnification import find_correction
from octvessel_cli.measures.measure import measure
from octvessel_cli.measures.model import Measurements, Status
from octvessel_cli.measures.quality import check_quality
from octvessel_cli.measures.regions import Retina
from octvessel_cli.mirror import as_right_eye, mirrored
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.model import VesselMap
from octvessel_cli.vessels.models import VesselModel, default_model
from octvessel_cli.vessels.volume import find_vessel_volume


def analyse(
    scan: Scan,
    model: VesselModel | None = None,
    settings: Settings | None = None,
    *,
    on_stage: Callable[[str], None] | None = None,
) -> Analysis:
    """Find a scan's surfaces, disc and vessels, measure them, and judge the result.

    `model` defaults to the shipped one. `on_stage` is told each stage's name as it starts.
    """
    model, settings = model or default_model(), settings or Settings()
    layers = load_layer_network(model.device)
    seconds: dict[str, float] = {}

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        if on_stage:
            on_stage(name)
        start = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - start

    with stage("surfaces"):
        right = as_right_eye(scan)
        anatomy = find_anatomy(right, layers)
    with stage("enface"):
        slabs = find_slabs(right, anatomy.surfaces)
    with stage("vessels"):
        probability = model.method.from_scan(right, anatomy, _without_blinks(slabs, anatomy.blank)).astype(
            np.float32
        )
        probability[anatomy.blank] = 0
        vessels = VesselMap(
            probability, model.method.mask(probability, scan.spacing.enface_um, settings.threshold)
        )
    enface = slabs.enface
    if right is not scan:
        anatomy, enface, vessels = mirrored(anatomy), mirrored(enface), mirrored(vessels)
    del right  # a copy of the cube
    correction = find_correction(scan, settings.axial_length_mm)
    retina = Retina.of(scan, anatomy, correction)
    with stage("quality"):
        quality = check_quality(scan, retina, enface, vessels)
    volume, measurements = None, Measurements()
    if quality.status is not Status.FAIL:
        with stage("vessels_3d"):
            volume = find_vessel_volume(scan, anatomy.surfaces, vessels.mask)
        with stage("measurements"):
            measurements = measure(retina, vessels.mask, enface.rpe)
    return Analysis(
        scan=scan,
        settings=settings,
        model=ModelIdentity(model.name, model.checksum),
        surface_model=ModelIdentity("surfaces", layers.checksum),
        surfaces=anatomy.surfaces,
        disc=anatomy.disc,
        blank=anatomy.blank,
        enface=enface,
        vessels=vessels,
        volume=volume,
        measurements=measurements,
        correction=correction,
        quality=quality,
        seconds=seconds,
    )


def _without_blinks(slabs: Slabs, blank: np.ndarray) -> Slabs:
    """With the B-scans beside a blink reflected into it. A black band hides the vessels along its edges."""
    if not blank.any() or blank.all():
        return slabs
    rows, shown = np.arange(len(blank)), np.flatnonzero(~blank)
    nearest = shown[np.abs(rows[:, None] - shown).argmin(axis=1)]
    reflected = (2 * nearest - rows).clip(0, rows[-1])
    rows = np.where(blank[reflected], nearest, reflected)
    images = {name: image[..., rows, :] for name, image in vars(slabs).items() if name != "enface"}
    return Slabs(EnFace(*(image[rows] for image in vars(slabs.enface).values())), **images)
