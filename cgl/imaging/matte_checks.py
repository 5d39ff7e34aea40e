"""The checks that reject a doubtful mask. `matte_features` gives the units of the constants."""

import cv2
import numpy as np

from cgl.imaging.filters import Mask, compute_local_range, dilate_mask, erode_mask
from cgl.imaging.matte_features import MatteFeatures
from cgl.imaging.matte_outline import Outline

_WEAK_EDGE, _CLEAR_EDGE = 2.5, 8
_MAX_PALE_DISTANCE = 100
_PROP_SHARPNESS = 28
_FAINT_GRADIENT, _FAINT_SHARPNESS, _MAX_FAINT_DISTANCE = 12, 5, 24
_AMBIGUOUS_DISTANCE, _AMBIGUOUS_DEPTH = 3, 5

# Pixel counts divided by the outline's length.
_MAX_WEAK_RATIO = 0.05
_MAX_UNSUPPORTED_RATIO = 0.03
_MAX_AMBIGUOUS_RATIO = 0.04
_MAX_PROP_RATIO = 0.09
_MAX_FAINT_RATIO = 0.085
# Pixel counts divided by the mask's area.
_MAX_MISSED_FRACTION = 0.011
_MAX_REMOVED_FRACTION = 0.02
_MAX_EXTRA_FRACTION = 0.03
# Of each count divided by its limit. A wrong mask usually comes close to several limits.
_MAX_RATIO_SUM = 1.3


def is_mask_reliable(features: MatteFeatures, outline: Outline, known_backdrop: Mask) -> bool:
    """Check that the outline follows edges, and that it explains both the image and the saliency.

    Args:
        features: The photo.
        outline: The mask to check.
        known_backdrop: bool [h, w]: the floor and the holes, which may be salient.
    """
    mask, distance, is_salient = outline.mask, features.distance, features.is_salient
    x, y = outline.points.T
    length, area = max(1, len(x)), max(1, np.count_nonzero(mask))
    is_exterior = ~dilate_mask(mask, 2)

    # A guessed outline hardly shows in a dark shadow, but it does on a pale part.
    is_weak = outline.edge_strength < _WEAK_EDGE + features.noise / 2
    is_pale = cv2.dilate(distance, np.ones((5, 5), np.uint8))[y, x] < _MAX_PALE_DISTANCE
    follows_saliency = (dilate_mask(is_salient, 2) & ~erode_mask(is_salient, 3))[y, x]
    # Material of the backdrop's color at the outline may be either.
    ambiguous = erode_mask(mask & (distance <= features.tolerance + _AMBIGUOUS_DISTANCE), 1)
    ambiguous = dilate_mask(ambiguous, _AMBIGUOUS_DEPTH)[y, x]
    ambiguous &= outline.edge_strength < _CLEAR_EDGE + features.noise / 2
    # Edges outside the mask are props, hard shadows or lost parts of the product.
    props = ~dilate_mask(mask, 3) & (features.sharpness > _PROP_SHARPNESS + features.noise)
    # The median filter removes JPEG ringing.
    denoised = compute_local_range(cv2.medianBlur(cv2.extractChannel(features.colors, 0), 3), 1)
    faint = is_exterior & (denoised > _FAINT_GRADIENT + 3 * features.noise)
    faint &= (distance < _MAX_FAINT_DISTANCE) & (features.sharpness > _FAINT_SHARPNESS)
    removed = is_salient & ~mask & ~known_backdrop
    missed = removed & erode_mask(is_salient, 3) & is_exterior & ~features.is_match
    limits = (
        (is_weak & is_pale, _MAX_WEAK_RATIO * length),
        (is_weak & ~follows_saliency, _MAX_UNSUPPORTED_RATIO * length),
        (ambiguous, _MAX_AMBIGUOUS_RATIO * length),
        (props, _MAX_PROP_RATIO * length),
        (faint, _MAX_FAINT_RATIO * length),
        (missed, _MAX_MISSED_FRACTION * area),
        (erode_mask(removed, 3), _MAX_REMOVED_FRACTION * area),
        (mask & features.is_outside, _MAX_EXTRA_FRACTION * area),
    )
    ratios = [np.count_nonzero(defects) / limit for defects, limit in limits]
    return max(ratios) < 1 and sum(ratios) < _MAX_RATIO_SUM
