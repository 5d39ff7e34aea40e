import numpy as np
import pytest

from cgl.config.networks import GeneratorSpec
from cgl.models.inputs import build_generator_input


def build_point_input(**options):
    pixels, saliency = np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), np.float32)
    pixels[30, 30], saliency[30, 30] = 255, 1
    spec = GeneratorSpec.load(input_size="64x64", **options)
    return build_generator_input(pixels, saliency, spec)


def test_build_generator_input_blurs_the_image():
    channels = build_point_input()
    assert 0 < channels[30, 31, 0] < channels[30, 30, 0] < 255


def test_build_generator_input_dilates_the_saliency():
    assert (build_point_input()[..., 3] == 255).sum() == 9


@pytest.mark.parametrize(
    ("channels", "expected"), [("image", [1, 1, 1, 0]), ("saliency", [0, 0, 0, 1])]
)
def test_build_generator_input_zeroes_ablated_channels(channels, expected):
    assert build_point_input(channels=channels).any(axis=(0, 1)).tolist() == expected
