"""`prepare` on real posters, then a few training steps on them with the paper's config."""

from collections.abc import Iterator
from contextlib import suppress

import cgl
from benchmarks.context import JOBS_DIRECTORY, BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from cgl.distributed import cluster
from cgl.training.state import EpochRecord

EPOCH_COUNT = 3
# The paper's batch size of 128 does not fit in a small machine's memory.
BATCH_SIZE = 4
# One of the 25 posters has no box.
MIN_POSTER_COUNT = 24


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    data, model = context.scratch_directory / "data", context.scratch_directory / "model"
    epochs: list[EpochRecord] = []
    with cluster.connect_to_ray(None):
        poster_count = cgl.prepare(context.data_directory / "posters", data).posters
        yield BenchmarkResult("Real posters prepared", poster_count, Target(MIN_POSTER_COUNT))
        # After so few steps the layouts are empty, so `train` raises and writes no model.
        with suppress(cgl.CglError):
            cgl.train(
                data,
                model,
                config=JOBS_DIRECTORY / "train-paper.toml",
                epochs=EPOCH_COUNT,
                batch_size=BATCH_SIZE,
                report=epochs.append,
            )
    yield BenchmarkResult("Paper's config: epochs completed", len(epochs), Target(EPOCH_COUNT))
    first_loss, last_loss = (epochs[index]["losses"]["reconstruction"] for index in (0, -1))
    yield BenchmarkResult("Paper's config: reconstruction loss, first epoch", first_loss)
    yield BenchmarkResult(
        "Paper's config: reconstruction loss, last epoch", last_loss, Target(max_value=first_loss)
    )
