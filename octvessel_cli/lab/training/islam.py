"""Islam's recipe: Adam on random 32 × 32 patches, with a rate that falls by 0.9 at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch.nn import functional

from octvessel_cli.lab.simulation.traced_trees import Forest
from octvessel_cli.lab.training.examples import Example, simulated_example
from octvessel_cli.lab.training.loop import Progress, Run, fit
from octvessel_cli.vessels.islam import PATCH, IslamNetwork, network_input, padded_to_patch

Planes = Callable[[np.random.Generator], np.ndarray]
"""Draws an eye: the network's three inputs, and last the truth."""

BATCH = 16
_GAMMA, _STAGES = 0.9, 30
_STEPS_AN_EYE, _MOST_EYES = 16, 1000


def _planes(example: Example) -> np.ndarray:
    return np.concatenate([network_input(example.stack[:3]), padded_to_patch(example.mask[None])])


def listed_eyes(examples: Sequence[Example]) -> Planes:
    eyes = [_planes(example) for example in examples]
    return lambda rng: eyes[rng.integers(len(eyes))]


def simulated_eyes(forest: Forest, run: Run) -> Planes:
    """A fixed set of eyes, as the paper has. Each is made when it is first drawn."""
    count = min(run.steps // _STEPS_AN_EYE + 1, _MOST_EYES)

    @lru_cache(maxsize=count)
    def eye(index: int) -> np.ndarray:
        return _planes(simulated_example(((run.seed + 1) << 32) + index, forest))

    return lambda rng: eye(int(rng.integers(count)))


def _patch(planes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One in four lacks a slab or two, as a user's pictures may."""
    row, column = rng.integers(np.array(planes.shape[1:]) - PATCH + 1)
    patch = planes[:, row : row + PATCH, column : column + PATCH].astype(np.float32)
    patch[rng.choice([1, 2, 3], p=[0.17, 0.08, 0.75]) : 3] = 0
    return patch


def _stepwise(step: int, steps: int) -> float:
    return _GAMMA ** (step * _STAGES // steps)


def train_islam(
    network: IslamNetwork, draw: Planes, run: Run, rate: float, progress: Progress | None = None
) -> None:
    """Train `network` in place, on the device that it is on."""
    device = next(network.parameters()).device

    def loss_at(_: int, rng: np.random.Generator) -> torch.Tensor:
        batch = torch.from_numpy(np.stack([_patch(draw(rng), rng) for _ in range(BATCH)])).to(device)
        share = batch[:, 3:]
        return functional.cross_entropy(network(batch[:, :3]).float(), torch.cat([1 - share, share], dim=1))

    optimiser = torch.optim.Adam(network.parameters(), rate, betas=(0.9, 0.999), eps=1e-8)
    fit(network, optimiser, loss_at, replace(run, schedule=_stepwise), progress)
