"""Filling and alpha blending of 8-bit RGB arrays, in place."""

import cv2
import numpy as np

from cgl.imaging.color import Color
from cgl.imaging.filters import ByteImage

# Below this fraction of translucent pixels, indexing them is faster than blending every pixel.
_MAX_SPARSE_FRACTION = 0.025


def create_filled_image(shape: tuple[int, ...], color: Color) -> ByteImage:
    """Return uint8 [shape[0], shape[1], 3] of `color`."""
    image = np.empty((*shape[:2], 3), np.uint8)
    composite_pixels(image, color)
    return image


def composite_pixels(
    target: ByteImage, source: ByteImage | Color, alpha: ByteImage | None = None
) -> None:
    """Draw `source` over `target`.

    Args:
        target: uint8 [H, W, 3]. It may be a rectangular slice of a larger array.
        source: uint8 [H, W, 3], or one color.
        alpha: uint8 [H, W], not premultiplied; None if `source` is opaque.
    """
    if alpha is None:
        if isinstance(source, tuple):
            cv2.rectangle(target, (0, 0, *target.shape[1::-1]), source, cv2.FILLED)
        else:
            target[:] = source
        return
    pixels = create_filled_image(alpha.shape, source) if isinstance(source, tuple) else source
    is_translucent = alpha - np.uint8(1) < 254
    if np.count_nonzero(is_translucent) > _MAX_SPARSE_FRACTION * alpha.size:
        _blend_pixels(target, pixels, alpha)
        return
    cv2.copyTo(pixels, (alpha == 255).view(np.uint8), target)
    if is_translucent.any():
        indices = np.divmod(np.flatnonzero(is_translucent)[None], alpha.shape[1])
        target[indices] = _blend_pixels(target[indices], pixels[indices], alpha[indices])


def _blend_pixels(target: ByteImage, source: ByteImage, alpha: ByteImage) -> ByteImage:
    """Write the blend to `target`, and return it. cv2.alphaComposite takes twice as long."""
    weights = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    weighted_source = cv2.multiply(source, weights, scale=1 / 255)
    cv2.multiply(target, cv2.bitwise_not(weights, weights), target, 1 / 255)
    cv2.add(target, weighted_source, target)
    return target
