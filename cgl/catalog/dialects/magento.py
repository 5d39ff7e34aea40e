"""Magento's product CSV: a row for each SKU, and further rows for store views."""

import re
from collections.abc import Iterator

from cgl.catalog.dialect import FALSE_VALUES, Columns, Dialect, Listing
from cgl.catalog.offers import is_unpublished
from cgl.catalog.records import Cells, Record
from cgl.catalog.variants import RelationKeys, join_related_records

_VARIATION_SKU = re.compile(r"(?:^|[|,])sku=([^,|]+)")


def _get_relation_keys(cells: Cells) -> RelationKeys:
    sku = cells.get("sku", "")
    if cells.get("store_view_code"):
        return (), (sku,), ()
    children = _VARIATION_SKU.findall(cells.get("configurable_variations", ""))
    children += [item.partition("=")[0] for item in cells.get("associated_skus", "").split(",")]
    return (sku,), (), children


def _build_listings(records: Iterator[Record], columns: Columns) -> Iterator[Listing]:
    for record, parents, children in join_related_records(
        map(_convert_record, records), _get_relation_keys
    ):
        if parents and "store_view_code" in record.cells:
            continue
        for parent in parents:
            columns.inherit_values(record.cells, parent.cells, "image", "category")
        is_variant_only = record.cells.get("visibility", "").lower() == "not visible individually"
        states = [is_unpublished(columns.get_value(p.cells, "published")) for p in parents]
        if is_variant_only and states and all(states):
            record.cells["product_online"] = "2"
        variants = [child for child in children if "store_view_code" not in child.cells]
        yield Listing(record, variants or [record])


def _convert_record(record: Record) -> Record:
    cells = record.cells
    for column in ("base_image", "small_image", "thumbnail_image"):
        # The path is relative to the media directory, despite its leading slash.
        if (path := cells.get(column, "")) == "no_selection":
            cells[column] = ""
        elif path.startswith("/") and not path.startswith("//"):
            cells[column] = path[1:]
    if not cells.get("category"):
        paths = [path.split("/") for path in cells.get("categories", "").split(",")]
        cells["category"] = max(paths, key=len)[-1].strip()
    if end_date := cells.get("special_price_to_date"):
        # The sale includes that whole day.
        cells["special_price_to_date"] = end_date.removesuffix(" 00:00:00")
    if cells.get("product_type") == "bundle" and cells.get("special_price"):
        # A bundle's special price is a percentage, which the money parser then rejects.
        cells["special_price"] += "%"
    return record


def _is_out_of_stock(cells: Cells, _: Columns) -> bool:
    is_untracked = cells.get("use_config_manage_stock") == "0" == cells.get("manage_stock")
    return not is_untracked and cells.get("is_in_stock", "").lower() in FALSE_VALUES


MAGENTO = Dialect(
    "Magento",
    columns={
        "id": ("sku",),
        "image": ("base_image", "small_image", "thumbnail_image"),
        "base_image": ("base_image",),
        "category": ("category", "categories"),
        "published": ("product_online",),
    },
    required=("base_image",),
    build_listings=_build_listings,
    is_out_of_stock=_is_out_of_stock,
    missing_image_message=(
        "no such file; set --image-root to the directory or URL of Magento's media/catalog/product"
    ),
    applies_lower_price=True,
)
