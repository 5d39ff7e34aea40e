import pytest
from PIL import Image

from cgl.rendering.logo_contrast import choose_logo_underlay_color

WHITE, DARK, BLUE, GOLD = (255, 255, 255), (25, 25, 25), (20, 60, 200), (200, 140, 30)


def draw_logo(*parts):
    image = Image.new("RGBA", (200, 40))
    for color, edges in parts:
        image.paste(color, edges)
    return image


ICON_AND_NAME = draw_logo((GOLD, (0, 0, 40, 40)), (DARK, (60, 10, 200, 30)))
TWO_WORDS = draw_logo((DARK, (0, 10, 90, 30)), (WHITE, (110, 10, 200, 30)))
BADGE = draw_logo((BLUE, (10, 0, 190, 40)), (WHITE, (30, 14, 170, 26)))


@pytest.mark.parametrize(
    ("logo", "background", "expected"),
    [
        (ICON_AND_NAME, (0, 0, 0), WHITE),
        (TWO_WORDS, WHITE, (140, 140, 140)),
        (TWO_WORDS, DARK, (140, 140, 140)),
        (ICON_AND_NAME, (90, 90, 90), None),
        (BADGE, WHITE, None),
        (draw_logo((WHITE, (10, 10, 190, 30))), (240, 240, 240), DARK),
        (draw_logo((WHITE, (0, 0, 200, 40))), WHITE, None),
        (draw_logo(), WHITE, None),
    ],
    ids=[
        "dark name",
        "two words on white",
        "two words on dark",
        "all shows",
        "badge",
        "white",
        "opaque",
        "empty",
    ],
)
def test_choose_logo_underlay_color_considers_each_logo_color(logo, background, expected):
    assert (
        choose_logo_underlay_color(logo, Image.new("RGB", logo.size, background), (WHITE, DARK))
        == expected
    )
