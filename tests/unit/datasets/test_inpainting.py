import numpy as np
import onnx.parser
import pytest

import cgl
from cgl.datasets.inpainting import Lama

HEADER = '<ir_version: 9, opset_import: ["": 18]>'
# Has LaMa's inputs and output, and fills the mask with half the first channel, which is red.
FAKE_LAMA = """lama (float[1,1,512,512] mask, float[1,3,512,512] image)
    => (float[1,3,512,512] y)
    <float[1,3,1,1] fill = {0.5, 0, 0}, float full = {255}>
    { hole = Mul(mask, fill)  filled = Mul(image, hole)  y = Mul(filled, full) }"""
FIRST_CHANNEL = """own (float[1,3,32,48] x) => (float[1,1,32,48] y)
    <int64[1] first = {0}> { y = Gather<axis = 1>(x, first) }"""


def serialize_graph(text):
    return onnx.parser.parse_model(HEADER + text).SerializeToString()


def test_lama_receives_rgb_and_changes_only_masked_pixels():
    pixels = np.full((750, 513, 3), (10, 20, 200), np.uint8)
    mask = np.zeros((750, 513), np.uint8)
    mask[700:740, 400:500] = 255
    filled = Lama(serialize_graph(FAKE_LAMA))(pixels, mask)
    assert (filled[702:738, 402:498] == (5, 0, 0)).all()
    assert (filled[mask == 0] == pixels[mask == 0]).all()


def test_lama_rejects_a_graph_with_other_inputs():
    with pytest.raises(cgl.CglError, match="inputs are image and mask"):
        Lama(serialize_graph(FIRST_CHANNEL))
