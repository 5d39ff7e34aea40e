import cv2
import numpy as np
import pytest

from cgl.imaging.extension import extend_photo, find_extendable_edges
from cgl.imaging.filters import Edges

NO_SALIENCY = np.zeros((8, 8), np.float32)


def draw_backdrop(function, side=400, noise_sigma=0):
    """Return a gray image of `function(x, y)`, with x and y in 0..1."""
    y, x = (np.mgrid[:side, :side] + 0.5) / side
    levels = function(x, y) + np.random.default_rng(0).normal(0, noise_sigma, (side, side))
    return np.dstack([np.rint(levels).clip(0, 255).astype(np.uint8)] * 3)


def compute_vignette(x, y):
    return 230 - 120 * ((x - 0.5) ** 2 + (y - 0.4) ** 2)


def compute_horizon(x, y):
    return np.where(y < 0.6, 210, 120)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (compute_vignette, Edges(True, True, True, True)),
        (compute_horizon, Edges(True, True, True, True)),
        (lambda x, y: compute_horizon(y, x), Edges(True, False, True, False)),
        (lambda x, y: compute_horizon(x, y - 0.4 * (x - 0.5)), Edges(False, True, False, True)),
        (
            lambda x, y: 220 - 150 * ((abs(y - 0.5) < 0.005) & (x > 0.5)),
            Edges(True, True, False, True),
        ),
        (lambda x, y: 128 + 60 * np.sin(90 * x) * np.sin(90 * y), Edges(*[False] * 4)),
    ],
    ids=["vignette", "horizon", "vertical_step", "sloped_horizon", "cord", "texture"],
)
def test_find_extendable_edges_classifies_backdrop(function, expected):
    assert find_extendable_edges(draw_backdrop(function, noise_sigma=1), NO_SALIENCY) == expected


def test_find_extendable_edges_rejects_smooth_subject_at_edge():
    saliency = NO_SALIENCY.copy()
    saliency[4:, 3:5] = 1
    edges = find_extendable_edges(draw_backdrop(compute_vignette), saliency)
    assert edges == Edges(True, True, True, False)


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (90, 70)])
def test_extend_photo_keeps_uniform_color_exactly(shape):
    extended = extend_photo(np.full((*shape, 3), (250, 9, 77), np.uint8), Edges(1, 20, 33, 4))
    assert extended.shape == (shape[0] + 24, shape[1] + 34, 3)
    assert (extended == (250, 9, 77)).all()


def test_extend_photo_preserves_interior():
    pixels = draw_backdrop(compute_vignette, noise_sigma=3)
    extended = extend_photo(pixels, Edges(10, 20, 30, 40))
    np.testing.assert_array_equal(extended[24:416, 14:406], pixels[4:-4, 4:-4])


def test_extend_photo_has_no_seam():
    extended = extend_photo(draw_backdrop(compute_vignette), Edges(90, 200, 150, 60)).astype(int)
    assert max(np.abs(np.diff(extended, axis=axis)).max() for axis in (0, 1)) <= 3


def test_extend_photo_continues_gradient():
    extended = extend_photo(draw_backdrop(lambda x, y: 100 + 100 * y), Edges(0, 100, 0, 100))
    assert extended[0].mean() < 97
    assert extended[-1].mean() > 203


def test_extend_photo_diffuses_edge_detail():
    pixels = draw_backdrop(lambda x, y: 200 + 6 * np.sin(60 * x))
    column_means = extend_photo(pixels, Edges(0, 200, 0, 0))[:140].mean(axis=0)
    assert np.ptp(column_means) < 2


def test_extend_photo_keeps_horizon_sharp():
    extended = extend_photo(draw_backdrop(compute_horizon), Edges(200, 0, 200, 0))
    np.testing.assert_allclose(extended[232, :, 0], 210, atol=2)
    np.testing.assert_allclose(extended[248, :, 0], 120, atol=2)


def test_extend_photo_matches_grain():
    pixels = draw_backdrop(lambda x, y: 150, noise_sigma=3)
    assert extend_photo(pixels, Edges(0, 200, 0, 0))[:180].std() == pytest.approx(3, rel=0.25)


def test_extend_photo_is_deterministic():
    pixels, padding = draw_backdrop(compute_vignette, noise_sigma=3), Edges(50, 50, 0, 0)
    np.testing.assert_array_equal(extend_photo(pixels, padding), extend_photo(pixels, padding))


def test_extend_photo_is_resolution_independent():
    small, large = (
        extend_photo(draw_backdrop(compute_vignette, side), Edges(*[side // 2] * 4))
        for side in (300, 900)
    )
    assert (
        cv2.absdiff(small, cv2.resize(large, (600, 600), interpolation=cv2.INTER_AREA)).max() <= 4
    )


def test_extend_photo_rejects_negative_padding():
    with pytest.raises(ValueError, match="padding"):
        extend_photo(draw_backdrop(compute_vignette), Edges(0, -1, 0, 0))
