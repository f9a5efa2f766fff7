import numpy as np

from octvessel_cli.vessels.profiles import read_profiles


def test_bins_average_parts_of_voxels_and_are_nan_outside_the_window():
    voxels = np.zeros((2, 6, 3), np.uint8)
    voxels[0, :, 2] = voxels[1, :, 0] = [10, 20, 40, 80, 160, 240]
    first = np.array([[0, 0, -1.5], [1, 0, 0]])
    profiles = read_profiles(voxels, voxels.any(axis=1), first, 2, 3)
    np.testing.assert_allclose(profiles, [[np.nan, 15, 60], [22.5, 90, np.nan]])
