"""Styles a text: its color, its button or sticker, its stars and its lines."""

import math
from collections.abc import Iterable

from cgl.core.box import Box
from cgl.core.content import Role
from cgl.core.document import Shape, TextLine
from cgl.core.layout import Kind
from cgl.imaging.color import ColorRange, format_color, mix_colors, parse_color
from cgl.layout.blocks import Part
from cgl.layout.typesetting import STARS_GAP, STARS_WIDTH
from cgl.rendering import geometry
from cgl.rendering.backdrop import Backdrop
from cgl.rendering.palettes import DARK_TEXT, MIN_TEXT_CONTRAST, is_dark

_MIN_STAR_CONTRAST = 2.7
_STAR_COLORS = ("#ffc21f", "#b86e00")
# An underlay stands out by this distance in 8-bit RGB, and on a dark backdrop by this contrast.
_MIN_UNDERLAY_DISTANCE, _MIN_UNDERLAY_CONTRAST = 75, 2.4
_MAX_CALM_DISTANCE = 250
_MUTED_OPACITY = 0.76


class TextStyler:
    """Collects the `shapes` and `lines` of one ad's texts."""

    def __init__(self, backdrop: Backdrop) -> None:
        self._backdrop, self._palette = backdrop, backdrop.palette
        self._appearance = backdrop.content.appearance
        self.shapes: list[Shape] = []
        self.lines: list[TextLine] = []

    def add_text(self, part: Part) -> None:
        element, palette, min_contrast = (
            part.element,
            self._palette,
            self._backdrop.get_min_contrast(part),
        )
        behind = self._backdrop.get_color_range(part.outline if part.underlay else part.box)
        if part.underlay:
            behind = self._add_underlay(part, part.underlay, behind)
            on_underlay = ["#ffffff", palette.text, palette.background, DARK_TEXT]
            preferences = (
                on_underlay
                if element.role in (Role.CTA, Role.BADGE)
                else [palette.text, *on_underlay]
            )
        elif element.role in (Role.PRICE, Role.KICKER, Role.BADGE):
            # On a dark background, an accent at the minimum contrast looks dull.
            is_dull = is_dark(behind.middle) and not _find_color(
                [palette.accent], behind, MIN_TEXT_CONTRAST
            )
            preferences = [palette.text] if is_dull else [palette.accent, palette.text]
        elif (
            element.role in (Role.OLD_PRICE, Role.LEGAL) and not self._appearance.brand_colors.text
        ):
            muted = mix_colors(behind.middle, parse_color(palette.text), _MUTED_OPACITY)
            preferences = [format_color(muted), palette.text]
        else:
            preferences = [palette.text]
        fallbacks = [*preferences, "#ffffff", DARK_TEXT, "#000000"]
        requested = [element.style.color] if element.style.color else []
        color = _find_color(
            requested + fallbacks * bool(part.underlay or not requested), behind, min_contrast
        )
        if color is None:
            color, behind = self._add_text_backing(part, [*requested, palette.text][0])
        elif not part.underlay:
            self._backdrop.limit_photo_colors(part.box)
        self._add_lines(part, color, behind)

    def _add_underlay(self, part: Part, box: Box, behind: ColorRange) -> ColorRange:
        """Add a button, sticker or label, and return its color."""
        element, palette = part.element, self._palette
        role, style = element.role, element.style
        is_accent = role in (Role.CTA, Role.BADGE, Role.PRICE, Role.KICKER)
        fill = style.background or (part.holder and part.holder.style.background)
        if not fill:
            fill = palette.badge if role is Role.BADGE else palette.accent
            fill = fill if is_accent else palette.background
            options = [fill, palette.text, palette.background, "#ffffff", "#000000"]
            if is_accent and not self._appearance.brand_colors.accent:
                fill = next((c for c in options if _stands_out(c, behind)), fill)
            if style.color:
                text = ColorRange.from_colors(parse_color(style.color))
                fill = (
                    _find_color([fill, *options], text, self._backdrop.get_min_contrast(part))
                    or fill
                )
        if role is Role.BADGE and box.width == box.height and not element.size:
            shape = geometry.build_sticker(self._appearance.badge_shape, fill, box)
            if not shape.box.contains(part.ink):
                shape = Shape(box, fill)
        elif is_accent and part.wrap and len(part.wrap.lines) == 1:
            shape = Shape(box, fill, self._appearance.corner_radius * min(box[2:]))
        else:
            shape = Shape(
                box, fill, min(self._backdrop.get_panel_radius(box), 0.5 * part.font_size)
            )
        is_flat = max(high - low for low, high in zip(*behind, strict=True)) < 40
        if is_flat and not shape.points and behind.compute_contrast(parse_color(fill)) < 1.2:
            # An outline separates it from a background of nearly the same color.
            width = max(1, round(part.font_size / 12))
            self.shapes.append(
                shape._replace(color="#ffffff" if is_dark(behind.middle) else palette.text)
            )
            shape = Shape(box.expand(-width, -width), fill, max(0, shape.corner_radius - width))
        self.shapes.append(shape)
        return ColorRange.from_colors(parse_color(fill))

    def _add_text_backing(self, part: Part, color: str) -> tuple[str, ColorRange]:
        """Add a solid patch behind a text that is not readable otherwise."""
        fills = [self._palette.background, "#ffffff", "#000000"]
        text = ColorRange.from_colors(parse_color(color))
        fill = _find_color(fills, text, self._backdrop.get_min_contrast(part)) or fills[0]
        padding = round(0.3 * min(part.font_size, self._backdrop.proportions.margin))
        box = part.ink.expand(2 * padding, padding).union(part.ink)
        obstacles = [
            *self._backdrop.content.zones,
            *(
                p.outline
                for p in self._backdrop.layout.parts
                if p is not part and p.element.kind is not Kind.UNDERLAY
            ),
        ]
        box = part.box if any(map(box.intersects, obstacles)) else box
        radius = min(self._appearance.corner_radius * box.height, 2 * padding) * (box != part.box)
        self.shapes.append(Shape(box, fill, radius))
        return color, ColorRange.from_colors(parse_color(fill))

    def _add_lines(self, part: Part, color: str, behind: ColorRange) -> None:
        if not (wrap := part.wrap):
            return
        element, ink, font_size = part.element, part.ink, part.font_size
        is_right_to_left = wrap.style.direction == "rtl"
        left, width = float(ink.left), float(ink.width)
        top = ink.top + (ink.height - wrap.height * font_size) / 2
        if element.rating is not None:
            stars_width = (STARS_WIDTH + STARS_GAP) * font_size
            reverse = part.align == 1 and element.style.align is None
            stars_left = ink.right - STARS_WIDTH * font_size if reverse else left
            star_color = (
                _find_color((*_STAR_COLORS, self._palette.accent), behind, _MIN_STAR_CONTRAST)
                or color
            )
            self.shapes += geometry.build_rating_stars(
                element.rating,
                stars_left,
                ink.center[1],
                font_size,
                element.style.color or star_color,
                reverse,
            )
            left, width = left + stars_width * (not reverse), width - stars_width
        origins = wrap.get_line_origins(left, top, width, font_size, part.align)
        for text, (x, y), line_width in zip(wrap.lines, origins, wrap.line_widths, strict=False):
            style = element.style
            self.lines.append(
                TextLine(
                    text,
                    round(4 * x) / 4,
                    float(round(y)),
                    float(font_size),
                    color,
                    style.font,
                    style.weight,
                    wrap.style.letter_spacing,
                    is_right_to_left,
                )
            )
            if element.role is Role.OLD_PRICE:
                thickness = max(1, round(0.07 * font_size))
                line_top = round(y - 0.48 * wrap.cap_height * font_size - thickness / 2)
                box = Box(round(x), line_top, max(1, round(line_width * font_size)), thickness)
                self.shapes.append(Shape(box, color))


def _stands_out(color: str, behind: ColorRange) -> bool:
    fill, middle = parse_color(color), behind.middle
    if math.dist(*behind) > _MAX_CALM_DISTANCE:
        # On a busy photo the middle color says little, and black or white may vanish.
        return min(math.dist(fill, bound) for bound in behind) > _MIN_UNDERLAY_DISTANCE
    if (
        is_dark(middle)
        and ColorRange(middle, middle).compute_contrast(fill) < _MIN_UNDERLAY_CONTRAST
    ):
        return False
    return math.dist(fill, middle) > _MIN_UNDERLAY_DISTANCE


def _find_color(colors: Iterable[str], behind: ColorRange, min_contrast: float) -> str | None:
    """Return the first of `colors` that has `min_contrast` against `behind`."""
    return next(
        (c for c in colors if behind.compute_contrast(parse_color(c)) >= min_contrast), None
    )
