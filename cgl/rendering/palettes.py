"""Chooses the theme's palette that suits a product, a logo and the brand's colors."""

import zlib
from collections.abc import Callable

import numpy as np

from cgl.core.candidate import Treatment
from cgl.core.content import Appearance, BrandColors, Palette
from cgl.imaging.color import (
    BLACK,
    WHITE,
    Color,
    ColorRange,
    compute_color_luminance,
    convert_to_lab,
    format_color,
    mix_colors,
    parse_color,
)
from cgl.layout.scene import Scene

MIN_TEXT_CONTRAST, MIN_LARGE_TEXT_CONTRAST = 4.5, 3.0
DARK_TEXT = "#18181a"
# White and black have the same contrast against this luminance.
_MIDDLE_LUMINANCE = 0.18
_SAMPLE_COUNT = 256
# In CIELAB units.
_MIN_SEPARATION = 24
# Maps 8-bit RGB to a complex number whose angle is the hue, and whose modulus is the chroma.
_HUE_AXES = np.exp(2j * np.pi * np.arange(3) / 3)
_MIN_CHROMA, _FULL_CHROMA, _MAX_SKIN_CHROMA = 22, 40, 105
_SKIN_HUES = (8, 42)


def is_dark(color: Color) -> bool:
    return compute_color_luminance(color) < _MIDDLE_LUMINANCE


class PaletteSelector:
    """Scores palettes for one photo.

    Args:
        scene: The photo.
        get_logo_cost: Returns 0 if the logos show on a color, and up to 1 if they need an underlay.
    """

    def __init__(self, scene: Scene, get_logo_cost: Callable[[Color], float]) -> None:
        self.get_logo_cost = get_logo_cost
        pixels = scene.pixels[::3, ::3][scene.mask[::3, ::3] > 0.5]
        pixels = pixels if len(pixels) else scene.pixels[0]
        samples = pixels[:: max(1, len(pixels) // _SAMPLE_COUNT)]
        self._samples, vectors = convert_to_lab(samples), samples @ _HUE_AXES
        hues, chromas = np.angle(vectors, deg=True), np.abs(vectors)
        # Skin and wood are common, and say nothing about the product.
        is_skin = (hues > _SKIN_HUES[0]) & (hues < _SKIN_HUES[1]) & (chromas < _MAX_SKIN_CHROMA)
        self._hue_vector = complex((vectors * (chromas > _MIN_CHROMA) * ~is_skin).mean())
        self._backdrop_vector = complex((scene.pixels[::16, ::16] @ _HUE_AXES).mean())
        self._seed = zlib.crc32((pixels.mean(axis=0) // 4).astype(np.uint8).tobytes())
        self._scores: dict[tuple[Appearance, Treatment], dict[Palette, float]] = {}

    def select_palette(
        self, appearance: Appearance, treatment: Treatment, needs_dark: bool | None = None
    ) -> Palette:
        """Return the best palette, with the brand's colors in place of its own.

        Args:
            appearance: The theme's palettes and the brand's colors.
            treatment: A cut-out must stand out from the palette.
            needs_dark: Whether the background must be dark, or light; None for either.
        """
        brand = appearance.brand_colors
        if (appearance, treatment) not in self._scores:
            self._scores[appearance, treatment] = {
                palette: self._score_palette(palette, brand, treatment)
                for palette in appearance.palettes
            }
        scores = self._scores[appearance, treatment]
        if needs_dark is None and brand.panel:
            needs_dark = is_dark(parse_color(brand.panel))
        palette = max(
            scores, key=lambda p: (is_dark(parse_color(p.background)) == needs_dark, scores[p])
        )
        if treatment is Treatment.SPLIT:
            # A panel beside a photo needs the stronger tone.
            palette = palette._replace(background=palette.shape)
        return _apply_brand_colors(palette, brand)

    def _score_palette(self, palette: Palette, brand: BrandColors, treatment: Treatment) -> float:
        is_panel = treatment is Treatment.SPLIT
        background = parse_color(palette.shape if is_panel else palette.background)
        behind = ColorRange(background, background)
        colors = [background, parse_color(palette.shape), parse_color(brand.accent or "#808080")]
        _, shape_vector, accent_vector = (colors @ _HUE_AXES).tolist()
        # A product without a color of its own gets a stable, arbitrary choice.
        score = 0.35 * zlib.crc32(palette.background.encode(), self._seed) / 2**32
        score += 0.8 * max(_compute_hue_affinity(shape_vector, self._hue_vector), -0.2)
        score -= 1.2 * self.get_logo_cost(background)
        if treatment is not Treatment.CUTOUT:
            score += 0.4 * _compute_hue_affinity(shape_vector, self._backdrop_vector)
        if treatment is Treatment.CUTOUT:
            offsets = self._samples - convert_to_lab(np.array(colors[:2]))[:, None]
            distances = np.sqrt(np.einsum("csi,csi->cs", offsets, offsets).min(axis=0))
            score -= 2.5 * float((1 - distances / _MIN_SEPARATION).clip(0).mean())
        elif is_dark(background):
            score += 0.3
        if brand.accent:
            score += 0.45 * min(_compute_hue_affinity(shape_vector, accent_vector), 0.3)
            score -= 1.0 * (behind.compute_contrast(colors[2]) < MIN_LARGE_TEXT_CONTRAST)
        if brand.text:
            score -= 5 * (behind.compute_contrast(parse_color(brand.text)) < MIN_TEXT_CONTRAST)
        return score


def _compute_hue_affinity(first: complex, second: complex) -> float:
    """Return the cosine of the angle between two hue vectors, reduced for grayish colors."""
    first, second = (vector / max(abs(vector), _FULL_CHROMA) for vector in (first, second))
    return (first * second.conjugate()).real


def _apply_brand_colors(palette: Palette, brand: BrandColors) -> Palette:
    if brand.accent:
        palette = palette._replace(accent=brand.accent, badge=brand.accent)
    if brand.text:
        palette = palette._replace(text=brand.text)
    if brand.panel:
        panel = parse_color(brand.panel)
        tint = WHITE if is_dark(panel) else parse_color(brand.accent) if brand.accent else BLACK
        shape = format_color(mix_colors(panel, tint, 0.13))
        palette = palette._replace(background=brand.panel, shape=shape)
    return palette
