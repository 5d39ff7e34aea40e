"""Commands on 10 products from the shell, where start-up is much of the time."""

from collections.abc import Iterator

from benchmarks.context import BenchmarkContext
from benchmarks.publish.shop import Shop
from benchmarks.publish.speed import SIZE_NAMES
from benchmarks.result import BenchmarkResult, Target, summarize_samples
from benchmarks.timing import measure_cgl

PRODUCT_COUNT, ROUND_COUNT = 10, 5


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    shop = Shop(context, "shop", PRODUCT_COUNT, SIZE_NAMES)
    output_names = [f"out-{index}" for index in range(context.scale_count(ROUND_COUNT))]
    suffix = f"{PRODUCT_COUNT} products in three social sizes"
    usages = [shop.measure_publish(name) for name in output_names]
    name = f"`cgl publish`, {suffix}"
    yield summarize_samples(f"{name}: seconds", (u.seconds for u in usages), Target(max_value=5))
    yield summarize_samples(f"{name}: CPU seconds", (u.cpu_seconds for u in usages))
    yield summarize_samples(
        f"{name}, rerun without changes: seconds",
        (shop.measure_publish(name).seconds for name in output_names),
    )
    run_directory = shop.directory / f"{output_names[0]}-run"
    for index, command in enumerate(("filter", "render", "render --format svg")):
        directories = (shop.directory / f"{name}-{index}" for name in output_names)
        yield summarize_samples(
            f"`cgl {command}`, {suffix}: seconds",
            (measure_cgl(*command.split(), run_directory, out).seconds for out in directories),
        )
