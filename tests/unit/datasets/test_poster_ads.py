import numpy as np
import pyarrow as pa
import pytest

from cgl.core.box import Box
from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.datasets.ad_records import AD_TYPE, AdRecord
from cgl.datasets.annotations.fingerprint import compute_fingerprint
from cgl.datasets.annotations.records import Label, Poster
from cgl.datasets.poster_ads import convert_poster
from cgl.datasets.poster_augmentation import transfer_to_ad_size, vary_copy
from tests.support.helpers import make_element

SIZE = Size(1000, 1000)
KICKER, TITLE = make_element("text", 100, 100, 200, 30), make_element("text", 100, 150, 500, 90)
LABEL, BUTTON = make_element("text", 130, 420, 140, 30), make_element("underlay", 100, 400, 200, 70)
PANEL = make_element("underlay", 50, 50, 600, 500)
UNLABELED = dict.fromkeys([PANEL, BUTTON, KICKER, TITLE, LABEL], Label())


def make_poster(annotation):
    poster = Poster("a.jpg", "a.jpg", frame=Size(500, 500))
    poster.add_box(Kind.TEXT, [10, 10, 100, 20], False, annotation)
    return poster


def test_convert_poster_infers_roles_from_boxes():
    ad = convert_poster(SIZE, UNLABELED)
    roles = [(element.role, element.has_underlay) for element in ad.elements]
    assert roles == [("kicker", False), ("title", False), ("cta", True)]
    assert ad.layouts[0].placements[2] == (BUTTON.box, 0.0)


def test_convert_poster_keeps_labels_through_storage():
    ad = convert_poster(SIZE, UNLABELED | {TITLE: Label("price", "{$49}", 1, 80.0)})
    stored = AdRecord.from_row(pa.scalar(ad.to_row(), AD_TYPE).as_py())
    assert stored == ad
    assert stored.elements[1][:5] == ("text", "price", "{$49}", 1, 80.0)
    assert stored.build_content()[0].elements[1].text == "{$49}"


@pytest.mark.parametrize(("left", "expected"), [(50, 0.0), (400, 0.5), (750, 1.0)])
def test_convert_poster_aligns_a_lone_text_by_its_position(left, expected):
    ad = convert_poster(SIZE, {make_element("text", left, 100, 200, 50): Label()})
    assert ad.layouts[0].placements[0].align == expected


def test_transfer_to_ad_size_keeps_a_corner():
    corner = {make_element("text", 600, 850, 340, 90): Label("title")}
    ads = [
        transfer_to_ad_size(vary_copy(convert_poster(SIZE, corner), rng), rng)
        for rng in map(np.random.default_rng, range(20))
    ]
    moved = [ad for ad in ads if 0.5 < ad.size.aspect < 2.2]
    assert len({ad.size for ad in moved}) > 3
    for ad in moved:
        box, safe_area = ad.layouts[0].placements[0].box, ad.build_content()[0].safe_area
        assert Box.from_edges(*safe_area.center, *safe_area.edges[2:]).contains(box)


def test_poster_scales_the_font_size_with_its_boxes():
    poster = make_poster({"attributes": {"role": " Title ", "font_size": "18"}, "text": "Sale"})
    [(element, label)] = poster.build_labeled_layout(SIZE).items()
    assert (element.role, label) == ("title", Label("title", "Sale", None, 36.0))


@pytest.mark.parametrize("value", [-1, "large", float("nan"), 1e30, [2]])
def test_poster_reports_a_bad_number_and_keeps_the_role(value):
    poster = make_poster({"role": "title", "line_count": value})
    assert (poster.labels, poster.issues[0].reason) == ([Label("title")], "bad_label")


def test_fingerprint_changes_with_a_role():
    posters = [make_poster(annotation) for annotation in ({}, {"role": "title"}, {"role": "cta"})]
    assert len({compute_fingerprint(poster, "") for poster in posters}) == 3
