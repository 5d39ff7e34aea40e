"""Which generator slot each element occupies. Training and inference both decide it here.

A slot that always holds the same type of element is learned faster. Trained models depend on
these rules, so a change to them needs retraining.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cgl.core.layout import EMBELLISHMENT, KINDS, LOGO, TEXT, UNDERLAY, Kind
from cgl.core.size import Size

_MIN_PANEL_AREA_FRACTION = 0.1
_MAX_BADGE_ASPECT = 1.5


class SlotRequest(NamedTuple):
    """What is known about an element, in canvas pixels."""

    kind: Kind
    top_left: tuple[float, float] | None = None
    """(top, left), which sorts in reading order."""
    size: tuple[int, int] | None = None


def get_class_slot_ranges(slot_count: int) -> dict[int, range]:
    """Return the slots reserved for each class index."""
    underlay_start = slot_count // 2
    embellishment_start = slot_count - max(1, slot_count // 10)
    logo_start = embellishment_start - max(1, slot_count // 10)
    return {
        TEXT: range(underlay_start),
        UNDERLAY: range(underlay_start, logo_start),
        LOGO: range(logo_start, embellishment_start),
        EMBELLISHMENT: range(embellishment_start, slot_count),
    }


def assign_slot_indices(
    requests: Sequence[SlotRequest], canvas_size: Size, slot_count: int
) -> list[int]:
    """Return the slot of each request.

    Each kind fills its reserved slots in reading order. The overflow takes the free slots, from
    the last one down.

    Args:
        requests: At most `slot_count`. Those without a position sort at the canvas center, in
            the order of this sequence.
        canvas_size: The size of the area that the generator sees.
        slot_count: The generator's `slots`.
    """
    center = (canvas_size.height / 2, canvas_size.width / 2)
    slot_ranges = get_class_slot_ranges(slot_count)
    free_slots = set(range(slot_count))
    slots, overflow = [0] * len(requests), []
    for index in sorted(range(len(requests)), key=lambda i: requests[i].top_left or center):
        reserved = slot_ranges[KINDS.index(requests[index].kind)]
        offset = _get_preferred_offset(requests[index], canvas_size)
        for slot in (*reserved[offset:], *reserved[:offset][::-1]):
            if slot in free_slots:
                free_slots.remove(slot)
                slots[index] = slot
                break
        else:
            overflow.append(index)
    remaining_slots = sorted(free_slots)
    for index in overflow:
        slots[index] = remaining_slots.pop()
    return slots


def _get_preferred_offset(request: SlotRequest, canvas_size: Size) -> int:
    """Panels (0), badges (1) and buttons (2) get separate slots, or their shapes are averaged."""
    if request.kind is not Kind.UNDERLAY or request.size is None:
        return 0
    width, height = request.size
    if width * height > _MIN_PANEL_AREA_FRACTION * canvas_size.width * canvas_size.height:
        return 0
    return 1 if width < _MAX_BADGE_ASPECT * height else 2
