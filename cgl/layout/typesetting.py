"""Measures single elements: line breaks, font size, and the padding of an underlay."""

import math
from collections.abc import Mapping

from cgl.core.box import Box
from cgl.core.content import MIN_FONT_SIZE, AdContent, ContentElement, Role
from cgl.core.layout import MIN_TEXT_HEIGHT, MIN_VALID_AREA, Kind
from cgl.core.size import MAX_SIDE, Size
from cgl.layout.assets import BrandAssets
from cgl.layout.blocks import Block, Part
from cgl.layout.text import MAX_TEXT_LENGTH, TextStyle, WrappedText, fit_text, wrap_text

STARS_WIDTH, STARS_HEIGHT, STARS_GAP = 5.9, 1.05, 0.45
"""A rating's five stars and the space after them, in em units."""

# An underlay's padding (x, y) in em units. Designers' buttons are 2.6 to 4.2 em high.
_BUTTON_PADDING, _SMALL_BUTTON_PADDING, _LABEL_PADDING = (1.6, 0.95), (1.05, 0.72), (0.55, 0.42)
_SMALL_BUTTON_FONT_SIZE = 18
_MAX_STICKER_ASPECT = 4.6
_STICKER_PADDING = 1.3
_PLACEHOLDER_ASPECTS = {Role.LOGO: 2.8, Role.ORNAMENT: 12.0}
# Reserves space for a text whose copy the brief does not give.
_PLACEHOLDER_TEXT = "Nnnnnnn nnnn"
_MAX_LINES = {Role.TITLE: 6, Role.BODY: 5, Role.KICKER: 2, Role.LEGAL: 2, Role.BADGE: 2}
_UNLIMITED_LINES = 24
# As a fraction of the canvas, without the space between lines.
_MAX_TEXT_AREA = 0.36
# A text shrinks by this factor before it takes another line.
_MAX_SHRINKAGE = 0.85
# Another line must enlarge a title by more than the inverse of this factor.
_EXTRA_LINE_DISCOUNT = 0.9


