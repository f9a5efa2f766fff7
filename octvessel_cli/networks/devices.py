"""Choosing where a network runs, and putting it there."""

from typing import TypeVar

import numpy as np
import torch

from octvessel_cli.errors import InputError, UsageError

Net = TypeVar("Net", bound=torch.nn.Module)


def choose_device(name: str) -> torch.device:
    """`name` is ``auto``, ``cpu`` or ``cuda``."""
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"The device must be auto, cpu or cuda, not {name!r}.")
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise UsageError(
            "PyTorch finds no CUDA device here. Use --device cpu, or install a CUDA build of PyTorch."
        )
    return torch.device("cpu")


def place(network: Net, device: torch.device) -> Net:
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_arrays(network: Net, arrays: dict[str, np.ndarray], device: torch.device) -> Net:
    """The network with these weights, ready to predict."""
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise InputError("The model's weights do not fit the network that its card describes.") from error
    return place(network, device).eval()


def to_arrays(network: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in network.state_dict().items()}
