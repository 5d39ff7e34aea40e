"""Watershed segmentation of a packshot. `matte_features` gives the units of the constants."""

import cv2
import numpy as np

from cgl.imaging.backdrop_model import BackdropModel
from cgl.imaging.filters import (
    ByteImage,
    FloatImage,
    Mask,
    dilate_mask,
    erode_mask,
    select_components,
)
from cgl.imaging.matte_checks import is_mask_reliable
from cgl.imaging.matte_features import MatteFeatures, compute_features
from cgl.imaging.matte_holes import find_holes
from cgl.imaging.matte_outline import smooth_outline

_MIN_PRODUCT_FRACTION = 0.005
_MIN_RIDGE_HEIGHT, _MIN_RIDGE_SHARPNESS = 50, 36
_MIN_PRODUCT_CHROMA = 10
_MAX_HAZE_DISTANCE = 6
_COMPANDING_KNEE = 16
# A fraction of the salient region's height.
_FLOOR_HEIGHT = 0.2
_MAX_FLOOR_DISTANCE, _MAX_FLOOR_DISTANCE_AT_BORDER = 70, 24
_MAX_HIDDEN_FLOOR_DISTANCE = 12
_FLOOR_RADIUS = 10
_CORE_RADIUS = 5
_MIN_SHADOW_DISTANCE, _MAX_SHADOW_DISTANCE = 12, 120
_RIDGE_GAP = 6


def segment_product(pixels: ByteImage, saliency: FloatImage, model: BackdropModel) -> Mask | None:
    """Return the product's mask, MASK_SIDE on its longer side, or None if it is doubtful.

    Args:
        pixels: uint8 [H, W, 3].
        saliency: float32 [h, w] in 0..1, at any resolution.
        model: The backdrop that was fitted to `pixels`.
    """
    features = compute_features(pixels, saliency, model)
    photo_mask = np.zeros(features.photo_shape, np.bool_)
    min_area = _MIN_PRODUCT_FRACTION * photo_mask.size
    if np.count_nonzero(features.is_salient) < min_area:
        return None
    floor = _find_floor(features)
    background, body = _find_seeds(features, floor)
    # A ridge beside the body is a contact shadow.
    thin_parts = _find_ridges(features) & ~dilate_mask(body, _RIDGE_GAP)
    foreground = (body | thin_parts) & ~background
    relief = _build_relief(features)
    mask = _run_watershed(features, relief, background, foreground)
    holes = find_holes(features, mask)
    if holes is None:
        return None
    if holes.any():
        foreground &= ~dilate_mask(holes, 2) | (features.distance > 2 * _MIN_RIDGE_HEIGHT)
        background |= holes | erode_mask(~mask, 2)
        mask = _run_watershed(features, relief, background, foreground & ~holes)
    mask = select_components(mask, erode_mask(mask & features.is_salient, 2))
    if np.count_nonzero(mask) < min_area:
        return None
    outline = smooth_outline(features, mask, thin_parts)
    photo_mask[features.bounds] = outline.mask
    return photo_mask if is_mask_reliable(features, outline, floor | holes) else None


def _find_floor(features: MatteFeatures) -> Mask:
    """Return the uniform backdrop that is visible from the bottom border, with its shadows.

    Saliency includes the faint shadow or reflection on a white floor, so it cannot decide there.
    """
    floor = np.zeros_like(features.is_salient)
    if not features.is_uniform:
        return floor
    first_row, last_row = np.flatnonzero(features.is_salient.any(axis=1))[[0, -1]]
    rows = slice(round(last_row - _FLOOR_HEIGHT * (last_row - first_row)), None)
    distance = features.distance[rows]
    is_open = features.is_reachable[rows] & (distance <= _MAX_FLOOR_DISTANCE)
    is_open |= features.is_match[rows]
    is_open[-1] &= distance[-1] <= _MAX_FLOOR_DISTANCE_AT_BORDER
    is_visible = np.logical_and.accumulate(is_open[::-1])[::-1]
    # A narrow run of columns is a leak through a gap in the product's outline.
    wide = cv2.erode(is_visible.astype(np.uint8), np.ones((1, 7), np.uint8))
    is_visible = cv2.dilate(wide, np.ones((1, 5), np.uint8)).view(np.bool_)
    # The floor continues behind a foot.
    is_faint = is_open & ~features.is_match[rows] & (distance <= _MAX_HIDDEN_FLOOR_DISTANCE)
    is_faint = erode_mask(is_faint, 1)
    floor[rows] = is_visible | select_components(is_faint, is_visible)
    return floor


