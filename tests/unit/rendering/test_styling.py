import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.core.document import AdDocument, PhotoLayer, Scrim, Shape
from cgl.imaging.decoding import Photo
from cgl.layout.arrangements import Arrangement
from cgl.layout.photo_fitting import PhotoFitter
from cgl.layout.proportions import Proportions
from cgl.layout.scoring import AdLayout
from cgl.rendering.document_fonts import resolve_line_styles
from cgl.rendering.glyphs import rasterize_line
from cgl.rendering.raster import draw_document
from cgl.rendering.styling import Styler
from tests.support.ads import (
    LOGO,
    PHOTO_KINDS,
    SALE_ELEMENTS,
    TITLE,
    build_document,
    draw_pixels,
    make_assets,
    make_scene,
    make_text,
    search_layouts,
)

REFERENCE_DIRECTORY = Path(__file__).parents[2] / "fixtures/ads"
THEMES = ("clean", "bold", "editorial", "sale")
COLORS = st.integers(0, 0xFFFFFF).map("#{:06x}".format)


def compute_luminance(pixels):
    levels = np.asarray(pixels) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722] + 0.05


@settings(max_examples=40)
@given(
    st.sampled_from(PHOTO_KINDS),
    st.sampled_from(THEMES),
    st.sampled_from([None, (300, 250), (728, 90), (540, 960)]),
    st.dictionaries(st.sampled_from(["accent", "panel", "text"]), COLORS),
    st.integers(0, 3),
)
def test_text_has_its_contrast_against_every_drawn_pixel(kind, theme, size, colors, rank):
    elements = [element for element in SALE_ELEMENTS if element["role"] != "old_price"]
    assets = make_assets(elements, theme=theme, colours=colors)
    document = build_document(assets, size, kind, rank=rank)
    assert_text_contrast(document, assets, kind)


def assert_text_contrast(document, assets, kind):
    behind = draw_pixels(document._replace(lines=()), assets, kind)
    for line, style in zip(document.lines, resolve_line_styles(document, assets), strict=True):
        raster = rasterize_line(line.text, style, line.font_size, (line.x, line.y))
        rows, columns = np.nonzero(raster.coverage > 127)
        ratios = compute_luminance(behind[rows + raster.top, columns + raster.left])
        ratios /= compute_luminance(list(bytes.fromhex(line.color[1:])))
        assert np.maximum(ratios, 1 / ratios).min() >= (3 if line.font_size >= 24 else 4.5) - 0.01


def style_scattered_parts(kind, theme, treatment):
    """Return the document of an arrangement without bands, with a part in each corner."""
    elements = [
        TITLE,
        make_text("price", "$49"),
        make_text("kicker", "New"),
        make_text("body", "Light"),
    ]
    assets, scene = make_assets(elements, theme=theme), make_scene(kind)[1]
    content, [layout] = search_layouts(assets, (500, 500), kind, "Mug", 1)
    parts = tuple(
        part.translate(
            30 + index % 2 * (440 - part.box.width) - part.box.left,
            30 + index // 2 * (440 - part.box.height) - part.box.top,
        )
        for index, part in enumerate(layout.parts)
    )
    fitter = PhotoFitter(scene, content, Proportions.from_size(content.size))
    canvas = fitter.propose_canvas(treatment, Arrangement("", parts, Box(90, 90, 320, 320)), parts)
    return Styler(scene, assets).build_document(content, AdLayout("", parts, (), canvas, 0)), assets


@pytest.mark.parametrize("theme", THEMES)
@pytest.mark.parametrize(
    ("kind", "treatment"),
    [("busy", Treatment.FULL_BLEED), ("busy", Treatment.CARD), ("cover", Treatment.CUTOUT)],
)
def test_text_without_bands_is_readable_without_a_patch(kind, treatment, theme):
    document, assets = style_scattered_parts(kind, theme, treatment)
    assert_text_contrast(document, assets, kind)
    assert not document.shapes


def test_cutout_of_a_cover_draws_the_whole_photo():
    assets = make_assets([TITLE])
    document = build_document(assets, (600, 600), "cover")
    box = document.photo.box
    corners = draw_pixels(document, assets, "cover")[
        [box.top, box.bottom - 1], [box.left, box.right - 1]
    ]
    assert corners.tolist() == [[240, 190, 60]] * 2


@pytest.mark.parametrize("theme", THEMES)
def test_brand_colors_are_drawn_exactly(theme):
    colors = {"accent": "#c8102e", "panel": "#f4efe6", "text": "#123456"}
    assets = make_assets(SALE_ELEMENTS, theme=theme, colours=colors)
    pixels = draw_pixels(build_document(assets, (600, 600)), assets)
    for color in colors.values():
        assert (pixels == list(bytes.fromhex(color[1:]))).all(axis=2).sum() > 1000


