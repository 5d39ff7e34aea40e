import numpy as np
import pytest
from PIL import Image

from cgl.config.training import PrepareSpec
from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.datasets.annotations.records import Poster
from cgl.datasets.domain_alignment import AlignmentStage, build_decoy_mask, build_element_mask
from cgl.datasets.poster_store import decode_canvas
from cgl.model_io.model_store import (
    read_saliency,
)
from tests.support.helpers import make_element


def align_poster(tmp_path, inpainted=False, **options):
    """Return the canvas pixels of a blue poster with one red box."""
    image = Image.new("RGB", (480, 700), (0, 0, 200))
    image.paste("red", (100, 100, 300, 160))
    image.save(tmp_path / "a.png")
    poster = Poster("a", str(tmp_path / "a.png"), inpainted=inpainted)
    poster.add_box(Kind.TEXT, [100, 100, 200, 60], as_corners=False)
    stage = AlignmentStage(PrepareSpec.load(**options), read_saliency("starter"), None)
    return decode_canvas(stage(poster)).pixels


@pytest.mark.parametrize(
    ("options", "expected_color"),
    [
        ({}, (0, 0, 200)),
        ({"inpaint": "white"}, (255, 255, 255)),
        ({"inpaint": "none"}, (255, 0, 0)),
        ({"inpainted": True}, (255, 0, 0)),
    ],
)
def test_alignment_stage_inpaints_unless_the_image_is_already_inpainted(
    tmp_path, options, expected_color
):
    pixels = align_poster(tmp_path, **options)
    assert pixels.shape == (350, 240, 3)
    assert pixels[55:75, 55:145].mean((0, 1)) == pytest.approx(expected_color, abs=4)


@pytest.fixture
def mask():
    return build_element_mask(
        (make_element("text", 100, 40, 200, 50),), Size(513, 750), Size(513, 750)
    )


def test_build_element_mask_expands_boxes_by_16_pixels(mask):
    assert mask[24:106, 84:316].all()
    assert (mask > 0).sum() == 82 * 232


def test_build_decoy_mask_copies_the_mask_outside_the_subject(mask):
    saliency = np.zeros(mask.shape, np.float32)
    saliency[250:500, 100:400] = 1
    decoys = build_decoy_mask(mask, saliency, 2, np.random.default_rng(0))
    assert 1.5 * mask.sum() < decoys.sum() <= 2 * mask.sum()
    assert not (decoys * saliency).any()
