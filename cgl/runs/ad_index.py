"""The ads that an output directory lists and those that it is to list, compared in DuckDB.

DuckDB spills to disk, so memory does not grow with the catalog.
"""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, groupby
from operator import itemgetter
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from cgl.core.ad_names import is_ad_name
from cgl.runs.ad_tables import AdRow
from cgl.runs.overrides import ORIGINAL_SIZE, Overrides, Rejection
from cgl.runs.product_states import Freshness, ProductStates, ProductStatus
from cgl.runs.shrink_guard import REMOVED_FROM_SOURCE, Shrinkage, find_wrong_ads

STALE = "stale"
"""The failure reason of a product whose candidates have been replaced in their origin."""

_MEMORY_LIMIT = "384MB"
_THREAD_COUNT = 2
_BATCH_SIZE = 65_536
_TABLES = """
    -- The live table.
    CREATE TABLE listed (image_id TEXT, column_name TEXT, name TEXT);
    -- The candidates to list.
    CREATE TABLE selected (
        image_id TEXT, column_name TEXT, identity UBIGINT, fingerprint BIGINT, expiry_time DOUBLE);
    -- The files of candidates, from this job or an earlier one.
    CREATE TABLE rendered (image_id TEXT, identity UBIGINT, name TEXT, expiry_time DOUBLE);
    CREATE TABLE failures (image_id TEXT, reason TEXT);
    -- The rejected ads. `size` is null for all those of a product.
    CREATE TABLE rejections (image_id TEXT, size TEXT);
    -- The next table.
    CREATE TABLE next (
        image_id TEXT, column_name TEXT, name TEXT, identity UBIGINT, expiry_time DOUBLE);
"""


class AdCounts(NamedTuple):
    """How the next table differs from the live one, in ads."""

    added: int
    updated: int
    unchanged: int
    removed: int


