"""`generate` with a generator of the paper's size, with random weights."""

from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.baseline import measure_baseline_throughput
from benchmarks.context import JOBS_DIRECTORY, BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from benchmarks.throughput import copy_photos, measure_job_throughput
from cgl.config.training import TrainSpec
from cgl.core.layout import TEXT
from cgl.distributed import cluster
from cgl.model_io.export import store_generator
from cgl.model_io.model_store import read_saliency
from cgl.models.generator import Generator
from cgl.storage import Location

IMAGE_COUNT = 315
CONFIG_DESCRIPTIONS = {
    "train-paper": "the paper's generator",
    "train-large": "the paper's generator and a latent",
}


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    photos, scratch, throughputs = context.list_photos("catalog"), context.scratch_directory, {}
    copy_photos(photos, context.scale_count(IMAGE_COUNT), scratch / "photos")
    with cluster.connect_to_ray(None):
        for config_name, description in CONFIG_DESCRIPTIONS.items():
            model = scratch / config_name
            _write_random_model(JOBS_DIRECTORY / f"{config_name}.toml", context.model, model)
            throughputs[description] = measure_job_throughput(
                scratch / "photos", scratch / f"{config_name}-run", model=str(model)
            )
    baseline = measure_baseline_throughput(photos)
    for description, throughput in throughputs.items():
        prefix = f"`generate` with {description}"
        yield BenchmarkResult(f"{prefix}: images/s", throughput)
        yield BenchmarkResult(
            f"{prefix}: throughput / baseline", throughput / baseline, Target(min_value=1.5)
        )


def _write_random_model(config: Path, saliency_model: str, output_directory: Path) -> None:
    torch.manual_seed(0)
    generator = Generator(TrainSpec.load(config).generator)
    # Fill every slot, so that refinement and ranking have a full workload.
    generator.kind_head.bias.data[TEXT] = 9
    store_generator(generator).write_to(Location.parse(output_directory))
    read_saliency(saliency_model).write_to(Location.parse(output_directory))
