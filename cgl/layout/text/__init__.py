"""The text engine: fonts, fallback, line breaking and shaping. Lengths are in em units.

`fit_text` and `wrap_text` turn a text and a `TextStyle` into `WrappedText`. Its lines and its
`LineStyle` are all that the renderers need, so a run stores those and the fonts' content.
"""

from cgl.layout.text.families import FONT_FAMILIES, load_font_family
from cgl.layout.text.fitting import FittedText, fit_text, list_shortened_texts
from cgl.layout.text.font import Font, load_font
from cgl.layout.text.shaping import ShapedLine, shape_line
from cgl.layout.text.style import (
    MAX_TEXT_LENGTH,
    Direction,
    LineStyle,
    TextStyle,
    get_direction,
    is_right_to_left_locale,
)
from cgl.layout.text.wrapping import WrappedText, wrap_text

__all__ = [
    "FONT_FAMILIES",
    "MAX_TEXT_LENGTH",
    "Direction",
    "FittedText",
    "Font",
    "LineStyle",
    "ShapedLine",
    "TextStyle",
    "WrappedText",
    "fit_text",
    "get_direction",
    "is_right_to_left_locale",
    "list_shortened_texts",
    "load_font",
    "load_font_family",
    "shape_line",
    "wrap_text",
]
