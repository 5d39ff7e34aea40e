"""Text styles, and the normalization that resolves a requested style for one text."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import regex

from cgl.errors import ImageError
from cgl.layout.text.fallback import is_emoji, prefers_color, select_font, split_clusters
from cgl.layout.text.families import EMOJI_FAMILY, iterate_fallback_fonts, load_font_family
from cgl.layout.text.font import Font, load_font

MAX_TEXT_LENGTH = 1000

Direction = Literal["ltr", "rtl"]

_RTL_LANGUAGES = frozenset({"ar", "ckb", "dv", "fa", "he", "iw", "ps", "sd", "ug", "ur", "yi"})
_RTL_LETTER = regex.compile(r"[\p{L}&&[\p{bc=R}\p{bc=AL}]]", regex.V1)
_STRONG_CHARACTER = regex.compile(r"(\p{bc=L})|[\p{bc=R}\p{bc=AL}]")
_BREAKING_SPACES = regex.compile(r"[^\S\u00a0\u2007\u202f]+")
# Control and format characters, except joiners, direction marks and emoji tags; and a
# presentation selector that follows no emoji.
_DISCARDED = regex.compile(
    r"[[\p{Cc}\p{Cf}\p{Cs}\p{Noncharacter_Code_Point}]"
    r"--[\s\u061c\u200b-\u200f\u2060\U000e0020-\U000e007f]]"
    r"|(?<!\p{Emoji})[\ufe0e\ufe0f]",
    regex.V1,
)
_VISIBLE = regex.compile(r"[^\s\p{Default_Ignorable_Code_Point}]")
# Letter spacing would disconnect the letters of scripts from Hebrew to Khmer and Mongolian.
_UNSPACED_SCRIPT = regex.compile(r"[\u0590-\u109f\u1780-\u18af\ufb1d-\ufdff\ufe70-\ufefc]")
# The micro sign would become a capital mu, and Georgian has no capitals in running text.
_UPPERCASE_SPAN = regex.compile(r"[^\u00b5\p{Georgian}]+")
_GREEK_HIATUS = regex.compile(r"(?<=[\u0391\u0395\u039f]\u0301)([\u0399\u03a5])(?!\p{M})")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\u0308?)\u0301")


@dataclass(frozen=True)
class TextStyle:
    """How a text is to be set.

    Attributes:
        fonts: Fonts, or names from `FONT_FAMILIES`, by preference. The default fallbacks follow.
        weight: From 1 to 1000; applied to every variable font, and selects among fallbacks.
        locale: A BCP 47 tag such as "de-DE", or "" if unknown.
        letter_spacing: In em units. Ignored for right-to-left and connected scripts.
        line_height: Baseline distance in em units. It grows where lines would collide.
        uppercase: Whether to convert to capitals, by the rules of `locale`.
    """

    fonts: tuple[Font | str, ...] = ("Inter",)
    weight: int = 400
    locale: str = ""
    letter_spacing: float = 0.0
    line_height: float = 1.15
    uppercase: bool = False


@dataclass(frozen=True)
class LineStyle:
    """All that shaping a line depends on. No default fallback is added to `fonts`.

    Attributes:
        fonts: The primary font, then the fallbacks that the text uses.
        direction: The paragraph's direction, which applies to each of its lines.
        locale: A BCP 47 tag, or "".
        letter_spacing: In em units.
    """

    fonts: tuple[Font, ...]
    direction: Direction = "ltr"
    locale: str = ""
    letter_spacing: float = 0.0


def get_language(locale: str) -> str:
    return locale.replace("_", "-").partition("-")[0].lower()


def is_right_to_left_locale(locale: str) -> bool:
    return get_language(locale) in _RTL_LANGUAGES


def get_direction(text: str, locale: str = "") -> Direction:
    """Return the direction of the first strong character of `text`.

    In a right-to-left `locale`, any right-to-left letter decides: titles often begin with a
    brand name in Latin letters.
    """
    if text.isascii():
        return "ltr"
    if is_right_to_left_locale(locale) and _RTL_LETTER.search(text):
        return "rtl"
    match = _STRONG_CHARACTER.search(text)
    return "rtl" if match and not match[1] else "ltr"


def normalize_text(text: str) -> str:
    """Return `text` in NFC, without control characters, repeated spaces or blank lines."""
    text = unicodedata.normalize("NFC", _DISCARDED.sub("", text))
    lines = (_BREAKING_SPACES.sub(" ", line).strip() for line in text.splitlines())
    return "\n".join(line for line in lines if _VISIBLE.search(line))


def convert_to_uppercase(text: str, locale: str) -> str:
    if get_language(locale) in ("tr", "az"):
        text = text.replace("i", "\u0130")
    text = unicodedata.normalize("NFD", _UPPERCASE_SPAN.sub(lambda span: span[0].upper(), text))
    # Greek capitals have no accent; a diaeresis then marks vowels that are not a diphthong.
    text = _GREEK_ACCENT.sub("", _GREEK_HIATUS.sub("\\1\u0308", text))
    return unicodedata.normalize("NFC", text)


def resolve_text(text: str, style: TextStyle) -> tuple[str, LineStyle]:
    """Return `text` as it will be drawn, and the style of its lines.

    Raises:
        ImageError: "missing_glyph" if no font has a character that is not an emoji.
    """
    text = normalize_text(text)
    if style.uppercase:
        text = convert_to_uppercase(text, style.locale)
    primary = next(_iterate_fonts(style))
    fonts: tuple[Font, ...] = (primary,)
    # Hyphenation may add the hyphen.
    if prefers_color(text) or not primary.characters.issuperset(text.replace("\n", "") + "-"):
        clusters = split_clusters(text)
        selected = {
            cluster: _select_font_or_raise(cluster, style)
            for cluster in dict.fromkeys([*clusters, "-"])
            if cluster != "\n"
        }
        text = normalize_text("".join(c for c in clusters if c == "\n" or selected[c]))
        fonts = _sort_fonts({primary, *filter(None, selected.values())}, style)
    letter_spacing = 0.0 if _UNSPACED_SCRIPT.search(text) else style.letter_spacing
    direction = get_direction(text, style.locale)
    return text, LineStyle(fonts, direction, style.locale.replace("_", "-"), letter_spacing)


def _iterate_fonts(style: TextStyle) -> Iterator[Font]:
    for font in style.fonts:
        if isinstance(font, str):
            yield load_font_family(font, style.weight)
        else:
            yield load_font(font.content, style.weight)
    yield from iterate_fallback_fonts(style.weight)
    yield load_font_family(EMOJI_FAMILY)


def _select_font_or_raise(cluster: str, style: TextStyle) -> Font | None:
    font = select_font(cluster, _iterate_fonts(style))
    if font or is_emoji(cluster):
        return font
    character = next((c for c in cluster if not select_font(c, _iterate_fonts(style))), cluster[-1])
    is_cjk = unicodedata.east_asian_width(character) in ("W", "F", "H")
    raise ImageError(
        "missing_glyph",
        f"no font has {character!r} (U+{ord(character):04X}); name one that has it in the brief"
        + (", or install cgl[cjk]" if is_cjk else ""),
    )


def _sort_fonts(fonts: set[Font], style: TextStyle) -> tuple[Font, ...]:
    """Return `fonts` in fallback order, so that shaping repeats the same selection."""
    ordered: list[Font] = []
    chain = _iterate_fonts(style)
    while len(ordered) < len(fonts):
        font = next(chain)
        if font in fonts and font not in ordered:
            ordered.append(font)
    return tuple(ordered)
