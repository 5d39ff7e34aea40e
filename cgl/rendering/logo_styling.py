"""Styles a logo or other image, with an underlay where the backdrop would hide it."""

import math

from cgl.core.box import Box
from cgl.core.document import ImageLayer, Shape
from cgl.core.size import Size
from cgl.imaging.color import ColorRange, format_color, parse_color
from cgl.layout.assets import BrandAssets
from cgl.layout.blocks import Part
from cgl.rendering.backdrop import Backdrop
from cgl.rendering.logos import choose_logo_style


class LogoStyler:
    """Collects the `shapes` and `images` of one ad's images."""

    def __init__(self, backdrop: Backdrop, assets: BrandAssets) -> None:
        self._backdrop, self._assets = backdrop, assets
        self._appearance = backdrop.content.appearance
        self.shapes: list[Shape] = []
        self.images: list[ImageLayer] = []

    def add_image(self, part: Part, key: str) -> None:
        assets, style, box = self._assets, part.element.style, part.ink
        logo_style = choose_logo_style(assets, key, self._backdrop.get_color_range(box))
        color, underlay = logo_style.color, part.underlay
        fill = style.background or (part.holder and part.holder.style.background)
        if underlay:
            fill = fill or "#ffffff"
            logo_style = choose_logo_style(assets, key, ColorRange.from_colors(parse_color(fill)))
            color = logo_style.color
            fill = format_color(logo_style.underlay_color) if logo_style.underlay_color else fill
        elif logo_style.underlay_color:
            fill = format_color(logo_style.underlay_color)
            if tab := self._fit_logo_tab(part, fill):
                box, shape = tab
                self.shapes.append(shape)
            else:
                box, underlay = self._fit_logo_underlay(part)
        if underlay and fill:
            self.shapes.append(Shape(underlay, fill, self._backdrop.get_panel_radius(underlay)))
        self.images.append(ImageLayer(key, box, color and format_color(color)))

    def _list_obstacles(self, part: Part) -> list[Box]:
        others = (other.outline for other in self._backdrop.layout.parts if other is not part)
        return [*self._backdrop.content.zones, *others]

    def _fit_logo_tab(self, part: Part, color: str) -> tuple[Box, Shape] | None:
        """Return the logo's box and an underlay that runs off the nearer side, if one fits."""
        ink, width, margin = (
            part.ink,
            self._backdrop.content.size.width,
            self._backdrop.proportions.margin,
        )
        if part.element.pin or min(ink.left, width - ink.right) > 1.2 * margin:
            return None
        padding = max(1, round(min(0.36 * ink.height, 0.4 * margin)))
        left, top, right, bottom = ink.expand(round(1.6 * padding), padding).edges
        radius = self._appearance.corner_radius * min(bottom - top, 1.3 * margin)
        overhang = math.ceil(radius)
        left, right = (-overhang, right) if ink.center[0] < width / 2 else (left, width + overhang)
        obstacles = self._list_obstacles(part)
        for dy in (0, padding):
            tab = Box.from_edges(left, top + dy, right, bottom + dy)
            is_free = not any(map(tab.expand(2, 2).intersects, obstacles))
            if is_free and not self._backdrop.covers_subject(tab.expand(padding, 0)):
                return ink.translate(0, dy), Shape(tab, color, radius)
        return None

    def _fit_logo_underlay(self, part: Part) -> tuple[Box, Box]:
        """Return a smaller box for the logo, and an underlay that touches no other element."""
        ink, obstacles = part.ink, self._list_obstacles(part)
        padding = max(1, round(min(0.3 * ink.height, 0.15 * ink.width)))
        grown = ink.expand(0, padding)
        options = (
            [] if part.element.pin else [grown.translate(0, dy) for dy in (0, padding, -padding)]
        )
        underlay = next(
            (b for b in options if not any(map(b.expand(2, 2).intersects, obstacles))), ink
        )
        if underlay is ink:
            padding = max(1, round(0.14 * min(ink[2:])))
        inner = underlay.expand(-round(1.2 * padding), -padding)
        size = Size(*ink[2:]).scaled(
            max(0, min(inner.width / ink.width, inner.height / ink.height))
        )
        x, y = underlay.center
        return Box(round(x - size.width / 2), round(y - size.height / 2), *size), underlay
