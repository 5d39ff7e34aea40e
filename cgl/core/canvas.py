"""The surface that a layout is made for."""

from dataclasses import dataclass

import numpy as np

from cgl.core.box import Box
from cgl.core.size import Size

type Pixels = np.ndarray
"""uint8, [H, W, 3] for RGB or [H, W] for a mask."""


@dataclass(frozen=True)
class Canvas:
    """A photo positioned on an ad of `size`.

    Attributes:
        photo: The photo's box, which extends beyond the canvas where the photo is cropped.
        pixels: uint8 [H, W, 3], at `size.working_size`.
        saliency: float32 [H, W] in 0..1, at `size.working_size`.
        photo_viewport: The photo's clip rectangle, if it was framed. The rest is a flat panel.
        text_region: The region that framing reserved for elements.
    """

    size: Size
    photo: Box
    pixels: Pixels
    saliency: np.ndarray
    photo_viewport: Box | None = None
    text_region: Box | None = None
