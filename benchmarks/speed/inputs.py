"""`generate` on other image sizes and formats, against decoding them with Pillow."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.context import BenchmarkContext
from benchmarks.process_pool import Workload, measure_throughput_without_ray
from benchmarks.result import BenchmarkResult, Target
from benchmarks.throughput import copy_photos, measure_job_throughput
from cgl.distributed import cluster

DISTINCT_PHOTO_COUNT = 6


class InputType(NamedTuple):
    name: str
    size: tuple[int, int]
    suffix: str
    image_count: int
    min_ratio: float | None = 0.8


INPUT_TYPES = (
    InputType("160-pixel thumbnails", (160, 160), ".jpg", 1200, None),
    InputType("24-megapixel JPEGs", (6000, 4000), ".jpg", 320),
    InputType("12-megapixel PNGs", (4000, 3000), ".png", 160),
    InputType("12-megapixel WebPs", (4000, 3000), ".webp", 160),
)


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    photos, scratch = context.list_photos("photos"), context.scratch_directory
    with cluster.connect_to_ray(None):
        for index, input_type in enumerate(INPUT_TYPES):
            originals = photos[index :: len(photos) // DISTINCT_PHOTO_COUNT][:DISTINCT_PHOTO_COUNT]
            resized_photos = [
                _write_resized(path, input_type.size, scratch / f"{path.stem}{input_type.suffix}")
                for path in originals
            ]
            source, run = scratch / f"photos-{index}", scratch / f"run-{index}"
            files = copy_photos(resized_photos, context.scale_count(input_type.image_count), source)
            throughput = measure_job_throughput(source, run, model=context.model)
            baseline = measure_throughput_without_ray(_create_decoder, files[: len(files) // 2])
            prefix = f"`generate` on {input_type.name}"
            yield BenchmarkResult(f"{prefix}: images/s", throughput)
            yield BenchmarkResult(
                f"{prefix}: throughput / decoding alone",
                throughput / baseline,
                Target(min_value=input_type.min_ratio),
            )


def _write_resized(photo: Path, size: tuple[int, int], output_path: Path) -> Path:
    """Add sensor noise, without which an upscaled photo would decode unrealistically fast."""
    pixels = np.asarray(Image.open(photo).convert("RGB").resize(size), np.int16)
    noise = np.random.default_rng(0).integers(-3, 4, (*pixels.shape[:2], 1), np.int16)
    Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(output_path, quality=90)
    return output_path


def _create_decoder() -> Workload:
    def decode_files(files: Sequence[Path]) -> None:
        for file in files:
            Image.open(file).load()

    return decode_files
