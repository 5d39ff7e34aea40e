from functools import cache

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from PIL import Image

import cgl
from cgl.config.generation import DesignSpec
from cgl.content.resolution import resolve_content
from cgl.core.layout import TEXT, LayoutBatch
from cgl.core.size import AD_SIZES, Size
from cgl.inference.ad_candidates import AdCandidateBuilder
from cgl.inference.product_planner import ProductPhoto
from cgl.model_io.model_store import Model
from cgl.rendering.styling import Styler
from tests.support.ads import PHOTO_KINDS, SALE_ELEMENTS, TITLE, make_assets, make_scene
from tests.support.rules import boxes_intersect, contains_box, list_violations

BOXES = st.tuples(st.floats(0, 0.8), st.floats(0, 0.8), st.floats(0.05, 0.2), st.floats(0.05, 0.2))
ELEMENTS = st.fixed_dictionaries(
    {"kind": st.sampled_from(["text", "text", "logo", "embellishment", "underlay"])},
    optional={"size": st.tuples(st.floats(0.15, 0.4), st.floats(0.12, 0.25))},
) | st.fixed_dictionaries(
    {"kind": st.sampled_from(["text", "logo"]), "box": BOXES, "underlay": st.booleans()}
)
SIZES = st.sampled_from([None, *AD_SIZES])


@cache
def load_designer(has_content_generator=True):
    model = Model.read("starter")
    return cgl.Designer(model if has_content_generator else Model(model.saliency, model.generator))


def build_candidates(assets, size, kind="packshot", title="Mug", designer=None):
    photo, scene = make_scene(kind)
    spec = DesignSpec.load(size=size and [size], candidates=3)
    product = ProductPhoto(photo, {"title": title}, scene.saliency)
    [[result]] = (designer or load_designer()).design_products([product], spec, assets)
    if isinstance(result, cgl.ImageError):
        raise result
    return result


@settings(max_examples=60)
@given(st.lists(ELEMENTS, max_size=4), st.lists(BOXES, max_size=2), st.booleans(), SIZES)
def test_candidates_meet_any_brief_that_is_not_rejected(elements, keep_out, complete, size):
    elements = [element | {"role": str(n)} for n, element in enumerate([TITLE, *elements])]
    try:
        candidates = build_candidates(
            make_assets(elements, keep_out=keep_out, complete=complete), size
        )
    except cgl.ImageError as error:
        assert error.reason in ("brief_not_met", "copy_too_long")
        # Hypothesis fails the test if nearly all examples are rejected.
        reject()
    for candidate in candidates:
        scale, by_role = candidate.size * 2, {e.role: e for e in candidate.elements}
        assert not list_violations(candidate.elements, candidate.size)
        assert complete or {e.kind for e in candidate.elements if not e.role} <= {"underlay"}
        for spec in elements:
            element, fractions = by_role[spec["role"]], spec.get("box") or spec.get("size") or ()
            expected = [value * side for value, side in zip(fractions, scale, strict=False)]
            assert element.kind == spec["kind"]
            assert list(element.box[4 - len(fractions) :]) == pytest.approx(expected, abs=1)
        for zone in keep_out:
            area = cgl.Element("text", *(v * side for v, side in zip(zone, scale, strict=True)))
            assert not any(boxes_intersect(area, e) for e in candidate.elements)


@settings(max_examples=40)
@given(
    SIZES,
    st.sampled_from(PHOTO_KINDS),
    st.sampled_from(["clean", "bold", "editorial", "sale"]),
    st.lists(st.sampled_from(["Mug", "jacket", "25V", "W" * 14, "\u00c5ngstr\u00f6m"]), min_size=1),
)
def test_sale_candidates_meet_the_hard_rules(size, kind, theme, words):
    for candidate in build_candidates(
        make_assets(SALE_ELEMENTS, theme=theme), size, kind, " ".join(words)
    ):
        by_role = {element.role: element for element in candidate.elements}
        assert not list_violations(candidate.elements, candidate.size)
        assert {"brand", "title", "price", "cta", "legal"} <= set(by_role)
        assert any(
            e.kind == "underlay" and contains_box(e, by_role["cta"]) for e in candidate.elements
        )
        assert min(content.font_size for content in candidate.contents if content.text) >= 10
        assert (candidate.treatment is None) == (size is None)


