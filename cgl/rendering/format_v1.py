"""Draws the candidates of format version 1, which store boxes and copy but no `AdDocument`.

Only stored runs need this module. A change to it changes their ads.
"""

import dataclasses
import io
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from cgl.content.resolution import resolve_keep_out_zones
from cgl.core.box import Box
from cgl.core.candidate import Candidate, Content, TextLevel
from cgl.core.canvas import Pixels
from cgl.core.content import MIN_FONT_SIZE
from cgl.core.layout import Element, Kind
from cgl.core.size import Size, compute_margin
from cgl.imaging.backdrop import paint_backdrop
from cgl.imaging.color import (
    BLACK,
    WHITE,
    Color,
    DominantHue,
    choose_panel_color,
    compute_color_luminance,
    compute_contrast,
    compute_luminance,
)
from cgl.layout.assets import BrandAssets
from cgl.layout.free_space import find_free_boxes
from cgl.rendering.logo_contrast import MIN_LOGO_CONTRAST, choose_logo_underlay_color

# WCAG asks for 4.5. The rest is for what lossy compression does to edges.
_MIN_TEXT_CONTRAST = 5.0
_MIN_BRAND_CONTRAST = 1.08
_MAX_SIZE_TO_TITLE_RATIO = 0.9
_PANEL_OPACITY = 0.94
_SCRIM_OPACITIES = (0.55, 0.7, 0.85, 1.0)
_MIDDLE_GRAY = 0.18
_YELLOW_HUE_RANGE = (0.09, 0.23)
_SHAPE_SUPERSAMPLING = 4
# Smaller text is supersampled, since hinting would change its measured widths.
_MIN_UNHINTED_FONT_SIZE = 40
_REFERENCE_FONT_SIZE = 200
_LEADING = 1.18
_MAX_LINES = 24
# A longer word is a URL or a script without spaces, and may break anywhere.
_MAX_WORD_WIDTH, _PIECE_LENGTH = 12.0, 4
_IDEOGRAPHS = "\u2e80-\u9fff\uf900-\ufaff\uff01-\uff60\U00020000-\U0003ffff"
_NO_BREAK_BEFORE = "\u3001\u3002\uff0c\uff0e\uff01\uff1f\uff09\u300d\u300f\u3011\u30fc,.!?)"
_NO_BREAK_AFTER = "\uff08\u300c\u300e\u3010("
_BREAK_PATTERN = re.compile(
    rf"(?<= )(?![-\u2013\u2014|/&] )|(?<=\w\w\w\w[-/])(?=\w\w\w\w\w)"
    rf"|(?:(?<=[{_IDEOGRAPHS}])|(?=[{_IDEOGRAPHS}]))"
    rf"(?<![{_NO_BREAK_AFTER}])(?![{_NO_BREAK_BEFORE} ])"
)


def draw_candidate(
    candidate: Candidate, pixels: Pixels, assets: BrandAssets, size: Size
) -> Image.Image:
    """Return the ad at `size`. `pixels` is the whole photo, as uint8 [H, W, 3] at any scale."""
    if size != candidate.size:
        candidate = dataclasses.replace(
            candidate,
            width=size.width,
            height=size.height,
            photo=candidate.photo.scaled(candidate.size, size),
            window=candidate.window.scaled(candidate.size, size),
            elements=tuple(
                Element(e.kind, *e.box.scaled(candidate.size, size), e.role)
                for e in candidate.elements
            ),
        )
    return _Painter(assets).draw_ad(pixels, candidate)


class _WrappedText(NamedTuple):
    lines: tuple[str, ...]
    width: float
    leading: float = _LEADING

    @property
    def height(self) -> float:
        return len(self.lines) * self.leading

    def get_max_font_size(self, width: float, height: float) -> float:
        """Return the largest font size that fits `width` and `height`."""
        return min(width / self.width, height / self.height)


