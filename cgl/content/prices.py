"""Computes what the shopper pays at one instant, and the price fields that show it."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cgl.catalog.money import parse_money
from cgl.content.brief import BriefSpec
from cgl.content.localization import parse_locale
from cgl.content.price_format import PriceFormat
from cgl.core.ad_names import NO_PRICE
from cgl.core.product import Money, Offer
from cgl.storage.digest import compute_digest

COMPUTED_FIELDS = frozenset({"price", "sale_price", "old_price", "discount"})
_QUOTE_CACHE_SIZE = 1 << 14


class ResolvedPrices(NamedTuple):
    """The price fields that a brief uses, at one instant.

    Attributes:
        texts: The text of each field.
        digest: Identifies the amount and currency that are paid. NO_PRICE if it is not shown.
        expiry_time: The Unix time at which a sale next starts or ends, or infinity.
        has_inactive_sale: Whether there is no reduction because a sale price does not apply now.
    """

    texts: dict[str, str]
    digest: int = NO_PRICE
    expiry_time: float = math.inf
    has_inactive_sale: bool = False


class _Quote(NamedTuple):
    """An offer at one instant. `amount` is that of `price`, and infinite if there is none."""

    amount: Decimal
    price: Money | None
    old_price: Money | None
    sale_price: Money | None
    offer: Offer
    price_format: PriceFormat


class PriceResolver:
    """Computes the price fields of a brief.

    Args:
        spec: The brief, for its locale, currency and time zone.
        literal_currencies: Each field that the brief uses, with the currency that the brief writes
            next to it, or an empty string.
        now: The instant at which sales are evaluated.
    """

    def __init__(
        self, spec: BriefSpec, literal_currencies: Mapping[str, str], now: datetime
    ) -> None:
        self._locale = parse_locale(spec.locale) if spec.locale else None
        self._timezone = ZoneInfo(spec.timezone) if spec.timezone else UTC
        self._currency_code, self._now = spec.currency or "", now
        self._literal_currencies = literal_currencies
        self._get_quote = lru_cache(_QUOTE_CACHE_SIZE)(self._build_quote)

    def resolve_prices(self, offers: Sequence[Offer]) -> ResolvedPrices:
        """Return the price fields that the brief uses, from the cheapest offer.

        Raises:
            ValueError: A price or a sale date is ambiguous or invalid.
        """
        price_columns = COMPUTED_FIELDS.union(*(offer.cells for offer in offers))
        names = [name for name in self._literal_currencies if name in price_columns]
        if not (names and offers):
            return ResolvedPrices(dict.fromkeys(names, ""))
        quotes = list(map(self._get_quote, offers))
        _check_one_currency([quote.price for quote in quotes])
        # Of equally cheap variants, the smallest reduction holds for all of them.
        quote = min(quotes, key=lambda q: (q.amount, q.old_price.amount if q.old_price else 0))
        texts = {name: self._format_field(name, quote) for name in names}
        digest = _compute_price_digest(quote)
        has_inactive_sale = bool(
            quote.offer.sale_price and not (quote.sale_price or quote.old_price)
        )
        return ResolvedPrices(texts, digest, self._find_expiry_time(offers), has_inactive_sale)

    def _find_expiry_time(self, offers: Sequence[Offer]) -> float:
        bounds = (dates for o in offers if o.sale_price for dates in (o.sale_start, o.sale_end))
        instants = (instant for dates in bounds for instant in self._list_instants(dates))
        return min((i.timestamp() for i in instants if i > self._now), default=math.inf)

    def _build_quote(self, offer: Offer) -> _Quote:
        price_format = PriceFormat(self._locale, offer.currency_code or self._currency_code)
        sale_price = offer.sale_price if offer.sale_price and self._is_sale_active(offer) else None
        price, sale_price, old_price = (
            money and price_format.resolve_ambiguity(money)
            for money in (offer.price, sale_price, offer.compare_at_price)
        )
        _check_one_currency([price, sale_price, old_price])
        if price and sale_price and sale_price.amount > price.amount:
            sale_price = None
        elif sale_price and not (price and price.amount == sale_price.amount):
            price, old_price = _inherit_currency(sale_price, price), price
        if not price:
            return _Quote(Decimal("Infinity"), None, None, None, offer, price_format)
        amount = price_format.round_amount(price)
        if old_price and price_format.round_amount(old_price) <= amount:
            old_price = None
        old_price = old_price and _inherit_currency(old_price, price)
        return _Quote(amount, price, old_price, sale_price and price, offer, price_format)

    def _is_sale_active(self, offer: Offer) -> bool:
        has_started, has_ended = map(self._compare_with_now, (offer.sale_start, offer.sale_end))
        if has_started == {False} or has_ended == {True}:
            return False
        if len(has_started) > 1 or len(has_ended) > 1:
            dates = offer.sale_start if len(has_started) > 1 else offer.sale_end
            raise ValueError(
                f"a sale date in {dates[0].year} could have the month or the day first; "
                "write it as YYYY-MM-DD, or set the brief's locale to one that writes dates so"
            )
        return True

    def _compare_with_now(self, dates: Sequence[datetime]) -> set[bool]:
        """Return whether a date has passed, for each of its possible values."""
        return {instant <= self._now for instant in self._list_instants(dates)}

    def _list_instants(self, dates: Sequence[datetime]) -> list[datetime]:
        """Return the values of a date that the locale allows, each with a time zone."""
        if len(dates) > 1 and self._locale:
            pattern = self._locale.date_formats["short"].pattern
            if order := re.match(r"([Md])+[/-]", pattern):
                dates = [dates[order[1] == "d"]]
        return [date.replace(tzinfo=date.tzinfo or self._timezone) for date in dates]

    def _format_field(self, name: str, quote: _Quote) -> str:
        if name == "discount":
            return _format_discount(
                quote.price_format, quote.amount, _get_field("old_price", quote)
            )
        if not (money := _get_field(name, quote)):
            return ""
        return quote.price_format.format_money(
            money, self._literal_currencies[name], adds_currency=bool(self._currency_code)
        )


def _compute_price_digest(quote: _Quote) -> int:
    if not (price := quote.price):
        return NO_PRICE
    currency = price.currency_code or price.currency_symbol or quote.offer.currency_code
    return compute_digest(f"{quote.amount.normalize():f}", currency)


def _get_field(name: str, quote: _Quote) -> Money | None:
    if name == "price":
        return quote.price
    if name in ("sale_price", quote.offer.sale_column):
        return quote.sale_price
    if name not in quote.offer.cells:
        return quote.old_price if name == "old_price" else None
    try:
        money = parse_money(quote.offer.cells[name])
    except ValueError as error:
        raise ValueError(f"the {name} {error}") from None
    if not (money and money.amount):
        return None
    money = quote.price_format.resolve_ambiguity(money)
    if name == "old_price" and quote.price:
        _check_one_currency([quote.price, money])
        # A struck-through price claims a reduction.
        return money if quote.price_format.round_amount(money) > quote.amount else None
    return money


def _format_discount(price_format: PriceFormat, amount: Decimal, old_price: Money | None) -> str:
    old_amount = price_format.round_amount(old_price) if old_price else 0
    return str((old_amount - amount) * 100 // old_amount or "") if old_amount > amount else ""


def _inherit_currency(money: Money, other: Money | None) -> Money:
    """Give a bare number the currency of the other price in its row."""
    if not other or money.prefix or money.suffix:
        return money
    return money._replace(
        prefix=other.prefix,
        suffix=other.suffix.lstrip(".,:-\u2013"),
        currency_code=other.currency_code,
        currency_symbol=other.currency_symbol,
    )


def _check_one_currency(prices: Sequence[Money | None]) -> None:
    if len(prices) - prices.count(None) < 2:
        return
    codes = {money.currency_code for money in prices if money} - {""}
    symbols = {money.currency_symbol for money in prices if money} - {""}
    for currencies in (codes, symbols):
        if len(currencies) > 1:
            raise ValueError(f"the prices mix the currencies {' and '.join(sorted(currencies))}")
