import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octvessel_cli.graph.sweeps import MAX_COST, MAX_JUMP, sweep


def paths_down_rows(costs, penalty, jump):
    levels = np.arange(costs.shape[2])
    price = np.minimum(penalty * abs(levels[:, None] - levels), jump)
    paths = costs.astype(np.int64)
    for row in range(1, len(costs)):
        paths[row] += (paths[row - 1, :, None, :] + price).min(axis=2)
    return paths


def both_ways(costs, penalty, jump):
    return paths_down_rows(costs, penalty, jump) + paths_down_rows(costs[::-1], penalty, jump)[::-1]


@given(
    st.integers(0, 2**32 - 1),
    st.tuples(*[st.sampled_from([0, 3, 50, 700, 40000])] * 2),
    st.sampled_from([0, 200, MAX_JUMP]),
)
def test_matches_plain_dynamic_programming(seed, penalty, jump):
    rng = np.random.default_rng(seed)
    costs = rng.integers(0, 2 * MAX_COST, rng.integers(1, (9, 12, 90))).clip(0, MAX_COST).astype(np.int16)
    along = both_ways(costs.swapaxes(0, 1), penalty[1], jump).swapaxes(0, 1)
    expected = (both_ways(costs, penalty[0], jump) + along).argmin(axis=2)
    assert np.array_equal(sweep(costs, penalty, jump), expected)


def test_follows_a_steep_wall_and_ignores_a_speck():
    truth = np.tile(np.clip(40 * (np.arange(11) - 4), 5, 85), (7, 1))
    costs = np.full((7, 11, 100), 300, np.int16)
    np.put_along_axis(costs, truth[..., None], 100, axis=2)
    costs[3, 1, 70] = 0
    assert np.array_equal(sweep(costs, (4, 2), 1000), truth)


@pytest.mark.parametrize(("cost", "jump"), [(-1, 10), (MAX_COST + 1, 10), (0, MAX_JUMP + 1)])
def test_refuses_what_could_overflow(cost, jump):
    with pytest.raises(ValueError, match="from 0 to"):
        sweep(np.full((2, 3, 4), cost, np.int16), (1, 1), jump)