class _Typeface:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self.get_font = lru_cache(maxsize=8)(self._load_font)
        self.wraps = lru_cache(maxsize=256)(self._list_wraps)
        self._width = lru_cache(maxsize=8192)(self._measure_width)
        self._reference = self._load_font(_REFERENCE_FONT_SIZE)

    def _load_font(self, size: int) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(io.BytesIO(self._content), size)

    def _measure_width(self, text: str) -> float:
        return self._reference.getlength(text) / _REFERENCE_FONT_SIZE

    def _list_wraps(self, text: str) -> list[_WrappedText]:
        """For each number of lines, the most even breaks. Each is narrower than the one before."""
        pieces = [
            piece for word in _BREAK_PATTERN.split(text) if word for piece in self._split_word(word)
        ]
        widths = [(self._width(piece), self._width(piece.rstrip(" "))) for piece in pieces]
        _, top, _, bottom = self._reference.getbbox("".join(set(text)))
        leading = max(_LEADING, (bottom - top) / _REFERENCE_FONT_SIZE + 0.04)
        narrowest: dict[int, _WrappedText] = {}
        limit, longest = float("inf"), max(trimmed_width for _, trimmed_width in widths)
        while limit >= longest:
            starts, max_line_width, line_width = [0], 0.0, 0.0
            for index, (full_width, trimmed_width) in enumerate(widths):
                if line_width and line_width + trimmed_width > limit:
                    starts.append(index)
                    line_width = 0.0
                max_line_width, line_width = (
                    max(max_line_width, line_width + trimmed_width),
                    line_width + full_width,
                )
            if len(starts) > _MAX_LINES:
                break
            ends = [*starts[1:], len(pieces)]
            lines = tuple("".join(pieces[a:b]).strip() for a, b in zip(starts, ends, strict=True))
            narrowest[len(lines)] = _WrappedText(lines, max_line_width + 0.04, leading)
            limit = max(max_line_width * 0.96, longest) if max_line_width > longest else -1
        return list(narrowest.values())

    def _split_word(self, word: str) -> list[str]:
        if self._width(word) <= _MAX_WORD_WIDTH:
            return [word]
        pieces = [""]
        for character in word:
            # A combining mark stays with its base character.
            if len(pieces[-1]) >= _PIECE_LENGTH and unicodedata.category(character)[0] not in "MZ":
                pieces.append("")
            pieces[-1] += character
        return pieces


class _FittedText(NamedTuple):
    box: Box
    content: Content
    wrap: _WrappedText
    font_size: float


@lru_cache(maxsize=64)
def _load_typeface(assets: BrandAssets, text_level: TextLevel | None) -> _Typeface:
    spec, is_bold = assets.brief.spec, text_level is not TextLevel.BODY
    key = (spec.bold_font or spec.font) if is_bold else (spec.font or spec.bold_font)
    return _Typeface(assets.get_font(key or "Roboto", 700 if is_bold else 400).content)


def _fit_texts(candidate: Candidate, assets: BrandAssets) -> list[_FittedText]:
    """Each text in the largest type that fits its box, with none as large as the title."""
    texts = []
    for element, content in zip(candidate.elements, candidate.contents or (), strict=False):
        if content.text:
            wraps = _load_typeface(assets, content.voice).wraps(content.text)
            texts.append(
                (
                    element.box,
                    content,
                    wraps,
                    max(w.get_max_font_size(*element.box.size) for w in wraps),
                )
            )
    title = max((size for _, c, _, size in texts if c.voice is TextLevel.TITLE), default=np.inf)
    result = []
    for box, content, wraps, size in texts:
        if content.voice is not TextLevel.TITLE:
            size = min(size, max(_MAX_SIZE_TO_TITLE_RATIO * title, MIN_FONT_SIZE))
        wrap = next(wrap for wrap in wraps if wrap.get_max_font_size(*box.size) >= size)
        result.append(_FittedText(box, content, wrap, size))
    return result


