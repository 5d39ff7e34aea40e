"""Saliency and layout quality: on ECSSD against its ground-truth masks, and on the catalog."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.context import BenchmarkContext
from benchmarks.layout_metrics import compute_covered_area, compute_mean_metrics, read_ecssd
from benchmarks.result import BenchmarkResult, Target
from cgl import Designer
from cgl.core.canvas import Canvas
from cgl.core.layout import UNDERLAY, Layout, LayoutBatch
from cgl.imaging.decoding import load_photo
from cgl.layout.framing import build_native_canvas
from cgl.metrics.pixels import compute_gradient_map
from tests.support.rules import list_violations

CANDIDATE_COUNT = 8
# The number of other photos on which each photo's layouts are also measured.
SHIFT_COUNT = 10
OCCLUSION_RATIO = "raw: occlusion / occlusion on other photos"
RULE_VIOLATIONS = "8 candidates: count that violate a rule"
MISSING_CANDIDATES = "8 candidates: count missing or duplicated"
CONTENT_FRACTION = "rank 0: text and logo area / covered area"
UNDERLAY_FRACTION = "rank 0: fraction with an underlay"
UNDERLAY_CONTRAST = "rank 0: underlay fraction, high-texture minus low-texture photos"
ECSSD_TARGETS = {
    "raw: non_empty": Target(min_value=0.997),
    "raw: elements": Target(min_value=3.5),
    "raw: overlay": Target(max_value=0.005),
    "raw: underlay": Target(min_value=0.94),
    "raw: underlay_strict": Target(min_value=0.85),
    "raw: diversity": Target(min_value=0.6),
    OCCLUSION_RATIO: Target(max_value=0.6),
    RULE_VIOLATIONS: Target(0, 0),
    MISSING_CANDIDATES: Target(0, 0),
    "8 candidates: diversity": Target(min_value=0.4),
    "rank 0: occlusion": Target(max_value=0.06),
    "rank 0: utilization": Target(min_value=0.17),
    "rank 0: elements": Target(min_value=3.5),
    "rank 0: alignment": Target(max_value=0.001),
    CONTENT_FRACTION: Target(min_value=0.7),
    UNDERLAY_FRACTION: Target(0.25, 0.75),
    UNDERLAY_CONTRAST: Target(min_value=0),
}
POSTER_TARGETS = {
    "rank 0: occlusion": Target(max_value=0.078),
    "rank 0: complexity": Target(max_value=11),
    "rank 0: utilization": Target(min_value=0.18),
}


class Example(NamedTuple):
    """An encoded photo, and the canvas on which its layouts are measured."""

    image: bytes
    canvas: Canvas


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    designer, saliency_errors, ecssd = Designer(context.model), [], []
    for image, mask in read_ecssd(context):
        saliency_errors.append(np.abs(designer.saliency(image) - mask).mean())
        ecssd.append(Example(image, build_native_canvas(load_photo(image), mask)))
    yield BenchmarkResult(
        "ECSSD, saliency: mean absolute error",
        float(np.mean(saliency_errors)),
        Target(max_value=0.04),
    )
    catalog, posters = (_load_examples(designer, context, d) for d in ("catalog", "posters/clean"))
    for dataset_name, examples, targets in (
        ("ECSSD", ecssd, ECSSD_TARGETS),
        ("Catalog", catalog, dict.fromkeys(ECSSD_TARGETS, Target())),
        ("Poster backgrounds", posters, POSTER_TARGETS),
    ):
        metrics = _measure_designs(designer, examples)
        for name, target in targets.items():
            yield BenchmarkResult(f"{dataset_name}, {name}", metrics[name], target)


def _load_examples(designer: Designer, context: BenchmarkContext, directory: str) -> list[Example]:
    """Without ground-truth masks, the canvas has the predicted saliency."""
    images = [path.read_bytes() for path in context.list_photos(directory)]
    return [
        Example(image, build_native_canvas(load_photo(image), designer.saliency(image)))
        for image in images
    ]


def _design_layouts(designer: Designer, example: Example, raw: bool) -> list[Layout]:
    candidates = designer.design(example.image, candidates=CANDIDATE_COUNT, raw=raw)
    return [candidate.elements for candidate in candidates]


def _measure_designs(designer: Designer, examples: Sequence[Example]) -> dict[str, float]:
    canvases = [example.canvas for example in examples]
    raw_batches, refined_batches, violation_count, missing_count = [], [], 0, 0
    for example in examples:
        size, layouts = example.canvas.size, _design_layouts(designer, example, raw=False)
        raw_batches.append(LayoutBatch.from_layouts(_design_layouts(designer, example, True), size))
        refined_batches.append(LayoutBatch.from_layouts(layouts, size))
        violation_count += sum(bool(list_violations(layout, size)) for layout in layouts)
        missing_count += CANDIDATE_COUNT - len(set(layouts))
    top_batches = [batch[:1].drop_invalid() for batch in refined_batches]
    groups = {"raw": raw_batches, "8 candidates": refined_batches, "rank 0": top_batches}
    metrics = {
        f"{group_name}: {name}": value
        for group_name, batches in groups.items()
        for name, value in compute_mean_metrics(batches, canvases).items()
    }
    return metrics | {
        OCCLUSION_RATIO: metrics["raw: occlusion"] / _measure_shifted(raw_batches, canvases),
        RULE_VIOLATIONS: violation_count,
        MISSING_CANDIDATES: missing_count,
        **_measure_underlays(top_batches, canvases),
    }


def _measure_shifted(batches: list[LayoutBatch], canvases: list[Canvas]) -> float:
    """Return the mean occlusion of the layouts on photos other than their own."""
    shifts = np.linspace(0, len(canvases), SHIFT_COUNT + 2, dtype=int)[1:-1]
    means = [compute_mean_metrics(batches, canvases[shift:] + canvases[:shift]) for shift in shifts]
    return float(np.mean([metrics["occlusion"] for metrics in means]))


def _measure_underlays(batches: list[LayoutBatch], canvases: list[Canvas]) -> dict[str, float]:
    has_underlay = np.array([(batch.kinds == UNDERLAY).any() for batch in batches])
    background_textures = [
        np.average(compute_gradient_map(canvas.pixels), weights=1.001 - canvas.saliency)
        for canvas in canvases
    ]
    is_textured = background_textures > np.median(background_textures)
    content_fractions = [
        compute_covered_area(batch, batch.content_mask)
        / compute_covered_area(batch, batch.element_mask)
        for batch in batches
    ]
    return {
        CONTENT_FRACTION: float(np.mean(content_fractions)),
        UNDERLAY_FRACTION: has_underlay.mean(),
        UNDERLAY_CONTRAST: has_underlay[is_textured].mean() - has_underlay[~is_textured].mean(),
    }
