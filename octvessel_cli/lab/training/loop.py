"""The training loop: seeded, and resumable at any checkpoint with the same result."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch

from octvessel_cli.errors import UsageError

Loss = Callable[[int, np.random.Generator], torch.Tensor]
"""The loss of a step's batch, drawn with that step's own generator."""
Progress = Callable[[int, float], None]


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised for each filter bank (Jordan et al., 2024); Adam for the rest.

    It needs fewer steps than Adam alone, which counts on a CPU.
    """

    def __init__(self, network: torch.nn.Module, rate: float, *, decay: float = 0.05) -> None:
        super().__init__(network.parameters(), {"lr": rate, "decay": decay})

    @staticmethod
    def _orthogonal(update: torch.Tensor) -> torch.Tensor:
        x = update.reshape(len(update), -1)
        x = x / (x.norm() + 1e-7)
        for _ in range(5):
            gram = x @ x.T
            x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
        return x.reshape(update.shape) * 0.2 * max(x.shape) ** 0.5

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            state = self.state[weight]
            if not state:
                state.update(mean=torch.zeros_like(weight), power=torch.zeros_like(weight))
            mean = state["mean"].lerp_(weight.grad, 0.08)
            if weight.ndim == 4 and len(weight) >= 16:
                update = self._orthogonal(weight.grad.lerp(mean, 0.92)) + group["decay"] * weight
            else:
                update = mean / (state["power"].lerp_(weight.grad**2, 0.01).sqrt() + 1e-8)
            weight.sub_(update, alpha=group["lr"])


def warm_then_cool(step: int, steps: int) -> float:
    """The share of the full learning rate: a short rise, a plateau, and a long fall."""
    return min((step + 1) / min(60, steps), 1, 0.01 + (steps - step) / (0.6 * steps))


@dataclass(frozen=True)
class Run:
    steps: int
    seed: int
    checkpoint: Path | None = None
    recipe: str = ""
    """All else that decides the result. A checkpoint of another recipe is refused."""
    schedule: Callable[[int, int], float] = warm_then_cool
    checkpoint_every: int = 50

    @property
    def identity(self) -> str:
        return json.dumps([self.steps, self.seed, self.recipe])


def _save(
    path: Path, run: Run, step: int, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    partial = path.with_name(path.name + ".partial")
    safetensors.torch.save_file(
        {name: tensor.contiguous() for name, tensor in tensors.items()},
        partial,
        {"step": str(step), "run": run.identity},
    )
    partial.replace(path)


def _resume(path: Path, run: Run, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> int:
    groups: dict[str, dict[str, torch.Tensor]] = {}
    try:
        with safetensors.safe_open(path, "pt") as stored:
            metadata = stored.metadata() or {}
            for key in stored.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = stored.get_tensor(key).clone()
    except safetensors.SafetensorError as error:
        raise UsageError(f"{path} is damaged. Delete it to start again.") from error
    if metadata.get("run") != run.identity:
        raise UsageError(f"{path} is from a training with other data or settings. Use those, or delete it.")
    network.load_state_dict(groups.pop("network"))
    state = {int(index): tensors for index, tensors in groups.items()}
    optimiser.load_state_dict({"state": state, "param_groups": optimiser.state_dict()["param_groups"]})
    return int(metadata["step"])


def fit(
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    loss_at: Loss,
    run: Run,
    progress: Progress | None = None,
) -> None:
    """Train `network` in place, from the run's checkpoint if there is one."""
    resumed = run.checkpoint is not None and run.checkpoint.exists()
    start = _resume(run.checkpoint, run, network, optimiser) if run.checkpoint and resumed else 0
    rate = optimiser.param_groups[0]["lr"]
    on_cuda = next(network.parameters()).is_cuda
    network.train()
    for step in range(start, run.steps):
        rng = np.random.default_rng([run.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        optimiser.param_groups[0]["lr"] = rate * run.schedule(step, run.steps)
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=on_cuda and torch.cuda.is_bf16_supported()):
            loss = loss_at(step, rng)
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            raise UsageError(f"The training diverged at step {step + 1}. Start again with a lower --rate.")
        optimiser.step()
        if run.checkpoint and ((step + 1) % run.checkpoint_every == 0 or step + 1 == run.steps):
            _save(run.checkpoint, run, step + 1, network, optimiser)
        if progress:
            progress(step + 1, loss.item())
    network.eval()
