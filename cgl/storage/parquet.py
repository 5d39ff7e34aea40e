"""Parquet tables stored as a directory of numbered parts."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cgl.errors import CglError
from cgl.storage.atomic import TEMP_FILE_PATTERN
from cgl.storage.location import Location
from cgl.storage.prefetch import map_with_prefetch

_PART_NAME_PATTERN = re.compile(r"part-\d{6}\.parquet")
_PART_BYTES = 64 << 20
_DEFAULT_ROW_GROUP_SIZE = 16_384
_SAVE_SECONDS = 10
_MIGRATION_THREAD_COUNT = 3


class PartWriter:
    """Appends tables to a directory of parts. Each write is atomic.

    The last part is rewritten every _SAVE_SECONDS until it holds _PART_BYTES, so that a killed job
    loses few rows and the parts still grow large.

    Args:
        directory: The directory of the parts.
        schema: The schema of every part.
        row_group_size: The maximum number of rows in a row group.
        before_write: May prevent a write by raising; usually a lease check.

    Attributes:
        row_count: The number of rows that this writer has appended.
    """

    def __init__(
        self,
        directory: Location,
        schema: pa.Schema,
        row_group_size: int = _DEFAULT_ROW_GROUP_SIZE,
        before_write: Callable[[], None] = lambda: None,
    ) -> None:
        self.row_count = 0
        self._directory, self._schema = directory, schema
        self._row_group_size, self._before_write = row_group_size, before_write
        self._first_part = get_part_location(directory, 0)
        self._part_index: int | None = None
        self._buffered_tables: list[pa.Table] = []
        self._buffered_bytes = 0
        self._is_dirty = False
        self._flushed_at = time.monotonic()

    def prepare_directory(self, truncate: bool) -> None:
        """Delete leftover temporary files, and with `truncate` all rows.

        The first part always exists, so that the directory is a readable table at any moment.
        """
        parts = list_parts(self._directory)
        if truncate or not parts:
            self.write_part(self._first_part, self._schema.empty_table())
        temp_files = [
            file for file in self._directory.list_files() if TEMP_FILE_PATTERN.fullmatch(file.name)
        ]
        for file in temp_files + [part for part in parts if truncate and part != self._first_part]:
            file.delete()

    def migrate_parts(self) -> None:
        """Rewrite the parts of an earlier format, so that the directory has one schema."""

        def migrate_part(file: Location) -> None:
            with open_part(file) as part:
                is_current = part.schema_arrow.equals(self._schema)
            if not is_current:
                self.write_part(file, migrate_table(read_part(file), self._schema))

        list(map_with_prefetch(migrate_part, list_parts(self._directory), _MIGRATION_THREAD_COUNT))

    def append_table(self, table: pa.Table) -> None:
        """Buffer `table`, and flush if the part is full or _SAVE_SECONDS have passed."""
        if not table.num_rows:
            return
        if self._part_index is None:
            self._reopen_last_part()
        self.row_count += table.num_rows
        self._buffered_tables.append(table)
        self._buffered_bytes += table.nbytes
        self._is_dirty = True
        is_due = time.monotonic() - self._flushed_at > _SAVE_SECONDS
        if is_due or self._buffered_bytes >= _PART_BYTES:
            self.flush_rows()

    def flush_rows(self) -> None:
        """Write the buffered rows."""
        if self._part_index is None or not self._is_dirty:
            return
        table = pa.concat_tables(self._buffered_tables).combine_chunks()
        self._buffered_tables = [table]
        self.write_part(get_part_location(self._directory, self._part_index), table)
        self._is_dirty, self._flushed_at = False, time.monotonic()
        if self._buffered_bytes >= _PART_BYTES:
            self._part_index += 1
            self._buffered_tables, self._buffered_bytes = [], 0

    def keep_rows(self, parts: Sequence[Location], mask: np.ndarray) -> None:
        """Merge `parts` into the first of them, with only their rows in the boolean `mask`.

        Call it before `append_table`. The other parts are deleted first, so a kill may lose
        their rows, but never duplicates them.
        """
        table = self._schema.empty_table()
        if mask.any():
            table = pa.concat_tables(map(read_part, parts)).filter(mask)
        is_first_kept = bool(len(table)) or parts[0] == self._first_part
        self._before_write()
        for part in parts[is_first_kept:]:
            part.delete()
        if is_first_kept:
            self.write_part(parts[0], table)

    def write_part(self, part: Location, table: pa.Table) -> None:
        """Create or replace `part` with `table`."""
        content = encode_part(table, self._row_group_size)
        self._before_write()
        part.write_bytes(content)

    def _reopen_last_part(self) -> None:
        last_part = list_parts(self._directory)[-1]
        self._part_index = get_part_index(last_part)
        table = read_part(last_part).cast(self._schema)
        if table.nbytes < _PART_BYTES / 2:
            self._buffered_tables, self._buffered_bytes = [table], table.nbytes
        else:
            self._part_index += 1


def migrate_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return `table` in `schema`. Fields that it lacks are null."""
    for field in schema:
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table.select(schema.names).cast(schema)


def get_part_location(directory: Location, index: int) -> Location:
    return directory / f"part-{index:06}.parquet"


def get_part_index(part: Location) -> int:
    return int(part.name.removeprefix("part-").removesuffix(".parquet"))


def encode_part(table: pa.Table, row_group_size: int = _DEFAULT_ROW_GROUP_SIZE) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", row_group_size=row_group_size)
    return sink.getvalue().to_pybytes()


def list_parts(directory: Location) -> list[Location]:
    """Return the parts directly in `directory`, in order."""
    return [
        file
        for file in directory.list_files()
        if _PART_NAME_PATTERN.fullmatch(file.name) and file == directory / file.name
    ]


@contextmanager
def open_part(file: Location, pre_buffer: bool = True) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file, or raise CglError if it is corrupt.

    Args:
        file: Any Parquet file.
        pre_buffer: On S3, whether to merge the reads of a row group into few requests.
    """
    try:
        with file.open() if file.on_s3 else pa.OSFile(file.path) as stream:
            yield pq.ParquetFile(stream, pre_buffer=pre_buffer and file.on_s3)
    except pa.ArrowInvalid as error:
        raise CglError(f"{file} is damaged: {error}") from error


def read_part(file: Location, columns: Sequence[str] | None = None) -> pa.Table:
    """Read `columns`, or all columns, of one part."""
    with open_part(file) as part:
        return part.read(columns)


def read_parts(directory: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Yield one table per part, in write order. No appended table spans two parts."""
    for file in list_parts(directory):
        yield read_part(file, columns)
