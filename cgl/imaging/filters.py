"""Types and array filters that matting and extension share."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

type ByteImage = NDArray[np.uint8]
type FloatImage = NDArray[np.float32]
type Mask = NDArray[np.bool_]

# BT.601, with chroma attenuated: JPEG and WebP subsample it, so it bleeds across edges.
LUMA_CHROMA_MATRIX = np.array(
    [[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]], np.float32
) * np.array([[1], [0.8], [0.8]], np.float32)
_MAX_FLOOD_FILLS = 12


class Edges[T](NamedTuple):
    """One value for each edge of an image."""

    left: T
    top: T
    right: T
    bottom: T


def orient_edges(image: np.ndarray) -> Edges[np.ndarray]:
    """Return views of `image` in which row 0 is each edge, and later rows lie further inside."""
    transposed = image.swapaxes(0, 1)
    return Edges(transposed, image, transposed[::-1], image[::-1])


def convert_to_luma_chroma(pixels: ByteImage) -> ByteImage:
    """Apply LUMA_CHROMA_MATRIX to [H, W, 3] RGB. Neutral chroma is 128."""
    matrix = np.column_stack([LUMA_CHROMA_MATRIX, (0, 128, 128)])
    return np.asarray(cv2.transform(pixels, matrix), np.uint8)


def fit_size(shape: tuple[int, ...], max_side: int, *, upscale: bool = False) -> tuple[int, int]:
    """Return the (width, height) of an array of `shape`, scaled to fit in `max_side`."""
    scale = max_side / max(shape[:2]) if upscale else min(1.0, max_side / max(shape[:2]))
    return max(1, round(shape[1] * scale)), max(1, round(shape[0] * scale))


def resample_image(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height) by repeated halving, which is faster than INTER_AREA.

    Network inputs use `resizing.resize_image`, whose exact output the trained weights expect.
    """
    while image.shape[1] > 2 * size[0] and image.shape[0] > 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    is_enlarged = size[0] > image.shape[1] and image.ndim == 3
    return cv2.resize(
        image, size, interpolation=cv2.INTER_CUBIC if is_enlarged else cv2.INTER_LINEAR
    )


def dilate_mask(mask: Mask, radius: int) -> Mask:
    """Dilate by a square of side `2 * radius + 1`."""
    return cv2.dilate(mask.view(np.uint8), _make_kernel(radius)).view(np.bool_)


def erode_mask(mask: Mask, radius: int) -> Mask:
    """Erode by a square of side `2 * radius + 1`. The image border does not erode."""
    return cv2.erode(mask.view(np.uint8), _make_kernel(radius)).view(np.bool_)


def reduce_channels(image: np.ndarray) -> np.ndarray:
    """Return the [H, W] maximum over the channels of an [H, W, 3] image."""
    red, green, blue = cv2.split(image)
    return np.maximum(np.maximum(red, green), blue)


def compute_local_range(image: np.ndarray, radius: int) -> np.ndarray:
    """Return the maximum minus the minimum within `radius` of each pixel, per channel."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _make_kernel(radius))


def find_bounds(mask: Mask, margin: int) -> tuple[slice, slice]:
    """Return the (rows, columns) of the bounding box of `mask`, expanded by `margin`."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.s_[
        max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin
    ]


def select_components(mask: Mask, seeds: Mask) -> Mask:
    """Return the 8-connected components of `mask` that intersect `seeds`."""
    # There are usually few, and filling one takes a tenth of the time of labelling them all.
    filled = mask.astype(np.uint8, order="C")
    for _ in range(_MAX_FLOOD_FILLS):
        remaining = seeds & (filled == 1)
        row, column = divmod(int(remaining.argmax()), mask.shape[1])
        if not remaining[row, column]:
            return np.equal(filled, 2)
        cv2.floodFill(filled, None, (column, row), (2,), flags=8)
    label_count, labels = cv2.connectedComponents(mask.view(np.uint8))
    is_selected = np.zeros(label_count, np.bool_)
    is_selected[labels[seeds & mask]] = True
    return is_selected.take(labels)


def _make_kernel(radius: int) -> ByteImage:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
