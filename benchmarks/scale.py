"""`filter`, `evaluate` and `report` on 40 million synthetic candidates, and on a small run."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from benchmarks.synthetic_run import PART_BYTES
from benchmarks.timing import measure_cgl, measure_python
from cgl.core.metric_table import METRIC_NAMES
from cgl.runs.run_directory import Run, RunWriter
from cgl.runs.schema import compute_product_indices
from cgl.storage import Location
from cgl.storage.parquet import get_part_location

PRODUCT_COUNT = 5_000_000
SQL_CONDITION = "occlusion <= 0.1 AND utilization >= 0.15 AND len(elements) > 0"
THRESHOLDS = ("--where", "occlusion<=0.1", "--where", "utilization>=0.15")
# By the options of `filter`. The first query does less than `filter`, which also renumbers ranks.
BASELINE_QUERIES = {
    (): f"SELECT * FROM '{{files}}' WHERE {SQL_CONDITION}",
    ("--top", "1"): f"""
        WITH rows AS (SELECT *, filename, file_row_number FROM '{{files}}'),
        best AS (
            SELECT filename, min(file_row_number) AS file_row_number FROM rows
            WHERE {SQL_CONDITION} GROUP BY filename, image_id, width, height)
        SELECT * EXCLUDE (filename, file_row_number) REPLACE (0 AS rank)
        FROM rows SEMI JOIN best USING (filename, file_row_number)""",
}


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    scratch = context.scratch_directory
    small_run, large_run, page = scratch / "small", scratch / "large", scratch / "page.html"
    cgl.generate(context.data_directory / "catalog", small_run, model=context.model)
    _write_large_run(Run.open(small_run), large_run, context.scale_count(PRODUCT_COUNT))
    for command in (("filter", small_run, scratch / "few", *THRESHOLDS), ("evaluate", small_run)):
        seconds = measure_cgl(*command).seconds
        yield BenchmarkResult(f"`{command[0]}`, small run: seconds", seconds, Target(max_value=1.5))
    yield BenchmarkResult("Large run: candidates, millions", _count_candidates(large_run) / 1e6)
    yield from _measure_filter(large_run, scratch)
    usage = measure_cgl("evaluate", large_run)
    yield BenchmarkResult("`evaluate`, large run: seconds", usage.seconds)
    yield BenchmarkResult(
        "`evaluate`, large run: peak memory, GB", usage.peak_gigabytes, Target(max_value=2)
    )
    seconds = measure_cgl("report", large_run, page).seconds
    yield BenchmarkResult("`report`, large run: seconds", seconds, Target(max_value=60))
    yield BenchmarkResult(
        "`report`, large run: page size, MB", page.stat().st_size / 1e6, Target(max_value=25)
    )


def _measure_filter(run: Path, scratch: Path) -> Iterator[BenchmarkResult]:
    output_run, baseline_file = scratch / "filtered", scratch / "baseline.parquet"
    peak_gigabytes = 0.0
    for options, query in BASELINE_QUERIES.items():
        usage = measure_cgl("filter", run, output_run, *THRESHOLDS, *options)
        peak_gigabytes = max(peak_gigabytes, usage.peak_gigabytes)
        select = query.format(files=run / "candidates/*.parquet")
        sql = f"COPY ({select}) TO '{baseline_file}' (COMPRESSION zstd)"
        baseline = measure_python("-c", f"import duckdb; duckdb.sql({sql!r})")
        difference = _count_candidates(output_run) - pq.read_metadata(baseline_file).num_rows
        shutil.rmtree(output_run)
        prefix = f"`{' '.join(['filter', *options])}`, large run"
        yield BenchmarkResult(f"{prefix}: seconds", usage.seconds)
        yield BenchmarkResult(
            f"{prefix}: time / a DuckDB query's",
            usage.seconds / baseline.seconds,
            Target(max_value=2),
        )
        yield BenchmarkResult(f"{prefix}: row count minus DuckDB's", difference, Target(0, 0))
    yield BenchmarkResult(
        "`filter`, large run: peak memory, GB", peak_gigabytes, Target(max_value=2)
    )


def _count_candidates(run: Path) -> int:
    return Run.open(run).manifest["counts"]["candidates"]


def _write_large_run(template_run: Run, directory: Path, product_count: int) -> None:
    """Repeat real rows under new ids. Noise in the metrics keeps their compression realistic."""
    template, rng = pa.concat_tables(template_run.read_candidates()), np.random.default_rng(0)
    table = pa.concat_tables([template] * (PART_BYTES // template.nbytes)).combine_chunks()
    for name in ("score", *METRIC_NAMES):
        noisy_column = pc.multiply(table[name], rng.uniform(0.9, 1.1, len(table)))
        table = table.set_column(table.schema.get_field_index(name), name, noisy_column)
    product_indices = compute_product_indices(table)
    products_per_part = int(product_indices[-1]) + 1
    part_count, location = math.ceil(product_count / products_per_part), Location.parse(directory)
    with RunWriter.open_locked(location) as writer:
        writer.begin_run(template_run.manifest, None)
        for part_index in range(part_count):
            ids = pa.array(product_indices + part_index * products_per_part).cast(pa.string())
            writer.candidates.write_part(
                get_part_location(location / "candidates", part_index),
                table.set_column(0, "image_id", ids),
            )
        writer.end_run(finished=True, counts={"candidates": part_count * len(table), "errors": 0})
