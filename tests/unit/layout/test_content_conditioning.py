import numpy as np
import pytest

from cgl.datasets.ad_sampling import list_placements
from cgl.layout.content_conditioning import Conditioning
from cgl.layout.copy_fitting import CopyFitter
from cgl.layout.repair import repair_sample
from cgl.models import content_encoding as columns
from tests.support.ads import LOGO, SALE_ELEMENTS, TITLE, make_assets, search_layouts
from tests.support.content import get_boxes_by_role, make_conditioning


@pytest.mark.parametrize("size", [(1080, 1080), (1080, 1920), (300, 250), (728, 90)])
@pytest.mark.parametrize("locale", ["en-US", "he-IL"])
def test_encode_targets_reproduces_the_search_through_repair(size, locale):
    assets = make_assets(SALE_ELEMENTS, locale=locale)
    content, [layout] = search_layouts(assets, size, title="Stainless steel toaster", count=1)
    conditioning = Conditioning(CopyFitter(content, assets))
    placements = list_placements(content, layout.parts, conditioning.fitter.typesetter)
    by_element = {e: p for e, p in zip(content.elements, placements, strict=True) if p}
    _, decisions = conditioning.encode_targets(by_element, layout.canvas.treatment)
    actual = get_boxes_by_role(repair_sample(conditioning, decisions).sampled_parts)
    expected = get_boxes_by_role(layout.parts)
    assert actual.keys() == expected.keys()
    assert max(np.abs(np.subtract(actual[role], expected[role])).max() for role in actual) <= 3


def test_conditioning_has_a_slot_for_each_pin_and_inner_zone():
    logo = LOGO | {"box": [0.4, 0.1, 0.2, 0.1]}
    conditioning = make_conditioning([TITLE, logo], keep_out=[[0, 0.4, 0.2, 0.2], [0, 0.9, 1, 0.1]])
    assert conditioning.slots[:, columns.IS_PINNED].tolist() == [0, 1, 1]
    center = conditioning.convert_to_pixels(*conditioning.slots[1, columns.PIN_CENTER])
    assert center == pytest.approx((500, 150))


def test_conditioning_measures_each_wrap_of_the_title():
    extents = make_conditioning([TITLE], title="Trail runner").slots[0, columns.EXTENTS]
    (one_line, two_lines, three_lines, *_) = extents.reshape(-1, 2)
    assert two_lines[0] < 0.7 * one_line[0]
    assert two_lines[1] > 1.8 * one_line[1]
    assert not three_lines.any()


def test_conditioning_ranks_optional_elements_by_priority():
    conditioning = make_conditioning(SALE_ELEMENTS)
    ranks = {
        element.role: int(slot[columns.DROP_RANK])
        for element, slot in zip(conditioning.elements, conditioning.slots, strict=True)
        if slot[columns.IS_OPTIONAL]
    }
    assert ranks == {"rating": 0, "kicker": 1, "badge": 2, "old_price": 3}
