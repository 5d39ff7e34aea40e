"""Colors that suit a photo, and contrast as WCAG 2 defines it."""

import colorsys
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from cgl.core.canvas import Pixels

Color = tuple[int, int, int]
WHITE, BLACK = (255, 255, 255), (0, 0, 0)

_LEVELS = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_WEIGHTS = np.array([[0.2126, 0.7152, 0.0722]], np.float32)
_LUMINANCE_TABLES: list[list[float]] = np.outer(_WEIGHTS, _LINEAR).tolist()
_THUMBNAIL = 32
_HUES = 18
_CENTER_WEIGHTS = np.outer(np.hanning(_THUMBNAIL), np.hanning(_THUMBNAIL)) + 0.05
_MIN_COLORFULNESS = 0.025
_SLATE = 0.6


class DominantHue(NamedTuple):
    """A photo's leading hue, and how colorfulness it is in 0..1."""

    hue: float
    strength: float

    @classmethod
    def from_pixels(cls, pixels: Pixels) -> "DominantHue":
        small = _make_thumbnail(pixels).astype(np.float32) / 255
        hue, saturation, value = np.moveaxis(cv2.cvtColor(small, cv2.COLOR_RGB2HSV), -1, 0)
        # Skin and wood are common and make muddy accents.
        muted = np.where((hue > 8) & (hue < 42) & (saturation < 0.6), 0.2, 1)
        weights = (saturation * value) ** 2 * muted * _CENTER_WEIGHTS
        bins = (hue / 360 * _HUES).astype(int) % _HUES
        selected = weights * (bins == np.bincount(bins.ravel(), weights.ravel()).argmax())
        colorfulness = np.sqrt(selected.sum() / _CENTER_WEIGHTS.sum())
        if colorfulness < _MIN_COLORFULNESS:
            return cls(_SLATE, 0.3)
        return cls(
            float((hue * selected).sum() / selected.sum() / 360), min(1, 0.5 + 4 * colorfulness)
        )

    def make_shade(self, lightness: float, saturation: float) -> Color:
        channels = colorsys.hls_to_rgb(self.hue, lightness, saturation * self.strength)
        red, green, blue = (round(255 * channel) for channel in channels)
        return red, green, blue

    @property
    def dark(self) -> Color:
        return self.make_shade(0.13, 0.4)

    @property
    def pale(self) -> Color:
        return self.make_shade(0.92, 0.5)


def choose_panel_color(pixels: Pixels) -> Color:
    """A pale tint of the photo, or a dark one beside a dark photo."""
    dominant_hue = DominantHue.from_pixels(pixels)
    return (
        dominant_hue.dark
        if np.median(compute_luminance(_make_thumbnail(pixels))) < 0.06
        else dominant_hue.pale
    )


def _make_thumbnail(pixels: Pixels) -> Pixels:
    return cv2.resize(pixels, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_NEAREST)


def compute_luminance(pixels: Pixels) -> np.ndarray:
    return cv2.transform(cv2.LUT(pixels, _LINEAR), _WEIGHTS)


def compute_color_luminance(color: Color) -> float:
    red, green, blue = _LUMINANCE_TABLES
    return red[color[0]] + green[color[1]] + blue[color[2]]


def compute_contrast(color: Color, darkest: float, lightest: float) -> float:
    """Return the lowest contrast ratio of `color` against luminances `darkest` to `lightest`."""
    luminance = compute_color_luminance(color) + 0.05
    return max(luminance / (lightest + 0.05), (darkest + 0.05) / luminance, 1.0)


@lru_cache(maxsize=1024)
def parse_color(code: str) -> Color:
    """Convert "#rrggbb" to channels."""
    red, green, blue = bytes.fromhex(code[1:])
    return red, green, blue


def format_color(color: Color) -> str:
    return f"#{bytes(color).hex()}"


def mix_colors(first: Color, second: Color, fraction: float) -> Color:
    """Return `first` under `second` at an opacity of `fraction`."""
    return (
        round(first[0] + fraction * (second[0] - first[0])),
        round(first[1] + fraction * (second[1] - first[1])),
        round(first[2] + fraction * (second[2] - first[2])),
    )


def convert_to_lab(colors: np.ndarray) -> np.ndarray:
    """Convert [N, 3] sRGB in 0..255 to [N, 3] CIELAB."""
    return cv2.cvtColor(colors.astype(np.float32)[None] / 255, cv2.COLOR_RGB2Lab)[0]


class ColorRange(NamedTuple):
    """Per-channel bounds on the pixels of a region."""

    low: Color
    high: Color

    @classmethod
    def from_colors(cls, *colors: Color) -> "ColorRange":
        red, green, blue = zip(*colors, strict=True)
        return cls((min(red), min(green), min(blue)), (max(red), max(green), max(blue)))

    @property
    def middle(self) -> Color:
        return mix_colors(self.low, self.high, 0.5)

    def cover(self, color: Color, opacity: float) -> "ColorRange":
        """Return the bounds under a layer of `color`."""
        return ColorRange(
            mix_colors(self.low, color, opacity), mix_colors(self.high, color, opacity)
        )

    def compute_contrast(self, color: Color) -> float:
        """Return the lowest contrast ratio of `color` against any color within the bounds."""
        return compute_contrast(color, *map(compute_color_luminance, self))
