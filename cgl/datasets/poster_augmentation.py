"""Variations of a poster's ad, so that its style carries over to other copy, sizes and photos."""

import itertools
import math
from contextlib import suppress
from functools import lru_cache

import numpy as np

from cgl.content.resolution import SAFE_ZONES
from cgl.content.theme import THEME_NAMES
from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.core.content import Role
from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.datasets.ad_records import AdRecord, ElementRecord, LayoutRecord
from cgl.datasets.ad_sampling import list_placements
from cgl.datasets.content_sampling import sample_ad, sample_ad_size, sample_elements, sample_words
from cgl.errors import ImageError
from cgl.layout.content_conditioning import Placement
from cgl.layout.copy_fitting import CopyFitter, compute_bounds

# In em units.
_CHARACTER_WIDTH, _LINE_HEIGHT, _BUTTON_HEIGHT, _BUTTON_PADDING = 0.55, 1.1, 2.6, 3.0
_MAX_CHARACTER_COUNT = 300
_OTHER_TITLE_PROBABILITY, _ADDITION_PROBABILITY, _REMOVAL_PROBABILITY = 0.3, 0.5, 0.08
# Beyond this ratio of aspect ratios, a layout does not carry over to a strip or a skyscraper.
_MAX_ASPECT_CHANGE = 2.4
_MAX_ELONGATION = 2.2
_TEACHER_POOL_SIZE = 1024


def vary_copy(ad: AdRecord, rng: np.random.Generator) -> AdRecord:
    """Return a poster's `ad` in a random theme, with words for each text that has none."""
    [layout] = ad.layouts
    pairs = [
        (_fill_text(element, placement.box, rng), placement)
        for element, placement in zip(ad.elements, layout.placements, strict=True)
        # Most briefs have no embellishment.
        if placement and (element.kind is not Kind.EMBELLISHMENT or rng.random() < 0.3)
    ]
    elements, placements = zip(*pairs, strict=True)
    layouts = (LayoutRecord(None, placements),)
    return ad._replace(elements=elements, layouts=layouts, theme=str(rng.choice(THEME_NAMES)))


