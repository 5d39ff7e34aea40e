"""The content generator stage: one photo's ads to unrepaired layouts."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from cgl.config.networks import GeneratorSpec
from cgl.core.candidate import Treatment
from cgl.layout.content_conditioning import Conditioning, ContentSample
from cgl.layout.scene import Scene
from cgl.model_io.runners import Runner
from cgl.models import content_encoding as columns
from cgl.models.inputs import build_generator_input

# The scale of the Gumbel noise on the plans' log-probabilities. At 1 it samples from the prior.
_NOISE_SCALE = 0.3
_EXCLUDED_BIAS = -1e3
_PLAN_ALIGNMENTS = np.unravel_index(np.arange(columns.PLAN_COUNT), columns.PLAN_SHAPE)[0]

Request = tuple[Conditioning, Mapping[Treatment | None, int]]
"""An ad, and its sample count for each treatment."""


class ContentStage:
    def __init__(self, spec: GeneratorSpec, runner: Runner) -> None:
        """`spec` is that of the generator whose image encoder the graph of `runner` includes."""
        self._spec, self._runner = spec, runner

    def __call__(
        self, scene: Scene, requests: Sequence[Request], seed: int
    ) -> list[list[ContentSample]]:
        """Return the samples of each request.

        The photo is encoded once for each writing direction, and all samples form one batch.
        """
        results: list[list[ContentSample]] = [[] for _ in requests]
        for is_mirrored in {conditioning.is_mirrored for conditioning, _ in requests}:
            ads = [
                (index, conditioning, treatment, count)
                for index, (conditioning, sample_counts) in enumerate(requests)
                for treatment, count in sample_counts.items()
                if conditioning.is_mirrored == is_mirrored
            ]
            samples = [
                (ad_index, position)
                for ad_index, (*_, count) in enumerate(ads)
                for position in range(min(count, columns.MAX_SAMPLES))
            ]
            slots = [conditioning.slots for _, conditioning, _, _ in ads]
            image = build_generator_input(scene.pixels, scene.saliency, self._spec)
            inputs = (
                np.ascontiguousarray(image[:, ::-1]) if is_mirrored else image,
                np.float32(math.log(scene.size.aspect)),
                columns.pad_slots(slots, max(map(len, slots))),
                np.stack([c.build_context(treatment) for _, c, treatment, _ in ads]),
                np.stack([_build_plan_biases(c, seed) for _, c, _, _ in ads]),
                np.array(samples, np.int64),
            )
            [decisions], [log_probabilities] = self._runner(*(array[None] for array in inputs))
            for (ad_index, _), row, value in zip(
                samples, decisions, log_probabilities, strict=True
            ):
                index, _, treatment, _ = ads[ad_index]
                results[index].append(ContentSample(treatment, row, float(value)))
        return results


def _build_plan_biases(conditioning: Conditioning, seed: int) -> np.ndarray:
    """Return float32 [PLAN_COUNT]. It excludes the plans that contradict the title's `align`."""
    noise, title = _sample_noise(seed), conditioning.title
    if title is None or title.style.align is None:
        return noise
    alignment = columns.ALIGNMENTS.index(conditioning.mirror_fraction(title.style.align))
    return np.where(alignment == _PLAN_ALIGNMENTS, noise, np.float32(_EXCLUDED_BIAS))


@lru_cache(maxsize=8)
def _sample_noise(seed: int) -> np.ndarray:
    return (
        np.random.default_rng(seed).gumbel(0, _NOISE_SCALE, columns.PLAN_COUNT).astype(np.float32)
    )
