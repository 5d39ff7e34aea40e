from itertools import combinations, product

from hypothesis import given
from hypothesis import strategies as st

from cgl.core.box import Box
from cgl.layout.free_space import find_free_boxes

SIDE = 5
BOXES = st.builds(Box, *[st.integers(-1, SIDE)] * 2, *[st.integers(0, 3)] * 2)


@given(st.lists(BOXES, max_size=4))
def test_find_free_boxes_matches_an_exhaustive_search(obstacles):
    spans = list(combinations(range(SIDE + 1), 2))
    boxes = (Box.from_edges(x[0], y[0], x[1], y[1]) for x, y in product(spans, spans))
    free = [box for box in boxes if not any(map(box.intersects, obstacles))]
    expected = []
    for box in sorted(free, key=lambda box: (-box.area, box)):
        if not any(larger.contains(box) for larger in expected):
            expected.append(box)
    assert find_free_boxes(Box(0, 0, SIDE, SIDE), obstacles) == expected
