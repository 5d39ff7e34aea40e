"""Finds the solid bars that pad a photo to another aspect ratio."""

import numpy as np

from cgl.imaging.filters import ByteImage, orient_edges

# In 8-bit levels from the bar's color.
_MAX_BAR_ERROR, _MIN_CONTENT_DIFFERENCE = 8, 12
_MIN_BAR_FRACTION, _MAX_BAR_FRACTION, _MIN_CONTENT_FRACTION = 0.015, 0.4, 0.9
# Resampling and compression blur this many rows at a bar's inner edge.
_BLURRED_ROWS = 3


def measure_letterbox(pixels: ByteImage) -> np.ndarray:
    """Return float [4]: the depth of the left, top, right and bottom bar, as fractions.

    Bars come in opposite pairs, and each ends in a line across the whole photo. Others are 0.

    Args:
        pixels: uint8 [H, W, 3].
    """
    depths = np.array([_measure_bar(view) for view in orient_edges(pixels)])
    return np.asarray(depths * (np.roll(depths, 2) > 0))


def _measure_bar(view: ByteImage) -> float:
    """Return the bar's fraction of a [depth, length, 3] view whose row 0 is the edge, or 0."""
    samples = view[: int(_MAX_BAR_FRACTION * len(view)), ::8].astype(np.int16)
    if not samples.size:
        return 0.0
    errors = np.abs(samples - samples[0, 0]).max(axis=2)
    bar_rows = int((errors.max(axis=1) > _MAX_BAR_ERROR).argmax())
    depth = bar_rows + _BLURRED_ROWS
    if bar_rows < _MIN_BAR_FRACTION * len(view) or depth >= len(errors):
        return 0.0
    is_bar = (errors[depth] > _MIN_CONTENT_DIFFERENCE).mean() > _MIN_CONTENT_FRACTION
    return depth / len(view) if is_bar else 0.0
