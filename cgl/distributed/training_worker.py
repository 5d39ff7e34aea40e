"""The function that Ray Train runs in each worker."""

import math
import time
from functools import partial
from typing import Any

import cv2
import ray.train
import ray.train.torch
import torch
from threadpoolctl import threadpool_limits
from torch import distributed

from cgl.distributed.data_streaming import stream_examples
from cgl.distributed.training_events import CheckpointEvent, WorkerError
from cgl.errors import CglError
from cgl.training.gan_trainer import GanTrainer, Replica
from cgl.training.loop import run_training_loop
from cgl.training.poster_index import PosterIndex
from cgl.training.state import TrainingState
from cgl.training.training_run import TrainingRun

CONTROLLER_POLL_SECONDS = 0.5
# `ray.train.report` blocks until a poll has taken the previous report.
_MIN_REPORT_INTERVAL_SECONDS = 2 * CONTROLLER_POLL_SECONDS


def train_replica(run: TrainingRun, index: PosterIndex, thread_count: int) -> None:
    """Train from the latest checkpoint to the last step. Raises only CglError and WorkerError."""
    spec = run.spec
    try:
        cv2.setNumThreads(1)
        threadpool_limits(1, user_api="blas")
        torch.set_num_threads(thread_count)
        device = ray.train.torch.get_device()
        # On a GPU worker, the CPUs are free for data loading.
        loader_count = spec.loaders or (max(2, thread_count) if device.type == "cuda" else 1)
        replica = Replica(
            rank=ray.train.get_context().get_world_rank(),
            device=device,
            wrap_network=partial(ray.train.torch.prepare_model, move_to_device=False),
            stream_examples=partial(stream_examples, loaders=loader_count),
        )
        trainer = _ReportingTrainer(run, index, replica)
        run_training_loop(
            trainer, run.latest_checkpoint, spec.seed, replica.rank, spec.checkpoint_seconds
        )
    except CglError:
        raise
    except Exception as error:
        raise WorkerError.from_exception(error) from None


class _ReportingTrainer(GanTrainer):
    """Reports rank 0's latest checkpoint before the next step, where all ranks take part."""

    def __init__(self, run: TrainingRun, index: PosterIndex, replica: Replica) -> None:
        super().__init__(run, index, replica)
        self._pending_event: CheckpointEvent | None = None
        self._reported_epoch_count, self._report_time = 0, -math.inf

    def report_checkpoint(self, state: TrainingState) -> None:
        super().report_checkpoint(state)
        self._pending_event = CheckpointEvent(
            state.step, state.epochs[self._reported_epoch_count :]
        )

    def train_step(self, batch: Any, progress: float) -> dict[str, float]:
        is_due = time.monotonic() - self._report_time >= _MIN_REPORT_INTERVAL_SECONDS
        events = [self._pending_event if is_due else None]
        # `ray.train.report` is a barrier, and only rank 0 knows when it has saved.
        if distributed.is_initialized():
            distributed.broadcast_object_list(events)
        if event := events[0]:
            ray.train.report(event._asdict())
            self._reported_epoch_count += len(event.epochs)
            self._pending_event, self._report_time = None, time.monotonic()
        return super().train_step(batch, progress)
