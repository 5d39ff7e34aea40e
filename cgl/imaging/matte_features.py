"""The per-pixel features from which a packshot is segmented.

In the modules that read them, radii and areas are in pixels at MASK_SIDE, and thresholds are in
8-bit levels of luma and attenuated chroma.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from cgl.imaging.backdrop_model import BackdropModel
from cgl.imaging.filters import (
    ByteImage,
    FloatImage,
    Mask,
    compute_local_range,
    convert_to_luma_chroma,
    dilate_mask,
    find_bounds,
    fit_size,
    reduce_channels,
    resample_image,
    select_components,
)

MASK_SIDE = 512

_MAX_UNIFORM_RESIDUAL = 0.5
_MIN_WHITE_LEVEL = 240
_CONTENT_DISTANCE, _CROP_MARGIN = 16, 12
_SMOOTH_GRADIENT, _SMOOTH_SHARPNESS = 4, 3


@dataclass(frozen=True)
class MatteFeatures:
    """The part of a photo that is not bare backdrop.

    Arrays are [h, w], except `colors` and `backdrop`, which are [h, w, 3] luma and chroma.
    """

    photo_shape: tuple[int, int]
    bounds: tuple[slice, slice]
    """The arrays' rows and columns in `photo_shape`."""
    colors: ByteImage
    backdrop: ByteImage
    distance: ByteImage
    """From the backdrop model's color."""
    luma: ByteImage
    chroma: ByteImage
    """`distance` is the greater of these two parts."""
    sharpness: ByteImage
    """The height of a step edge. It is 0 on a linear ramp, such as a shadow's penumbra."""
    saliency: FloatImage
    is_salient: Mask
    is_outside: Mask
    """Clear of every salient pixel."""
    is_match: Mask
    """`distance` is at most `tolerance`."""
    is_smooth: Mask
    is_reachable: Mask
    """Connected to the backdrop without crossing an edge, as a soft shadow is."""
    tolerance: int
    """The backdrop model's error bound."""
    noise: int
    is_white: bool
    """The backdrop is uniform, and about as bright as a product can be."""
    is_uniform: bool
    """The model fits so well that a color match alone identifies the backdrop."""


def compute_features(
    pixels: ByteImage, saliency: FloatImage, model: BackdropModel
) -> MatteFeatures:
    """Resample the arguments of `segment_product` to MASK_SIDE, and derive the features."""
    size = fit_size(pixels.shape, MASK_SIDE, upscale=True)
    colors = convert_to_luma_chroma(resample_image(pixels, size))
    backdrop = np.asarray(cv2.resize(convert_to_luma_chroma(model.colors), size), np.uint8)
    saliency = resample_image(saliency, size)
    tolerance = round(2 + 3 * model.residual)
    difference = cv2.absdiff(colors, backdrop)
    is_content = ~cv2.inRange(difference, (0,) * 3, (tolerance + _CONTENT_DISTANCE,) * 3) > 0
    bounds = find_bounds(is_content | (saliency > 0.3), _CROP_MARGIN)
    colors, backdrop, saliency = (array[bounds].copy() for array in (colors, backdrop, saliency))

    luma, red, blue = cv2.split(difference[bounds])
    chroma = np.maximum(red, blue)
    distance = np.maximum(luma, chroma)
    gradient = reduce_channels(compute_local_range(colors, 1))
    wide_gradient = reduce_channels(compute_local_range(colors, 3))
    sharpness = np.asarray(cv2.addWeighted(gradient, 1, wide_gradient, -1 / 3, 0), np.uint8)
    is_salient = saliency > 0.5
    is_outside = ~dilate_mask(is_salient, 4)
    samples = gradient[::4, ::4][is_outside[::4, ::4]]
    noise = int(np.median(samples)) if samples.size else 0
    is_match = distance <= tolerance
    # The thresholds rise inside a shadow, which is steeper and noisier than the lit backdrop.
    shade = cv2.erode(distance, np.ones((3, 3), np.uint8))
    is_smooth = cv2.subtract(gradient, shade // 2) <= _SMOOTH_GRADIENT + noise
    is_smooth &= cv2.subtract(sharpness, cv2.min(shade // 3, 4)) <= _SMOOTH_SHARPNESS + noise
    # A contact shadow is steeper still, so only saliency tells it from the product's shading.
    is_smooth |= ~is_salient & (gradient // 2 <= shade) & (sharpness < shade // 4)
    is_uniform = model.residual <= _MAX_UNIFORM_RESIDUAL
    return MatteFeatures(
        photo_shape=size[::-1],
        bounds=bounds,
        colors=colors,
        backdrop=backdrop,
        distance=distance,
        luma=luma,
        chroma=chroma,
        sharpness=sharpness,
        saliency=saliency,
        is_salient=is_salient,
        is_outside=is_outside,
        is_match=is_match,
        is_smooth=is_smooth,
        is_reachable=select_components(is_smooth, is_match & is_outside),
        tolerance=tolerance,
        noise=noise,
        is_white=is_uniform and model.colors.mean() >= _MIN_WHITE_LEVEL,
        is_uniform=is_uniform,
    )
