"""Trains the primary saliency network or its refiner, in one process with the data in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from cgl.config.training import SaliencySpec
from cgl.core.size import Size
from cgl.datasets.saliency_augmentation import augment_product, augment_scene
from cgl.datasets.saliency_data import (
    MaskedPhoto,
    decode_masked_photo,
    load_self_masked_products,
    read_mask_rows,
)
from cgl.errors import CglError, UsageError
from cgl.inference.saliency_stage import CascadePredictor
from cgl.model_io.accelerated import make_autocast_factory
from cgl.model_io.export import load_weights, store_saliency, store_saliency_refiner
from cgl.model_io.model_store import SALIENCY, CustomSaliency, SaliencyCascade, read_saliency
from cgl.model_io.runners import OnnxRunner, Runner
from cgl.model_io.torch_runner import TorchRunner
from cgl.models.inputs import build_saliency_input, decode_saliency_logits
from cgl.models.saliency import BACKBONE, SaliencyModelBase, SaliencyNetwork
from cgl.models.saliency_refiner import TRANSFORMER, SaliencyRefiner
from cgl.storage import Location
from cgl.training.checkpoint import Checkpoint
from cgl.training.loop import run_training_loop
from cgl.training.losses import compute_mask_loss
from cgl.training.optimization import clip_gradients, create_saliency_optimizer, step_optimizers
from cgl.training.schedule import compute_cosine_lr_scale
from cgl.training.state import EpochRecord, TrainingState

_VALIDATION_STRIDE = 40
_MAX_GRADIENT_NORM = 2.0
_COARSE_LOSS_WEIGHT = 0.4


def train_saliency_model(
    spec: SaliencySpec,
    masks: Location,
    output_directory: Location,
    report: Callable[[EpochRecord], None],
) -> list[EpochRecord]:
    """Train or resume, write the saliency model, and return every epoch's record.

    Args:
        spec: The training options.
        masks: Parquet files with `image` and `mask` columns.
        output_directory: Receives the checkpoint and the model files.
        report: Receives the record of each finished epoch.
    """
    settings = spec.model_dump(mode="json") | {"masks": str(masks)}
    checkpoint = Checkpoint(output_directory / "saliency-checkpoint.safetensors", settings)
    if not checkpoint.read_metadata() and (output_directory / f"{SALIENCY}.json").exists():
        raise UsageError(f"{output_directory} holds a saliency network; train into a new directory")
    initial = read_saliency(spec.init) if spec.init else None
    if isinstance(initial, CustomSaliency):
        raise UsageError(f"{spec.init} holds an ONNX saliency network, which cannot be trained")
    photos = [decode_masked_photo(*row) for row in read_mask_rows(masks)]
    if len(photos) < 2:
        raise CglError(f"{masks} holds {len(photos)} photos; training needs at least 2")

    trainer = SaliencyTrainer(spec, initial, photos, report)
    epochs = run_training_loop(trainer, checkpoint, spec.seed)
    trainer.export_cascade().write_to(output_directory)
    return epochs


class SaliencyTrainer:
    """The `Trainer` of a saliency network. It resumes at epoch boundaries only.

    Args:
        spec: The training options.
        initial: The model of `spec.init`.
        photos: Every 40th is used for validation, and the others for training.
        report: Receives the record of each finished epoch.
    """

    def __init__(
        self,
        spec: SaliencySpec,
        initial: SaliencyCascade | None,
        photos: Sequence[MaskedPhoto],
        report: Callable[[EpochRecord], None],
    ) -> None:
        self._spec, self._initial, self._report = spec, initial, report
        self._scenes = [photo for index, photo in enumerate(photos) if index % _VALIDATION_STRIDE]
        self._validation_photos = photos[::_VALIDATION_STRIDE]
        self._products = (
            list(load_self_masked_products(Location.parse(spec.products))) if spec.products else []
        )
        self.steps_per_epoch = max(1, len(self._scenes) // spec.batch_size)
        self.step_count = spec.epochs * self.steps_per_epoch

        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._autocast = make_autocast_factory(spec.precision, self._device)
        self._network = _create_network(spec, initial)
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._frozen = nn.ModuleList(self._network.list_frozen_modules()).requires_grad_(False)
        backbone_lr = spec.learning_rate * spec.backbone_lr_scale
        self.networks: Sequence[nn.Module] = [self._network]
        self.optimizers: Sequence[Optimizer] = [
            create_saliency_optimizer(self._network, spec.learning_rate, backbone_lr)
        ]
        self._baseline_metrics: dict[str, float] = {}
        if initial and spec.train_refiner:
            self._baseline_metrics["first_network_mae"] = self._measure_mae(
                OnnxRunner(initial.primary), initial.primary.settings["side"]
            )

    def iterate_batches(self, first_step: int) -> Iterator[list[MaskedPhoto]]:
        spec = self._spec
        for epoch_index in range(first_step // self.steps_per_epoch, spec.epochs):
            rng, side = np.random.default_rng([spec.seed, epoch_index]), self._get_side(epoch_index)
            order = rng.permutation(len(self._scenes))
            for indices in np.resize(order, (self.steps_per_epoch, spec.batch_size)):
                yield [
                    augment_product(self._products, self._scenes[index], side, rng)
                    if self._products and rng.random() < spec.product_fraction
                    else augment_scene(self._scenes[index], side, rng)
                    for index in indices
                ]

    def train_step(self, batch: list[MaskedPhoto], progress: float) -> dict[str, float]:
        self._network.train().zero_grad()
        self._frozen.eval()
        pixels = torch.from_numpy(np.stack([photo.pixels for photo in batch])).to(self._device)
        masks = torch.from_numpy(np.stack([photo.mask for photo in batch])).to(self._device)
        targets = masks[:, None] / 255
        with self._autocast():
            fine, coarse = self._network.compute_logits(pixels)
        loss = compute_mask_loss(fine.float(), targets)
        loss = loss + _COARSE_LOSS_WEIGHT * compute_mask_loss(coarse.float(), targets)
        loss.backward()
        clip_gradients({"saliency network": self._network}, _MAX_GRADIENT_NORM, progress)
        step_optimizers(self.optimizers, compute_cosine_lr_scale(progress))
        return {"mask": loss.item()}

    def finish_epoch(self, epoch: int, losses: dict[str, float]) -> EpochRecord:
        mae = self._measure_mae(TorchRunner(self._network.eval()), self._get_side(epoch - 1))
        validation = {"mae": mae, **self._baseline_metrics}
        return {"epoch": epoch, "losses": losses, "validation": validation}

    def report_checkpoint(self, state: TrainingState) -> None:
        self._report(state.epochs[-1])

    def export_cascade(self) -> SaliencyCascade:
        """Return the trained model. Raises CglError if a refiner increases the validation error."""
        if not (self._initial and isinstance(self._network, SaliencyRefiner)):
            # The initial model's refiner is dropped: it would override the new primary network.
            return SaliencyCascade(store_saliency(self._network, self._spec.side))
        side = self._initial.primary.settings["side"]
        cascade = replace(self._initial, refiner=store_saliency_refiner(self._network, side))
        predictor = CascadePredictor(cascade, OnnxRunner)
        mae = self._measure_mae(lambda images: [predictor.predict_batch(images)], side)
        if mae > (baseline := self._baseline_metrics["first_network_mae"]):
            raise CglError(
                f"this refiner raises the held-out error from {baseline:.4f} to {mae:.4f}, so it "
                "is not written. Use the primary network alone, or train with more masks or epochs"
            )
        return cascade

    def _get_side(self, epoch_index: int) -> int:
        spec = self._spec
        return spec.warmup_side if epoch_index < spec.warmup_fraction * spec.epochs else spec.side

    def _measure_mae(self, runner: Runner, side: int) -> float:
        """Return the mean absolute error on the validation photos, at the size of their masks."""
        errors = []
        for photo in self._validation_photos:
            [[logits]] = runner(build_saliency_input(photo.pixels, side)[None])
            saliency = decode_saliency_logits(logits, Size.from_array(photo.mask))
            errors.append(np.abs(saliency - photo.mask / 255).mean())
        return float(np.mean(errors))


def _create_network(spec: SaliencySpec, initial: SaliencyCascade | None) -> SaliencyModelBase:
    torch.manual_seed(spec.seed)
    stored = initial and (initial.refiner if spec.train_refiner else initial.primary)
    network_class = SaliencyRefiner if spec.train_refiner else SaliencyNetwork
    try:
        network = network_class(spec.pretrained and not stored)
    except OSError as error:
        names = f"{BACKBONE} and {TRANSFORMER}" if spec.train_refiner else BACKBONE
        raise CglError(f"cannot download timm's {names}: {error}") from error
    if stored:
        load_weights(network, stored)
    return network
