import pytest

from cgl.content.brief import Brief
from cgl.datasets.sample_catalog import write_sample_brief
from cgl.imaging.color import WHITE, ColorRange
from cgl.layout.assets import BrandAssets
from cgl.rendering.logos import choose_logo_style
from cgl.storage import Location


@pytest.mark.parametrize(
    ("background", "expected_underlay"), [((30, 70, 130), WHITE), ((255, 110, 170), None)]
)
def test_choose_logo_style_protects_a_dark_wordmark_beside_a_bright_symbol(
    tmp_path, background, expected_underlay
):
    assets = BrandAssets(Brief.load(write_sample_brief(Location.parse(tmp_path), has_feed=False)))
    [key] = assets.images
    style = choose_logo_style(assets, key, ColorRange(background, background))
    assert style.underlay_color == expected_underlay
