import numpy as np
import pytest

from cgl.imaging.compositing import composite_pixels


@pytest.mark.parametrize("translucent_fraction", [0, 0.01, 1], ids=["none", "sparse", "dense"])
@pytest.mark.parametrize("color", [None, (250, 3, 90)], ids=["image", "color"])
def test_composite_pixels_blends_a_slice_in_place(translucent_fraction, color):
    rng = np.random.default_rng(0)
    canvas, pixels = (rng.integers(0, 256, (side, side, 3), np.uint8) for side in (60, 40))
    is_translucent = rng.random((40, 40)) < translucent_fraction
    alpha = np.where(is_translucent, rng.integers(1, 255, (40, 40)), rng.choice([0, 255], (40, 40)))
    source, region = color or pixels, np.s_[5:45, 10:50]
    expected = canvas.astype(float)
    expected[region] += alpha[..., None] / 255 * (source - expected[region])
    composite_pixels(canvas[region], source, alpha.astype(np.uint8))
    errors = np.abs(canvas - expected)
    assert errors.max() < 1
    assert not errors[region][~is_translucent].any()


@pytest.mark.parametrize("region", [np.s_[1:3, 2:5], np.s_[1:2, 2:5], np.s_[1:3, 2:3]])
@pytest.mark.parametrize("is_masked", [False, True])
def test_composite_pixels_fills_only_the_slice(region, is_masked):
    canvas, expected = np.zeros((2, 4, 6, 3), np.uint8)
    expected[region] = (1, 2, 3)
    alpha = np.full(canvas[region].shape[:2], 255, np.uint8) if is_masked else None
    composite_pixels(canvas[region], (1, 2, 3), alpha)
    assert np.array_equal(canvas, expected)
