"""`generate` with the starter, on copies of the catalog."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil

import cgl
from benchmarks.baseline import CANDIDATE_COUNT, measure_baseline_throughput
from benchmarks.briefs import write_basic_brief
from benchmarks.context import BenchmarkContext
from benchmarks.process_pool import create_design_workload, measure_throughput_without_ray
from benchmarks.result import BenchmarkResult, Target, summarize_samples
from benchmarks.speed.cpu_profile import profile_worker
from benchmarks.throughput import copy_photos, measure_job_throughput, upload_files
from cgl.distributed import cluster
from tests.support.servers import start_s3_server

IMAGE_COUNT, ROUND_COUNT = 2100, 3
BRIEF_PRODUCT_COUNT, PROFILE_IMAGE_COUNT = 700, 315
BRIEF_SIZES = ("1080x1350", "1200x628", "300x250")


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    photos, scratch = context.list_photos("catalog"), context.scratch_directory
    files = copy_photos(photos, context.scale_count(IMAGE_COUNT, 32), scratch / "photos")
    baseline_photos = context.sample_photos("catalog")
    measure_job = partial(_measure_on_new_cluster, model=context.model)

    # Interleaved, since a shared machine's speed drifts. Ray is stopped during the baseline.
    baselines, throughputs = [measure_baseline_throughput(baseline_photos)], []
    with start_s3_server(scratch / "s3"):
        uris = upload_files(files, "shop")
        for _ in range(ROUND_COUNT):
            throughputs.append(measure_job("s3://shop", "s3://shop/run", overwrite=True))
            baselines.append(measure_baseline_throughput(baseline_photos))
        candidate_count = cgl.evaluate("s3://shop/run")["candidates"]
        create_workload = partial(create_design_workload, context.model, allowed_buckets=("shop",))
        throughput_without_ray = measure_throughput_without_ray(create_workload, uris)
    yield summarize_samples("Baseline (the paper's ResNet-50 generator): images/s", baselines)
    yield from _compare_throughputs(throughputs, baselines, throughput_without_ray)
    yield BenchmarkResult(
        "`generate`, S3 to S3: candidates per image",
        candidate_count / len(files),
        Target(min_value=CANDIDATE_COUNT),
    )

    brief_files = files[: context.scale_count(BRIEF_PRODUCT_COUNT, 32)]
    brief_throughput = measure_job(
        _write_feed(brief_files, photos, scratch / "brief.csv"),
        scratch / "brief-run",
        brief=write_basic_brief(scratch),
        size=BRIEF_SIZES,
    )
    yield BenchmarkResult("`generate` with a brief in three sizes: products/s", brief_throughput)
    yield BenchmarkResult(
        "`generate` with a brief in three sizes: throughput / baseline",
        brief_throughput / median(baselines),
        Target(min_value=4),
    )

    half_feed = _write_feed(files[: len(files) // 2], photos, scratch / "half.csv")
    with _limit_cores(1):
        one_core_throughput = measure_job(half_feed, scratch / "one-core-run")
    with _limit_cores(2):
        two_core_throughput = measure_job(scratch / "photos", scratch / "two-core-run")
    yield BenchmarkResult("`generate` from files on two cores: images/s", two_core_throughput)
    yield BenchmarkResult(
        "`generate` from files, throughput: two cores / one core",
        two_core_throughput / one_core_throughput,
        Target(min_value=1.8),
    )
    yield from profile_worker(context.model, files[: context.scale_count(PROFILE_IMAGE_COUNT)])


def _compare_throughputs(
    throughputs: list[float], baselines: list[float], throughput_without_ray: float
) -> Iterator[BenchmarkResult]:
    prefix = "`generate`, S3 to S3"
    yield summarize_samples(f"{prefix}: images/s", throughputs)
    yield BenchmarkResult(
        f"{prefix}: throughput with the starter / baseline with ResNet-50",
        median(throughputs) / median(baselines),
        Target(min_value=10),
    )
    yield BenchmarkResult(
        f"{prefix}: slowest round with the starter / fastest baseline round",
        min(throughputs) / max(baselines),
    )
    yield BenchmarkResult(
        f"{prefix}: throughput / its workers without Ray",
        median(throughputs) / throughput_without_ray,
        Target(min_value=0.85),
    )


def _measure_on_new_cluster(source: Path | str, run: Path | str, **options: Any) -> float:
    """Starting and stopping Ray is not timed."""
    with cluster.connect_to_ray(None):
        return measure_job_throughput(source, run, **options)


def _write_feed(files: Sequence[Path], originals: Sequence[Path], feed: Path) -> Path:
    """The titles come from the file names of `originals`, of which `files` are copies."""
    lines = ["id,image_link,title,price"]
    for index, file in enumerate(files):
        title = originals[index % len(originals)].stem.replace("-", " ").title()[:50]
        lines.append(f"{index},{file.relative_to(feed.parent)},{title} {index},${index}.99")
    feed.write_text("\n".join(lines))
    return feed


@contextmanager
def _limit_cores(core_count: int) -> Iterator[None]:
    """Set the CPU affinity of all threads of this process, which child processes inherit."""
    original_cores = os.sched_getaffinity(0)

    def set_affinity(cores: Iterable[int]) -> None:
        for thread in psutil.Process().threads():
            # A thread of the previous Ray driver may exit at any time.
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)

    set_affinity(sorted(original_cores)[:core_count])
    try:
        yield
    finally:
        set_affinity(original_cores)
