"""Shopify's product CSV, in the former and the current template. A handle has several rows."""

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
    for group in group_records(records, lambda cells: columns.get_value(cells, "handle")):
        product = next((r for r in group if columns.get_value(r.cells, "title")), group[0])
        image = min(group, key=lambda record: _rank_image(record.cells, columns)).cells
        main_image = {column: image[column] for column in columns["image"] if column in image}
        variants = [record for record in group if _is_variant(record.cells, columns)]
        product = product._replace(cells=product.cells | main_image)
        yield from merge_variants(product, group, variants or [product], columns)


def _is_variant(cells: Cells, columns: Columns) -> bool:
    """Other rows only add an image. `--id-column` may name a column of variant ids."""
    has_own_id = columns.get_value(cells, "id") not in ("", columns.get_value(cells, "handle"))
    return has_own_id or bool(columns.get_value(cells, "price"))


def _rank_image(cells: Cells, columns: Columns) -> tuple[int, float]:
    """A product image precedes a variant image; then the lowest position counts."""
    filled = (index for index, column in enumerate(columns["image"]) if column in cells)
    return next(filled, len(columns["image"])), parse_number(cells.get("image_position", ""))


def _is_out_of_stock(cells: Cells, columns: Columns) -> bool:
    policy = columns.get_value(cells, "inventory_policy").lower() or "deny"
    return (
        bool(columns.get_value(cells, "inventory_tracker"))
        and parse_number(columns.get_value(cells, "inventory")) <= 0
        and (policy == "deny" or policy in FALSE_VALUES)
    )


SHOPIFY = Dialect(
    "Shopify",
    columns={
        "id": ("Handle", "URL handle"),
        "handle": ("Handle", "URL handle"),
        "image": ("Image Src", "Product image URL", "Variant Image", "Variant image URL"),
        "category": ("Category", "Product type", "Type", "Product category"),
        "published": ("Published", "Published on online store"),
        "inventory": ("Variant Inventory Qty", "Inventory quantity"),
        "inventory_tracker": ("Variant Inventory Tracker", "Inventory tracker"),
        "inventory_policy": ("Variant Inventory Policy", "Continue selling when out of stock"),
    },
    required=("handle",),
    build_listings=_build_listings,
    is_out_of_stock=_is_out_of_stock,
)
