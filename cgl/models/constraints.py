"""The generator's conditioning: one feature vector per slot, which says what is fixed in it.

An all-zero vector leaves the slot unconstrained. Boxes are center x, center y, width and height.
"""

import numpy as np

from cgl.core.layout import CLASSES

KIND = slice(0, CLASSES)
BOX = slice(KIND.stop, KIND.stop + 4)
BOX_KNOWN = slice(BOX.stop, BOX.stop + 4)
ON_UNDERLAY = BOX_KNOWN.stop
FEATURES = ON_UNDERLAY + 1


def encode_constraints(
    kinds: np.ndarray,
    boxes: np.ndarray,
    *,
    kind_known: np.ndarray,
    size_known: np.ndarray,
    center_known: np.ndarray,
    on_underlay: np.ndarray,
) -> np.ndarray:
    """Return the float32 constraints [..., S, FEATURES].

    Args:
        kinds: [..., S] class indices. A slot whose known kind is EMPTY must stay empty.
        boxes: [..., S, 4] as fractions of the canvas.
        kind_known: [..., S] mask of the slots whose kind is fixed.
        size_known: [..., S] mask of the slots whose width and height are fixed.
        center_known: [..., S] mask of the slots whose center is fixed.
        on_underlay: [..., S] mask of the elements that need an underlay.
    """
    constraints = np.zeros((*kinds.shape, FEATURES), np.float32)
    box_known = np.stack([center_known, center_known, size_known, size_known], axis=-1)
    constraints[..., KIND] = np.eye(CLASSES)[kinds] * kind_known[..., None]
    constraints[..., BOX] = boxes * box_known
    constraints[..., BOX_KNOWN] = box_known
    constraints[..., ON_UNDERLAY] = on_underlay
    return constraints
