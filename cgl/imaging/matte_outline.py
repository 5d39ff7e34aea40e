"""Smoothing of a mask's outline where the image locates it poorly: in shadows and on pale parts.

`matte_features` gives the units of the constants.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cgl.imaging.filters import Mask, dilate_mask, erode_mask, reduce_channels
from cgl.imaging.matte_features import MatteFeatures

_MIN_CLEAN_CONTRAST = 40
_MIN_CONTOUR_LENGTH = 24
# Out of 255.
_MIN_BULK_COVERAGE = 115
# Keeps the part of a contour that follows the image's border from moving into the image.
_PADDING = 8
_SEARCH_RADIUS = 6
_STEPS = np.arange(-_SEARCH_RADIUS, _SEARCH_RADIUS + 1, dtype=np.float32)[:, None]
# A contour passes through the centers of the last pixels inside, half a pixel from the edge.
_SHIFTS = _STEPS[:-1]
_CLEAN_PRIOR = np.exp(-0.5 * (_SHIFTS / 2.5) ** 2)
_SHADOW_PRIOR = np.exp(-0.5 * ((_SHIFTS + 0.5) / 4) ** 2)
_SHADOW_OFFSET, _MIN_SHADOW_DISTANCE = 3, 8
_SHADOW_GAIN, _BLACK_LEVEL = 80, 20
# Shadows on white are faint. Without a limit, the outline would skip a white sole.
_MAX_EVIDENCE_ON_WHITE = 10
_SHAPE_SIGMA, _EVIDENCE_SIGMA, _SHADOW_SIGMA = 3, 1, 6
_MAX_CONFIDENCE, _ZERO_SHIFT_WEIGHT = 9, 0.3


class Outline(NamedTuple):
    """A mask, and N points on its outline, about one pixel apart."""

    mask: Mask
    points: np.ndarray
    """int [N, 2]: x and y."""
    edge_strength: np.ndarray
    """float [N]: the color's derivative across the outline, averaged along it."""


