import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.core.box import Box
from cgl.core.size import AD_SIZES
from cgl.layout.repair import repair_sample
from cgl.models import content_encoding as columns
from tests.support.ads import LOGO, SALE_ELEMENTS, TITLE, make_text
from tests.support.content import get_boxes_by_role, make_conditioning, make_decisions

PRICE = make_text("price", "$49.00")


def repair_origins(elements, origins, **keys):
    conditioning = make_conditioning(elements, **keys)
    repaired = repair_sample(conditioning, make_decisions(conditioning, origins))
    return repaired, get_boxes_by_role(repaired.parts)


def test_repair_sample_keeps_a_layout_that_meets_the_rules():
    repaired, boxes = repair_origins([TITLE, PRICE], {"title": (200, 100), "price": (600, 700)})
    assert (boxes["title"].origin, boxes["price"].origin) == ((200, 100), (600, 700))
    assert repaired.compute_mean_iou(repaired.parts) == 1


def test_repair_sample_aligns_edges_that_are_nearly_aligned():
    _, boxes = repair_origins([TITLE, PRICE], {"title": (200, 100), "price": (207, 700)})
    assert boxes["price"].origin == (200, 700)


def test_repair_sample_moves_both_overlapping_elements_by_half():
    repaired, boxes = repair_origins([TITLE, PRICE], {"title": (200, 400), "price": (200, 440)})
    assert boxes["price"].top - boxes["title"].bottom == 11
    assert 400 - boxes["title"].top == pytest.approx(boxes["price"].top - 440, abs=1)
    assert boxes["title"].size == get_boxes_by_role(repaired.sampled_parts)["title"].size


def test_repair_sample_moves_an_element_off_a_pin():
    logo = LOGO | {"box": [0.2, 0.1, 0.3, 0.1]}
    _, boxes = repair_origins([TITLE, logo], {"title": (200, 190)})
    assert boxes["title"].origin == (200, 211)


def test_repair_sample_applies_the_title_alignment_to_other_texts():
    origins = {"title": (200, 100), "price": (200, 700)}
    repaired, _ = repair_origins([TITLE | {"align": "right"}, PRICE], origins)
    assert [part.align for part in repaired.parts] == [1.0, 1.0]


def test_repair_sample_reports_what_the_network_dropped():
    repaired, boxes = repair_origins([TITLE, PRICE | {"optional": True}], {"title": (200, 100)})
    assert ([element.role for element in repaired.dropped], list(boxes)) == (["price"], ["title"])


def test_repair_sample_rejects_copy_that_is_wider_than_the_canvas():
    conditioning = make_conditioning([TITLE], (300, 250), "Wide " * 30)
    assert repair_sample(conditioning, make_decisions(conditioning, {"title": (0, 0)})) is None


@settings(max_examples=60)
@given(st.sampled_from(AD_SIZES), st.integers(0, 10**6))
def test_repair_sample_meets_the_hard_rules_from_any_positions(size, seed):
    logo = LOGO | {"box": [0.02, 0.3, 0.1, 0.3]}
    conditioning = make_conditioning(
        [logo, *SALE_ELEMENTS[1:5]], size, keep_out=[[0.8, 0, 0.2, 0.3]]
    )
    decisions = make_decisions(conditioning, {e.role_name: (0, 0) for e in conditioning.elements})
    decisions[:, columns.ANCHOR] = np.random.default_rng(seed).uniform(
        -0.2, 1.2, (len(decisions), 2)
    )
    if repaired := repair_sample(conditioning, decisions):
        fitter = conditioning.fitter
        boxes = [part.outline for part in (*repaired.parts, *fitter.pinned_parts)]
        assert all(map(Box.from_size(size).contains, boxes))
        pairs = itertools.combinations([*boxes, *fitter.content.zones], 2)
        assert not any(first.intersects(second) for first, second in pairs)
        assert min(part.font_size for part in repaired.parts) >= 10


def test_repair_sample_moves_an_old_price_with_its_price():
    elements = [TITLE, PRICE, make_text("old_price", "$69.00")]
    origins = {"title": (200, 100), "price": (207, 700), "old_price": (480, 720)}
    repaired, boxes = repair_origins(elements, origins)
    assert (boxes["price"].left, boxes["old_price"].left) == (200, 473)
    price, old = (p.ink.bottom - p.wrap.descent * p.font_size for p in repaired.parts[1:])
    assert old == pytest.approx(price, abs=0.5)
