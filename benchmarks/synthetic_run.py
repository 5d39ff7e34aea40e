"""Fills a run directory with copies of one product's candidates, to measure planning at scale."""

import tempfile
from itertools import batched
from pathlib import Path

import numpy as np
import pyarrow as pa

from cgl.catalog.sources import Source
from cgl.content.brief import Brief
from cgl.content.fields import FieldResolver
from cgl.runs.run_directory import RunWriter
from cgl.runs.source_index import SourceIndex
from cgl.storage import Location
from cgl.storage.parquet import get_part_location, read_parts

# The size of the rows in a part file of a real run.
PART_BYTES = 64 << 20


def fill_run(run_directory: Path, feed: Path, brief: Brief, candidate_count: int) -> None:
    """Give every product of `feed` the first `candidate_count` rows stored in `run_directory`."""
    run = Location.parse(run_directory)
    rows = next(table for table in read_parts(run / "candidates") if len(table))
    # `take` copies, so that `nbytes` counts these rows alone.
    template = rows.take(np.arange(candidate_count))
    with RunWriter.open_locked(run) as writer, tempfile.TemporaryFile() as spool:
        writer.candidates.prepare_directory(truncate=True)
        index = SourceIndex(Source(feed), FieldResolver(brief), spool)
        batch_bytes = len(next(index.iterate_batches(index.is_valid))) * template.nbytes
        parts = batched(index.iterate_batches(index.is_valid), max(1, PART_BYTES // batch_bytes))
        for part_index, batches in enumerate(parts):
            products = pa.Table.from_batches(batches)
            row_indices = np.arange(len(products) * candidate_count)
            table = template.take(row_indices % candidate_count)
            for name in ("image_id", "source", "fingerprint"):
                column = products[name].take(row_indices // candidate_count)
                table = table.set_column(table.schema.get_field_index(name), name, column)
            writer.candidates.write_part(get_part_location(run / "candidates", part_index), table)
