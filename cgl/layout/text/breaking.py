"""Finds the offsets at which a line may end."""

import itertools
from collections.abc import Iterable
from functools import cache
from typing import Any

import regex
from icu4py.breakers import LineBreaker, WordBreaker

from cgl.layout.text.style import get_language

_CURRENCY_CODES = (
    "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK DZD EGP EUR GBP GEL HKD HUF IDR ILS "
    "INR ISK JOD JPY KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD OMR PEN PHP PKR PLN QAR RON RSD "
    "RUB SAR SEK SGD THB TND TRY TWD UAH USD UYU VND ZAR"
).replace(" ", "|")
_CURRENCY = rf"[A-Z]{{0,3}}\p{{Sc}}[A-Z]{{0,2}}|\b(?:{_CURRENCY_CODES}|(?i:kr|rs|rp|rm|fr))\b\.?"
_CURRENCY_WORDS = 'euros?|zł|kč|ft|lei|tl|kn|din|руб|р|грн|лв|ש["״]ח|ر\\.س|د\\.إ|ج\\.م|ريال|درهم'  # noqa: RUF001
_UNITS = "[mck]?m|[mcd]?l|[mk]?g|oz|lbs?|[mgt]b|mah|k?w|v|[kmg]?hz|pcs|°[cf]"
_GAP = r"[ \u200e\u200f]*"
_QUANTITY = regex.compile(
    rf"(?:(?:{_CURRENCY}){_GAP})?\d+(?: \d{{3}}(?!\d))*(?:[.,'\u2019/]\d+)*(?:,[-\u2013])?"
    rf"(?:{_GAP}(?:{_CURRENCY}|[%円元원]|บาท|(?i:{_CURRENCY_WORDS}|{_UNITS})\b))?"
)
# Offsets before a separator, and after the hyphen or slash of a compound such as "Full-Zip".
_POOR_BREAK = regex.compile(
    r"(?<= )(?=[-\u2013\u2014|/&+\u00b7\u2022] )"
    r"|(?<=\S[-/|\u2013])(?=\S)(?!(?<=\p{L}{5}.)\p{L}{5})"
)
_PHRASE_LOCALES = (
    (regex.compile(r"[\p{Hiragana}\p{Katakana}]"), "ja"),
    (regex.compile(r"\p{Hangul}"), "ko"),
)
_HAN = regex.compile(r"\p{Han}")
_WORD = regex.compile(r"[\p{L}\p{M}]{6,}")
_DEFAULT_DICTIONARIES = (
    (regex.compile(r"\p{Latin}"), ("en", "de")),
    (regex.compile(r"\p{Cyrillic}"), ("ru",)),
    (regex.compile(r"\p{Greek}"), ("el",)),
)
_MIN_FRAGMENT_LENGTH = 3


def find_word_breaks(text: str, locale: str) -> list[int]:
    """Return the ascending offsets between words (phrases in Japanese) of a single-line `text`."""
    language = next(
        (language for pattern, language in _PHRASE_LOCALES if pattern.search(text)),
        get_language(locale),
    )
    offsets = _find_line_breaks(text, f"{language or 'und'}@lb=strict;lw=phrase")
    if _HAN.search(text):
        offsets &= _get_offsets(WordBreaker(text, language))
    return sorted(offsets - {match.start() for match in _POOR_BREAK.finditer(text)})


def find_compound_breaks(text: str, locale: str) -> dict[int, str]:
    """Like `find_emergency_breaks`, but only between the words of a phrase or compound."""
    word_offsets = _get_offsets(WordBreaker(text, get_language(locale)))
    return dict.fromkeys(_find_line_breaks(text, "und@lb=strict") & word_offsets, "")


def find_emergency_breaks(text: str, locale: str) -> dict[int, str]:
    """Map each offset at which a word of `text` may be split to the suffix that ends the line.

    The suffix is "-" at a syllable, and "" between CJK characters and after a word's own hyphen.
    """
    breaks = dict.fromkeys(_find_line_breaks(text, "und@lb=strict"), "")
    for word in _WORD.finditer(text):
        breaks |= {word.start() + offset: "-" for offset in _find_syllables(word[0], locale)}
    return breaks


def _get_offsets(segments: Iterable[str]) -> set[int]:
    # A breaker's own offsets count UTF-16 code units, not characters.
    return set(itertools.accumulate(map(len, list(segments)[:-1])))


def _find_line_breaks(text: str, icu_locale: str) -> set[int]:
    offsets = _get_offsets(LineBreaker(text, icu_locale))
    # Overlapped, because "$" in "2 $ 30" may belong to either number.
    for match in _QUANTITY.finditer(text, overlapped=True):
        offsets.difference_update(range(match.start() + 1, match.end()))
    return offsets


def _find_syllables(word: str, locale: str) -> set[int]:
    """Without a locale, only the offsets on which the script's default dictionaries agree."""
    languages = (
        (locale,)
        if locale
        else next((names for pattern, names in _DEFAULT_DICTIONARIES if pattern.match(word)), ())
    )
    offset_sets = [
        # An offset with `data` would change the word's spelling.
        {int(offset) for offset in dictionary.positions(word) if not offset.data}
        for dictionary in map(_load_dictionary, languages)
        if dictionary
    ]
    return set.intersection(*offset_sets) if offset_sets else set()


@cache
def _load_dictionary(locale: str) -> Any:
    import pyphen

    language = pyphen.language_fallback(locale)
    if language is None:
        return None
    return pyphen.Pyphen(lang=language, left=_MIN_FRAGMENT_LENGTH, right=_MIN_FRAGMENT_LENGTH)
