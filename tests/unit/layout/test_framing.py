import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.core.box import Box
from cgl.core.size import AD_SIZES, Size
from cgl.imaging.backdrop import paint_backdrop
from cgl.imaging.decoding import Photo
from cgl.layout.framing import build_framed_canvas, choose_framing
from cgl.layout.subject import Subject


def make_photo(edges, is_textured=False, shape=(340, 260)):
    """A dark product on a gradient or on noise. `edges` are fractions."""
    height, width = shape
    pixels = np.linspace(200, 235, height)[:, None, None].repeat(width, 1).repeat(3, 2)
    if is_textured:
        pixels = np.random.default_rng(0).integers(90, 256, (*shape, 3))
    saliency = np.zeros(shape, np.float32)
    saliency[Box.from_edges(*np.multiply(edges, (width, height) * 2)).slices] = 1
    pixels = np.where(saliency[..., None], 20, pixels).astype(np.uint8)
    return Photo(Size(4 * width, 4 * height), pixels), saliency


def frame_photo(photo, saliency, size, **options):
    framing = choose_framing(photo.size, Subject.from_photo(photo, saliency), size, **options)
    return build_framed_canvas(photo, saliency, size, framing)


def map_edges_to_canvas(canvas, edges):
    photo = canvas.photo
    return np.multiply(edges, photo[2:] * 2) + photo[:2] * 2


starts, ends = st.sampled_from([0, 0.06, 0.2, 0.4]), st.sampled_from([0.6, 0.8, 0.95, 1])


@settings(max_examples=300)
@given(
    st.tuples(starts, starts, ends, ends), st.booleans(), st.sampled_from(AD_SIZES), st.booleans()
)
def test_framing_preserves_the_subject(edges, is_textured, size, is_wide):
    photo, saliency = make_photo(edges, is_textured, (260, 340) if is_wide else (340, 260))
    canvas = frame_photo(photo, saliency, size)
    photo_box, viewport, subject = (
        canvas.photo,
        canvas.photo_viewport,
        map_edges_to_canvas(canvas, edges),
    )
    assert photo_box.width == pytest.approx(photo_box.height * photo.size.aspect, abs=2.5)
    assert Box(0, 0, *size).contains(viewport)
    subject_box = Box.from_edges(*subject)
    assert viewport.expand(1, 1).intersection_area(subject_box) >= 0.98 * subject_box.area
    for side, edge in enumerate(edges):
        if edge in (0, 1):
            assert subject[side] == pytest.approx(viewport.edges[side], abs=2)
    assert not is_textured or photo_box.expand(1, 1).contains(viewport)
    assert canvas.text_region.intersection_area(subject_box) <= 0.03 * subject_box.area
    assert canvas.text_region.area >= 0.22 * size.width * size.height


@pytest.mark.parametrize("size", AD_SIZES, ids=str)
@pytest.mark.parametrize("is_textured", [False, True])
def test_framing_enlarges_a_small_subject(size, is_textured):
    edges = (0.35, 0.35, 0.65, 0.65)
    left, top, right, bottom = map_edges_to_canvas(
        frame_photo(*make_photo(edges, is_textured), size), edges
    )
    spans = ((right - left) / size.width, (bottom - top) / size.height)
    assert max(spans) >= 0.5
    assert max(size) < 2 * min(size) or spans[size.aspect > 1] >= 0.7


def test_paint_backdrop_extends_a_gradient_without_a_seam():
    photo, saliency = make_photo((0.1, 0.1, 0.9, 0.9))
    canvas = frame_photo(photo, saliency, size := Size(970, 250))
    assert canvas.photo_viewport == (0, 0, *size) and canvas.photo.width < 300
    image = paint_backdrop(photo.pixels, canvas.photo, canvas.photo_viewport, size, size).astype(
        int
    )
    extension = image[:, : round(map_edges_to_canvas(canvas, (0.1,) * 4)[0]) - 4]
    assert max(np.abs(np.diff(extension, axis=axis)).max() for axis in (0, 1)) <= 2
    assert extension[-1, 0, 0] - extension[0, 0, 0] > 25


def test_framing_adds_a_flat_panel_to_a_textured_photo():
    photo, saliency = make_photo((0.1, 0.1, 0.9, 0.9), is_textured=True)
    canvas = frame_photo(photo, saliency, size := Size(1200, 628))
    assert not canvas.photo_viewport.intersects(canvas.text_region)
    panel = canvas.pixels[canvas.text_region.scaled(size, size.working_size).expand(-1, 0).slices]
    assert len(np.unique(panel.reshape(-1, 3), axis=0)) == 1
