import numpy as np
import pydicom
import pytest
from PIL import Image

from octvessel_cli.anatomy.upright import is_upside_down
from octvessel_cli.lab.simulation.cubes import Acquisition, simulate
from octvessel_cli.scan import Spacing


def both_ways(voxels, depth_um):
    spacing = Spacing(30, depth_um, 30)
    return is_upside_down(voxels, spacing), is_upside_down(voxels[:, ::-1], spacing)


@pytest.mark.parametrize("name", ["disc", "macula"])
def test_real_cubes(data, name):
    assert both_ways(pydicom.dcmread(data / "real" / "cubes" / f"{name}.dcm").pixel_array, 3.1) == (
        False,
        True,
    )


@pytest.mark.parametrize(
    ("folder", "depth_um", "count"), [("disc-bscans", 2.6, 37), ("cirrus-bscans", 1.953, 4)]
)
def test_real_bscans(data, folder, depth_um, count):
    paths = [path for path in (data / "real" / folder).glob("*.png") if "layers" not in path.name]
    verdicts = [both_ways(np.stack([np.array(Image.open(path))] * 2), depth_um) for path in paths]
    assert verdicts == [(False, True)] * count


@pytest.mark.parametrize("severity", [0, 0.5, 1])
def test_swollen_discs(severity):
    simulated = simulate(3, severity=severity, acquisition=Acquisition(shape=(16, 512, 100)))
    voxels, depth_um = simulated.scan.voxels, simulated.scan.spacing.depth_um
    assert both_ways(voxels, depth_um) == (False, True)
    above_um = (simulated.surfaces.ilm[:, None] - np.arange(512)[:, None]) * depth_um
    hazy = voxels + 10 * ((above_um > 0) & (above_um < 200))
    assert not both_ways(hazy, depth_um)[0]


@pytest.mark.parametrize("inner", [45, 60, 80, 110])
def test_a_dim_inner_retina_is_not_taken_for_the_choroid(inner):
    levels = np.repeat([27, inner, 200, 27], [100, 60, 12, 100])
    voxels = levels[:, None] * np.random.default_rng(0).normal(1, 0.2, (16, len(levels), 60))
    assert not both_ways(voxels, 4)[0]


@pytest.mark.parametrize("depth_um", [2, 12, 40])
def test_no_retina_is_left_alone(depth_um):
    rng, shape = np.random.default_rng(0), (16, 300, 60)
    for voxels in (
        rng.integers(0, 256, shape),
        rng.exponential(20, shape),
        np.zeros(shape),
        np.full((8, 8, 8), 9),
    ):
        assert both_ways(voxels, depth_um) == (False, False)


def phantom(fibres, rpe, choroid, *, dome_um=0, fades=False, beneath=15, haze=15):
    """Flat grey levels under a vitreous of 15, at 7.8 µm in depth."""
    across, along = np.ogrid[-3:3:12j, -3:3:60j]
    swelling_um = dome_um * np.exp(-(across**2 + along**2) / 1.6)[:, None]
    z = np.arange(256)[:, None] * 7.8 - (1150 + 15 * along + 9 * across)[:, None]
    under = beneath + (choroid - beneath) * (np.exp(-z.clip(0) / 150) if fades else z < 200)
    ends = [-360 - swelling_um, -290 - swelling_um, -240, -30, 0]
    levels = np.select([z < end for end in ends], [15, haze, fibres, 70, rpe], under)
    return np.random.default_rng(0).normal(levels, 6).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("fibres", "rpe"), [(140, 220), (230, 170)])
@pytest.mark.parametrize("dome_um", [0, 400])
@pytest.mark.parametrize("choroid", [{"fades": True}, {}, {"beneath": 0}, {"beneath": 100}])
def test_layered_phantoms(fibres, rpe, dome_um, choroid):
    assert both_ways(phantom(fibres, rpe, 100, dome_um=dome_um, **choroid), 7.8) == (False, True)


@pytest.mark.parametrize(("fibres", "rpe"), [(140, 220), (230, 170)])
@pytest.mark.parametrize("dark", [5, 15])
def test_without_a_choroid_only_a_dome_tells(fibres, rpe, dark):
    assert both_ways(phantom(fibres, rpe, dark, beneath=dark), 7.8) == (False, False)
    assert both_ways(phantom(fibres, rpe, dark, beneath=dark, dome_um=300), 7.8) == (False, True)


@pytest.mark.parametrize("dome_um", [0, 400])
def test_haze_is_not_taken_for_the_choroid(dome_um):
    assert not both_ways(phantom(200, 220, 110, haze=55, dome_um=dome_um), 7.8)[0]


@pytest.mark.parametrize("choroid", [115, 125, 135])
def test_a_ragged_edge_is_not_taken_for_a_dome(choroid):
    assert not both_ways(phantom(170, 170, choroid), 7.8)[0]
