"""One product of a catalog, in no dialect, before its image is fetched."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from cgl.errors import ImageError


class Money(NamedTuple):
    """A parsed price, with the notation that the feed used.

    Attributes:
        amount: The value. An ambiguous separator is read as a decimal separator.
        prefix: The text before the number, such as "$".
        integer_digits: The digits before the decimal separator, with their group separators.
        decimal_separator: Empty for an integer.
        suffix: The text after the number, such as " EUR".
        currency_code: The ISO 4217 code in `prefix` or `suffix`, if any.
        currency_symbol: The symbol in `prefix` or `suffix`, if any.
        is_ambiguous: Whether `decimal_separator` could be a group separator, as in "1.234".
    """

    amount: Decimal
    prefix: str
    integer_digits: str
    decimal_separator: str
    suffix: str
    currency_code: str
    currency_symbol: str
    is_ambiguous: bool


@dataclass(frozen=True, eq=False, slots=True)
class Offer:
    """The prices of one variant. Equal rows share an instance, so identity is a cache key.

    Attributes:
        price: The price outside a sale.
        sale_price: The price from `sale_start` until just before `sale_end`.
        compare_at_price: A former price; it applies only if it exceeds `price`.
        sale_start: Empty if unbounded. A date such as 01/02/2027 has two values, month first
            and day first. A naive value is in the brief's time zone.
        sale_end: Exclusive; otherwise as `sale_start`.
        currency_code: The value of the feed's currency column.
        cells: The unparsed value of each price column.
        sale_column: The key in `cells` of `sale_price`.
    """

    price: Money | None
    sale_price: Money | None = None
    compare_at_price: Money | None = None
    sale_start: tuple[datetime, ...] = ()
    sale_end: tuple[datetime, ...] = ()
    currency_code: str = ""
    cells: Mapping[str, str] = field(default_factory=dict)
    sale_column: str = ""


class Product(NamedTuple):
    """A product of a feed, or a file of an image directory.

    Attributes:
        image_id: The product's id.
        image_uri: A local path, an S3 URI or an HTTP URL.
        image_version: Changes with the image; empty if a local file is missing. None for a
            remote image, whose version requires a request.
        fields: Unparsed cells by normalized column name, with `id`, `title` and `category`.
        offers: One for each sellable variant, or for each variant if none is sellable.
        unsellable_reason: "draft", "archived" or "out_of_stock"; None if it is sellable.
        error: Why the row or its image URI is unusable.
        price_error: Why `offers` is empty although a price cell is filled.
        position: The line or item number in the feed; 0 for a file of a directory.
        skip_if_not_image: Whether a file that is not an image is skipped instead of failed.
    """

    image_id: str
    image_uri: str
    image_version: str | None = ""
    fields: Mapping[str, str] = {}
    offers: tuple[Offer, ...] = ()
    unsellable_reason: str | None = None
    error: ImageError | None = None
    price_error: ImageError | None = None
    position: int = 0
    skip_if_not_image: bool = False


@lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """Return the one key of spellings such as `Image Src`, `image_src` and ` IMAGE-SRC `."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name.strip().casefold()))
