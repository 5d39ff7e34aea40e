"""A long run from S3 to S3: its throughput and memory over time, and a rerun without changes."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.resource_monitor import (
    measure_decode_seconds,
    measure_job_gigabytes,
    sample_periodically,
    split_samples,
)
from benchmarks.result import BenchmarkResult, Target
from benchmarks.throughput import copy_photos, upload_files
from benchmarks.timing import measure_cgl
from tests.support.servers import start_s3_server

IMAGE_COUNT = 20_000
SOURCE, RUN = "s3://shop", "s3://shop/run"


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    image_count, photos = context.scale_count(IMAGE_COUNT), _write_small_photos(context)
    progress_events = []

    def record_progress(completed_count: int, _total_count: int) -> None:
        progress_events.append((completed_count, time.monotonic()))

    with start_s3_server(context.scratch_directory / "s3"):
        upload_files(copy_photos(photos, image_count, context.scratch_directory / "photos"), "shop")
        # Otherwise the kernel flushes the copies to disk during the first tenths of the job.
        os.sync()
        measure_decode = partial(measure_decode_seconds, photos[0].read_bytes())
        with (
            sample_periodically(measure_job_gigabytes, interval_seconds=3) as memory_samples,
            sample_periodically(measure_decode, interval_seconds=0.25) as decode_samples,
        ):
            cgl.generate(SOURCE, RUN, model=context.model, progress=record_progress)
        rerun = measure_cgl("generate", SOURCE, RUN, "--model", context.model)

    tenth_times = np.interp(np.linspace(0, image_count, 11), *np.transpose(progress_events))
    throughputs = image_count / 10 / np.diff(tenth_times)
    decode_seconds = split_samples(decode_samples, tenth_times)
    gigabytes = split_samples(memory_samples, tenth_times)
    # The first tenth includes start-up.
    throughput_ratio = throughputs[-1] / throughputs[1]
    yield BenchmarkResult(
        "Long run, throughput: last tenth / second tenth", throughput_ratio, Target(0.9, 1.1)
    )
    yield BenchmarkResult(
        "Long run, throughput corrected for CPU speed: last tenth / second tenth",
        throughput_ratio * decode_seconds[-1].mean() / decode_seconds[1].mean(),
        Target(0.9, 1.1),
    )
    yield BenchmarkResult(
        "Long run, peak memory of all processes: GB",
        max(value for _, value in memory_samples),
        Target(max_value=4),
    )
    yield BenchmarkResult(
        "Long run, peak memory: last tenth / second tenth",
        gigabytes[-1].max() / gigabytes[1].max(),
        Target(max_value=1.1),
    )
    yield BenchmarkResult("Long run, rerun without changes: seconds", rerun.seconds)


def _write_small_photos(context: BenchmarkContext) -> list[Path]:
    files = []
    for index, path in enumerate(context.list_photos("catalog")):
        image = Image.open(path).convert("RGB")
        image.thumbnail((600, 600))
        files.append(context.scratch_directory / f"{index}.jpg")
        image.save(files[-1])
    return files
