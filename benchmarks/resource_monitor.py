"""Samples taken during a long job: the machine's CPU speed, and the job's memory."""

import io
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise

import numpy as np
import psutil
from PIL import Image

Samples = list[tuple[float, float]]
"""Pairs of a monotonic time and a value."""


@contextmanager
def sample_periodically(measure: Callable[[], float], interval_seconds: float) -> Iterator[Samples]:
    """Yield a list that a thread appends to until the context exits."""
    samples: Samples = []
    stop_event = threading.Event()

    def collect_samples() -> None:
        while not stop_event.wait(interval_seconds):
            samples.append((time.monotonic(), measure()))

    threading.Thread(target=collect_samples, daemon=True).start()
    try:
        yield samples
    finally:
        stop_event.set()


def split_samples(samples: Samples, boundary_times: np.ndarray) -> list[np.ndarray]:
    """Return the values in each interval between consecutive `boundary_times`."""
    times, values = np.transpose(samples)
    return [values[(start <= times) & (times < end)] for start, end in pairwise(boundary_times)]


def measure_decode_seconds(encoded_image: bytes) -> float:
    """Return the CPU time of a fixed workload, which excludes time spent waiting for a core."""
    start_time = time.thread_time()
    Image.open(io.BytesIO(encoded_image)).load()
    return time.thread_time() - start_time


def measure_job_gigabytes() -> float:
    """Sum this process tree's proportional set sizes (shared pages count once), without MinIO."""
    total_bytes, root = 0, psutil.Process()
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            total_bytes += 0 if process.name() == "minio" else process.memory_full_info().pss
    return total_bytes / 1e9
