"""Joins the records of a product, wherever they are in the feed, in a temporary database.

DuckDB sorts slightly faster than SQLite, but needs several times the memory.
"""

import marshal
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import batched, groupby, islice
from operator import itemgetter

from cgl.catalog.records import Cells, Record
from cgl.errors import CglError

MAX_RECORDS_PER_PRODUCT = 20_000
_BATCH_SIZE = 256
_SELF, _CHILD, _PARENT = range(3)

RelationKeys = tuple[Iterable[str], Iterable[str], Iterable[str]]
"""The keys that identify a record, the keys of its parents, and the keys of its children."""


def group_records(
    records: Iterable[Record], get_key: Callable[[Cells], str]
) -> Iterator[list[Record]]:
    """Yield the records that share a key, in feed order. A record with an empty key is a group."""
    with _open_database() as database:
        database.execute("CREATE TABLE records (key, record)")
        database.executemany(
            "INSERT INTO records VALUES (?, ?)",
            ((get_key(r.cells) or r.position, _serialize_record(r)) for r in records),
        )
        # With an index, only the keys are sorted.
        database.execute("CREATE INDEX by_key ON records (key)")
        rows = database.execute("SELECT key, record FROM records ORDER BY key, rowid")
        for _, group in groupby(rows, itemgetter(0)):
            yield collect_group(_deserialize_record(blob) for _, blob in group)


def group_consecutive_records(
    records: Iterable[Record], is_first: Callable[[Cells], bool]
) -> Iterator[list[Record]]:
    """Yield each record that satisfies `is_first`, with the records that follow it."""
    group_count = 0

    def get_group_index(record: Record) -> int:
        nonlocal group_count
        group_count += is_first(record.cells)
        return group_count

    return (collect_group(group) for _, group in groupby(records, get_group_index))


def join_related_records(
    records: Iterable[Record], get_relation_keys: Callable[[Cells], RelationKeys]
) -> Iterator[tuple[Record, list[Record], list[Record]]]:
    """Yield each record in feed order, with its parents and its children.

    Either side may declare a relation. Of several records with one key, the first is joined.
    """
    with _open_database() as database:
        database.executescript("""
            CREATE TABLE records (position INTEGER PRIMARY KEY, record);
            CREATE TABLE keys (key, position);
            CREATE TABLE relations (key, position, role);
        """)
        for batch in batched(records, _BATCH_SIZE):
            keys, relations = [], []
            for position, cells, _ in batch:
                own_keys, parent_keys, child_keys = get_relation_keys(cells)
                keys += [(key, position) for key in own_keys if key]
                relations += [(key, position, _PARENT) for key in parent_keys if key]
                relations += [(key, position, _CHILD) for key in child_keys if key]
            blobs = [(record.position, _serialize_record(record)) for record in batch]
            database.executemany("INSERT INTO records VALUES (?, ?)", blobs)
            database.executemany("INSERT INTO keys VALUES (?, ?)", keys)
            database.executemany("INSERT INTO relations VALUES (?, ?, ?)", relations)
        database.executescript(f"""
            CREATE INDEX by_key ON keys (key, position);
            CREATE TABLE edges AS SELECT position AS origin, role,
                (SELECT min(position) FROM keys WHERE key = relations.key) AS target FROM relations;
            DELETE FROM edges WHERE target IS NULL OR target = origin;
            INSERT INTO edges SELECT target, {_PARENT + _CHILD} - role, origin FROM edges;
            INSERT INTO edges SELECT position, {_SELF}, position FROM records;
            CREATE INDEX by_origin ON edges (origin, role, target);
        """)
        rows = database.execute("""
            SELECT origin, role, record FROM edges CROSS JOIN records ON position = target
            ORDER BY origin, role, target
        """)
        for _, group in groupby(rows, itemgetter(0)):
            by_role = {
                role: collect_group(_deserialize_record(blob) for _, _, blob in role_rows)
                for role, role_rows in groupby(group, itemgetter(1))
            }
            yield by_role[_SELF][0], by_role.get(_PARENT, []), by_role.get(_CHILD, [])


def collect_group(records: Iterable[Record]) -> list[Record]:
    """Return `records` as a list. Raises CglError above `MAX_RECORDS_PER_PRODUCT`."""
    group = list(islice(records, MAX_RECORDS_PER_PRODUCT + 1))
    if len(group) > MAX_RECORDS_PER_PRODUCT:
        raise CglError(
            f"the product of the feed's record {group[0].position} exceeds the limit of "
            f"{MAX_RECORDS_PER_PRODUCT:,} rows"
        )
    return group


def _serialize_record(record: Record) -> bytes:
    filled_cells = {column: value for column, value in record.cells.items() if value}
    return marshal.dumps((record.position, filled_cells, record.error))


def _deserialize_record(blob: bytes) -> Record:
    return Record(*marshal.loads(blob))


@contextmanager
def _open_database() -> Iterator[sqlite3.Connection]:
    # An empty name gives a temporary file that is deleted even if the process is killed.
    with closing(sqlite3.connect("")) as database:
        try:
            yield database
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot sort the feed in the temporary directory: {error}") from error
