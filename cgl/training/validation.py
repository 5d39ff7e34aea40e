"""Validation of the generator's raw samples, and the mode collapse checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cgl.core.layout import KINDS, LayoutBatch
from cgl.core.size import Size
from cgl.datasets.poster_store import decode_canvas, decode_layout
from cgl.errors import NonFiniteError
from cgl.inference.generator_stage import GeneratorStage
from cgl.metrics.distance import compute_diversity
from cgl.metrics.measurement import measure_layouts
from cgl.metrics.summary import Summary
from cgl.model_io.torch_runner import TorchRunner
from cgl.models.generator import Generator, Sampler

_SAMPLES_PER_CANVAS = 8
_BATCH_SIZE = 16
_COMPARISON_SIZE = Size(1000, 1000)
_MIN_NON_EMPTY_FRACTION = 0.9
# A check applies if the targets reach the first value. It fails if the samples are below the
# second value times that of the targets.
_MIN_TARGET_KIND_FREQUENCY, _MIN_KIND_RATIO = 0.25, 0.05
_MIN_TARGET_DIVERSITY, _MIN_DIVERSITY_RATIO = 0.3, 0.25
_MIN_CANVASES_FOR_DIVERSITY = 4


@dataclass(frozen=True)
class ValidationResult:
    samples: list[LayoutBatch]
    metrics: dict[str, float | None]
    failed_checks: list[str]


class Validator:
    """Holds the decoded validation posters `rows`."""

    def __init__(self, rows: Sequence[dict[str, Any]]) -> None:
        self.canvases = [decode_canvas(row) for row in rows]
        self._targets = [
            LayoutBatch.from_layouts(
                [decode_layout(layout) for layout in row["layouts"]], canvas.size
            )
            for row, canvas in zip(rows, self.canvases, strict=True)
        ]

    def validate_generator(self, generator: Generator) -> ValidationResult:
        """Sample and measure layouts. This leaves `generator` in evaluation mode."""
        stage = GeneratorStage(generator.spec, TorchRunner(Sampler(generator.eval())))
        samples: list[LayoutBatch] = []
        for start in range(0, len(self.canvases), _BATCH_SIZE):
            samples += stage(self.canvases[start : start + _BATCH_SIZE], _SAMPLES_PER_CANVAS, 0)
        if not all(np.isfinite(layouts.edges).all() for layouts in samples):
            raise NonFiniteError("the generator's boxes are not finite")
        summary, canvas_indices = Summary(), np.zeros(_SAMPLES_PER_CANVAS, int)
        for canvas, layouts in zip(self.canvases, samples, strict=True):
            summary.add_layouts(layouts, canvas_indices, measure_layouts(layouts, canvas))
        failed_checks = detect_mode_collapse(samples, self._targets, bool(generator.spec.latent))
        return ValidationResult(samples, summary.compute_means(), failed_checks)


def detect_mode_collapse(
    samples: Sequence[LayoutBatch], targets: Sequence[LayoutBatch], has_latent: bool
) -> list[str]:
    """Return a message for each property that the targets have and the samples lack.

    Args:
        samples: The generated layouts of each canvas.
        targets: The annotated layouts of each canvas.
        has_latent: Without a latent, a canvas has one layout by design, which is no collapse.
    """
    samples = [batch.drop_invalid() for batch in samples]
    targets = [batch.drop_invalid() for batch in targets]
    non_empty_fraction = np.mean([batch.element_mask.any(axis=1).mean() for batch in samples])
    if non_empty_fraction < _MIN_NON_EMPTY_FRACTION:
        return [f"{1 - non_empty_fraction:.0%} of the layouts are empty"]
    messages = []
    for class_index, kind in enumerate(KINDS):
        actual, expected = (
            np.mean([(batch.kinds == class_index).any(axis=1).mean() for batch in batches])
            for batches in (samples, targets)
        )
        if expected >= _MIN_TARGET_KIND_FREQUENCY and actual < _MIN_KIND_RATIO * expected:
            messages.append(
                f"{actual:.0%} of the layouts have a {kind}, against {expected:.0%} in the data"
            )
    for scope, measure_diversity, is_applicable in (
        ("across photos", _measure_diversity_across, len(targets) >= _MIN_CANVASES_FOR_DIVERSITY),
        ("on one photo", _measure_diversity_within, has_latent),
    ):
        if is_applicable:
            actual, expected = measure_diversity(samples), measure_diversity(targets)
            if expected >= _MIN_TARGET_DIVERSITY and actual < _MIN_DIVERSITY_RATIO * expected:
                messages.append(
                    f"diversity {scope} is {actual:.2f}, against {expected:.2f} in the data"
                )
    return messages


def _measure_diversity(layouts: LayoutBatch) -> float:
    return float(np.nansum(compute_diversity(layouts, np.zeros(len(layouts.kinds), int))))


def _measure_diversity_within(batches: Sequence[LayoutBatch]) -> float:
    return float(np.mean([_measure_diversity(batch) for batch in batches]))


def _measure_diversity_across(batches: Sequence[LayoutBatch]) -> float:
    """Each canvas contributes a different sample index, so that the latent's diversity counts."""
    layouts = [
        batch.to_layouts(_COMPARISON_SIZE)[index % len(batch.kinds)]
        for index, batch in enumerate(batches[:_BATCH_SIZE])
    ]
    return _measure_diversity(LayoutBatch.from_layouts(layouts, _COMPARISON_SIZE))
