"""Spree's product CSV: a master row, then each variant once for each currency."""

from collections.abc import Iterator

from cgl.catalog.dialect import (
    FALSE_VALUES,
    Columns,
    Dialect,
    Listing,
    merge_variants,
    parse_number,
)
from cgl.catalog.records import Cells, Record
from cgl.catalog.variants import group_records


def _build_listings(records: Iterator[Record], columns: Columns) -> Iterator[Listing]:
    for group in group_records(records, lambda cells: cells.get("slug", "")):
        product = next((r for r in group if columns.get_value(r.cells, "title")), group[0])
        currency = product.cells.get("currency")
        group = [
            record
            for record in group
            if record.error or not currency or record.cells.get("currency", currency) == currency
        ]
        priced = [record for record in group if columns.get_value(record.cells, "price")]
        # The master cannot be bought if the product has options.
        variants = [record for record in priced if "option1_value" in record.cells] or priced
        yield from merge_variants(product, group, variants or [product], columns)


def _is_out_of_stock(cells: Cells, _: Columns) -> bool:
    return (
        cells.get("track_inventory", "").lower() not in FALSE_VALUES
        and parse_number(cells.get("inventory_count", "")) <= 0
        and cells.get("inventory_backorderable", "false").lower() in FALSE_VALUES
    )


SPREE = Dialect(
    "Spree",
    columns={"id": ("slug",), "image": ("image1_src",)}
    | {"slug": ("slug",), "spree_image": ("image1_src",)},
    required=("slug", "spree_image"),
    build_listings=_build_listings,
    is_out_of_stock=_is_out_of_stock,
)
