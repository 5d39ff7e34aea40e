"""All of an ad that lies behind its elements: the palette, the photo, scrims, panels and shapes."""

from collections.abc import Sequence

import numpy as np

from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.core.content import AdContent, Palette, Role
from cgl.core.document import ColorLimit, PhotoLayer, Scrim, Shape
from cgl.imaging.color import BLACK, WHITE, Color, ColorRange, format_color, mix_colors, parse_color
from cgl.imaging.contact_shadow import is_product_suspended
from cgl.layout.arrangements import Band, Side
from cgl.layout.blocks import Part
from cgl.layout.proportions import MIN_TITLE_SIZE, Proportions
from cgl.layout.scene import Scene
from cgl.layout.scoring import AdLayout
from cgl.rendering import backdrop_shapes
from cgl.rendering.backdrop_shapes import mix_color_codes
from cgl.rendering.palettes import (
    DARK_TEXT,
    MIN_LARGE_TEXT_CONTRAST,
    MIN_TEXT_CONTRAST,
    PaletteSelector,
    is_dark,
)
from cgl.rendering.scrims import (
    TextRegion,
    apply_scrims,
    build_color_gradient,
    measure_photo_range,
    plan_scrims,
)

_MIN_LARGE_FONT_SIZE = 24
# A contact shadow away from its dark center line; the reach is a fraction of the longer side.
_SHADOW_OPACITY, _SHADOW_REACH = 0.25, 0.05
# Rounding a baseline moves glyphs beyond their box by up to this many pixels.
_GLYPH_OVERSHOOT = 2
# As a fraction of the canvas's height.
_MIN_EMPTY_FOOTER = 0.13
# The fraction of the subject that a shape may hide.
_MAX_HIDDEN_FRACTION = 0.003
# The depths, in margins, that a panel's edge may overlap the photo, by preference.
_CURVE_DEPTHS, _SLANT_DEPTHS = (1.8, 1.0), (1.0, 0.5)
# In margins. A lower panel is the bar under a legal line.
_MIN_PANEL_DEPTH = 3


