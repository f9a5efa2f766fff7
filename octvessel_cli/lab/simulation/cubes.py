"""Simulated scans, with the truth about them."""

from dataclasses import dataclass, field, replace

import numpy as np

from octvessel_cli.anatomy.model import SURFACE_NAMES, Surfaces
from octvessel_cli.lab.simulation.disease import Disease
from octvessel_cli.lab.simulation.fields import Canvas, smoothstep
from octvessel_cli.lab.simulation.render import Device, render, with_fold
from octvessel_cli.lab.simulation.tissue import Tissue, eye_tissue
from octvessel_cli.lab.simulation.trees import Tree, grow_tree
from octvessel_cli.scan import Eye, Provenance, Scan, Spacing

VISIBLE_BRIGHTNESS = 0.2
"""A layer dimmer than this is lost in the noise."""
_UNLIT = 0.06


@dataclass(frozen=True)
class Acquisition:
    """How an eye is scanned, and what goes wrong. The defaults are a good Cirrus disc cube."""

    shape: tuple[int, int, int] = (200, 1024, 200)
    size_um: tuple[float, float, float] = (6000, 2000, 6000)
    """In the order of `shape`."""
    centre_um: tuple[float, float] = (0, 0)
    """Where the scan is aimed, as x and y from the disc. A right eye's fovea is at (-4500, 0)."""
    rotation_degrees: float = 0.0
    tilt: tuple[float, float] = (0, 0)
    """Added slope along x and y."""
    level: bool = False
    """Take the retina's own slope out first, as an operator does."""
    jitter_um: float = 8.0
    signal_loss: float = 0.0
    """0 for a strong signal; 0.35 is weak, and at 1 the retina is gone."""
    vignetting: float = 0.08
    saccades: int = 0
    tremor_um: float = 0.0
    """Sideways jitter from one B-scan to the next."""
    flicker: float = 0.0
    """How much the signal steps, and single B-scans stand out."""
    blink_bscans: int = 0
    depth_offset_um: float = 0.0
    """Moves the retina down from the middle of the window."""
    folds: bool = False
    """What leaves the window's top is mirrored back into it, as on a spectral-domain device."""
    device: Device = field(default_factory=Device)
    seed: int = 0
    """Of the speckle and the eye's movements."""

    @property
    def spacing(self) -> Spacing:
        return Spacing(*(size / count for size, count in zip(self.size_um, self.shape, strict=True)))


@dataclass(frozen=True, eq=False)
class Simulated:
    """A scan and its truth. Arrays are ``[B-scan, A-scan]``, with depths in voxels."""

    scan: Scan
    surfaces: Surfaces
    """`fitted` marks what the scan does not show."""
    opening: np.ndarray
    mask: np.ndarray
    vessel_depth: np.ndarray
    unlit: np.ndarray
    """Where too little light reaches the vessels for the scan to show them."""
    x_um: np.ndarray
    """Where on the retina each A-scan fell, from the disc's centre."""
    y_um: np.ndarray
    blink: np.ndarray
    """``[B-scan]``, True where the lid was shut."""

    @property
    def volume_mm3(self) -> float:
        spacing = self.scan.spacing
        voxel_mm3 = spacing.bscan_um * spacing.depth_um * spacing.ascan_um * 1e-9
        return float((self.surfaces.bm - self.surfaces.ilm).sum(dtype=np.float64) * voxel_mm3)


