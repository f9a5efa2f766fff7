"""The papers' methods."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from octvessel_cli.lab.evaluation.scores import dice
from octvessel_cli.networks.devices import to_arrays
from octvessel_cli.vessels import hu
from octvessel_cli.vessels.islam import IslamMethod, IslamNetwork
from octvessel_cli.vessels.models import load_method, load_model
from octvessel_cli.vessels.plausible import holds_vessels
from tests.traced import traced_picture

CPU = torch.device("cpu")
PAPERS = ["islam", "hu", "niemeijer"]


@pytest.mark.parametrize("name", PAPERS)
def test_a_shipped_method_finds_vessels_on_an_uneven_grid_at_any_grey_scale(name):
    picture, truth = (part.repeat(2, axis=1) for part in traced_picture())
    method = load_method(name, CPU, stride=8)[0]
    probability = method.from_pictures([picture.astype(np.float32)], (30, 15))
    assert dice(method.mask(probability, (30, 15), None), truth) > 0.65
    assert np.abs(method.from_pictures([picture * 200.0 + 900], (30, 15)) - probability).mean() < 0.005


@pytest.mark.parametrize("name", PAPERS)
@pytest.mark.parametrize("blur", [0, 1.5])
def test_no_method_finds_vessels_in_noise(name, blur):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random((70, 90), np.float32), blur)
    method = load_model(name, "cpu").method
    assert not method.mask(method.from_pictures([noise], (30, 30)), (30, 30), None).any()


def test_islam_ships_the_network_and_the_stride_of_the_paper():
    method = load_method("islam", CPU)[0]
    layers = [
        m for m in method.network.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.ConvTranspose2d)
    ]
    assert (len(layers), sum(w.numel() for w in method.network.parameters())) == (13, 466_562)
    assert method.stride == 1


@pytest.mark.parametrize(("stride", "columns"), [(1, [0, 1, 2, 3]), (2, [0, 2, 3])])
def test_islam_averages_the_patches_that_cover_a_pixel(stride, columns):
    torch.manual_seed(0)
    method = IslamMethod(to_arrays(IslamNetwork()), {"stride": stride}, CPU)
    planes = np.random.default_rng(0).standard_normal((3, 33, 35), np.float32)
    each = [
        method.predict(planes[:, r : r + 32, c : c + 32])[10 - r, 20 - c] for r in (0, 1) for c in columns
    ]
    assert method.predict(planes)[10, 20] == pytest.approx(np.mean(each), abs=1e-5)


def test_otsu_does_not_split_a_map_that_is_all_but_zero():
    method = IslamMethod(to_arrays(IslamNetwork()), {"stride": 1}, CPU)
    truth = traced_picture()[1]
    np.testing.assert_array_equal(method.mask(0.05 + 0.3 * truth, (30, 30), None), truth)
    assert not method.mask(0.03 * truth, (30, 30), None).any()


def test_the_templates_hide_the_edge_of_the_opening_and_not_a_vessel_that_crosses_it():
    y, x = np.indices((110, 130)) - np.array([50, 70])[:, None, None]
    radius = np.hypot(y, x / 1.2)
    edge, vessel = abs(radius - 25) < 1.5, abs(y) < 1.5
    image = 1 - (edge | vessel).astype(np.float32)
    plain, hidden = (hu.HuMethod.responses(image, opening)[-1] for opening in (radius < 0, radius < 25))
    assert hidden[edge & (abs(y) > 12)].mean() < 0.5 * plain[edge & (abs(y) > 12)].mean()
    assert hidden[edge & vessel].mean() > 0.8 * plain[edge & vessel].mean()
    assert (plain[:, 10].argmax(), plain[:, 120].argmax()) == (50, 50)


def test_the_vote_removes_specks_and_hairs_and_keeps_vessels():
    mask = np.zeros((20, 30), bool)
    mask[3:5] = mask[10] = mask[15, 7] = True
    assert np.flatnonzero(hu.vote(mask, (30, 30)).any(axis=1)).tolist() == [3, 4]


def test_specks_are_no_vessels():
    truth = traced_picture()[1]
    assert holds_vessels(truth, (30, 30))
    assert not holds_vessels(np.random.default_rng(0).random(truth.shape) < 0.15, (30, 30))
