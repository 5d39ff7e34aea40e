"""The Ray actor that runs a stage, and isolates the rows that kill it."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import ray

from cgl.distributed.error_log import MAX_ENTRY_COUNT, compute_traceback_id, format_traceback
from cgl.distributed.shards import CommitShard
from cgl.distributed.stage import ShardProcessor, Stage, describe_unexpected_exception
from cgl.distributed.worker_process import configure_worker_process
from cgl.errors import CglError, ImageError
from cgl.storage import Location
from cgl.storage.exhaustion import describe_exhaustion

MAX_ROW_ATTEMPTS = 2
# Without a free descriptor, Ray blocks in the call that would report the shortage.
_RESERVED_DESCRIPTOR_COUNT = 8


def store_shard(shard: pa.Table) -> ray.ObjectRef[bytes]:
    """Put `shard` in the object store, compressed. Ray spills it to disk if the store is full."""
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, shard.schema, options=options) as writer:
        writer.write_table(shard)
    return ray.put(sink.getvalue().to_pybytes())


@ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)
class ShardTracker:
    """Hands out shards, counts attempts and collects errors. It outlives the workers."""

    def __init__(self, shards: list[ray.ObjectRef[bytes]]) -> None:
        self._shards = shards
        self._attempt_counts: Counter[tuple[int, int | None]] = Counter()
        self._tracebacks: dict[str, str] = {}
        self._fatal_error: Exception | None = None

    def begin_shard(self, shard_index: int) -> tuple[int, ray.ObjectRef[bytes]]:
        """Return the number of this attempt, from 1, and the result of `store_shard`."""
        return self.begin_row(shard_index, None), self._shards[shard_index]

    def begin_row(self, shard_index: int, row_index: int | None) -> int:
        """Return the number of attempts that have not ended, including this one."""
        self._attempt_counts[shard_index, row_index] += 1
        return self._attempt_counts[shard_index, row_index]

    def end_row(self, shard_index: int, row_index: int) -> None:
        del self._attempt_counts[shard_index, row_index]

    def add_traceback(self, traceback_id: str, text: str) -> None:
        if len(self._tracebacks) < MAX_ENTRY_COUNT:
            self._tracebacks.setdefault(traceback_id, text)

    def get_tracebacks(self) -> dict[str, str]:
        return self._tracebacks

    def set_fatal_error(self, error: Exception) -> None:
        """Keep the first error that stops the job, which Ray Data would wrap in its own."""
        self._fatal_error = self._fatal_error or error

    def get_fatal_errors(self) -> list[Exception]:
        """Return it in a list, since `ray.get` may raise a bare exception."""
        return [self._fatal_error] if self._fatal_error else []


class PoolContext(NamedTuple):
    make_stage: ray.ObjectRef[Callable[[], Stage]]
    commit_shard: CommitShard | None
    tracker: Any
    log_location: Location


class StageActor:
    """Maps a table that holds a shard's index to that shard's output.

    A shard whose worker has died is retried row by row, to find the row that causes it.
    """

    def __init__(self, context: PoolContext) -> None:
        self._context, self._tracker = context, context.tracker
        self._reserved_descriptors: list[int] = []
        with self._report_fatal_error():
            for _ in range(_RESERVED_DESCRIPTOR_COUNT):
                self._reserved_descriptors.append(os.open(os.devnull, os.O_RDONLY))
            configure_worker_process()
            stage = ray.get(context.make_stage)()
        self._processor = ShardProcessor(stage, self._report_exception, context.log_location)

    def __call__(self, task: pa.Table) -> pa.Table:
        index, commit_shard = task[0][0].as_py(), self._context.commit_shard
        attempt_number, stored_shard = ray.get(self._tracker.begin_shard.remote(index))
        shard = pa.ipc.open_stream(ray.get(stored_shard)).read_all()
        with self._report_fatal_error():
            if attempt_number == 1:
                output = self._processor.process_shard(shard)
            else:
                rows = range(len(shard))
                output = pa.concat_tables(self._process_row(shard, index, row) for row in rows)
            return commit_shard(index, output) if commit_shard else output

    def _process_row(self, shard: pa.Table, shard_index: int, row_index: int) -> pa.Table:
        row = shard.slice(row_index, 1)
        if ray.get(self._tracker.begin_row.remote(shard_index, row_index)) > MAX_ROW_ATTEMPTS:
            message = (
                f"the worker process exited in each of {MAX_ROW_ATTEMPTS} attempts to process this "
                "row alone; the usual causes are running out of memory and a decoder crash"
            )
            return self._processor.stage.build_error_output(row, ImageError("crashed", message))
        output = self._processor.process_shard(row)
        ray.get(self._tracker.end_row.remote(shard_index, row_index))
        return output

    def _report_exception(self, error: Exception) -> None:
        traceback_id, text = compute_traceback_id(error), format_traceback(error)
        ray.get(self._tracker.add_traceback.remote(traceback_id, text))

    @contextmanager
    def _report_fatal_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            while self._reserved_descriptors:
                os.close(self._reserved_descriptors.pop())
            self._report_exception(error)
            # Causes are lost in pickling, and the limits that apply are those of this process.
            if exhaustion_message := describe_exhaustion(error):
                error = CglError(f"a worker ran {exhaustion_message}")
            elif not isinstance(error, CglError | OSError):
                error = CglError(describe_unexpected_exception(error, self._context.log_location))
            ray.get(self._tracker.set_fatal_error.remote(error))
            raise error from None
