"""Training the network whose output is the cost of the surface search, on simulated B-scans."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from octvessel_cli.anatomy import layer_network
from octvessel_cli.anatomy.layer_network import ASCAN_UM, DEPTH_UM, EDGE_UM, OPENING, VISIBLE
from octvessel_cli.anatomy.model import SURFACE_NAMES
from octvessel_cli.lab.simulation.cubes import Acquisition, light_loss, true_surfaces
from octvessel_cli.lab.simulation.disease import Disease
from octvessel_cli.lab.simulation.fields import Canvas
from octvessel_cli.lab.simulation.render import Device, render, with_fold
from octvessel_cli.lab.simulation.tissue import eye_tissue
from octvessel_cli.lab.simulation.trees import FOVEA_UM, Tree, grow_tree
from octvessel_cli.lab.training.loop import Muon, Progress, Run, fit
from octvessel_cli.networks.devices import place, to_arrays
from octvessel_cli.networks.weights import Card, save_weights

_COLUMNS = 192
_TREES = 48
_RATE = 0.006
_WEIGHTS = (2.0, 1.0, 0.7, 0.5, 0.9, 1.6)
"""Of each surface in the loss."""
_UNSEEN_WEIGHTS = (2.0, 0.25, 0.1, 0.08, 0.12, 0.22)
"""A surface that cannot be seen need only be plausible."""


@lru_cache(maxsize=_TREES)
def _tree(index: int) -> Tree:
    return grow_tree(np.random.default_rng(index), severity=index % 3 / 3)


def _lines(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """B-scans at any angle: most through or near the disc, some through the macula."""
    along = (np.arange(_COLUMNS) - _COLUMNS / 2) * ASCAN_UM * rng.uniform(0.8, 1.25)
    along = along + rng.normal(0, 500, (count, 1))
    aside = rng.normal(0, rng.choice([350, 900, 1900], (count, 1)))
    angle = rng.normal(0, rng.choice([0.15, 2], (count, 1))) + np.pi * rng.integers(2, size=(count, 1))
    x = along * np.cos(angle) - aside * np.sin(angle) - FOVEA_UM * (rng.random((count, 1)) < 0.16)
    return x.astype(np.float32), (along * np.sin(angle) + aside * np.cos(angle)).astype(np.float32)


def _spoil(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What devices and their exports add to a B-scan scaled to 0..1."""
    rows = len(image)
    image = image + rng.normal(0, 0.03) * np.linspace(-1, 1, rows)[:, None]
    image *= 1 + rng.normal(0, 0.1) * np.linspace(-1, 1, rows)[:, None]  # sensitivity falls with depth
    if rng.random() < 0.15:  # a fixed-pattern line
        image[rng.integers(rows)] += rng.uniform(0, 0.2)
    if rng.random() < 0.15:  # padding after a shift
        row = np.arange(rows)[:, None] + rng.normal(0, 4) * np.linspace(-1, 1, image.shape[1])
        image[(row < rng.integers(rows // 12)) | (row >= rows - rng.integers(rows // 8))] = -rng.uniform(
            0, 0.4
        )
    return image * rng.uniform(0.8, 1.15) + rng.normal(0, 0.03)


def simulated_bscans(rng: np.random.Generator, rows: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """B-scans of one eye, and each A-scan's truth: six depths, the opening, the RPE's visibility."""
    most = {96: 0.0, 128: 0.1, 192: 0.6}.get(rows, 1.1)
    severity = most * rng.random() * (rng.random() < (0.25 if rows < 192 else 0.65))
    x, y = _lines(rng, count)
    tree = _tree(int(rng.integers(_TREES)))
    tissue = eye_tissue(Canvas(x, y, rng), tree, Disease(severity), faintest_shadow=0.15)
    step = DEPTH_UM * rng.uniform(0.87, 1.15)
    top = rng.normal(0, 0.04, (count, 1)) * np.linspace(-3000, 3000, _COLUMNS)
    # An operator may level the retina.
    slope = (tissue.plane[:, -1:] - tissue.plane[:, :1]) * rng.uniform(-1, 2, (count, 1)).clip(0, 1)
    top += slope * np.linspace(-0.5, 0.5, _COLUMNS)
    highest = np.percentile(tissue.surfaces[..., 0] - top, 3, axis=1, keepdims=True)
    room = rows * step - (np.percentile(tissue.plane - top, 97, axis=1, keepdims=True) - highest)
    top += highest - room * rng.uniform(0.05, 0.8, (count, 1)) + rng.normal(0, 70, (count, 1))
    weak = rng.uniform(0, 0.45) if rng.random() < 0.35 else rng.uniform(-0.15, 0.1)
    loss = light_loss(Canvas(x, y, rng), Acquisition(signal_loss=weak, vignetting=rng.exponential(0.15)))
    device = replace(Device.random(rng), smear=rng.uniform(0, 1.3))
    fine = render(tissue, device, top - step / 4, loss, (2 * rows, step / 2), rng)
    bscans = fine.reshape(count, rows, 2, _COLUMNS).mean(axis=2, dtype=np.float32)
    if (tissue.surfaces[..., 0] < top).any() and rng.random() < 0.6:
        blurred = replace(device, blur_um=rng.uniform(5, 25))
        bscans = with_fold(bscans, tissue, blurred, top, loss + rng.uniform(0, 0.3), (rows, step), rng)
    dark, bright = layer_network.grey_range(bscans)
    images = np.stack(
        [_spoil((bscan - dark) / max(bright - dark, 0.4 * device.gain), rng) for bscan in bscans]
    )
    surfaces = true_surfaces(tissue, top, loss, (rows, step))
    truth = np.stack([*surfaces.by_name().values(), tissue.opening, ~surfaces.fitted["bm"]], axis=-1)
    return images.astype(np.float32), truth.astype(np.float32)


def _batch(rng: np.random.Generator, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    rows = int(rng.choice([96, 128, 192, 256], p=[0.3, 0.35, 0.23, 0.12]))
    eyes = [simulated_bscans(rng, rows, 2) for _ in range(700 // (2 * rows) + 1)]
    images, truth = (torch.from_numpy(np.concatenate(part)).to(device) for part in zip(*eyes, strict=True))
    return images, truth


def _loss(answer: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    rows = (2 * torch.arange(answer.shape[1], device=answer.device) + 0.5)[None, :, None, None]
    truth = truth[:, None]
    beneath_um = (rows - truth[..., :OPENING]) * DEPTH_UM
    target = torch.sigmoid(beneath_um / EDGE_UM)
    flags = truth[..., OPENING:].expand_as(answer[..., OPENING:])
    error = functional.binary_cross_entropy_with_logits(answer[..., :OPENING], target, reduction="none")
    weight = torch.lerp(truth.new_tensor(_UNSEEN_WEIGHTS), truth.new_tensor(_WEIGHTS), truth[..., VISIBLE:])
    # The two flags are read along `bm`.
    near = torch.exp(-((beneath_um[..., -1:] / 90) ** 2)) + 0.01
    wrong = functional.binary_cross_entropy_with_logits(answer[..., OPENING:], flags, reduction="none")
    surfaces = (error.sum(dim=1, keepdim=True) * weight).mean()
    return surfaces + 0.5 * (wrong * near).sum(dim=1).mean()


def train_surfaces(out: Path, run: Run, device: torch.device, progress: Progress | None = None) -> None:
    """Train from nothing, and write the weights and their card."""
    torch.manual_seed(run.seed)
    network = place(layer_network.build(norm=True), device)

    def loss_at(_: int, rng: np.random.Generator) -> torch.Tensor:
        images, truth = _batch(rng, device)
        return _loss(layer_network.logits(network, images).float(), truth)

    fit(network, Muon(network, _RATE), loss_at, run, progress)
    training = {"learned_from": "simulated B-scans", "steps": run.steps, "seed": run.seed, "rate": _RATE}
    settings = {"widths": list(layer_network.WIDTHS), "lean": True, "surfaces": list(SURFACE_NAMES)}
    save_weights(
        out, to_arrays(network.folded()), Card(method="surfaces", settings=settings, training=training)
    )
