import pytest

from cgl.core.layout import Element, Kind, LayoutBatch
from cgl.core.size import Size
from cgl.training.validation import detect_mode_collapse

LOGO = Element(Kind.LOGO, 80, 45, 10, 10)
HEADER, FOOTER = ((Element(Kind.TEXT, 0, top, 90, 20), LOGO) for top in (0, 70))


def make_canvases(*layouts):
    return [LayoutBatch.from_layouts(layouts, Size(100, 100))] * 4


@pytest.mark.parametrize(
    ("layouts", "expected"),
    [
        ((HEADER, FOOTER), []),
        ((HEADER, ()), ["50% of the layouts are empty"]),
        ((HEADER[:1], FOOTER[:1]), ["0% of the layouts have a logo, against 100% in the data"]),
    ],
)
def test_detect_mode_collapse_reports_missing_elements(layouts, expected):
    targets = make_canvases(HEADER, FOOTER)
    assert detect_mode_collapse(make_canvases(*layouts), targets, True) == expected


@pytest.mark.parametrize(("has_latent", "expected_count"), [(True, 2), (False, 1)])
def test_detect_mode_collapse_reports_lost_diversity(has_latent, expected_count):
    samples, targets = make_canvases(HEADER, HEADER), make_canvases(HEADER, FOOTER)
    assert len(detect_mode_collapse(samples, targets, has_latent)) == expected_count


def test_detect_mode_collapse_accepts_a_uniform_house_style():
    layouts = make_canvases(HEADER, HEADER)
    assert detect_mode_collapse(layouts, layouts, True) == []
