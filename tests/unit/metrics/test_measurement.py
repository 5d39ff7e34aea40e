import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cgl.core.layout import LayoutBatch
from cgl.core.size import Size
from cgl.metrics.measurement import measure_layouts
from cgl.metrics.pixels import compute_gradient_map
from tests.support.helpers import make_canvas, make_element

SIZE = Size(100, 100)


def measure_elements(*elements, canvas=None):
    canvas = canvas or make_canvas(size=SIZE)
    values = measure_layouts(LayoutBatch.from_layouts([elements], canvas.size), canvas)
    return {name: None if math.isnan(value[0]) else value[0] for name, value in values.items()}


def test_overlap_and_overlay_count_only_texts_and_logos():
    metrics = measure_elements(
        make_element("text", 0, 0, 40, 10),
        make_element("logo", 30, 0, 20, 10),
        make_element("text", 0, 50, 10, 10),
        make_element("underlay", 0, 0, 100, 100),
        make_element("embellishment", 0, 0, 50, 50),
    )
    assert metrics["overlap"] == approx((100 / 400 + 100 / 200) / 3)
    assert metrics["overlay"] == approx(100 / 500 / 3)


def test_alignment_uses_the_nearest_guide_of_each_element():
    metrics = measure_elements(
        make_element("text", 10, 10, 40, 10),
        make_element("text", 12, 30, 20, 10),
        make_element("logo", 60, 60, 30, 30),
    )
    assert metrics["alignment"] == approx(-(2 * math.log10(0.98) + math.log10(0.7)) / 3)


def test_alignment_ignores_empty_slots():
    pair = (make_element("text", 1, 1, 20, 10), make_element("text", 51, 51, 20, 10))
    padded = measure_layouts(
        LayoutBatch.from_layouts([pair, pair * 3], SIZE), make_canvas(size=SIZE)
    )
    assert padded["alignment"][0] == approx(-math.log10(0.5))


def test_underlay_metrics_measure_containment():
    metrics = measure_elements(
        make_element("underlay", 0, 0, 50, 20),
        make_element("text", 0, 5, 50, 15),
        make_element("underlay", 0, 50, 50, 20),
        make_element("text", 20, 55, 40, 10),
    )
    assert metrics["underlay"] == approx((1 + 0.75) / 2)
    assert metrics["underlay_strict"] == 0.5


def test_measure_layouts_returns_nan_for_undefined_metrics():
    defined_names = {
        name
        for name, value in measure_elements(make_element("text", 0, 0, 50, 10)).items()
        if value is not None
    }
    assert defined_names == {"complexity", "occlusion", "utilization"}
    assert {name: v for name, v in measure_elements().items() if v is not None} == {
        "utilization": 0
    }


def test_occlusion_and_utilization_count_the_union_once():
    saliency = np.zeros((350, 240), np.float32)
    saliency[:, :120] = 0.5
    metrics = measure_elements(
        make_element("text", 100, 0, 80, 100),
        make_element("underlay", 100, 50, 80, 100),
        canvas=make_canvas(None, saliency),
    )
    assert metrics["occlusion"] == approx(0.5 * 20 / 80)
    assert metrics["utilization"] == approx((20 * 0.5 + 60) * 150 / (84_000 * 0.75))


def test_measure_layouts_uses_the_canvas_of_each_layout():
    rng = np.random.default_rng(0)
    canvases = [
        make_canvas(rng.integers(0, limit, (350, 240, 3), np.uint8), rng.random((350, 240), "f"))
        for limit in (256, 50)
    ]
    texts = (make_element("text", 10, 10, 90, 40), make_element("text", 50, 30, 120, 200))
    layouts = [texts, texts[1:]]
    values = measure_layouts(LayoutBatch.from_layouts(layouts, canvases[0].size), *canvases)
    for index, (layout, canvas) in enumerate(zip(layouts, canvases, strict=True)):
        expected = measure_elements(*layout, canvas=canvas)
        for name in ("complexity", "unreadability", "occlusion", "utilization"):
            assert values[name][index] == approx(expected[name])


def test_complexity_measures_gradients_under_text_without_an_underlay():
    pixels = np.zeros((350, 240, 3), np.uint8)
    pixels[:, :120] = 200
    canvas, text = make_canvas(pixels), make_element("text", 100, 10, 40, 20)
    metrics = measure_elements(text, canvas=canvas)
    assert metrics["complexity"] == approx(800 / math.sqrt(2) * 2 / 40)
    assert metrics["unreadability"] == approx(2 / 40)
    assert (
        measure_elements(text, make_element("underlay", 110, 0, 20, 50), canvas=canvas)[
            "complexity"
        ]
        == 0
    )
    assert (
        measure_elements(text, make_element("underlay", 90, 0, 60, 50), canvas=canvas)["complexity"]
        is None
    )


boxes = st.builds(
    make_element,
    st.sampled_from(["text", "logo", "underlay"]),
    *[st.integers(-60, 200)] * 2,
    *[st.integers(80, 200)] * 2,
)


@given(st.lists(boxes, min_size=1, max_size=6))
def test_pixel_metrics_match_rasterized_masks(elements):
    rng = np.random.default_rng(0)
    canvas = make_canvas(
        rng.integers(256, size=(350, 240, 3), dtype=np.uint8), rng.random((350, 240), np.float32)
    )
    masks = {kind: np.zeros((350, 240), bool) for kind in ("text", "logo", "underlay")}
    for e in elements:
        masks[e.kind][max(e.top, 0) : e.bottom, max(e.left, 0) : e.right] = True
    union, text_on_photo = np.any(list(masks.values()), axis=0), masks["text"] & ~masks["underlay"]
    metrics = measure_elements(*elements, canvas=canvas)
    assert metrics["occlusion"] == approx(canvas.saliency[union].mean(), rel=1e-4)
    if text_on_photo.any():
        assert metrics["complexity"] == approx(
            compute_gradient_map(canvas.pixels)[text_on_photo].mean(), rel=1e-4
        )
