import pytest

import cgl
from cgl.content.brief import Brief
from cgl.content.resolution import resolve_content
from cgl.content.theme import THEME_NAMES, load_theme
from cgl.core.size import Size
from cgl.imaging.color import ColorRange, parse_color
from cgl.layout.assets import BrandAssets
from cgl.layout.copy_fitting import check_brief
from cgl.layout.text import load_font_family
from tests.support.ads import TITLE, make_text


def resolve(table, size=(1080, 1080), **fields):
    return resolve_content(Brief.load(table), Size(*size), {"title": "Mug", **fields})


@pytest.mark.parametrize(("category", "count"), [("Shoes", 2), (" bags ", 2), ("Toys", 1)])
def test_when_selects_elements_by_column(category, count):
    kicker = make_text("kicker", "New in", when={"Category": ["Shoes", "Bags"]})
    assert len(resolve({"element": [TITLE, kicker]}, category=category).elements) == count


def test_rule_applies_the_first_match():
    rules = [{"when": {"category": "Toys"}, "theme": name} for name in ("sale", "bold")]
    table = {"element": [TITLE], "rule": rules}
    fonts = [resolve(table, category=name).elements[0].style.font for name in ("Toys", "Bags")]
    assert fonts == ["Rubik", "Manrope"]


def test_brief_columns_include_those_of_conditions():
    table = {
        "element": [TITLE | {"when": {"Product Type": "x"}}],
        "rule": [{"when": {"brand": "y"}, "theme": "sale"}],
    }
    assert Brief.load(table).columns == ["brand", "product_type", "title"]


def test_size_table_replaces_the_elements():
    table = {"element": [TITLE], "size": {"728 X 90": {"element": [TITLE | {"role": "short"}]}}}
    names = [resolve(table, size).elements[0].role_name for size in ((728, 90), (300, 250))]
    assert names == ["short", "title"]


@pytest.mark.parametrize(
    ("keys", "size", "expected"),
    [
        ({}, (1080, 1920), (0, 269, 1080, 1536)),
        ({}, (720, 1280), (0, 180, 720, 1024)),
        ({"safe_zone": "reels"}, (1080, 1920), (65, 269, 1015, 1248)),
        ({"keep_out": []}, (1080, 1920), (0, 0, 1080, 1920)),
        ({"safe_zone": "reels"}, (1080, 1350), (0, 0, 1080, 1350)),
    ],
)
def test_safe_zone_applies_to_any_story_size(keys, size, expected):
    assert resolve({"element": [TITLE], **keys}, size).safe_area.edges == expected


@pytest.mark.parametrize(
    ("text", "rating", "caption"),
    [
        ("4.5 (120)", 4.5, "(120)"),
        ("4,8", 4.8, ""),
        ("4/5 by 12 buyers", 4, "by 12 buyers"),
        ("5.5", None, "5.5"),
        ("45 reviews", None, "45 reviews"),
        ("4.5/10", None, "4.5/10"),
    ],
)
def test_rating_splits_into_stars_and_caption(text, rating, caption):
    [element] = resolve({"element": [make_text("rating", text)]}).elements
    assert (element.rating, element.caption) == (rating, caption)


def test_element_style_overrides_the_theme():
    keys = {"color": "#F00", "weight": 300, "align": "Right", "uppercase": False}
    style = resolve({"theme": "bold", "element": [TITLE | keys]}).elements[0].style
    assert (style.color, style.weight, style.align, style.uppercase) == ("#ff0000", 300, 1, False)


def test_theme_file_is_stored_with_its_font(tmp_path):
    (tmp_path / "house").mkdir()
    font = load_font_family("Anton").content
    (tmp_path / "house/display.ttf").write_bytes(font)
    (tmp_path / "house/theme.toml").write_text(
        'extends = "sale"\n[role.title]\nfont = "display.ttf"'
    )
    (tmp_path / "brief.toml").write_text('theme = "house/theme.toml"')
    brief = Brief.load(tmp_path / "brief.toml")
    (tmp_path / "stored").mkdir()
    for name, content in brief.files().items():
        (tmp_path / "stored" / name).write_bytes(content)
    stored = Brief.load(tmp_path / "stored/brief.json")
    theme = load_theme(stored.spec.theme)
    assert stored.digests == brief.digests
    assert (stored.assets[theme.role.title.font], theme.badge_shape) == (font, "burst")


@pytest.mark.parametrize("name", THEME_NAMES)
def test_theme_text_is_readable_on_each_palette(name):
    for palette in load_theme(name).palette:
        behind = ColorRange.from_colors(parse_color(palette.background), parse_color(palette.shape))
        assert behind.compute_contrast(parse_color(palette.text)) >= 4.5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            {"element": [TITLE | {"box": [0, 0, 0.5, 0.2]}], "keep_out": [[0, 0, 1, 0.1]]},
            "pinned in the keep_out",
        ),
        ({"element": [TITLE | {"box": [0, 0, 0.5, 0.2]}] * 2}, "pinned across each other"),
        ({"element": [TITLE | {"box": [40, 40, 300, 80]}]}, "in fractions of the canvas"),
        ({"element": [TITLE | {"size": [0.9, 0.01]}]}, "too low to read"),
        ({"element": [TITLE | {"size": [0.9, 0.6]}] * 2}, "do not fit together"),
        ({"element": [TITLE] * 25}, "the limit is 24"),
        ({"element": [TITLE], "keep_out": [[0, 0, 1, 1]]}, "leave no room"),
        ({"element": [TITLE | {"text": "\u1200"}]}, "U\\+1200"),
        ({"element": [TITLE | {"text": "{title!r}"}]}, "braces hold one column name"),
        ({"element": [{"kind": "text", "rol": "x"}]}, "element.1.rol.*did you mean 'role'"),
        ({"size": {"300x250": {"keepout": []}}}, "did you mean 'keep_out'"),
        ({"element": [{"kind": "logo", "image": "none.png"}]}, "none.png does not exist"),
        ({"theme": "loud"}, "unknown theme 'loud'"),
        ({"theme": {"role": {"title": {"wieght": 700}}}}, "did you mean 'weight'"),
        ({"theme": {"role": {"title": {"font": "Comic"}}}}, "unknown font family 'Comic'"),
        ({"treatments": ["collage"]}, "treatments"),
        ({"rule": [{"theme": "sale"}]}, "rule.1.when"),
    ],
)
def test_check_brief_rejects_an_invalid_brief(table, message):
    with pytest.raises(cgl.UsageError, match=message):
        check_brief(BrandAssets(Brief.load(table)), [Size(1080, 1080)])
