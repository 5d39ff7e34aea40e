"""A job's steady-state throughput, and the copies of the catalog that it is measured on."""

import itertools
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import boto3

import cgl
from benchmarks.context import count_cores
from cgl.storage.prefetch import map_with_prefetch

_UPLOAD_THREAD_COUNT = 4
# Failed photos finish early. This fraction biases the throughput far less than timing noise.
_MAX_FAILED_FRACTION = 0.02


def copy_photos(photos: Sequence[Path], count: int, directory: Path) -> list[Path]:
    """Write `count` files to the new `directory`, cycling through `photos`."""
    directory.mkdir()
    return [
        Path(shutil.copyfile(photo, directory / f"{index:06}{photo.suffix}"))
        for index, photo in zip(range(count), itertools.cycle(photos))
    ]


def upload_files(files: Sequence[Path], bucket: str) -> list[str]:
    """Create `bucket`, and return the S3 URI of each file."""
    client = boto3.client("s3")
    client.create_bucket(Bucket=bucket)

    def upload_file(file: Path) -> str:
        client.put_object(Bucket=bucket, Key=file.name, Body=file.read_bytes())
        return f"s3://{bucket}/{file.name}"

    return list(map_with_prefetch(upload_file, files, _UPLOAD_THREAD_COUNT))


def measure_job_throughput(
    source: Path | str, output: Path | str, job: Callable[..., Any] = cgl.generate, **options: Any
) -> float:
    """Return the items per second of `job`, from its first results until it closes `output`."""
    progress_events: list[tuple[float, int]] = []

    def record_progress(completed_count: int, _total_count: int) -> None:
        progress_events.append((time.perf_counter(), completed_count))

    summary = job(source, output, progress=record_progress, **options)
    end_time = time.perf_counter()
    if getattr(summary, "failed_images", 0) > _MAX_FAILED_FRACTION * progress_events[-1][1]:
        raise RuntimeError(
            f"over {_MAX_FAILED_FRACTION:.0%} of the photos failed, which invalidates the "
            f"throughput: {summary.error_reasons}"
        )
    # Workers deliver whole blocks, so timing starts when each has delivered its first. An earlier
    # start would count work done before it. Event 0 reports a count of 0.
    start_time, start_count = progress_events[min(count_cores(), len(progress_events) - 2)]
    return (progress_events[-1][1] - start_count) / (end_time - start_time)
