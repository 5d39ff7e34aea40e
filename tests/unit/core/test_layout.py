import numpy as np
import pyarrow as pa
import pytest

from cgl.core.box import Box
from cgl.core.layout import ELEMENT_TYPE, Element, Kind, LayoutBatch, compute_validity_mask
from cgl.core.size import Size


def test_element_round_trips_through_its_stored_row():
    element = Element(Kind.TEXT, 1, 2, 30, 40, "title", pinned=True)
    row = pa.scalar(element.to_row(), ELEMENT_TYPE).as_py()
    assert list(row) == ["kind", "role", "left", "top", "width", "height", "pinned"]
    assert Element.from_row(row) == element


@pytest.mark.parametrize(
    ("edges", "expected"),
    [((0, 0, 5, 5), True), ((0, 0, 6, 4), False), ((196, 0, 240, 6), False), ((9, 9, 0, 0), False)],
)
def test_compute_validity_mask_needs_the_minimum_visible_area_in_any_unit(edges, expected):
    size = Size(200, 121)
    assert compute_validity_mask(np.array(edges), np.array(Box.from_size(size).edges)) == expected
    assert compute_validity_mask(np.divide(edges, size.edge_scale)) == expected


def test_to_elements_by_slot_maps_fractions_into_the_region():
    batch = LayoutBatch.from_layouts([(Element(Kind.LOGO, 10, 20, 50, 30),), ()], Size(100, 100))
    expected = [{0: Element(Kind.LOGO, 25, 9, 100, 3)}, {}]
    assert batch.to_elements_by_slot(Box(5, 7, 200, 10)) == expected
