"""Metrics that depend only on the boxes."""

import numpy as np

from cgl.core.box import compute_areas, compute_centers, compute_intersection_areas, compute_ious
from cgl.core.layout import UNDERLAY, LayoutBatch


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    """Return the quotient, or NaN where `denominator` is not positive."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def compute_geometry_metrics(layouts: LayoutBatch) -> dict[str, np.ndarray]:
    """Return each metric's values [N] by name; NaN where it does not apply.

    Args:
        layouts: N layouts, after `drop_invalid`.
    """
    edges, content_mask = layouts.edges, layouts.content_mask
    intersections = compute_intersection_areas(edges[:, :, None], edges[:, None])
    ious = compute_ious(edges[:, :, None], edges[:, None])
    areas = np.where(layouts.element_mask, compute_areas(edges), 1)
    pair_mask = content_mask[:, :, None] & content_mask[:, None]
    pair_mask &= ~np.eye(edges.shape[1], dtype=bool)
    is_paired = pair_mask.any(axis=2)
    overlaps = intersections / areas[:, :, None] * pair_mask

    is_underlay = layouts.kinds == UNDERLAY
    is_foreground = layouts.element_mask & ~is_underlay
    containment = intersections / areas[:, None] * is_foreground[:, None]
    max_containment = containment.max(axis=2) * is_underlay

    guides = np.concatenate([edges, compute_centers(edges)], axis=2)
    gaps = np.abs(guides[:, :, None] - guides[:, None]).min(axis=3)
    min_gaps = np.where(is_paired, np.where(pair_mask, gaps, 1).min(axis=2), 0)

    return {
        "overlap": divide_or_nan(overlaps.sum((1, 2)), is_paired.sum(1)),
        "overlay": divide_or_nan((ious * pair_mask).sum((1, 2)), pair_mask.sum((1, 2))),
        "alignment": divide_or_nan(np.log10(1 / (1 - min_gaps)).sum(1), is_paired.sum(1)),
        "underlay": divide_or_nan(max_containment.sum(1), is_underlay.sum(1)),
        "underlay_strict": divide_or_nan((max_containment >= 1).sum(1), is_underlay.sum(1)),
    }
