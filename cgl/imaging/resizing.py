"""Image resizing without aliasing."""

import math

import cv2
import numpy as np

from cgl.core.box import Box
from cgl.core.size import Size
from cgl.imaging.filters import resample_image

_MAX_BILINEAR_FACTOR = 1.6
_CUBIC_KERNEL_RADIUS = 2


def resize_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Resize `image` [H, W] or [H, W, C] to `size`, keeping its dtype.

    Large reductions average areas, since bilinear interpolation would skip pixels.
    """
    downscale_factor = max(image.shape[0] / size.height, image.shape[1] / size.width)
    if downscale_factor <= _MAX_BILINEAR_FACTOR:
        return cv2.resize(image, size)
    if downscale_factor <= 2 * _MAX_BILINEAR_FACTOR:
        # Averaging areas is several times faster at a factor of exactly two.
        image = cv2.resize(image, (2 * size.width, 2 * size.height))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def resample_region(image: np.ndarray, box: Box, region: Box) -> np.ndarray:
    """Return the pixels in `region` of `image` scaled to `box`, to within half a pixel.

    Only the source pixels under `region` are resampled. The result never aliases `image`.

    Args:
        image: [H, W] or [H, W, C].
        box: The canvas box of the whole image.
        region: A canvas box inside `box`.
    """
    size = Size.from_array(image)
    left, top, right, bottom = region.translate(-box.left, -box.top).edges
    scale_x, scale_y = size.width / box.width, size.height / box.height
    source = Box.from_edges(
        math.floor(left * scale_x),
        math.floor(top * scale_y),
        math.ceil(right * scale_x),
        math.ceil(bottom * scale_y),
    )
    source = source.expand(_CUBIC_KERNEL_RADIUS, _CUBIC_KERNEL_RADIUS).clip_to(Box.from_size(size))
    target = source.scaled(size, box.size).translate(*box.origin)
    resampled = resample_image(image[source.slices], target.size)
    return resampled[region.translate(-target.left, -target.top).slices]
