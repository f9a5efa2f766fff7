"""The many ways in which one example may reach the default network."""

import numpy as np
from scipy import ndimage

from octvessel_cli.vessels.features import SLABS, picture_features, stack_features


def _grain(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    noise = rng.standard_normal(shape, np.float32)
    if rng.random() < 0.5:
        noise = ndimage.gaussian_filter(noise, rng.uniform(0.3, 0.9, 2))
    return noise / noise.std()


def _as_picture(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a viewer exports it: stretched until it clips, perhaps blurred, perhaps grainier."""
    if rng.random() < 0.5:
        image = ndimage.gaussian_filter(image, rng.uniform(0.3, 0.8))
    low, high = np.percentile(image[::2, ::2], [rng.uniform(0, 6), 100 - rng.uniform(0, 2)])
    image = (image - low) / max(high - low, 1e-3)
    image = image + rng.uniform(0, 0.07) * _grain(rng, image.shape)
    return (np.clip(image, 0, 1) ** np.exp(rng.normal(0, 0.3))).astype(np.float32)


def _lone_picture(stack: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A single picture may be the RPE slab, or a projection of much of the depth."""
    rpe, _, total, *_, outer, choroid = stack[: len(SLABS)]
    if rng.random() < 0.35:
        return _as_picture(rpe, rng)
    weights = rng.dirichlet([1, 1.5, 0.5, 1])
    return _as_picture(np.tensordot(weights, np.stack([rpe, total, outer, choroid]), 1), rng)


def varied_features(stack: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mostly every channel, each a little disturbed; otherwise one, two or three pictures alone."""
    kind = rng.random()
    if kind < 0.17:
        return picture_features([_lone_picture(stack, rng)])
    if kind < 0.3:
        pictures = list(stack[: 2 if kind < 0.2 else 3])
        return picture_features([_as_picture(p, rng) for p in pictures] if rng.random() < 0.4 else pictures)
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
    """A flipped square, near `centre` if one is given. It is seldom transposed: artefacts run along B-scans."""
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
