"""A feed of a million rows: the time to the first results, and a rerun with 100 changes."""

import resource
import shutil
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from benchmarks.synthetic_run import fill_run
from cgl.content.brief import Brief

ROW_COUNT, CHANGED_COUNT, CANDIDATE_COUNT = 1_000_000, 100, 8


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    scratch, row_count = context.scratch_directory, context.scale_count(ROW_COUNT, CHANGED_COUNT)
    feed, run = scratch / "feed.csv", scratch / "run"
    names = [Path(shutil.copy(photo, scratch)).name for photo in context.list_photos("catalog")]

    def write_feed(changed_indices: Container[int]) -> None:
        with feed.open("w") as file:
            file.write("id,title,image_link,price\n")
            for index in range(row_count):
                name = names[(index + (index in changed_indices)) % len(names)]
                file.write(f"{index},Product {index},{name},9.99\n")

    write_feed(())
    yield BenchmarkResult(
        "Large feed, time to the first results: seconds",
        _measure_first_results(feed, run, context.model),
        Target(max_value=60),
    )
    fill_run(run, feed, Brief(), CANDIDATE_COUNT)
    write_feed(range(0, row_count, row_count // CHANGED_COUNT)[:CHANGED_COUNT])
    summary = cgl.generate(feed, run, model=context.model)
    yield BenchmarkResult(
        "Large feed, rerun with 100 changes: products processed",
        summary.images - summary.reused,
        Target(CHANGED_COUNT, CHANGED_COUNT),
    )
    yield BenchmarkResult(
        "Large feed, rerun with 100 changes: seconds", summary.seconds, Target(max_value=180)
    )
    yield BenchmarkResult(
        "Large feed, peak memory of the driver: GB",
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        Target(max_value=2),
    )


def _measure_first_results(feed: Path, run: Path, model: str) -> float:
    """Interrupt `generate` at its first block of results, and return the seconds until then."""
    result_times = []

    def interrupt_job(completed_count: int, _total_count: int) -> None:
        if completed_count:
            result_times.append(time.perf_counter())
            raise KeyboardInterrupt

    start_time = time.perf_counter()
    with suppress(KeyboardInterrupt):
        cgl.generate(feed, run, model=model, progress=interrupt_job)
    return result_times[0] - start_time