class _Painter:
    def __init__(self, assets: BrandAssets) -> None:
        self._assets = assets
        brand_colors = assets.brief.spec.colours
        self._accent, self._panel, self._text_color = (
            cast(Color, ImageColor.getrgb(color)) if color else None
            for color in (brand_colors.accent, brand_colors.panel, brand_colors.text)
        )
        self._image_luminances = {
            key: _compute_mean_luminance(image) for key, image in assets.images.items()
        }

    def draw_ad(self, pixels: Pixels, candidate: Candidate) -> Image.Image:
        ad, colored_texts = self._draw_background(pixels, candidate)
        for text, text_color in colored_texts:
            box, content = text.box.size, text.content
            typeface = _load_typeface(self._assets, content.voice)
            ad.paste(
                text_color,
                text.box.edges,
                _draw_text_mask(typeface, text.wrap, text.font_size, box, content.align),
            )
        return ad

    def _draw_background(
        self, pixels: Pixels, candidate: Candidate
    ) -> tuple[Image.Image, list[tuple[_FittedText, Color]]]:
        """Return the ad without its glyphs, and each text with its color."""
        hue, size = DominantHue.from_pixels(pixels), candidate.size
        pairs = list(zip(candidate.elements, candidate.contents or (), strict=True))
        logos = [self._image_luminances[content.image] for _, content in pairs if content.image]
        logo_panel_color = (
            (hue.pale if logos[0] < _MIDDLE_GRAY else hue.dark)
            if _has_extreme_luminance(logos)
            else None
        )
        panel = self._panel or logo_panel_color or choose_panel_color(pixels)
        ad = Image.fromarray(
            paint_backdrop(pixels, candidate.photo, candidate.window, size, size, panel)
        )

        texts, zones = (
            _fit_texts(candidate, self._assets),
            resolve_keep_out_zones(self._assets.brief.resolve_spec(size), size),
        )
        underlays = [element for element, _ in pairs if element.kind is Kind.UNDERLAY]
        self._draw_scrims(
            ad, [t for t in texts if not any(p.box.contains(t.box) for p in underlays)], hue, zones
        )
        for underlay in sorted(underlays, key=lambda underlay: -underlay.box.area):
            children = [c for e, c in pairs if (c.text or c.image) and underlay.box.contains(e.box)]
            # An underlay without copy or an image would be drawn empty.
            if children:
                self._draw_underlay(ad, underlay.box, children, hue, panel)
        for element, content in pairs:
            if content.image:
                self._draw_image(ad, element, content.image, hue)
            elif element.kind is Kind.EMBELLISHMENT:
                mask = _draw_ornament_mask(element.box.size)
                ad.paste(self._choose_accent(ad, element.box, hue), element.edges, mask)
        for text in texts:
            self._draw_scrims(ad, [text], hue, zones)
        return ad, [(text, self._choose_text_color(ad, text, hue) or BLACK) for text in texts]

    def _choose_text_color(
        self, ad: Image.Image, text: _FittedText, hue: DominantHue
    ) -> Color | None:
        background_luminance = _compute_luminance_range(ad, text.box)
        text_colors = [self._text_color, WHITE, hue.dark, BLACK]
        if text.content.voice is TextLevel.PRICE:
            text_colors[:0] = [self._accent] if self._accent else _list_accent_colors(hue)
        return next(
            (
                text_color
                for text_color in text_colors
                if text_color
                and compute_contrast(text_color, *background_luminance) >= _MIN_TEXT_CONTRAST
            ),
            None,
        )

    def _draw_scrims(
        self, ad: Image.Image, texts: Sequence[_FittedText], hue: DominantHue, zones: Sequence[Box]
    ) -> None:
        """Where no text color has enough contrast, add the least opaque scrim that gives it."""
        for text in texts:
            if self._choose_text_color(ad, text, hue):
                continue
            box, padding = (
                text.box,
                round(compute_margin(Size(*ad.size)) / 2) if len(texts) > 1 else 0,
            )
            for other in list(texts) * 2:
                if box.expand(2 * padding, 2 * padding).intersects(other.box):
                    box = box.union(other.box)
            box = box.expand(*[padding or round(text.font_size / 4)] * 2).clip_to(
                Box(0, 0, *ad.size)
            )
            box = next((s for s in find_free_boxes(box, zones) if s.contains(text.box)), text.box)
            background = ad.crop(box.edges)
            color = (
                WHITE
                if compute_luminance(np.asarray(background)).mean() > _MIDDLE_GRAY
                else hue.dark
            )
            for opacity in _SCRIM_OPACITIES:
                ad.paste(background, box.edges)
                radius = round(text.font_size / 5)
                ad.paste(
                    color, box.edges, _draw_rounded_mask(Size(*background.size), radius, opacity)
                )
                if all(self._choose_text_color(ad, t, hue) for t in texts if box.contains(t.box)):
                    break

    def _draw_underlay(
        self, ad: Image.Image, box: Box, children: Sequence[Content], hue: DominantHue, panel: Color
    ) -> None:
        size, margin = box.size, compute_margin(Size(*ad.size))
        at_edge = not Box(0, 0, *ad.size).expand(-1, -1).contains(box)
        radius, opacity = round(margin / 3), 1.0
        if len(children) > 1 or children[0].voice in (TextLevel.TITLE, TextLevel.BODY):
            color, opacity = panel, _PANEL_OPACITY
            if compute_contrast(panel, *_compute_luminance_range(ad, box)) < 1.05 and _is_flat(
                ad, box
            ):
                color = WHITE if compute_color_luminance(panel) < 0.9 else hue.pale
        elif children[0].image:
            color = WHITE if self._image_luminances[children[0].image] < 0.4 else hue.dark
        else:
            color = self._choose_accent(ad, box, hue)
            radius = size.height // 2 if size.width > 1.8 * size.height else radius
        ad.paste(color, box.edges, _draw_rounded_mask(size, 0 if at_edge else radius, opacity))

    def _choose_accent(self, ad: Image.Image, box: Box, hue: DominantHue) -> Color:
        background_luminance = _compute_mean_luminance(ad.crop(box.edges))
        if (
            self._accent
            and compute_contrast(self._accent, background_luminance, background_luminance)
            >= _MIN_BRAND_CONTRAST
        ):
            return self._accent
        return next(
            (
                color
                for color in _list_accent_colors(hue)
                if compute_contrast(color, background_luminance, background_luminance)
                >= MIN_LOGO_CONTRAST
            ),
            hue.dark if background_luminance > _MIDDLE_GRAY else WHITE,
        )

    def _draw_image(self, ad: Image.Image, element: Element, key: str, hue: DominantHue) -> None:
        image = self._assets.images[key]
        box = _fit_image(image, element.box)
        if color := choose_logo_underlay_color(image, ad.crop(box.edges), (WHITE, hue.dark)):
            # A logo keeps its colors, so it shrinks onto an underlay.
            padding = round(0.14 * min(box.size))
            box = _fit_image(image, box.expand(-padding, -padding))
            underlay = box.expand(padding, padding)
            ad.paste(color, underlay.edges, _draw_rounded_mask(underlay.size, padding))
        small = image.resize(box.size, Image.Resampling.LANCZOS, reducing_gap=2)
        ad.paste(small, box.edges, small)


