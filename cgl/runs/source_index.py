"""An index of every row of a source.

The rows are spooled to a temporary file. Memory holds a few 64-bit hashes for each.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cgl.catalog.plain_text import convert_to_plain_text
from cgl.catalog.sources import Source
from cgl.content.fields import FieldResolver
from cgl.content.prices import ResolvedPrices
from cgl.core.ad_names import NO_PRICE
from cgl.core.product import Product
from cgl.errors import ImageError, UsageError
from cgl.runs.source_spool import SPOOL_SCHEMA, SpoolBatchBuilder
from cgl.storage.digest import compute_digest

type Mask = NDArray[np.bool_]

_BATCH_SIZE = 4096
_WORKER_SCHEMA = pa.schema(
    SPOOL_SCHEMA.field(name)
    for name in (
        *("image_id", "source", "category", "field_values"),
        *("fingerprint", "price_digest", "is_remote", "skip_if_not_image"),
    )
)
# Rows with one id must agree on each of these. A hash of 0 stands for a blank value.
_COMPARED_VALUES = {
    "images": "image_hash",
    "titles": "title_hash",
    "prices": "price_hash",
    "copy": "copy_hash",
}
# The columns that stay in memory.
_ARRAY_NAMES = (
    *("key", "fingerprint", "price_digest", "flags", "position", "expiry_time"),
    *_COMPARED_VALUES.values(),
)
_HAS_ERROR, _HAS_PRICE_ERROR, _IS_UNSELLABLE, _IS_IMAGE_MISSING = 1, 2, 4, 8


class SourceIndex:
    """Reads a source to its end. Each array has one entry for each row of the source.

    A stored product is absent from the source only if its key is not in `keys`. Otherwise
    exactly one of its rows is `is_first`, and that row is `is_unsellable` or `is_product`.

    Args:
        source: The products.
        resolver: Computes the fields that the brief draws.
        spool: An empty temporary file that stays open as long as the index is used.
        include_unsellable: Whether to treat unsellable products like the others.

    Attributes:
        keys: `compute_digest(image_id)`.
        fingerprints: A digest of the image URI and version, the drawn fields and the category.
        price_digests: `ResolvedPrices.digest`, or NO_PRICE if the price is unknown.
        expiry_times: `ResolvedPrices.expiry_time`, as float64.
        is_first: The row represents its id. The other rows repeat an id.
        is_unsellable: A draft, archived or out-of-stock product. It gets neither candidates
            nor an error row, and its existing ads must be withdrawn.
        is_product: `is_first` and not `is_unsellable`. It gets candidates or an error row.
        is_valid: A product to give to a worker. `iterate_errors` yields the other products.
        has_price_error: A product whose price is invalid, or blank although the brief requires
            it. Its current price is unknown.
        will_fail: A product that is not `is_valid`, or whose local image file is missing.
        column_names: The fields that a brief can use with this source.

    Raises:
        UsageError: The brief uses a column that the source lacks.
    """

    def __init__(
        self,
        source: Source,
        resolver: FieldResolver,
        spool: IO[bytes],
        include_unsellable: bool = False,
    ) -> None:
        self._spool, self._resolver = spool, resolver
        self._position_unit, self._include_unsellable = source.position_unit, include_unsellable
        arrays = self._write_spool(source.products)
        self.column_names = source.column_names
        if missing := [name for name in resolver.columns if name not in self.column_names]:
            raise UsageError(
                f"the brief uses {{{missing[0]}}}, but {source.name} has only: "
                + ", ".join(sorted(self.column_names))
            )
        self.keys, self.fingerprints = arrays["key"], arrays["fingerprint"]
        flags = arrays["flags"]
        self.is_first: Mask = np.ones(len(flags), bool)
        self._has_conflict: Mask = np.zeros(len(flags), bool)
        self._conflicts = self._resolve_repeated_ids(arrays)
        self.price_digests = np.where(self._has_conflict, NO_PRICE, arrays["price_digest"])
        self.expiry_times = arrays["expiry_time"]
        self.is_unsellable: Mask = (
            self.is_first & (flags & _IS_UNSELLABLE != 0) & ~self._has_conflict
        )
        self.is_product: Mask = self.is_first & ~self.is_unsellable
        self.is_valid: Mask = self.is_product & (flags & _HAS_ERROR == 0) & ~self._has_conflict
        self.has_price_error: Mask = self.is_product & (flags & _HAS_PRICE_ERROR != 0)
        self.will_fail: Mask = self.is_product & (~self.is_valid | (flags & _IS_IMAGE_MISSING != 0))

    def iterate_batches(self, mask: Mask) -> Iterator[pa.RecordBatch]:
        """Yield the rows that `mask` selects, in order. Only one iteration may be active."""
        if not mask.any():
            return
        self._spool.seek(0)
        for index, batch in enumerate(pa.ipc.open_stream(pa.PythonFile(self._spool, "r"))):
            yield batch.filter(mask[index * _BATCH_SIZE : (index + 1) * _BATCH_SIZE])

    def open_reader(self, mask: Mask) -> pa.RecordBatchReader:
        """Return the rows of `iterate_batches`, with the columns that a worker needs."""
        batches = (batch.select(_WORKER_SCHEMA.names) for batch in self.iterate_batches(mask))
        return pa.RecordBatchReader.from_batches(_WORKER_SCHEMA, batches)

    def iterate_rows(self, mask: Mask) -> Iterator[dict[str, Any]]:
        """Yield the rows of `iterate_batches`. `field_values` follows `resolver.columns`."""
        for batch in self.iterate_batches(mask):
            yield from batch.drop_columns(["title", "cells"]).to_pylist()

    def iterate_errors(self) -> Iterator[dict[str, Any]]:
        """Yield the row of each product that is not `is_valid`, with `reason` and `message`."""
        mask, conflicts = self.is_product & ~self.is_valid, iter(self._conflicts)
        for row, has_conflict in zip(
            self.iterate_rows(mask), self._has_conflict[mask], strict=True
        ):
            if has_conflict:
                value_index, *positions = next(conflicts)
                first, second = (f"{self._position_unit} {p}" for p in sorted(positions))
                row["reason"] = "repeated_id"
                row["message"] = (
                    f"{first} and {second} list this id with different "
                    + (*_COMPARED_VALUES, "availability")[value_index]
                )
            yield row

    def count_unsellable(self) -> Counter[str]:
        """Return the number of `is_unsellable` products for each reason."""
        counts = Counter[str]()
        for batch in self.iterate_batches(self.is_unsellable):
            counts.update(batch["unsellable_reason"].to_pylist())
        return counts

    def _write_spool(self, products: Iterator[Product]) -> dict[str, NDArray[Any]]:
        chunks: dict[str, list[NDArray[Any]]] = {name: [] for name in _ARRAY_NAMES}
        sink = pa.PythonFile(self._spool, "w")
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(sink, SPOOL_SCHEMA, options=options) as writer:
            while len(batch := self._build_batch(islice(products, _BATCH_SIZE))):
                writer.write_batch(batch)
                for name in _ARRAY_NAMES:
                    chunks[name].append(batch[name].to_numpy())
        return {name: np.concatenate(chunks.pop(name)) for name in _ARRAY_NAMES}

    def _build_batch(self, products: Iterator[Product]) -> pa.RecordBatch:
        builder = SpoolBatchBuilder()
        for product in products:
            self._add_row(builder, product)
        return builder.build_batch()

    def _add_row(self, builder: SpoolBatchBuilder, product: Product) -> None:
        image_id, uri, version, cells, offers, unsellable_reason, error, _, position, _ = product
        flags = _IS_IMAGE_MISSING if version == "" else 0
        try:
            values = self._resolver.resolve_values(product)
            if self._resolver.is_price_missing(values):
                flags |= _HAS_PRICE_ERROR
            fields = self._resolver.serialize_values(values)
            prices = self._resolver.resolve_prices(offers)
        except ImageError as price_error:
            error, fields, flags = error or price_error, "{}", flags | _HAS_PRICE_ERROR
            values, prices = [], ResolvedPrices({})
        if unsellable_reason and not self._include_unsellable:
            flags |= _IS_UNSELLABLE
        reason = message = None
        if error:
            prefix = f"{self._position_unit} {position}: " if position else ""
            reason, message, flags = error.reason, prefix + error.message, flags | _HAS_ERROR
        category = convert_to_plain_text(cells.get("category", "")) or None
        price_hash = 0
        for offer in offers:
            price, sale_price = offer.price, offer.sale_price
            price_hash += hash((price and price.amount, sale_price and sale_price.amount)) >> 16
        title = cells.get("title", "")
        scalars = (
            image_id,
            uri,
            category,
            convert_to_plain_text(title or cells.get("name", "")),
            reason,
            message,
            unsellable_reason,
            version is None,
            product.skip_if_not_image,
            compute_digest(image_id),
            compute_digest(uri, version, fields, category),
            prices.digest,
            flags,
            position,
            prices.expiry_time,
            # Python hashes an empty string to 0. These hashes are not stored in the run.
            hash(uri),
            hash(title),
            price_hash,
            hash(uri and fields),
        )
        builder.add_row(scalars, values, cells)

    def _resolve_repeated_ids(self, arrays: dict[str, NDArray[np.int64]]) -> NDArray[np.int64]:
        """Update `is_first` and `_has_conflict`.

        Returns:
            [conflicting ids, 3] in source order: the index of the value that differs, and the
            positions of two rows in which it does.
        """
        # Of the rows with one id, the first that has an image represents the product.
        order = np.lexsort((arrays["image_hash"] == 0, self.keys))
        is_repeat = np.diff(self.keys[order]) == 0
        repeats = order[1:][is_repeat]
        self.is_first[repeats] = False
        run_starts = np.flatnonzero(np.insert(~is_repeat, 0, True))
        firsts = order[run_starts[np.cumsum(~is_repeat)[is_repeat]]]
        value_indices = np.full(len(repeats), -1)
        flags, has_image = arrays["flags"], arrays["image_hash"][repeats] != 0
        differs = (flags[repeats] ^ flags[firsts]) & _IS_UNSELLABLE != 0
        value_indices[differs & has_image] = len(_COMPARED_VALUES)
        for index, name in reversed(list(enumerate(_COMPARED_VALUES.values()))):
            hashes = arrays[name][repeats]
            value_indices[(hashes != 0) & (hashes != arrays[name][firsts])] = index
        is_conflict = (value_indices >= 0) & (flags[repeats] & flags[firsts] & _IS_UNSELLABLE == 0)
        conflicts = np.flatnonzero(is_conflict)
        conflicts = conflicts[np.unique(firsts[conflicts], return_index=True)[1]]
        self._has_conflict[firsts[conflicts]] = True
        positions = (arrays["position"][rows[conflicts]] for rows in (firsts, repeats))
        return np.column_stack([value_indices[conflicts], *positions])
