import re
from xml.etree import ElementTree

import numpy as np
import pytest

from cgl.errors import ImageError
from cgl.imaging.decoding import Photo
from cgl.rendering.svg import encode_svg
from tests.support.documents import CUTOUT, DOCUMENT, PHOTO, create_assets

NOISE = Photo(PHOTO.size, np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8))


def test_encode_svg_keeps_markup_in_copy_as_text():
    text = ']]></text><script>alert("&amp;")</script>'
    document = DOCUMENT._replace(lines=(DOCUMENT.lines[0]._replace(text=text),))
    root = ElementTree.fromstring(encode_svg(document, PHOTO, create_assets()))
    assert ["".join(node.itertext()) for node in root.iterfind("{*}text")] == [text]
    assert root.find(".//{*}script") is None


def test_encode_svg_references_no_other_file():
    markup = encode_svg(DOCUMENT._replace(photo=CUTOUT), PHOTO, create_assets()).decode()
    assert set(re.findall(r'(?:href="|url\()(#|data:|.)', markup)) == {"#", "data:"}


def test_encode_svg_lowers_the_photo_quality_to_meet_the_limit():
    assets = create_assets()
    max_kilobytes = len(encode_svg(DOCUMENT, NOISE, assets)) // 1000 - 20
    assert len(encode_svg(DOCUMENT, NOISE, assets, max_kilobytes)) <= 1000 * max_kilobytes


def test_encode_svg_rejects_a_limit_that_no_quality_meets():
    with pytest.raises(ImageError, match="as svg it does not fit in 2 KB"):
        encode_svg(DOCUMENT, NOISE, create_assets(), 2)
