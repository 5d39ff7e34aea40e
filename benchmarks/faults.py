"""A run with 20 kills, an S3 outage and throttling, against an uninterrupted run."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from tests.support.faults import run_with_faults

IMAGE_COUNT, OUTAGE_SECONDS = 3000, 30
KILL_TARGETS = ["driver"] * 5 + ["actor"] * 11 + ["node"] * 4


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    expected_tables, actual_tables, injected_faults = run_with_faults(
        context.scratch_directory,
        context.list_photos("catalog"),
        context.scale_count(IMAGE_COUNT),
        KILL_TARGETS,
        OUTAGE_SECONDS,
    )
    expected, actual = (
        Counter(map(repr, chain.from_iterable(tables)))
        for tables in (expected_tables, actual_tables)
    )
    yield BenchmarkResult(
        "Run with faults: processes killed",
        sum(fault in KILL_TARGETS for fault in injected_faults),
        Target(min_value=len(KILL_TARGETS)),
    )
    yield BenchmarkResult("Run with faults: rows written", actual.total())
    yield BenchmarkResult(
        "Run with faults: rows that differ from an uninterrupted run",
        max((expected - actual).total(), (actual - expected).total()),
        Target(0, 0),
    )
