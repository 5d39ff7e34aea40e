"""Photos on S3, with 50 ms added to every request, against the same files on a local disk."""

from collections.abc import Iterator

import numpy as np

from benchmarks.context import BenchmarkContext
from benchmarks.latency_proxy import start_latency_proxy
from benchmarks.result import BenchmarkResult, Target, summarize_samples
from benchmarks.throughput import copy_photos, measure_job_throughput, upload_files
from cgl.distributed import cluster
from tests.support.servers import start_s3_server, use_s3_endpoint

IMAGE_COUNT, ROUND_COUNT = 1024, 11
DELAY_SECONDS = 0.05


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    scratch = context.scratch_directory
    photo_directory, image_count = scratch / "photos", context.scale_count(IMAGE_COUNT)
    files = copy_photos(context.list_photos("catalog"), image_count, photo_directory)
    with (
        start_s3_server(scratch / "s3") as port,
        start_latency_proxy(port, DELAY_SECONDS) as proxy_port,
    ):
        upload_files(files, "shop")
        with use_s3_endpoint(proxy_port), cluster.connect_to_ray(None):
            # Interleaved, since a shared machine's speed drifts by more than the difference.
            throughputs = [
                measure_job_throughput(source, scratch / f"run-{index}", model=context.model)
                for index, source in enumerate([str(photo_directory), "s3://shop"] * ROUND_COUNT)
            ]
    local, remote = np.reshape(throughputs, (-1, 2)).T
    yield summarize_samples("`generate` from local files: images/s", local)
    yield summarize_samples(
        "`generate` throughput: S3 with 50 ms latency / local files",
        remote / local,
        Target(min_value=0.85),
    )
