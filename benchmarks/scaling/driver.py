"""`generate` on a million products with a stage that does no work: what the driver can sustain."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa

import cgl
from benchmarks.briefs import write_basic_brief
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from benchmarks.timing import measure_python
from cgl.runs.run_directory import Run
from cgl.runs.schema import CANDIDATE_SCHEMA, RESULT_SCHEMA

PRODUCT_COUNT = 1_000_000
_CPU_SECONDS_FILE_NAME = "cpu-seconds"
_HEADER = "id,title,description,link,image_link,price,sale_price,availability,brand,product_type"


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    directory, product_count = context.scratch_directory, context.scale_count(PRODUCT_COUNT, 100)
    brief, feed, run = write_basic_brief(directory), directory / "large.csv", directory / "run"
    with feed.open("w") as file:
        print(_HEADER, file=file)
        file.writelines(map(_format_row, range(product_count)))
    usage = measure_python("-m", __name__, feed, run, brief)
    if (stored_count := Run.open(run).count_products()) != product_count:
        raise RuntimeError(f"the run has {stored_count} products, expected {product_count}")
    prefix = f"`generate` with a no-op stage, {product_count:,} products"
    yield BenchmarkResult(
        f"{prefix}: products/s", product_count / usage.seconds, Target(min_value=20_000)
    )
    cpu_seconds = float((directory / _CPU_SECONDS_FILE_NAME).read_text())
    yield BenchmarkResult(
        f"{prefix}: products per CPU second of the driver", product_count / cpu_seconds
    )
    yield BenchmarkResult(f"{prefix}: peak memory, GB", usage.peak_gigabytes, Target(max_value=2))


def _format_row(index: int) -> str:
    price = 10 + index % 990
    sale_price = f"{price - 2}.49 USD" if index % 4 == 0 else ""
    return (
        f'SKU-{index},Cotton shirt {index},"A soft shirt, woven from organic cotton.",'
        f"https://shop.example/{index},https://cdn.example/{index}.jpg,"
        f"{price}.99 USD,{sale_price},in stock,Acme,Apparel > Shirts\n"
    )


class NoOpWorker:
    """Gives each product one candidate without a layout. It fetches no photo."""

    def __init__(self, *_: object) -> None:
        pass

    def __call__(self, block: pa.Table) -> pa.Table:
        values = {name: block[name].combine_chunks() for name in ("image_id", "fingerprint")}
        values["rank"] = pa.array(np.zeros(len(block), np.int32))
        columns = [values.get(f.name) or pa.nulls(len(block), f.type) for f in CANDIDATE_SCHEMA]
        candidates = pa.StructArray.from_arrays(columns, fields=list(CANDIDATE_SCHEMA))
        lists = [pa.ListArray.from_arrays(np.arange(len(block) + 1), candidates)]
        lists += [pa.array([[]] * len(block), field.type) for field in list(RESULT_SCHEMA)[1:]]
        return pa.table(lists, schema=RESULT_SCHEMA)


if __name__ == "__main__":
    with mock.patch("cgl.distributed.generation_job.DesignWorker", NoOpWorker):
        cgl.generate(sys.argv[1], sys.argv[2], brief=Path(sys.argv[3]))
    Path(sys.argv[2]).with_name(_CPU_SECONDS_FILE_NAME).write_text(str(time.process_time()))
