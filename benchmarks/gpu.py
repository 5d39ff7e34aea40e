"""The CUDA path: its layouts against the CPU's, then its speed.

GPU machines often bring their own environment, so this runs on Python 3.12 without Ray, boto3 or
DuckDB.
"""

import copy
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import adaptive_avg_pool2d
from torchvision.io import decode_jpeg

import cgl
from benchmarks.baseline import (
    PAPER_SPEC,
    build_generator_inputs,
    decode_photos,
    measure_step_seconds,
)
from benchmarks.context import BenchmarkContext
from benchmarks.process_pool import (
    Workload,
    create_design_workload,
    measure_throughput_without_ray,
)
from benchmarks.result import BenchmarkResult, Target
from benchmarks.timing import measure_median_seconds
from cgl.config.training import TrainSpec
from cgl.imaging.decoding import load_photo
from cgl.inference.device_agreement import MIN_AGREEMENT, measure_agreement
from cgl.model_io.accelerated import AcceleratedRunner
from cgl.model_io.runners import GPU_BATCH, RunnerFactory, create_cuda_runner
from cgl.model_io.torch_runner import TorchRunner
from cgl.models.generator import Generator, Sampler
from cgl.storage import Location
from cgl.training.dataloader import TrainingDataLoader
from cgl.training.gan import Batch
from cgl.training.poster_index import PosterIndex

IMAGE_COUNT, ROUND_COUNT = 21_000, 9


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    if not torch.cuda.is_available():
        raise RuntimeError("the part `gpu` requires CUDA, and torch.cuda.is_available() is false")
    return measure_device(context, torch.device("cuda", 0), create_cuda_runner, PAPER_SPEC)


def measure_device(
    context: BenchmarkContext, device: torch.device, runner_factory: RunnerFactory, spec: TrainSpec
) -> Iterator[BenchmarkResult]:
    """Stop after the first result if the device's layouts differ from the CPU's."""
    photos = context.list_photos("catalog")
    designer = cgl.Designer(context.model, opener=runner_factory)
    designs = ((photo, designer.design(photo, raw=True)) for photo in photos)
    agreement = measure_agreement(designs, cgl.Designer(context.model))
    yield BenchmarkResult(
        "GPU, starter: fraction of raw layouts within 1% of the CPU's",
        agreement,
        Target(min_value=MIN_AGREEMENT),
    )
    if agreement < MIN_AGREEMENT:
        return
    files = _write_jpeg_files(context)
    throughput = measure_throughput_without_ray(
        partial(_create_pipeline_workload, context.model, runner_factory),
        list(islice(cycle(files), context.scale_count(IMAGE_COUNT))),
        # Some photo must reach the refiner, or its CUDA graph would be captured while timing.
        warmup_count=min(len(files), context.scale_count(IMAGE_COUNT)),
    )
    yield BenchmarkResult(
        "GPU, starter, JPEG files to ranked candidates: images/s",
        throughput,
        Target(min_value=1000),
    )
    # With TF32, the baseline's convolutions would not be fp32.
    with torch.backends.cudnn.flags(True, benchmark=True, allow_tf32=False):
        yield from _measure_inference(photos, device, spec)
        yield from _measure_training(context, device, spec)
    yield from _measure_decoding(files, device)


def _measure_inference(
    photos: list[Path], device: torch.device, spec: TrainSpec
) -> Iterator[BenchmarkResult]:
    pixels = decode_photos(list(islice(cycle(photos), GPU_BATCH)), spec.generator)
    inputs, generator = build_generator_inputs(pixels, spec.generator), Generator(spec.generator)
    eager = TorchRunner(Sampler(copy.deepcopy(generator)).eval().to(device))
    accelerated = AcceleratedRunner(Sampler(generator), device, "auto", GPU_BATCH)
    eager_seconds, seconds = measure_median_seconds(
        lambda: eager(*inputs), lambda: accelerated(*inputs), round_count=ROUND_COUNT
    )
    prefix = "GPU, the paper's generator"
    yield BenchmarkResult(f"{prefix}: images/s", GPU_BATCH / seconds)
    yield BenchmarkResult(
        f"{prefix}: throughput / eager fp32", eager_seconds / seconds, Target(min_value=3)
    )
    yield BenchmarkResult(
        f"{prefix}: maximum box difference from eager fp32",
        np.abs(eager(*inputs)[1] - accelerated(*inputs)[1]).max(),
        Target(max_value=0.01),
    )


def _measure_training(
    context: BenchmarkContext, device: torch.device, spec: TrainSpec
) -> Iterator[BenchmarkResult]:
    data = context.scratch_directory / "data"
    cgl.synth(context.data_directory / "catalog", data, count=2 * spec.batch_size)
    index = PosterIndex.from_directory(Location.parse(data), spec.generator.slots)
    examples = next(TrainingDataLoader(index, spec).load_examples(range(1)))
    baseline_seconds, seconds = measure_step_seconds(
        spec, Batch.from_examples(examples, device), ROUND_COUNT, warmup_count=3
    )
    prefix = "GPU, the paper's training step"
    yield BenchmarkResult(f"{prefix}: images/s", spec.batch_size / seconds)
    yield BenchmarkResult(
        f"{prefix}: throughput / baseline step", baseline_seconds / seconds, Target(min_value=3)
    )


def _write_jpeg_files(context: BenchmarkContext) -> list[Path]:
    files = []
    for index, path in enumerate(context.list_photos("catalog")):
        image = Image.open(path)
        files.append(path if image.format == "JPEG" else context.scratch_directory / f"{index}.jpg")
        if image.format != "JPEG":
            image.convert("RGB").save(files[-1])
    return files


def _measure_decoding(files: list[Path], device: torch.device) -> Iterator[BenchmarkResult]:
    """Layout needs reduced pixels on the host, so the device's time includes their download."""
    contents = [file.read_bytes() for file in files if Image.open(file).mode == "RGB"]
    sizes = [load_photo(content).pixels.shape[:2] for content in contents]

    def decode_on_device() -> None:
        encoded = [torch.frombuffer(bytearray(content), dtype=torch.uint8) for content in contents]
        for image, size in zip(decode_jpeg(encoded, device=device), sizes, strict=True):
            adaptive_avg_pool2d(image.float(), size).byte().permute(1, 2, 0).contiguous().cpu()

    host_seconds, device_seconds = measure_median_seconds(
        lambda: list(map(load_photo, contents)), decode_on_device, round_count=3
    )
    prefix = "GPU, JPEG files to reduced pixels on the host, one process"
    yield BenchmarkResult(f"{prefix}: images/s with nvJPEG", len(contents) / device_seconds)
    yield BenchmarkResult(f"{prefix}: images/s on one core", len(contents) / host_seconds)


def _create_pipeline_workload(model: str, runner_factory: RunnerFactory) -> Workload:
    """As in a job, each process has one core and its own copy of the networks on the GPU."""
    torch.set_num_threads(1)
    return create_design_workload(model, runner_factory)
