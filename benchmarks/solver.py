"""The search for one surface: sweeps and a banded cut, against SciPy's exact cut on the whole graph."""

import time
from collections.abc import Callable

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from octvessel_cli.graph.cut import grid_pairs, optimal_surface
from octvessel_cli.graph.sweeps import sweep

SHAPE = (64, 64, 128)
STEP_LIMIT = 2
BAND = 9
UNLIMITED = 2**30


def scipy_surface(
    costs: np.ndarray, pairs: np.ndarray, lower: np.ndarray | int, upper: np.ndarray | int
) -> np.ndarray:
    """The lowest optimal surface, by SciPy's maximum flow on the graph with every arc stored."""
    columns, levels = costs.shape
    node = np.arange(costs.size).reshape(costs.shape)
    source, sink = costs.size, costs.size + 1
    tails, heads = [node[:, 1:], np.full(columns, source)], [node[:, :-1], node[:, 0]]
    for (i, j), shift in ((pairs.T, lower), (pairs.T[::-1], -upper)):
        implied = np.arange(levels) + np.broadcast_to(shift, len(pairs))[:, None]
        tails.append(node[i])
        heads.append(np.where(implied < levels, node[j, :1] + implied.clip(0), sink))
    arcs = np.unique([np.concatenate(ends, axis=None) for ends in (tails, heads)], axis=1)
    weight, stepped = np.diff(costs.astype(np.int32)).ravel(), node[:, 1:].ravel()
    tail = np.r_[arcs[0], np.where(weight < 0, source, stepped)]
    head = np.r_[arcs[1], np.where(weight < 0, stepped, sink)]
    capacity = np.r_[np.full(arcs.shape[1], UNLIMITED - 1), abs(weight)].astype(np.int32)
    graph = sparse.csr_array((capacity, (tail, head)), shape=(sink + 1, sink + 1))
    residual = graph - csgraph.maximum_flow(graph, source, sink).flow
    reached = csgraph.breadth_first_order(residual > 0, source, return_predecessors=False)
    return np.bincount(reached[reached < source] // levels, minlength=columns) - 1


def banded_surface(costs: np.ndarray) -> np.ndarray:
    """Sweeps find a band, and the exact cut decides inside it."""
    rows, columns, levels = costs.shape
    pairs = grid_pairs((rows, columns))
    guide = ndimage.uniform_filter(sweep(costs, (60, 60), 1500).astype(np.float32), 3)
    first = (np.rint(guide).astype(int) - BAND // 2).clip(0, levels - BAND).ravel()
    band = np.take_along_axis(costs.reshape(-1, levels), first[:, None] + np.arange(BAND), axis=1)
    offset = first[pairs[:, 1]] - first[pairs[:, 0]]
    return first + optimal_surface(band, pairs, -STEP_LIMIT - offset, STEP_LIMIT - offset)


def edge_costs(shape: tuple[int, int, int], above: int = 27) -> np.ndarray:
    """The dark-to-bright cost of a speckled, swollen slab of grey 100 under a grey of `above`."""
    rows, columns, levels = shape
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    top = levels * (0.45 + 0.08 * x - 0.2 * np.exp(-4 * (x**2 + y**2)))
    under = np.arange(levels) - top[..., None]
    grey = np.select([under < 0, under < 12, under < 30, under < 38], [above, 100, 50, 55], 40)
    grey = grey + np.random.default_rng(0).normal(0, 0.3 * grey)
    rise = ndimage.gaussian_filter1d(grey, 1.5, order=1)
    return np.clip(400 - 10 * rise, 0, 2000).astype(np.int16)


def timed(function: Callable[..., np.ndarray], *arguments: object) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def compare(costs: np.ndarray) -> None:
    whole = costs.reshape(-1, SHAPE[2]), grid_pairs(SHAPE[:2]), -STEP_LIMIT, STEP_LIMIT
    banded_surface(costs)  # compiles
    banded, banded_s = min((timed(banded_surface, costs) for _ in range(5)), key=lambda run: run[1])
    ours, ours_s = timed(optimal_surface, *whole)
    exact, scipy_s = timed(scipy_surface, *whole)
    print(f"  SciPy, whole graph: {scipy_s:.2f} s")
    for name, surface, seconds in (
        ("our cut, whole graph", ours, ours_s),
        ("sweeps and band", banded, banded_s),
    ):
        error = abs(surface - exact).mean()
        print(f"  {name}: {seconds:.4f} s, {scipy_s / seconds:.0f}× faster, mean distance {error:.2f} voxels")


def main() -> None:
    for name, above in (("clear", 27), ("faint", 65)):
        print("A {} edge in a simulated graph of {}×{}×{}".format(name, *SHAPE))
        compare(edge_costs(SHAPE, above))


if __name__ == "__main__":
    main()