def _raster(acquisition: Acquisition, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rows, _, columns = acquisition.shape
    spacing = acquisition.spacing
    x, y = np.meshgrid(
        (np.arange(columns) - (columns - 1) / 2) * spacing.ascan_um,
        (np.arange(rows) - (rows - 1) / 2) * spacing.bscan_um,
    )
    for _ in range(acquisition.saccades):
        row = rng.integers(rows // 8, rows - rows // 8)
        x[row:] += rng.choice([-1, 1]) * rng.uniform(90, 300)
        y[row:] += rng.normal(0, 60)
    if acquisition.tremor_um:
        x += (
            acquisition.tremor_um
            * rng.standard_normal((rows, 1))
            * (np.arange(rows) < rng.uniform(0.3, 2) * rows)[:, None]
        )
    angle = np.radians(acquisition.rotation_degrees)
    x, y = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)
    return (x + acquisition.centre_um[0]).astype(np.float32), (y + acquisition.centre_um[1]).astype(
        np.float32
    )


def light_loss(c: Canvas, acquisition: Acquisition) -> np.ndarray:
    """What the pupil, the lens and the tear film take from each A-scan."""
    loss = acquisition.signal_loss + acquisition.vignetting * smoothstep(c.noise(2600), -0.5, 2)
    loss += c.between(0, 0.015) * c.rng.standard_normal((len(loss), 1))
    for _ in range(4 if acquisition.flicker else 0):
        row = c.rng.choice([0, len(loss) - 1, *c.rng.integers(len(loss), size=4)])
        rows = slice(row, row + c.rng.choice([1, 2, 30, len(loss)]))
        loss[rows] += acquisition.flicker * (c.between(-1, 1) + 0.5 * c.noise(2000)[rows])
    return loss


def true_surfaces(tissue: Tissue, top_um: np.ndarray, loss: np.ndarray, depth: tuple[int, float]) -> Surfaces:
    """The tissue's surfaces in a window that starts at `top_um`."""
    voxels, step = depth
    found = {
        name: ((tissue.surfaces[..., k] - top_um) / step).astype(np.float32)
        for k, name in enumerate(SURFACE_NAMES)
    }
    hidden = tissue.opening | (tissue.rpe_brightness - loss < VISIBLE_BRIGHTNESS)
    fitted = {
        name: (surface < 0) | (surface > voxels - 1) | (loss > 0.75 if name == "ilm" else hidden)
        for name, surface in found.items()
    }
    plane = ((tissue.plane - top_um) / step).astype(np.float32)
    return Surfaces(**found, bm_plane=plane, fitted=fitted, shifts=np.zeros(len(top_um), np.float32))


def simulate(
    seed: int,
    *,
    severity: float | Disease = 0.0,
    acquisition: Acquisition | None = None,
    tree: Tree | None = None,
    eye: Eye = Eye.RIGHT,
    flat: bool = False,
) -> Simulated:
    """Scan the eye that `seed` stands for.

    Parameters
    ----------
    severity
        From 0, no swelling, to 1, about 27 mm³ with the RPE invisible beneath. A `Disease` says more.
    tree
        Its vessels, in place of grown ones.
    flat
        Follow Bruch's membrane with the window, and crop it to the retina: quick, for en-face images.
    """
    acquisition, disease = acquisition or Acquisition(), Disease.of(severity)
    rng = np.random.default_rng([seed, 1, acquisition.seed])
    x, y = _raster(acquisition, rng)
    as_right = x if eye is Eye.RIGHT else -x
    tree = tree or grow_tree(np.random.default_rng([seed, 2]), severity=disease.severity)
    tissue = eye_tissue(
        Canvas(as_right, y, np.random.default_rng([seed, 3])), tree.near(as_right, y), disease
    )

    rows, voxels, _ = acquisition.shape
    step = acquisition.spacing.depth_um
    loss = light_loss(Canvas(x, y, rng), acquisition)
    blink = np.zeros(rows, bool)
    start = rng.integers(rows - acquisition.blink_bscans + 1)
    blink[start : start + acquisition.blink_bscans] = True
    loss[blink] = 2
    shifts = np.zeros(rows)
    if flat:
        top = tissue.surfaces[..., 0] - 60
        voxels = int((tissue.surfaces[..., -1] - top).max() + 260) // int(step)
    else:
        drift = np.cumsum(rng.normal(0, 0.3, rows))
        shifts = acquisition.jitter_um * (rng.standard_normal(rows) + drift - drift.mean())
        top = -(acquisition.tilt[0] * x + acquisition.tilt[1] * y + shifts[:, None])
        if acquisition.level:
            terms = np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)])
            top += (terms @ np.linalg.lstsq(terms, tissue.plane.ravel())[0]).reshape(x.shape)
        highest, lowest = (tissue.surfaces[..., 0] - top).min(), (tissue.plane - top).max() + 120
        top += (highest + lowest - voxels * step) / 2 - acquisition.depth_offset_um
    cube = render(tissue, acquisition.device, top, loss, (voxels, step), rng)
    if acquisition.folds:
        cube = with_fold(cube, tissue, acquisition.device, top, loss, (voxels, step), rng)
    provenance = Provenance(
        "simulation", "simulation", "simulation", device="simulation", orientation_assumed=False
    )
    return Simulated(
        Scan(cube, acquisition.spacing, eye, provenance=provenance),
        replace(true_surfaces(tissue, top, loss, (voxels, step)), shifts=(shifts / step).astype(np.float32)),
        tissue.opening,
        tissue.vessels,
        ((tissue.vessel_depth - top) / step).astype(np.float32),
        (tissue.vessel_light - loss < _UNLIT) & (tissue.rpe_brightness - loss < VISIBLE_BRIGHTNESS),
        x,
        y,
        blink,
    )