@pytest.mark.parametrize(
    ("logo_color", "expected_color", "underlay_count"),
    [
        ((0, 0, 0), "#ffffff", 0),
        ((10, 20, 90), None, 1),
        ((10, 20, 45), None, 1),
        ((255, 200, 0), None, 0),
    ],
)
def test_pinned_logo_stays_visible_on_a_dark_panel(logo_color, expected_color, underlay_count):
    elements = [LOGO | {"box": [0.05, 0.05, 0.2, 0.06]}, TITLE]
    assets = make_assets(elements, logo_color, colours={"panel": "#101018"}, treatments=["cutout"])
    document = build_document(assets, (600, 600))
    assert (document.images[0].color, len(document.shapes)) == (expected_color, underlay_count)


def test_logo_underlay_runs_off_the_side_of_the_canvas():
    assets = make_assets([LOGO, TITLE], colours={"panel": "#101018"}, treatments=["cutout"])
    document = build_document(assets, (800, 420))
    row = round(document.images[0].box.center[1])
    assert draw_pixels(document, assets)[row, 0].tolist() == [255, 255, 255]


def test_text_keeps_its_contrast_on_detail_that_the_reduced_photo_lacks():
    assets = make_assets([TITLE], treatments=["full_bleed"])
    document = build_document(assets, (400, 400))
    photo = make_scene("packshot")[0]
    pixels = photo.pixels.copy()
    pixels[::2] = 0
    striped = Photo(photo.size, pixels)
    [limit] = document.photo.color_limits
    behind = np.asarray(draw_document(document._replace(lines=(), scrims=()), striped, assets))
    assert behind[limit.box.slices].min() > 240
    assert behind.min() == 0


def test_draw_document_matches_hand_worked_pixels():
    window = Box(0, 0, 40, 20)
    document = AdDocument(
        *(40, 40, "", "#102030", ()),
        PhotoLayer(Box(0, 0, 400, 400), window),
        (Scrim("#000000", 0.6, False, 10, 21),),
        (Shape(Box(0, 20, 20, 20), "#ff0000", 10),),
        *((), ()),
    )
    pixels = draw_pixels(document, make_assets([]))
    assert pixels[5, [5, 15, 30], 0].tolist() == [255, 179, 102]
    assert pixels[[20, 30], [0, 10]].tolist() == [[16, 32, 48], [255, 0, 0]]


@pytest.mark.parametrize(
    ("theme", "kind", "size"),
    [
        ("clean", "packshot", (300, 250)),
        ("bold", "figure", (300, 600)),
        ("editorial", "cutout", (480, 480)),
        ("sale", "busy", (728, 90)),
    ],
)
def test_drawn_ad_matches_its_reference_image(theme, kind, size):
    """Set UPDATE_REFERENCE_IMAGES=1 to rewrite the files, then review them."""
    assets = make_assets(SALE_ELEMENTS, theme=theme)
    pixels = draw_pixels(build_document(assets, size, kind), assets, kind)
    path = REFERENCE_DIRECTORY / f"{theme}.png"
    if os.environ.get("UPDATE_REFERENCE_IMAGES"):
        Image.fromarray(pixels).save(path, optimize=True)
    assert (np.abs(np.asarray(Image.open(path), int) - pixels) > 16).mean() < 0.001


def test_gradient_tints_a_white_backdrop_but_not_the_product():
    assets = make_assets([TITLE], treatments=["full_bleed"])
    document = build_document(assets, (800, 420))
    pixels = draw_pixels(document, assets)
    subject = make_scene("packshot")[1].get_subject_box(document.photo.box)
    assert pixels[2, 2].min() < 215
    assert pixels[round(subject.center[1]), subject.left + 4].tolist() == [30, 90, 200]


def test_badge_on_a_busy_photo_is_not_black():
    elements = [TITLE, make_text("badge", "-28%", box=[0.05, 0.05, 0.2, 0.2])]
    palette = dict.fromkeys(("text", "accent", "badge"), "#111111")
    palette |= dict.fromkeys(("background", "shape"), "#ff8a3d")
    assets = make_assets(
        elements, theme={"extends": "clean", "palette": [palette]}, treatments=["split"]
    )
    content, [layout] = search_layouts(assets, (600, 600), "busy", count=1)
    canvas = layout.canvas._replace(photo=Box(0, 0, 600, 600), window=Box(0, 0, 600, 200))
    document = Styler(make_scene("busy")[1], assets).build_document(
        content, layout._replace(canvas=canvas)
    )
    assert [s.color for s in document.shapes if s.box == (30, 30, 120, 120)] == ["#ff8a3d"]


@pytest.mark.parametrize(("kind", "expected_opacity"), [("packshot", 1), ("hanging", 0)])
def test_cutout_has_a_contact_shadow_unless_it_hangs(kind, expected_opacity):
    document = build_document(make_assets([TITLE], treatments=["cutout"]), (600, 600), kind)
    assert document.photo.is_cutout
    assert document.photo.shadow_opacity == expected_opacity
