import pytest

import cgl
from cgl.core.box import Box
from cgl.core.size import AD_SIZES, SOCIAL_SIZES
from cgl.layout.blocks import Block, join_blocks, stack_blocks
from tests.support.ads import (
    SALE_ELEMENTS,
    TITLE,
    get_parts_by_role,
    make_assets,
    make_scene,
    make_text,
    search_layouts,
)

LONG_TITLE = "Waterproof hiking boots for women with ankle support and recycled soles, size 38 "
SALE = make_assets(SALE_ELEMENTS)


def test_stack_blocks_counts_a_descent_toward_the_gap():
    column = stack_blocks(
        [(0, Block(100, 50, descent=10)), (9, Block(0, 0)), (20, Block(40, 30))], 1
    )
    assert [child[:2] for child in column.children] == [(0, 0), (60, 63)]


def test_join_blocks_aligns_baselines_and_fills_the_width():
    row = join_blocks([Block(100, 50, descent=10), Block(40, 20)], 5, anchor=1, width=200)
    assert [child[:2] for child in row.children] == [(0, 0), (160, 20)]


@pytest.mark.parametrize("size", SOCIAL_SIZES, ids=str)
def test_search_keeps_every_element_and_a_large_subject_in_social_sizes(size):
    [layout] = search_layouts(SALE, size, count=1)[1]
    subject = make_scene("packshot")[1].get_subject_box(layout.canvas.photo)
    assert len(layout.parts) == len(SALE_ELEMENTS)
    assert layout.canvas.treatment == "cutout"
    assert max(subject.width / size.width, subject.height / size.height) >= 0.55
    assert Box(0, 0, *size).contains(subject)


@pytest.mark.parametrize("size", [*AD_SIZES, (970, 90), (320, 50)], ids=str)
def test_search_sets_the_required_elements_with_a_long_title(size):
    [layout] = search_layouts(SALE, size, title=2 * LONG_TITLE, count=1)[1]
    parts = get_parts_by_role(layout)
    assert layout.name != "packed"
    assert {"brand", "title", "price", "cta", "legal"} <= set(parts)
    assert parts["title"].font_size >= max(10, 0.045 * min(size))
    assert len(parts["cta"].wrap.lines) == 1


@pytest.mark.parametrize("kind", ["packshot", "busy"])
def test_search_gives_two_treatments_in_the_top_three(kind):
    layouts = search_layouts(SALE, (1080, 1080), kind)[1]
    assert len({layout.canvas.treatment for layout in layouts}) >= 2
    assert [layout.score for layout in layouts] == sorted((x.score for x in layouts), reverse=True)


@pytest.mark.parametrize(("kind", "expected"), [("packshot", True), ("busy", False)])
def test_search_uses_cutout_only_with_a_matte(kind, expected):
    layouts = search_layouts(make_assets([TITLE], treatments=["cutout"]), (600, 600), kind)[1]
    assert {layout.canvas.treatment == "cutout" for layout in layouts} == {expected}


@pytest.mark.parametrize("size", [(1080, 1920), (1200, 628), (728, 90)], ids=str)
def test_search_puts_a_cropped_edge_on_the_edge_of_the_window(size):
    for layout in search_layouts(SALE, size, "figure", count=8)[1]:
        assert layout.canvas.photo.bottom >= layout.canvas.window.bottom


@pytest.mark.parametrize(("priority", "kept"), [(1, "body"), (99, "kicker")])
def test_search_drops_the_lowest_priority_first(priority, kept):
    elements = [
        TITLE,
        make_text("kicker", "Now in every one of our stores", optional=True, priority=priority),
        make_text("body", "Light, warm and made to last", optional=True),
    ]
    [layout] = search_layouts(make_assets(elements), (320, 50), count=1)[1]
    assert set(get_parts_by_role(layout)) == {"title", kept}


def test_search_mirrors_right_to_left_copy():
    assets = make_assets([TITLE, make_text("cta", "Buy")])
    for title, is_mirrored in (("Mug", False), ("\u05e1\u05e4\u05dc", True)):
        [layout] = search_layouts(assets, (728, 90), title=title, count=1)[1]
        parts = get_parts_by_role(layout)
        assert (parts["title"].box.left > parts["cta"].box.left) == is_mirrored
        assert (layout.canvas.photo.left > 364) == is_mirrored


def test_search_mirrors_a_latin_title_in_a_right_to_left_locale():
    assets = make_assets([TITLE, make_text("cta", "Buy")], locale="he")
    parts = get_parts_by_role(search_layouts(assets, (728, 90), title="Mug", count=1)[1][0])
    assert parts["title"].box.left > parts["cta"].box.left


