"""Tables as one CSV or JSON Lines file. In CSV, users' text stays text in a spreadsheet."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from cgl.catalog.spreadsheets import FORMULA_STARTS
from cgl.runs.schema import CANDIDATE_SCHEMA, redact_sources
from cgl.storage import Location

EXPORT_SUFFIXES = (".csv", ".jsonl")
_INTERNAL_COLUMNS = ("likeness", "fingerprint", "link_version", "photo_version", "document")
_EXPORT_SCHEMA = pa.schema(f for f in CANDIDATE_SCHEMA if f.name not in _INTERNAL_COLUMNS)


@contextmanager
def open_candidate_export(file: Location) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends candidates, without the secrets in their URLs."""
    with open_table_writer(file, _EXPORT_SCHEMA) as append_rows:
        yield lambda candidates: append_rows(redact_sources(candidates))


@contextmanager
def open_table_writer(file: Location, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends the `schema` columns of a table."""
    is_csv = file.suffix == ".csv"
    cells = ", ".join(
        _build_csv_expression(field) if is_csv else f'"{field.name}"' for field in schema
    )
    options = "FORMAT csv, HEADER false" if is_csv else "FORMAT json"
    with (
        file.open_atomic() as temp_file,
        temp_file.open("wb") as output,
        tempfile.TemporaryDirectory() as scratch,
    ):
        output.write(f"{','.join(schema.names)}\n".encode() if is_csv else b"")
        chunk = Path(scratch, "chunk")

        def append_rows(table: pa.Table) -> None:
            if not len(table):
                return
            import duckdb

            with duckdb.connect() as database:
                database.register("chunk", table.select(schema.names))
                database.execute(f"COPY (SELECT {cells} FROM chunk) TO ? ({options})", [str(chunk)])
            with chunk.open("rb") as chunk_stream:
                shutil.copyfileobj(chunk_stream, output)

        yield append_rows


def _build_csv_expression(field: pa.Field) -> str:
    """Return the SQL for a cell. `field` is a column of cgl's, so its name is safe."""
    column = f'"{field.name}"'
    if pa.types.is_nested(field.type):
        return f"to_json({column})"
    if not pa.types.is_string(field.type):
        return column
    starts = ", ".join(str(ord(start)) for start in FORMULA_STARTS)
    return f"CASE WHEN unicode({column}) IN ({starts}) THEN '''' || {column} ELSE {column} END"
