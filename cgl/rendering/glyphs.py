"""Rasterizes one line of text with HarfBuzz."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import uharfbuzz as hb
from numpy.typing import NDArray

from cgl.layout.text import Font, LineStyle, shape_line

_SUBPIXEL_STEPS = 4


class ColorGlyph(NamedTuple):
    """A color emoji: read-only uint8 [H, W, 4] RGBA with straight alpha, at canvas pixels."""

    left: int
    top: int
    pixels: NDArray[np.uint8]


class LineRaster(NamedTuple):
    """A drawn line. It may extend beyond the canvas.

    Attributes:
        left: The canvas column of `coverage[:, 0]`.
        top: The canvas row of `coverage[0]`.
        coverage: Read-only uint8 [H, W], the alpha of the text color; [0, 0] without outlines.
        color_glyphs: To be composited over the text.
    """

    left: int
    top: int
    coverage: NDArray[np.uint8]
    color_glyphs: tuple[ColorGlyph, ...]


def snap_origin(origin: tuple[float, float]) -> tuple[float, int]:
    """Round x to a quarter pixel, and y to a whole pixel so that the baseline is sharp."""
    return round(origin[0] * _SUBPIXEL_STEPS) / _SUBPIXEL_STEPS, round(origin[1])


def rasterize_line(
    text: str, style: LineStyle, font_size: float, origin: tuple[float, float]
) -> LineRaster:
    """Draw one line of a `WrappedText`.

    Args:
        text: The line, in logical order.
        style: The wrap's style.
        font_size: In pixels.
        origin: The canvas position (x, y) of the baseline's left end, in either direction.
    """
    x, y = snap_origin(origin)
    column = math.floor(x)
    left, top, coverage, color_glyphs = _rasterize_at_origin(text, style, font_size, x - column)
    moved = tuple(ColorGlyph(g.left + column, g.top + y, g.pixels) for g in color_glyphs)
    return LineRaster(left + column, top + y, coverage, moved)


@lru_cache(maxsize=128)
def _rasterize_at_origin(
    text: str, style: LineStyle, font_size: float, x_offset: float
) -> LineRaster:
    rasterizer = hb.RasterDraw()
    color_glyphs = []
    for font, glyph_id, x, y in shape_line(text, style).glyphs:
        scale = font_size / font.units_per_em
        transform = (scale, 0, 0, scale, x_offset + x * font_size, y * font_size)
        if font.has_color and (color_glyph := _paint_color_glyph(font, glyph_id, transform)):
            color_glyphs.append(color_glyph)
        else:
            rasterizer.transform = transform
            rasterizer.draw_glyph(font.harfbuzz_font, glyph_id)
    left, top, pixels = _convert_image(rasterizer.render(), channel_count=1)
    coverage = np.ascontiguousarray(pixels[..., 0])
    coverage.flags.writeable = False
    return LineRaster(left, top, coverage, tuple(color_glyphs))


def _paint_color_glyph(
    font: Font, glyph_id: int, transform: tuple[float, ...]
) -> ColorGlyph | None:
    painter = hb.RasterPaint()
    painter.transform = transform
    extents = font.harfbuzz_font.get_glyph_extents(glyph_id)
    if not (
        extents
        and painter.set_glyph_extents(extents)
        and painter.paint_glyph_or_fail(font.harfbuzz_font, glyph_id)
    ):
        return None
    left, top, bgra = _convert_image(painter.render(), channel_count=4)
    if not bgra.size:
        return None
    # HarfBuzz returns premultiplied alpha.
    pixels = bgra[..., [2, 1, 0, 3]]
    alpha = np.maximum(pixels[..., 3:], 1).astype(np.uint16)
    pixels[..., :3] = np.minimum((pixels[..., :3] * np.uint16(255) + alpha // 2) // alpha, 255)
    pixels = np.ascontiguousarray(pixels)
    pixels.flags.writeable = False
    return ColorGlyph(left, top, pixels)


def _convert_image(image: Any, channel_count: int) -> tuple[int, int, NDArray[np.uint8]]:
    """Return the left, the top and the [H, W, C] pixels of a bottom-up HarfBuzz image."""
    extents = image.extents
    if not extents.width or not extents.height:
        return 0, 0, np.zeros((0, 0, channel_count), np.uint8)
    rows = np.frombuffer(image.buffer, np.uint8).reshape(extents.height, extents.stride)
    pixels = rows[::-1, : extents.width * channel_count].reshape(extents.height, -1, channel_count)
    return extents.x_origin, -extents.y_origin - extents.height, pixels
