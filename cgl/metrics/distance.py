"""The distance between two layouts: 1 - IoU of the areas that they cover."""

import numpy as np

from cgl.core.layout import LayoutBatch
from cgl.metrics.coverage import CellGrid
from cgl.metrics.geometry import divide_or_nan

_PAIRS_PER_CHUNK = 256
_SAMPLE_POINTS = (np.arange(40) + 0.5) / 40


def compute_layout_distances(first: LayoutBatch, second: LayoutBatch) -> np.ndarray:
    """Return the exact distance [N] of `first[i]` to `second[i]`; 0 if both are empty."""
    grid = CellGrid(np.concatenate([first.edges, second.edges], axis=1))
    first_mask, second_mask = first.element_mask, second.element_mask
    first_cells = grid.compute_coverage(np.hstack([first_mask, np.zeros_like(second_mask)]))
    second_cells = grid.compute_coverage(np.hstack([np.zeros_like(first_mask), second_mask]))
    areas = grid.compute_areas()
    difference = (areas * (first_cells ^ second_cells)).sum((1, 2))
    union = (areas * (first_cells | second_cells)).sum((1, 2))
    return np.nan_to_num(divide_or_nan(difference, union))


def estimate_distance_matrix(layouts: LayoutBatch) -> np.ndarray:
    """Estimate the distances [N, N] of all pairs at 40 x 40 points; 1 if a layout covers none.

    All layouts share these points, so one matrix product gives every intersection.
    `compute_layout_distances` needs a separate grid for each pair, and is several times slower.
    """
    left, top, right, bottom = np.moveaxis(layouts.edges[..., None], -2, 0)
    columns = ((left <= _SAMPLE_POINTS) & (right > _SAMPLE_POINTS)).astype(np.float32)
    rows = ((top <= _SAMPLE_POINTS) & (bottom > _SAMPLE_POINTS)).astype(np.float32)
    coverage = np.minimum(rows.transpose(0, 2, 1) @ columns, 1).reshape(len(rows), -1)
    intersections = coverage @ coverage.T
    areas = np.diag(intersections)
    return np.asarray(1 - intersections / np.maximum(areas[:, None] + areas - intersections, 1))


def compute_diversity(layouts: LayoutBatch, canvas_indices: np.ndarray) -> np.ndarray:
    """Return the mean distance between each canvas's layouts; NaN for a canvas with only one.

    Args:
        layouts: N valid layouts.
        canvas_indices: The canvas of each layout, [N], ascending from 0.
    """
    totals, counts = np.zeros(canvas_indices[-1] + 1), np.bincount(canvas_indices)
    for offset in range(1, counts.max()):
        pair_starts = np.flatnonzero(canvas_indices[offset:] == canvas_indices[:-offset])
        for rows in np.array_split(pair_starts, len(pair_starts) // _PAIRS_PER_CHUNK + 1):
            distances = compute_layout_distances(layouts[rows], layouts[rows + offset])
            np.add.at(totals, canvas_indices[rows], distances)
    return divide_or_nan(totals, counts * (counts - 1) / 2)
