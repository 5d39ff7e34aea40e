import io
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageFilter
from playwright.sync_api import sync_playwright

from cgl.layout.text import TextStyle, wrap_text
from cgl.rendering.glyphs import rasterize_line
from cgl.rendering.svg_text import build_svg_font_style, build_svg_text

WIDTH, ROW_HEIGHT, FONT_SIZE = 900, 70, 40
SAMPLES = [
    ("Office fit, 1\u202f299,00\u00a0€", TextStyle(("Manrope",), 800, letter_spacing=-0.02)),
    ("Größe Скидки -30%", TextStyle(("Anton", "Oswald"), 700, uppercase=True)),
    ("The fine leather 1299", TextStyle(("Playfair Display",), 600)),
    ("Sale 🔥 👍🏽 ❤️ 1️⃣ today", TextStyle(("Rubik",), 900)),
    ("New <b> & 'more'", TextStyle(weight=300, letter_spacing=0.15)),
    ("Acme Pro (תיק) רק ₪149.90!", TextStyle(locale="he")),
    ("حقيبة سفر (Acme 20) كبيرة", TextStyle(weight=700, locale="ar")),
    ("น้ำดื่มสำหรับเด็ก ฿590", TextStyle(weight=700)),
    ("किफ़ायती यात्रा ₹499", TextStyle(weight=700)),
]


def build_document(samples):
    """Return the SVG and the raster image of `samples`, one in each row."""
    height = ROW_HEIGHT * len(samples)
    image, elements, lines = Image.new("RGBA", (WIDTH, height), "white"), [], []
    for index, (text, style) in enumerate(samples):
        wrap = wrap_text(text, style)[0]
        line, origin = (wrap.lines[0], wrap.style), (20.3, index * ROW_HEIGHT + 50.4)
        raster = rasterize_line(*line, FONT_SIZE, origin)
        image.paste("black", (raster.left, raster.top), Image.fromarray(raster.coverage))
        for glyph in raster.color_glyphs:
            image.alpha_composite(Image.fromarray(glyph.pixels), (glyph.left, glyph.top))
        elements.append(build_svg_text(*line, FONT_SIZE, origin, "#000"))
        lines.append(line)
    header = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}">'
    return f"{header}{build_svg_font_style(lines)}{''.join(elements)}</svg>", image


@pytest.fixture(scope="module")
def browser_difference(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    svg, raster = build_document(SAMPLES)
    path = tmp_path_factory.mktemp("svg") / "text.svg"
    path.write_text(svg, encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": WIDTH, "height": raster.height})
        page.goto(path.as_uri())
        page.evaluate("document.fonts.ready")
        screenshot = Image.open(io.BytesIO(page.screenshot()))
    # The blur discounts differences in antialiasing, but a shift of one pixel exceeds 100.
    expected, actual = (
        np.asarray(image.convert("RGB").filter(ImageFilter.GaussianBlur(1)), int)
        for image in (raster, screenshot)
    )
    return np.abs(expected - actual)


@pytest.mark.parametrize("index", range(len(SAMPLES)))
def test_build_svg_text_matches_raster_in_browser(browser_difference, index):
    assert browser_difference[index * ROW_HEIGHT : (index + 1) * ROW_HEIGHT].max() < 85


def test_build_svg_text_escapes_text_and_attributes():
    text, locale = '</text><script>"&amp; חדש', 'en" onload="x'
    wrap = wrap_text(text, TextStyle(locale=locale))[0]
    element = ElementTree.fromstring(build_svg_text(text, wrap.style, 20, (0, 0), '"><a'))
    assert "".join(element.itertext()) == text
    assert {child.tag for child in element.iter()} == {"text", "tspan"}
    assert (element.get("fill"), element.get("onload")) == ('"><a', None)


def test_build_svg_font_style_embeds_one_subset_per_font():
    style = wrap_text("Sale", TextStyle())[0].style
    markup = build_svg_font_style([("Sale", style), ("Shop now", style)])
    assert markup.count("@font-face") == 1
    assert len(markup) < 10_000