def _fit_image(image: Image.Image, box: Box) -> Box:
    size = Size(*image.size).scaled(min(box.width / image.width, box.height / image.height))
    left, top = box.left + (box.width - size.width) // 2, box.top + (box.height - size.height) // 2
    return Box(left, top, *size)


def _list_accent_colors(hue: DominantHue) -> list[Color]:
    """Return a dark accent color for white text, and a light one for dark text."""
    if _YELLOW_HUE_RANGE[0] < hue.hue < _YELLOW_HUE_RANGE[1]:
        # A dark saturated yellow looks brown.
        return [hue.make_shade(0.14, 0.15), hue.make_shade(0.6, 0.95)]
    deep = (hue.make_shade(lightness, 0.8) for lightness in (0.42, 0.36, 0.3, 0.25, 0.2))
    return [
        next(c for c in deep if compute_color_luminance(c) < 0.13 or max(c) < 95),
        hue.make_shade(0.76, 0.95),
    ]


def _has_extreme_luminance(logos: Sequence[float]) -> bool:
    return bool(logos) and not 0.12 < logos[0] < 0.4


def _compute_luminance_range(ad: Image.Image, box: Box) -> tuple[float, float]:
    """Bounds on every pixel, from each channel's extremes."""
    darkest, lightest = zip(
        *cast(list[tuple[int, int]], ad.crop(box.edges).getextrema()), strict=True
    )
    return compute_color_luminance(cast(Color, darkest)), compute_color_luminance(
        cast(Color, lightest)
    )


