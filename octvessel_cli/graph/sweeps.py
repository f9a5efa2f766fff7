"""A nearly optimal surface over a grid, by dynamic programming along its rows and columns."""

import numpy as np

from octvessel_cli.compiled import in_slices, kernel

MAX_COST = 2000
# A sweep's value is at most a cost plus a jump, and four of them must fit an int16.
MAX_JUMP = 6000


def sweep(costs: np.ndarray, penalty: tuple[int, int], jump: int) -> np.ndarray:
    """Choose a level for each grid point from the cheapest paths that reach it from four directions.

    Parameters
    ----------
    costs
        int16 ``[row, column, level]``, from 0 to `MAX_COST`.
    penalty
        The cost of each level of a step from row to row, and from column to column.
    jump
        The most that one step costs, however high: up to `MAX_JUMP`.

    Returns
    -------
    ``[row, column]`` int32.

    References
    ----------
    Hirschmüller, Stereo processing by semiglobal matching and mutual information, IEEE TPAMI 2008;30:328.
    doi:10.1109/TPAMI.2007.1166. Here a step's penalty grows with its height, so that steep walls can be
    followed.
    """
    if costs.ndim != 3 or costs.dtype != np.int16 or costs.size == 0:
        raise ValueError(f"costs must be int16 [row, column, level], not {costs.dtype} {costs.shape}")
    if min(penalty) < 0 or not 0 <= jump <= MAX_JUMP:
        raise ValueError(f"penalties must not be negative, and jump must be from 0 to {MAX_JUMP}")
    costs = np.ascontiguousarray(costs)
    if costs.view(np.uint16).max() > MAX_COST:
        raise ValueError(f"costs must be from 0 to {MAX_COST}")
    rows, columns, _ = costs.shape
    total, levels = np.empty_like(costs), np.empty((rows, columns), np.int32)
    down, along, cap = int(penalty[0]), int(penalty[1]), int(jump)
    in_slices(lambda part: _across_rows(costs, total, part.start, part.stop, down, cap), columns)
    in_slices(lambda part: _along_rows(costs[part], total[part], levels[part], along, cap), rows)
    return levels


@kernel
def _spread(source: np.ndarray, result: np.ndarray, margin: int, step: int, price: int) -> None:
    """Let each level be reached from `step` levels away as well."""
    count = len(source) - 2 * margin
    before, here, after = source[margin - step :], source[margin:], source[margin + step :]
    out, extra = result[margin:], np.int16(price)
    for level in range(count):
        out[level] = min(here[level], np.int16(min(before[level], after[level]) + extra))


@kernel
def _advance(
    path: np.ndarray, spare: np.ndarray, costs: np.ndarray, total: np.ndarray, penalty: int, jump: int
) -> None:
    """Extend the cheapest paths by a grid point, add them to `total`, and prepare the next step.

    `path` holds the price of arriving at each level, between two margins. Steps of 1, 2, 4, ... levels in
    turn add up to a step of any height, and unlike a running minimum they vectorise.
    """
    count = len(costs)
    margin = (len(path) - count) // 2
    inner, least = path[margin:], np.int16(MAX_COST + MAX_JUMP)
    for level in range(count):
        value = np.int16(inner[level] + costs[level])
        inner[level] = value
        total[level] += value
        least = min(least, value)
    step, source, result = 1, path, spare
    while step < count and step * penalty < jump:
        _spread(source, result, margin, step, step * penalty)
        step, source, result = 2 * step, result, source
    reached, cap = source[margin:], np.int16(jump)
    if source is path:  # one array in the loop, or the compiler's check for overlap turns vectors off
        for level in range(count):
            inner[level] = min(np.int16(inner[level] - least), cap)
    else:
        for level in range(count):
            inner[level] = min(np.int16(reached[level] - least), cap)


@kernel
def _new_paths(count: int, levels: int) -> np.ndarray:
    paths = np.full((count, 3 * levels), MAX_COST + 2 * MAX_JUMP, np.int16)
    paths[:, levels : 2 * levels] = 0
    return paths


@kernel
def _across_rows(
    costs: np.ndarray, total: np.ndarray, start: int, stop: int, penalty: int, jump: int
) -> None:
    rows, _, levels = costs.shape
    for column in range(start, stop):
        paths = _new_paths(3, levels)
        for row in range(rows):
            total[row, column] = 0
            _advance(paths[0], paths[2], costs[row, column], total[row, column], penalty, jump)
        for row in range(rows - 1, -1, -1):
            _advance(paths[1], paths[2], costs[row, column], total[row, column], penalty, jump)


@kernel
def _along_rows(costs: np.ndarray, total: np.ndarray, chosen: np.ndarray, penalty: int, jump: int) -> None:
    rows, columns, levels = costs.shape
    for row in range(rows):
        paths = _new_paths(3, levels)
        for column in range(columns):
            _advance(paths[0], paths[2], costs[row, column], total[row, column], penalty, jump)
        for column in range(columns - 1, -1, -1):
            sums = total[row, column]
            _advance(paths[1], paths[2], costs[row, column], sums, penalty, jump)
            least = sums[0]
            for level in range(levels):
                least = min(least, sums[level])
            level = 0
            while sums[level] != least:
                level += 1
            chosen[row, column] = level
