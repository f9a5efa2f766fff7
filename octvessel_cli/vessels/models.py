"""The vessel models, and how one is chosen by name or by file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from octvessel_cli import shipped
from octvessel_cli.anatomy.model import Anatomy
from octvessel_cli.anatomy.slabs import Slabs
from octvessel_cli.errors import InputError, UsageError
from octvessel_cli.networks.devices import choose_device
from octvessel_cli.networks.weights import load_weights
from octvessel_cli.scan import Scan
from octvessel_cli.vessels.default import DefaultMethod


class Method(Protocol):
    """A way to find vessels. Probabilities come back on the grid that was given."""

    def from_scan(self, scan: Scan, anatomy: Anatomy, slabs: Slabs) -> np.ndarray: ...

    def from_pictures(self, pictures: list[np.ndarray], spacing_um: tuple[float, float]) -> np.ndarray:
        """From the RPE, inner and total en-face images, or the first one or two."""

    def mask(
        self, probability: np.ndarray, spacing_um: tuple[float, float], threshold: float | None
    ) -> np.ndarray:
        """By the method's own rule, at its own threshold unless one is given."""


METHODS = {"default": DefaultMethod}
"""By the name on a card. Each is built from the weights, the card's settings and a device."""


@dataclass(frozen=True, eq=False)
class VesselModel:
    name: str
    checksum: str
    method: Method
    device: torch.device


def model_path(name_or_path: str | Path) -> Path:
    """Where the weights of a shipped model, or of a user's, lie."""
    if str(name_or_path).lower() in METHODS:
        return shipped.MODELS / f"{str(name_or_path).lower()}.safetensors"
    path = Path(name_or_path)
    if path.is_dir():
        return path / "model.safetensors"
    if not path.exists():
        raise UsageError(
            f"No model {path}. Give one of {', '.join(METHODS)}, or what `octvessel train` wrote."
        )
    return path


def load_model(name_or_path: str | Path | None = None, device: str = "auto") -> VesselModel:
    """A shipped model by name, or the folder or file of a trained one. `device` is auto, cpu or cuda."""
    path, place = model_path(name_or_path or "default"), choose_device(device)
    arrays, card = load_weights(path)
    if card.method not in METHODS:
        raise InputError(f"{path} is no vessel model: its card names the method {card.method!r}.")
    try:
        method = METHODS[card.method](arrays, card.settings, place)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The settings in {path.with_suffix('.json')} are incomplete or wrong: {error}."
        ) from error
    name = card.method if path.parent == shipped.MODELS else f"custom {card.method}"
    return VesselModel(name, card.identity, method, place)


@cache
def default_model() -> VesselModel:
    return load_model()
