"""Throughput of one actor pool as its size doubles, with a stage that only sleeps."""

import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import ray

from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from cgl.distributed.actor_pool import map_rows
from cgl.distributed.local_cluster import isolate_local_ray
from cgl.storage import Location
from tests.support.waiting import wait_until

MAX_WORKER_COUNT = 64
# The time and the shard size of a photo without a brief.
SECONDS_PER_ROW, MAX_SHARD_SIZE = 0.025, 256
ROWS_PER_WORKER = 1200
_STARTUP_TIMEOUT_SECONDS = 1200


class SleepingStage:
    """Its first call waits for all workers, since their imports share this machine's cores."""

    def __init__(self, directory: Path, worker_count: int) -> None:
        self._directory, self._worker_count, self._start_time = directory, worker_count, 0.0

    def __call__(self, block: pa.Table) -> pa.Table:
        if not self._start_time:
            (self._directory / str(os.getpid())).touch()
            wait_until(self._have_all_started, _STARTUP_TIMEOUT_SECONDS)
            self._start_time = time.time()
        time.sleep(SECONDS_PER_ROW * len(block))
        return pa.table({"start_time": [self._start_time]})

    def _have_all_started(self) -> bool:
        return len(os.listdir(self._directory)) >= self._worker_count


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    max_count = context.scale_count(MAX_WORKER_COUNT, 2)
    counts = [1 << exponent for exponent in range(max_count.bit_length())]
    with isolate_local_ray():
        options = {"_system_config": {"enable_worker_prestart": False}, "log_to_driver": False}
        ray.init("local", num_cpus=max_count, include_dashboard=False, **options)
        try:
            throughputs = [_measure_pool(context.scratch_directory, count) for count in counts]
        finally:
            ray.shutdown()
    for count, (previous, current) in zip(counts[1:], pairwise(throughputs), strict=True):
        yield BenchmarkResult(
            f"Sleeping stage, throughput: {count} workers / {count // 2}",
            current / previous,
            Target(min_value=1.9),
        )
    yield BenchmarkResult(
        f"Sleeping stage, {counts[-1]} workers: throughput / its upper bound",
        throughputs[-1] * SECONDS_PER_ROW / counts[-1],
    )


def _measure_pool(scratch_directory: Path, worker_count: int) -> float:
    """Return the rows per second from the moment when all workers are up to the last result."""
    directory, row_count = scratch_directory / str(worker_count), ROWS_PER_WORKER * worker_count
    directory.mkdir()
    tables = map_rows(
        partial(SleepingStage, directory, worker_count),
        ({"index": index} for index in range(row_count)),
        row_count,
        worker_count,
        log_directory=Location.parse(scratch_directory),
        max_shard_size=MAX_SHARD_SIZE,
    )
    intervals = [(table["start_time"][0].as_py(), time.time()) for table in tables]
    return row_count / (intervals[-1][1] - min(start_time for start_time, _ in intervals))
