"""Exact areas and image sums under boxes and unions of boxes, without rasterizing them."""

import cv2
import numpy as np


def compute_integral_image(image: np.ndarray) -> np.ndarray:
    """Return the float64 summed-area table [H + 1, W + 1] of `image` [H, W]."""
    return cv2.integral(image, sdepth=cv2.CV_64F)


def sum_under_boxes(
    integral: np.ndarray, left: np.ndarray, top: np.ndarray, right: np.ndarray, bottom: np.ndarray
) -> np.ndarray:
    """Return an image's sum under each box.

    Args:
        integral: The image's `compute_integral_image`, or a stack [..., H + 1, W + 1] of several.
        left, top, right, bottom: Broadcastable integer arrays, in pixels inside the image.
    """
    # Flat indices are several times faster than pairs of indices.
    take = integral.reshape(*integral.shape[:-2], -1).take
    top, bottom = top * integral.shape[-1], bottom * integral.shape[-1]
    sum_to_right = take(bottom + right, -1) - take(top + right, -1)
    return np.asarray(sum_to_right - (take(bottom + left, -1) - take(top + left, -1)))


class CellGrid:
    """The C x C cells into which each layout's edges [N, S, 4] divide the canvas; C = 2S - 1.

    A cell is entirely inside or outside every box, so a union of boxes is a set of cells.
    """

    def __init__(self, edges: np.ndarray) -> None:
        self._xs, self._column_mask = _split_axis(edges[..., 0], edges[..., 2])
        self._ys, self._row_mask = _split_axis(edges[..., 1], edges[..., 3])

    def compute_coverage(self, slot_mask: np.ndarray) -> np.ndarray:
        """Return which cells [N, C, C] the slots in `slot_mask` [N, S] cover."""
        rows = (self._row_mask * slot_mask[..., None]).transpose(0, 2, 1)
        return np.asarray(rows @ self._column_mask > 0)

    def compute_areas(self) -> np.ndarray:
        """Return the area of each cell, [N, C, C]."""
        return np.asarray(np.diff(self._ys)[:, :, None] * np.diff(self._xs)[:, None])

    def compute_sums(self, integral: np.ndarray, rows: slice) -> np.ndarray:
        """Return an image's sum in each cell [n, C, C] of the layouts in `rows`.

        The edges must be integer pixels.
        """
        corners = integral.take(self._ys[rows, :, None] * integral.shape[1] + self._xs[rows, None])
        strips = corners[:, 1:] - corners[:, :-1]
        return np.asarray(strips[..., 1:] - strips[..., :-1])


def _split_axis(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted coordinates [N, 2S], and which intervals each box spans [N, S, C]."""
    splits = np.sort(np.concatenate([starts, ends], axis=1), axis=1)
    spans = (starts[..., None] <= splits[:, None, :-1]) & (splits[:, None, 1:] <= ends[..., None])
    return splits, spans.astype(np.float32)
