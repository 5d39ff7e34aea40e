"""The patterns in a text that indicate its role."""

import regex

_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|(?<!\p{L})"
    r"(?:USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|kr|zł|Kč|Ft|Rs)"
    r"(?!\p{L})\.?|[元円원])"
)
# OCR reads a struck-through decimal point as a colon.
_AMOUNT = r"\d+(?:[.,'\s]\d{3}(?!\d))*(?:[.,:](?:\d\d?|-))?"
PRICE = regex.compile(rf"{_CURRENCY} ?{_AMOUNT}|{_AMOUNT} ?{_CURRENCY}")
STARS = regex.compile(r"[★☆⭐]{3,}")
RATING = regex.compile(rf"{STARS.pattern}.*|[★☆⭐ ]*(?:[0-5][.,]\d *(?:/ ?5)? *)?\(\d[\d.,]*\)")
DISCOUNT = regex.compile(r"(?:save |sale )?\p{Pd}? ?\d\d? ?%(?: ?off)?!?", regex.IGNORECASE)
CALL_TO_ACTION = regex.compile(
    r"(?:(?:shop|buy|order)(?:now)?|purchase|add to|explore|discover|view|see|read|learn|"
    r"find out|browse|get (?:it|yours|started)|sign up|subscribe|join|download|try|contact us|"
    r"(?:play|watch) (?:the )?(?:video|film)|"
    r"jetzt|zum shop|mehr erfahren|kaufen|entdecken|achete[rz]|découvr\w+|commande[rz]|voir|"
    r"en savoir|j'en profite|compr[ae]r?|descubr\w+|ver|acquista|scopri|bekijk|koop|bestel)\b"
    r"|.*\bnow\W*$|立即|马上|点击|今すぐ",
    regex.IGNORECASE,
)
SMALL_PRINT = regex.compile(
    r"^[*†©]|\b(?:terms|t&cs?|conditions|exclusions|stocks last|supplies last|rights reserved|"
    r"offer (?:ends|valid)|valid (?:until|through)|agb|gültig|vorrat|condiciones)\b",
    regex.IGNORECASE,
)
PROMOTION = regex.compile(
    r"\d|\b(?:sale|new|off|offers?|deals?|free|collection|limited|only|best|neu|angebot|soldes|"
    r"nouveau|oferta|rebajas|nuevo)\b",
    regex.IGNORECASE,
)
_ARROWS = "→←➔➜›»>"  # noqa: RUF001
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[^\s\p{Han}]+")


def strip_arrows(text: str) -> str:
    """Remove the icon that OCR reads at the end of a button's text."""
    return text.strip().rstrip(_ARROWS).rstrip()


def count_words(text: str) -> int:
    """Two characters count as a word in scripts that have no spaces."""
    return len(_WORD.findall(text))


def is_price(text: str) -> bool:
    """Return whether `text` is an amount with a currency, and at most two other words."""
    remainder, count = PRICE.subn(" ", text)
    return count == 1 and count_words(remainder) <= 2 and not PROMOTION.search(remainder)


def parse_amount(price: str) -> float:
    """Return the number in `price`. A separator before one or two final digits is decimal."""
    whole, *fraction = regex.split(r"[.,:](?=\d\d?(?!\d)\D*$)", price)
    return float(".".join(regex.sub(r"\D", "", part) for part in (whole, *fraction)))


def find_element_boundary(text: str) -> int | None:
    """Return the index at which a second price or a rating starts, if OCR joined two elements."""
    if (stars := STARS.search(text)) and any(map(str.isalpha, text[: stars.start()])):
        return stars.start()
    price = PRICE.search(text)
    if price and is_price(text[: price.end()]) and is_price(text[price.end() :]):
        return price.end()
    return None
