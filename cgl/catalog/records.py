"""A record of a feed, whatever its file format, and the conversion of typed values to cells."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from cgl.core.product import normalize_column_name

Cells = dict[str, str]
"""Text by normalized column name."""

_PRICE_WORD = re.compile("price|preis|prijs|prix|tarif|precio|prezzo|preço")
_THREE_DECIMALS = re.compile(r"\d+\.\d{3}")


class Record(NamedTuple):
    """A row or item. `position` is its line or item number; `error` says why its cells shifted."""

    position: int
    cells: Cells
    error: str | None = None


class HeaderMatcher(NamedTuple):
    """Recognizes a header by its column names. `description` completes "FILE has no ..."."""

    is_header: Callable[[Collection[str]], bool]
    description: str


@lru_cache(maxsize=4096)
def is_price_column(column: str) -> bool:
    return bool(_PRICE_WORD.search(column))


def merge_repeated_columns(pairs: Iterable[tuple[str, str]]) -> Cells:
    """Return the first non-empty value of each column."""
    cells: Cells = {}
    for column, value in pairs:
        if not cells.get(column):
            cells[column] = value
    return cells


def convert_to_cells(items: Iterable[tuple[str, Any]]) -> Cells:
    """Convert (name, value) pairs. A list gives its first value; `a: {b: 5}` gives `a_b`."""
    return merge_repeated_columns(_flatten_items(items, ""))


def _flatten_items(items: Iterable[tuple[str, Any]], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in items:
        while isinstance(value, list):
            value = value[0] if value else None
        if isinstance(value, dict):
            yield from _flatten_items(value.items(), f"{prefix}{name}_")
        else:
            column = normalize_column_name(f"{prefix}{name}")
            yield column, _format_value(column, value)


def _format_value(column: str, value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, datetime) and value.time() == time() and not value.tzinfo:
        return str(value.date())
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        has_third_decimal = is_price_column(column) and round(value, 2) != round(value, 4)
        # A table with one empty cell stores its integer ids and prices as floats.
        return f"{value:.4f}" if has_third_decimal else f"{value:.2f}".removesuffix(".00")
    text = "" if value is None else str(value).strip()
    # A typed number has no group separator; a fourth decimal tells the money parser so.
    is_ambiguous = isinstance(value, Decimal) and _THREE_DECIMALS.fullmatch(text)
    return f"{text}0" if is_ambiguous and is_price_column(column) else text
