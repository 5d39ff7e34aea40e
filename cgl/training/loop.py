"""The training loop of both the GAN and the saliency networks. It needs no Ray."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from cgl.training.checkpoint import Checkpoint
from cgl.training.state import EpochRecord, TrainingState


class Trainer[Batch](Protocol):
    """What `run_training_loop` trains."""

    networks: Sequence[nn.Module]
    optimizers: Sequence[Optimizer]
    steps_per_epoch: int
    step_count: int

    def iterate_batches(self, first_step: int) -> Iterable[Batch]:
        """Yield one batch for each step from `first_step` (0-based) to the last."""

    def train_step(self, batch: Batch, progress: float) -> dict[str, float]:
        """Update the networks and return the losses. `progress` is 1 at the last step."""

    def finish_epoch(self, epoch: int, losses: dict[str, float]) -> EpochRecord:
        """Validate after `epoch` (1-based), and return its record. Every rank calls this."""

    def report_checkpoint(self, state: TrainingState) -> None:
        """Called on rank 0 after `state` has been saved."""


def run_training_loop[Batch](
    trainer: Trainer[Batch],
    checkpoint: Checkpoint,
    seed: int,
    rank: int = 0,
    checkpoint_seconds: float = math.inf,
) -> list[EpochRecord]:
    """Train from `checkpoint`, if it exists, to the last step. Return every epoch's record.

    Args:
        trainer: The networks, their data and their step.
        checkpoint: Rank 0 saves it after each epoch.
        seed: With the step and the rank, it seeds PyTorch, so no random state is stored.
        rank: This process's rank among the data-parallel workers.
        checkpoint_seconds: The interval of additional checkpoints within an epoch.
    """
    metadata = checkpoint.restore_state(trainer.networks, trainer.optimizers)
    state = TrainingState.from_metadata(metadata, trainer.steps_per_epoch)
    last_save_time = time.monotonic()
    for batch in trainer.iterate_batches(state.step):
        state.step += 1
        torch.manual_seed(np.random.default_rng([seed, state.step, rank]).integers(2**62))
        state.add_losses(trainer.train_step(batch, state.step / trainer.step_count))
        is_epoch_end = state.step % trainer.steps_per_epoch == 0
        if is_epoch_end:
            record = trainer.finish_epoch(len(state.epochs) + 1, state.pop_mean_losses())
            state.epochs.append(record)
        if rank == 0 and (is_epoch_end or time.monotonic() - last_save_time > checkpoint_seconds):
            checkpoint.save_state(trainer.networks, trainer.optimizers, state.to_metadata())
            trainer.report_checkpoint(state)
            last_save_time = time.monotonic()
    return state.epochs
