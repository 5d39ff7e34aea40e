"""The feed's text for each product of a run, for the review page and for copy corrections."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cgl.runs.product_states import STATE_DIRECTORY
from cgl.runs.source_index import SourceIndex
from cgl.storage import Location
from cgl.storage.parquet import open_part

PRODUCT_SCHEMA = pa.schema(
    {
        "image_id": pa.string(),
        "title": pa.string(),
        "fingerprint": pa.int64(),
        "field_values": pa.list_(pa.string()),
        "cells": pa.map_(pa.string(), pa.string()),
    }
)
"""`field_values` are the texts that the brief uses. `cells` are the feed's short cells."""
FIELD_NAMES_KEY = b"field_names"


class ProductFields(NamedTuple):
    """The resolved `fields` from which the candidates with `fingerprint` were designed."""

    fingerprint: int
    fields: dict[str, str]

    @classmethod
    def from_row(cls, row: Mapping[str, Any], field_names: Sequence[str]) -> "ProductFields":
        return cls(row["fingerprint"], dict(zip(field_names, row["field_values"], strict=False)))


def locate_product_table(run_directory: Location) -> Location:
    """Return the file, which a run of a release before 0.3.0 lacks."""
    return run_directory / STATE_DIRECTORY / "fields-v1.parquet"


def write_product_table(
    run_directory: Location, source: SourceIndex, field_names: Sequence[str]
) -> None:
    """Store the sellable products of `source`, in its order."""
    schema = PRODUCT_SCHEMA.with_metadata({FIELD_NAMES_KEY: json.dumps(list(field_names))})
    with (
        locate_product_table(run_directory).open_atomic() as temp_file,
        pq.ParquetWriter(temp_file, schema, compression="zstd") as writer,
    ):
        for batch in source.iterate_batches(source.is_product):
            writer.write_batch(batch.select(schema.names))


def read_product_fields(
    run_directory: Location, image_ids: Collection[str]
) -> dict[str, ProductFields]:
    """Return the fields of those of `image_ids` that the run has stored, by id."""
    file, products = locate_product_table(run_directory), {}
    if not (image_ids and file.is_file()):
        return {}
    requested_ids = pa.array(list(image_ids), pa.string())
    with open_part(file) as part:
        names = json.loads(part.schema_arrow.metadata[FIELD_NAMES_KEY])
        for index in range(part.num_row_groups):
            mask = pc.is_in(part.read_row_group(index, ["image_id"])[0], requested_ids)
            if not pc.any(mask).as_py():
                continue
            rows = part.read_row_group(index, ["image_id", "fingerprint", "field_values"])
            for row in rows.filter(mask).to_pylist():
                products[row["image_id"]] = ProductFields.from_row(row, names)
    return products
