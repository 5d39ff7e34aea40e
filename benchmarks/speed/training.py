"""An adversarial training step with the paper's config, and the time spent waiting for data."""

import time
from collections.abc import Iterator
from functools import partial

import torch

import cgl
from benchmarks.baseline import ADVERSARIAL_PROGRESS, PAPER_SPEC, measure_step_seconds
from benchmarks.context import BenchmarkContext, count_cores
from benchmarks.result import BenchmarkResult, Target
from cgl.distributed import cluster
from cgl.distributed.data_streaming import stream_examples
from cgl.storage import Location
from cgl.training.dataloader import TrainingDataLoader
from cgl.training.gan import Gan
from cgl.training.gan_trainer import Replica, iterate_batches
from cgl.training.poster_index import PosterIndex
from cgl.training.training_run import create_networks

# Several short epochs, so that the waiting time includes epoch boundaries.
BATCH_SIZE, EPOCH_COUNT, POSTER_COUNT = 4, 3, 20


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    torch.set_num_threads(count_cores())
    spec = PAPER_SPEC.model_copy(update={"batch_size": BATCH_SIZE, "epochs": EPOCH_COUNT})
    data = context.scratch_directory / "data"
    cgl.synth(context.data_directory / "catalog", data, count=POSTER_COUNT)
    index = PosterIndex.from_directory(Location.parse(data), spec.generator.slots)
    gan = Gan(spec, *create_networks(spec, load_initial_weights=False))
    replica = Replica(partial(stream_examples, loaders=1))
    step_intervals = []
    with cluster.connect_to_ray(None):
        for batch in iterate_batches(TrainingDataLoader(index, spec), replica, 0):
            start_time = time.perf_counter()
            gan.train_step(batch, ADVERSARIAL_PROGRESS)
            step_intervals.append((start_time, time.perf_counter()))
    total_seconds = step_intervals[-1][1] - step_intervals[0][0]
    waiting_seconds = total_seconds - sum(end - start for start, end in step_intervals)
    baseline_seconds, seconds = measure_step_seconds(spec, batch, round_count=5)
    prefix = "The paper's training step"
    yield BenchmarkResult(f"{prefix}: images/s", BATCH_SIZE / seconds)
    yield BenchmarkResult(
        f"{prefix}: throughput / baseline step", baseline_seconds / seconds, Target(min_value=1.4)
    )
    yield BenchmarkResult(
        f"{prefix}: fraction of time waiting for data",
        waiting_seconds / total_seconds,
        Target(max_value=0.01),
    )