class AdIndex:
    """The tables of `_TABLES`. An ad is identified by its product and its column."""

    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self.database = database
        database.execute(_TABLES)

    @classmethod
    @contextmanager
    def open_temporary(cls, listed_rows: Iterable[AdRow]) -> Iterator["AdIndex"]:
        """Yield an index of the live table that has `listed_rows`."""
        with tempfile.TemporaryDirectory() as scratch:
            settings = {"memory_limit": _MEMORY_LIMIT, "threads": str(_THREAD_COUNT)}
            with duckdb.connect(config={**settings, "temp_directory": scratch}) as database:
                database.execute("SET enable_progress_bar = false")
                index = cls(database)
                cells = ((row.image_id, *cell) for row in listed_rows for cell in row.names.items())
                index.insert_rows("listed", ("image_id", "column_name", "name"), cells)
                yield index

    def insert_table(self, name: str, table: pa.Table) -> None:
        """Append to the table `name`, matching columns by name."""
        self.database.register("batch", table)
        self.database.execute(f"INSERT INTO {name} BY NAME FROM batch")
        self.database.unregister("batch")

    def insert_rows(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        for batch in batched(rows, _BATCH_SIZE):
            values = [list(column) for column in zip(*batch, strict=True)]
            self.insert_table(name, pa.table(values, names=list(columns)))

    def insert_rejections(self, overrides: Overrides) -> None:
        """A rejected ad is never kept from the live table, whatever happens to its product."""
        rows = [
            {"image_id": d.id, "size": None if d.size == ORIGINAL_SIZE else d.size}
            for decisions in overrides.values()
            for d in decisions.values()
            if isinstance(d, Rejection)
        ]
        schema = pa.schema({"image_id": pa.string(), "size": pa.string()})
        self.insert_table("rejections", pa.Table.from_pylist(rows, schema))

    def query_batches(self, query: str) -> Iterator[pa.Table]:
        """Stream a result, while other statements may run."""
        with self.database.cursor() as cursor:
            for batch in cursor.sql(query).to_arrow_reader(_BATCH_SIZE):
                yield pa.Table.from_batches([batch])

    def count_rows(self, relation: str) -> int:
        return int(self.database.execute(f"SELECT count(*) FROM {relation}").fetchall()[0][0])

    def read_rendered_identities(self) -> np.ndarray:
        """Return them in ascending order."""
        result = self.database.sql("SELECT identity FROM rendered ORDER BY identity")
        return np.asarray(result.to_arrow_table()[0].to_numpy())

    def discard_stale(self, states: ProductStates | None, now: float) -> int:
        """Deselect the products that are not current by `states`, and return their count."""
        self.database.execute("CREATE TABLE stale (image_id TEXT)")
        for rows in self.query_batches("SELECT DISTINCT image_id, fingerprint FROM selected"):
            is_stale = ~Freshness.from_states(states, rows, now).is_current
            self.insert_table("stale", rows.select(["image_id"]).filter(is_stale))
        self.database.execute("DELETE FROM selected WHERE image_id IN (FROM stale)")
        return self.count_rows("stale")

    def build_next_table(self, include_unrendered: bool = False) -> None:
        """List the selected ads that have a file. For a dry run, also the others, without names."""
        self.database.execute(f"""
            INSERT INTO next
            SELECT DISTINCT image_id, column_name, name, identity, selected.expiry_time
            FROM selected {"LEFT" if include_unrendered else ""} JOIN rendered
            USING (image_id, identity)
        """)

    def find_doubtful_ads(self, states: ProductStates, now: float) -> Shrinkage:
        """Find the listed ads of products that have no next ad, although theirs may be right.

        Such a product has left the source or has failed. The ads go in the table `doubtful`.
        """
        self.database.execute("CREATE TABLE doubtful AS FROM next LIMIT 0")
        shrinkage = Shrinkage(self.count_rows("listed"))
        for ads in self._read_unreplaced_ads():
            is_removed = states.look_up(ads["image_id"]).statuses == ProductStatus.REMOVED
            reasons = ads["reason"].fill_null("").to_numpy()
            causes = np.where(is_removed, REMOVED_FROM_SOURCE, reasons)
            is_doubtful = (causes != "") & ~find_wrong_ads(ads, states, now)
            shrinkage.counts += Counter(causes[is_doubtful].tolist())
            self.insert_table("doubtful", ads.drop_columns("reason").filter(is_doubtful))
        return shrinkage

    def keep_doubtful_ads(self) -> None:
        self.database.execute("INSERT INTO next FROM doubtful")

    def keep_unrefuted_ads(self, states: ProductStates, now: float, keep_unlisted: bool) -> None:
        """Add the listed ads that are not known to be wrong to the next table.

        Args:
            states: The latest product states.
            now: The current Unix time.
            keep_unlisted: Also keep those of products that are not valid in `states`, or that
                have the failure reason STALE.
        """
        for ads in self._read_unreplaced_ads():
            is_kept = ~find_wrong_ads(ads, states, now)
            if not keep_unlisted:
                is_kept &= states.look_up(ads["image_id"]).statuses == ProductStatus.VALID
                is_kept &= ads["reason"].fill_null("").to_numpy() != STALE
            # cgl knows nothing about a cell that it did not write.
            is_kept |= ~np.fromiter(map(is_ad_name, ads["name"].to_pylist()), bool)
            self.insert_table("next", ads.drop_columns("reason").filter(is_kept))

    def count_changes(self) -> AdCounts:
        [counts] = self.database.execute("""
            SELECT
                count(*) FILTER (listed.image_id IS NULL),
                count(*) FILTER (
                    listed.image_id = next.image_id AND listed.name IS DISTINCT FROM next.name),
                count(*) FILTER (listed.name = next.name),
                count(*) FILTER (next.image_id IS NULL)
            FROM listed FULL JOIN next
            ON listed.image_id = next.image_id AND listed.column_name = next.column_name
        """).fetchall()
        return AdCounts(*counts)

    def list_columns(self, expected_columns: Sequence[str]) -> list[str]:
        """Return `expected_columns`, then those that only ads of earlier settings have."""
        used = self.database.execute("SELECT DISTINCT column_name FROM next ORDER BY 1").fetchall()
        return list(dict.fromkeys([*expected_columns, *(name for (name,) in used)]))

    def read_next_rows(self) -> Iterator[AdRow]:
        """Yield them by id, so that the table does not depend on the order of the work."""
        batches = self.query_batches("SELECT image_id, column_name, name FROM next ORDER BY 1")
        cells = (
            cell for batch in batches for cell in zip(*batch.to_pydict().values(), strict=True)
        )
        for image_id, group in groupby(cells, itemgetter(0)):
            yield AdRow(image_id, {column: name for _, column, name in group})

    def _read_unreplaced_ads(self) -> Iterator[pa.Table]:
        """Yield the listed ads of the products that have no next ad, unless they are rejected."""
        return self.query_batches("""
            SELECT listed.*, identity, expiry_time, reason
            FROM (
                FROM listed ANTI JOIN next USING (image_id)
                ANTI JOIN rejections ON listed.image_id = rejections.image_id
                AND (size IS NULL OR size = split_part(listed.column_name, '_', 2))
            ) AS listed
            LEFT JOIN (
                SELECT name, min(identity) AS identity, min(expiry_time) AS expiry_time
                FROM rendered GROUP BY name
            ) USING (name)
            LEFT JOIN (
                SELECT image_id, min(reason) AS reason FROM failures GROUP BY image_id
            ) USING (image_id)
        """)
