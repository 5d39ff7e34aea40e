"""What one product's ad must show in one size: the brief, the theme and the fields, resolved."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple

from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.errors import ImageError

MIN_FONT_SIZE = 10
"""In pixels."""

BackdropShape = Literal["none", "disc", "arch", "slant", "rays"]
BadgeShape = Literal["circle", "burst", "square"]


class Role(StrEnum):
    """An element's function in the ad, which determines its style and position."""

    LOGO = "logo"
    KICKER = "kicker"
    TITLE = "title"
    BODY = "body"
    ORNAMENT = "ornament"
    RATING = "rating"
    PRICE = "price"
    OLD_PRICE = "old_price"
    BADGE = "badge"
    CTA = "cta"
    LEGAL = "legal"
    UNDERLAY = "underlay"


class ElementStyle(NamedTuple):
    """The theme's style for a role, with the element's overrides.

    Attributes:
        font: A bundled family, or the key of a brief's asset.
        letter_spacing: In em units.
        line_height: In em units.
        scale: A factor on the role's default size.
        color: "#rrggbb", or None to use the palette.
        background: The underlay's color, or None to use the palette.
        align: 0 for left, 0.5 for centered, 1 for right, or None to follow the layout.
    """

    font: str = "Inter"
    weight: int = 400
    uppercase: bool = False
    letter_spacing: float = 0.0
    line_height: float = 1.2
    scale: float = 1.0
    color: str | None = None
    background: str | None = None
    align: float | None = None


@dataclass(frozen=True, eq=False)
class ContentElement:
    """One element with its final text. Instances compare by identity.

    Attributes:
        role_name: The role as the brief spells it, which the run stores.
        label: Identifies the element in error messages.
        text: "" for an element without copy.
        image: The key of a brief's asset.
        size: The fixed size in pixels; a pinned element has one too.
        priority: Among optional elements, the lowest is dropped first.
        rating: The number of stars, which replace the number at the start of `text`.
        caption: The part of `text` that is drawn as type.
    """

    kind: Kind
    role: Role
    role_name: str | None = None
    label: str = ""
    text: str = ""
    image: str | None = None
    pin: Box | None = None
    size: Size | None = None
    has_underlay: bool = False
    is_optional: bool = False
    can_shorten: bool = False
    priority: float = 0
    style: ElementStyle = ElementStyle()  # noqa: RUF009
    rating: float | None = None
    caption: str = ""


class Palette(NamedTuple):
    """Colors that belong together, as "#rrggbb". `shape` lies behind a cut-out."""

    background: str
    shape: str
    text: str
    accent: str
    badge: str


class BrandColors(NamedTuple):
    accent: str | None = None
    panel: str | None = None
    text: str | None = None


class Appearance(NamedTuple):
    """The theme's colors and shapes. `corner_radius` is a fraction of a button's height."""

    palettes: tuple[Palette, ...]
    brand_colors: BrandColors
    backdrop_shape: BackdropShape
    badge_shape: BadgeShape
    corner_radius: float


@dataclass(frozen=True)
class AdContent:
    """The input of layout and styling.

    Attributes:
        zones: Boxes that no element may touch.
        complete: Whether the generator may add elements.
        locale: A BCP 47 tag, or "".
    """

    size: Size
    elements: tuple[ContentElement, ...]
    zones: tuple[Box, ...]
    complete: bool
    treatments: tuple[Treatment, ...]
    appearance: Appearance
    locale: str = ""

    @cached_property
    def safe_area(self) -> Box:
        """The canvas without the zones that run along a whole side of it."""
        left, top, right, bottom = 0, 0, *self.size
        for zone in self.zones * 2:
            if zone.left <= left and zone.right >= right:
                top = max(top, zone.bottom) if zone.top <= top else top
                bottom = min(bottom, zone.top) if zone.bottom >= bottom else bottom
            if zone.top <= top and zone.bottom >= bottom:
                left = max(left, zone.right) if zone.left <= left else left
                right = min(right, zone.left) if zone.right >= right else right
        if min(right - left, bottom - top) < MIN_FONT_SIZE:
            raise make_infeasible_error("its keep_out zones leave no room")
        return Box.from_edges(left, top, right, bottom)


def make_infeasible_error(cause: str) -> ImageError:
    return ImageError("brief_not_met", f"the brief cannot be met: {cause}")


def make_overflow_error(element: ContentElement, size: Size) -> ImageError:
    return ImageError(
        "copy_too_long",
        f"{element.label} does not fit at {size} in type of {MIN_FONT_SIZE} pixels; "
        "enlarge its box or the canvas, or set shorten = true",
    )
