"""The generator stage: canvases to raw layouts."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cgl.config.networks import GeneratorSpec
from cgl.core.canvas import Canvas
from cgl.core.layout import LayoutBatch
from cgl.model_io.runners import Runner
from cgl.models.constraints import FEATURES
from cgl.models.inputs import build_generator_input

# Training uses 1. A larger value increases diversity, at a small cost in quality.
_NOISE_STD = 1.3


@lru_cache(maxsize=8)
def sample_noise(seed: int, sample_count: int, width: int) -> np.ndarray:
    """Return [sample_count, width]. A row depends only on `seed` and its index.

    Rows come in antithetic pairs, so that even a few samples cover the prior.
    """
    rng = np.random.default_rng(seed)
    noise = _NOISE_STD * rng.standard_normal((sample_count, width), np.float32)
    return np.stack([noise, -noise], axis=1).reshape(-1, width)[:sample_count]


class GeneratorStage:
    def __init__(self, spec: GeneratorSpec, runner: Runner) -> None:
        self._spec = spec
        self._runner = runner

    def __call__(
        self,
        canvases: Sequence[Canvas],
        sample_count: int,
        seed: int,
        constraints: np.ndarray | None = None,
    ) -> list[LayoutBatch]:
        """Return the layouts of each canvas.

        Args:
            canvases: B canvases of any sizes.
            sample_count: N, the number of layouts per canvas.
            seed: Selects the noise, which is the same for every canvas.
            constraints: [B, N, S, FEATURES]. The default constrains nothing.
        """
        spec, batch_size = self._spec, len(canvases)
        if constraints is None:
            constraints = np.zeros((batch_size, sample_count, spec.slots, FEATURES), np.float32)
        output_indices: np.ndarray | slice = slice(None)
        if not spec.latent:
            # Without a latent, equal constraints give equal layouts, so each is decoded once.
            keys = np.array([constraints[:, sample].tobytes() for sample in range(sample_count)])
            _, distinct, output_indices = np.unique(keys, return_index=True, return_inverse=True)
            constraints = np.ascontiguousarray(constraints[:, distinct])
        noise = sample_noise(seed, constraints.shape[1], spec.noise_width)
        outputs = self._runner(
            np.stack([build_generator_input(c.pixels, c.saliency, spec) for c in canvases]),
            np.log([canvas.size.aspect for canvas in canvases]).astype(np.float32),
            constraints,
            np.tile(noise, (batch_size, 1, 1)),
        )
        logits, boxes = (output[:, output_indices] for output in outputs)
        centers, half_sizes = boxes[..., :2].astype(float), boxes[..., 2:] / 2
        edges = np.concatenate([centers - half_sizes, centers + half_sizes], axis=-1)
        return [LayoutBatch(*pair) for pair in zip(logits.argmax(-1), edges, strict=True)]
