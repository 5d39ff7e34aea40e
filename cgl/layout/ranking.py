"""Scoring layouts, and choosing a varied few of the best."""

import math
from collections.abc import Sequence

import numpy as np

from cgl.core.box import Box, compute_areas, compute_intersection_areas
from cgl.core.candidate import Candidate, Origin, Treatment, UnscoredLayout
from cgl.core.canvas import Canvas
from cgl.core.layout import LayoutBatch
from cgl.core.metric_table import METRIC_NAMES
from cgl.metrics.coverage import compute_integral_image, sum_under_boxes
from cgl.metrics.distance import estimate_distance_matrix
from cgl.metrics.measurement import measure_layouts
from cgl.metrics.pixels import compute_importance_map

_FULL_COPY = 0.17
_FULL_UTILIZATION = 0.2
_FULL_ELEMENT_COUNT = 4
_UNDERLAY_PENALTY, _TEXTURE_PENALTY = 1.7, 0.5
_DIVERSITY_WEIGHT = 0.7
_NEAR_DUPLICATE = 0.1


def rank_candidates(
    layouts: Sequence[UnscoredLayout], canvas: Canvas, avoidance_mask: np.ndarray, count: int
) -> list[Candidate]:
    """Return up to `count` of `layouts`, measured, by descending score."""
    batch = LayoutBatch.from_layouts([layout.elements for layout in layouts], canvas.size)
    metrics = measure_layouts(batch, canvas)
    scores = score_layouts(batch, metrics, avoidance_mask)
    values = split_metrics(metrics)
    window, treatment = canvas.photo_viewport or Box(0, 0, *canvas.size), _infer_treatment(canvas)
    selected = sorted(select_diverse_top_k(batch, scores, count), key=lambda index: -scores[index])
    return [
        Candidate(
            *canvas.size,
            canvas.photo,
            window,
            rank,
            float(scores[index]),
            *layouts[index],
            values[index],
            treatment,
            origin=Origin.NETWORK,
        )
        for rank, index in enumerate(selected)
    ]


def split_metrics(metrics: dict[str, np.ndarray]) -> list[dict[str, float | None]]:
    """Return each layout's metrics by name, with None where one does not apply."""
    return [
        {name: None if math.isnan(v) else v for name, v in zip(METRIC_NAMES, row, strict=True)}
        for row in np.column_stack([metrics[name] for name in METRIC_NAMES]).tolist()
    ]


def _infer_treatment(canvas: Canvas) -> Treatment | None:
    if canvas.photo_viewport is None:
        return None
    shared_edge_count = int(np.equal(canvas.photo_viewport.edges, (0, 0, *canvas.size)).sum())
    return {4: Treatment.FULL_BLEED, 3: Treatment.SPLIT}.get(shared_edge_count, Treatment.CARD)


def score_layouts(
    layouts: LayoutBatch, metrics: dict[str, np.ndarray], avoidance_mask: np.ndarray
) -> np.ndarray:
    """About 1 for a full, clear, readable layout. Copy earns it, so shrinking never pays."""
    valid = layouts.drop_invalid()
    content = valid.content_mask
    copy = (compute_areas(valid.edges) * content).sum(axis=1)
    hidden, covered = _compute_covered_importance(valid, avoidance_mask)
    known = {name: np.nan_to_num(values) for name, values in metrics.items()}
    return np.asarray(
        0.4 * np.minimum(copy / _FULL_COPY, 1)
        + 0.5 * np.minimum(known["utilization"] / _FULL_UTILIZATION, 1)
        + 0.1 * np.minimum(content.sum(axis=1) / _FULL_ELEMENT_COUNT, 1)
        - 2.4 * np.log1p(3 * hidden)
        # An underlay hides the photo, and is worth that only where text would be hard to read.
        - _UNDERLAY_PENALTY * (1 - copy / np.maximum(covered, 1e-6)).clip(0, 1)
        - _TEXTURE_PENALTY * np.log1p(known["complexity"] / 10)
        - 30 * np.minimum(known["alignment"], 0.01)
        - known["overlap"]
        - 0.3 * (1 - np.nan_to_num(metrics["underlay_strict"], nan=1))
        - 10 * ~valid.element_mask.any(axis=1)
    )


def _compute_covered_importance(
    layouts: LayoutBatch, avoidance_mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Like occlusion, but a covered face costs more than covered feet; and the share covered."""
    integral = compute_integral_image(compute_importance_map(avoidance_mask[::2, ::2]))
    height, width = np.subtract(integral.shape, 1)
    pixels = np.rint(layouts.edges * (width, height, width, height)).astype(int)
    hidden = sum_under_boxes(integral, *np.moveaxis(pixels, -1, 0))
    area = compute_areas(pixels)
    # A box that lies on a larger one hides nothing more.
    held = compute_intersection_areas(pixels[:, :, None], pixels[:, None]) >= area[:, :, None]
    outermost = ~(held & (area[:, None] > area[:, :, None])).any(axis=2)
    covered = (area * outermost).sum(1)
    return (hidden * outermost).sum(1).clip(0) / np.maximum(covered, 1), covered / (width * height)


def select_diverse_top_k(layouts: LayoutBatch, scores: np.ndarray, count: int) -> list[int]:
    """Return the best index, then repeatedly the best balance of score and distance."""
    distance = estimate_distance_matrix(layouts)
    selected = [int(scores.argmax())]
    while len(selected) < min(count, len(scores)):
        nearest = distance[selected].min(axis=0)
        marginal_scores = scores + _DIVERSITY_WEIGHT * nearest - (nearest < _NEAR_DUPLICATE)
        marginal_scores[selected] = -np.inf
        selected.append(int(marginal_scores.argmax()))
    return selected
