"""BigCommerce's product CSV: each Product row is followed by its Variant and Image rows."""

from collections.abc import Iterator

from cgl.catalog.dialect import Columns, Dialect, Listing, merge_variants, parse_number
from cgl.catalog.records import Cells, Record
from cgl.catalog.variants import group_consecutive_records
from cgl.errors import CglError

_PRODUCT_IMAGE_COLUMNS = ("Internal Image URL (Export)", "Image URL (Import)")


def _get_item_type(cells: Cells) -> str:
    return cells.get("item", "").lower()


def _build_listings(records: Iterator[Record], columns: Columns) -> Iterator[Listing]:
    for group in group_consecutive_records(records, lambda c: _get_item_type(c) == "product"):
        product, *children = group
        if _get_item_type(product.cells) != "product":
            raise CglError(
                f"the feed's record {product.position} follows no Product row; "
                "a BigCommerce export must keep its row order"
            )
        variants = [record for record in children if _get_item_type(record.cells) == "variant"]
        tracking = product.cells.get("inventory_tracking", "").lower()
        for _, cells, _ in variants:
            columns.inherit_values(cells, product.cells, "price", "sale_price")
            # A variant's ID is from another sequence than the products', so it could collide.
            cells |= {"id": product.cells.get("id", ""), "inventory_tracking": tracking}
            if tracking == "product":
                cells["current_stock"] = product.cells.get("current_stock", "")
        children.sort(key=lambda record: _rank_image(record.cells))
        yield from merge_variants(product, children, variants or [product], columns)


def _rank_image(cells: Cells) -> tuple[bool, float]:
    is_thumbnail = cells.get("image_is_thumbnail", "").lower() in ("true", "y", "1")
    return not is_thumbnail, parse_number(cells.get("image_sort_order", ""))


def _is_out_of_stock(cells: Cells, _: Columns) -> bool:
    is_tracked = cells.get("inventory_tracking", "").lower() in ("product", "variant")
    return is_tracked and parse_number(cells.get("current_stock", "")) <= 0


BIGCOMMERCE = Dialect(
    "BigCommerce",
    columns={
        "image": (*_PRODUCT_IMAGE_COLUMNS, "Variant Image URL"),
        "product_image": _PRODUCT_IMAGE_COLUMNS,
        "item": ("Item",),
        "published": ("Is Visible",),
        # Its Availability column is free text about delivery.
        "availability": (),
    },
    required=("item", "product_image"),
    build_listings=_build_listings,
    is_out_of_stock=_is_out_of_stock,
)
