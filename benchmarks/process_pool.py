"""Throughput of a workload in one process per core, without Ray."""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import Any

import pyarrow as pa

from benchmarks.context import count_cores
from cgl.config.generation import GenerateSpec
from cgl.content.brief import Brief
from cgl.distributed.worker_process import configure_worker_process
from cgl.inference.design_worker import DesignWorker
from cgl.model_io.model_store import Model
from cgl.model_io.runners import RunnerFactory

Workload = Callable[[Sequence[Any]], None]
_SPAWN_CONTEXT = multiprocessing.get_context("spawn")
_STARTUP_TIMEOUT_SECONDS = 600


def measure_throughput_without_ray(
    create_workload: Callable[[], Workload], items: Sequence[Any], warmup_count: int = 4
) -> float:
    """Return the items per second of all processes, timed from the end of their warm-up."""
    process_count = count_cores()
    with (
        _SPAWN_CONTEXT.Manager() as manager,
        ProcessPoolExecutor(process_count, _SPAWN_CONTEXT) as pool,
    ):
        barrier = manager.Barrier(process_count, timeout=_STARTUP_TIMEOUT_SECONDS)
        futures = [
            pool.submit(
                _measure_shard, create_workload, items[index::process_count], warmup_count, barrier
            )
            for index in range(process_count)
        ]
        return sum(future.result() for future in futures)


def _measure_shard(
    create_workload: Callable[[], Workload],
    items: Sequence[Any],
    warmup_count: int,
    barrier: Barrier,
) -> float:
    configure_worker_process()
    try:
        workload = create_workload()
        workload(items[:warmup_count])
    finally:
        barrier.wait()
    start_time = time.perf_counter()
    workload(items)
    return len(items) / (time.perf_counter() - start_time)


def create_design_workload(
    model: str, runner_factory: RunnerFactory | None = None, allowed_buckets: tuple[str, ...] = ()
) -> Workload:
    """Wrap the worker of `generate`, which maps photo URIs to tables of ranked candidates."""
    spec = GenerateSpec(allow_bucket=allowed_buckets)
    worker = DesignWorker(Model.read(model), spec, Brief(), runner_factory)
    defaults = {
        "field_values": [],
        "category": None,
        "is_remote": False,
        "skip_if_not_image": False,
    }

    def design_photos(photos: Sequence[Path | str]) -> None:
        rows = [defaults | {"image_id": str(photo), "source": str(photo)} for photo in photos]
        if errors := worker(pa.Table.from_pylist(rows))["errors"].combine_chunks().flatten():
            raise RuntimeError(f"a photo failed, which invalidates the throughput: {errors[0]}")

    return design_photos
