"""Fits a text to a box: whole words if possible, then hyphenated, then shortened."""

import bisect
import math
from typing import NamedTuple

import regex

from cgl.layout.text.breaking import find_word_breaks
from cgl.layout.text.style import MAX_TEXT_LENGTH, TextStyle, normalize_text
from cgl.layout.text.wrapping import MAX_LINES, WrappedText, wrap_text

_MIN_SHORTENED_LENGTH = 3
# Enough text beyond the limit to recognize a price that straddles it.
_LOOKAHEAD_LENGTH = 100
_TRAILING_PUNCTUATION = regex.compile(
    r"(?r)[\s\p{Pd}\p{Ps},.;:|/&+\u00b7\u2022\u2026\u060c\u3001\u3002\uff0c]+\Z"
)


class FittedText(NamedTuple):
    wrap: WrappedText
    font_size: float
    is_shortened: bool
    text: str


def list_shortened_texts(text: str, locale: str = "") -> list[str]:
    """Return each prefix of `text` that ends at a word, with an ellipsis, from longest to shortest.

    No prefix ends inside a price, number or hyphenated compound, or exceeds `MAX_TEXT_LENGTH`.
    """
    text = normalize_text(text)[: MAX_TEXT_LENGTH + _LOOKAHEAD_LENGTH]
    single_line = text.replace("\n", " ")
    prefixes = (
        _TRAILING_PUNCTUATION.sub("", text[:offset])
        for offset in reversed(find_word_breaks(single_line, locale))
        if offset < MAX_TEXT_LENGTH and text[offset - 1] not in "-/\u2010\u2013"
    )
    return [f"{p}\u2026" for p in dict.fromkeys(prefixes) if len(p) >= _MIN_SHORTENED_LENGTH]


def fit_text(
    text: str,
    style: TextStyle,
    width: float,
    height: float,
    *,
    min_font_size: float,
    max_font_size: float = math.inf,
    max_lines: int = MAX_LINES,
    shorten: bool = False,
) -> FittedText | None:
    """Return the wrap with the largest font size in a box, and among equals the fewest lines.

    A word is hyphenated only if it is wider than the box at `min_font_size`.

    Args:
        text: As for `wrap_text`.
        style: The requested style.
        width: The box's width in pixels.
        height: The box's height in pixels.
        min_font_size: In pixels; above 0.
        max_font_size: In pixels.
        max_lines: The largest line count.
        shorten: Whether to drop words from the end of a text that does not fit.

    Returns:
        None if the text does not fit at `min_font_size`, or has nothing to draw.

    Raises:
        ImageError: As `wrap_text`; with `shorten`, never "copy_too_long".
    """

    def fit_candidate(candidate: str) -> FittedText | None:
        wraps = wrap_text(candidate, style, max_lines)
        max_width = width / min_font_size
        if wraps and wraps[-1].width > max_width:
            wraps = wrap_text(candidate, style, max_lines, max_width)
        fits = (
            FittedText(wrap, font_size, candidate != text, candidate)
            for wrap in wraps
            if (font_size := min(wrap.get_max_font_size(width, height), max_font_size))
            >= min_font_size
        )
        return max(fits, key=lambda fit: fit.font_size, default=None)

    if not shorten:
        return fit_candidate(text)
    if len(text) <= MAX_TEXT_LENGTH and (fit := fit_candidate(text)):
        return fit
    candidates = list_shortened_texts(text, style.locale)
    index = bisect.bisect_left(candidates, True, key=lambda c: fit_candidate(c) is not None)
    return fit_candidate(candidates[index]) if index < len(candidates) else None
