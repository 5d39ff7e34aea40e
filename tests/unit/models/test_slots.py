import pytest

from cgl.content.brief import Brief
from cgl.content.resolution import resolve_content
from cgl.core.layout import EMBELLISHMENT, EMPTY, LOGO, TEXT, UNDERLAY, Element, Kind
from cgl.core.size import Size
from cgl.layout.conditioning import build_constraints
from cgl.models.constraints import BOX, KIND
from cgl.models.slots import SlotRequest, assign_slot_indices, get_class_slot_ranges
from cgl.training.examples import arrange_in_slots

SIZE = Size(1000, 1000)


def test_get_class_slot_ranges_matches_the_bundled_model():
    slots = {kind: list(indices) for kind, indices in get_class_slot_ranges(10).items()}
    assert slots == {TEXT: [0, 1, 2, 3, 4], UNDERLAY: [5, 6, 7], LOGO: [8], EMBELLISHMENT: [9]}


def test_assign_slot_indices_fills_reading_order_before_overflowing():
    texts = [SlotRequest(Kind.TEXT, (top, 0)) for top in (50, 40, 30, 20, 10, 0)]
    assert assign_slot_indices([SlotRequest(Kind.LOGO), *texts], SIZE, 10) == [8, 9, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("size", "expected_slot"), [((900, 300), 5), ((150, 150), 6), ((300, 80), 7), (None, 5)]
)
def test_assign_slot_indices_separates_underlay_shapes(size, expected_slot):
    assert assign_slot_indices([SlotRequest(Kind.UNDERLAY, size=size)], SIZE, 10) == [expected_slot]


def test_assign_slot_indices_sorts_unknown_positions_at_the_center():
    positions = [(900, 0), None, None, (100, 0)]
    requests = [SlotRequest(Kind.TEXT, position) for position in positions]
    assert assign_slot_indices(requests, SIZE, 10) == [3, 1, 2, 0]


def test_build_constraints_uses_the_slots_of_training():
    elements = [
        {"kind": "text", "text": "Terms apply", "box": [0.1, 0.8, 0.5, 0.1]},
        {"kind": "underlay", "box": [0.6, 0.5, 0.3, 0.08]},
        {"kind": "text", "text": "Sale", "box": [0.1, 0.1, 0.5, 0.1]},
    ]
    content = resolve_content(Brief.load({"element": elements}), SIZE, {})
    [constraints] = build_constraints(content, 1, 10)
    layout = tuple(Element(element.kind, *element.pin) for element in content.elements)
    targets = arrange_in_slots([layout], SIZE, 10)
    is_filled = targets.kinds[0] != EMPTY
    assert is_filled.nonzero()[0].tolist() == [0, 1, 7]
    assert constraints[is_filled, KIND].argmax(-1).tolist() == [TEXT, TEXT, UNDERLAY]
    edges = targets.edges[0, is_filled]
    assert constraints[is_filled, BOX][:, :2] == pytest.approx((edges[:, :2] + edges[:, 2:]) / 2)
