"""The memory of a worker of `publish`, from its first thousand products to a hundred thousand."""

from collections.abc import Iterator
from contextlib import suppress

import psutil

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.publish.shop import Shop
from benchmarks.result import BenchmarkResult, Target

PRODUCT_COUNT, EARLY_PRODUCT_COUNT, SIZE = 100_000, 1000, "300x250"


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    product_count = context.scale_count(PRODUCT_COUNT, 2 * EARLY_PRODUCT_COUNT)
    shop, samples = Shop(context, "shop", product_count, [SIZE]), []
    cgl.publish(
        *(shop.feed, shop.directory / "run", shop.directory / "out"),
        brief=shop.brief,
        size=SIZE,
        model=context.model,
        progress=lambda done_count, _: samples.append((done_count, _measure_worker_gigabytes())),
    )
    peak = max(value for _, value in samples)
    early_peak = max(value for done_count, value in samples if done_count <= EARLY_PRODUCT_COUNT)
    prefix = f"`publish` of {product_count:,} products, peak memory of a worker"
    yield BenchmarkResult(f"{prefix}: GB", peak, Target(max_value=1.5))
    yield BenchmarkResult(
        f"{prefix}: whole job / first {EARLY_PRODUCT_COUNT:,} products",
        peak / early_peak,
        Target(max_value=1.1),
    )


def _measure_worker_gigabytes() -> float:
    """Return the largest peak resident set size (VmHWM) among Ray Data's actors."""
    sizes = [0.0]
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            if "MapWorker" in process.name():
                with open(f"/proc/{process.pid}/status") as file:
                    sizes += [int(x.split()[1]) / 1e6 for x in file if x.startswith("VmHWM")]
    return max(sizes)
