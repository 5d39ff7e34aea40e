"""Splitting a job's rows into shards, which are the unit of scheduling, retry and commit."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

type Rows = Iterable[dict[str, Any]] | pa.RecordBatchReader
type CommitShard = Callable[[int, pa.Table], pa.Table]
"""Stores the output of the shard with an index, in the worker. It returns what the driver gets.

A shard whose worker has died is processed again, so a second call must replace the first.
"""

DEFAULT_MAX_SHARD_SIZE = 64
# A stage takes this many photos through each step in turn.
_BATCH_SIZE = 8


def plan_shard_sizes(row_count: int, worker_count: int, max_size: int) -> list[int]:
    """Return sizes that sum to `row_count`.

    They grow at the start, for early results, and shrink at the end, so that no worker is idle
    for long. A worker holds two shards, so a shard gets at most half of its remaining rows.
    """
    min_size = min(_BATCH_SIZE, math.ceil(max_size / _BATCH_SIZE), row_count // worker_count) or 1
    sizes, planned_count = [], 0
    while remaining_count := row_count - planned_count:
        size = min(planned_count, remaining_count // 2) // worker_count
        sizes.append(min(max(size, min_size), max_size, remaining_count))
        planned_count += sizes[-1]
    return sizes


def split_shards(rows: Rows, sizes: Iterable[int]) -> Iterator[pa.Table]:
    """Yield a table for each of `sizes`. `rows` is read lazily."""
    if not isinstance(rows, pa.RecordBatchReader):
        iterator = iter(rows)
        yield from (pa.Table.from_pylist(list(islice(iterator, size))) for size in sizes)
        return
    buffer = pa.Table.from_batches([], rows.schema)
    for size in sizes:
        while len(buffer) < size:
            buffer = pa.Table.from_batches([*buffer.to_batches(), rows.read_next_batch()])
        yield buffer[:size]
        buffer = buffer[size:]
