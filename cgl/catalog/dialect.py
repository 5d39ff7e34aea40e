"""What a dialect declares, and the helpers that dialects share."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cgl.catalog.records import Cells, Record
from cgl.core.product import normalize_column_name

FALSE_VALUES = frozenset(
    {"0", "0.0", "0.00", "0,0", "0,00", "false", "falsch", "faux", "falso", "onwaar"}
    | {"no", "n", "nein", "non", "nee", "não"}
)

# Each attribute of a product, with the columns that hold it. The first filled column counts.
DEFAULT_COLUMNS: Mapping[str, Sequence[str]] = {
    "id": ("id", "sku", "product_id", "image_id"),
    "image": ("image_link", "image_url", "image", "image_path", "photo"),
    "title": ("title", "name"),
    "category": (
        *("category", "product_type", "categories", "category1"),
        *("product_category", "google_product_category"),
    ),
    "price": ("price", "variant_price", "regular_price", "price_value", "price_amount"),
    "sale_price": (
        *("sale_price", "special_price", "sale_price_value", "sale_price_amount"),
        *("salePrice", "specialPrice", "salePrice_value", "salePrice_amount"),
    ),
    "compare_at_price": (
        *("compare_at_price", "variant_compare_at_price", "regular_price"),
        *("compareAtPrice", "compareAtPrice_amount"),
    ),
    "old_price": ("old_price",),
    "currency": ("currency", "price_currency", "currency_code"),
    "sale_period": ("sale_price_effective_date", "salePriceEffectiveDate"),
    "sale_start": (
        *("date_sale_price_starts", "special_price_from_date", "date_on_sale_from"),
        *("special_from_date", "sale_price_start_date"),
    ),
    "sale_end": (
        *("date_sale_price_ends", "special_price_to_date", "date_on_sale_to"),
        *("special_to_date", "sale_price_end_date"),
    ),
    "status": ("status",),
    "visibility": ("visibility",),
    "published": ("published",),
    "availability": ("availability", "stock_status", "stockStatus"),
    "in_stock": ("in_stock?", "in_stock", "inStock", "availableForSale"),
    "available_from": ("available_on",),
    "available_until": ("expiration_date", "discontinue_on"),
}


class Columns(dict[str, tuple[str, ...]]):
    """The normalized column names of each attribute in one feed."""

    def get_value(self, cells: Cells, attribute: str) -> str:
        """Return the first filled cell of `attribute`, or an empty string."""
        for column in self[attribute]:
            if value := cells.get(column):
                return value
        return ""

    def inherit_values(self, cells: Cells, parent: Cells, *attributes: str) -> None:
        """Copy from `parent` each of `attributes` that `cells` lacks."""
        for attribute in attributes:
            if not self.get_value(cells, attribute):
                cells.update({c: parent[c] for c in self[attribute] if c in parent})


class Listing(NamedTuple):
    """A product before parsing: its own record, and the records that have its prices and stock."""

    record: Record
    variants: Sequence[Record]


def list_each_record(records: Iterator[Record], _: Columns) -> Iterator[Listing]:
    """Make each record a product with itself as its only variant."""
    return (Listing(record, (record,)) for record in records)


@dataclass(frozen=True)
class Dialect:
    """The export format of one platform.

    Attributes:
        name: The platform.
        columns: Headers for each attribute. They replace those of `DEFAULT_COLUMNS`, and may add
            attributes for `build_listings` and `is_out_of_stock`.
        patterns: Regular expressions that find further normalized headers for an attribute.
        complete_columns: Adds the columns that only the header's order identifies. It gets the
            normalized header of a table.
        required: The attributes that identify the dialect, in addition to `id` and `image`.
        excluded_columns: Normalized headers that rule the dialect out.
        build_listings: Combines records into products.
        is_out_of_stock: Tests one variant by the platform's inventory columns.
        has_image_list: Whether the image cell is a comma-separated list, as `images` always is.
        missing_image_message: The error for an image path that leads to no local file, if the
            platform's paths are not relative to its export.
        applies_lower_price: Whether the platform ignores a sale price above the regular price and
            charges one of zero. Otherwise the first is an error, and zero means no sale.
    """

    name: str
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    patterns: Mapping[str, str] = field(default_factory=dict)
    complete_columns: Callable[[Sequence[str], Columns], None] | None = None
    required: Sequence[str] = ()
    excluded_columns: Sequence[str] = ()
    build_listings: Callable[[Iterator[Record], Columns], Iterator[Listing]] = list_each_record
    is_out_of_stock: Callable[[Cells, Columns], bool] | None = None
    has_image_list: bool = False
    missing_image_message: str = ""
    applies_lower_price: bool = False

    def resolve_columns(self, header: Collection[str], overrides: Mapping[str, str]) -> Columns:
        """Return every column name of each attribute, whether or not `header` has it.

        Args:
            header: The feed's normalized column names, in which `patterns` are searched.
            overrides: The column that the user named for an attribute.
        """
        names = {**DEFAULT_COLUMNS, **self.columns} | {k: (v,) for k, v in overrides.items()}
        columns = Columns({k: tuple(map(normalize_column_name, v)) for k, v in names.items()})
        for attribute, pattern in self.patterns.items():
            columns[attribute] += tuple(name for name in header if re.fullmatch(pattern, name))
        return columns

    def matches_header(self, header: Collection[str], overrides: Mapping[str, str]) -> bool:
        """Return whether `header` has a column for `id`, `image` and each of `required`."""
        for attribute in ("id", "image", *self.required):
            names = self.columns.get(attribute, DEFAULT_COLUMNS.get(attribute, ()))
            names = [overrides[attribute]] if attribute in overrides else names
            if not any(normalize_column_name(name) in header for name in names):
                return False
        return not any(name in header for name in self.excluded_columns)


def parse_number(cell: str) -> float:
    """Parse a stock count or a sort position. Returns infinity if `cell` is not a number."""
    try:
        return float(cell.lstrip("'").replace(",", "."))
    except ValueError:
        return math.inf


def merge_variants(
    product: Record, group: Sequence[Record], variants: Sequence[Record], columns: Columns
) -> Iterator[Listing]:
    """Yield one product, or one for each variant if `--id-column` gives them different ids.

    Args:
        product: The record with the title. It is not modified.
        group: The records that fill its blank cells, in order of precedence.
        variants: The records that have its prices and stock.
        columns: The feed's columns.
    """
    cells: Cells = {}
    for record in (*reversed(group), product):
        cells.update(_drop_blanks(record.cells))
    failed = next((record for record in group if record.error), product)
    merged = Record(failed.position, cells, failed.error)
    variant_ids = [columns.get_value(variant.cells, "id") for variant in variants]
    product_id = columns.get_value(cells, "id")
    has_own_ids = bool(set(variant_ids) - {"", product_id})
    if not has_own_ids or product_id not in variant_ids:
        yield Listing(merged, variants)
    for variant, variant_id in zip(variants, variant_ids, strict=True):
        if has_own_ids and variant_id:
            variant_cells = cells | _drop_blanks(variant.cells)
            yield Listing(Record(variant.position, variant_cells, failed.error), [variant])


def _drop_blanks(cells: Cells) -> Cells:
    return {column: value for column, value in cells.items() if value}
