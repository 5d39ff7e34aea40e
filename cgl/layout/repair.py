"""Sets a generated layout in type, with the smallest moves that meet the hard rules.

The rules: each element has at least its minimum size, lies within the margins, and touches no other
element, pin or keep-out zone. Edges that are nearly aligned become exactly so.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgl.core.box import X_AXIS, Y_AXIS, Box
from cgl.core.content import ContentElement, Role
from cgl.layout.blocks import Part
from cgl.layout.content_conditioning import Conditioning
from cgl.layout.snapping import snap_parts
from cgl.models import content_encoding as columns

# As a fraction of the unit.
_MIN_GAP = 0.011
# The fraction of the margin that an element other than small print may enter.
_MAX_OVERHANG = 0.3
_MAX_SWEEPS = 24
_SHRINK_FACTORS = (1.0, 0.94, 0.86, 0.76)


class RepairedLayout(NamedTuple):
    """A sample that meets the hard rules.

    Attributes:
        parts: The kept elements, except `sticker`.
        sticker: A badge that is repaired once the photo has its position.
        sampled_parts: The kept elements before repair.
    """

    parts: tuple[Part, ...]
    sticker: Part | None
    dropped: tuple[ContentElement, ...]
    sampled_parts: tuple[Part, ...]

    def compute_mean_iou(self, parts: Sequence[Part]) -> float:
        """Return the mean IoU of the generated ones among `parts` with their sampled boxes."""
        sampled_boxes = {part.element: part.visible_box for part in self.sampled_parts}
        ious = [
            (area := box.intersection_area(part.visible_box))
            / (box.area + part.visible_box.area - area)
            for part in parts
            if (box := sampled_boxes.get(part.element))
        ]
        return sum(ious) / len(ious)


def repair_sample(conditioning: Conditioning, decisions: np.ndarray) -> RepairedLayout | None:
    """Return the layout of `decisions` [S, DECISION_WIDTH], or None if it cannot be repaired."""
    fitter, rows = conditioning.fitter, decisions.tolist()
    pairs = list(zip(conditioning.elements, rows, strict=False))
    dropped = tuple(element for element, row in pairs if not row[columns.IS_KEPT])
    sampled = _set_parts(conditioning, rows, 1.0)
    floating = None if fitter.proportions.is_strip else conditioning.sticker
    for factor in _SHRINK_FACTORS:
        parts = sampled if factor == 1 else _set_parts(conditioning, rows, factor)
        fixed = [part for part in parts if part.element is not floating]
        if not fixed:
            return None
        snapped = tuple(snap_parts(fixed, fitter))
        if separated := _separate_parts(snapped, conditioning):
            if separated != snapped:
                # Moving elements apart may have broken a row or a column.
                realigned = _separate_parts(snap_parts(separated, fitter), conditioning)
                separated = realigned or separated
            sticker = next((part for part in parts if part.element is floating), None)
            return RepairedLayout(separated, sticker, dropped, tuple(sampled))
    return None


def _set_parts(
    conditioning: Conditioning, rows: Sequence[Sequence[float]], size_factor: float
) -> list[Part]:
    """Return the kept elements at their anchors. `rows` are the decisions of one sample."""
    parts, title = [], conditioning.title
    # The brief's `align` of the title applies to the lines of every text that has none.
    title_align = title.style.align if title else None
    sizes = zip(conditioning.default_sizes, conditioning.min_sizes, strict=True)
    for element, (default_size, min_size), row in zip(
        conditioning.elements, sizes, rows, strict=False
    ):
        if not row[columns.IS_KEPT]:
            continue
        size = round(size_factor * default_size * math.exp(row[columns.LOG_SCALE]))
        align = _get_align(conditioning, row)
        line_align = align if title_align is None else title_align
        block = conditioning.measure_element(
            element, int(row[columns.WRAP]), max(size, min_size), line_align
        )
        if block and (part := block.part):
            box, (x, y) = part.visible_box, conditioning.convert_to_pixels(*row[columns.ANCHOR])
            parts.append(
                part.translate(round(x - box.left - align * box.width), round(y - box.center[1]))
            )
    return parts


def _get_align(conditioning: Conditioning, row: Sequence[float]) -> float:
    return conditioning.mirror_fraction(columns.ALIGNMENTS[int(row[columns.ALIGNMENT])])


def _separate_parts(parts: Sequence[Part], conditioning: Conditioning) -> tuple[Part, ...] | None:
    """Push overlapping parts apart along the axis that needs the shorter move."""
    fitter = conditioning.fitter
    content, gap = fitter.content, max(2, round(_MIN_GAP * fitter.proportions.unit))
    inset = 2 if fitter.proportions.is_display_size else fitter.proportions.margin // 4
    limits = Box.from_size(content.size).expand(-inset, -inset).clip_to(content.safe_area)
    overhang = round(_MAX_OVERHANG * fitter.proportions.margin)
    inner = fitter.bounds.expand(overhang, overhang).clip_to(limits)
    areas = [limits if part.element.role is Role.LEGAL else inner for part in parts]
    obstacles = [part.outline for part in fitter.pinned_parts]
    obstacles += [zone for zone in content.zones if zone.intersects(limits)]
    boxes, count = [list(box) for box in (*(p.outline for p in parts), *obstacles)], len(parts)
    pairs = list(zip(boxes, areas, strict=False))
    if any(box[2] > area.width or box[3] > area.height for box, area in pairs):
        return None
    for _ in range(_MAX_SWEEPS):
        for (box, area), axis in itertools.product(pairs, (X_AXIS, Y_AXIS)):
            end = area[axis] + area[axis + 2] - box[axis + 2]
            box[axis] = max(area[axis], min(box[axis], end))
        has_moved = False
        for index, first in enumerate(boxes[:count]):
            for other_index, second in enumerate(boxes[index + 1 :], index + 1):
                if first[1] < second[1] + second[3] + gap and second[1] < first[1] + first[3] + gap:
                    has_moved |= _push_apart(first, second, gap, other_index < count, areas[index])
        if not has_moved:
            return tuple(
                part.translate(box[0] - part.outline.left, box[1] - part.outline.top)
                for part, box in zip(parts, boxes, strict=False)
            )
    return None


def _push_apart(
    first: list[int], second: list[int], gap: int, can_move_second: bool, limits: Box
) -> bool:
    """Move two boxes (left, top, width, height) in place. Return False if they were apart."""
    moves = []
    for axis in (X_AXIS, Y_AXIS):
        forward = second[axis] + second[axis + 2] + gap - first[axis]
        backward = first[axis] + first[axis + 2] + gap - second[axis]
        if min(forward, backward) <= 0:
            return False
        for shift in (forward, -backward):
            start = first[axis] + shift
            fits = limits[axis] <= start <= limits[axis] + limits[axis + 2] - first[axis + 2]
            moves.append((not (fits or can_move_second), abs(shift), axis, shift))
    _, _, axis, shift = min(moves)
    second_shift = int(shift / 2) if can_move_second else 0
    first[axis] += shift - second_shift
    second[axis] -= second_shift
    return True
