"""The output of `cgl publish` after kills at random times, against an uninterrupted run's."""

import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

import psutil

from benchmarks.context import BenchmarkContext
from benchmarks.publish.shop import Shop
from benchmarks.result import BenchmarkResult, Target
from tests.support.shop import hash_files

PRODUCT_COUNT, KILL_COUNT = 600, 20
OPTIONS = ("--link-prefix", "https://cdn.example", "--grace-days", "0")


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    shop = Shop(context, "shop", context.scale_count(PRODUCT_COUNT, min_count=4), ["300x250"])
    max_delay = shop.measure_publish("uninterrupted", *OPTIONS).seconds
    command = [sys.executable, "-m", "cgl", *shop.build_arguments("killed", *OPTIONS)]
    rng, kill_count, completed_count = random.Random(0), 0, 0
    while kill_count < KILL_COUNT:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        try:
            if status := process.wait(rng.uniform(0, max_delay)):
                raise RuntimeError(f"publish exited with status {status} after {kill_count} kills")
            # It finished before the kill. Changing prices gives the next one work to interrupt.
            completed_count += 1
            shop.write_feed(repriced_indices=range(completed_count % 2, shop.product_count, 2))
        except subprocess.TimeoutExpired:
            _kill_process_tree(process)
            kill_count += 1
    output_hashes = []
    for output_name in ("killed", "uninterrupted"):
        shop.measure_publish(output_name, *OPTIONS)
        output_hashes.append(hash_files(shop.directory / output_name))
    actual, expected = output_hashes
    yield BenchmarkResult(f"`publish` killed {KILL_COUNT} times: files written", len(actual))
    yield BenchmarkResult(
        f"`publish` killed {KILL_COUNT} times: files that differ from an uninterrupted run",
        len({name for name, _ in actual.items() ^ expected.items()}),
        Target(0, 0),
    )


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    children = []
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    process.wait()
