"""Interprets and prints money by the brief's locale and currency."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from unicodedata import normalize

from babel import Locale, UnknownLocaleError
from babel.numbers import (
    format_currency,
    get_currency_precision,
    get_currency_symbol,
    get_group_symbol,
)

from cgl.catalog.money import list_currency_codes
from cgl.core.product import Money

_SYMBOLS_WITHOUT_DECIMALS = frozenset("¥￥円₩￦원₫đ")
# Their users write 1.234 for a fraction, not for a thousand.
_DECIMAL_POINT_SYMBOLS = frozenset({"$", "US$", "£"})
_CODES_THAT_ARE_WORDS = ("ALL", "CUP", "GEL", "PEN", "TOP", "TRY")
_WHOLE_AMOUNT_MARK = re.compile(r"^[.,:][-\u2013]+")
# ISO 4217's code for tests, which no locale translates: a placeholder for another symbol.
_PLACEHOLDER_CODE = "XTS"
_get_currency_precision = cache(get_currency_precision)


@dataclass(frozen=True)
class PriceFormat:
    """How one offer's prices are read and printed.

    Attributes:
        locale: The brief's locale. Without it, a price keeps the feed's notation.
        currency_code: The currency of a price that names none; may be empty.
    """

    locale: Locale | None
    currency_code: str

    def resolve_ambiguity(self, money: Money) -> Money:
        """Decide whether the separator of a number such as 1.234 is a group separator.

        Raises:
            ValueError: Neither the currency nor the locale determines it.
        """
        if not money.is_ambiguous:
            return money
        separator, precision = money.decimal_separator, self._get_precision(money)
        if precision == 3 and separator == ".":
            return money._replace(is_ambiguous=False)
        digits = f"{money.amount:.3f}".replace(".", separator)
        if precision == 3 or not self._is_group_separator(money, precision):
            raise ValueError(
                f"the price {money.prefix + digits + money.suffix!r} is ambiguous: write it as "
                f"{money.amount * 1000:.0f} or with two decimals"
                + ("" if self.locale else ", or set the brief's locale and currency")
            )
        return money._replace(
            amount=money.amount * 1000,
            integer_digits=digits,
            decimal_separator="",
            is_ambiguous=False,
        )

    def round_amount(self, money: Money) -> Decimal:
        """Return the amount as it is printed. Raises ValueError if that is zero."""
        amount = money.amount.quantize(Decimal(10) ** -self._get_precision(money), ROUND_HALF_UP)
        if not amount:
            raise ValueError(f"the price {money.amount:f} rounds to zero")
        return amount

    def format_money(self, money: Money, literal_currency: str, adds_currency: bool) -> str:
        """Return the text of an unambiguous price.

        Args:
            money: The price.
            literal_currency: A symbol or code that the brief writes next to the field; it is not
                printed a second time.
            adds_currency: Whether a bare number gets `currency_code` even without a locale.

        Raises:
            ValueError: `literal_currency` is not the price's currency.
        """
        code, symbol = money.currency_code, money.currency_symbol
        _check_literal_currency(literal_currency, code or symbol or self.currency_code)
        if is_bare := not (code or symbol):
            is_added = not literal_currency and (self.locale or adds_currency)
            code = self.currency_code if is_added else ""
        is_repeated = literal_currency and (
            literal_currency in (code, symbol)
            or (code and get_currency_symbol(code, "en").endswith(literal_currency))
        )
        if not self.locale:
            prefix, suffix = money.prefix, money.suffix
            if is_repeated:
                repeated = symbol if literal_currency == symbol else code
                prefix = prefix.replace(repeated, "").lstrip()
                suffix = suffix.replace(repeated, "").rstrip()
            added_code = f" {code}" if is_bare and code else ""
            return prefix + self._format_in_feed_notation(money) + added_code + suffix
        if is_repeated:
            code = symbol = ""
        prefix, suffix = (_remove_currency(text, money) for text in (money.prefix, money.suffix))
        number = self._format_in_locale(money, code, symbol, self.locale)
        return " ".join(filter(None, (prefix, number, suffix))).replace(" /", "/")

    def _is_group_separator(self, money: Money, precision: int) -> bool:
        separator, symbol = money.decimal_separator, money.currency_symbol
        # Programs print decimals after a point in any locale, but they print no symbol.
        if separator == "." and not symbol and precision:
            return False
        if self.locale:
            return separator == get_group_symbol(self.locale) or not precision
        if separator == ".":
            return symbol not in _DECIMAL_POINT_SYMBOLS or not precision
        return bool(symbol or money.currency_code) or not precision

    def _get_precision(self, money: Money) -> int:
        """Return the number of decimals; a fraction is never rounded to a whole amount."""
        if money.currency_symbol in _SYMBOLS_WITHOUT_DECIMALS:
            precision = 0
        else:
            precision = _get_currency_precision(money.currency_code or self.currency_code)
        return precision or (2 if money.amount % 1 and not money.is_ambiguous else 0)

    def _format_in_feed_notation(self, money: Money) -> str:
        if not money.decimal_separator:
            return money.integer_digits
        amount, digits = self.round_amount(money), money.integer_digits
        if int(amount) != int(money.amount):
            digits = str(int(amount))
        fraction = f"{amount:f}".partition(".")[2]
        return digits + (fraction and money.decimal_separator + fraction)

    def _format_in_locale(self, money: Money, code: str, symbol: str, locale: Locale) -> str:
        decimals = f"{0:.{self._get_precision(money)}f}"
        pattern = locale.currency_formats["standard"].pattern.replace("0.00", decimals)
        text = format_currency(
            self.round_amount(money), _PLACEHOLDER_CODE, pattern, locale, currency_digits=False
        )
        symbol = get_currency_symbol(code, locale) if code else symbol
        # CLDR separates a symbol that ends in a letter from the digits.
        if symbol[-1:].isalpha():
            text = re.sub(rf"{_PLACEHOLDER_CODE}(?=\d)", f"{_PLACEHOLDER_CODE}\u00a0", text)
        return text.replace(_PLACEHOLDER_CODE, symbol).strip()


def _check_literal_currency(literal_currency: str, currency: str) -> None:
    if not (literal_currency and currency) or literal_currency in (
        currency,
        *_CODES_THAT_ARE_WORDS,
    ):
        return
    are_codes = {literal_currency, currency} <= list_currency_codes()
    if are_codes or _get_major_sign(literal_currency) != _get_major_sign(currency):
        raise ValueError(
            f"the brief writes {literal_currency!r} next to a price in {currency}; "
            "remove it from the brief's text"
        )


@cache
def _get_major_sign(currency: str) -> str:
    """Return $, € or £ if a code or symbol can be written so, else an empty string."""
    if currency in list_currency_codes():
        code, currency = currency, get_currency_symbol(currency, "en")
        # A code starts with its country, which may use $ although English has no symbol for it.
        with suppress(UnknownLocaleError, ValueError):
            currency += get_currency_symbol(code, Locale.parse(f"und_{code[:2]}"))
    currency = currency.lower().replace("euro", "€").replace("dollar", "$")
    return next((sign for sign in "$€£" if sign in normalize("NFKC", currency)), "")


def _remove_currency(affix: str, money: Money) -> str:
    """Return the words of a prefix or suffix, such as "from" or "/month"."""
    affix = _WHOLE_AMOUNT_MARK.sub("", affix)
    for currency in filter(None, (money.currency_code, money.currency_symbol)):
        affix = re.sub(rf"(?<![^\W\d]){re.escape(currency)}(?![^\W\d])", "", affix, flags=re.I)
    return affix.strip()
