import io

import numpy as np
import pytest
from PIL import Image

from cgl.errors import CglError
from cgl.imaging.encoding import encode_image

NOISE = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)


@pytest.mark.parametrize("image_format", ["jpeg", "png", "webp"])
@pytest.mark.parametrize("convert", [np.asarray, Image.fromarray], ids=["array", "image"])
def test_encode_image_keeps_the_channel_order(image_format, convert):
    pixels = np.full((16, 16, 3), (200, 120, 30), np.uint8)
    decoded = Image.open(io.BytesIO(encode_image(convert(pixels), image_format)))
    assert decoded.format == image_format.upper()
    assert decoded.getpixel((8, 8)) == pytest.approx((200, 120, 30), abs=3)


def test_encode_image_quantizes_a_png_only_if_it_exceeds_the_limit():
    modes = [Image.open(io.BytesIO(encode_image(NOISE, "png", kb))).mode for kb in (130, 50)]
    assert modes == ["RGB", "P"]


def test_encode_image_rejects_a_side_that_jpeg_cannot_store():
    with pytest.raises(CglError, match="1x70000 pixels as JPEG"):
        encode_image(np.zeros((70_000, 1, 3), np.uint8), "jpeg")
