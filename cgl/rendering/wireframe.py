"""Layouts drawn as colored boxes over their photo."""

from PIL import Image, ImageDraw, ImageFont

from cgl.core.canvas import Pixels
from cgl.core.layout import Kind, Layout
from cgl.core.size import Size

_COLOR_BY_KIND = {
    Kind.LOGO: (226, 48, 92),
    Kind.TEXT: (24, 108, 240),
    Kind.UNDERLAY: (255, 176, 0),
    Kind.EMBELLISHMENT: (16, 168, 112),
}


def draw_wireframe(pixels: Pixels, layout: Layout, size: Size) -> Image.Image:
    """Draw `layout` over `pixels`, which show a canvas of `size` at any scale."""
    image = Image.fromarray(pixels)
    draw = ImageDraw.Draw(image, "RGBA")
    scale = image.width / size.width
    stroke_width = max(1, round(max(image.size) / 350))
    for element in layout:
        left, top, right, bottom = (round(edge * scale) for edge in element.edges)
        box = (left, top, max(left, right - 1), max(top, bottom - 1))
        color = _COLOR_BY_KIND[element.kind]
        draw.rectangle(box, fill=(*color, 125), outline=color, width=stroke_width)
        font_size = min(0.6 * (bottom - top), 0.3 * (right - left), 12 * stroke_width)
        if element.kind in (Kind.TEXT, Kind.LOGO) and font_size >= 9:
            center = ((left + right) / 2, (top + bottom) / 2)
            font = ImageFont.load_default(font_size)
            draw.text(center, element.role or element.kind, "white", font, anchor="mm")
    return image
