"""The titles and cells that a run has stored from its feed."""

import json
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.catalog.plain_text import convert_to_plain_text
from cgl.runs.product_table import FIELD_NAMES_KEY, ProductFields, locate_product_table
from cgl.storage import Location
from cgl.storage.parquet import open_part

_SAMPLED_GROUP_COUNT = 4
_MAX_LISTED_VALUES = 200
_SEARCHED_COLUMNS = frozenset({"id", "title"})


class FeedRow(NamedTuple):
    cells: dict[str, str]
    product_fields: ProductFields | None


class FeedTable:
    """The product table of a generated run, in feed order. It is empty before release 0.3.0."""

    def __init__(self, run_directory: Location) -> None:
        self._file, self._group_ends = locate_product_table(run_directory), np.zeros(0, int)
        self.image_ids = self.titles = pa.array([], pa.string())
        self._get_group = lru_cache(maxsize=2)(self._read_group)
        if not self._file.is_file():
            return
        with open_part(self._file) as part:
            columns = part.read(["image_id", "title"]).columns
            self.image_ids, self.titles = (column.combine_chunks() for column in columns)
            self._field_names = json.loads(part.schema_arrow.metadata[FIELD_NAMES_KEY])
            groups = map(part.metadata.row_group, range(part.num_row_groups))
            self._group_ends = np.cumsum([group.num_rows for group in groups])

    def search_rows(self, query: str) -> np.ndarray:
        """Return a mask of the rows whose id or title has every word of `query`."""
        return _match_words(self._search_texts, query)

    def list_columns(self) -> list[str]:
        """Return the names of the columns that a sample of the rows has."""
        names, group_count = set[str](), len(self._group_ends)
        for index in range(0, group_count, max(1, group_count // _SAMPLED_GROUP_COUNT)):
            for chunk in self._get_group(index)["cells"].chunks:
                names.update(pc.unique(chunk.keys).to_pylist())
        return sorted(names - _SEARCHED_COLUMNS)

    def read_row(self, row_index: int) -> FeedRow:
        group_index = int(np.searchsorted(self._group_ends, row_index, "right"))
        group = self._get_group(group_index)
        [row] = group.slice(row_index - self._group_ends[group_index] + len(group), 1).to_pylist()
        cells = {n: convert_to_plain_text(v) for n, v in row["cells"] if n not in _SEARCHED_COLUMNS}
        return FeedRow(cells, ProductFields.from_row(row, self._field_names))

    def read_column(self, column: str) -> pa.Array:
        """Return each row's raw cell in `column`, or null."""
        chunks = [pa.array([], pa.string())]
        if len(self._group_ends):
            with open_part(self._file) as part:
                for index in range(part.num_row_groups):
                    cells = part.read_row_group(index, ["cells"])["cells"]
                    chunks += pc.map_lookup(cells, pa.scalar(column), "first").chunks
        return pa.concat_arrays(chunks)

    @cached_property
    def _search_texts(self) -> pa.Array:
        return pc.utf8_lower(pc.binary_join_element_wise(self.image_ids, self.titles, " "))

    def _read_group(self, group_index: int) -> pa.Table:
        with open_part(self._file) as part:
            return part.read_row_group(group_index, ["fingerprint", "field_values", "cells"])


class FeedText:
    """`table` in the order of the products of an index, whose ids are `image_ids`."""

    def __init__(self, table: FeedTable, image_ids: pa.Array) -> None:
        self.table, self._image_ids = table, image_ids
        self._rows = pa.nulls(len(image_ids), pa.int32())
        if len(image_ids):
            # The hash table is built on `image_ids`, of which a partial index has few.
            indices = pc.index_in(table.image_ids, image_ids)
            self._rows = pc.inverse_permutation(indices, max_index=len(image_ids) - 1)
        self._get_column = lru_cache(maxsize=2)(self._encode_column)

    def search_products(self, query: str) -> np.ndarray:
        """Return a mask of the products whose id or title has every word of `query`."""
        if not (query.strip() and len(self.table.image_ids)):
            return _match_words(pc.utf8_lower(self._image_ids), query)
        return np.asarray(pa.array(self.table.search_rows(query)).take(self._rows).fill_null(False))

    def list_titles(self, product_indices: np.ndarray) -> list[str]:
        return self.table.titles.take(self._rows.take(product_indices)).fill_null("").to_pylist()

    def match_cells(self, column: str, value: str) -> np.ndarray:
        """Return a mask of the products that have `value` in `column`, in any letter case."""
        cells = self._get_column(column)
        is_match = pc.equal(pc.utf8_lower(cells.dictionary), pc.utf8_lower(value.strip()))
        return np.asarray(is_match.take(cells.indices).fill_null(False))

    def list_values(self, column: str) -> list[str]:
        """Return the most frequent values of `column`, most frequent first."""
        cells = self._get_column(column)
        counts = np.bincount(cells.indices.drop_null(), minlength=len(cells.dictionary))
        order = np.argsort(-counts, kind="stable")[:_MAX_LISTED_VALUES]
        return list(dict.fromkeys(filter(None, cells.dictionary.take(order).to_pylist())))

    def read_row(self, product_index: int) -> FeedRow:
        row_index = self._rows[product_index].as_py()
        return FeedRow({}, None) if row_index is None else self.table.read_row(row_index)

    def _encode_column(self, column: str) -> pa.DictionaryArray:
        encoded = pc.dictionary_encode(self.table.read_column(column).take(self._rows))
        values = pa.array(map(convert_to_plain_text, encoded.dictionary.to_pylist()), pa.string())
        return pa.DictionaryArray.from_arrays(encoded.indices, values)


def _match_words(lowercase_texts: pa.Array, query: str) -> np.ndarray:
    """Longer words go first, since they leave fewer texts to search for the others."""
    indices, texts = np.arange(len(lowercase_texts)), lowercase_texts
    for word in sorted(set(pc.utf8_lower(query).as_py().split()), key=len, reverse=True):
        is_match = pc.match_substring(texts, word)
        indices, texts = indices[np.asarray(is_match)], texts.filter(is_match)
    mask = np.zeros(len(lowercase_texts), bool)
    mask[indices] = True
    return mask
