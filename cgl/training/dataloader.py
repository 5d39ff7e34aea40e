"""Selects and loads each worker's posters for each step. It imports no PyTorch.

A batch depends only on the seed, the step and the rank, so a resumed run gets the same batches.
"""

import math
from collections.abc import Iterator

import numpy as np

from cgl.config.training import TrainSpec
from cgl.training.examples import Examples, build_examples
from cgl.training.poster_index import PosterIndex

_SHUFFLE_BUFFER_BYTES = 64 << 20


class TrainingDataLoader:
    """The batches of the worker `rank`, in ranges of steps that are read and shuffled together."""

    def __init__(self, index: PosterIndex, spec: TrainSpec, rank: int = 0) -> None:
        self.steps_per_epoch = max(1, len(index.training_indices) // spec.batch_size)
        self.epoch_count = spec.epochs or math.ceil(spec.steps / self.steps_per_epoch)
        self.step_count = self.epoch_count * self.steps_per_epoch
        batch_sizes = [len(range(r, spec.batch_size, spec.workers)) for r in range(spec.workers)]
        self.local_batch_size = batch_sizes[rank]
        self._index, self._spec, self._rank = index, spec, rank
        self._poster_offset = self.steps_per_epoch * sum(batch_sizes[:rank])
        batch_bytes = 4 * math.prod(spec.generator.input_size) * self.local_batch_size
        self._range_length = max(1, _SHUFFLE_BUFFER_BYTES // batch_bytes)

    def list_step_ranges(self, first_step: int) -> list[range]:
        """Return the steps from `first_step` on. No range crosses an epoch boundary."""
        return [
            steps
            for end in range(self.steps_per_epoch, self.step_count + 1, self.steps_per_epoch)
            for start in range(end - self.steps_per_epoch, end, self._range_length)
            if (steps := range(max(start, first_step), min(start + self._range_length, end)))
        ]

    def load_examples(self, step_range: range) -> Iterator[Examples]:
        """Yield one batch for each step of a range from `list_step_ranges`."""
        seed, size = self._spec.seed, self.local_batch_size
        epoch, offset = divmod(step_range.start, self.steps_per_epoch)
        # A resumed run may start within a range, which is still shuffled whole.
        start, stop = offset - offset % self._range_length, offset + len(step_range)
        posters = self._shuffle_epoch(epoch)[self._poster_offset :][start * size : stop * size]
        shuffled = np.random.default_rng([seed, epoch, start, self._rank]).permutation(posters)
        rows = self._index.read_rows(shuffled[(offset - start) * size :])
        for index, step in enumerate(step_range):
            rng = np.random.default_rng([seed, step, self._rank, 1, 1])
            yield build_examples(rows[index * size : (index + 1) * size], self._spec, rng)

    def _shuffle_epoch(self, epoch: int) -> np.ndarray:
        """Return the epoch's poster indices. Those of one row group stay adjacent."""
        indices = self._index.training_indices
        rng = np.random.default_rng([self._spec.seed, epoch])
        groups = np.cumsum(self._index.row_locations[:, 2] == 0)[indices]
        keys = rng.permutation(groups.max() + 1)[groups] + rng.random(len(groups))
        return np.resize(indices[np.argsort(keys)], self.steps_per_epoch * self._spec.batch_size)
