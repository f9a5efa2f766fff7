"""The many ways in which one example may reach the default network."""

import numpy as np
from scipy import ndimage

from octvessel_cli.lab.simulation.fields import Canvas, smoothstep
from octvessel_cli.lab.training.examples import Example
from octvessel_cli.vessels.features import GRID_UM, SLABS, picture_features, stack_features


def _grain(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    noise = rng.standard_normal(shape, np.float32)
    if rng.random() < 0.5:
        noise = ndimage.gaussian_filter(noise, rng.uniform(0.3, 0.9, 2))
    return noise / noise.std()


def _as_picture(image: np.ndarray, rng: np.random.Generator, grain: float = 0.05) -> np.ndarray:
    """As a viewer exports it: stretched until it clips, perhaps blurred, and grainier."""
    low, high = np.percentile(image[::2, ::2], [2, 98])
    image = image + rng.uniform(0, grain) * (high - low) * _grain(rng, image.shape)
    if rng.random() < 0.6:
        image = ndimage.gaussian_filter(image, rng.uniform(0.3, 0.7))
    low, high = np.percentile(image[::2, ::2], [rng.uniform(0, 8), 100 - rng.uniform(0, 2)])
    image = np.clip((image - low) / max(high - low, 1e-3), 0, 1)
    return (image ** np.exp(rng.normal(0, 0.3))).astype(np.float32)


def _lone_picture(example: Example, rng: np.random.Generator) -> np.ndarray:
    """A single picture may be the RPE slab, or a projection of the whole depth with its dark rim."""
    rpe, _, total, *_, outer, choroid = example.stack[: len(SLABS)]
    if rng.random() < 0.25:
        return _as_picture(rpe, rng)
    image = np.tensordot(rng.dirichlet([1, 2, 0.4, 0.8]), np.stack([rpe, total, outer, choroid]), 1)
    y, x = GRID_UM * np.indices(image.shape, np.float32)
    c = Canvas(x, y, rng)
    shade = c.between(0, 1.5) * c.noise(2200)
    if example.from_disc_um is not None and c.chance(0.6):
        beyond = example.from_disc_um - c.between(600, 950) + 50 * c.noise(800)
        ring = np.exp(-((beyond / c.between(60, 220)) ** 2)) * (1 + 0.35 * c.noise(600) + 0.15 * c.noise(90))
        shade += c.between(1, 5) * ring + c.between(0, 2.5) * smoothstep(beyond, 50, -50)
    return _as_picture(image - image.std() * shade, rng, grain=0.2)


def mere_noise(size: int, rng: np.random.Generator) -> np.ndarray:
    """One or three pictures with nothing in them: grainy, blotchy, or striped along the B-scans."""
    pictures = []
    for _ in range(rng.choice([1, 3])):
        noise = ndimage.gaussian_filter(rng.standard_normal((size, size), np.float32), rng.uniform(0, 3))
        stripes = max(rng.normal(0, 1), 0) * rng.standard_normal((size, 1), np.float32)
        pictures.append(noise / noise.std() + stripes)
    return picture_features(pictures)


def varied_features(example: Example, rng: np.random.Generator) -> np.ndarray:
    """Mostly every channel, each a little disturbed; otherwise one, two or three pictures alone."""
    stack, kind = example.stack, rng.random()
    if kind < 0.22:
        return picture_features([_lone_picture(example, rng)])
    if kind < 0.33:
        pictures = list(stack[: 2 if kind < 0.25 else 3])
        return picture_features([_as_picture(p, rng) for p in pictures] if rng.random() < 0.4 else pictures)
    if not stack[-1].any():  # pictures with no cube behind them
        return picture_features(list(stack[:3]))
    features = stack_features(stack)
    features[: len(SLABS)] *= np.exp(rng.normal(0, 0.13, (len(SLABS), 1, 1))).astype(np.float32)
    # No fine slab is relied on: real tissue differs most from the simulation there.
    features[3:][rng.random(len(features) - 3) < 0.08] = 0
    return features


def random_patch(
    features: np.ndarray,
    mask: np.ndarray,
    size: int,
    rng: np.random.Generator,
    centre: tuple[int, int] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """A flipped square, near `centre` if one is given. Seldom transposed: artefacts run along B-scans."""
    planes = np.concatenate([features, mask[None]])
    planes = np.pad(planes, [(0, 0), *((0, max(size - n, 0)) for n in mask.shape)], mode="symmetric")
    limits = np.array(planes.shape[1:]) - size
    if centre is None:
        corner = rng.integers(-size // 4, limits + size // 4 + 1)
    else:
        corner = np.array(centre) - size // 2 + rng.integers(-size // 4, size // 4 + 1, 2)
    row, column = np.clip(corner, 0, limits)
    patch = planes[:, row : row + size, column : column + size][
        :, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])
    ]
    patch = patch.transpose(0, 2, 1) if rng.random() < 0.3 else patch
    return patch[:-1], patch[-1]
