import numpy as np

from cgl.core.layout import LayoutBatch
from cgl.core.size import Size
from cgl.layout.ranking import score_layouts, select_diverse_top_k
from cgl.metrics.measurement import measure_layouts
from tests.support.helpers import make_canvas, make_element

SQUARE = Size(1000, 1000)


def compute_scores(layouts, saliency):
    canvas = make_canvas(None, saliency)
    batch = LayoutBatch.from_layouts(layouts, canvas.size)
    return score_layouts(batch, measure_layouts(batch, canvas), canvas.saliency)


def test_score_layouts_prefers_large_text_with_low_weighted_occlusion():
    saliency = np.zeros((350, 240), np.float32)
    saliency[120:] = 1
    large, small, feet, face = (
        (make_element("text", 20, top, 200, h),)
        for top, h in ((20, 80), (20, 20), (270, 80), (120, 80))
    )
    assert (np.diff(compute_scores([large, small, feet, face, ()], saliency)) < 0).all()


def test_select_diverse_top_k_skips_a_near_duplicate():
    layouts = [(make_element("text", left, 0, 400, 100),) for left in (0, 5, 500)]
    assert select_diverse_top_k(
        LayoutBatch.from_layouts(layouts, SQUARE), np.array([1, 0.99, 0.6]), 2
    ) == [0, 2]
