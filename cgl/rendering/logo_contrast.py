"""A logo's contrast against its background."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from cgl.core.size import Size
from cgl.imaging.color import Color, compute_color_luminance, compute_luminance

MIN_LOGO_CONTRAST = 1.8
_MAX_LOST_FRACTION = 0.03
_MAX_SIDE = 160
# For a logo that has both dark and light parts.
_GRAY = (140, 140, 140)


def choose_logo_underlay_color(
    logo: Image.Image,
    background: Image.Image,
    underlay_colors: Sequence[Color],
    min_contrast: float = MIN_LOGO_CONTRAST,
    max_lost: float = _MAX_LOST_FRACTION,
) -> Color | None:
    """Return the underlay color on which `logo` is most visible, or None if none is needed.

    Args:
        logo: RGBA.
        background: The part of the ad under the logo.
        underlay_colors: In order of preference. Gray is tried last.
        min_contrast: The contrast ratio at which a pixel is visible.
        max_lost: The invisible fraction of the logo that is tolerated without an underlay.
    """
    size = Size(*background.size).scaled(min(1, _MAX_SIDE / max(background.size)))
    pixels, background_pixels = (
        np.asarray(i.resize(size, Image.Resampling.NEAREST)) for i in (logo, background)
    )
    luminance, opacity = compute_luminance(pixels[..., :3]), pixels[..., 3]
    # An opaque logo includes a background.
    if opacity.mean() >= 250 or not opacity.any():
        return None
    kernel = np.ones((2 * (min(size) // 5) + 1,) * 2, np.uint8)

    def compute_lost_fraction(background_luminance: np.ndarray | float) -> float:
        ratio = (background_luminance + 0.05) / (luminance + 0.05)
        is_visible = (np.maximum(ratio, 1 / ratio) >= min_contrast) & (opacity > opacity.max() / 2)
        # A pixel near a visible one counts as visible, like white text on a blue badge.
        is_lost = cv2.dilate(is_visible.astype(np.uint8), kernel) == 0
        return float(opacity[is_lost].sum() / opacity.sum())

    if (baseline_loss := compute_lost_fraction(compute_luminance(background_pixels))) <= max_lost:
        return None
    losses = {
        underlay: max(compute_lost_fraction(compute_color_luminance(underlay)), _MAX_LOST_FRACTION)
        for underlay in (*underlay_colors, _GRAY)
    }
    best = min(losses, key=losses.__getitem__)
    return best if losses[best] < baseline_loss else None
