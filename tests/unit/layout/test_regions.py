import pytest

from cgl.core.size import Size
from cgl.layout.arrangements import Side
from cgl.layout.regions import derive_arrangement
from cgl.layout.repair import repair_sample
from tests.support.ads import LOGO, TITLE, make_text
from tests.support.content import make_conditioning, make_decisions

LEGAL = make_text("legal", "Offer ends on 31 January, or when stocks run out. Our terms apply.")


def derive_from_origins(origins):
    elements = [e for e in (LOGO, TITLE, make_text("price", "$49"), LEGAL) if e["role"] in origins]
    conditioning = make_conditioning(elements, title="Mug")
    parts = repair_sample(conditioning, make_decisions(conditioning, origins)).parts
    return derive_arrangement(parts, conditioning.fitter, Size(100, 100))


@pytest.mark.parametrize(
    ("origins", "expected"),
    [
        ({"brand": (58, 58), "title": (58, 300), "price": (58, 600)}, [Side.LEFT]),
        ({"title": (700, 300), "price": (700, 600)}, [Side.RIGHT]),
        ({"brand": (58, 58), "title": (400, 750), "price": (430, 870)}, [Side.BOTTOM]),
        ({"title": (400, 58), "price": (430, 870)}, [Side.TOP, Side.BOTTOM]),
    ],
)
def test_derive_arrangement_finds_the_sides_of_the_copy(origins, expected):
    assert [band.side for band in derive_from_origins(origins).bands] == expected


def test_derive_arrangement_puts_a_footer_under_a_legal_line_that_leaves_its_column():
    arrangement = derive_from_origins({"title": (58, 300), "price": (58, 600), "legal": (180, 950)})
    assert [band.side for band in arrangement.bands] == [Side.LEFT]
    assert arrangement.subject_region.bottom < arrangement.footer_top < 950


def test_derive_arrangement_prefers_a_strips_end_to_the_space_under_its_title():
    conditioning = make_conditioning([TITLE], (728, 90), "Waterproof hiking jacket 25V XL Pro")
    parts = repair_sample(conditioning, make_decisions(conditioning, {"title": (130, 12)})).parts
    arrangement = derive_arrangement(parts, conditioning.fitter, Size(100, 200))
    assert arrangement.bands == ((Side.RIGHT, 130),)
