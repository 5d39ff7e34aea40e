"""Resolves a brief for one product and one size."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cgl.content.brief import Brief, BriefSpec, ElementSpec, Fractions, matches_condition
from cgl.content.theme import Theme, load_theme
from cgl.core.box import Box, compute_intersection_areas, convert_to_edges
from cgl.core.content import (
    MIN_FONT_SIZE,
    AdContent,
    Appearance,
    BrandColors,
    ContentElement,
    ElementStyle,
    Palette,
    Role,
    make_infeasible_error,
)
from cgl.core.layout import MIN_TEXT_HEIGHT, MIN_VALID_AREA, Kind
from cgl.core.size import Size
from cgl.errors import ImageError

MAX_ELEMENTS = 24
_STORY_ASPECT, _STORY_ASPECT_TOLERANCE = 9 / 16, 0.005
# The platform's controls and captions cover these.
SAFE_ZONES: dict[str, tuple[Fractions, ...]] = {
    "stories": ((0, 0, 1, 0.14), (0, 0.8, 1, 0.2)),
    "reels": ((0, 0, 1, 0.14), (0, 0.65, 1, 0.35), (0, 0, 0.06, 1), (0.94, 0, 0.06, 1)),
}
_ROLE_BY_KIND = {
    Kind.LOGO: Role.LOGO,
    Kind.EMBELLISHMENT: Role.ORNAMENT,
    Kind.UNDERLAY: Role.UNDERLAY,
}
_TEXT_ROLE_BY_NAME = {
    **{role.value: role for role in Role if role not in _ROLE_BY_KIND.values()},
    **dict.fromkeys(("headline", "heading", "name"), Role.TITLE),
    **dict.fromkeys(("sale_price", "offer", "discount"), Role.PRICE),
    **dict.fromkeys(("button", "action"), Role.CTA),
}
_DEFAULT_PRIORITIES = {
    Role.TITLE: 100,
    Role.PRICE: 90,
    Role.CTA: 80,
    Role.LOGO: 70,
    Role.LEGAL: 60,
    Role.OLD_PRICE: 50,
    Role.BADGE: 40,
    Role.KICKER: 30,
    Role.RATING: 20,
    Role.BODY: 10,
}
_BOLD_ROLES = (Role.TITLE, Role.PRICE, Role.CTA, Role.BADGE, Role.KICKER)
_ALIGNMENTS = {"left": 0.0, "center": 0.5, "right": 1.0}
_RATING = re.compile(r"\s*([0-5](?:[.,]\d+)?)(?![\d.,])(?:\s*/\s*5\b|(?!\s*[/%]))\s*(.*)", re.S)


def resolve_content(brief: Brief, size: Size, fields: Mapping[str, Any]) -> AdContent:
    """Return what the ad of the product with `fields` must show on a canvas of `size`.

    Raises:
        ImageError: The brief cannot be met, whatever the photo.
    """
    spec = brief.resolve_spec(size, fields)
    theme = load_theme(spec.theme)
    element_specs = [element for element in spec.element if matches_condition(element.when, fields)]
    if len(element_specs) > MAX_ELEMENTS:
        raise make_infeasible_error(
            f"it has {len(element_specs)} elements; the limit is {MAX_ELEMENTS}"
        )
    present = [(e, text) for e in element_specs if (text := e.copy_for(fields)) is not None]
    roles = _assign_roles([element for element, _ in present])
    elements = tuple(
        _resolve_element(element, role, text, _resolve_style(element, role, spec, theme), size)
        for (element, text), role in zip(present, roles, strict=True)
    )
    if spec.element and not elements:
        raise ImageError("missing_copy", "every element of the brief lacks its copy")
    _check_pins(elements)
    colors = spec.colours
    appearance = Appearance(
        tuple(
            Palette(*(_normalize_color(getattr(palette, name)) for name in Palette._fields))
            for palette in theme.palette
        ),
        BrandColors(
            *(c and _normalize_color(c) for c in (colors.accent, colors.panel, colors.text))
        ),
        theme.backdrop_shape,
        theme.badge_shape,
        theme.corner_radius,
    )
    return AdContent(
        size,
        elements,
        resolve_keep_out_zones(spec, size),
        spec.complete or not elements,
        spec.treatments or theme.treatments,
        appearance,
        spec.locale or "",
    )


def resolve_keep_out_zones(spec: BriefSpec, size: Size) -> tuple[Box, ...]:
    """Return the brief's zones, or else the platform's that no pinned element intersects."""
    pinned = [(element, element.box) for element in spec.element if element.box]
    zones = list(spec.keep_out or ())
    for (element, box), zone in itertools.product(pinned, zones):
        if _fractions_intersect(box, zone):
            raise make_infeasible_error(
                f"{element.name} is pinned in the keep_out zone {list(zone)}"
            )
    uses_safe_zone = spec.keep_out is None or "safe_zone" in spec.model_fields_set
    if uses_safe_zone and abs(size.aspect - _STORY_ASPECT) < _STORY_ASPECT_TOLERANCE:
        zones += [
            zone
            for zone in SAFE_ZONES[spec.safe_zone]
            if not any(_fractions_intersect(zone, box) for _, box in pinned)
        ]
    return tuple(_convert_to_pixels(zone, size, round_outward=True) for zone in zones)


def resolve_text_role(role_name: str | None) -> Role:
    """Return the role of a text whose `role` key in the brief is `role_name`."""
    name = re.sub(r"[ -]", "_", (role_name or "").strip().lower())
    return _TEXT_ROLE_BY_NAME.get(name, Role.BODY)


def _assign_roles(elements: Sequence[ElementSpec]) -> list[Role]:
    """If no role names a title, the first body text is one."""
    roles = [_ROLE_BY_KIND.get(e.kind) or resolve_text_role(e.role) for e in elements]
    if Role.TITLE not in roles and Role.BODY in roles:
        roles[roles.index(Role.BODY)] = Role.TITLE
    return roles


def _resolve_style(element: ElementSpec, role: Role, spec: BriefSpec, theme: Theme) -> ElementStyle:
    style = ElementStyle()
    if element.kind is Kind.TEXT:
        style = ElementStyle(**vars(getattr(theme.role, role)))
        fonts = (spec.bold_font, spec.font) if role in _BOLD_ROLES else (spec.font, spec.bold_font)
        if font := fonts[0] or fonts[1]:
            # The theme's weight and metrics suit only its own font.
            style = style._replace(
                font=font,
                weight=700 if role in _BOLD_ROLES else 400,
                letter_spacing=max(style.letter_spacing, 0.0),
                line_height=max(style.line_height, 1.1),
                scale=min(style.scale, 1.1),
            )
    return style._replace(
        weight=element.weight or style.weight,
        uppercase=style.uppercase if element.uppercase is None else element.uppercase,
        color=element.color and _normalize_color(element.color),
        background=element.background and _normalize_color(element.background),
        align=_ALIGNMENTS.get(element.align or ""),
    )


def _resolve_element(
    spec: ElementSpec, role: Role, text: str, style: ElementStyle, canvas_size: Size
) -> ContentElement:
    fractions = spec.box or (spec.size and (0, 0, *spec.size))
    box = _convert_to_pixels(fractions, canvas_size) if fractions else None
    if box and box.area < MIN_VALID_AREA * math.prod(canvas_size):
        raise make_infeasible_error(f"{spec.name} covers under {MIN_VALID_AREA:.1%} of the canvas")
    min_height = max(MIN_TEXT_HEIGHT * min(canvas_size), MIN_FONT_SIZE)
    if box and spec.kind is Kind.TEXT and box.height < min_height:
        raise make_infeasible_error(
            f"{spec.name} is {box.height} pixels high at {canvas_size}, too low to read"
        )
    rating, caption = None, text
    if role is Role.RATING and (match := _RATING.fullmatch(text)):
        value = float(match[1].replace(",", "."))
        rating, caption = (value, match[2]) if value <= 5 else (None, text)
    needs_underlay = role in (Role.CTA, Role.BADGE) or (
        spec.background is not None and spec.kind in (Kind.TEXT, Kind.LOGO)
    )
    return ContentElement(
        kind=spec.kind,
        role=role,
        role_name=spec.role,
        label=spec.name,
        text=text,
        image=spec.image,
        pin=box if spec.box else None,
        size=Size(box.width, box.height) if box else None,
        has_underlay=needs_underlay if spec.underlay is None else spec.underlay,
        is_optional=spec.optional,
        can_shorten=spec.shorten,
        priority=_DEFAULT_PRIORITIES.get(role, 0) if spec.priority is None else spec.priority,
        style=style,
        rating=rating,
        caption=caption,
    )


def _check_pins(elements: Sequence[ContentElement]) -> None:
    pinned = [(element, element.pin) for element in elements if element.pin]
    for (first, first_box), (second, second_box) in itertools.combinations(pinned, 2):
        is_nested = (first.kind is Kind.UNDERLAY and first_box.contains(second_box)) or (
            second.kind is Kind.UNDERLAY and second_box.contains(first_box)
        )
        if first_box.intersects(second_box) and not is_nested:
            raise make_infeasible_error(
                f"{first.label} and {second.label} are pinned across each other"
            )


def _normalize_color(color: str) -> str:
    return (color if len(color) == 7 else "#" + "".join(2 * digit for digit in color[1:])).lower()


def _fractions_intersect(first: Fractions, second: Fractions) -> bool:
    # Boxes that only touch overlap by a rounding error.
    return bool(compute_intersection_areas(*convert_to_edges(np.array([first, second]))) > 1e-9)


def _convert_to_pixels(box: Fractions, size: Size, round_outward: bool = False) -> Box:
    left, top, width, height = (value * side for value, side in zip(box, size * 2, strict=True))
    if not round_outward:
        return Box.from_edges(left, top, left + width, top + height)
    x, y = (math.floor(edge + 1e-6) for edge in (left, top))
    return Box.from_edges(x, y, math.ceil(left + width - 1e-6), math.ceil(top + height - 1e-6))
