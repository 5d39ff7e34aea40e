import numpy as np
import pytest
from pytest import approx

from cgl.core.layout import LayoutBatch
from cgl.core.size import Size
from cgl.metrics.distance import (
    compute_diversity,
    compute_layout_distances,
    estimate_distance_matrix,
)
from tests.support.helpers import make_element

SIZE = Size(100, 100)


@pytest.mark.parametrize(("left", "expected"), [(0, 0), (20, 1 - 20 / 60), (50, 1)])
def test_compute_layout_distances_is_one_minus_iou(left, expected):
    one, other = (
        LayoutBatch.from_layouts([(make_element("text", x, 0, 40, 10),)], SIZE) for x in (0, left)
    )
    assert compute_layout_distances(one, other) == approx([expected])


def test_compute_diversity_pairs_layouts_of_the_same_canvas():
    batch = LayoutBatch.from_layouts(
        [(make_element("text", x, 0, 40, 10),) for x in (0, 0, 50, 50)], SIZE
    )
    assert compute_diversity(batch, np.array([0, 0, 0, 1])) == approx([2 / 3, np.nan], nan_ok=True)


def test_estimate_distance_matrix_is_exact_for_boxes_on_its_grid():
    batch = LayoutBatch.from_layouts(
        [(make_element("text", x, 0, 40, 10),) for x in (0, 20, 50)], SIZE
    )
    first, second = np.indices((3, 3)).reshape(2, -1)
    expected = compute_layout_distances(batch[first], batch[second])
    assert estimate_distance_matrix(batch).ravel() == approx(expected)
