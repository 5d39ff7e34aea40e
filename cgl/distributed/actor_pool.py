"""Runs a stage on one pool of Ray Data actors, which lasts for the whole job."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa
import ray

from cgl.distributed import cluster
from cgl.distributed.driver_state import extend_logging_suppression
from cgl.distributed.error_log import ErrorLog
from cgl.distributed.shards import (
    DEFAULT_MAX_SHARD_SIZE,
    CommitShard,
    Rows,
    plan_shard_sizes,
    split_shards,
)
from cgl.distributed.stage import Stage
from cgl.distributed.stage_actor import PoolContext, ShardTracker, StageActor, store_shard
from cgl.errors import CglError
from cgl.storage import Location

logger = logging.getLogger(__name__)

# The pool size limit on a cluster whose autoscaler limits are unknown.
_MAX_WORKER_COUNT = 4096
# On such a cluster, shards are small enough for this many workers, however few are running.
_MIN_PLANNED_WORKER_COUNT = 64
# Starting a worker takes longer than processing fewer photos.
_MIN_ROWS_PER_WORKER = 16
_MAX_SLOW_SHARD_SIZE = 4
# Each worker holds a CUDA context and its own copy of the networks.
_MAX_WORKERS_PER_GPU, _MAX_SLOW_WORKERS_PER_GPU = 16, 8
_TRACKER_TIMEOUT_SECONDS = 5
_LOG_INTERVAL_SECONDS = 1


class PoolSize(NamedTuple):
    """The workers that are requested at the start and at most, and the GPUs of each."""

    initial_count: int
    max_count: int
    gpu_fraction: float


def plan_pool(
    row_count: int, requested_count: int | None, gpu_count: int, is_slow: bool
) -> PoolSize:
    """Size the pool for the running nodes. The arguments are those of `map_rows`."""
    max_per_gpu = _MAX_SLOW_WORKERS_PER_GPU if is_slow else _MAX_WORKERS_PER_GPU
    capacity = min(cluster.count_cpus(), gpu_count * max_per_gpu or _MAX_WORKER_COUNT)
    max_count = min(
        requested_count or (capacity if cluster.is_local() else _MAX_WORKER_COUNT),
        math.ceil(row_count / (_MAX_SLOW_SHARD_SIZE if is_slow else _MIN_ROWS_PER_WORKER)),
    )
    initial_count = min(max_count, requested_count or capacity)
    gpu_fraction = 1 / min(max_per_gpu, math.ceil(initial_count / gpu_count)) if gpu_count else 0
    return PoolSize(initial_count, max_count, gpu_fraction)


def map_rows(
    make_stage: Callable[[], Stage],
    rows: Rows,
    row_count: int,
    worker_count: int | None = None,
    gpu_count: int = 0,
    *,
    log_directory: Location,
    is_slow: bool = False,
    max_shard_size: int | None = None,
    commit_shard: CommitShard | None = None,
) -> Generator[pa.Table]:
    """Yield the output for each shard of `rows`, in any order. Ray must be connected.

    Args:
        make_stage: Called once in each worker.
        rows: The input. It is moved to the object store before the workers start.
        row_count: The number of `rows`.
        worker_count: The maximum pool size. With None, the pool starts at the size of the
            running nodes, and grows with an autoscaling cluster.
        gpu_count: The number of GPUs that the workers share.
        log_directory: The directory whose `logs/` receives the workers' tracebacks.
        is_slow: Whether a row takes seconds, on large networks.
        max_shard_size: The default suits an output that the driver receives whole.
        commit_shard: Without it, the output is that of the stage.
    """
    if not row_count:
        return
    pool = plan_pool(row_count, worker_count, gpu_count, is_slow)
    planned_count = min(pool.max_count, max(pool.initial_count, _MIN_PLANNED_WORKER_COUNT))
    default_size = _MAX_SLOW_SHARD_SIZE if is_slow else DEFAULT_MAX_SHARD_SIZE
    sizes = plan_shard_sizes(row_count, planned_count, max_shard_size or default_size)
    logger.info(
        "Processing %d rows in %d shards, on %d workers (at most %d)",
        *(row_count, len(sizes), pool.initial_count, pool.max_count),
    )
    # The tasks hold only an index, since Ray Data takes its input as a list in the driver's memory.
    tasks = [pa.table({"shard_index": [index]}) for index in range(len(sizes))]
    shards = list(map(store_shard, split_shards(rows, sizes)))
    error_log, affinity = ErrorLog(log_directory), cluster.build_driver_affinity()
    tracker = ShardTracker.options(scheduling_strategy=affinity).remote(shards)  # type: ignore[attr-defined]
    context = PoolContext(ray.put(make_stage), commit_shard, tracker, error_log.location)
    is_small = row_count <= _MIN_ROWS_PER_WORKER and pool.max_count == 1
    map_tasks = _map_in_single_actor if is_small else _map_with_ray_data

    def save_tracebacks() -> None:
        with suppress(ray.exceptions.RayError):
            pending = tracker.get_tracebacks.remote()
            error_log.add_tracebacks(ray.get(pending, timeout=_TRACKER_TIMEOUT_SECONDS))

    try:
        next_log_time = 0.0
        for table in map_tasks(tasks, context, pool):
            if time.monotonic() >= next_log_time:
                save_tracebacks()
                next_log_time = time.monotonic() + _LOG_INTERVAL_SECONDS
            yield table
    except ray.exceptions.RayError as error:
        with suppress(ray.exceptions.RayError):
            pending = tracker.get_fatal_errors.remote()
            for fatal_error in ray.get(pending, timeout=_TRACKER_TIMEOUT_SECONDS):
                raise fatal_error from None
        raise CglError(f"the job failed: {cluster.get_error_summary(error)}") from error
    finally:
        if ray.is_initialized():
            save_tracebacks()
            ray.kill(tracker)


def _map_in_single_actor(
    tasks: list[pa.Table], context: PoolContext, pool: PoolSize
) -> Iterator[pa.Table]:
    """Starting Ray Data takes longer than processing a few rows."""
    make_remote = ray.remote(
        num_cpus=1, num_gpus=pool.gpu_fraction, max_restarts=-1, max_task_retries=-1
    )
    actor: Any = make_remote(StageActor).remote(context)
    try:
        for task in tasks:
            yield ray.get(actor.__call__.remote(task))
    finally:
        if ray.is_initialized():
            ray.kill(actor)


def _map_with_ray_data(
    tasks: list[pa.Table], context: PoolContext, pool: PoolSize
) -> Iterable[pa.Table]:
    import ray.data

    extend_logging_suppression()
    # Read and write tasks would wait forever on a cluster whose CPUs the actors hold.
    dataset = ray.data.from_blocks(tasks)
    dataset.context.enable_progress_bars = False
    output = dataset.map_batches(
        StageActor,
        fn_constructor_args=(context,),
        batch_format="pyarrow",
        batch_size=1,
        # The job starts with the first actor that is scheduled. Ray Data requests more nodes
        # while the pool is busy and below max_size.
        compute=ray.data.ActorPoolStrategy(
            min_size=1,
            initial_size=pool.initial_count,
            max_size=pool.max_count,
            max_tasks_in_flight_per_actor=2,
        ),
        num_cpus=1,
        num_gpus=pool.gpu_fraction,
    )
    return output.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
