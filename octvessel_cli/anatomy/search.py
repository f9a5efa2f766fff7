"""One surface by 3-D graph search: sweeps find the band, and an exact cut decides inside it.

The cost of a depth is the expected thickness of tissue that it would put on the wrong side of the surface.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from octvessel_cli.anatomy.evidence import LOGIT_UNIT
from octvessel_cli.anatomy.layer_network import ASCAN_UM
from octvessel_cli.compiled import kernel
from octvessel_cli.graph.cut import grid_pairs, optimal_surface
from octvessel_cli.graph.sweeps import sweep

_LEVEL_COST = 40
_MOST_COST = 12 * _LEVEL_COST
_STEPS_A_LEVEL = 4
_BAND = 8
"""Steps to each side of the sweeps' answer."""
_DOUBT_REACH = 28
"""In levels. Farther from all tissue the network cannot tell above from beneath, which is no doubt."""


@dataclass(frozen=True)
class Smoothness:
    """How smooth one surface is held."""

    penalty: int
    """For the sweeps: the cost of a step of one level between neighbours."""
    blur: float
    """Of the band's centre, in A-scans."""
    limit: int
    """For the cut: the most that neighbours may differ, in steps from the band's centre."""
    lead: float = 0.0
    """For the sweeps: added to the logits, so that in doubt they take the upper edge."""


@kernel
def _beneath(logit: float | np.float32) -> np.float32:
    """The probability of lying beneath the surface. It reaches 0 and 1, so that far levels add nothing."""
    one = np.float32(1)
    x = min(max(np.float32(logit) * np.float32(1 / (6 * LOGIT_UNIT)), -one), one)
    return np.float32(0.5) + x * (np.float32(1.3) - abs(x) * (np.float32(1.1) - np.float32(0.3) * abs(x)))


@kernel
def _level_costs(logits: np.ndarray, lead: int) -> tuple[np.ndarray, np.ndarray]:
    """Each level's cost above the cheapest of its A-scan, and each A-scan's doubt in levels."""
    rows, levels, columns = logits.shape
    costs, doubt = np.empty(logits.shape, np.int16), np.zeros((rows, columns), np.float32)
    risk, spread = np.empty((levels, columns), np.float32), np.empty((levels, columns), np.float32)
    for row in range(rows):
        total, least = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
        best = np.zeros(columns, np.float32)
        for level in range(levels):
            for a in range(columns):
                share = _beneath(np.float32(logits[row, level, a]) + np.float32(lead))
                spread[level, a] = share - share * share
                risk[level, a] = here = total[a] + share - np.float32(0.5)
                total[a] += share + share - np.float32(1)
                best[a] = np.float32(level) if here < least[a] else best[a]
                least[a] = min(least[a], here)
        for level in range(levels):
            for a in range(columns):
                cost = (risk[level, a] - least[a]) * np.float32(_LEVEL_COST)
                costs[row, level, a] = min(cost, np.float32(_MOST_COST))
                near = abs(np.float32(level) - best[a]) <= np.float32(_DOUBT_REACH)
                doubt[row, a] += spread[level, a] if near else np.float32(0)
    return costs, doubt


@kernel
def _logit_at(logits: np.ndarray, row: int, level: float, a: int) -> float:
    level = min(max(level, 0.0), logits.shape[1] - 1.001)
    above = int(level)
    return logits[row, above, a] + (level - above) * (logits[row, above + 1, a] - logits[row, above, a])


@kernel
def _band_costs(logits: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """``[row, A-scan, step]``: the cost of each step of the band about `centre`."""
    rows, columns = centre.shape
    costs = np.empty((rows, columns, 2 * _BAND + 1), np.int64)
    for row in range(rows):
        for a in range(columns):
            total = np.float32(0)
            for k in range(2 * _BAND + 1):
                costs[row, a, k] = total
                level = centre[row, a] + (k + 0.5 - _BAND) / _STEPS_A_LEVEL
                total += 200 * _beneath(_logit_at(logits, row, level, a)) - 100
    return costs


@kernel
def _between_steps(logits: np.ndarray, surface: np.ndarray) -> None:
    """Move `surface`, by half a step at most, to where its logit is zero."""
    half = 0.5 / _STEPS_A_LEVEL
    for row, a in np.ndindex(surface.shape):
        above = _logit_at(logits, row, surface[row, a] - half, a)
        below = _logit_at(logits, row, surface[row, a] + half, a)
        if below > above:
            surface[row, a] += half * min(max(-(above + below) / (below - above), -1.0), 1.0)


def search_surface(
    logits: np.ndarray, smoothness: Smoothness, row_um: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find one surface in its ``[row, level, A-scan]`` logits, whose rows are `row_um` apart.

    Returns the surface and the doubt about it, both ``[row, A-scan]`` and in levels.
    """
    costs, doubt = _level_costs(logits, round(smoothness.lead * LOGIT_UNIT))
    across = max(round(smoothness.penalty * ASCAN_UM / max(row_um, ASCAN_UM)), 1)
    # No path gains by a level that has the greatest cost everywhere, so those above and below are left out.
    top, bottom = np.flatnonzero(costs.min(axis=0).min(axis=1) < _MOST_COST)[[0, -1]]
    costs = costs[:, top : bottom + 1].copy()
    rough = top + sweep(costs.transpose(0, 2, 1), (across, smoothness.penalty), 12 * smoothness.penalty)
    centre = ndimage.gaussian_filter1d(rough.astype(np.float32), smoothness.blur, axis=1, mode="nearest")
    pairs = grid_pairs(centre.shape)
    # Rows are farther apart than A-scans, and aligned only to the nearest level.
    limits = np.where(pairs[:, 1] - pairs[:, 0] == 1, smoothness.limit, 2 * smoothness.limit + _STEPS_A_LEVEL)
    steps = optimal_surface(_band_costs(logits, centre).reshape(centre.size, -1), pairs, -limits, limits)
    surface = centre + (steps.reshape(centre.shape) - _BAND).astype(np.float32) / _STEPS_A_LEVEL
    _between_steps(logits, surface)
    return surface, doubt