def smooth_outline(features: MatteFeatures, mask: Mask, thin_parts: Mask) -> Outline:
    """Replace the uncertain parts of the outline by a smooth curve along the nearest edge.

    Args:
        features: The photo.
        mask: bool [h, w], not empty.
        thin_parts: bool [h, w]: center lines that smoothing would erase.
    """
    kernel, distance = np.ones((5, 5), np.uint8), features.distance
    inner = cv2.dilate(distance, kernel)
    outer = cv2.erode(distance | mask * np.uint8(255), kernel)
    is_thin = dilate_mask(thin_parts, 2)
    is_certain = (inner >= _MIN_CLEAN_CONTRAST) & (outer <= inner // 6) | is_thin

    padded = np.pad(mask, _PADDING, "edge").view(np.uint8)
    offset = (-_PADDING, -_PADDING)
    contours, _ = cv2.findContours(padded, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=offset)
    curves, strengths = zip(
        *(_smooth_contour(features, contour[:, 0], is_certain) for contour in contours), strict=True
    )
    padded[:] = 0
    cv2.drawContours(padded, curves, -1, (1,), cv2.FILLED, offset=(_PADDING, _PADDING))
    mask = padded[_PADDING:-_PADDING, _PADDING:-_PADDING].astype(np.bool_)
    # A narrow protrusion is compression noise or shadow, unless it has the product's contrast.
    is_product = is_thin | is_certain & (distance > inner // 2)
    is_bulk = cv2.blur(mask * np.uint8(255), (7, 7)) > _MIN_BULK_COVERAGE
    mask &= dilate_mask(erode_mask(mask, 1), 1) & is_bulk | is_product
    points = np.concatenate(curves)
    is_inside = ((points >= 0) & (points < mask.shape[::-1])).all(axis=1)
    return Outline(mask, points[is_inside], np.concatenate(strengths)[is_inside])


def _smooth_contour(
    features: MatteFeatures, contour: np.ndarray, is_certain: Mask
) -> tuple[np.ndarray, np.ndarray]:
    """Return the int32 [N, 2] `contour`, moved where it is uncertain, and [N] edge strengths."""
    if len(contour) < _MIN_CONTOUR_LENGTH:
        return contour, np.full(len(contour), np.inf)
    original = contour.T.astype(np.float32, order="C")
    points = _blur_along_contour(original, _SHAPE_SIGMA)
    dx, dy = np.roll(points, -1, 1) - np.roll(points, 1, 1)
    normals = np.stack([-dy, dx]) / (np.sqrt(dx * dx + dy * dy) + 1e-6)
    shade = _sample_nearest(features.distance, points + _SHADOW_OFFSET * normals)
    is_shaded = shade > _MIN_SHADOW_DISTANCE + features.tolerance
    # Profiles at every other point suffice, since they are averaged along the contour.
    x, y = points[:, None, ::2] + _STEPS * normals[:, None, ::2]
    profiles = cv2.remap(features.colors, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    max_evidence = _MAX_EVIDENCE_ON_WHITE if features.is_white else np.inf
    edge = _locate_edge(profiles, is_shaded[::2], max_evidence)
    shift, strength = np.repeat(edge, 2, axis=1)[:, : len(contour)]
    points = points + shift * normals

    is_uncertain = ~_sample_nearest(is_certain, original)
    fractions = _blur_along_contour(np.array([is_shaded, is_uncertain], np.float32), _SHAPE_SIGMA)
    shadow_weight, snap_weight = np.clip(3 * fractions - 0.5, 0, 1)
    points += shadow_weight * (_blur_along_contour(points, _SHADOW_SIGMA) - points)
    points = original + snap_weight * (points - original)
    return np.rint(points.T).astype(np.int32, order="C"), strength


def _locate_edge(
    profiles: np.ndarray, is_shaded: np.ndarray, max_evidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the edge's [N] offsets along the outward normals, and its [N] strengths.

    Args:
        profiles: uint8 [len(_STEPS), N, 3]: the colors along each normal.
        is_shaded: bool [N]: whether a shadow lies outside the point.
        max_evidence: Beside a shadow, steeper edges than this rank equally.
    """
    profiles = _blur_along_contour(profiles.astype(np.float32), _EVIDENCE_SIGMA)
    slopes = np.diff(profiles, axis=0)
    strength = reduce_channels(np.abs(slopes))
    # A penumbra has a steady slope, whereas the product's edge is a peak.
    sharpness = reduce_channels(np.abs(slopes - 0.5 * cv2.blur(slopes, (1, 7))))
    evidence = np.minimum(strength, sharpness)
    # Beside a clean backdrop, the outline is the nearest edge. A shadow scales the contrast, so
    # there it is the edge with the greatest contrast relative to the luma.
    gain = _SHADOW_GAIN / (profiles[1:, :, 0] + _BLACK_LEVEL)
    scores = np.where(
        is_shaded,
        np.minimum(evidence, max_evidence) * gain * _SHADOW_PRIOR,
        np.sqrt(evidence) * _CLEAN_PRIOR,
    )
    scores = _blur_along_contour(scores, _EVIDENCE_SIGMA)
    peak = scores.max(axis=0)
    # A soft argmax. The lower bound avoids subnormal numbers, which are slow.
    weights = np.square(np.square(np.square(np.maximum(scores / (peak + 1e-3), 0.01))))
    best_shift = (weights * _SHIFTS).sum(axis=0) / weights.sum(axis=0)
    confidence = np.minimum(peak**2, _MAX_CONFIDENCE)
    sums = _blur_along_contour(np.stack([best_shift * confidence, confidence]), _EVIDENCE_SIGMA)
    shift = sums[0] / (sums[1] + _ZERO_SHIFT_WEIGHT)
    return shift, (strength * (np.abs(_SHIFTS - shift) < 1.6)).max(axis=0)


def _sample_nearest(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the [h, w] `image` at [2, N] x and y, which are clamped to its bounds."""
    indices = np.ravel_multi_index(
        tuple(np.rint(points[::-1]).astype(np.intp)), image.shape, "clip"
    )
    return image.take(indices)


def _blur_along_contour(values: np.ndarray, sigma: int) -> np.ndarray:
    """Apply a cyclic Gaussian filter along axis 1 of the float32 `values`."""
    radius = 3 * sigma
    wrapped = np.concatenate([values[:, -radius:], values, values[:, :radius]], axis=1)
    return cv2.GaussianBlur(wrapped, (2 * radius + 1, 1), sigma)[:, radius:-radius]
