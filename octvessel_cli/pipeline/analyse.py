"""The analysis of one scan, and its stages that run a network, which `evaluate` calls too."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from octvessel_cli.analysis import Analysis, Edits, ModelIdentity, Unedited
from octvessel_cli.anatomy.layer_network import load_layer_network
from octvessel_cli.anatomy.model import Anatomy
from octvessel_cli.anatomy.motion import sideways_offsets
from octvessel_cli.anatomy.slabs import Slabs, find_slabs
from octvessel_cli.measures.magnification import find_correction
from octvessel_cli.measures.quality import check_quality
from octvessel_cli.measures.regions import Retina
from octvessel_cli.measures.signs import signal
from octvessel_cli.pipeline.clock import Clock
from octvessel_cli.pipeline.edits import with_cup_following, with_edits, with_surfaces
from octvessel_cli.pipeline.finish import finish
from octvessel_cli.pipeline.mirror import as_right_eye, ascan_direction, mirrored_if_left
from octvessel_cli.pipeline.motion import on_scan_grid, straightened
from octvessel_cli.pipeline.vertical import anatomy_as_scanned
from octvessel_cli.scan import Scan
from octvessel_cli.settings import Settings
from octvessel_cli.vessels.maps import VesselMap
from octvessel_cli.vessels.models import Method, VesselModel, default_model


@dataclass(frozen=True, eq=False)
class Layers:
    """A scan's anatomy and its slabs, on the scan's own grid."""

    anatomy: Anatomy
    slabs: Slabs
    sideways: np.ndarray
    """``[B-scan]``: the A-scans by which to move each B-scan to undo the eye's motion."""
    found: Anatomy | None = None
    """The model's own anatomy, if a person has edited its surfaces."""


def analyse(
    scan: Scan,
    model: VesselModel | None = None,
    settings: Settings | None = None,
    *,
    edits: Edits | None = None,
    on_stage: Callable[[str], None] | None = None,
) -> Analysis:
    """Find a scan's surfaces, disc and vessels, judge them, and measure them.

    Parameters
    ----------
    model
        From `load_model`; by default the shipped one.
    edits
        A person's corrections, to use in place of what is found.
    on_stage
        Told each stage's name as it starts.
    """
    model, settings, edits = model or default_model(), settings or Settings(), edits or Edits()
    clock = Clock(on_stage)
    layers = find_layers(scan, model.device, edits, clock)
    anatomy, enface = layers.anatomy, layers.slabs.enface
    with clock.stage("vessels"):
        vessels = find_vessels(scan, layers, model.method, settings.threshold)
    correction = find_correction(scan, settings.axial_length_mm)
    with clock.stage("quality"):
        retina = Retina.of(scan, anatomy, correction)
        quality = check_quality(scan, retina, enface, vessels, layers.sideways)
        strength = signal(scan, retina, enface)
    analysis = Analysis(
        scan=scan,
        settings=settings,
        model=ModelIdentity(model.name, model.checksum),
        surface_model=ModelIdentity("surfaces", load_layer_network(model.device).checksum),
        device=model.device.type,
        correction=correction,
        surfaces=anatomy.surfaces,
        disc=anatomy.disc,
        fovea=anatomy.fovea,
        region=anatomy.region,
        blank=anatomy.blank,
        sideways=layers.sideways,
        enface=enface,
        vessels=vessels,
        vessel_depth=np.full(scan.enface_shape, np.nan, np.float32),
        quality=quality,
        signal_strength=math.floor(10 * max(strength, 0)) / 10,  # never rounded up over a limit
        edits=Edits(surfaces=edits.surfaces),
    )
    if found := layers.found:
        images = find_slabs(scan, found.surfaces).enface
        unedited = replace(Unedited.of(analysis), surfaces=found.surfaces, disc=found.disc, enface=images)
        analysis = replace(analysis, unedited=unedited)
    if replace(edits, surfaces={}):
        analysis = with_edits(analysis, edits, scan)
    analysis, volume = finish(analysis, scan, clock)
    return replace(analysis, volume=volume, seconds=clock.seconds)


def find_layers(
    scan: Scan, device: torch.device, edits: Edits | None = None, clock: Clock | None = None
) -> Layers:
    """Find the anatomy, the en-face images between its surfaces, and the eye's motion that they show."""
    clock, found = clock or Clock(), None
    with clock.stage("surfaces"):
        right = as_right_eye(scan)
        anatomy = mirrored_if_left(anatomy_as_scanned(right, load_layer_network(device)), scan)
        if edits and edits.surfaces:
            found, edited = anatomy, with_surfaces(anatomy.surfaces, edits.surfaces)
            anatomy = replace(
                found, surfaces=edited, disc=with_cup_following(found.disc, found.surfaces, edited)
            )
    with clock.stage("enface"):
        slabs = find_slabs(right, mirrored_if_left(anatomy.surfaces, scan))
        sideways = sideways_offsets(slabs.separate(), anatomy.blank, scan.spacing.enface_um)
    return Layers(anatomy, mirrored_if_left(slabs, scan), ascan_direction(scan) * sideways, found)


def find_vessels(scan: Scan, layers: Layers, method: Method, threshold: float | None = None) -> VesselMap:
    """Find the vessels en face, as in a right eye that held still.

    A blink holds none. Nor does a fold, whose mirrored surface crosses the slabs as a wide vessel would.
    """
    blank, spacing_um = layers.anatomy.blank, scan.spacing.enface_um
    offsets = ascan_direction(scan) * layers.sideways
    stack = mirrored_if_left(method.stack(scan, layers.anatomy, layers.slabs), scan)
    probability = method.from_stack(_without_blinks(straightened(stack, offsets), blank), spacing_um)
    probability = np.where(blank[:, None], 0, probability).astype(np.float32)
    mask = method.mask(probability, spacing_um, threshold)
    found = mirrored_if_left(VesselMap(on_scan_grid(probability, offsets), on_scan_grid(mask, offsets)), scan)
    if (fold := layers.anatomy.fold) is None or not fold.any():
        return found
    return VesselMap(found.probability * ~fold, found.mask & ~fold)


def _without_blinks(stack: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """Reflect the B-scans beside a blink into it. A black band would hide the vessels along its edges."""
    if blank.all():
        return stack
    rows, shown = np.arange(len(blank)), np.flatnonzero(~blank)
    nearest = shown[np.abs(rows[:, None] - shown).argmin(axis=1)]
    reflected = (2 * nearest - rows).clip(0, rows[-1])
    return stack.take(np.where(blank[reflected], nearest, reflected), axis=1)
