"""Refinement: the smallest change that makes a sample satisfy the hard rules.

The rules: every box is valid and inside the canvas, there is a text, no two texts or logos
intersect, every underlay contains a text or logo, and every text has the minimum height.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache, reduce

import numpy as np

from cgl.core.box import X_AXIS, Y_AXIS, Box
from cgl.core.layout import (
    MIN_TEXT_HEIGHT,
    MIN_VALID_AREA,
    UNDERLAY,
    Element,
    Kind,
    Layout,
    LayoutBatch,
    sort_in_paint_order,
)
from cgl.core.size import Size, compute_margin

# As a fraction of the canvas's width or height. Edges nearer than this are aligned.
_SNAP_TOLERANCE = 0.025
# As fractions of the canvas's shorter side.
_MIN_GAP = 0.008
_BLEED_TOLERANCE = 0.5 * _SNAP_TOLERANCE
# Of `compute_margin`. An unframed photo has little free space for a full margin.
_MARGIN_SCALE = 0.6
_CONTENT_KINDS = (Kind.TEXT, Kind.LOGO)


def apply_margins(samples: LayoutBatch, size: Size) -> LayoutBatch:
    """Shrink each layout until all its elements except underlays are inside the margins.

    One affine map for all boxes preserves alignment, separation and containment.

    Args:
        samples: N layouts of S slots.
        size: The canvas size, which determines the margin.
    """
    corners = samples.edges.clip(0, 1).reshape(*samples.kinds.shape, 2, 2)
    is_foreground = (samples.element_mask & (samples.kinds != UNDERLAY))[..., None, None]
    foreground_corners = np.where(is_foreground, corners, 0.5)
    low = foreground_corners.min(axis=(1, 2), keepdims=True, initial=0.49)
    high = foreground_corners.max(axis=(1, 2), keepdims=True, initial=0.51)
    margin = _MARGIN_SCALE * compute_margin(size) / np.array(size)
    start, end = np.maximum(low, margin), np.minimum(high, 1 - margin)
    mapped = start + (corners - low) * (end - start) / (high - low)
    # An underlay's edge on the canvas border stays there.
    is_bleed = ~is_foreground & ((corners < _BLEED_TOLERANCE) | (corners > 1 - _BLEED_TOLERANCE))
    edges = np.where(is_bleed, corners, mapped).reshape(samples.edges.shape)
    return LayoutBatch(samples.kinds, edges)


def refine_layout(
    layout: Iterable[Element],
    size: Size,
    obstacles: Sequence[Box] = (),
    needs_text: bool = True,
) -> Layout:
    """Return a layout that satisfies the rules, or an empty one if that is not possible.

    Args:
        layout: A sample, in canvas pixels.
        size: The canvas size.
        obstacles: Elements that intersect one of these boxes are dropped.
        needs_text: Whether the rule that there is a text applies.
    """
    refined = _get_refiner(size).refine_layout(layout)
    if obstacles:
        kept = [e for e in refined if not any(map(e.box.intersects, obstacles))]
        content = [e.box for e in kept if e.kind in _CONTENT_KINDS]
        refined = tuple(
            e for e in kept if e.kind is not Kind.UNDERLAY or any(map(e.box.contains, content))
        )
    return refined if not needs_text or any(e.kind is Kind.TEXT for e in refined) else ()


class _Refiner:
    """The rules in the pixels of one canvas size."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._min_text_height = math.ceil(MIN_TEXT_HEIGHT * min(size))
        self._min_area = MIN_VALID_AREA * size.width * size.height + 0.5
        self._margin = int(_MARGIN_SCALE * compute_margin(size))
        self._gap = math.ceil(_MIN_GAP * min(size))

    def refine_layout(self, layout: Iterable[Element]) -> Layout:
        clipped = ((element.kind, self._clip_to_canvas(element)) for element in layout)
        usable = [(kind, box) for kind, box in clipped if self._is_large_enough(kind, box)]
        usable = sorted(usable, key=lambda pair: pair[1].area)[::-1]
        # From here on, an element is identified by its index, in descending order of area.
        kinds = [kind for kind, _ in usable]
        sampled = {i: box for i, (kind, box) in enumerate(usable) if kind in _CONTENT_KINDS}
        content = self._align_content(sampled)
        self._separate_content(content, kinds)

        underlays: list[Box] = []
        for kind, box in usable:
            if kind is not Kind.UNDERLAY:
                continue
            children = [
                child
                for index, child in content.items()
                if 2 * box.intersection_area(sampled[index]) > sampled[index].area
            ]
            underlay = self._fit_underlay(box, children, content.values()) if children else None
            if underlay and not any(
                _underlays_conflict(other, underlay, content.values()) for other in underlays
            ):
                underlays.append(underlay)

        kept = [(kinds[index], box) for index, box in content.items()]
        kept += [(Kind.UNDERLAY, box) for box in underlays]
        for kind, box in usable:
            if kind is Kind.EMBELLISHMENT and all(
                not other.intersects(box) or (other_kind is Kind.UNDERLAY and other.contains(box))
                for other_kind, other in kept
            ):
                kept.append((kind, box))
        return sort_in_paint_order([Element(kind, *box) for kind, box in kept])

    def _clip_to_canvas(self, element: Element) -> Box:
        """Also extend a text to the minimum height. A box outside the canvas becomes inverted."""
        left, top = max(element.left, 0), max(element.top, 0)
        width = min(element.left + element.width, self._size.width) - left
        height = min(element.top + element.height, self._size.height) - top
        if element.kind is Kind.TEXT and height < self._min_text_height:
            top -= (self._min_text_height - height) // 2
            height = self._min_text_height
            top = min(max(top, 0), self._size.height - height)
        return Box(left, top, width, height)

    def _is_large_enough(self, kind: Kind, box: Box) -> bool:
        min_height = self._min_text_height if kind is Kind.TEXT else 1
        return box.height >= min_height and box.area >= self._min_area

    def _align_content(self, content: dict[int, Box]) -> dict[int, Box]:
        aligned: dict[int, Box] = {}
        for index, box in content.items():
            aligned[index] = self._align_box(box, aligned.values()) if aligned else box
        return aligned

    def _align_box(self, box: Box, larger_boxes: Collection[Box]) -> Box:
        """Shift `box` onto the nearest edge or center line of a larger box, trying x first."""
        for axis in (X_AXIS, Y_AXIS):
            start, end = box.get_span(axis)
            limit = self._size[axis]
            # Shifts are doubled, since a center may lie between pixels.
            shifts = []
            for other in larger_boxes:
                other_start, other_end = other.get_span(axis)
                to_start, to_end = other_start - start, other_end - end
                shifts += [2 * to_start, to_start + to_end, 2 * to_end]
            shift = min(shifts, key=abs)
            border = min(self._margin, start, limit - end)
            start, end = start + shift // 2, end + shift - shift // 2
            is_inside = start >= border and end <= limit - border
            if abs(shift) <= 2 * _SNAP_TOLERANCE * limit and is_inside:
                return box.replace_span(axis, start, end)
        return box

    def _separate_content(self, content: dict[int, Box], kinds: Sequence[Kind]) -> None:
        """Trim or delete the smaller box of each intersecting pair in `content`, in place."""
        for larger, smaller in itertools.combinations(list(content), 2):
            if larger not in content or smaller not in content:
                continue
            box = content[smaller]
            if not content[larger].intersection_area(box):
                continue
            trimmed = content[smaller] = self._trim_overlap(box, content[larger])
            if 2 * trimmed.area < box.area or not self._is_large_enough(kinds[smaller], trimmed):
                del content[smaller]

    def _trim_overlap(self, box: Box, obstacle: Box) -> Box:
        """Trim `box` to a gap from `obstacle`, along the axis where it loses the lower fraction."""
        overlap = box.clip_to(obstacle)
        axis = X_AXIS if overlap.width / box.width < overlap.height / box.height else Y_AXIS
        start, end = box.get_span(axis)
        obstacle_start, obstacle_end = obstacle.get_span(axis)
        if start + end < obstacle_start + obstacle_end:
            return box.replace_span(axis, start, obstacle_start - self._gap)
        return box.replace_span(axis, obstacle_end + self._gap, end)

    def _fit_underlay(
        self, underlay: Box, children: Sequence[Box], content: Collection[Box]
    ) -> Box | None:
        """Pad `underlay` around `children` and trim it off other `content`; None if impossible."""
        bounds = reduce(Box.union, children)
        bleed = _BLEED_TOLERANCE * min(self._size)
        for axis in (X_AXIS, Y_AXIS):
            start, end = underlay.get_span(axis)
            inner_start, inner_end = bounds.get_span(axis)
            limit = self._size[axis]
            padding_before, padding_after = inner_start - start, end - inner_end
            if start <= bleed and end >= limit - bleed:
                padding_before = padding_after = limit
            elif abs(padding_before - padding_after) <= 2 * _SNAP_TOLERANCE * limit:
                padding_before = padding_after = (padding_before + padding_after) // 2
            underlay = underlay.replace_span(
                axis,
                max(inner_start - max(padding_before, self._gap), 0),
                min(inner_end + max(padding_after, self._gap), limit),
            )
        for other in content:
            if 0 < underlay.intersection_area(other) < other.area:
                underlay = self._trim_overlap(underlay, other)
                if not underlay.contains(bounds):
                    return None
        return underlay


_get_refiner = lru_cache(maxsize=16)(_Refiner)


def _underlays_conflict(larger: Box, smaller: Box, content: Collection[Box]) -> bool:
    """Underlays may intersect only if `smaller` is a button on a panel that has other content."""
    if not larger.intersects(smaller):
        return False
    return not larger.contains(smaller) or not any(
        larger.contains(box) and not smaller.contains(box) for box in content
    )
