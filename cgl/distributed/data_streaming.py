"""Training examples streamed from storage by Ray Data. Its tasks import no PyTorch."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import pyarrow as pa
import ray.data

from cgl.training.dataloader import TrainingDataLoader
from cgl.training.examples import Examples

# Training waits while a dataset starts, so that must be rare.
_RANGES_PER_DATASET = 2048


def stream_examples(
    loader: TrainingDataLoader, step_ranges: Sequence[range], loaders: int
) -> Iterator[Examples]:
    """Yield one worker's batches for `step_ranges` in order, from `loaders` parallel tasks."""

    def load_block(block: pa.Table) -> Iterator[dict[str, Any]]:
        cv2.setNumThreads(1)
        for step_range in block.to_pylist():
            for examples in loader.load_examples(range(step_range["start"], step_range["stop"])):
                yield examples._asdict()

    for first in range(0, len(step_ranges), _RANGES_PER_DATASET):
        dataset = ray.data.from_blocks(
            [
                pa.table({"start": [step_range.start], "stop": [step_range.stop]})
                for step_range in step_ranges[first : first + _RANGES_PER_DATASET]
            ]
        )
        dataset.context.enable_progress_bars = False
        dataset.context.execution_options.preserve_order = True
        # Loaders claim no CPU: the training workers may hold them all.
        loaded = dataset.map_batches(
            load_block,
            batch_format="pyarrow",
            batch_size=None,
            num_cpus=0,
            compute=ray.data.TaskPoolStrategy(size=loaders),
        )
        for batch in loaded.iter_batches(batch_size=loader.local_batch_size, prefetch_batches=2):
            yield Examples(**batch)