class Backdrop:
    """The backdrop of one layout. What lies behind a box is computed from the layers' geometry.

    Attributes:
        lower_shapes: Those under the photo.
        upper_shapes: Those over the photo and the scrims.
    """

    def __init__(
        self, scene: Scene, selector: PaletteSelector, content: AdContent, layout: AdLayout
    ) -> None:
        self.content, self.layout = content, layout
        self.proportions = Proportions.from_size(content.size)
        self._scene, self._canvas, self._appearance = scene, layout.canvas, content.appearance
        self._subject = scene.get_subject_box(layout.canvas.photo).clip_to(layout.canvas.window)
        self._is_cutout = layout.canvas.treatment is Treatment.CUTOUT
        self._shadow_box = self._find_shadow_box()
        self._photo_colors: dict[Box, list[Color]] = {}
        self._color_limits: list[ColorLimit] = []
        # The upper shapes that an element may touch.
        self._panels: list[Shape] = []
        self.lower_shapes: list[Shape] = []
        self.upper_shapes: list[Shape] = []
        self.palette, self.scrims = self._choose_palette_and_scrims(selector)
        if self._is_cutout:
            self._add_cutout_shapes()
        elif layout.canvas.treatment is Treatment.SPLIT and self._has_title_in_window():
            self._add_accent_panels()
        elif layout.canvas.treatment is Treatment.SPLIT:
            self._add_panel_edges()
        elif layout.canvas.treatment is Treatment.CARD:
            card, colors = layout.canvas.window, (self.palette.background, self.palette.shape)
            self._add_subject_shapes(colors, card, Box.from_size(content.size), layout.bands)
            self.lower_shapes += backdrop_shapes.build_drop_shadow(card, self._get_card_radius())
        self._add_footer_pattern()
        for part in sorted(layout.parts, key=lambda part: -part.box.area):
            if part.element.role is Role.UNDERLAY:
                color = part.element.style.background or self.palette.background
                self._add_panel(Shape(part.box, color, self.get_panel_radius(part.box)))

    def build_photo_layer(self) -> PhotoLayer:
        """Call this after the last `limit_photo_colors`."""
        canvas, scene, limits = self._canvas, self._scene, tuple(self._color_limits)
        if self._is_cutout and scene.is_artwork:
            return PhotoLayer(canvas.photo, self._subject, color_limits=limits)
        return PhotoLayer(
            canvas.photo,
            canvas.window,
            self._is_cutout,
            scene.matte_plan if self._is_cutout else None,
            float(self._shadow_box is not None),
            self._get_card_radius(),
            limits,
        )

    def get_color_range(self, box: Box) -> ColorRange:
        """Return the bounds of the backdrop's colors in `box`."""
        window, colors = self._canvas.window, []
        for panel in self._panels[::-1]:
            if panel.box.intersects(box):
                colors.append(parse_color(panel.color))
                if not panel.points and panel.box.contains(box):
                    return ColorRange.from_colors(*colors)
        if self._is_cutout or not window.contains(box):
            colors.append(parse_color(self.palette.background))
        for shape in self.lower_shapes:
            if shape.box.intersects(box):
                color = parse_color(shape.color)
                is_opaque = shape.opacity == 1
                colors += (
                    [color]
                    if is_opaque
                    else ColorRange.from_colors(*colors).cover(color, shape.opacity)
                )
        if self._shadow_box and self._shadow_box.intersects(box):
            colors += [mix_colors(color, BLACK, _SHADOW_OPACITY) for color in colors]
        if photo_colors := self._get_photo_colors(box):
            colors += apply_scrims(ColorRange.from_colors(*photo_colors), self.scrims, box)
        return ColorRange.from_colors(*colors)

    def limit_photo_colors(self, box: Box) -> None:
        """Clip the photo's pixels in `box` to the bounds that `get_color_range` assumed."""
        if colors := self._get_photo_colors(box):
            low, high = map(format_color, ColorRange.from_colors(*colors))
            box = box.expand(_GLYPH_OVERSHOOT, _GLYPH_OVERSHOOT)
            self._color_limits.append(ColorLimit(box, low, high))

    def get_min_contrast(self, part: Part) -> float:
        large_size = max(_MIN_LARGE_FONT_SIZE, MIN_TITLE_SIZE * min(self.content.size))
        return MIN_LARGE_TEXT_CONTRAST if part.font_size >= large_size else MIN_TEXT_CONTRAST

    def get_panel_radius(self, box: Box) -> float:
        is_inside = Box.from_size(self.content.size).expand(-1, -1).contains(box)
        radius = self._appearance.corner_radius * min(self.proportions.margin, *box.size) / 2
        return radius * is_inside

    def covers_subject(self, *boxes: Box) -> bool:
        """Return whether `boxes` hide a noticeable part of the subject."""
        window = self._canvas.window
        edges = [box.clip_to(window).edges for box in boxes if box.intersects(window)]
        if not edges:
            return False
        sums = self._scene.sum_maps(np.array([self._canvas.photo.edges]), np.array(edges))
        return bool(sums[0].sum() > _MAX_HIDDEN_FRACTION)

    def _choose_palette_and_scrims(
        self, selector: PaletteSelector
    ) -> tuple[Palette, tuple[Scrim, ...]]:
        treatment, brand = self._canvas.treatment, self._appearance.brand_colors
        if treatment is not Treatment.FULL_BLEED:
            return selector.select_palette(self._appearance, treatment), ()
        on_photo = [
            (part, ColorRange.from_colors(*self._get_photo_colors(part.box)))
            for part in self.layout.parts
            if not part.underlay and self._canvas.window.contains(part.box)
        ]
        regions = [
            TextRegion(part.box, behind, self.get_min_contrast(part))
            for part, behind in on_photo
            if part.text
        ]
        options = []
        is_extended_packshot = (
            self._scene.has_blank_backdrop and self._canvas.photo != self._canvas.window
        )
        for needs_dark in [not is_dark(parse_color(brand.text))] if brand.text else [False, True]:
            palette = selector.select_palette(self._appearance, treatment, needs_dark)
            text_color = parse_color(palette.text)
            if is_dark(text_color) == needs_dark:
                text_color = WHITE if needs_dark else parse_color(DARK_TEXT)
            scrims, cost = plan_scrims(
                self._scene, self.layout, regions, text_color, needs_dark, self.proportions.unit
            )
            for part, behind in on_photo:
                if part.element.image:
                    color = apply_scrims(behind, scrims, part.box).middle
                    cost += 0.07 * selector.get_logo_cost(color)
            if is_extended_packshot and not (scrims or needs_dark):
                scrims = build_color_gradient(
                    self.layout.bands, self._subject, self._canvas.window, palette.shape
                )
            elif scrims and not brand.panel:
                palette = palette._replace(background=scrims[0].color)
            elif self._canvas.window.size != self.content.size and not any(brand[1:]):
                # The bar under a legal line is neutral, since the photo has its own colors.
                palette = palette._replace(background=DARK_TEXT if needs_dark else "#ffffff")
            options.append((cost, palette._replace(text=format_color(text_color)), scrims))
        return min(options)[1:]

    def _add_cutout_shapes(self) -> None:
        window, palette, panels = self._canvas.window, self.palette, self._list_panels()
        colors = (palette.background, palette.shape)
        if self._has_title_in_window():
            self._add_accent_panels()
        elif panels:
            # The title keeps the background's color, so the window needs another.
            self.lower_shapes.append(Shape(window, palette.shape))
            colors = (palette.shape, mix_color_codes(*colors, 0.45))
        bands = [band for band in self.layout.bands if band.side not in panels]
        self._add_subject_shapes(colors, self._subject, window, bands)
        if self._scene.is_artwork:
            self.lower_shapes += backdrop_shapes.build_drop_shadow(self._subject)

    def _has_title_in_window(self) -> bool:
        titles = (part.box for part in self.layout.parts if part.element.role is Role.TITLE)
        return any(map(self._canvas.window.contains, titles))

    def _add_accent_panels(self) -> None:
        """Give a strong color to panels that hold only the offer, or nothing."""
        brand, palette = self._appearance.brand_colors, self.palette
        # A button in the brand's accent must stand out from the panel.
        color = palette.text if brand.accent else palette.accent
        if brand.panel and not self._is_cutout:
            color = brand.panel
        for box in self._list_panels().values():
            self._add_panel(Shape(box, color))

    def _add_subject_shapes(
        self, colors: tuple[str, str], subject: Box, clip: Box, bands: Sequence[Band]
    ) -> None:
        gap = round(0.3 * self.proportions.margin)
        obstacles = [
            part.outline.expand(gap, gap)
            for part in self.layout.parts
            if part.element.role is not Role.BADGE and part.outline.intersects(clip)
        ]
        is_rectangular = not self._is_cutout or self._scene.is_subject_rectangular
        self.lower_shapes += backdrop_shapes.build_subject_shapes(
            self._appearance.backdrop_shape, colors, subject, clip, bands, obstacles, is_rectangular
        )

    def _get_card_radius(self) -> float:
        is_card = self._canvas.treatment is Treatment.CARD
        return is_card * self._appearance.corner_radius * self.proportions.margin

    def _list_panels(self) -> dict[Side, Box]:
        """Return the area between each side of the canvas and the photo's window, if any."""
        canvas, window, panels = Box.from_size(self.content.size), self._canvas.window, {}
        for side in Side:
            if (edge := window.edges[side]) != canvas.edges[side]:
                panels[side] = canvas.replace_span(side % 2, *sorted((edge, canvas.edges[side])))
        return panels

    def _add_panel_edges(self) -> None:
        """Shape the edges between a split's panels and its photo, where that hides no subject."""
        kind, window = self._appearance.backdrop_shape, self._canvas.window
        margin = self.proportions.margin
        sides = [
            side
            for side, box in self._list_panels().items()
            if min(box.size) > _MIN_PANEL_DEPTH * margin or side % 2 == 0
        ]
        if len({side % 2 for side in sides}) > 1:
            # Only rounded corners suit a photo with panels on both axes.
            kind = "arch" if self._appearance.corner_radius else "none"
            sides = [side for side in sides if side % 2 == 0]
        is_curved = kind in ("disc", "arch")
        # Under a text or logo on the photo, the edge would lower the contrast.
        on_photo = [p.box for p in self.layout.parts if not p.underlay and window.intersects(p.box)]
        for side in sides if kind != "none" else ():
            for factor in _CURVE_DEPTHS if is_curved else _SLANT_DEPTHS:
                depth = min(factor * margin, 0.14 * min(window.size))
                shape = backdrop_shapes.build_panel_edge(
                    kind, self.palette.background, window, side, depth
                )
                start, end = shape.box.get_span(axis := 1 - side % 2)
                reach = (end - start) // (8 if is_curved else 2)
                spans = [(end - reach, end), (start, start + reach)][: 1 + is_curved]
                is_clear = self._scene.is_close_up or not self.covers_subject(
                    *(shape.box.replace_span(axis, *span) for span in spans)
                )
                if is_clear and not any(map(shape.box.intersects, on_photo)):
                    self._add_panel(shape)
                    break

    def _add_footer_pattern(self) -> None:
        """Fill a flat, empty area under the copy and the photo, as in a story."""
        canvas, size, palette = self._canvas, self.content.size, self.palette
        kind, is_faded = self._appearance.backdrop_shape, Side.BOTTOM in canvas.faded_sides
        # The pattern begins under the photo, and under the shapes behind it.
        bottoms = [
            (shape.clip or shape.box).clip_to(shape.box).bottom for shape in self.lower_shapes
        ]
        bottoms += [part.outline.bottom for part in self.layout.parts]
        photo = self._subject if self._is_cutout else canvas.photo if is_faded else canvas.window
        top = max([photo.bottom, *bottoms]) + self.proportions.margin // 2
        if size.height - top < _MIN_EMPTY_FOOTER * size.height:
            return
        box = Box.from_edges(0, top, *size)
        base = next((p.color for p in self._panels if p.box.contains(box)), palette.background)
        if is_faded:
            base = next(s.color for s in self.scrims[::-1] if s.is_vertical and s.end > s.start)
            color = mix_color_codes(base, palette.text, 0.08)
        elif self.lower_shapes and base == palette.background:
            color = palette.shape
        else:
            color = mix_color_codes(base, "#ffffff", 0.2 if is_dark(parse_color(base)) else 0.55)
        self.upper_shapes += backdrop_shapes.build_footer_pattern(kind, (base, color), box)

    def _add_panel(self, shape: Shape) -> None:
        self._panels.append(shape)
        self.upper_shapes.append(shape)

    def _find_shadow_box(self) -> Box | None:
        """Return where a cut-out's contact shadow darkens the background, if it gets one."""
        scene, subject = self._scene, self._subject
        if not self._is_cutout or scene.is_cropped.bottom or scene.has_shadow or scene.is_artwork:
            return None
        if is_product_suspended(scene.mask):
            return None
        reach = round(_SHADOW_REACH * max(subject.size))
        return Box(subject.left, subject.bottom - reach, subject.width, 1).expand(reach, 2 * reach)

    def _get_photo_colors(self, box: Box) -> list[Color]:
        """Return the bounds of the photo's colors in `box`, if it shows there."""
        if box not in self._photo_colors:
            window = self._canvas.window
            reach = self.proportions.margin // 2
            is_visible = box.intersects(window) and (
                not self._is_cutout or box.intersects(self._subject.expand(reach, reach))
            )
            self._photo_colors[box] = (
                measure_photo_range(
                    self._scene, self._canvas.photo, box.clip_to(window), self._is_cutout
                )
                if is_visible
                else []
            )
        return self._photo_colors[box]
