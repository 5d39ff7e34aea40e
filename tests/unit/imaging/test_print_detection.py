import cv2
import numpy as np
import pytest

from cgl.imaging.print_detection import find_text_lines


@pytest.mark.parametrize(("paper", "ink"), [(230, 20), (20, 230)])
def test_find_text_lines_bounds_dark_and_light_print(paper, ink):
    pixels = np.full((600, 900, 3), paper, np.uint8)
    cv2.putText(pixels, "GARDEN", (200, 300), cv2.FONT_HERSHEY_SIMPLEX, 3, (ink,) * 3, 6)
    left, top, width, height = cv2.boundingRect((pixels[..., 0] == ink).view(np.uint8))
    expected = np.array([left, top, left + width, top + height]) / (900, 600, 900, 600)
    errors = np.abs(find_text_lines(pixels) - expected).max(axis=1)
    assert errors.min() < 0.01


def test_find_text_lines_ignores_a_row_of_solid_shapes():
    pixels = np.full((400, 400, 3), 230, np.uint8)
    for left in range(40, 360, 30):
        pixels[100:122, left : left + 22] = 20
    assert find_text_lines(pixels).shape == (0, 4)


def test_find_text_lines_ignores_a_texture():
    noise = np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8)
    assert find_text_lines(cv2.resize(noise, (400, 400))).shape == (0, 4)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2)])
def test_find_text_lines_accepts_any_size(shape):
    assert find_text_lines(np.zeros((*shape, 3), np.uint8)).shape == (0, 4)
