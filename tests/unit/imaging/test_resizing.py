import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.core.box import Box
from cgl.imaging.resizing import resample_region

SIDE = 200
# Each pixel holds the x and y of its center, as fractions of the side.
COORDINATES = (np.dstack(np.mgrid[:SIDE, :SIDE][::-1]).astype(np.float32) + 0.5) / SIDE


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 700), st.integers(1, 700), st.data())
def test_resample_region_is_aligned_with_the_box(width, height, data):
    box = Box(-30, 20, width, height)
    left, top = (data.draw(st.integers(0, side - 1)) for side in box.size)
    size = data.draw(st.integers(1, width - left)), data.draw(st.integers(1, height - top))
    region = Box(left, top, *size)
    actual = resample_region(COORDINATES, box, region.translate(*box.origin)) * box.size
    expected = np.dstack(np.mgrid[region.slices][::-1]) + 0.5
    # Beyond the centers of the outermost source pixels, the edge is replicated.
    tolerance = 0.55 + 0.5 * max(box.size) / SIDE
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance
