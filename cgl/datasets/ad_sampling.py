"""The content generator's teacher: the layout search's results for random ads."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from cgl.core.candidate import Treatment
from cgl.core.canvas import Canvas
from cgl.core.content import AdContent
from cgl.datasets.ad_records import AdRecord, LayoutRecord
from cgl.datasets.content_sampling import sample_ad, sample_ad_size
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo
from cgl.layout.blocks import Part
from cgl.layout.content_conditioning import Placement
from cgl.layout.scene import Scene
from cgl.layout.search import LayoutSearch
from cgl.layout.typesetting import Typesetter

_LAYOUTS_PER_AD = 6
# Beyond this distance from the best score, a layout is no example to follow.
_MAX_SCORE_DEFICIT = 0.9
_CUTOUT_PROBABILITY, _ONE_TREATMENT_PROBABILITY, _FIXED_PHOTO_PROBABILITY = 0.25, 0.12, 0.08


def sample_ads(canvas: Canvas, count: int, rng: np.random.Generator) -> list[AdRecord]:
    """Return up to `count` ads with their best layouts. The photo of each is `canvas`.

    A canvas that is already framed in an ad size has one ad, in which the photo is fixed.
    """
    is_framed = canvas.photo_viewport is not None or canvas.text_region is not None
    # Few photos have a clean matte, so some get their saliency map as one.
    is_cutout = not is_framed and rng.random() < _CUTOUT_PROBABILITY
    alpha = (255 * canvas.saliency).astype(np.uint8) if is_cutout else None
    scene = Scene.from_photo(Photo(canvas.size, canvas.pixels, alpha), canvas.saliency)
    ads = []
    for _ in range(min(count, 1) if is_framed else count):
        has_fixed_photo = is_framed or rng.random() < _FIXED_PHOTO_PROBABILITY
        ad = sample_ad(canvas.size if has_fixed_photo else sample_ad_size(rng), rng)
        # Random content may not fit a small canvas.
        with suppress(ImageError):
            if layouts := _search_layouts(ad, scene, has_fixed_photo, rng):
                ads.append(ad._replace(layouts=layouts))
    return ads


def list_placements(
    content: AdContent, parts: Sequence[Part], typesetter: Typesetter
) -> tuple[Placement | None, ...] | None:
    """Return a `LayoutRecord`'s placements, or None if a text is hyphenated or shortened."""
    parts = [part for part in parts if not part.element.pin]
    if not parts or not all(map(typesetter.has_regular_wrap, parts)):
        return None
    # A button's own alignment is that of its label; it follows the copy's.
    copy_align = next((part.align for part in parts if part.wrap and not part.underlay), 0.5)
    by_element = {
        part.element: Placement(
            part.visible_box, part.align if part.wrap and not part.underlay else copy_align
        )
        for part in parts
    }
    return tuple(map(by_element.get, content.elements))


def _search_layouts(
    ad: AdRecord, scene: Scene, has_fixed_photo: bool, rng: np.random.Generator
) -> tuple[LayoutRecord, ...]:
    content, assets = ad.build_content()
    if rng.random() < _ONE_TREATMENT_PROBABILITY:
        treatment = list(Treatment)[rng.integers(len(Treatment))]
        content = dataclasses.replace(content, treatments=(treatment,))
    search = LayoutSearch(scene, content, assets, has_fixed_photo)
    layouts = search.select_layouts(_LAYOUTS_PER_AD // (1 + has_fixed_photo))
    return tuple(
        LayoutRecord(None if has_fixed_photo else layout.canvas.treatment, placements)
        for layout in layouts
        if layout.name != "packed"
        and layout.score > layouts[0].score - _MAX_SCORE_DEFICIT
        and (placements := list_placements(content, layout.parts, search.copy_fitter.typesetter))
    )
