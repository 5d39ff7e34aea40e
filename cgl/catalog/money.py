"""Parses a price cell."""

# ruff: noqa: RUF001

import re
from decimal import Decimal
from functools import cache, lru_cache

from babel.core import get_global

from cgl.catalog.plain_text import NULL_VALUES, convert_to_plain_text
from cgl.core.product import Money

_MAX_PRICE_LENGTH = 64
_MAX_INTEGER_DIGITS = 15
_BLANK_PRICES = NULL_VALUES | {"", "-"}
_SIGNS = "$¢-¥֏؋৳฿៛₠-⃀﷼＄￠￡￥￦"
_ABBREVIATIONS = (
    "euros?|dollars?|d?kr|[ns]kr|zł|kč|ft|lei|tl|kn|km|din|ден|дин|руб|р|грн|лв|s?fr|rs|rp|rm|r|"
    's/|bs|gs|ksh|dh|f ?cfa|đ|円|元|원|บาท|ש["״]ח|ر\\.[سقع]|د\\.[إكبما]|ج\\.م|ريال|درهم|تومان'
)
CURRENCY_SYMBOL_PATTERN = rf"[A-Z]{{0,3}}[{_SIGNS}][A-Z]?(?![A-Z])|(?i:{_ABBREVIATIONS})\.?"
CURRENCY_CODE_PATTERN = "[A-Z]{3}|(?i:eur|usd|gbp|chf)"
_CURRENCY = rf"(?:({CURRENCY_CODE_PATTERN})\s*)?(?:({CURRENCY_SYMBOL_PATTERN})\s*)?"
_PREFIX = re.compile(
    rf"(?:(?i:from|ab|dès|[aà] partir de|desde|da|vanaf|od|fra|från)\s+)?{_CURRENCY}"
)
_SUFFIX = re.compile(
    rf"(?:[.,:][-\u2013]{{1,2}})?\s*(?:({CURRENCY_SYMBOL_PATTERN})\s*)?"
    rf"(?:({CURRENCY_CODE_PATTERN})\s*)?(?:\*|each|TTC|HT|(?:/\s*|per )[^\W\d]\w*\.?)?"
)
_PARTS = re.compile(r"(\D*?)((?:(?<![^\W\d])[.,])?\d(?:[\d\s.,'\u2019]*\d)?)(\D*)")
_NUMBER = re.compile(
    r"(?P<integer>\d*|(?!0)\d{1,3}(?P<group>[\s.,'\u2019])(?:\d{2,3}(?P=group))*\d{3})"
    r"(?:(?P<separator>[.,])(?P<fraction>\d+))?"
)
# Full-width and Arabic separators become ASCII; direction marks are deleted.
_NORMALIZATION = str.maketrans("\uff0e\uff0c\u066b\u066c", ".,.,", "\u200e\u200f\u061c")


@cache
def list_currency_codes() -> frozenset[str]:
    """Return the ISO 4217 codes."""
    return frozenset(get_global("all_currencies"))


@lru_cache(maxsize=1 << 16)
def parse_money(cell: str) -> Money | None:
    """Parse one number with an optional currency, such as "1 299,00 €" or "from $19".

    Returns:
        None if `cell` is blank. The amount may be zero.

    Raises:
        ValueError: `cell` is negative or not a price.
    """
    if cell in _BLANK_PRICES:
        return None
    text = convert_to_plain_text(cell).translate(_NORMALIZATION)
    parts = _PARTS.fullmatch(text) if len(text) <= _MAX_PRICE_LENGTH else None
    if parts and any(sign in parts[1] for sign in "-\u2212"):
        raise ValueError(f"{text!r} is negative")
    if not (
        parts
        and (prefix := _PREFIX.fullmatch(parts[1]))
        and (number := _NUMBER.fullmatch(parts[2]))
        and (suffix := _SUFFIX.fullmatch(parts[3]))
        and not (number["group"] and number["group"] == number["separator"])
        and len(digits := re.sub(r"\D", "", number["integer"])) <= _MAX_INTEGER_DIGITS
        and (not (code := (prefix[1] or suffix[2] or "").upper()) or code in list_currency_codes())
    ):
        raise ValueError(f"{cell[:_MAX_PRICE_LENGTH]!r} is not a price")
    fraction = number["fraction"] or ""
    amount = Decimal(f"{digits or 0}.{fraction or 0}")
    return Money(
        amount,
        prefix=parts[1],
        integer_digits=number["integer"] or "0",
        decimal_separator=number["separator"] or "",
        suffix=parts[3],
        currency_code=code,
        currency_symbol=prefix[2] or suffix[1] or "",
        is_ambiguous=len(fraction) == 3 and 1 <= amount < 1000,
    )
