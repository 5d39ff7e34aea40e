import numpy as np
import pytest

from cgl.layout.text import TextStyle, wrap_text
from cgl.rendering.glyphs import rasterize_line


def rasterize_text(text, font_size, origin=(0, 0), family="Inter"):
    wrap = wrap_text(text, TextStyle((family,), 700))[0]
    return wrap, rasterize_line(wrap.lines[0], wrap.style, font_size, origin)


def test_rasterize_line_covers_glyph_area():
    # Roboto Bold's "I" is a rectangle; at 2048 pixels, one pixel is one font unit.
    wrap, raster = rasterize_text("I", 2048, (10, 2000), "Roboto")
    font = wrap.style.fonts[0].harfbuzz_font
    extents = font.get_glyph_extents(font.get_nominal_glyph(ord("I")))
    rows, columns = np.nonzero(raster.coverage)
    assert (raster.top + rows.min(), raster.top + rows.max() + 1) == (2000 - 1456, 2000)
    assert raster.left + columns.min() == 10 + extents.x_bearing
    assert raster.coverage.sum() == 255 * 1456 * extents.width


def test_rasterize_line_is_upright():
    _, raster = rasterize_text("T", 60)
    assert raster.coverage[3].sum() > 2 * raster.coverage[-3].sum()


@pytest.mark.parametrize("text", ["Éclair gypsy", "น้ำผู้", "حقيبة", "किफ़ायती"])
def test_rasterize_line_ink_matches_measured_extents(text):
    wrap, raster = rasterize_text(text, 100)
    rows, columns = np.nonzero(raster.coverage)
    assert raster.top + rows.min() == pytest.approx(-100 * wrap.ascent, abs=1.5)
    assert raster.top + rows.max() + 1 == pytest.approx(100 * wrap.descent, abs=1.5)
    assert raster.left + columns.max() == pytest.approx(100 * wrap.width, abs=10)


def test_rasterize_line_positions_at_subpixel_offsets():
    def get_centroid(x):
        _, raster = rasterize_text("Hill", 20, (x, 0))
        weights = raster.coverage.sum(axis=0)
        return raster.left + np.average(np.arange(len(weights)), weights=weights)

    assert get_centroid(7.5) - get_centroid(-3) == pytest.approx(10.5, abs=0.05)


def test_rasterize_line_paints_emoji_with_straight_alpha():
    _, raster = rasterize_text("🟥", 50, (100, 80))
    [glyph] = raster.color_glyphs
    assert raster.coverage.shape == (0, 0)
    assert 100 <= glyph.left < 110 and 25 < glyph.top < 45
    alpha = glyph.pixels[..., 3]
    for selection in (alpha == 255, (alpha > 30) & (alpha < 160)):
        red, green, blue, _ = np.median(glyph.pixels[selection], axis=0)
        assert red > 190 and green < 90 and blue < 90
