"""A dry run of `cgl publish` in which every product has a stored layout and an ad to replace."""

import shutil
from collections.abc import Iterator

from benchmarks.context import BenchmarkContext
from benchmarks.publish.shop import Shop
from benchmarks.result import BenchmarkResult, Target
from benchmarks.synthetic_run import fill_run
from cgl.content.brief import Brief

ROW_COUNT = 5_000_000


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    row_counts = [context.scale_count(count) for count in (ROW_COUNT // 5, ROW_COUNT)]
    seconds_per_row = []
    for row_count in row_counts:
        shop = Shop(context, "shop", 1, ["300x250"])
        shop.measure_publish("out", "--candidates", "1")
        _replicate_product(shop, row_count)
        usage = shop.measure_publish("out", "--candidates", "1", "--dry-run")
        shutil.rmtree(shop.directory)
        seconds_per_row.append(usage.cpu_seconds / row_count)
        prefix = f"`publish --dry-run`, {row_count:,} products"
        yield BenchmarkResult(f"{prefix}: seconds", usage.seconds)
        yield BenchmarkResult(f"{prefix}: CPU seconds", usage.cpu_seconds)
        yield BenchmarkResult(
            f"{prefix}: peak memory, GB", usage.peak_gigabytes, Target(max_value=2)
        )
    yield BenchmarkResult(
        f"`publish --dry-run`, CPU time per product: {row_counts[1]:,} / {row_counts[0]:,} rows",
        seconds_per_row[1] / seconds_per_row[0],
        Target(max_value=1.25),
    )


def _replicate_product(shop: Shop, product_count: int) -> None:
    """Give `product_count` products the candidate and the ads.csv row of the only product."""
    shop.product_count = product_count
    shop.write_feed()
    ads_table = shop.directory / "out/ads.csv"
    header, first_line = ads_table.read_text().splitlines()
    ad_name = first_line.partition(",")[2]
    with ads_table.open("w") as file:
        file.write(f"{header}\n")
        file.writelines(f"{index},{index}{ad_name}\n" for index in range(product_count))
    fill_run(shop.directory / "out-run", shop.feed, Brief.load(shop.brief), candidate_count=1)
