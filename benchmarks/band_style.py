"""`house_style` for posters that have no roles, and fewer elements than the brief."""

from collections.abc import Iterator

from benchmarks.context import BenchmarkContext
from benchmarks.house_style import BAND_STYLE, measure_style
from benchmarks.result import BenchmarkResult


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    return measure_style(context, "Band", BAND_STYLE)