@pytest.mark.parametrize("size", [None, (1080, 1080), (1080, 1920), (300, 250), (728, 90)])
def test_network_lays_out_a_sale_ad(size):
    assert {c.origin for c in build_candidates(make_assets(SALE_ELEMENTS), size)} == {"network"}


def test_search_takes_over_when_the_title_must_be_shortened():
    [best, *_] = build_candidates(make_assets(SALE_ELEMENTS), (320, 50), title="Trail runner " * 9)
    assert best.origin == "search"
    assert any(content.text and content.text.endswith("…") for content in best.contents)


def test_search_serves_a_model_without_a_content_generator():
    candidates = build_candidates(make_assets([TITLE]), (600, 600), designer=load_designer(False))
    assert [candidate.origin for candidate in candidates] == ["search"] * 3


def test_free_decoder_decides_between_similar_layouts_of_the_search():
    assets, scene = make_assets([TITLE]), make_scene("packshot")[1]
    content = resolve_content(assets.brief, Size(1200, 628), {"title": "Mug"})
    builder = AdCandidateBuilder(Styler(scene, assets), content, has_fixed_photo=False)
    [left], [right] = (
        builder.select_searched(1, LayoutBatch(np.full((1, 10), TEXT), np.tile(edges, (1, 10, 1))))
        for edges in ((0.05, 0.4, 0.4, 0.6), (0.6, 0.4, 0.95, 0.6))
    )
    assert left.parts[0].box.right < 600 < right.parts[0].box.left


@pytest.mark.parametrize(
    ("count", "has_fixed_photo", "expected"),
    [
        (3, False, {"cutout": 4, "full_bleed": 3, "split": 2}),
        (8, False, {"cutout": 4, "full_bleed": 4, "split": 4}),
        (16, False, {"cutout": 8, "full_bleed": 8, "split": 8}),
        (3, True, {None: 32}),
    ],
)
def test_build_request_reduces_only_the_samples_of_less_likely_treatments(
    count, has_fixed_photo, expected
):
    assets, scene = make_assets([TITLE]), make_scene("packshot")[1]
    content = resolve_content(assets.brief, scene.size, {"title": "Mug"})
    builder = AdCandidateBuilder(Styler(scene, assets), content, has_fixed_photo)
    assert builder.build_request(count)[1] == expected


def test_a_size_has_the_same_ad_whatever_other_sizes_are_designed():
    assets, (photo, scene) = make_assets(SALE_ELEMENTS), make_scene("packshot")
    product = ProductPhoto(photo, {"title": "Mug"}, scene.saliency)
    spec = DesignSpec.load(size=["728x90", "1080x1080"], candidates=3)
    [[_, together]] = load_designer().design_products([product], spec, assets)
    assert together == build_candidates(assets, (1080, 1080))


def test_contents_record_the_lines_as_drawn():
    best = build_candidates(make_assets([TITLE], theme="bold"), (600, 600), title="Sale\nMug")[0]
    assert (best.contents[0].text, best.contents[0].lines) == ("Sale\nMug", ("SALE", "MUG"))
    assert {line.font_size for line in best.document.lines} == {best.contents[0].font_size}


@pytest.mark.parametrize("raw", [False, True])
def test_designer_renders_a_candidate(designer, raw):
    image, brief = (
        Image.fromarray(make_scene("packshot")[0].pixels),
        make_assets(SALE_ELEMENTS).brief,
    )
    best = designer.design(image, "300x250", 1, raw=raw, brief=brief, fields={"title": "Mug"})[0]
    assert designer.render(image, best, brief).size == (300, 250)


def test_designer_completes_a_brief_without_a_text(designer):
    logo = {"kind": "logo", "role": "brand", "box": [0.75, 0.9, 0.2, 0.06]}
    image = Image.fromarray(make_scene("packshot")[0].pixels)
    for candidate in designer.design(image, brief={"element": [logo], "complete": True}):
        assert ("logo", 300, 360, 80, 24, "brand", True) in candidate.elements
        assert not list_violations(candidate.elements, candidate.size)


def test_designer_matte_finds_a_packshot_and_rejects_a_busy_photo(designer):
    packshot, busy = (Image.fromarray(make_scene(kind)[0].pixels) for kind in ("packshot", "busy"))
    expected = make_scene("cutout")[0].alpha / 255
    assert np.abs(designer.matte(packshot) - expected).mean() < 0.003
    assert designer.matte(busy) is None
