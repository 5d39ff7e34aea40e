"""`cgl review` on a run of a million products, timed in Chromium."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from playwright.sync_api import Page, sync_playwright

from benchmarks.context import BenchmarkContext
from benchmarks.publish.shop import Shop
from benchmarks.result import BenchmarkResult, Target, summarize_samples
from cgl.catalog.sources import Source
from cgl.content.fields import FieldResolver
from cgl.core.metric_table import METRIC_NAMES
from cgl.runs.product_states import ProductStates
from cgl.runs.product_table import write_product_table
from cgl.runs.run_directory import Run, RunWriter
from cgl.runs.schema import group_by_product
from cgl.runs.source_index import SourceIndex
from cgl.storage.parquet import get_part_location

PRODUCT_COUNT = 1_000_000
SIZES = ("1080x1080", "1200x628")
_TEMPLATE_COUNT = 8
_PRODUCTS_PER_PART = 1024
_TIMEOUT_MS = 600_000
_HAS_DRAWN_AD = "selector => document.querySelector(`${selector} .ad img`)?.naturalWidth"


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    product_count = context.scale_count(PRODUCT_COUNT, 100)
    run = write_large_run(context, product_count)
    yield from measure_review(run, product_count)


def write_large_run(context: BenchmarkContext, product_count: int) -> Path:
    """Repeat the rows of a few products, with noise in the metrics, and return the run."""
    shop = Shop(context, "shop", _TEMPLATE_COUNT, SIZES)
    shop.measure_publish("ads", "--dry-run", "--candidates", "8")
    run = Run.open(shop.directory / "ads-run")
    stored = pa.concat_tables(run.read_candidates()).sort_by("image_id")
    templates, rng = group_by_product(stored), np.random.default_rng(0)
    shop.product_count = product_count
    shop.write_feed()
    brief = run.load_brief()
    with RunWriter.open_locked(run.directory) as writer, tempfile.TemporaryFile() as spool:
        index = SourceIndex(Source(shop.feed), FieldResolver(brief), spool)
        writer.begin_run(run.manifest, brief, ProductStates.from_source(index))
        write_product_table(run.directory, index, brief.columns)
        products = pa.Table.from_batches(
            batch.select(["image_id", "fingerprint"])
            for batch in index.iterate_batches(index.is_valid)
        )
        row_count = 0
        for part_index, start in enumerate(range(0, product_count, _PRODUCTS_PER_PART)):
            positions = np.arange(start, min(product_count, start + _PRODUCTS_PER_PART))
            lists = templates.take(positions % _TEMPLATE_COUNT)
            table = pa.Table.from_struct_array(lists.flatten())
            owners = products.take(start + pc.list_parent_indices(lists).to_numpy())
            columns = {name: owners[name] for name in owners.column_names} | {
                name: pc.multiply(table[name], rng.uniform(0.9, 1.1, len(table)))
                for name in ("score", *METRIC_NAMES)
            }
            for name, column in columns.items():
                table = table.set_column(table.schema.get_field_index(name), name, column)
            part = get_part_location(run.directory / "candidates", part_index)
            writer.candidates.write_part(part, table)
            row_count += len(table)
        counts = {"images": product_count, "candidates": row_count, "errors": 0}
        writer.end_run(finished=True, counts=counts)
    return Path(run.directory.path)


def measure_review(run: Path, product_count: int) -> Iterator[BenchmarkResult]:
    """Start the server on a run that it has never indexed, and use the page as a reviewer does."""
    command = [sys.executable, "-m", "cgl", "review", str(run), "--port", "0"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(_TIMEOUT_MS)
        start_time = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url = re.findall(r"http://\S+", server.stdout.readline())[0]
                yield BenchmarkResult(
                    "`review`: seconds until it prints its URL", time.perf_counter() - start_time
                )
                yield from _measure_page(page, url, product_count)
                status = Path(f"/proc/{server.pid}/status").read_text()
                peak_gigabytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1e6
                yield BenchmarkResult(
                    "`review`: peak memory of the server, GB", peak_gigabytes, Target(max_value=1)
                )
            finally:
                server.terminate()


def _measure_page(page: Page, url: str, product_count: int) -> Iterator[BenchmarkResult]:
    def open_first_page() -> None:
        page.goto(url)
        page.wait_for_function(_HAS_DRAWN_AD, arg=".product")

    def search_product(fraction: float) -> float:
        """Return the seconds until the product's ad is drawn."""
        image_id = str(int(fraction * product_count))

        def search() -> None:
            page.fill("#search", f"item {image_id}")
            page.wait_for_function(_HAS_DRAWN_AD, arg=f"[data-id='{image_id}']")

        return _measure_seconds(search)

    def sort_products() -> None:
        page.fill("#search", "")
        page.select_option("#sort", "score")
        page.wait_for_function("() => !typingTimer && $('results').ariaBusy == 'false'")

    def set_threshold() -> None:
        page.click("#toggle-thresholds")
        page.press("#limit-utilization", "PageUp")
        page.wait_for_function("() => loaded.coverage.byLimit.length")

    start_time = time.perf_counter()
    yield BenchmarkResult(
        "`review`, first page with a drawn ad: seconds",
        _measure_seconds(open_first_page),
        Target(max_value=2),
    )
    target = Target(max_value=1)
    yield BenchmarkResult("`review`, search at once: seconds", search_product(0.95), target)
    page.wait_for_function("() => loaded.coverage")
    yield BenchmarkResult(
        "`review`: seconds until the run is indexed", time.perf_counter() - start_time
    )
    searches = [search_product(fraction) for fraction in (0.21, 0.43, 0.65, 0.87, 0.99)]
    yield summarize_samples("`review`, search after indexing: seconds", searches, target)
    yield BenchmarkResult("`review`, worst first: seconds", _measure_seconds(sort_products))
    yield BenchmarkResult(
        "`review`, first threshold on a metric: seconds", _measure_seconds(set_threshold)
    )


def _measure_seconds(action: Callable[[], None]) -> float:
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time
