"""A stage on threads of this process, for jobs that finish before Ray would have started."""

import os
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pyarrow as pa

from cgl.distributed.error_log import ErrorLog, compute_traceback_id, format_traceback
from cgl.distributed.shards import (
    DEFAULT_MAX_SHARD_SIZE,
    CommitShard,
    Rows,
    plan_shard_sizes,
    split_shards,
)
from cgl.distributed.stage import ShardProcessor, Stage
from cgl.storage import Location

_MAX_THREAD_COUNT = 8


def map_rows_in_threads(
    make_stage: Callable[[], Stage],
    rows: Rows,
    row_count: int,
    *,
    log_directory: Location,
    commit_shard: CommitShard | None = None,
) -> Generator[pa.Table]:
    """Yield the output for each shard of `rows`, in order. Each thread makes its own stage.

    The arguments are those of `actor_pool.map_rows`.
    """
    thread_state, error_log = threading.local(), ErrorLog(log_directory)

    def report_exception(error: Exception) -> None:
        error_log.add_tracebacks({compute_traceback_id(error): format_traceback(error)})

    def process_shard(index: int, shard: pa.Table) -> pa.Table:
        if not hasattr(thread_state, "processor"):
            stage = make_stage()
            thread_state.processor = ShardProcessor(stage, report_exception, error_log.location)
        output = thread_state.processor.process_shard(shard)
        return commit_shard(index, output) if commit_shard else output

    thread_count = min(os.process_cpu_count() or 1, _MAX_THREAD_COUNT)
    shards = split_shards(rows, plan_shard_sizes(row_count, thread_count, DEFAULT_MAX_SHARD_SIZE))
    with ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(process_shard, count(), shards, buffersize=2 * thread_count)
