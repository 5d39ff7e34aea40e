"""Metrics of boxes against the image under them."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgl.core.canvas import Canvas, Pixels
from cgl.core.layout import TEXT, UNDERLAY, LayoutBatch
from cgl.core.size import Size
from cgl.metrics.coverage import CellGrid, compute_integral_image
from cgl.metrics.geometry import divide_or_nan


def compute_gradient_map(pixels: Pixels) -> np.ndarray:
    """Return sqrt((gx² + gy²) / 2) [H, W] of the 0..255 grayscale of `pixels` [H, W, 3]."""
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    gradient_x, gradient_y = (cv2.Sobel(gray, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0))
    squares = np.square(gradient_x, out=gradient_x)
    cv2.accumulateSquare(gradient_y, squares)
    squares *= 0.5
    return np.asarray(np.sqrt(squares, out=squares))


def compute_importance_map(saliency: np.ndarray) -> np.ndarray:
    """Weight `saliency` [H, W] toward the subject's top, where faces are; the mean is near 1."""
    row_sums = saliency.sum(axis=1)
    cumulative_fraction = row_sums.cumsum() / max(row_sums.sum(), 1)
    return np.asarray(saliency * (0.55 + 2.4 * np.exp(-5 * cumulative_fraction))[:, None])


def compute_pixel_metrics(
    layouts: LayoutBatch, canvases: Sequence[Canvas]
) -> dict[str, np.ndarray]:
    """Return each metric's values [N] by name; NaN where it does not apply.

    Args:
        layouts: N layouts, after `drop_invalid`.
        canvases: One for all layouts, or N of the same size.
    """
    grid = CellGrid(layouts.to_pixel_edges(Size.from_array(canvases[0].saliency)))
    areas = grid.compute_areas()
    saliency_sums, gradient_sums = np.empty((2, *areas.shape))
    background_areas, max_gradients = np.empty((2, len(areas)))
    for index, canvas in enumerate(canvases):
        rows = slice(None) if len(canvases) == 1 else slice(index, index + 1)
        saliency_integral = compute_integral_image(canvas.saliency)
        saliency_sums[rows] = grid.compute_sums(saliency_integral, rows)
        background_areas[rows] = canvas.saliency.size - saliency_integral[-1, -1]
        gradient = compute_gradient_map(canvas.pixels)
        gradient_sums[rows] = grid.compute_sums(compute_integral_image(gradient), rows)
        max_gradients[rows] = gradient.max()

    is_covered = grid.compute_coverage(layouts.element_mask)
    covered_area = (areas * is_covered).sum((1, 2))
    covered_saliency = (saliency_sums * is_covered).sum((1, 2)).clip(0, covered_area)

    is_text_on_photo = grid.compute_coverage(layouts.kinds == TEXT)
    is_text_on_photo &= ~grid.compute_coverage(layouts.kinds == UNDERLAY)
    complexity = divide_or_nan(
        (gradient_sums * is_text_on_photo).sum((1, 2)).clip(0),
        (areas * is_text_on_photo).sum((1, 2)),
    )
    return {
        "complexity": complexity,
        "unreadability": divide_or_nan(complexity, max_gradients),
        "occlusion": divide_or_nan(covered_saliency, covered_area),
        "utilization": divide_or_nan(covered_area - covered_saliency, background_areas),
    }