class Typesetter:
    """Measures the elements of one `AdContent`, and caches the results.

    Attributes:
        holders: Maps an element to the brief's underlay element that must hold it.
    """

    def __init__(self, content: AdContent, assets: BrandAssets) -> None:
        self._content, self._assets = content, assets
        self._min_text_height = math.ceil(MIN_TEXT_HEIGHT * min(content.size))
        self._min_area = MIN_VALID_AREA * math.prod(content.size) + 1
        self._styles = {e: self._build_style(e) for e in content.elements if e.kind is Kind.TEXT}
        self._wraps = {element: self._wrap_element(element) for element in self._styles}
        self._blocks: dict[tuple[object, ...], Block | None] = {}
        self.holders: Mapping[ContentElement, ContentElement] = {}

    def get_wraps(self, element: ContentElement) -> tuple[WrappedText, ...]:
        return self._wraps[element]

    def measure(
        self,
        element: ContentElement,
        size: float,
        max_width: int,
        align: float,
        is_relaxed: bool = False,
    ) -> Block | None:
        """Return the element at `size` or smaller, or None if it exceeds `max_width`.

        Args:
            element: Any but an underlay.
            size: The font size, or the square root of an image's area, in pixels.
            max_width: In pixels, with any underlay.
            align: Of the lines, unless the element sets its own.
            is_relaxed: Whether any line count, hyphenation and shortening are allowed.
        """
        key = (element, round(size), max_width, align, is_relaxed, self.holders.get(element))
        if key not in self._blocks:
            block = self._measure(element, round(size), max_width, align, is_relaxed)
            self._blocks[key] = block if block and block.width <= max_width else None
        return self._blocks[key]

    def measure_title(
        self,
        element: ContentElement,
        limit: Size,
        size_range: tuple[float, float],
        align: float,
        is_relaxed: bool = False,
    ) -> Block | None:
        """Return the element in the largest type of `size_range` that fits `limit`, or None."""
        if self.get_fixed_size(element):
            block = self.measure(element, 0, limit.width, align)
            return block if block and block.height <= limit.height else None
        min_size, max_size = size_range
        padding_x, padding_y = self._get_padding(element, max_size)
        best_score, best = 0.0, None
        for wrap in self._wraps[element][: _MAX_LINES[Role.TITLE]]:
            size = min(
                max_size,
                (limit.width - 2) / (wrap.width + 2 * padding_x),
                (limit.height - 1 - 2 * bool(padding_y)) / (wrap.height + 2 * padding_y),
            )
            score = size * _EXTRA_LINE_DISCOUNT ** len(wrap.lines)
            if int(size) >= min_size and score > best_score:
                best_score, best = score, (wrap, int(size), element.text)
        if best is None and is_relaxed:
            inner = (limit.width - 2 - 2 * padding_x * min_size, limit.height - 2 * bool(padding_y))
            height, max_lines = (
                inner[1] - 2 * padding_y * min_size,
                self._get_max_lines(inner[0], min_size),
            )
            best = self._fit_text(element, inner[0], height, min_size, max_lines=max_lines)
        block = best and self._build_text_block(element, *best, align)
        return block if block and block.height <= limit.height else None

    def measure_wrap(
        self, element: ContentElement, wrap_index: int, size: int, align: float
    ) -> Block | None:
        """Return the element at exactly `size` in one of its wraps, or None if it lacks that one.

        An image, and an element of fixed size, have one wrap.
        """
        if element.kind is not Kind.TEXT or self.get_fixed_size(element):
            return None if wrap_index else self.measure(element, size, MAX_SIDE, align)
        wraps = self._wraps[element][: _MAX_LINES.get(element.role, 1)]
        if wrap_index >= len(wraps):
            return None
        key = (element, wrap_index, size, align, self.holders.get(element))
        if key not in self._blocks:
            wrap = wraps[wrap_index]
            self._blocks[key] = self._build_text_block(element, wrap, size, element.text, align)
        return self._blocks[key]

    def has_regular_wrap(self, part: Part) -> bool:
        """Return whether `measure_wrap` or `measure_sticker` can give the lines of `part`."""
        is_sticker = part.underlay is not None and part.element.role is Role.BADGE
        count = 3 if is_sticker else _MAX_LINES.get(part.element.role, 1)
        return part.wrap is None or part.wrap in self._wraps[part.element][:count]

    def measure_sticker(self, element: ContentElement, diameter: int) -> Block | None:
        """Return a badge on a square underlay, or None if its text is too long for one."""
        if self.get_fixed_size(element) or not element.has_underlay or element in self.holders:
            return None
        wraps = [w for w in self._wraps[element][:3] if w.width <= _MAX_STICKER_ASPECT]
        if not wraps:
            return None
        wrap = min(wraps, key=lambda wrap: math.hypot(wrap.width, wrap.height))
        extent = _STICKER_PADDING * math.hypot(wrap.width, wrap.height)
        font_size = max(MIN_FONT_SIZE, int(min(diameter / extent, 0.42 * diameter)))
        text = self._build_text_block(element, wrap, font_size, element.text, 0.5, (0, 0))
        diameter = max(diameter, math.ceil(extent * font_size), text.width, text.height)
        part = next(
            text.iterate_parts((diameter - text.width) // 2, (diameter - text.height) // 2)
        )._replace(underlay=Box(0, 0, diameter, diameter))
        return Block(diameter, diameter, part=part)

    def fit_to_box(self, element: ContentElement, box: Box, align: float) -> Part | None:
        """Return the element at its largest inside `box`, or None if its text does not fit."""
        align = align if element.style.align is None else element.style.align
        underlay = box if element.has_underlay or element in self.holders else None
        if element.kind is not Kind.TEXT:
            inset = round(0.14 * min(box[2:])) if underlay else 0
            ink = self._fit_image(element, box.expand(-inset, -inset)) if element.image else box
            return Part(element, box, ink, underlay)
        if underlay and element.style.align is None:
            align = 0.5
        for fill in (0.8, 0.92, 1.0) if underlay else (1.0,):
            width = box.width - (1 - fill) * min(4 * box.height, box.width)
            max_size = max(MIN_FONT_SIZE, 0.45 * box.height if underlay else box.height)
            stars = self._get_stars_width(element) * min(max_size, box.width / 12)
            max_size = min(max_size, max(box.width / 12, MIN_FONT_SIZE)) if stars else max_size
            for max_lines in (1, _UNLIMITED_LINES)[element.role is not Role.CTA :]:
                limits = (width - stars, fill * box.height, MIN_FONT_SIZE, max_size, max_lines)
                if fit := self._fit_text(element, *limits, can_shorten=fill == 1 and max_lines > 1):
                    wrap, font_size, text = fit
                    ink_width, ink_height = self._get_ink_size(element, wrap, font_size)
                    ink = _align_box(Size(ink_width, ink_height), box, align)
                    return Part(element, box, ink, underlay, None, text, wrap, font_size, align)
        return None

    def get_fixed_size(self, element: ContentElement) -> Size | None:
        """Return the size that the brief sets for the element's outline."""
        holder = self.holders.get(element)
        return (holder and holder.size) or element.size

    def _measure(
        self, element: ContentElement, size: int, max_width: int, align: float, is_relaxed: bool
    ) -> Block | None:
        if fixed_size := self.get_fixed_size(element):
            return self._measure_fixed(element, fixed_size, align)
        if element.kind is not Kind.TEXT:
            return self._measure_image(element, size, max_width)
        padding = 2 * self._get_padding(element, size)[0] + self._get_stars_width(element)
        wraps = self._wraps[element][: _MAX_LINES.get(element.role, 1)]
        for wrap in wraps:
            font_size = min(size, int((max_width - 2) / (wrap.width + padding)))
            shrinkage = _MAX_SHRINKAGE if wrap is not wraps[-1] else 0.0 if is_relaxed else 0.6
            if font_size >= max(MIN_FONT_SIZE, shrinkage * size):
                return self._build_text_block(element, wrap, font_size, element.text, align)
        if not is_relaxed:
            return None
        font_size = max(MIN_FONT_SIZE, int(0.7 * size))
        width = max_width - 2 - padding * font_size
        max_lines = (
            _MAX_LINES.get(element.role, 1)
            if element.can_shorten
            else self._get_max_lines(width, font_size)
        )
        fit = self._fit_text(element, width, math.inf, font_size, font_size, max_lines)
        return fit and self._build_text_block(element, *fit, align)

    def _get_max_lines(self, width: float, font_size: float) -> int:
        """Return the line count at which a text of `width` pixels leaves no room for the photo."""
        line_count = _MAX_TEXT_AREA * math.prod(self._content.size) / max(1, width * font_size)
        return min(max(int(line_count), _MAX_LINES[Role.TITLE]), _UNLIMITED_LINES)

    def _measure_fixed(self, element: ContentElement, size: Size, align: float) -> Block | None:
        outline, holder = Box(0, 0, *size), self.holders.get(element)
        box = _align_box(element.size or size, outline, 0.5)
        if element.size and (element.size.width > size.width or element.size.height > size.height):
            return None
        if not (part := self.fit_to_box(element, box, align)):
            return None
        part = part._replace(underlay=part.underlay and outline, holder=holder)
        return Block(*size, 0, element.style.align, part)

    def _measure_image(self, element: ContentElement, size: int, max_width: int) -> Block:
        image = self._assets.images.get(element.image or "")
        aspect = image.width / image.height if image else _PLACEHOLDER_ASPECTS[element.role]
        has_underlay = element.has_underlay or element in self.holders
        padding = round(0.2 * size) if has_underlay else 0
        # A square mark looks larger than a wordmark of the same area.
        area = (size * min(1.0, 0.72 + 0.1 * max(aspect, 1 / aspect))) ** 2
        width = max(
            min(math.sqrt(area * aspect), 3 * size, 1.3 * size * aspect, max_width - 2 * padding),
            math.sqrt(self._min_area * aspect),
        )
        height = max(round(width / aspect), math.ceil(math.sqrt(self._min_area / aspect)))
        box = Box(padding, padding, math.ceil(height * aspect), height)
        if box.width > max_width - 2 * padding and (height - 1) ** 2 * aspect >= self._min_area:
            box = Box(padding, padding, math.ceil((height - 1) * aspect), height - 1)
        outline = box.expand(padding, padding)
        part = Part(element, box, box, outline if has_underlay else None, self.holders.get(element))
        return Block(outline.width, outline.height, 0, element.style.align, part)

    def _build_text_block(
        self,
        element: ContentElement,
        wrap: WrappedText,
        font_size: float,
        text: str,
        align: float,
        padding: tuple[float, float] | None = None,
    ) -> Block:
        padding_x, padding_y = padding or self._get_padding(element, font_size)
        align = 0.5 if padding_x and element.role is not Role.TITLE else align
        align = align if element.style.align is None else element.style.align
        ink_size = self._get_ink_size(element, wrap, font_size)
        height = max(ink_size.height, self._min_text_height)
        width = max(ink_size.width, math.ceil(self._min_area / height))
        box = Box(0, 0, width, height)
        ink = _align_box(ink_size, box, align)
        descent = 0 if element.rating is not None else round(wrap.descent * font_size)
        part = Part(element, box, ink, None, None, text, wrap, font_size, align)
        if not padding_x:
            return Block(width, height, descent + height - ink.bottom, element.style.align, part)
        # The capitals are centered, whatever ascends or descends beyond them.
        cap_top = ink.top + (wrap.ascent - wrap.cap_height) * font_size
        top = min(0, round(cap_top - padding_y * font_size))
        bottom = max(height, round(ink.bottom - descent + padding_y * font_size))
        left = int(padding_x * font_size)
        outline = Box(0, 0, width + 2 * left, bottom - top)
        part = part.translate(left, -top)._replace(
            underlay=outline, holder=self.holders.get(element)
        )
        return Block(outline.width, outline.height, 0, element.style.align, part)

    def _fit_text(
        self,
        element: ContentElement,
        width: float,
        height: float,
        min_size: float,
        max_size: float | None = None,
        max_lines: int = _UNLIMITED_LINES,
        can_shorten: bool = True,
    ) -> tuple[WrappedText, int, str] | None:
        """Return the wrap, font size and copy; hyphenated or shortened only if necessary."""
        min_size, max_size = math.ceil(min_size), math.ceil(max_size or min_size)
        if min(width, height) <= 0:
            return None
        if element.rating is not None and not element.caption:
            return self._wraps[element][0], max_size, element.text
        fit = fit_text(
            element.caption or _PLACEHOLDER_TEXT,
            self._styles[element],
            width,
            height,
            min_font_size=min_size,
            max_font_size=max_size,
            max_lines=max_lines,
            shorten=can_shorten and element.can_shorten,
        )
        if fit is None:
            return None
        return fit.wrap, int(fit.font_size), fit.text if fit.is_shortened else element.text

    def _fit_image(self, element: ContentElement, box: Box) -> Box:
        image = self._assets.images[element.image or ""]
        size = Size(*image.size).scaled(min(box.width / image.width, box.height / image.height))
        return _align_box(size, box, 0.5 if element.style.align is None else element.style.align)

    def _get_ink_size(self, element: ContentElement, wrap: WrappedText, font_size: float) -> Size:
        width, height = wrap.width + self._get_stars_width(element), wrap.height
        if element.rating is not None:
            height = max(height, STARS_HEIGHT) + 0.1
        return Size(max(1, math.ceil(width * font_size)), max(1, math.ceil(height * font_size)))

    def _get_stars_width(self, element: ContentElement) -> float:
        if element.rating is None:
            return 0.0
        return STARS_WIDTH + (STARS_GAP if element.caption else 0.0)

    def _get_padding(self, element: ContentElement, font_size: float) -> tuple[float, float]:
        if not (element.has_underlay or element in self.holders):
            return 0.0, 0.0
        if element.role is not Role.CTA:
            return _LABEL_PADDING
        return _SMALL_BUTTON_PADDING if font_size < _SMALL_BUTTON_FONT_SIZE else _BUTTON_PADDING

    def _build_style(self, element: ContentElement) -> TextStyle:
        style = element.style
        return TextStyle(
            (self._assets.get_font(style.font, style.weight),),
            style.weight,
            self._content.locale,
            style.letter_spacing,
            style.line_height,
            style.uppercase,
        )

    def _wrap_element(self, element: ContentElement) -> tuple[WrappedText, ...]:
        style = self._styles[element]
        if len(element.caption) > MAX_TEXT_LENGTH and element.can_shorten:
            return ()
        if wraps := wrap_text(element.caption, style):
            return wraps
        placeholders = wrap_text(_PLACEHOLDER_TEXT, style)
        if element.rating is not None:
            return (WrappedText((), placeholders[0].style, (0.0,), 1.0, 0.7, 0.0),)
        return placeholders


def _align_box(size: Size, container: Box, align: float) -> Box:
    """Return a box of `size` that is centered vertically in `container`, and no larger than it."""
    width, height = min(size.width, container.width), min(size.height, container.height)
    left = container.left + round(align * (container.width - width))
    return Box(left, container.top + (container.height - height) // 2, width, height)
