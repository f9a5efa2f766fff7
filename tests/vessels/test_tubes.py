import numpy as np
import pytest
from scipy import sparse

from octvessel_cli.vessels.tubes import find_tubes


@pytest.mark.parametrize("degrees", [0, 20, 45, 90])
@pytest.mark.parametrize("pixel_um", [(30, 30), (47, 12)])
def test_a_straight_vessel_is_one_chain_of_its_own_radius(degrees, pixel_um):
    y, x = np.arange(-900, 900, pixel_um[0])[:, None] + 7, np.arange(-700, 700, pixel_um[1]) + 5
    angle = np.radians(degrees)
    tubes = find_tubes(abs(x * np.cos(angle) + y * np.sin(angle)) < 60, pixel_um)
    assert np.median(tubes.radius_um) == pytest.approx(60, abs=0.6 * max(pixel_um))
    count = len(tubes.radius_um)
    links = sparse.coo_array((np.ones(len(tubes.pairs)), tubes.pairs.T), (count, count))
    assert sparse.csgraph.connected_components(links)[0] == 1
