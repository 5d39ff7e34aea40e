"""The proportions of the layout grammar.

Ratios to the title come from 148 designers' banners (model-labelled roles). A sale ad has twice as
many elements as they do, so its gaps are near their 10th percentile.

    ratio to the title's font size    designers (10th, 50th, 90th percentile)    here
    kicker                            0.20  0.44  0.62                           0.34
    body                              0.22  0.34  0.75                           0.36
    price                             0.45  0.59  1.40                           0.78
    old price                         0.40  0.58  0.70                           0.42
    button text                       0.19  0.29  0.51                           0.36
    gap from kicker to title          0.35  0.64  0.95                           0.38
    gap from title to body            0.31  0.71  1.14                           0.43
    gap above the button              0.63  0.94  1.55                           0.56
"""

import math
from typing import NamedTuple

from cgl.core.content import MIN_FONT_SIZE, ContentElement, Role
from cgl.core.size import Size, compute_margin

TITLE_SIZE = 0.09
"""Designers' median, as a fraction of the unit."""
MAX_TITLE_SIZE = 0.112
MIN_TITLE_SIZE = 0.045
"""As a fraction of the canvas's shorter side."""
KICKER_GAP, BODY_GAP, OFFER_GAP, BUTTON_GAP = 0.38, 0.43, 0.7, 0.56

# (ratio to the title, preferred minimum in pixels, largest ratio to the title as set). An image's
# size is the square root of its area, and a sticker's is its diameter.
_ROLE_SIZES = {
    Role.TITLE: (0.5, 14, 0.8),
    Role.KICKER: (0.34, 10, 0.56),
    Role.BODY: (0.36, 12, 0.62),
    Role.RATING: (0.33, 11, 0.56),
    Role.PRICE: (0.78, 23, 0.95),
    Role.OLD_PRICE: (0.42, 13, 0.62),
    Role.CTA: (0.36, 13, 0.66),
    Role.BADGE: (0.38, 13, 0.66),
    Role.LEGAL: (0.22, 10, 0.45),
    Role.LOGO: (1.15, 34, math.inf),
    Role.ORNAMENT: (0.6, 14, math.inf),
}
_STICKER_SIZE, _MIN_STICKER_DIAMETER = 1.95, 50
_STRIP_ASPECT = 5
# A canvas of at most this many pixels in height has no space for a column of copy.
_MAX_LOW_HEIGHT, _LOW_STRIP_ASPECT = 120, 3
_DISPLAY_UNIT = 500


class Proportions(NamedTuple):
    """The lengths that scale with one canvas, in pixels.

    Attributes:
        unit: The side of a square that is as roomy as the canvas.
        margin: The clear border.
    """

    unit: float
    margin: int
    is_strip: bool

    @classmethod
    def from_size(cls, size: Size) -> "Proportions":
        is_low = size.height <= _MAX_LOW_HEIGHT
        is_strip = size.aspect >= (_LOW_STRIP_ASPECT if is_low else _STRIP_ASPECT)
        max_unit = max(1.08 * min(size), min(290, 2 * min(size)))
        unit = min(math.sqrt(math.prod(size)), max_unit)
        if is_strip:
            unit = 4.2 * min(size.height, size.width / _STRIP_ASPECT)
        elif size.aspect > 1.5:
            unit = min(math.sqrt(math.prod(size)), 1.7 * size.height)
        margin = min(1.15 * compute_margin(size), 0.085 * size.width, 0.14 * size.height)
        return cls(unit, max(1, round(margin)), is_strip)

    @property
    def is_display_size(self) -> bool:
        return self.unit < _DISPLAY_UNIT

    def get_size(self, element: ContentElement, scale: float, title_size: float) -> float:
        """Return the size of an element other than the main title, beside one of `title_size`."""
        ratio, min_size, max_ratio = _ROLE_SIZES[element.role]
        size = max(ratio * TITLE_SIZE * self.unit, min_size) * element.style.scale
        # Small print is at its lower limit already.
        size *= 1.0 if element.role is Role.LEGAL else scale
        return max(min(size, max_ratio * title_size), MIN_FONT_SIZE)

    def get_sticker_diameter(self, element: ContentElement) -> int:
        diameter = max(_STICKER_SIZE * TITLE_SIZE * self.unit, _MIN_STICKER_DIAMETER)
        return round(diameter * element.style.scale)
