"""Derives from positioned elements the space that they leave for the subject."""

import math
from collections.abc import Sequence

from cgl.core.box import Box
from cgl.core.content import Role
from cgl.core.size import Size
from cgl.layout.arrangements import Arrangement, Band, Side
from cgl.layout.blocks import Part
from cgl.layout.copy_fitting import CopyFitter
from cgl.layout.free_space import find_free_boxes

_PERIPHERAL_ROLES = (Role.LOGO, Role.LEGAL)
# A band grows over a logo or a legal line if that costs at most this fraction of the free space.
_MAX_BAND_GROWTH = {Role.LOGO: 0.3, Role.LEGAL: 0.42}
# In margins. Less space than this beyond an element is not free space.
_MIN_FREE_SIDE = 2.5


def derive_arrangement(parts: Sequence[Part], fitter: CopyFitter, subject: Size) -> Arrangement:
    """Return the arrangement of `parts`, with the free box in which `subject` is largest."""
    bounds, margin = fitter.bounds, fitter.proportions.margin
    main = [part for part in parts if part.element.role not in _PERIPHERAL_ROLES] or parts
    free_boxes = find_free_boxes(bounds, [part.outline for part in main]) or [bounds]
    if fitter.proportions.is_strip:
        # A gap between a strip's columns does not hold the subject, if an end is free.
        inner = bounds.expand(-1, 0)
        ends = [
            b
            for b in free_boxes
            if not inner.contains(b) and b.size.aspect > 0.6 and b.height == bounds.height
        ]
        free_boxes = ends or free_boxes
    free = max(free_boxes, key=lambda box: _rate_region(box, subject))
    edges = {side: free.edges[side] for side in Side if free.edges[side] != bounds.edges[side]}
    footer_top, region_edges = None, dict[Side, int]()
    for part in parts:
        box, role = part.outline, part.element.role
        if role not in _PERIPHERAL_ROLES or not _move_into(box, bounds).intersects(free):
            continue
        grown = [(_cut_box(free, side, box.edges[side - 2]), side) for side in edges]
        remainder, side = max(grown, key=lambda pair: pair[0].area, default=(None, Side.TOP))
        if remainder and remainder.area >= (1 - _MAX_BAND_GROWTH[role]) * free.area:
            free, edges[side] = remainder, remainder.edges[side]
        elif role is Role.LEGAL and box.top > max(other.outline.bottom for other in main):
            footer_top = box.top - max(1, round(0.3 * margin) * (not fitter.proportions.is_strip))
            region_edges[Side.BOTTOM] = footer_top
        elif box.left < bounds.center[0] < box.right or box.width > 0.4 * bounds.width:
            side = Side.TOP if box.center[1] < free.center[1] else Side.BOTTOM
            region_edges[side] = box.edges[side - 2]
    region, gap = free, round(0.8 * margin)
    for side, edge in (region_edges | edges).items():
        if min(region.size) > _MIN_FREE_SIDE * margin:
            region = _cut_box(region, side, edge + (gap if side < Side.RIGHT else -gap))
    title_align = next((part.align for part in parts if part.element.role is Role.TITLE), 0.0)
    name = "_".join([*(side.name.lower() for side in edges), f"{title_align:g}"])
    bands = tuple(Band(side, edge) for side, edge in edges.items())
    return Arrangement(name, tuple(parts), region, bands, footer_top=footer_top)


def _rate_region(box: Box, subject: Size) -> float:
    """A subject can grow somewhat beyond its region, so the space near it counts too."""
    scale = min(box.width / subject.width, box.height / subject.height)
    near_area = min(box.width, 2 * box.height) * min(box.height, 2.5 * box.width)
    return scale * math.sqrt(math.prod(subject)) + 1.5 * math.sqrt(near_area)


def _move_into(box: Box, bounds: Box) -> Box:
    """A legal line may lie in the bottom margin, where the photo still shows."""
    return box.translate(0, min(0, bounds.bottom - box.bottom))


def _cut_box(box: Box, side: Side, edge: int) -> Box:
    edges = list(box.edges)
    edges[side] = edge
    return Box.from_edges(*edges)
