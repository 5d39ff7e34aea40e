"""Finds buttons, badges and panels: convex regions without edges, around a line of text."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgl.core.box import Box
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.datasets.ad_analysis.lines import MeasuredLine

# A low-contrast button needs the first; JPEG artifacts and translucent panels need the others.
_EDGE_THRESHOLDS = (14, 28, 56)
# A badge with a serrated outline fills about 0.85 of its convex hull.
_MIN_SOLIDITY = 0.8
_MIN_EXTENT = 0.6
_MIN_PANEL_EXTENT = 0.93
_MAX_BUTTON_TO_LINE_AREA = 14
_MAX_IMAGE_FRACTION = 0.6


def find_underlays(pixels: Pixels, lines: Sequence[MeasuredLine]) -> list[Box | None]:
    """Return the innermost underlay of each of `lines` in the RGB image `pixels` [H, W, 3]."""
    gradient = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    for line in lines:
        gradient[line.ink.expand(2, 2).slices] = 0
    underlays: list[Box | None] = [None] * len(lines)
    for threshold in _EDGE_THRESHOLDS:
        is_flat = (gradient < threshold).astype(np.uint8)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(is_flat, connectivity=4)
        line_labels = [labels[line.ink.top, line.ink.left] for line in lines]
        for label in set(line_labels):
            indices = [index for index, other in enumerate(line_labels) if other == label]
            region = Box(*stats[label, :4].tolist())
            if _is_underlay(labels, label, region, [lines[index] for index in indices]):
                # Lines on one underlay get the same box, whichever threshold found it first.
                found = next(filter(None, (underlays[i] for i in indices)), region.expand(1, 1))
                for index in indices:
                    underlays[index] = underlays[index] or found
    return underlays


def _is_underlay(labels: np.ndarray, label: int, region: Box, lines: list[MeasuredLine]) -> bool:
    """Judge the component `label` of `labels` [H, W], which `region` bounds and `lines` lie on."""
    image = Box.from_size(Size.from_array(labels))
    shared_edge_count = sum(a == b for a, b in zip(region.edges, image.edges, strict=True))
    if shared_edge_count > 1 or region.area > _MAX_IMAGE_FRACTION * image.area:
        return False
    # On a textured photo, the region is only the area that was cleared for the glyphs.
    if not all(region.contains(line.ink.expand(3, 3)) for line in lines):
        return False
    mask = (labels[region.slices] == label).astype(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(contours, key=cv2.contourArea)
    area = cv2.contourArea(outline)
    extent = area / ((region.width - 1) * (region.height - 1))
    # A large flat region that is not a rectangle belongs to the photo.
    if region.area > _MAX_BUTTON_TO_LINE_AREA * sum(line.box.area for line in lines):
        return extent >= _MIN_PANEL_EXTENT
    hull = cv2.convexHull(outline)
    return extent >= _MIN_EXTENT and area >= _MIN_SOLIDITY * cv2.contourArea(hull)
