"""Chooses a font for each grapheme cluster."""

from collections.abc import Iterable

import regex

from cgl.layout.text.font import Font

_CLUSTER = regex.compile(r"\X")
_EMOJI_PRESENTATION = regex.compile(r"[\p{Emoji_Presentation}\ufe0f\u20e3](?!\ufe0e)")
_EMOJI = regex.compile(r"[\p{Extended_Pictographic}\p{Emoji_Presentation}\u20e3]")
# HarfBuzz hides these if the font lacks them: joiners, direction marks and variation selectors.
_INVISIBLE = regex.compile(r"[\u061c\u200b-\u200f\u2060\p{Variation_Selector}]")
# HarfBuzz derives every other space from U+0020.
_SPACE = regex.compile(r"\p{Zs}")


def split_clusters(text: str) -> list[str]:
    return _CLUSTER.findall(text)


def is_emoji(cluster: str) -> bool:
    return bool(_EMOJI.search(cluster))


def prefers_color(text: str) -> bool:
    """Return whether `text` has a character that is displayed as a color emoji by default."""
    return not text.isascii() and bool(_EMOJI_PRESENTATION.search(text))


def select_font(cluster: str, fonts: Iterable[Font]) -> Font | None:
    """Return the first of `fonts` that has all of `cluster`; for an emoji, the first in color."""
    required = set(_SPACE.sub(" ", _INVISIBLE.sub("", cluster)))
    candidates = (font for font in fonts if required <= font.characters)
    if prefers_color(cluster):
        return min(candidates, key=lambda font: not font.has_color, default=None)
    return next(candidates, None)
