import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from octvessel_cli.errors import InputError
from octvessel_cli.readers.tracings import read_tracing
from tests.traced import SHAPE, save, traced_picture

PICTURE, MASK = traced_picture()
LEFT = (np.arange(SHAPE[1]) < 30)[:, None]


def painted(ink, ground):
    return np.where(MASK[..., None], ink, ground).astype(np.uint8)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    "pixels",
    [
        MASK,
        MASK.astype(np.uint8),
        MASK.astype(np.uint16) * 65535,
        ~MASK,
        painted(np.where(LEFT, 255, 1), 0)[..., 0],
        painted((253, 231, 36, 255), (68, 1, 84, 255)),
        painted((0, 0, 90), (0, 0, 0)),
        painted(np.where(LEFT, (255, 0, 0), (0, 0, 200)), (0, 0, 0)),
        painted((255, 255, 0), (255, 255, 255)),
        painted((0, 0, 0, 255), (0, 0, 0, 0)),
        painted((0, 200, 0, 100), (255, 255, 255, 0)),
        painted((0, 200, 0, 255), (0, 0, 0, 255)),
    ],
)
def test_any_colour_on_any_plain_ground(tmp_path, pixels, suffix):
    np.testing.assert_array_equal(read_tracing(save(tmp_path / f"a{suffix}", pixels), SHAPE, (30, 30)), MASK)


@pytest.mark.parametrize("factor", [1.5, 2.37, 4, 10.24])
@pytest.mark.parametrize("smoothing", [Image.Resampling.NEAREST, Image.Resampling.BICUBIC])
def test_enlarged_by_any_factor(tmp_path, factor, smoothing):
    size = round(SHAPE[1] * factor), round(SHAPE[0] * factor)
    Image.fromarray(painted((200, 0, 0), (0, 0, 0))).resize(size, smoothing).save(tmp_path / "a.png")
    assert (read_tracing(tmp_path / "a.png", SHAPE, (30, 30)) != MASK).sum() <= 0.02 * MASK.sum()


@pytest.mark.parametrize("labels", [1, 1 + np.arange(SHAPE[0])[:, None] // 20])
@pytest.mark.parametrize("factor", [1, 3])
def test_labels_beside_the_strokes_of_a_soft_brush(tmp_path, labels, factor):
    brushed = 255 * ndimage.gaussian_filter(MASK * LEFT.T * 1.0, 0.6)
    pixels = np.maximum(brushed, MASK * labels).astype(np.uint8).repeat(factor, 0).repeat(factor, 1)
    assert (read_tracing(save(tmp_path / "a.png", pixels), SHAPE, (30, 30)) != MASK).mean() < 0.005


def test_a_label_for_each_segment(tmp_path):
    pixels = (MASK * (1 + np.arange(SHAPE[1]) // 2)).astype(np.uint8)
    assert (read_tracing(save(tmp_path / "a.png", pixels), SHAPE, (30, 30)) != MASK).mean() < 0.005


@pytest.mark.parametrize("quality", [85, 98, 100])
def test_a_jpegs_noise_is_no_label(tmp_path, quality):
    path = save(tmp_path / "a.jpg", MASK.astype(np.uint8) * 255, quality=quality)
    np.testing.assert_array_equal(read_tracing(path, SHAPE, (30, 30)), MASK)


def test_a_smoothed_colour_map(tmp_path):
    picture = Image.fromarray(painted((253, 231, 36), (68, 1, 84)))
    picture.resize((3 * SHAPE[1], 3 * SHAPE[0])).save(tmp_path / "a.png")
    assert (read_tracing(tmp_path / "a.png", SHAPE, (30, 30)) != MASK).sum() <= 0.02 * MASK.sum()


def test_drawn_in_the_true_proportions_of_an_uneven_grid(tmp_path):
    path = save(tmp_path / "a.png", MASK.repeat(3, axis=0))
    np.testing.assert_array_equal(read_tracing(path, SHAPE, (45, 15)), MASK)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (MASK.T, "proportions"),
        (MASK[::2, ::2], "or larger"),
        (MASK & False, "empty"),
        (MASK | True, "empty"),
        (np.zeros((*SHAPE, 4), np.uint8), "empty"),
        (painted((255, 0, 0), PICTURE[..., None]), "no plain background"),
        (np.indices(SHAPE)[1] < 36, "no plain background"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, pixels, cause):
    with pytest.raises(InputError, match=cause):
        read_tracing(save(tmp_path / "a.png", pixels), SHAPE, (30, 30))
