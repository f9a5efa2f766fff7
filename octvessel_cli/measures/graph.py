"""A vessel mask as a graph: smooth centre lines that run between branch points and free ends."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from octvessel_cli.compiled import kernel

STEP_UM = 30.0
"""About how far apart the points of a centre line are."""

_GRID_UM = 20.0
_INSIDE = 0.42  # under a half, so that pixels which touch only at a corner stay joined
_HOLE_UM2 = 4000.0
_SPUR_UM = 130.0
_SMOOTHING_UM = 80.0
_STIFFNESS = 1.0  # keeps a parabola from following the few cells at a line's end
_KINK_UM, _KINK_COSINE = 140.0, 0.0
_HAIRPIN = 1.6  # arc over chord
_ONE_BRANCH_POINT_UM = 90.0  # thinning splits a crossing into two forks


@dataclass(frozen=True, eq=False)
class Graph:
    """Positions are micrometres from the centre of pixel ``[0, 0]``: down, then across."""

    lines: tuple[np.ndarray, ...]
    """Each ``[n, 2]``, evenly spaced."""
    free_ends: np.ndarray
    """``[line, 2]``: whether its first and its last point meet no other line."""
    branch_points: np.ndarray
    """``[m, 2]``. A crossing is one too."""


def find_graph(mask: np.ndarray, pixel_um: tuple[float, float]) -> Graph:
    """Thin the mask on a square grid, prune its spurs, and smooth what is left."""
    size_um = np.multiply(mask.shape, pixel_um)
    shape = np.maximum(np.rint(size_um / _GRID_UM), 1).astype(int)
    fine = _resampling(mask.shape[0], shape[0]) @ mask @ _resampling(mask.shape[1], shape[1]).T > _INSIDE
    holes, _ = ndimage.label(~fine)
    fine |= (np.bincount(holes.ravel()) * _GRID_UM**2 < _HOLE_UM2)[holes]

    skeleton = np.pad(skeletonize(fine), 1)
    _drop_corners(skeleton)
    paths, free = _paths(skeleton)
    for path, ends in zip(paths, free, strict=True):
        if ends.any() and len(path) * _GRID_UM < _SPUR_UM:
            skeleton[tuple(path[1 - ends[0] : len(path) - 1 + ends[1]].T)] = False
    _drop_corners(skeleton)
    paths, free = _paths(skeleton)

    def to_um(cells: np.ndarray) -> np.ndarray:
        return (cells - 0.5) * size_um / shape - np.divide(pixel_um, 2)

    lines, free_ends = [], []
    for path, (first, last) in zip(paths, free, strict=True):
        hairpin = len(path) > _HAIRPIN * np.abs(path[-1] - path[0]).max()
        cuts = [0, *(_kinks(path) if hairpin else ()), len(path) - 1]
        for start, stop in pairwise(cuts):
            if stop - start > 2:
                lines.append(_smooth(to_um(path[start : stop + 1]), _SMOOTHING_UM))
                free_ends.append((first and start == 0, last and stop == cuts[-1]))
    forks = np.array([path[[0, -1]] for path in paths]).reshape(-1, 2, 2)[~free]
    return Graph(tuple(lines), np.array(free_ends, bool), _merged(to_um(forks), _ONE_BRANCH_POINT_UM))


def _resampling(old: int, new: int) -> np.ndarray:
    """Linear interpolation as a matrix."""
    centres = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return np.maximum(1 - np.abs(np.arange(old) - centres[:, None]), 0).astype(np.float32)


def _paths(skeleton: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The runs of cells between forks and ends, with those included, and which of their ends are free."""
    cells, stops, degree = _trace(skeleton)
    paths = np.split(cells, stops)[:-1]
    ends = np.array([path[[0, -1]] for path in paths], int).reshape(-1, 2, 2)
    return paths, degree[ends[..., 0], ends[..., 1]] < 3


@kernel
def _drop_corners(skeleton: np.ndarray) -> None:
    """Remove each cell whose neighbours hang together without it, so that a line's cells have just two."""
    for r, c in np.argwhere(skeleton):
        around = (
            *(skeleton[r, c + 1], skeleton[r - 1, c + 1], skeleton[r - 1, c], skeleton[r - 1, c - 1]),
            *(skeleton[r, c - 1], skeleton[r + 1, c - 1], skeleton[r + 1, c], skeleton[r + 1, c + 1]),
        )
        groups = count = 0
        for k in range(0, 8, 2):
            groups += not around[k] and (around[k + 1] or around[(k + 2) % 8])
            count += around[k] + around[k + 1]
        if groups == 1 and count > 1:
            skeleton[r, c] = False


