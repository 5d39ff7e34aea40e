"""Grouping, roles, scene text and logos, on lines with known geometry."""

import numpy as np
import pytest

from cgl.core.box import Box
from cgl.core.content import Role
from cgl.core.size import Size
from cgl.datasets.ad_analysis.analyzer import AdText, AnalyzedAd
from cgl.datasets.ad_analysis.blocks import TextBlock, group_lines
from cgl.datasets.ad_analysis.lines import MeasuredLine
from cgl.datasets.ad_analysis.logos import mark_logos
from cgl.datasets.ad_analysis.roles import assign_roles
from cgl.datasets.ad_analysis.scene_text import remove_scene_text
from cgl.datasets.ad_analysis.text_patterns import find_element_boundary, is_price, parse_amount

SIZE = Size(1000, 1000)


def make_line(text, left, baseline, font_size=20, color=(0, 0, 0), is_struck=False):
    height = round(0.73 * font_size)
    ink = Box(left, baseline - height, len(text) * font_size // 2, height)
    return MeasuredLine(text, ink, baseline, font_size, color, is_struck)


def make_block(*arguments, underlay=None, **options):
    return TextBlock([make_line(*arguments, **options)], underlay)


@pytest.mark.parametrize(
    "text", ["$9", "$ 1,299.00", "1.299,00 €", "89.00 EUR", "CHF 1'299.-", "from £5", "1,980円"]
)
def test_is_price_accepts_amounts_with_a_currency(text):
    assert is_price(text)


@pytest.mark.parametrize(
    "text", ["2030", "$10 off", "Free delivery on orders over $50", "5 EUROPEAN CITIES", "$5 $10"]
)
def test_is_price_rejects_other_numbers(text):
    assert not is_price(text)


@pytest.mark.parametrize(
    ("text", "expected"), [("$49.99", 49.99), ("1.299,5 €", 1299.5), ("Rs. 1,299", 1299)]
)
def test_parse_amount_reads_both_separator_conventions(text, expected):
    assert parse_amount(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("$120.00 $80.00", 7), ("12 € 9 €", 4), ("SALE ★★★★ (12)", 5), ("★★★★ (12)", None)],
)
def test_find_element_boundary_separates_prices_and_ratings(text, expected):
    assert find_element_boundary(text) == expected


@pytest.mark.parametrize(
    ("second_line", "expected"),
    [
        (make_line("second", 100, 126), ["first line second"]),
        (make_line("second", 120, 126), ["first line second"]),
        (make_line("second", 210, 100), ["first line second"]),
        (make_line("second", 100, 126, font_size=28), ["first line", "second"]),
        (make_line("second", 100, 160), ["first line", "second"]),
        (make_line("second", 400, 126), ["first line", "second"]),
        (make_line("second", 100, 140, color=(255, 0, 0)), ["first line", "second"]),
        (make_line("$12.00", 100, 126), ["first line", "$12.00"]),
    ],
    ids=["left", "center", "row", "larger", "distant", "column", "color", "price"],
)
def test_group_lines_joins_only_continuing_lines(second_line, expected):
    blocks = group_lines([second_line, make_line("first line", 100, 100)], [None, None])
    assert [block.text for block in blocks] == expected


def test_assign_roles_labels_a_sale_ad():
    blocks = {
        "kicker": make_block("New in", 100, 100),
        "title": make_block("Shop the trail runner", 100, 180, 60),
        "body": make_block("Light and waterproof", 100, 240),
        "rating": make_block("4.5 (120)", 100, 290),
        "price": make_block("$89", 100, 400, 80),
        "old_price": make_block("$120", 240, 400, 30),
        "badge": make_block("Hot", 800, 100, underlay=Box(770, 50, 90, 90)),
        "cta": make_block("Ich will das", 120, 500, underlay=Box(100, 470, 170, 50)),
        "legal": make_block("Delivery is not included", 100, 970, 12),
    }
    assert assign_roles(list(blocks.values()), SIZE) == list(blocks)


def test_assign_roles_keeps_two_distant_prices():
    blocks = [make_block("$89", 100, 400, 40), make_block("$120", 700, 400, 30)]
    assert assign_roles(blocks, SIZE) == [Role.PRICE, Role.PRICE]


def test_remove_scene_text_drops_only_the_product_label():
    saliency = np.zeros((100, 100))
    saliency[30:] = 1
    blocks = [
        make_block("Title", 100, 280, 60),
        make_block("stacked below the title", 100, 350),
        make_block("$5", 300, 800),
        make_block("label", 600, 600, 70),
    ]
    assert remove_scene_text(blocks, saliency, SIZE) == blocks[:3]


def test_remove_scene_text_keeps_a_title_on_the_subject():
    blocks = [make_block("Title", 100, 280, 60), make_block("label", 600, 600)]
    assert remove_scene_text(blocks, np.ones((10, 10)), SIZE) == blocks[:1]


@pytest.mark.parametrize(
    ("text", "ad_count", "expected"),
    [("Acme", 3, Role.LOGO), ("Acme", 2, Role.KICKER), ("Winter sale", 3, Role.KICKER)],
)
def test_mark_logos_requires_a_recurring_name(text, ad_count, expected):
    box = Box(50, 50, 100, 30)
    ad = AnalyzedAd(SIZE, [AdText(box, box, Role.KICKER, text, 1, 24)], [])
    marked = mark_logos({str(index): ad for index in range(ad_count)})
    assert marked["0"].texts[0].role is expected
