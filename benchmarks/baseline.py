"""The denominators of the speed ratios: a direct implementation of the paper, in eager fp32."""

import time
from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import override

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from benchmarks.context import JOBS_DIRECTORY, count_cores
from benchmarks.timing import measure_median_seconds
from cgl.config.networks import GeneratorSpec
from cgl.config.training import TrainSpec
from cgl.models import constraints
from cgl.models.discriminator import encode_prediction, encode_targets
from cgl.models.generator import Generator, Prediction
from cgl.training.gan import Batch, Gan
from cgl.training.gan_trainer import move_to_device
from cgl.training.losses import compute_discriminator_hinge, compute_generator_hinge
from cgl.training.training_run import create_networks

BATCH_SIZE = CANDIDATE_COUNT = 8
PAPER_SPEC = TrainSpec.load(JOBS_DIRECTORY / "train-paper.toml")
# A fraction of the training schedule at which the adversarial loss is active.
ADVERSARIAL_PROGRESS = 0.9


def decode_photos(photos: Sequence[Path], spec: GeneratorSpec) -> np.ndarray:
    """Decode at full size, and resize to uint8 [N, H, W, 3] at `spec.input_size`."""
    return np.stack([Image.open(path).convert("RGB").resize(spec.input_size) for path in photos])


def build_generator_inputs(pixels: np.ndarray, spec: GeneratorSpec) -> list[np.ndarray]:
    """Complete `pixels` [N, H, W, 3] with zero saliency, log aspects, constraints and noise."""
    image_count = len(pixels)
    return [
        np.pad(pixels, ((0, 0), (0, 0), (0, 0), (0, 1))),
        np.zeros(image_count, np.float32),
        np.zeros((image_count, CANDIDATE_COUNT, spec.slots, constraints.FEATURES), np.float32),
        np.zeros((image_count, CANDIDATE_COUNT, spec.noise_width), np.float32),
    ]


@cache
def _create_paper_generator() -> Generator:
    return Generator(PAPER_SPEC.generator).eval()


@torch.inference_mode()
def measure_baseline_throughput(photos: Sequence[Path]) -> float:
    """Return the images per second of decoding and the paper's generator, on all cores."""
    torch.set_num_threads(count_cores())
    spec, generator = PAPER_SPEC.generator, _create_paper_generator()

    def process_batch(batch: Sequence[Path]) -> None:
        generator(*map(torch.from_numpy, build_generator_inputs(decode_photos(batch, spec), spec)))

    process_batch(photos[:BATCH_SIZE])
    start_time = time.perf_counter()
    for batch in batched(photos, BATCH_SIZE):
        process_batch(batch)
    return len(photos) / (time.perf_counter() - start_time)


class BaselineGan(Gan):
    """Encodes the images again in each of the discriminator's three calls."""

    @override
    def run_adversarial_step(self, batch: Batch, samples: Prediction) -> tuple[Tensor, Tensor]:
        def score_layouts(layouts: Tensor) -> Tensor:
            inputs = (batch.images, batch.log_aspects, batch.constraints, layouts)
            return self.discriminator(*inputs)[0]

        generated = encode_prediction(samples)
        discriminator_loss = compute_discriminator_hinge(
            score_layouts(encode_targets(batch.targets)), score_layouts(generated.detach())
        )
        discriminator_loss.backward()
        self.discriminator.requires_grad_(False)
        generator_loss = compute_generator_hinge(score_layouts(generated))
        self.discriminator.requires_grad_(True)
        return discriminator_loss, generator_loss


def measure_step_seconds(
    spec: TrainSpec, batch: Batch, round_count: int, warmup_count: int = 1
) -> tuple[float, float]:
    """Return the median time of an adversarial training step: the baseline's, then cgl's."""
    device = batch.images.device
    generator, discriminator = create_networks(spec, load_initial_weights=False)
    fp32_spec = spec.model_copy(update={"precision": "fp32"})
    baseline_gan = BaselineGan(fp32_spec, generator.to(device), discriminator.to(device))
    networks = create_networks(spec, load_initial_weights=False)
    move_to_device(networks, device, spec.compile)
    gan = Gan(spec, *networks)
    baseline_seconds, seconds = measure_median_seconds(
        lambda: baseline_gan.train_step(batch, ADVERSARIAL_PROGRESS),
        lambda: gan.train_step(batch, ADVERSARIAL_PROGRESS),
        round_count=round_count,
        warmup_count=warmup_count,
    )
    return baseline_seconds, seconds
