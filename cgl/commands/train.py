"""`cgl train`: trains the generator and the discriminator, and writes a model directory."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from cgl.config.base import STARTER
from cgl.config.signature import implement_command
from cgl.config.training import TrainCommand, TrainSpec
from cgl.datasets.poster_store import list_data_directories
from cgl.distributed.trainer import run_distributed_training
from cgl.errors import UsageError
from cgl.model_io.model_store import (
    CONTENT_GENERATOR,
    DISCRIMINATOR,
    GENERATOR,
    SALIENCY,
    StoredSaliency,
    has_network,
    read_network,
    read_saliency,
)
from cgl.storage import Location, PathLike
from cgl.training.dataloader import TrainingDataLoader
from cgl.training.poster_index import PosterIndex
from cgl.training.state import EpochRecord, TrainingState
from cgl.training.training_run import TrainingRun

_MAX_IDS_SHOWN = 5


@implement_command(TrainCommand)
def train(
    data: PathLike,
    model: PathLike,
    spec: TrainSpec,
    report: Callable[[EpochRecord], None],
    notify: Callable[[str], None],
) -> list[EpochRecord]:
    """Train the layout GAN, and return each epoch's record. The same call resumes."""
    spec = _resolve_initial_model(spec)
    data_directory, model_directory = Location.parse(data), Location.parse(model)
    index = PosterIndex.from_directory(data_directory, spec.generator.slots)
    saliency = _select_saliency(spec, list_data_directories(data_directory))
    run = TrainingRun(model_directory, spec, data_directory, len(index.row_locations))
    if _predates_content_generator(run):
        spec = spec.model_copy(update={"decoders": "free"})
        run = dataclasses.replace(run, spec=spec)
    loader = TrainingDataLoader(index, spec)
    metadata = run.latest_checkpoint.read_metadata()
    if not metadata and (model_directory / f"{GENERATOR}.json").exists():
        raise UsageError(f"{model_directory} holds a model; train into a new directory")
    state = TrainingState.from_metadata(metadata, loader.steps_per_epoch)
    run.write_history(step := state.step, state.epochs)
    if index.oversized_ids:
        first_ids = ", ".join(index.oversized_ids[:_MAX_IDS_SHOWN])
        notify(
            f"Skipped {len(index.oversized_ids):,} posters with more elements than the "
            f"{spec.generator.slots} generator.slots: {first_ids}"
        )
    action = f"Resuming at step {step:,} of" if step else "Training for"
    notify(
        f"{action} {loader.step_count:,} steps: "
        f"{loader.epoch_count:,} epochs of {len(index.training_indices):,} posters"
    )

    failure = (
        run_distributed_training(run, index, report, notify) if step < loader.step_count else None
    )
    if warning := run.export_model(saliency, failure):
        notify(f"Warning: {warning}")
    return run.read_history().epochs


def _predates_content_generator(run: TrainingRun) -> bool:
    """Return whether the run resumes or fine-tunes a model that has only the free decoder."""
    spec, checkpoint = run.spec, run.latest_checkpoint
    if "decoders" in spec.model_fields_set:
        return False
    if checkpoint.has_state():
        return "decoders" not in checkpoint.read_settings()
    # A few hundred posters cannot train a content generator from scratch.
    return spec.init is not None and not has_network(spec.init, CONTENT_GENERATOR)


def _resolve_initial_model(spec: TrainSpec) -> TrainSpec:
    """Take the network options from `spec.init`, and make that path absolute for the workers."""
    if not spec.init:
        return spec
    changes: dict[str, Any] = {}
    if spec.init != STARTER:
        changes["init"] = str(Location.parse(spec.init))
    networks = {GENERATOR: GENERATOR, DISCRIMINATOR: DISCRIMINATOR}
    if has_network(spec.init, CONTENT_GENERATOR):
        networks["content"] = CONTENT_GENERATOR
    for name, network in networks.items():
        requested = getattr(spec, name)
        changes[name] = type(requested).load(**read_network(spec.init, network).settings)
        for key in requested.model_fields_set:
            if getattr(requested, key) != getattr(changes[name], key):
                raise UsageError(
                    f"{name}.{key} is {getattr(requested, key)}, but the init model "
                    f"has {getattr(changes[name], key)}"
                )
    return spec.model_copy(update=changes)


def _select_saliency(spec: TrainSpec, data_directories: Sequence[Location]) -> StoredSaliency:
    """Return `spec.saliency`, or by default the network that made the training data's maps."""
    prepared = next(
        (directory for directory in data_directories if (directory / f"{SALIENCY}.json").is_file()),
        None,
    )
    return read_saliency(spec.saliency or prepared or spec.init or STARTER)
