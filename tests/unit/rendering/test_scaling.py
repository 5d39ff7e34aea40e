import numpy as np
import pytest

from cgl.core.document import Scrim
from cgl.core.size import Size
from cgl.rendering.raster import draw_document
from cgl.rendering.scaling import scale_document
from tests.support.documents import CUTOUT, DOCUMENT, PHOTO, create_assets


@pytest.mark.parametrize("layer", [DOCUMENT.photo, CUTOUT], ids=["card", "cutout"])
def test_scale_document_draws_like_the_reduced_ad(layer):
    document, assets = DOCUMENT._replace(photo=layer), create_assets()
    expected = draw_document(document, PHOTO, assets).reduce(2)
    actual = draw_document(scale_document(document, Size(200, 150)), PHOTO, assets)
    assert np.abs(np.asarray(actual, int) - np.asarray(expected)).mean() < 2


def test_scale_document_keeps_the_direction_of_a_short_scrim():
    document = DOCUMENT._replace(scrims=(Scrim("#000000", 1.0, False, 101, 100),))
    [scrim] = scale_document(document, Size(40, 30)).scrims
    assert (scrim.start, scrim.end) == (11, 10)
