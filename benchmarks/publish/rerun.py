"""A rerun of `cgl publish` after 1% of the prices changed, against the first run."""

from collections.abc import Iterator

from benchmarks.context import BenchmarkContext
from benchmarks.publish.shop import Shop
from benchmarks.result import BenchmarkResult, Target

PRODUCT_COUNT = 10_000
# One size is the hardest case, because the fixed costs of a rerun then weigh most.
SIZES = ("1080x1080",)


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    shop = Shop(context, "shop", context.scale_count(PRODUCT_COUNT), SIZES)
    prefix = f"`publish`, {shop.product_count:,} products in one size"
    first_seconds = shop.measure_publish("out").seconds
    yield BenchmarkResult(f"{prefix}, first run: seconds", first_seconds)
    yield BenchmarkResult(
        f"{prefix}, rerun without changes: seconds", shop.measure_publish("out").seconds
    )
    shop.write_feed(repriced_indices=range(0, shop.product_count, 100))
    rerun_seconds = shop.measure_publish("out").seconds
    yield BenchmarkResult(f"{prefix}, rerun with 1% repriced: seconds", rerun_seconds)
    yield BenchmarkResult(
        f"{prefix}, time: rerun with 1% repriced / first run",
        rerun_seconds / first_seconds,
        Target(max_value=0.05),
    )
