"""Keeps a logo visible: as it is, reversed, or on an underlay."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from cgl.imaging.color import BLACK, WHITE, Color, ColorRange
from cgl.layout.assets import BrandAssets
from cgl.rendering.logo_contrast import choose_logo_underlay_color

_DARK = (20, 20, 22)
# (contrast, the fraction of a logo that may fall below it): all of it shows, and most of it well.
_WHOLE_LIMIT, _MAJORITY_LIMIT = (1.45, 0.03), (2.8, 0.45)
_MIN_HUE_DIFFERENCE = 130
_GOOD_CONTRAST, _MIN_REVERSED_CONTRAST = 4.0, 3.0
_THUMBNAIL_SIDE = 96
# A logo is black or white if each opaque pixel lies within this many levels of it.
_MAX_MONOCHROME_ERROR = 20
# Most of a logo has this contrast on a color that suits it.
_PREFERRED_LIMIT = (4.5, 0.6)


class LogoStyle(NamedTuple):
    """At most one field is set. `color` replaces that of a black or white logo."""

    color: Color | None = None
    underlay_color: Color | None = None


def choose_logo_style(assets: BrandAssets, key: str, behind: ColorRange) -> LogoStyle:
    """Return how the image `key` stays visible on any color within `behind`."""
    if (gray := _get_monochrome_color(assets, key)) and behind.compute_contrast(
        gray
    ) < _GOOD_CONTRAST:
        color = max((WHITE, BLACK), key=behind.compute_contrast)
        if color != gray and behind.compute_contrast(color) >= _MIN_REVERSED_CONTRAST:
            return LogoStyle(color=color)
    colors = (_choose_underlay(assets, key, _quantize_color(c)) for c in (behind.middle, *behind))
    return LogoStyle(underlay_color=next(filter(None, colors), None))


def compute_logo_cost(assets: BrandAssets, key: str, color: Color) -> float:
    """Return 0 if the image `key` shows well on `color`, and up to 1 if it needs an underlay."""
    style = choose_logo_style(assets, key, ColorRange(color, color))
    if style.underlay_color or style.color:
        return 1.0 if style.underlay_color else 0.05
    return 0.5 * _is_faint(assets, key, _quantize_color(color))


@lru_cache(maxsize=4096)
def _is_faint(assets: BrandAssets, key: str, color: Color) -> bool:
    thumbnail = _make_thumbnail(assets, key)
    behind = Image.new("RGB", thumbnail.size, color)
    return bool(choose_logo_underlay_color(thumbnail, behind, (WHITE, _DARK), *_PREFERRED_LIMIT))


def _quantize_color(color: Color) -> Color:
    """Return a nearby color, in steps that keep the cache small."""
    red, green, blue = (15 * round(channel / 15) for channel in color)
    return red, green, blue


@lru_cache(maxsize=4096)
def _choose_underlay(assets: BrandAssets, key: str, color: Color) -> Color | None:
    thumbnail = _make_thumbnail(assets, key)
    behind, underlays = Image.new("RGB", thumbnail.size, color), (WHITE, _DARK)
    if underlay := choose_logo_underlay_color(thumbnail, behind, underlays, *_MAJORITY_LIMIT):
        return underlay
    # A part of another hue shows even at the same luminance, and outlines the parts within it.
    pixels = np.array(thumbnail)
    has_other_hue = np.ptp(pixels[..., :3] - np.array(color), axis=2) > _MIN_HUE_DIFFERENCE
    pixels[has_other_hue, :3] = max((WHITE, BLACK), key=ColorRange(color, color).compute_contrast)
    if not choose_logo_underlay_color(Image.fromarray(pixels), behind, underlays, *_WHOLE_LIMIT):
        return None
    return choose_logo_underlay_color(thumbnail, behind, underlays, *_WHOLE_LIMIT)


@lru_cache(maxsize=16)
def _get_monochrome_color(assets: BrandAssets, key: str) -> Color | None:
    """Return BLACK or WHITE if the logo has only that color, on a transparent background."""
    pixels = np.asarray(_make_thumbnail(assets, key))
    opaque = pixels[pixels[..., 3] >= pixels[..., 3].max() / 2, :3].astype(int)
    matches = (c for c in (BLACK, WHITE) if np.abs(opaque - c).max() <= _MAX_MONOCHROME_ERROR)
    return next(matches, None) if pixels[..., 3].min() < 128 else None


@lru_cache(maxsize=16)
def _make_thumbnail(assets: BrandAssets, key: str) -> Image.Image:
    thumbnail = assets.images[key].copy()
    thumbnail.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)
    return thumbnail
