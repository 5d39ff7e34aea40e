"""Shapes one line with HarfBuzz."""

from functools import lru_cache
from typing import NamedTuple

import uharfbuzz as hb

from cgl.layout.text.font import Font
from cgl.layout.text.itemization import itemize_line, reorder_runs
from cgl.layout.text.style import LineStyle

# Lining figures keep a price level with its currency symbol.
_FEATURES = {"lnum": True}
# Browsers turn these off in letter-spaced text, and the SVG output must match the raster.
_SPACED_FEATURES = _FEATURES | {"liga": False, "clig": False, "calt": False}


class ShapedLine(NamedTuple):
    """A line's glyphs and measurements, in em units.

    Attributes:
        glyphs: (font, glyph id, x, y) from left to right. The origin is the left end of the
            baseline, and y points up.
        width: The advance width, without letter spacing after the last glyph.
        ascent: How far the ink reaches above the baseline; at least 0.
        descent: How far the ink reaches below the baseline; at least 0.
    """

    glyphs: tuple[tuple[Font, int, float, float], ...]
    width: float
    ascent: float
    descent: float


@lru_cache(maxsize=4096)
def shape_line(text: str, style: LineStyle) -> ShapedLine:
    """Shape one line of a `WrappedText`, given in logical order."""
    glyphs = []
    spacing = style.letter_spacing
    x = top = bottom = pending_spacing = 0.0
    for run in reorder_runs(itemize_line(text, style)):
        buffer = hb.Buffer()
        buffer.add_str(text, run.start, run.end - run.start)
        buffer.direction = "rtl" if run.level % 2 else "ltr"
        buffer.script = run.script
        # An unset language would default to the process's locale, which differs among nodes.
        buffer.language = style.locale or "und"
        font = run.font
        hb.shape(font.harfbuzz_font, buffer, _SPACED_FEATURES if spacing else _FEATURES)
        scale, extents, cluster = 1 / font.units_per_em, font.glyph_extents, -1
        for info, position in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            x_offset, y_offset, advance, _ = position.position
            if spacing and advance and info.cluster != cluster:
                x, pending_spacing, cluster = x + pending_spacing, spacing, info.cluster
            glyph_id, y = info.codepoint, y_offset * scale
            glyphs.append((font, glyph_id, x + x_offset * scale, y))
            x += advance * scale
            glyph_top, glyph_bottom = extents[glyph_id]
            if glyph_top + y > top:
                top = glyph_top + y
            if glyph_bottom + y < bottom:
                bottom = glyph_bottom + y
    return ShapedLine(tuple(glyphs), x, top, abs(bottom))
