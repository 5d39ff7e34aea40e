from collections import Counter

import numpy as np
import pytest

from cgl.core.box import Box
from cgl.core.layout import KINDS, Kind, LayoutBatch
from cgl.core.size import AD_SIZES, Size
from cgl.datasets import canvas_augmentation
from cgl.datasets.canvas_augmentation import mirror_canvas, sample_canvas
from cgl.datasets.layout_sampling import sample_layouts
from cgl.imaging.decoding import Photo
from cgl.layout.framing import build_framed_canvas, choose_framing
from cgl.layout.subject import Subject
from cgl.metrics.measurement import measure_layouts
from tests.support.ads import make_scene
from tests.support.helpers import make_canvas
from tests.support.rules import list_violations


def make_framed_canvas(size):
    photo, scene = make_scene("packshot")
    framing = choose_framing(photo.size, Subject.from_photo(photo, scene.saliency), size)
    return build_framed_canvas(photo, scene.saliency, size, framing)


def measure_occlusion(layouts, canvas):
    batch = LayoutBatch.from_layouts(layouts, canvas.size)
    return measure_layouts(batch, canvas)["occlusion"].mean()


@pytest.mark.parametrize("size", AD_SIZES, ids=str)
def test_sample_layouts_returns_distinct_valid_layouts_outside_the_subject(size):
    framed_canvas = make_framed_canvas(size)
    for canvas in (framed_canvas, mirror_canvas(framed_canvas)):
        layouts = sample_layouts(canvas, 8, np.random.default_rng(0))
        assert len(layouts) == len(set(layouts)) == 8
        assert [rule for layout in layouts for rule in list_violations(layout, size)] == []
        assert measure_occlusion(layouts, canvas) < 0.02


def test_sample_layouts_avoids_the_subject_without_a_text_region():
    size = Size(1000, 750)
    width, height = size.working_size
    saliency = np.zeros((height, width), np.float32)
    saliency[height // 4 :, : width // 2] = 1
    canvas = make_canvas(None, saliency, size)
    assert measure_occlusion(sample_layouts(canvas, 8, np.random.default_rng(0)), canvas) < 0.05


def test_sample_layouts_uses_every_kind_within_its_slot_count():
    layouts = sample_layouts(make_framed_canvas(Size(1080, 1080)), 90, np.random.default_rng(0))
    counts = [Counter(element.kind for element in layout) for layout in layouts]
    limits = {Kind.TEXT: 5, Kind.UNDERLAY: 3, Kind.LOGO: 1, Kind.EMBELLISHMENT: 1}
    for kind in KINDS:
        assert 1 <= max(count[kind] for count in counts) <= limits[kind]


def test_sample_layouts_avoids_the_keep_out_band(monkeypatch):
    monkeypatch.setattr(canvas_augmentation, "_NATIVE_SIZE_PROBABILITY", 1)
    monkeypatch.setattr(canvas_augmentation, "_KEEP_OUT_PROBABILITY", 1)
    photo = Photo(Size(100, 200), np.full((200, 100, 3), 255, np.uint8))
    rng = np.random.default_rng(0)
    _, canvas = sample_canvas(photo, np.zeros((200, 100), np.float32), rng)
    assert canvas.saliency.mean() > 0.09
    assert measure_occlusion(sample_layouts(canvas, 8, rng), canvas) == 0


@pytest.mark.parametrize("size", [Size(600, 8), Size(8, 600), Size(60, 400)], ids=str)
def test_sample_layouts_supports_elongated_photos(size):
    photo = Photo(size, np.full((size.height, size.width, 3), 255, np.uint8))
    for seed in range(4):
        rng = np.random.default_rng(seed)
        _, canvas = sample_canvas(photo, np.zeros(size[::-1], np.float32), rng)
        [layout] = sample_layouts(canvas, 1, rng)
        assert all(Box.from_size(canvas.size).contains(element.box) for element in layout)