def _is_flat(ad: Image.Image, box: Box) -> bool:
    darkest, lightest = _compute_luminance_range(ad, box)
    return lightest - darkest < 0.02


def _compute_mean_luminance(image: Image.Image) -> float:
    """Return the mean luminance of `image`, weighted by alpha."""
    small = np.asarray(image.resize((48, 48), Image.Resampling.NEAREST).convert("RGBA"))
    return float(np.average(compute_luminance(small[..., :3].copy()), weights=small[..., 3] + 1e-6))


def _draw_rounded_mask(size: Size, radius: int, opacity: float = 1.0) -> Image.Image:
    level, radius = round(255 * opacity), min(radius, min(size) // 2)
    mask = Image.new("L", size, level)
    if radius:
        disc = Image.new("L", (2 * radius * _SHAPE_SUPERSAMPLING,) * 2)
        ImageDraw.Draw(disc).ellipse((0, 0, disc.width - 1, disc.height - 1), level)
        disc = disc.reduce(_SHAPE_SUPERSAMPLING)
        for right, bottom in ((0, 0), (0, 1), (1, 0), (1, 1)):
            quarter = disc.crop(
                (right * radius, bottom * radius, (right + 1) * radius, (bottom + 1) * radius)
            )
            mask.paste(quarter, (right * (size.width - radius), bottom * (size.height - radius)))
    return mask


def _draw_ornament_mask(size: Size) -> Image.Image:
    """A rule in a long box, and a four-pointed sparkle in any other."""
    if max(size) > 2.5 * min(size):
        return _draw_rounded_mask(size, min(size))
    mask = Image.new("L", size.scaled(_SHAPE_SUPERSAMPLING))
    angles = [step * math.pi / 32 for step in range(64)]
    points = [
        ((1 + math.cos(a) ** 3) * mask.width / 2, (1 + math.sin(a) ** 3) * mask.height / 2)
        for a in angles
    ]
    ImageDraw.Draw(mask).polygon(points, 255)
    return mask.reduce(_SHAPE_SUPERSAMPLING)


def _draw_text_mask(
    typeface: _Typeface, wrap: _WrappedText, font_size: float, box: Size, align: float
) -> Image.Image:
    """The lines within a mask of the box's size. They never reach beyond it."""
    supersampling = math.ceil(_MIN_UNHINTED_FONT_SIZE / font_size)
    font, line_height = (
        typeface.get_font(math.floor(font_size * supersampling)),
        wrap.leading * font_size * supersampling,
    )
    extents = [font.getbbox(line, anchor="ls") for line in wrap.lines]
    width = max(
        box.width * supersampling, *(math.ceil(right - left) for left, _, right, _ in extents)
    )
    mask = Image.new("L", (width, box.height * supersampling))
    # Capitals are centered on each line, unless accents or descenders would overflow.
    first = (mask.height - line_height * (len(extents) - 1) + 0.71 * font.size) / 2
    last_bottom = line_height * (len(extents) - 1) + extents[-1][3]
    first = max(min(first, mask.height - last_bottom), -extents[0][1])
    draw = ImageDraw.Draw(mask)
    for index, (line, (left, _, right, _)) in enumerate(zip(wrap.lines, extents, strict=True)):
        origin = (
            round(align * (width - right + left) - left),
            math.floor(first + index * line_height),
        )
        draw.text(origin, line, 255, font, anchor="ls")
    return mask if mask.size == box else mask.resize(box, Image.Resampling.BOX)
