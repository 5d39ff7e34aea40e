import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.errors import ImageError
from cgl.layout.text import (
    TextStyle,
    fit_text,
    get_direction,
    list_shortened_texts,
    shape_line,
    wrap_text,
)
from cgl.layout.text.breaking import find_compound_breaks, find_emergency_breaks, find_word_breaks

STYLE = TextStyle(("Manrope",), 700)
GERMAN = TextStyle(("Manrope",), 700, "de-DE")
PRICES = [
    "1 299,00 €",
    "1\u202f299,00\u00a0€",
    "29.00 EUR",
    "EUR 29.00",
    "R$ 1.299,90",
    "CHF 1'299.50",
    "12 999 zł",
    "499 kr.",
    "-30 %",
    "500 ml",
]
WORDS = st.sampled_from(["a", "bag", "Weekend", "waterproof", "XL", "🔥", "תיק", "29.00 EUR"])
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def split_at(text, offsets):
    return [text[start:end] for start, end in itertools.pairwise([0, *sorted(offsets), len(text)])]


@pytest.mark.parametrize("price", PRICES)
def test_wrap_text_keeps_price_on_one_line(price):
    wraps = wrap_text(f"from {price} only", STYLE, max_word_width=0.5)
    assert wraps[-1].lines == ("from", price, "only")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("🔥 new 🔥 bag", ["🔥 ", "new ", "🔥 ", "bag"]),
        ("T-shirt - blue & red", ["T-shirt - ", "blue & ", "red"]),
        ("Full-Zip Hoodie", ["Full-Zip ", "Hoodie"]),
        ("water-resistant", ["water-", "resistant"]),
        ("รองเท้าสำหรับเด็ก", ["รองเท้า", "สำหรับ", "เด็ก"]),
        ("新しいジャケットを買う", ["新しい", "ジャケットを", "買う"]),
        ("여행용 가방", ["여행용 ", "가방"]),
        ("防水背包", ["防水", "背包"]),
    ],
)
def test_find_word_breaks_follows_script(text, expected):
    assert split_at(text, find_word_breaks(text, "")) == expected


def test_find_compound_breaks_splits_japanese_phrase_into_words():
    text = "レザーキーケース"
    assert split_at(text, find_compound_breaks(text, "")) == ["レザー", "キー", "ケース"]


def test_find_emergency_breaks_keeps_small_kana_off_line_start():
    assert find_emergency_breaks("ジャケット", "") == {2: "", 4: ""}


def test_wrap_text_breaks_at_newline_beyond_max_lines():
    [wrap] = wrap_text("Sale\r\n\r\n Big \t bag\x00", STYLE, max_lines=1)
    assert wrap.lines == ("Sale", "Big bag")


@pytest.mark.parametrize("text", ["", " \n", "\u200b", "🇩🇪"])
def test_wrap_text_returns_nothing_for_invisible_text(text):
    assert wrap_text(text, STYLE) == ()


def test_wrap_text_rejects_text_above_length_limit():
    assert wrap_text("word " * 200, STYLE, max_lines=1)
    with pytest.raises(ImageError, match="1,001") as error:
        wrap_text("word " * 200 + "s", STYLE)
    assert error.value.reason == "copy_too_long"


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("indirim", "tr-TR", "İNDİRİM"),
        ("indirim", "en", "INDIRIM"),
        ("Größe", "de", "GRÖSSE"),
        ("έκπτωση", "el", "ΕΚΠΤΩΣΗ"),
        ("τσάι", "", "ΤΣΑΪ"),
        ("été", "fr", "ÉTÉ"),
        ("5\u00b5m", "", "5\u00b5M"),
    ],
)
def test_wrap_text_converts_to_uppercase_by_locale(text, locale, expected):
    assert wrap_text(text, TextStyle(locale=locale, uppercase=True))[0].lines == (expected,)


def test_wrap_text_disables_letter_spacing_for_arabic():
    assert wrap_text("جديد", TextStyle(letter_spacing=0.2))[0].style.letter_spacing == 0


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("20 תיק Pro", "", "rtl"),
        ("Pro תיק", "", "ltr"),
        ("Pro תיק", "he", "rtl"),
        ("é", "he", "ltr"),
    ],
)
def test_get_direction_uses_text_and_locale(text, locale, expected):
    assert get_direction(text, locale) == expected


