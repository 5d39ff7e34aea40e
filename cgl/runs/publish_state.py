"""What `publish` remembers in RUN about one output directory.

All of it is a cache: without it, ads are rendered again under the same names, and the grace
period of superseded files starts again.
"""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from cgl.runs.ad_index import AdIndex
from cgl.runs.output_directory import OutputDirectory
from cgl.runs.product_states import STATE_DIRECTORY
from cgl.runs.schema import AD_FILE_SCHEMA
from cgl.storage import Location
from cgl.storage.parquet import PartWriter, list_parts, open_part

_RENDERED_SCHEMA = AD_FILE_SCHEMA.append(pa.field("expiry_time", pa.float64()))
_SUPERSEDED_SCHEMA = pa.schema([("name", pa.string()), ("since", pa.float64())])
_DELETE_THREAD_COUNT = 16


class AdJournal:
    """Records files as they are written, so that a stopped job keeps its work.

    Args:
        run_directory: The run that holds the state. It is not written before the first record.
        output: The directory that it describes.
        check_lease: Raises if this process may no longer write to the run.
    """

    def __init__(
        self, run_directory: Location, output: OutputDirectory, check_lease: Callable[[], None]
    ) -> None:
        output_digest = hashlib.sha256(str(output.table).encode()).hexdigest()[:16]
        self.directory = run_directory / STATE_DIRECTORY / f"published-v1-{output_digest}/journal"
        self.writer = PartWriter(self.directory, AD_FILE_SCHEMA, before_write=check_lease)

    @contextmanager
    def open_recorder(self) -> Iterator[Callable[[pa.Table], None]]:
        """Yield a function that takes rows of AD_FILE_SCHEMA. They are saved on exit."""

        def record_files(files: pa.Table) -> None:
            if len(files) and not self.writer.row_count:
                self.writer.prepare_directory(truncate=False)
            self.writer.append_table(files)

        try:
            yield record_files
        finally:
            self.writer.flush_rows()


class PublishState:
    """The file of each rendered candidate, and the time since which each other file is unlisted.

    Args:
        journal: The files that were written since the state was last saved.
        output: The directory that the state describes.
        index: Gets the rendered files that still exist.
        check_lease: Raises if this process may no longer write to the run.
    """

    def __init__(
        self,
        journal: AdJournal,
        output: OutputDirectory,
        index: AdIndex,
        check_lease: Callable[[], None],
    ) -> None:
        self._journal, self._output = journal, output
        self._index, self._check_lease = index, check_lease
        self._rendered_file = journal.directory.parent / "rendered.parquet"
        self._superseded_file = journal.directory.parent / "superseded.parquet"
        index.database.execute("""
            CREATE TABLE files (name TEXT);
            CREATE TABLE superseded (name TEXT, since DOUBLE);
        """)
        index.insert_rows("files", ["name"], ([name] for name in output.list_images()))
        for file in (self._rendered_file, *list_parts(journal.directory)):
            self._load_table("rendered", file)
        self._load_table("superseded", self._superseded_file)
        index.database.execute("DELETE FROM rendered WHERE name NOT IN (FROM files)")

    def save_before_switch(self, now: float) -> None:
        """Store the files of the next table, and start the grace period of the others."""
        self._index.database.execute(
            """
            CREATE OR REPLACE TABLE superseded AS
            SELECT name, coalesce(since, ?) AS since
            FROM (FROM files ANTI JOIN next USING (name))
            LEFT JOIN (FROM superseded ANTI JOIN listed USING (name)) USING (name)
            """,
            [now],
        )
        self._save_table(self._superseded_file, _SUPERSEDED_SCHEMA, "superseded")
        self._save_table(self._rendered_file, _RENDERED_SCHEMA, "next WHERE identity IS NOT NULL")
        self._journal.writer.prepare_directory(truncate=True)

    def delete_superseded(self, deadline: float) -> int:
        """Delete the files that have been unlisted since the Unix time `deadline`. Count them."""
        deleted_count = 0
        query = f"SELECT name FROM superseded WHERE since <= {deadline!r}::DOUBLE"
        with ThreadPoolExecutor(_DELETE_THREAD_COUNT) as pool:
            for batch in self._index.query_batches(query):
                deleted_count += sum(pool.map(self._output.delete_image, batch[0].to_pylist()))
        return deleted_count

    def _load_table(self, name: str, file: Location) -> None:
        if file.is_file():
            with open_part(file) as part:
                for batch in part.iter_batches():
                    self._index.insert_table(name, pa.Table.from_batches([batch]))

    def _save_table(self, file: Location, schema: pa.Schema, relation: str) -> None:
        self._check_lease()
        query = f"SELECT {', '.join(schema.names)} FROM {relation}"
        with file.open_atomic() as temp_file, pq.ParquetWriter(temp_file, schema) as writer:
            for batch in self._index.query_batches(query):
                writer.write_table(batch.cast(schema))
