"""Parses the prices and the availability of a product's variants."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from cgl.catalog.dialect import FALSE_VALUES, Columns, Dialect, Listing
from cgl.catalog.money import list_currency_codes, parse_money
from cgl.catalog.plain_text import NULL_VALUES
from cgl.catalog.records import Cells
from cgl.catalog.sale_dates import parse_sale_date, split_period
from cgl.core.product import Money, Offer
from cgl.errors import ImageError

PRICE_ATTRIBUTES = ("price", "sale_price", "compare_at_price", "old_price")
_OFFER_ATTRIBUTES = (*PRICE_ATTRIBUTES, "currency", "sale_period", "sale_start", "sale_end")
_STATE_ATTRIBUTES = ("status", "visibility", "published", "availability", "in_stock")
_DATE_ATTRIBUTES = ("available_from", "available_until")
# WooCommerce writes -1 for a draft; 2 is pending there, and disabled in Magento.
_STATE_NUMBER = re.compile(r"'?(\W?\d)(?:[.,]0+)?(\W?)")
_REASON_BY_STATE = {
    **dict.fromkeys(("draft", "private", "paused", "inactive", "disabled"), "draft"),
    **dict.fromkeys(("hidden", "staging", "unpublished"), "draft"),
    **dict.fromkeys(("archived", "discontinued", "deleted", "trash"), "archived"),
    **dict.fromkeys(("outofstock", "soldout", "sold", "markassold"), "out_of_stock"),
}
# Availability as free text, in the languages whose WooCommerce headers are known.
_OUT_OF_STOCK_TEXT = re.compile(
    r"(?<!almost )(?<!nearly )(?<!fast )(?<!bijna )(?<!presque )(?<!casi )(?<!quas[ie] )"
    r"\b(?:(?:out|not?|non|nicht|niet|não|pas|plus|sin|sem|hors|fuera|fora|rupture)"
    r"(?: (?:currently|longer|mehr|meer|più|hay|of|in|auf|op|de|en|em))*"
    r" (?:stock|estoque|lager|vorrätig|voorraad|existencias|magazzino|available|verfügbar"
    r"|lieferbar|leverbaar|beschikbaar|dispon[ií])"
    r"|unavailable|indispon[ií]|sold out|ausverkauft|vergriffen|[eé]puis[eé]|agotad|esaurit"
    r"|uitverkocht|esgotad)"
)
_CACHE_SIZE = 1 << 15

_CellValues = tuple[str | None, ...]


class _ZeroPriceError(ValueError):
    """Platforms export zero for a variant that has no price yet."""


class ParsedOffers(NamedTuple):
    """The like-named attributes of a `Product`. `position` is that of an invalid price."""

    offers: tuple[Offer, ...]
    unsellable_reason: str | None
    price_error: ImageError | None
    position: int


def is_unpublished(cell: str) -> bool:
    """Return whether `cell` is false, or a one-digit number other than 1, in any notation."""
    number = _STATE_NUMBER.fullmatch(cell)
    return number[1] + number[2] != "1" if number else cell.lower() in FALSE_VALUES


class OfferParser:
    """Parses the listings of one feed. Each distinct combination of cells is parsed once."""

    def __init__(self, dialect: Dialect, columns: Columns) -> None:
        self._dialect, self._columns = dialect, columns
        self._offer_columns = [name for key in _OFFER_ATTRIBUTES for name in columns[key]]
        self._state_columns = [
            name for key in (*_STATE_ATTRIBUTES, *_DATE_ATTRIBUTES) for name in columns[key]
        ]
        self._now = datetime.now(UTC)
        self._get_offer = lru_cache(_CACHE_SIZE)(self._parse_offer)
        self._get_state_reason = lru_cache(_CACHE_SIZE)(self._parse_state)

    def parse_listing(self, listing: Listing) -> ParsedOffers:
        """Return the offers of the sellable variants, or of all variants if none is sellable."""
        record, variants = listing
        product_reason = self._get_state_reason(tuple(map(record.cells.get, self._state_columns)))
        parsed: list[tuple[Offer | ValueError | None, str | None, int]] = []
        for position, cells, error in variants:
            reason = product_reason if cells is record.cells else self._find_state_reason(cells)
            if not reason and (is_out_of_stock := self._dialect.is_out_of_stock):
                reason = "out_of_stock" if is_out_of_stock(cells, self._columns) else None
            offer = self._get_offer(tuple(map(cells.get, self._offer_columns)))
            parsed.append(
                (ValueError(error), None, position) if error else (offer, reason, position)
            )
        if len(parsed) > 1:
            priced = [p for p in parsed if p[0] and not isinstance(p[0], _ZeroPriceError)] or parsed
            parsed = [p for p in priced if not p[1]] or priced
        reason, offers = product_reason or parsed[0][1], []
        for offer, _, position in parsed:
            if isinstance(offer, ValueError):
                return ParsedOffers((), reason, ImageError("invalid_price", str(offer)), position)
            if offer:
                offers.append(offer)
        return ParsedOffers(tuple(offers), reason, None, record.position)

    def _find_state_reason(self, cells: Cells) -> str | None:
        return self._get_state_reason(tuple(map(cells.get, self._state_columns)))

    def _parse_state(self, values: _CellValues) -> str | None:
        cells = {name: value or "" for name, value in zip(self._state_columns, values, strict=True)}
        status, visibility, published, availability, in_stock = (
            self._columns.get_value(cells, attribute).lower() for attribute in _STATE_ATTRIBUTES
        )
        # "Out of stock", "out_of_stock" and "https://schema.org/OutOfStock" are one state.
        states = (
            "".join(filter(str.isalpha, state.rpartition("/")[2]))
            for state in (status, visibility, availability)
        )
        if reason := next(filter(None, map(_REASON_BY_STATE.get, states)), None):
            return reason
        start, end = (self._columns.get_value(cells, key) for key in _DATE_ATTRIBUTES)
        if self._compare_with_now(end, is_end=True) == {True}:
            return "archived"
        if is_unpublished(published) or self._compare_with_now(start, is_end=False) == {False}:
            return "draft"
        words = re.sub(r"[\s_-]+", " ", f"{status}, {availability}, {in_stock}")
        is_out_of_stock = {in_stock, availability} & FALSE_VALUES or _OUT_OF_STOCK_TEXT.search(
            words
        )
        return "out_of_stock" if is_out_of_stock else None

    def _compare_with_now(self, cell: str, is_end: bool) -> set[bool]:
        """Return whether each reading of a date has passed. Empty if `cell` is not a date."""
        try:
            dates = parse_sale_date(cell, is_end)
        except ValueError:
            return set()
        return {date.replace(tzinfo=date.tzinfo or UTC) <= self._now for date in dates}

    def _parse_offer(self, values: _CellValues) -> Offer | ValueError | None:
        """Return None if every price is blank. An error is returned, so that it is cached."""
        cells = {
            name: "" if value in NULL_VALUES else value
            for name, value in zip(self._offer_columns, values, strict=True)
            if value is not None
        }
        try:
            return self._build_offer(cells)
        except ValueError as error:
            return error.with_traceback(None)

    def _build_offer(self, cells: Cells) -> Offer | None:
        columns = self._columns
        price_cells = {c: cells[c] for key in PRICE_ATTRIBUTES for c in columns[key] if c in cells}
        if not any(price_cells.values()):
            return None
        price = self._parse_price(cells, "price", is_zero_blank=False)
        sale_price = self._parse_price(cells, "sale_price", not self._dialect.applies_lower_price)
        start = end = sale_column = ""
        if sale_price:
            if price and not self._dialect.applies_lower_price:
                _check_sale_price(price, sale_price)
            sale_column = next(name for name in columns["sale_price"] if cells.get(name))
            start, end = (columns.get_value(cells, key) for key in ("sale_start", "sale_end"))
            if period := columns.get_value(cells, "sale_period"):
                start, end = split_period(period)
        currency_code = columns.get_value(cells, "currency").upper()
        return Offer(
            price,
            sale_price,
            self._parse_price(cells, "compare_at_price", is_zero_blank=True),
            parse_sale_date(start, is_end=False),
            parse_sale_date(end, is_end=True),
            currency_code if currency_code in list_currency_codes() else "",
            price_cells,
            sale_column,
        )

    def _parse_price(self, cells: Cells, attribute: str, is_zero_blank: bool) -> Money | None:
        if not (cell := self._columns.get_value(cells, attribute)):
            return None
        try:
            money = parse_money(cell)
        except ValueError as error:
            raise ValueError(f"the {attribute.replace('_', ' ')} {error}") from None
        if money and not money.amount and not is_zero_blank:
            raise _ZeroPriceError(f"the {attribute.replace('_', ' ')} {cell!r} is zero")
        return money if money and money.amount else None


def _check_sale_price(price: Money, sale_price: Money) -> None:
    if sale_price.amount > price.amount and not price.is_ambiguous:
        raise ValueError(
            f"the sale price {sale_price.amount:.2f} exceeds the price {price.amount:.2f}; "
            "the cells may be swapped, or shifted by an unquoted separator"
        )