@pytest.mark.parametrize("size", [(320, 100), (320, 50), (468, 60)], ids=str)
def test_search_sets_a_low_banner_in_one_row(size):
    [layout] = search_layouts(make_assets(SALE_ELEMENTS, theme="editorial"), size, count=1)[1]
    assert layout.name == "strip"
    assert len(get_parts_by_role(layout)["cta"].wrap.lines) == 1


@pytest.mark.parametrize("size", SOCIAL_SIZES, ids=str)
def test_search_shows_no_letterbox_bar(size):
    for layout in search_layouts(SALE, size, "letterboxed")[1]:
        photo, window = layout.canvas.photo, layout.canvas.window
        assert photo.top + 0.1 * photo.height <= window.top
        assert photo.top + 0.9 * photo.height >= window.bottom


def test_search_shortens_copy_only_if_allowed():
    with pytest.raises(cgl.ImageError, match="shorten = true") as error:
        search_layouts(make_assets([TITLE]), (320, 50), title=LONG_TITLE * 11)
    assert error.value.reason == "copy_too_long"
    assets = make_assets([TITLE | {"shorten": True}])
    [part] = search_layouts(assets, (320, 50), title=LONG_TITLE * 20)[1][0].parts
    assert part.text.endswith("\u2026") and (LONG_TITLE * 20).startswith(part.text[:-1])


def test_search_keeps_a_pinned_button_text_inside_its_box():
    button = make_text("cta", "Discover the collection", box=[0.6, 0.8, 0.3, 0.08])
    part = get_parts_by_role(search_layouts(make_assets([TITLE, button]), (1000, 1000))[1][0])[
        "cta"
    ]
    assert part.underlay == (600, 800, 300, 80)
    assert len(part.wrap.lines) == 1 and part.wrap.width * part.font_size <= 260


def test_search_sets_copy_on_a_pinned_underlay():
    band = {"kind": "underlay", "role": "band", "box": [0, 0.8, 1, 0.2]}
    parts = get_parts_by_role(search_layouts(make_assets([band, TITLE]), None)[1][0])
    assert parts["band"].box.contains(parts["title"].box)


@pytest.mark.parametrize("left", [0.02, 0.75])
def test_search_keeps_the_subject_clear_of_a_pin(left):
    assets = make_assets([TITLE, {"kind": "logo", "role": "pin", "box": [left, 0.3, 0.23, 0.3]}])
    [layout] = search_layouts(assets, (1200, 628), count=1)[1]
    subject = make_scene("packshot")[1].get_subject_box(layout.canvas.photo)
    assert not subject.intersects(get_parts_by_role(layout)["pin"].box)


def test_search_refuses_a_title_that_would_cover_the_photo():
    with pytest.raises(cgl.ImageError) as error:
        search_layouts(make_assets([TITLE]), (300, 250), title=(LONG_TITLE * 12)[:950])
    assert error.value.reason == "copy_too_long"


@pytest.mark.parametrize("theme", ["clean", "sale"])
def test_search_sets_a_legal_line_in_two_lines_on_a_skyscraper(theme):
    legal = make_text("legal", "Offer ends 31 January. While stocks last. Terms apply.")
    assets = make_assets([*SALE_ELEMENTS[:-1], legal], theme=theme)
    part = get_parts_by_role(search_layouts(assets, (160, 600), count=1)[1][0])["legal"]
    assert len(part.wrap.lines) == 2
    assert Box(2, 0, 156, 600).contains(part.box)


def test_search_keeps_a_cropped_figure_clear_of_the_controls_of_a_story():
    content, [layout] = search_layouts(SALE, (1080, 1920), "figure", count=1)
    subject = make_scene("figure")[1].get_subject_box(layout.canvas.photo)
    visible = subject.clip_to(layout.canvas.window)
    assert visible.bottom <= content.safe_area.bottom
    assert visible.height > 0.3 * 1920


def test_search_keeps_the_price_no_larger_than_the_title_in_a_strip():
    assets = make_assets(SALE_ELEMENTS, theme="sale")
    [layout] = search_layouts(assets, (728, 90), title=LONG_TITLE, count=1)[1]
    parts = get_parts_by_role(layout)
    assert parts["price"].font_size <= parts["title"].font_size


@pytest.mark.parametrize("size", [(1080, 1920), (1200, 628), (728, 90)], ids=str)
def test_search_shows_all_of_a_photo_that_is_the_product(size):
    [layout] = search_layouts(SALE, size, "cover", count=1)[1]
    assert layout.canvas.window.contains(layout.canvas.photo)
    assert not any(part.box.intersects(layout.canvas.photo) for part in layout.parts)


def test_search_crops_a_cable_but_not_the_product_that_it_belongs_to():
    scene = make_scene("corded")[1]
    assert scene.is_cropped.left and not scene.is_body_cropped.left
    for layout in search_layouts(SALE, (1080, 1080), "corded")[1]:
        photo = layout.canvas.photo
        assert photo.left + 90 / 400 * photo.width >= layout.canvas.window.left
