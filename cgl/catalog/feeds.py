"""Converts the records of a feed, in any format and dialect, to products."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import chain, islice
from typing import Any

from cgl.catalog.dialect import Columns, Dialect, Listing
from cgl.catalog.dialects import DIALECTS, GENERIC
from cgl.catalog.feed_files import FeedFile
from cgl.catalog.image_uris import ImageUriResolver, extract_first_uri
from cgl.catalog.offers import OfferParser
from cgl.catalog.readers import FILE_FORMATS, PARSE_ERRORS
from cgl.catalog.records import Cells, HeaderMatcher, Record, convert_to_cells
from cgl.core.product import Product
from cgl.errors import CglError, ImageError

# A record of XML or JSON may lack its image, so the first one need not identify the dialect.
_DIALECT_SAMPLE_RECORDS = 1000
_FIELDS_BY_ATTRIBUTE = {
    "id": ("id",),
    "title": ("title",),
    "category": ("category",),
    "price": ("price", "old_price", "discount"),
    "sale_price": ("sale_price",),
}


class Feed:
    """Reads one feed, once.

    Args:
        name: The feed's location, for messages.
        file_context: Opens the file.
        uri_resolver: Resolves and checks image cells.
        column_overrides: The column that the user named for `id` or `image`.

    Attributes:
        position_unit: "line", "row" or "item"; set once the first product is read.
        column_names: The fields that a brief can use; complete once the last product is read.
    """

    def __init__(
        self,
        name: str,
        file_context: AbstractContextManager[FeedFile],
        uri_resolver: ImageUriResolver,
        column_overrides: Mapping[str, str],
    ) -> None:
        self._name, self._file_context, self._uri_resolver = name, file_context, uri_resolver
        self._overrides = column_overrides
        self.position_unit, self.column_names = "line", set[str]()
        id_column, image_column = (
            repr(column_overrides[key]) if key in column_overrides else f"an {key} column"
            for key in ("id", "image")
        )
        self._matcher = HeaderMatcher(
            lambda header: self._find_dialect(header) is not None,
            f"header with {id_column} and {image_column}; "
            "--id-column and --image-column name the columns",
        )

    def iterate_products(self) -> Iterator[Product]:
        """Yield every product, including invalid and unsellable ones."""
        try:
            with self._file_context as file:
                yield from self._read_products(file)
        except PARSE_ERRORS as error:
            if isinstance(error, CglError):
                raise
            cause = str(error).partition("\n")[0]
            raise CglError(f"{self._name} is damaged: {cause}") from error

    def _read_products(self, file: FeedFile) -> Iterator[Product]:
        read_records, self.position_unit, has_fixed_columns = FILE_FORMATS[file.suffix]
        records = read_records(file, self._matcher)
        if not has_fixed_columns:
            records = map(self._collect_column_names, records)
        dialect, sample = self._detect_dialect(records)
        columns = all_columns = dialect.resolve_columns(sample[-1].cells, self._overrides)
        if has_fixed_columns:
            if dialect.complete_columns:
                dialect.complete_columns(list(sample[-1].cells), columns)
            header = self._collect_column_names(sample[-1]).cells.keys() | {"category"}
            columns = Columns({k: tuple(c for c in v if c in header) for k, v in columns.items()})
        parser = OfferParser(dialect, columns)
        for listing in dialect.build_listings(chain(sample, records), columns):
            yield self._build_product(listing, dialect, columns, parser)
        for attribute, field_names in _FIELDS_BY_ATTRIBUTE.items():
            if not self.column_names.isdisjoint(all_columns[attribute]):
                self.column_names.update(field_names)

    def _collect_column_names(self, record: Record) -> Record:
        self.column_names.update(record.cells)
        return record

    def _find_dialect(self, header: Collection[str]) -> Dialect | None:
        return next((d for d in DIALECTS if d.matches_header(header, self._overrides)), None)

    def _detect_dialect(self, records: Iterator[Record]) -> tuple[Dialect, list[Record]]:
        """Return the dialect and the records consumed, of which the last identified it."""
        sample = []
        for record in islice(records, _DIALECT_SAMPLE_RECORDS):
            sample.append(record)
            if dialect := self._find_dialect(record.cells):
                return dialect, sample
        if not sample:
            raise CglError(f"{self._name} lists no product (a row, or XML's <item> or <entry>)")
        names = ", ".join(list(sample[0].cells)[:20])
        raise CglError(f"{self._name} has no {self._matcher.description}. It has: {names}")

    def _build_product(
        self, listing: Listing, dialect: Dialect, columns: Columns, parser: OfferParser
    ) -> Product:
        record_position, cells, shift_error = listing.record
        offers, unsellable_reason, price_error, position = parser.parse_listing(listing)
        image_id = columns.get_value(cells, "id")
        is_list = dialect.has_image_list or "images" in columns["image"]
        uri = extract_first_uri(columns.get_value(cells, "image"), is_list)
        version: str | None = ""
        error = None
        try:
            if shift_error:
                unsellable_reason = None
                raise ImageError("shifted_cells", shift_error)
            if not image_id:
                raise ImageError("no_id", "the record has no id")
            uri, version = self._uri_resolver.resolve_uri(uri)
            if version == "" and dialect.missing_image_message:
                raise ImageError("missing", f"{uri}: {dialect.missing_image_message}")
        except ImageError as row_error:
            error, position = row_error, record_position
        _add_common_fields(cells, columns)
        cells.setdefault("id", image_id)
        image_id = image_id or f"(record {record_position})"
        return Product(
            image_id, uri, version, cells, offers, unsellable_reason, error, price_error, position
        )


def build_product_from_fields(fields: Mapping[str, Any]) -> Product:
    """Return a product without an image, as if `fields` were a record of a generic feed."""
    record = Record(0, convert_to_cells(fields.items()))
    columns = GENERIC.resolve_columns(record.cells, {})
    parsed = OfferParser(GENERIC, columns).parse_listing(Listing(record, [record]))
    _add_common_fields(record.cells, columns)
    return Product("", "", "", record.cells, parsed.offers, price_error=parsed.price_error)


def _add_common_fields(cells: Cells, columns: Columns) -> None:
    cells["title"] = columns.get_value(cells, "title")
    cells["category"] = columns.get_value(cells, "category")
