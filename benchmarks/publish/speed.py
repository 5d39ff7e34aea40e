"""A first `cgl publish` in three social sizes, against one warm Chromium per core."""

import csv
import time
from collections.abc import Iterator
from functools import partial

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.process_pool import measure_throughput_without_ray
from benchmarks.publish.browser_template import create_browser_workload
from benchmarks.publish.shop import Shop
from benchmarks.result import BenchmarkResult, Target
from cgl.core.size import Size

PRODUCT_COUNT, BROWSER_PRODUCT_COUNT, PROFILE_PRODUCT_COUNT = 4200, 210, 105
SIZES = (Size(1080, 1080), Size(1080, 1920), Size(1200, 628))
SIZE_NAMES = tuple(map(str, SIZES))


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    yield BenchmarkResult(
        "`publish` in three social sizes, in one process: CPU ms per ad",
        1000 * _measure_cpu_seconds_per_ad(context),
    )
    shop = Shop(context, "shop", context.scale_count(PRODUCT_COUNT, 8), SIZE_NAMES)
    with shop.feed.open() as file:
        products = list(csv.DictReader(file))[: context.scale_count(BROWSER_PRODUCT_COUNT, 8)]
    create_workload = partial(create_browser_workload, shop.directory, SIZES)
    baseline = len(SIZES) * measure_throughput_without_ray(create_workload, products)
    yield BenchmarkResult("One warm Chromium per core with a fixed template: ads/s", baseline)
    seconds = shop.measure_publish("out").seconds
    throughput = len(list((shop.directory / "out").glob("*.jpg"))) / seconds
    prefix = f"`cgl publish` of {shop.product_count:,} products in three social sizes"
    yield BenchmarkResult(f"{prefix}: ads/s", throughput)
    yield BenchmarkResult(
        f"{prefix}: throughput / Chromium", throughput / baseline, Target(min_value=5)
    )


def _measure_cpu_seconds_per_ad(context: BenchmarkContext) -> float:
    """So few products need no Ray. Unlike wall time, CPU time is usable on a busy machine."""
    product_count = min(PROFILE_PRODUCT_COUNT, context.scale_count(PRODUCT_COUNT))
    shop = Shop(context, "profile", product_count, SIZE_NAMES)
    start_time = time.process_time()
    summary = cgl.publish(
        *(shop.feed, shop.directory / "run", shop.directory / "out"),
        brief=shop.brief,
        size=SIZE_NAMES,
        model=context.model,
    )
    return (time.process_time() - start_time) / summary.rendered
