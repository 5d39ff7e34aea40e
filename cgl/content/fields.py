"""Computes the text of each field that a brief draws for a product."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from json.encoder import encode_basestring_ascii
from typing import Any

from cgl.catalog.feeds import build_product_from_fields
from cgl.catalog.money import CURRENCY_SYMBOL_PATTERN, list_currency_codes
from cgl.catalog.plain_text import convert_to_plain_text
from cgl.content.brief import Brief, ElementSpec, parse_template
from cgl.content.prices import PriceResolver
from cgl.core.product import Product
from cgl.errors import ImageError, UsageError

_CURRENCY = rf"(?<![^\W\d])({CURRENCY_SYMBOL_PATTERN}|[A-Z]{{3}})(?![^\W\d])"
_CURRENCY_BEFORE, _CURRENCY_AFTER = (
    re.compile(rf"{_CURRENCY}\s?\Z"),
    re.compile(rf"\A\s?{_CURRENCY}"),
)
_DISCOUNT = re.compile(r"([-\u2212])?(\d+(?:[.,]\d+)?)(\s?%)?")
_PRICE_CACHE_SIZE = 1 << 15


class FieldResolver:
    """Resolves the fields of one brief at one instant, for the batch job and for `Designer`.

    Args:
        brief: The brief.
        now: The instant at which sales are evaluated, with a time zone; by default the present.

    Attributes:
        columns: The sorted names of the fields that the brief uses.
        resolve_prices: `PriceResolver.resolve_prices`, with a cache.

    Raises:
        UsageError: The brief uses both {price} and {sale_price}.
    """

    def __init__(self, brief: Brief, now: datetime | None = None) -> None:
        self.columns = brief.columns
        if {"price", "sale_price"} <= {name for e in brief.elements for name in e.columns}:
            raise UsageError(
                "the brief uses both {price} and {sale_price}, which would show one price twice: "
                "{price} is now what the shopper pays. Replace {price} with {old_price} (and set "
                "optional = true), then {sale_price} with {price}"
            )
        literals = dict.fromkeys(self.columns, "") | _find_literal_currencies(brief.elements)
        resolver = PriceResolver(brief.spec, literals, now or datetime.now(UTC))
        self.resolve_prices = lru_cache(_PRICE_CACHE_SIZE)(resolver.resolve_prices)
        size_configs = [brief.spec, *brief.spec.size.values()]
        needs_price = [_needs_price(config.element) for config in size_configs if config.element]
        self._price_index = self.columns.index("price") if any(needs_price) else None
        self._is_price_required = all(needs_price)
        self._discount_index = self.columns.index("discount") if "discount" in literals else None
        self._has_minus_sign, self._has_percent_sign = _find_discount_signs(brief.elements)
        keys = (json.dumps(name).replace("%", "%%") for name in self.columns)
        self._json_template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"

    def resolve_values(self, product: Product) -> list[str]:
        """Return the text of each of `columns`; an empty string if the product lacks it.

        Raises:
            ImageError: The price is invalid, or blank although every size requires it.
        """
        if product.price_error:
            raise product.price_error
        try:
            prices = self.resolve_prices(product.offers)
        except ValueError as error:
            raise ImageError("invalid_price", str(error)) from error
        cells = product.fields
        values = [
            prices.texts[name]
            if name in prices.texts
            else convert_to_plain_text(cells.get(name, ""))
            for name in self.columns
        ]
        if self._discount_index is not None and "discount" in cells:
            cell = "" if prices.has_inactive_sale else convert_to_plain_text(cells["discount"])
            values[self._discount_index] = self._format_discount_cell(cell)
        if self._is_price_required and self.is_price_missing(values):
            raise ImageError("missing_copy", "the brief needs 'price', which is empty")
        return values

    def is_price_missing(self, values: Sequence[str]) -> bool:
        """Return whether `values` lack a price that an element of any size requires."""
        return self._price_index is not None and not values[self._price_index]

    def serialize_values(self, values: Sequence[str]) -> str:
        """Return `json.dumps` of the fields by name. Stored fingerprints depend on this text."""
        return self._json_template % tuple(map(encode_basestring_ascii, values))

    def _format_discount_cell(self, cell: str) -> str:
        """Return a feed's own discount without the signs that the brief writes; empty for zero."""
        if not (match := _DISCOUNT.fullmatch(cell)):
            return cell
        minus, number, percent = match.groups("")
        value = float(number.replace(",", "."))
        if value and self._has_percent_sign and not (value < 100 and (percent or value >= 1)):
            raise ImageError(
                "invalid_price", f"the discount {cell!r} is not a percentage such as 20 or 20%"
            )
        minus = "" if self._has_minus_sign else minus
        return minus + number + ("" if self._has_percent_sign else percent) if value else ""


def resolve_fields(
    brief: Brief, fields: Mapping[str, Any], now: datetime | None = None
) -> dict[str, str]:
    """Return the text of each field that `brief` uses, as if `fields` were a row of a feed."""
    resolver = FieldResolver(brief, now)
    values = resolver.resolve_values(build_product_from_fields(fields))
    return dict(zip(resolver.columns, values, strict=True))


def _needs_price(elements: Sequence[ElementSpec]) -> bool:
    return any("price" in element.columns and not element.optional for element in elements)


def _find_literal_currencies(elements: Sequence[ElementSpec]) -> dict[str, str]:
    """Return the currency that a text such as "${price}" writes next to each field."""
    currencies = {}
    for before, name, after in _iterate_field_contexts(elements):
        for match in (_CURRENCY_BEFORE.search(before), _CURRENCY_AFTER.search(after)):
            is_word = match and re.fullmatch("[A-Z]{3}", match[1])
            if match and (not is_word or match[1] in list_currency_codes()):
                currencies[name] = match[1]
    return currencies


def _find_discount_signs(elements: Sequence[ElementSpec]) -> tuple[bool, bool]:
    """Return whether a text writes a minus sign before {discount}, and a percent sign after it."""
    contexts = [c for c in _iterate_field_contexts(elements) if c[1] == "discount"]
    return (
        any(before.rstrip().endswith(("-", "\u2212", "\u2013")) for before, _, _ in contexts),
        any(after.lstrip().startswith("%") for _, _, after in contexts),
    )


def _iterate_field_contexts(elements: Sequence[ElementSpec]) -> Iterator[tuple[str, str, str]]:
    """Yield the literal text before each field, its name, and the literal text after it."""
    for element in elements:
        parts = parse_template(element.text or "")
        for (before, name), (after, _) in zip(parts, [*parts[1:], ("", "")], strict=False):
            if name:
                yield before, name, after
