"""The columns of the content generator's arrays. Trained models depend on them.

Coordinates are fractions of the bounds: the safe area within the margins. A size is a font size,
the root of an image's area, or a sticker's diameter; a log scale is relative to the role's default.
"""

import math
from collections.abc import Sequence

import numpy as np

from cgl.core.candidate import Treatment
from cgl.core.content import Role

ROLES = tuple(Role)
TREATMENTS = (None, *Treatment)
"""None is a photo that is its own canvas."""
ALIGNMENTS = (0.0, 0.5, 1.0)
WRAP_COUNT = 6

# A slot: one element, or one obstacle such as a pinned element or a keep-out zone.
ROLE = slice(0, len(ROLES))
(
    IS_PRESENT,
    IS_PINNED,
    IS_STICKER,
    IS_OPTIONAL,
    HAS_UNDERLAY,
    IS_REPEATED_ROLE,
    LOG_SIZE,
    LOG_STYLE_SCALE,
) = range(ROLE.stop, ROLE.stop + 8)
FIXED_ALIGNMENT = slice(LOG_STYLE_SCALE + 1, LOG_STYLE_SCALE + 1 + len(ALIGNMENTS))
PIN_CENTER = slice(FIXED_ALIGNMENT.stop, FIXED_ALIGNMENT.stop + 2)
EXTENTS = slice(PIN_CENTER.stop, PIN_CENTER.stop + 2 * WRAP_COUNT)
"""The width and height of each wrap at the default size; zero for one that does not exist."""
MIN_LOG_SCALE, MAX_LOG_SCALE, DROP_RANK = range(EXTENTS.stop, EXTENTS.stop + 3)
SLOT_WIDTH = DROP_RANK + 1

# The context of one ad.
TREATMENT = slice(0, len(TREATMENTS))
BOUNDS = slice(TREATMENT.stop, TREATMENT.stop + 4)
"""Left, top, width and height, as fractions of the canvas."""
CANVAS = slice(BOUNDS.stop, BOUNDS.stop + 7)
CONTEXT_WIDTH = CANVAS.stop

# What the generator decides for a slot. The anchor is on the aligned edge, at half the height.
IS_KEPT, WRAP, LOG_SCALE, ALIGNMENT, NEIGHBORS = range(5)
ANCHOR = slice(5, 7)
NEIGHBOR_CLASSES = 4
"""Bit 0: an earlier slot is in the same row. Bit 1: one is directly above or below."""
DECISION_WIDTH = ANCHOR.stop

_TITLE_X_BINS, _TITLE_Y_BINS, _ACTION_BINS = (
    (0.06, 0.195, 0.34, 0.6),
    (0.2, 0.38, 0.55),
    (0.36, 0.68),
)
PLAN_SHAPE = (len(ALIGNMENTS), 5, 4, 3, 3, 2, 2)
PLAN_COUNT = math.prod(PLAN_SHAPE)
MAX_SAMPLES = 64
"""The number of plans that one call can decode for an ad."""


def encode_plan(
    title: np.ndarray, action_center: np.ndarray, is_wide: bool, is_title_small: bool
) -> int:
    """Return the index of a layout's plan: its coarse description, and the generator's latent.

    Args:
        title: The title's decisions [DECISION_WIDTH].
        action_center: [2], of the button or else of the last element.
        is_wide: Whether the heading and the offer span much of the width.
        is_title_small: Whether the title is below its default size.
    """
    x, y = title[ANCHOR]
    factors = (
        int(title[ALIGNMENT]),
        np.searchsorted(_TITLE_X_BINS, x),
        np.searchsorted(_TITLE_Y_BINS, y),
        *np.searchsorted(_ACTION_BINS, action_center),
        int(is_wide),
        int(is_title_small),
    )
    return int(np.ravel_multi_index(factors, PLAN_SHAPE))


def build_plan_features() -> np.ndarray:
    """Return uint8 [PLAN_COUNT, sum(PLAN_SHAPE)]: each plan's factors, one-hot."""
    factors = np.unravel_index(np.arange(PLAN_COUNT), PLAN_SHAPE)
    one_hots = [np.eye(count)[values] for count, values in zip(PLAN_SHAPE, factors, strict=True)]
    return np.hstack(one_hots).astype(np.uint8)


def pad_slots(arrays: Sequence[np.ndarray], slot_count: int) -> np.ndarray:
    """Stack arrays [S, W] of different S, padded with zeros, to float32 [N, slot_count, W]."""
    padded = np.zeros((len(arrays), slot_count, arrays[0].shape[1]), np.float32)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded
