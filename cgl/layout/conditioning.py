"""An `AdContent` as the generator's constraints: each element in a slot, with what is known."""

from collections.abc import Mapping

import numpy as np

from cgl.core.content import AdContent, ContentElement
from cgl.core.layout import EMPTY, KINDS, UNDERLAY
from cgl.models.constraints import FEATURES, encode_constraints
from cgl.models.slots import SlotRequest, assign_slot_indices, get_class_slot_ranges

SlotIndices = Mapping[ContentElement, int]


def assign_slots(content: AdContent, slot_count: int) -> SlotIndices:
    """Return each element's slot. Beyond `slot_count`, those of the lowest priority get none.

    As in training, each kind fills its own range in reading order, and then any free slot.
    """
    included = sorted(content.elements, key=lambda element: -element.priority)[:slot_count]
    elements = [element for element in content.elements if element in included]
    safe_area = content.safe_area
    requests = [
        SlotRequest(
            e.kind, e.pin and (e.pin.top - safe_area.top, e.pin.left - safe_area.left), e.size
        )
        for e in elements
    ]
    indices = assign_slot_indices(requests, safe_area.size, slot_count)
    return dict(zip(elements, indices, strict=True))


def build_constraints(content: AdContent, sample_count: int, slot_count: int) -> np.ndarray:
    """Return [sample_count, slot_count, FEATURES] for a generator that sees the safe area."""
    if content.complete and not content.elements:
        return np.zeros((sample_count, slot_count, FEATURES), np.float32)
    safe_area = content.safe_area
    kinds, boxes = np.full(slot_count, EMPTY), np.zeros((slot_count, 4))
    size_known, center_known, on_underlay = np.zeros((3, slot_count), bool)
    for element, index in assign_slots(content, slot_count).items():
        kinds[index], on_underlay[index] = KINDS.index(element.kind), element.has_underlay
        if element.pin:
            boxes[index, :2] = np.subtract(element.pin.center, safe_area[:2])
            center_known[index] = True
        if element.size:
            boxes[index, 2:], size_known[index] = element.size, True
    kind_known = kinds != EMPTY
    if not content.complete:
        kind_known |= ~np.isin(np.arange(slot_count), get_class_slot_ranges(slot_count)[UNDERLAY])
    constraints = encode_constraints(
        kinds,
        (boxes / (safe_area[2:] * 2)).clip(0, 1),
        kind_known=kind_known,
        size_known=size_known,
        center_known=center_known,
        on_underlay=on_underlay,
    )
    return np.tile(constraints, (sample_count, 1, 1))
