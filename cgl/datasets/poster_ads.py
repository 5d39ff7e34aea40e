"""An annotated poster as an `AdRecord`. What its annotations lack is inferred from the boxes."""

from collections.abc import Mapping, Sequence

from cgl.content.resolution import MAX_ELEMENTS
from cgl.core.box import Box
from cgl.core.content import Role
from cgl.core.layout import Element, Kind
from cgl.core.size import Size
from cgl.datasets.ad_records import AdRecord, ElementRecord, LayoutRecord
from cgl.datasets.annotations.records import Label
from cgl.layout.content_conditioning import Placement

# A larger underlay is a panel, which styling draws.
_MAX_UNDERLAY_AREA_RATIO, _MAX_UNDERLAY_FRACTION, _MAX_UNDERLAY_WIDTH = 12, 0.1, 0.9
_MIN_CONTAINED_FRACTION = 0.8
# Edges align if they differ by at most this fraction of the poster's width.
_ALIGNMENT_TOLERANCE = 0.012


def convert_poster(size: Size, labels: Mapping[Element, Label]) -> AdRecord | None:
    """Return the ad that has the elements of `labels`, or None if it has no text or logo."""
    underlays = [element.box for element in labels if element.kind is Kind.UNDERLAY]
    elements = [element for element in labels if element.kind is not Kind.UNDERLAY]
    content = [element for element in elements if element.kind is not Kind.EMBELLISHMENT]
    if not content or len(elements) > MAX_ELEMENTS:
        return None
    holders = {element: _find_underlay(element, content, underlays, size) for element in content}
    boxes = {element: holders.get(element) or element.box for element in elements}
    roles = {element: labels[element].role for element in content}
    if not any(roles.values()):
        roles |= _infer_roles(labels, holders)
    records, placements = [], []
    for element, box in boxes.items():
        label, is_text = labels[element], element.kind is Kind.TEXT
        records.append(
            ElementRecord(
                element.kind,
                roles.get(element),
                label.text if is_text else None,
                label.line_count,
                label.font_size,
                has_underlay=bool(holders.get(element)),
                image_aspect=None if is_text else element.box.size.aspect,
            )
        )
        others = [boxes[other] for other in content if other is not element]
        placements.append(Placement(box, _infer_alignment(box, others, size)))
    return AdRecord(size, tuple(records), (LayoutRecord(None, tuple(placements)),))


def _find_underlay(
    element: Element, content: Sequence[Element], underlays: Sequence[Box], size: Size
) -> Box | None:
    """Return the smallest underlay that holds `element` alone."""
    max_area = min(
        _MAX_UNDERLAY_AREA_RATIO * element.box.area,
        max(_MAX_UNDERLAY_FRACTION * Box.from_size(size).area, 2.5 * element.box.area),
    )
    for underlay in sorted(underlays, key=lambda box: box.area):
        held = [
            other
            for other in content
            if underlay.intersection_area(other.box) >= _MIN_CONTAINED_FRACTION * other.box.area
        ]
        is_small = underlay.area <= max_area and underlay.width <= _MAX_UNDERLAY_WIDTH * size.width
        if held == [element] and is_small:
            return underlay
    return None


def _infer_roles(
    labels: Mapping[Element, Label], holders: Mapping[Element, Box | None]
) -> dict[Element, str]:
    """The largest type is the title, the last text on an underlay a button, and the rest body."""
    texts = [element for element in holders if element.kind is Kind.TEXT]
    if not texts:
        return {}
    title = max(texts, key=lambda e: labels[e].font_size or e.height / (labels[e].line_count or 1))
    roles = {e: Role.KICKER if e.bottom <= title.top else Role.BODY for e in texts}
    if buttons := [element for element in texts if holders[element] and element is not title]:
        roles[max(buttons, key=lambda element: element.top)] = Role.CTA
    return {**roles, title: Role.TITLE}


def _infer_alignment(box: Box, others: Sequence[Box], size: Size) -> float:
    """Return the alignment that most `others` share with `box`, or else that of its position."""

    def compute_support(align: float) -> tuple[int, float]:
        anchor = box.left + align * box.width
        count = sum(
            abs(other.left + align * other.width - anchor) <= _ALIGNMENT_TOLERANCE * size.width
            for other in others
        )
        return count, -abs(anchor / size.width - align) * (3 if align == 0.5 else 1)

    return max((0.0, 0.5, 1.0), key=compute_support)
