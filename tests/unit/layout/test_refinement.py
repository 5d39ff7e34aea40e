import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.core.box import Box
from cgl.core.layout import KINDS, Element, LayoutBatch
from cgl.core.size import AD_SIZES, Size, compute_margin
from cgl.layout.refinement import apply_margins, refine_layout
from tests.support.helpers import make_element
from tests.support.rules import list_violations

SQUARE = Size(1000, 1000)


@st.composite
def generate_samples(draw):
    size = draw(st.sampled_from([*AD_SIZES, Size(16, 16), Size(37, 3000), Size(6000, 4000)]))
    elements = []
    for kind in draw(st.lists(st.sampled_from(KINDS), max_size=10)):
        x, y, width, height = (draw(st.integers(0, 100)) / 100 for _ in range(4))
        edges = np.array([x - width / 2, y - height / 4, x + width / 2, y + height / 4])
        elements.append(Element.from_edges(kind, *edges * size.edge_scale))
    return tuple(elements), size


@settings(max_examples=600)
@given(generate_samples())
def test_refine_layout_output_satisfies_every_rule(sample):
    layout, size = sample
    refined = refine_layout(layout, size)
    assert not refined or list_violations(refined, size) == []


def test_refine_layout_preserves_a_valid_layout():
    layout = (
        make_element("underlay", 350, 300, 300, 90),
        make_element("logo", 400, 880, 200, 70),
        make_element("text", 100, 50, 800, 110),
        make_element("text", 200, 190, 600, 60),
        make_element("text", 380, 315, 240, 60),
    )
    assert refine_layout(layout, SQUARE) == layout


def test_refine_layout_snaps_only_nearly_aligned_edges():
    layout = (
        make_element("text", 50, 50, 600, 100),
        make_element("text", 58, 200, 300, 60),
        make_element("text", 700, 800, 200, 60),
    )
    assert [e.left for e in refine_layout(layout, SQUARE)] == [50, 50, 700]


def test_refine_layout_trims_a_small_overlap():
    refined = refine_layout(
        (make_element("text", 50, 50, 600, 100), make_element("text", 50, 140, 300, 70)), SQUARE
    )
    assert refined == (
        make_element("text", 50, 50, 600, 100),
        make_element("text", 50, 158, 300, 52),
    )


def test_refine_layout_fits_underlays_to_their_text():
    text = make_element("text", 100, 100, 300, 60)
    refined = refine_layout(
        (
            make_element("underlay", 110, 90, 330, 80),
            make_element("underlay", 600, 600, 200, 80),
            text,
        ),
        SQUARE,
    )
    assert refined == (make_element("underlay", 85, 90, 330, 80), text)


def test_refine_layout_rejects_a_sample_without_text():
    assert refine_layout((make_element("logo", 0, 0, 200, 100),), SQUARE) == ()


def apply_square_margins(*layout):
    [slots] = apply_margins(LayoutBatch.from_layouts([layout], SQUARE), SQUARE).to_elements_by_slot(
        Box.from_size(SQUARE)
    )
    return tuple(slots.values())


def test_apply_margins_moves_foreground_elements_but_not_a_full_bleed_band():
    margin = round(0.6 * compute_margin(SQUARE))
    band, title, logo = apply_square_margins(
        make_element("underlay", 0, 100, 1000, 200),
        make_element("text", 0, 150, 600, 100),
        make_element("logo", 0, 900, 200, 100),
    )
    assert (band.left, band.right) == (0, 1000)
    assert band.box.contains(title.box)
    assert (title.left, logo.left, title.right, logo.bottom) == (margin, margin, 600, 1000 - margin)


def test_apply_margins_preserves_a_layout_inside_the_margins():
    layout = (make_element("underlay", 80, 80, 500, 140), make_element("text", 100, 100, 460, 100))
    assert apply_square_margins(*layout) == layout
