import io
import pickle

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, TTFont

from cgl.errors import ImageError, UsageError
from cgl.layout.text import (
    FONT_FAMILIES,
    LineStyle,
    TextStyle,
    load_font,
    load_font_family,
    shape_line,
    wrap_text,
)


def build_block_font(flavor=None):
    """Rectangles in a 1000-unit em: "H" spans y 0..700, "p" -200..500 and "É" 0..1100."""
    boxes = {
        ".notdef": (0, 700),
        "H": (0, 700),
        "p": (-200, 500),
        "É": (0, 1100),
        "-": (300, 400),
    }
    glyphs = {"space": TTGlyphPen(None).glyph()}
    names = {ord(" "): "space"}
    for character, (bottom, top) in boxes.items():
        name = character if character == ".notdef" else f"uni{ord(character):04X}"
        pen = TTGlyphPen(None)
        pen.moveTo((0, bottom))
        for point in ((0, top), (400, top), (400, bottom)):
            pen.lineTo(point)
        pen.closePath()
        glyphs[name] = pen.glyph()
        if name != ".notdef":
            names[ord(character)] = name
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(sorted(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics({n: (250 if n == "space" else 500, 0) for n in glyphs})
    builder.setupHorizontalHeader()
    builder.setupNameTable({"familyName": "Block", "styleName": "Regular"})
    builder.setupOS2(usWeightClass=400)
    builder.setupPost()
    builder.font.flavor = flavor
    output = io.BytesIO()
    builder.save(output)
    return output.getvalue()


BLOCK_FONT = load_font(build_block_font())


@pytest.mark.parametrize("flavor", [None, "woff", "woff2"])
def test_load_font_reads_each_container(flavor):
    font = load_font(build_block_font(flavor))
    assert (font.family_name, font.cap_height) == ("Block", 0.7)
    assert shape_line("Hp H", LineStyle((font,))).width == 1.75
    assert load_font(font.content, font.weight) == font


def test_load_font_reads_first_font_of_collection():
    collection, output = TTCollection(), io.BytesIO()
    collection.fonts = [TTFont(io.BytesIO(BLOCK_FONT.content))]
    collection.save(output)
    assert load_font(output.getvalue()).characters == set("Hp É-")


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", b"wOF2" + bytes(60), b"wOFF" + b"\xff" * 60, BLOCK_FONT.content[:90]],
)
def test_load_font_rejects_invalid_content(content):
    with pytest.raises(UsageError, match="the font"):
        load_font(content)


def test_load_font_clamps_weight_to_axis_range():
    content = load_font_family("Oswald").content
    assert [load_font(content, weight).weight for weight in (100, 550, 900)] == [200, 550, 700]


def test_load_font_ignores_weight_of_static_font():
    assert load_font(BLOCK_FONT.content, 900) == BLOCK_FONT


def test_font_survives_pickling_after_use():
    font = load_font_family("Oswald", 600)
    assert font.cap_height > 0
    assert pickle.loads(pickle.dumps(font)) == font


@pytest.mark.parametrize("family", FONT_FAMILIES)
def test_load_font_family_returns_named_family(family):
    assert load_font_family(family).family_name == family


def test_load_font_family_rejects_unknown_name():
    with pytest.raises(UsageError, match="'Arial'"):
        load_font_family("Arial")


def test_wrap_text_applies_style_weight_to_variable_font():
    light = load_font_family("Rubik", 300)
    [thin], [black] = (wrap_text("Sale", TextStyle((light,), weight)) for weight in (300, 900))
    assert black.style.fonts[0].weight == 900
    assert black.width > 1.1 * thin.width


def test_wrap_text_measures_ink():
    wrap = wrap_text("HH pp", TextStyle((BLOCK_FONT,), line_height=1.2))[1]
    assert (wrap.lines, wrap.line_widths) == (("HH", "pp"), (1.0, 1.0))
    assert (wrap.ascent, wrap.descent, wrap.height) == pytest.approx((0.7, 0.2, 2.1))
    assert wrap.get_max_font_size(100, 42) == pytest.approx(20)
    assert wrap.get_line_origins(10, 5, 100, 20, 0.5) == [(50, 19), (50, 43)]


def test_wrap_text_increases_line_height_where_ink_would_collide():
    [wrap] = wrap_text("p\nÉ", TextStyle((BLOCK_FONT,), line_height=1.0))
    assert wrap.line_height == pytest.approx(0.2 + 1.1 + 0.05)


def test_wrap_text_spaces_letters_without_trailing_space():
    [wrap] = wrap_text("HHH", TextStyle((BLOCK_FONT,), letter_spacing=0.1))
    assert wrap.width == pytest.approx(1.7)


def test_wrap_text_balances_lines():
    wraps = wrap_text("H H H HHH", TextStyle((BLOCK_FONT,)))
    assert [(wrap.lines, wrap.width) for wrap in wraps] == [
        (("H H H HHH",), 3.75),
        (("H H H", "HHH"), 2.0),
        (("H", "H H", "HHH"), 1.5),
    ]


@pytest.mark.parametrize(
    ("text", "family"),
    [
        ("Ωμέγα", "Inter"),
        ("חדש", "Rubik"),
        ("جديد", "Noto Sans Arabic"),
        ("ใหม่", "Noto Sans Thai"),
        ("नया", "Noto Sans Devanagari"),
        ("🔥", "Noto Color Emoji"),
        ("1\ufe0f\u20e3", "Noto Color Emoji"),
    ],
)
def test_wrap_text_adds_only_required_fallback(text, family):
    wrap = wrap_text(f"H {text}", TextStyle((BLOCK_FONT,)))[0]
    assert [font.family_name for font in wrap.style.fonts] == ["Block", family]
    assert all(glyph_id for _, glyph_id, _, _ in shape_line(wrap.lines[0], wrap.style).glyphs)


def test_wrap_text_omits_emoji_that_no_font_has():
    assert wrap_text("H 🇩🇪 p", TextStyle((BLOCK_FONT,)))[0].lines == ("H p",)


def test_wrap_text_rejects_missing_character():
    with pytest.raises(ImageError, match=r"U\+1200") as error:
        wrap_text("H \u1200", TextStyle((BLOCK_FONT,)))
    assert error.value.reason == "missing_glyph"
