"""Which model a batch uses, told from the cards alone, so that planning imports no PyTorch."""

from dataclasses import dataclass
from pathlib import Path

from octvessel_cli import shipped
from octvessel_cli.errors import UsageError
from octvessel_cli.networks.weights import Card, load_weights
from octvessel_cli.version import __version__

_ALWAYS_USED = ("surfaces", "default")
"""The default vessel model also guards the others."""


@dataclass(frozen=True)
class ModelChoice:
    name: str
    """A shipped model's name, or an absolute path."""
    device: str
    identity: tuple[str, ...]
    """Changes with anything that may change an answer."""


def choose_model(name_or_path: str | None, device: str) -> ModelChoice:
    name = name_or_path or "default"
    names = sorted({card.stem for card in shipped.MODELS.glob("*.json")} - {"surfaces"})
    if name.lower() in names:
        name, path = name.lower(), shipped.MODELS / name.lower()
    elif Path(name).exists():
        name = str(Path(name).resolve())
        path = Path(name) / "model" if Path(name).is_dir() else Path(name)
    else:
        raise UsageError(f"No model {name}. Give one of {', '.join(names)}, or what `octvessel train` wrote.")
    cards = map(_card, (path, *(shipped.MODELS / each for each in _ALWAYS_USED)))
    return ModelChoice(name, device, (__version__, *(card.identity for card in cards)))


def _card(path: Path) -> Card:
    try:
        return Card.model_validate_json(path.with_suffix(".json").read_bytes())
    except (OSError, ValueError):
        return load_weights(path)[1]  # which says what is wrong
