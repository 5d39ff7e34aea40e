"""Vendure's product CSV: further variants follow their product, without a name or a slug."""

from collections.abc import Iterator

from cgl.catalog.dialect import Columns, Dialect, Listing, merge_variants, parse_number
from cgl.catalog.records import Cells, Record
from cgl.catalog.variants import group_consecutive_records


def _build_listings(records: Iterator[Record], columns: Columns) -> Iterator[Listing]:
    for group in group_consecutive_records(records, lambda c: bool(c.get("name") or c.get("slug"))):
        cells = group[0].cells
        cells["assets"] = cells.get("assets", "").partition("|")[0].strip()
        yield from merge_variants(group[0], group, group, columns)


def _is_out_of_stock(cells: Cells, _: Columns) -> bool:
    is_tracked = cells.get("trackinventory", "").lower() == "true"
    return is_tracked and parse_number(cells.get("stockonhand", "")) <= 0


VENDURE = Dialect(
    "Vendure",
    columns={"id": ("slug",), "image": ("assets",), "slug": ("slug",), "assets": ("assets",)},
    required=("slug", "assets"),
    build_listings=_build_listings,
    is_out_of_stock=_is_out_of_stock,
)