def transfer_to_ad_size(ad: AdRecord, rng: np.random.Generator) -> AdRecord:
    """Return a poster's `ad` in a random size and treatment, sometimes with another title.

    For a strip or a skyscraper that is unlike the poster, return a layout of the search, so that
    fine-tuning does not forget those formats.
    """
    size = sample_ad_size(rng)
    treatment = list(Treatment)[rng.choice(len(Treatment), p=(0.35, 0.3, 0.25, 0.1))]
    is_unlike = abs(math.log(size.aspect / ad.size.aspect)) > math.log(_MAX_ASPECT_CHANGE)
    if is_unlike and max(size) > _MAX_ELONGATION * min(size):
        taught = _build_teacher_ad(size, int(rng.integers(_TEACHER_POOL_SIZE // 8)))
        if taught is None:
            return ad
        return taught._replace(layouts=(taught.layouts[0]._replace(treatment=treatment),))
    zones = SAFE_ZONES["stories"] if size == Size(1080, 1920) else ()
    source, target = (
        compute_bounds(record.build_content()[0])
        for record in (AdRecord(ad.size, ()), AdRecord(size, (), zones=zones))
    )
    scales = np.divide(target.size, source.size)
    # The elements grow toward the canvas's mean scale as far as they stay apart.
    for scale in np.linspace(math.sqrt(scales.prod()), scales.min(), 3).tolist():
        placements = tuple(
            p and _move_placement(p, source, target, scale) for p in ad.layouts[0].placements
        )
        boxes = [p.box.expand(p.box.height // 8, p.box.height // 8) for p in placements if p]
        is_inside = all(Box.from_size(size).contains(box) for box in boxes)
        if is_inside and not any(a.intersects(b) for a, b in itertools.combinations(boxes, 2)):
            break
    elements = tuple(_vary_element(element, rng) for element in ad.elements)
    layouts = (LayoutRecord(treatment, placements),)
    return vary_roles(AdRecord(size, elements, layouts, ad.theme, zones), rng)


def vary_roles(ad: AdRecord, rng: np.random.Generator) -> AdRecord:
    """Return a poster's `ad` with fewer or more roles, since a brief rarely has the same ones.

    The search positions the added elements, around the poster's own.
    """
    [layout], roles = ad.layouts, [element.role for element in ad.build_content()[0].elements]
    pairs = [
        (element, placement)
        for element, placement, role in zip(ad.elements, layout.placements, roles, strict=True)
        if placement and (role is Role.TITLE or rng.random() >= _REMOVAL_PROBABILITY)
    ]
    # A sticker follows the subject, and the search has no photo here.
    added = [
        element
        for element in sample_elements(rng.random() < 0.5, rng)
        if element.role not in (*roles, Role.TITLE, Role.BADGE)
    ]
    if pairs and added and rng.random() < _ADDITION_PROBABILITY:
        zones = [
            tuple(np.divide(p.box.clip_to(Box.from_size(ad.size)), ad.size * 2)) for _, p in pairs
        ]
        placements = _arrange_without_photo(
            ad._replace(elements=tuple(added), zones=(*ad.zones, *zones)), "bottom"
        )
        pairs += [(e, p) for e, p in zip(added, placements or (), strict=False) if p]
    if not pairs:
        return ad
    elements, placements = zip(*pairs, strict=True)
    return ad._replace(elements=elements, layouts=(layout._replace(placements=placements),))


def _fill_text(element: ElementRecord, box: Box, rng: np.random.Generator) -> ElementRecord:
    if element.kind is not Kind.TEXT or element.text:
        return element
    line_count = element.line_count or 1
    height = _BUTTON_HEIGHT if element.has_underlay else _LINE_HEIGHT * line_count
    width = box.width / (element.font_size or box.height / height)
    width -= _BUTTON_PADDING * bool(element.has_underlay)
    character_count = line_count * width / _CHARACTER_WIDTH * math.exp(rng.normal(0, 0.2))
    return element._replace(text=sample_words(min(character_count, _MAX_CHARACTER_COUNT), rng))


def _vary_element(element: ElementRecord, rng: np.random.Generator) -> ElementRecord:
    if element.role != Role.TITLE:
        # A brief gives a button or a badge an underlay by default.
        is_default_shape = element.role in (Role.CTA, Role.BADGE) and rng.random() < 0.5
        has_underlay = is_default_shape or element.has_underlay
        return element._replace(is_optional=rng.random() < 0.4, has_underlay=has_underlay)
    if rng.random() < _OTHER_TITLE_PROBABILITY:
        return element._replace(text=sample_words(rng.uniform(6, 50), rng))
    return element


def _move_placement(placement: Placement, source: Box, target: Box, scale: float) -> Placement:
    """Keep the anchor's relative position, and multiply the size by `scale`."""
    (box, align), scales = placement, np.divide(target.size, source.size).tolist()
    width, height = scale * box.width, scale * box.height
    x = target.left + (box.left + align * box.width - source.left) * scales[0]
    # An element at the top or the bottom keeps its distance from that edge.
    weight = min(max((box.center[1] - source.top) / source.height, 0), 1)
    y = target.top + (box.top + weight * box.height - source.top) * scales[1]
    left, top = x - align * width, y - weight * height
    return Placement(Box.from_edges(left, top, left + width, top + height), align)


@lru_cache(maxsize=_TEACHER_POOL_SIZE)
def _build_teacher_ad(size: Size, seed: int) -> AdRecord | None:
    ad = sample_ad(size, np.random.default_rng([seed, *size]))
    placements = _arrange_without_photo(ad, "strip")
    return ad._replace(layouts=(LayoutRecord(None, placements),)) if placements else None


def _arrange_without_photo(ad: AdRecord, name: str) -> tuple[Placement | None, ...] | None:
    """Return the placements of the fullest arrangement; among equals, one that has `name`."""
    with suppress(ImageError):
        fitter = CopyFitter(*ad.build_content())
        arrangements = fitter.list_arrangements()
        best = max(arrangements, key=lambda a: (-len(a.dropped), a.name == name, a.prior))
        if best.name != "packed":
            return list_placements(fitter.content, best.parts, fitter.typesetter)
    return None