def test_shape_line_applies_paragraph_direction_to_every_line():
    [wrap] = wrap_text("חדש\nAb 12 (דג)", TextStyle(("Rubik",)), max_lines=2)
    font = wrap.style.fonts[0].harfbuzz_font
    glyph_ids = [glyph_id for _, glyph_id, _, _ in shape_line(wrap.lines[1], wrap.style).glyphs]
    digit_ids = [glyph[1] for glyph in shape_line("12", wrap.style).glyphs]
    visual_order = "(\u05d2\u05d3) Ab "
    assert glyph_ids == [font.get_nominal_glyph(ord(c)) for c in visual_order] + digit_ids


@SEEDED
@given(st.lists(WORDS, min_size=1, max_size=12))
def test_wrap_text_preserves_words_and_narrows(words):
    text = " ".join(words)
    wraps = wrap_text(text, STYLE)
    assert {" ".join(wrap.lines) for wrap in wraps} == {text}
    for wider, narrower in itertools.pairwise(wraps):
        assert narrower.width < wider.width
        assert len(narrower.lines) > len(wider.lines)


@SEEDED
@given(st.lists(st.text("aimW", min_size=1, max_size=7), min_size=2, max_size=8))
def test_wrap_text_two_lines_match_exhaustive_search(words):
    wrap = wrap_text(" ".join(words), STYLE)[1]
    narrowest = min(
        max(shape_line(" ".join(part), wrap.style).width for part in (words[:i], words[i:]))
        for i in range(1, len(words))
    )
    assert narrowest <= wrap.width <= 1.1 * narrowest


@SEEDED
@given(
    st.text(
        st.sampled_from("aé1 €-/(\n\u00a0\u00ad\u200d\u200f\u202e\u0301\ufe0f🔥אبก้"), max_size=20
    )
)
def test_wrap_text_never_returns_blank_line_or_missing_glyph(text):
    try:
        wraps = wrap_text(text, STYLE, max_word_width=1.0)
    except ImageError as error:
        assert error.reason == "missing_glyph"
        return
    for wrap in wraps:
        for line in wrap.lines:
            assert line.strip(" ")
            assert all(glyph[1] for glyph in shape_line(line, wrap.style).glyphs)


def test_fit_text_prefers_smaller_font_to_hyphen():
    fit = fit_text("Kaffeemaschine", GERMAN, 120, 400, min_font_size=10)
    assert fit.wrap.lines == ("Kaffeemaschine",)
    assert fit.wrap.width * fit.font_size == pytest.approx(120)


def test_fit_text_hyphenates_below_min_font_size():
    fit = fit_text("Kaffeemaschine", GERMAN, 120, 400, min_font_size=20, max_lines=2)
    assert fit.wrap.lines == ("Kaffee-", "maschine")


def test_fit_text_never_splits_word_without_dictionary():
    finnish = TextStyle(("Manrope",), 700, "fi")
    assert fit_text("kahvinkeittimet", finnish, 120, 400, min_font_size=20) is None


def test_fit_text_prefers_fewer_lines_at_max_font_size():
    fit = fit_text("Big blue bag", STYLE, 900, 900, min_font_size=10, max_font_size=40)
    assert (fit.wrap.lines, fit.font_size, fit.is_shortened) == (("Big blue bag",), 40, False)


def test_fit_text_shortens_no_more_than_required():
    width = 20 * wrap_text("One two three…", STYLE)[0].width + 1
    fit = fit_text("One two three four " * 99, STYLE, width, 22, min_font_size=20, shorten=True)
    assert (fit.wrap.lines, fit.is_shortened) == (("One two three…",), True)


def test_list_shortened_texts_keeps_prices_and_compounds_whole():
    assert list_shortened_texts("Water-resistant case, 1 299,00 € - new") == [
        "Water-resistant case, 1 299,00 €…",
        "Water-resistant case…",
        "Water-resistant…",
    ]
