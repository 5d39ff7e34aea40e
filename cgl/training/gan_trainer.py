"""The GAN's data, validation and checkpoints on one data-parallel worker. It needs no Ray."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import distributed, nn
from torch.optim import Optimizer

from cgl.errors import CglError
from cgl.storage.prefetch import prefetch_items
from cgl.training.content_gan import ContentGan
from cgl.training.dataloader import TrainingDataLoader
from cgl.training.examples import Examples, build_examples
from cgl.training.gan import Batch, Gan
from cgl.training.loop import run_training_loop
from cgl.training.monitoring import write_epoch_summary
from cgl.training.poster_index import PosterIndex
from cgl.training.state import EpochRecord, TrainingState
from cgl.training.training_run import (
    Networks,
    TrainingRun,
    create_content_networks,
    create_networks,
)
from cgl.training.validation import Validator


@dataclass(frozen=True)
class Replica:
    """One data-parallel worker.

    Attributes:
        stream_examples: Loads the batches of a loader's step ranges, in order.
        rank: Rank 0 validates and writes the checkpoints.
        device: Where the networks train.
        wrap_network: Applies DDP.
    """

    stream_examples: Callable[[TrainingDataLoader, Sequence[range]], Iterable[Examples]]
    rank: int = 0
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    wrap_network: Callable[[nn.Module], nn.Module] = lambda network: network


def train_gan(run: TrainingRun, index: PosterIndex, replica: Replica) -> None:
    """Train from the latest checkpoint of `run` to the last step."""
    trainer, spec = GanTrainer(run, index, replica), run.spec
    run_training_loop(
        trainer, run.latest_checkpoint, spec.seed, replica.rank, spec.checkpoint_seconds
    )


def move_to_device(networks: Networks, device: torch.device, use_compile: bool) -> None:
    """Move `networks` in place, as channels-last. `use_compile` applies to CUDA only."""
    for network in networks:
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if use_compile and device.type == "cuda":
            # In place, so that the weight keys do not change.
            for module in (network.encoder, *network.decoder):
                module.compile(dynamic=False)
    # A worker's batches all have one shape.
    torch.backends.cudnn.benchmark = True


def iterate_batches(
    loader: TrainingDataLoader, replica: Replica, first_step: int
) -> Iterator[Batch]:
    """Yield the batches from `first_step` on. Each is copied to the device one step ahead."""
    stream = replica.stream_examples(loader, loader.list_step_ranges(first_step))
    return prefetch_items(Batch.from_examples(examples, replica.device) for examples in stream)


class GanTrainer:
    """The `Trainer` of the generator and the discriminator."""

    def __init__(self, run: TrainingRun, index: PosterIndex, replica: Replica) -> None:
        self._run, self._replica = run, replica
        self._loader = TrainingDataLoader(index, run.spec, replica.rank)
        self.steps_per_epoch = self._loader.steps_per_epoch
        self.step_count = self._loader.step_count
        is_resumed = run.latest_checkpoint.has_state()
        spec, wrap_network = run.spec, replica.wrap_network
        networks = create_networks(spec, load_initial_weights=not is_resumed)
        move_to_device(networks, replica.device, spec.compile)
        content_networks = create_content_networks(spec, load_initial_weights=not is_resumed)
        self.networks: Sequence[nn.Module] = (*networks, *(content_networks or ()))
        self._generator = networks[0]
        self._gan = None if spec.decoders == "content" else Gan(spec, *networks, wrap_network)
        self._content_gan = None
        if content_networks:
            nn.ModuleList(content_networks).to(replica.device)
            encoder = self._generator.encoder
            self._content_gan = ContentGan(spec, encoder, *content_networks, wrap_network)
        self.optimizers: Sequence[Optimizer] = [
            optimizer
            for gan in (self._gan, self._content_gan)
            if gan
            for optimizer in gan.optimizers
        ]
        self._validator = None
        if replica.rank == 0:
            rows = index.read_rows(index.validation_indices)
            self._validator = Validator(rows)
            examples = build_examples(rows, spec, np.random.default_rng(0))
            self._validation_batch = Batch.from_examples(examples, replica.device)

    def iterate_batches(self, first_step: int) -> Iterator[Batch]:
        return iterate_batches(self._loader, self._replica, first_step)

    def train_step(self, batch: Batch, progress: float) -> dict[str, float]:
        losses = self._gan.train_step(batch, progress) if self._gan else {}
        if self._content_gan:
            inputs = (batch.images, batch.log_aspects, batch.content)
            losses |= self._content_gan.train_step(*inputs, progress)
        return losses

    def finish_epoch(self, epoch: int, losses: dict[str, float]) -> EpochRecord:
        digests = _gather_replica_digests(self.networks)
        if self._validator is None:
            return {"epoch": epoch, "losses": losses, "validation": {}}
        # Validation has other input shapes, each of which would be compiled.
        with torch.compiler.set_stance("force_eager"):
            result = self._validator.validate_generator(self._generator)
            if self._content_gan:
                batch = self._validation_batch
                inputs = (batch.images, batch.log_aspects, batch.content)
                result.metrics["content_iou"] = self._content_gan.compute_mean_iou(*inputs)
        failed_checks = result.failed_checks if self._gan else []
        record: EpochRecord = {
            "epoch": epoch,
            "losses": losses,
            "validation": result.metrics,
            "problems": failed_checks,
            "replica_digests": digests,
        }
        write_epoch_summary(self._run.directory, record, self._validator.canvases, result.samples)
        if not failed_checks:
            self._run.last_good_checkpoint.save_state(self.networks, [], {"epoch": epoch})
        return record

    def report_checkpoint(self, state: TrainingState) -> None:
        self._run.write_history(state.step, state.epochs)


def _gather_replica_digests(networks: Sequence[nn.Module]) -> list[str]:
    """Return each worker's digest of its parameters. Raises CglError unless all are equal."""
    digest = hashlib.sha256()
    for parameter in nn.ModuleList(networks).parameters():
        digest.update(parameter.detach().cpu().numpy().tobytes())
    digests = [digest.hexdigest()[:16]]
    if distributed.is_initialized():
        digests *= distributed.get_world_size()
        distributed.all_gather_object(digests, digests[0])
    if len(set(digests)) > 1:
        raise CglError(f"the workers' parameters differ; their digests are {digests}")
    return digests