@kernel
def _trace(skeleton: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    steps = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))
    where = np.argwhere(skeleton)
    degree = np.zeros(skeleton.shape, np.int8)
    for r, c in where:
        for dr, dc in steps:
            degree[r, c] += skeleton[r + dr, c + dc]
    cells, stops = np.empty((4 * len(where), 2), np.int64), np.empty(len(where), np.int64)
    todo, count, paths = degree == 2, 0, 0
    for rings in (False, True):  # a closed ring has no end to start from, so those come last
        for r, c in where:
            if not (todo[r, c] if rings else degree[r, c] != 2):
                continue
            todo[r, c] = False
            for dr, dc in steps:
                if todo[r + dr, c + dc] or (degree[r, c] == 1 and degree[r + dr, c + dc] > 2):
                    count = _walk(skeleton, todo, (r, c), (r + dr, c + dc), cells, count)
                    stops[paths] = count
                    paths += 1
    return cells[:count], stops[:paths], degree


@kernel
def _walk(
    skeleton: np.ndarray,
    todo: np.ndarray,
    last: tuple[int, int],
    here: tuple[int, int],
    cells: np.ndarray,
    count: int,
) -> int:
    cells[count] = last
    while True:
        count += 1
        cells[count] = here
        if not todo[here]:
            return count + 1
        todo[here], onward = False, here
        for r in range(here[0] - 1, here[0] + 2):
            for c in range(here[1] - 1, here[1] + 2):
                if skeleton[r, c] and (r, c) != here and (r, c) != last:
                    onward = (r, c)
        last, here = here, onward


@kernel
def _smooth(points: np.ndarray, sigma_um: float) -> np.ndarray:
    """Local parabolas, at even steps. Unlike a blur, they keep a line's ends and its bends in place."""
    along = np.zeros(len(points))
    for k in range(1, len(points)):
        along[k] = along[k - 1] + np.hypot(points[k, 0] - points[k - 1, 0], points[k, 1] - points[k - 1, 1])
    places = np.linspace(0, along[-1], max(round(along[-1] / STEP_UM), 2) + 1)
    out, moments, sums = np.empty((len(places), 2)), np.empty(5), np.empty((3, 2))
    for i, place in enumerate(places):
        moments[:], sums[:] = 0, 0
        for k in range(np.searchsorted(along, place - 3 * sigma_um), len(points)):
            s = (along[k] - place) / sigma_um
            if s > 3:
                break
            weight = np.exp(-0.5 * s * s)
            for power in range(5):
                moments[power] += weight
                if power < 3:
                    sums[power, 0] += weight * points[k, 0]
                    sums[power, 1] += weight * points[k, 1]
                weight *= s
        m0, m1, m2, m3, m4 = moments
        m4 += _STIFFNESS
        a, b, c = m2 * m4 - m3 * m3, m2 * m3 - m1 * m4, m1 * m3 - m2 * m2  # Cramer's rule
        for axis in range(2):
            out[i, axis] = (a * sums[0, axis] + b * sums[1, axis] + c * sums[2, axis]) / (
                a * m0 + b * m1 + c * m2
            )
    return out


@kernel
def _kinks(path: np.ndarray) -> np.ndarray:
    """The sharp corners of a path. In one that doubles back, two vessels meet tip to tip."""
    reach = round(_KINK_UM / _GRID_UM)
    cosines = np.ones(len(path))
    for k in range(reach, len(path) - reach):
        ay, ax = path[k, 0] - path[k - reach, 0], path[k, 1] - path[k - reach, 1]
        by, bx = path[k + reach, 0] - path[k, 0], path[k + reach, 1] - path[k, 1]
        cosines[k] = (ay * by + ax * bx) / (np.hypot(ay, ax) * np.hypot(by, bx))
    sharpest = np.zeros(len(path), np.bool_)
    for k in range(reach, len(path) - reach):
        sharpest[k] = cosines[k] < _KINK_COSINE and cosines[k - reach : k + reach].argmin() == reach
    return np.flatnonzero(sharpest)


@kernel
def _merged(points: np.ndarray, within_um: float) -> np.ndarray:
    """One point for each huddle."""
    kept, count = np.empty_like(points), 0
    for y, x in points:
        alone = True
        for k in range(count):
            alone &= (kept[k, 0] - y) ** 2 + (kept[k, 1] - x) ** 2 > within_um**2
        if alone:
            kept[count] = y, x
            count += 1
    return kept[:count]
