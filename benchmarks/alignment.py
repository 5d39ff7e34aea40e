"""A small-scale version of the paper's table 3: train on drawn posters, test on clean photos."""

import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
from PIL import Image

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.layout_metrics import compute_mean_metrics, read_ecssd
from benchmarks.result import BenchmarkResult, Target
from cgl.config.training import TrainSpec
from cgl.core.layout import Layout
from cgl.datasets import drawn_posters
from cgl.distributed import cluster
from cgl.imaging.decoding import load_photo
from cgl.imaging.encoding import write_jpeg
from cgl.inference.generator_stage import GeneratorStage
from cgl.inference.saliency_stage import SaliencyStage
from cgl.layout.framing import build_native_canvas
from cgl.model_io.model_store import read_saliency
from cgl.model_io.torch_runner import TorchRunner
from cgl.models.generator import Sampler
from cgl.storage import Location
from cgl.training.gan_trainer import Replica, train_gan
from cgl.training.poster_index import PosterIndex
from cgl.training.training_run import TrainingRun, create_networks
from tests.support.networks import stream_in_process

POSTER_COUNT, STEP_COUNT, SAMPLE_COUNT = 2000, 1000, 8
MAX_OCCLUSION_RATIO = 1.2
CLEAN, INPAINTED, PATCHED = "clean photos", "inpainted posters", "posters with white patches"
TRAINING_OPTIONS: dict[str, Any] = {
    "batch_size": 24,
    "layouts_per_image": 1,
    "samples_per_image": 1,
    "partial_share": 0,
    "brief_share": 0,
    # The occlusion penalty would teach the generator to avoid subjects regardless of its data.
    "loss": {"adversarial": 0, "occlusion": 0},
    "schedule": {"optimizer": "muon", "generator_rate": 2e-3, "generator_backbone_rate": 5e-4},
}
GENERATOR_OPTIONS = {"input_size": "96x96", "width": 64, "feed_forward": 128, "decoder_layers": 2}


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    scratch = context.scratch_directory
    drawn_directory, clean_directory = _synthesize_posters(context)
    with cluster.connect_to_ray(None):
        cgl.prepare(clean_directory, scratch / CLEAN, inpaint="none")
        cgl.prepare(drawn_directory, scratch / INPAINTED, inpaint="opencv")
        cgl.prepare(drawn_directory, scratch / PATCHED, inpaint="white")
    metrics = {
        variant: _evaluate_generator(context, _train_generator(context, variant))
        for variant in (CLEAN, INPAINTED, PATCHED)
    }
    max_occlusion = MAX_OCCLUSION_RATIO * metrics[CLEAN]["occlusion"]
    targets = {
        (INPAINTED, "non_empty"): Target(min_value=0.99),
        (INPAINTED, "occlusion"): Target(max_value=max_occlusion),
    }
    for variant, means in metrics.items():
        for name in ("non_empty", "elements", "occlusion", "utilization"):
            target = targets.get((variant, name), Target())
            yield BenchmarkResult(f"Trained on {variant}: {name}", means[name], target)


def _synthesize_posters(context: BenchmarkContext) -> tuple[Path, Path]:
    """Return two directories of the same posters: with their elements drawn, and without."""
    scratch = context.scratch_directory
    photos = pq.read_table(context.data_directory / "saliency/duts-tr-0.parquet")
    pq.write_table(photos.slice(0, POSTER_COUNT), scratch / "photos.parquet")
    drawn_directory, clean_directory = scratch / "drawn", scratch / "clean"
    draw_poster, image_indices = drawn_posters.draw_poster, itertools.count()

    def save_and_draw(
        backdrop: np.ndarray, layout: Layout, rng: np.random.Generator
    ) -> Image.Image:
        path = clean_directory / f"{next(image_indices):06}.jpg"
        write_jpeg(Image.fromarray(backdrop), Location.parse(path))
        return draw_poster(backdrop, layout, rng)

    with mock.patch.object(drawn_posters, draw_poster.__name__, save_and_draw):
        poster_count = context.scale_count(POSTER_COUNT)
        cgl.synth(scratch / "photos.parquet", drawn_directory, count=poster_count, draw=True)
    shutil.copy(drawn_directory / "annotations.json", clean_directory)
    return drawn_directory, clean_directory


def _train_generator(context: BenchmarkContext, variant: str) -> GeneratorStage:
    # As in the paper, the variant with white patches has no saliency channel.
    generator = GENERATOR_OPTIONS | {"channels": "image" if variant == PATCHED else "both"}
    step_count = context.scale_count(STEP_COUNT)
    spec = TrainSpec.load(**TRAINING_OPTIONS, generator=generator, steps=step_count)
    data = Location.parse(context.scratch_directory / variant)
    index = PosterIndex.from_directory(data, spec.generator.slots)
    run = TrainingRun(data.parent / f"{variant} model", spec, data, len(index.row_locations))
    train_gan(run, index, Replica(stream_in_process))
    networks = create_networks(spec, load_initial_weights=False)
    run.latest_checkpoint.restore_state(networks, [])
    return GeneratorStage(spec.generator, TorchRunner(Sampler(networks[0].eval())))


def _evaluate_generator(context: BenchmarkContext, generator: GeneratorStage) -> dict[str, float]:
    """Generate from predicted saliency on ECSSD, and measure against its ground-truth masks."""
    saliency, batches, canvases = SaliencyStage(read_saliency(context.model)), [], []
    for image, mask in read_ecssd(context):
        photo = load_photo(image)
        input_canvas = build_native_canvas(photo, saliency([photo])[0])
        batches += generator([input_canvas], SAMPLE_COUNT, seed=0)
        canvases.append(build_native_canvas(photo, mask))
    return compute_mean_metrics(batches, canvases)