def _find_seeds(features: MatteFeatures, floor: Mask) -> tuple[Mask, Mask]:
    """Return the pixels that are certainly (background, foreground)."""
    distance, is_match, is_reachable = features.distance, features.is_match, features.is_reachable
    background = is_reachable & ~dilate_mask(features.is_salient, 1)
    background |= is_match & features.is_smooth & (features.saliency < 0.3)
    if features.is_uniform:
        is_near_backdrop = dilate_mask(is_reachable, 1)
        is_exact = is_near_backdrop & (distance < features.tolerance)
        background |= floor | select_components(is_exact, features.is_outside | floor)
        is_shadow = dilate_mask(floor & ~is_match, _FLOOR_RADIUS) & (distance < _MAX_FLOOR_DISTANCE)
        is_undecided = is_shadow & is_near_backdrop | is_match | background
        is_undecided |= is_reachable & (distance <= _MAX_HAZE_DISTANCE)
    else:
        is_undecided = is_match & ~is_reachable
    # Saliency also includes the nearest part of a cast shadow.
    is_core = erode_mask(features.is_salient, _CORE_RADIUS)
    darkness = cv2.extractChannel(cv2.subtract(features.backdrop, features.colors), 0)
    is_shaded = (darkness > _MIN_SHADOW_DISTANCE) & (distance < _MAX_SHADOW_DISTANCE)
    is_undecided |= is_reachable & is_shaded & ~is_core
    # Saliency misses some colored parts.
    is_colored = (features.chroma > _MIN_PRODUCT_CHROMA + distance // 16) & ~is_reachable
    return background, erode_mask(features.is_salient & ~is_undecided | is_colored, 2)


def _find_ridges(features: MatteFeatures) -> Mask:
    """Return the center lines of thin parts, such as cords, which saliency misses."""
    distance = features.distance
    height = cv2.morphologyEx(distance, cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
    peak = cv2.convertScaleAbs(cv2.dilate(distance, np.ones((3, 3), np.uint8)), alpha=0.8)
    is_ridge: Mask = (height > _MIN_RIDGE_HEIGHT) & (height > distance // 2) & (distance >= peak)
    return is_ridge & (features.sharpness > _MIN_RIDGE_SHARPNESS)


def _build_relief(features: MatteFeatures) -> np.ndarray:
    """Return the image to flood, padded by the 1 pixel that cv2.watershed overwrites."""
    relief: np.ndarray = features.colors
    if features.is_uniform:
        # Companding ranks the first edge from the backdrop above stronger ones inside the
        # product, so that a white sole stays on a dark shoe.
        levels = 2.0 * (np.arange(256) - 128)
        curve = np.sign(levels) * np.log1p(np.abs(levels) / _COMPANDING_KNEE)
        table = np.rint(128 - 127 * curve / curve[0]).astype(np.uint8)
        relief = cv2.LUT(cv2.addWeighted(relief, 0.5, features.backdrop, -0.5, 128), table)
    return cv2.copyMakeBorder(relief, 1, 1, 1, 1, cv2.BORDER_REPLICATE)


def _run_watershed(
    features: MatteFeatures, relief: np.ndarray, background: Mask, foreground: Mask
) -> Mask:
    markers = np.pad(np.maximum(background.view(np.uint8), foreground * np.uint8(2)), 1)
    labels = cv2.watershed(relief, markers.astype(np.int32)).astype(np.int8)[1:-1, 1:-1]
    kernel, distance = np.ones((3, 3), np.uint8), features.distance
    midpoint = cv2.dilate(distance, kernel) // 2 + cv2.erode(distance, kernel) // 2
    return (labels == 2) | (labels < 1) & (distance > midpoint)
