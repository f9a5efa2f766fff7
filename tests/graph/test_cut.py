import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.solver import scipy_surface
from octvessel_cli.graph.cut import grid_pairs, optimal_surface

seeds = st.integers(0, 2**32 - 1)


@settings(max_examples=300)
@given(seeds)
def test_matches_brute_force_and_refuses_what_is_infeasible(seed):
    rng = np.random.default_rng(seed)
    columns, levels, count = rng.integers(1, 6), rng.integers(1, 6), rng.integers(0, 7)
    costs = rng.integers(-4, 5, (columns, levels))
    pairs = rng.integers(0, columns, (count, 2))
    lower = rng.integers(-3, 2, count)
    upper = lower + rng.integers(0, 5, count)
    surfaces = np.array(list(itertools.product(range(levels), repeat=columns)))
    steps = surfaces[:, pairs[:, 1]] - surfaces[:, pairs[:, 0]]
    feasible = surfaces[((steps >= lower) & (steps <= upper)).all(axis=1)]
    if len(feasible) == 0:
        with pytest.raises(ValueError, match="no surface"):
            optimal_surface(costs, pairs, lower, upper)
        return
    totals = costs[np.arange(columns), feasible].sum(axis=1)
    lowest_optimum = feasible[totals == totals.min()].min(axis=0)
    assert optimal_surface(costs, pairs, lower, upper).tolist() == lowest_optimum.tolist()


@settings(max_examples=150)
@given(seeds, st.booleans(), st.sampled_from([2, 10, 1000]))
def test_matches_scipys_maximum_flow(seed, on_grid, spread):
    rng = np.random.default_rng(seed)
    shape, levels = rng.integers(2, 14, 2), rng.integers(2, 20)
    columns = shape.prod()
    pairs = grid_pairs(shape) if on_grid else rng.integers(0, columns, (2 * columns, 2))
    costs = rng.integers(0, spread, (columns, levels))
    feasible = rng.integers(0, levels, columns) // rng.integers(1, 8)
    steps = feasible[pairs[:, 1]] - feasible[pairs[:, 0]]
    lower, upper = steps - rng.integers(0, 4, len(pairs)), steps + rng.integers(0, 4, len(pairs))
    expected = scipy_surface(costs, pairs, lower, upper)
    assert optimal_surface(costs, pairs, lower, upper).tolist() == expected.tolist()


def test_two_coupled_surfaces_keep_their_distance():
    costs = np.array([[9, 9, 0, 9, 9, 9], [9, 9, 0, 1, 2, 9]], np.uint8)
    assert optimal_surface(costs, np.array([[0, 1]]), 2, 3).tolist() == [2, 4]


def test_grid_pairs_run_across_rows_and_then_along_them():
    assert grid_pairs((2, 3)).tolist() == [[0, 3], [1, 4], [2, 5], [0, 1], [1, 2], [3, 4], [4, 5]]


@pytest.mark.parametrize(
    ("costs", "pairs", "limit", "message"),
    [
        (np.zeros((2, 3)), [[0, 1]], 1, "costs must"),
        (np.zeros((2, 3), int), [[0, 2]], 1, "columns from 0 to 1"),
        (np.zeros((2, 3), int), [0, 1], 1, "pairs must"),
        (np.zeros((2, 3), int), [[0, 1]], 1.5, "limits must"),
    ],
)
def test_malformed_arguments_are_refused(costs, pairs, limit, message):
    with pytest.raises(ValueError, match=message):
        optimal_surface(costs, pairs, -limit, limit)
