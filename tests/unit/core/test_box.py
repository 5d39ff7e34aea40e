import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgl.core.box import (
    X_AXIS,
    Y_AXIS,
    Box,
    compute_areas,
    compute_intersection_areas,
    compute_ious,
    convert_to_edges,
)

boxes = st.builds(Box, *[st.integers(0, 20)] * 4)


def rasterize_box(box):
    mask = np.zeros((40, 40), bool)
    mask[box.slices] = True
    return mask


@given(boxes, boxes)
def test_intersection_area_counts_common_pixels_in_scalar_and_array_form(first, second):
    expected = (rasterize_box(first) & rasterize_box(second)).sum()
    assert first.intersection_area(second) == expected
    assert compute_intersection_areas(*convert_to_edges(np.array([first, second]))) == expected


def test_compute_ious_broadcasts_and_is_zero_for_empty_boxes():
    edges = np.array([[0, 0, 4, 2], [2, 0, 6, 2], [1, 1, 1, 1]])
    expected = np.array([[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 0]])
    assert compute_ious(edges[:, None], edges) == pytest.approx(expected)


def test_compute_areas_is_zero_for_an_inverted_box():
    assert compute_areas(np.array([[1, 2, 4, 6], [4, 6, 1, 2]])).tolist() == [12, 0]


def test_from_edges_rounds_to_at_least_one_pixel():
    assert Box.from_edges(1.4, 2.6, 1.4, 9.4) == Box(1, 3, 1, 6)


@pytest.mark.parametrize(
    ("axis", "expected"), [(X_AXIS, Box(5, 2, 4, 40)), (Y_AXIS, Box(1, 5, 30, 4))]
)
def test_replace_span_changes_one_axis(axis, expected):
    assert Box(1, 2, 30, 40).replace_span(axis, 5, 9) == expected
    assert expected.get_span(axis) == (5, 9)
