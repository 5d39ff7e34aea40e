"""Refinement of a coarse mask into a straight-alpha RGBA cut-out at any resolution."""

import cv2
import numpy as np

from cgl.imaging.filters import (
    LUMA_CHROMA_MATRIX,
    ByteImage,
    FloatImage,
    Mask,
    dilate_mask,
    erode_mask,
    find_bounds,
    resample_image,
)

# Radii are in mask pixels, and colors in 8-bit levels.
_BAND_RADIUS = 2
_SAMPLE_RADIUS = 3
# Out of 255. Outline pixels are mixtures, so they count only where a part has no interior.
_OUTLINE_WEIGHT = 6
_COLOR_NOISE = 12.0
# Saturates the alpha that compression noise moves slightly away from 0 and 1.
_ALPHA_GAIN = 1.08
# A shadow makes the backdrop's color uncertain, so there the mask decides.
_UNEVENNESS_GAIN = 3
_REMAP_COLUMNS = 1024


def refine_mask(pixels: ByteImage, mask: Mask) -> ByteImage:
    """Solve the compositing equation in a band around the outline of `mask`.

    Args:
        pixels: uint8 [H, W, 3].
        mask: bool [h, w], covering the same extent as `pixels`.

    Returns:
        uint8 [H, W, 4] with straight alpha, and no backdrop color left in the edge pixels.
    """
    height, width = pixels.shape[:2]
    core = erode_mask(mask, _BAND_RADIUS)
    trimap = dilate_mask(mask, _BAND_RADIUS).view(np.uint8) + core * np.uint8(254)
    trimap = cv2.resize(trimap, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    cutout = _add_alpha_channel(pixels)
    cv2.insertChannel(trimap, cutout, 3)
    indices: np.ndarray = np.flatnonzero(trimap == 1)
    if not indices.size:
        return cutout

    # cv2.remap takes at most 32,767 rows or columns, so the band is padded to a 2-D array.
    indices = np.pad(indices, (0, -indices.size % _REMAP_COLUMNS), "edge")
    indices = indices.reshape(-1, _REMAP_COLUMNS)
    rows = indices // width
    columns = indices - rows * width
    x = (columns.astype(np.float32) + 0.5) * (mask.shape[1] / width) - 0.5
    y = (rows.astype(np.float32) + 0.5) * (mask.shape[0] / height) - 0.5

    bounds = find_bounds(mask, _BAND_RADIUS + _SAMPLE_RADIUS + 1)
    reduced = _add_alpha_channel(resample_image(pixels, (mask.shape[1], mask.shape[0]))[bounds])
    mask, x, y = mask[bounds].copy(), x - bounds[1].start, y - bounds[0].start

    def sample_band(image: np.ndarray) -> np.ndarray:
        return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    foreground = _normalize_sums(sample_band(_sum_colors(reduced, mask)))
    background = _normalize_sums(sample_band(_sum_colors(reduced, ~mask)))
    unevenness = sample_band(_measure_unevenness(reduced, mask)).astype(np.float32)
    coverage = sample_band(cv2.GaussianBlur(mask.astype(np.float32), (5, 5), 1))
    packed = cutout.view(np.uint32).reshape(-1)
    band_pixels = packed.take(indices)[..., None].view(np.uint8)
    observed = np.stack(cv2.split(band_pixels)[:3]).astype(np.float32)

    alpha = _solve_alpha(observed, foreground, background, coverage, unevenness)
    # What the two estimated colors do not explain is product detail, except at the outline itself,
    # where it is mostly backdrop.
    residual = observed - background - alpha * (foreground - background)
    detail = alpha**2 * np.clip(4 * coverage - 2.9, 0, 1) * residual
    channels = [*(foreground + detail), 255 * alpha]
    solved = cv2.merge([cv2.add(channel, 0, dtype=cv2.CV_8U) for channel in channels])
    packed[indices] = solved.view(np.uint32)[..., 0]
    return cutout


def _add_alpha_channel(pixels: ByteImage) -> ByteImage:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), np.uint8)


def _sum_colors(rgba: ByteImage, region: Mask) -> FloatImage:
    """Return [h, w, 4] local weighted sums of the opaque `rgba` over `region`."""
    weights = erode_mask(region, 1) * np.uint8(255) | region * np.uint8(_OUTLINE_WEIGHT)
    weighted = np.multiply(rgba, cv2.merge([weights] * 4), dtype=np.uint16)
    side = 2 * _SAMPLE_RADIUS - 1
    return np.asarray(
        cv2.boxFilter(weighted, cv2.CV_32F, (side, side), normalize=False), np.float32
    )


def _measure_unevenness(rgba: ByteImage, mask: Mask) -> ByteImage:
    """Return [h, w]: the backdrop's local range of brightness, which is high in a shadow."""
    green, excluded = cv2.extractChannel(rgba, 1), dilate_mask(mask, 1) * np.uint8(255)
    kernel = np.ones((2 * _SAMPLE_RADIUS + 1,) * 2, np.uint8)
    highest, lowest = cv2.dilate(green & ~excluded, kernel), cv2.erode(green | excluded, kernel)
    return np.asarray(cv2.subtract(highest, lowest), np.uint8)


def _normalize_sums(sums: FloatImage) -> FloatImage:
    """Convert [rows, columns, 4] weighted sums to [3, rows, columns] mean colors."""
    *colors, weight = cv2.split(sums)
    return np.stack(colors) * (255 / np.maximum(weight, 1e-3))


def _solve_alpha(
    observed: FloatImage,
    foreground: FloatImage,
    background: FloatImage,
    coverage: FloatImage,
    unevenness: FloatImage,
) -> FloatImage:
    """Project colors onto the background-foreground line, with the mask as a prior."""
    contrast = foreground - background
    direction = np.tensordot(LUMA_CHROMA_MATRIX.T @ LUMA_CHROMA_MATRIX, contrast, 1)
    prior = np.clip(0.5 + (coverage - 0.5) * 2.5, 0, 1)
    variance = _COLOR_NOISE**2 + np.square(_UNEVENNESS_GAIN * unevenness)
    projection = ((observed - background) * direction).sum(axis=0)
    alpha = (projection + variance * prior) / ((contrast * direction).sum(axis=0) + variance)
    alpha = 0.5 + (alpha - 0.48) * _ALPHA_GAIN
    # The mask bounds alpha, so that neither a pale rim nor a nearby shadow moves the outline.
    return np.clip(alpha, np.clip(5 * coverage - 3, 0, 1), np.clip(5 * coverage - 0.2, 0, 1))
