"""The target layouts of `cgl synth`: the layout search's results for random content."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from cgl.config.networks import GeneratorSpec
from cgl.content.theme import THEME_NAMES
from cgl.core.box import Box, compute_areas
from cgl.core.canvas import Canvas
from cgl.core.content import Role
from cgl.core.layout import TEXT, Element, Kind, Layout, sort_in_paint_order
from cgl.core.size import Size
from cgl.datasets.ad_records import AdRecord, ElementRecord
from cgl.datasets.canvas_augmentation import mirror_box, mirror_canvas
from cgl.datasets.content_sampling import sample_elements, sample_words
from cgl.imaging.decoding import Photo
from cgl.layout.proportions import Proportions
from cgl.layout.scene import Scene
from cgl.layout.scoring import AdLayout
from cgl.layout.search import LayoutSearch
from cgl.models.slots import get_class_slot_ranges

_MAX_TEXT_COUNT = len(get_class_slot_ranges(GeneratorSpec().slots)[TEXT])
_LAYOUTS_PER_SEARCH = 3
# The search weighs the covered fraction of the subject, which is small on any close-up.
_OCCLUSION_WEIGHT = 8.0
# Bounds the retries after duplicate layouts.
_MAX_SEARCHES_PER_LAYOUT = 10


def sample_layouts(canvas: Canvas, count: int, rng: np.random.Generator) -> list[Layout]:
    """Return `count` distinct layouts of `canvas`, in paint order and in canvas pixels.

    Each search has its own content, and contributes its best few layouts. Except in a strip, the
    elements lie within `canvas.text_region`, if it is set.
    """
    region, is_strip = canvas.text_region, Proportions.from_size(canvas.size).is_strip
    if is_strip and region and region.center[0] < canvas.size.width / 2:
        # The grammar's strips have the subject on the left.
        return [
            tuple(Element(e.kind, *mirror_box(e.box, canvas.size)) for e in layout)
            for layout in sample_layouts(mirror_canvas(canvas), count, rng)
        ]
    zones = _list_zones_around(region, canvas) if region and not is_strip else ()
    scene = _build_scene(canvas)
    # A larger subject leaves space for fewer elements.
    density = (
        1.0 if canvas.photo_viewport else float(np.clip(1.4 - 2 * canvas.saliency.mean(), 0.4, 1))
    )
    layouts: dict[Layout, None] = {}
    for _ in range(_MAX_SEARCHES_PER_LAYOUT * count):
        content, assets = _sample_small_ad(canvas.size, density, rng).build_content()
        content = dataclasses.replace(content, zones=zones)
        search = LayoutSearch(scene, content, assets, has_fixed_photo=True)
        priors = None if canvas.photo_viewport else _compute_priors(scene, search.layouts)
        results = search.select_layouts(min(_LAYOUTS_PER_SEARCH, count - len(layouts)), priors)
        layouts |= dict.fromkeys(map(_convert_layout, results))
        if len(layouts) == count:
            break
    return list(layouts)


def _sample_small_ad(size: Size, density: float, rng: np.random.Generator) -> AdRecord:
    """Return a short title, and optional elements that fit the generator's slots.

    `density` in 0..1 is a factor on the probability of each text other than the title.
    """
    others = [e._replace(is_optional=True) for e in sample_elements(False, rng)]
    texts = [e for e in others if e.kind is Kind.TEXT and e.role != Role.TITLE]
    texts = [text for text in texts if rng.random() < density][: _MAX_TEXT_COUNT - 1]
    title = ElementRecord(Kind.TEXT, Role.TITLE, sample_words(rng.uniform(4, 34), rng))
    elements = (title, *texts, *(e for e in others if e.kind is not Kind.TEXT))
    return AdRecord(size, elements, theme=str(rng.choice(THEME_NAMES)))


def _list_zones_around(region: Box, canvas: Canvas) -> tuple[Box, ...]:
    """Return keep-out zones for the sides of `canvas` that lie beyond `region`."""
    width, height = canvas.size
    zones = (
        Box(0, 0, region.left, height),
        Box(0, 0, width, region.top),
        Box(region.right, 0, width - region.right, height),
        Box(0, region.bottom, width, height - region.bottom),
    )
    return tuple(zone for zone in zones if min(zone.size) > 0)


def _build_scene(canvas: Canvas) -> Scene:
    # With the saliency map as its alpha channel, the scene skips matting, which only cut-outs need.
    alpha = (255 * canvas.saliency).astype(np.uint8)
    return Scene.from_photo(Photo(canvas.size, canvas.pixels, alpha), canvas.saliency)


def _compute_priors(scene: Scene, layouts: Sequence[AdLayout]) -> list[float]:
    """Return each layout's penalty for occlusion. Important areas, such as a head, count more."""
    photo_edges = np.array([Box.from_size(scene.size).edges], float)
    weight = _OCCLUSION_WEIGHT * float(scene.mask.mean()) * math.prod(scene.size)
    priors = []
    for layout in layouts:
        edges = np.array([part.outline.edges for part in layout.parts], float)
        mass = scene.sum_maps(photo_edges, edges)[:2].max(axis=0).sum()
        priors.append(float(-weight * mass / compute_areas(edges).sum()))
    return priors


def _convert_layout(layout: AdLayout) -> Layout:
    elements = [Element(part.element.kind, *part.box) for part in layout.parts]
    elements += [Element(Kind.UNDERLAY, *part.underlay) for part in layout.parts if part.underlay]
    return sort_in_paint_order(elements)
