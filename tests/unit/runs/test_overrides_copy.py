import pytest

from cgl.content.brief import Brief
from cgl.core.size import Size
from cgl.runs.overrides import Correction
from cgl.runs.overrides_copy import apply_corrections, find_correction_error, list_editable_texts

BRIEF = Brief.load(
    {
        "element": [
            {"kind": "text", "role": "title", "text": "{title}"},
            {"kind": "text", "role": "Price", "text": "{cost} {unit}"},
            {"kind": "text", "role": "body", "text": "{brand}, now {price}", "optional": True},
            {"kind": "text", "role": "badge", "text": "-{discount}%", "optional": True},
            {"kind": "text", "text": "{saving}% off, or ${rate} a month", "optional": True},
            {"kind": "text", "role": "cta", "text": "Shop now"},
            {"kind": "text", "role": "kicker", "text": "New", "when": {"brand": "Acme"}},
        ]
    }
)
FIELDS = {
    "title": "Sock R2 100 % wool 1.25 oz",
    "cost": "19",
    "unit": "each",
    "brand": "Acme",
    "price": "$19.00",
    "discount": "20",
    "saving": "",
    "rate": "",
}


def check_text(text, field="title"):
    correction = Correction(id="a", field=field, original=FIELDS[field], text=text)
    return find_correction_error(correction, BRIEF, FIELDS)


def test_list_editable_texts_omits_every_part_of_a_price():
    keys = ["field:title", "field:brand", "literal:Shop now", "literal:New"]
    assert list(list_editable_texts(BRIEF, FIELDS)) == keys


@pytest.mark.parametrize("field", ["price", "cost", "unit", "discount", "saving", "rate"])
def test_correction_cannot_change_a_price_field(field):
    assert "no editable text" in check_text("free", field)


@pytest.mark.parametrize(
    "claim",
    [
        "$5",
        "5 €",
        "5€",
        "EUR 5",
        "5 usd",
        "5 dollars",
        "\uff04\uff15",
        "4.99",
        "4,-",
        "50% off",
        "2% off",
        "19",
    ],
)
def test_correction_cannot_state_a_price(claim):
    assert "reads as a price" in check_text(f"Sock, {claim}")


@pytest.mark.parametrize(
    "text", ["Sock, 100% wool, 1.25 oz", "3 top socks for all 4 seasons", "R2 sock"]
)
def test_correction_may_have_other_numbers(text):
    assert check_text(text) is None


def test_correction_may_empty_only_an_optional_text():
    assert check_text("", "brand") is None
    assert "cannot be empty" in check_text(" ")


def test_apply_corrections_evaluates_conditions_on_the_feed():
    corrections = [
        Correction(id="a", field="brand", original="Acme", text="{Apex}"),
        Correction(id="a", original="Shop now", text="Order"),
    ]
    brief = apply_corrections(BRIEF, FIELDS, Size(300, 250), corrections)
    texts = [element.copy_for({}) for element in brief.elements]
    assert texts[1:] == ["19 each", "{Apex}, now $19.00", "-20%", "Order", "New"]
