import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgl.core.ad_names import NO_PRICE, build_ad_name, contradicts_price, matches_content
from cgl.core.size import Size


def build_name(image_id="mug", price_digest=NO_PRICE, content=b"pixels"):
    return build_ad_name(image_id, price_digest, Size(300, 250), 0, content, "jpeg")


@given(st.text())
def test_ad_name_is_one_plain_path_segment(image_id):
    name = build_name(image_id)
    assert (name.isascii(), name[0].isalnum(), set(name) & set("/\\ :,")) == (True, True, set())
    assert len(name) < 120
    assert matches_content(name, b"pixels")


def test_ad_name_changes_with_the_content():
    assert build_name(content=b"other") != build_name()
    assert not matches_content(build_name(), b"other")


@pytest.mark.parametrize(
    ("published", "current", "expected"),
    [(5, 5, False), (5, 6, True), (5, NO_PRICE, False), (NO_PRICE, 6, False)],
)
def test_ad_name_contradicts_only_another_valid_price(published, current, expected):
    assert contradicts_price(build_name(price_digest=published), "mug", current) == expected
