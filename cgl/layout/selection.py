"""Selects the best layouts that differ in treatment or arrangement."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from cgl.core.box import Box, compute_ious
from cgl.core.candidate import Treatment
from cgl.layout.scoring import AdLayout, LayoutScorer
from cgl.layout.sticker import find_sticker_position, repair_sticker

_REPEATED_TREATMENT_PENALTY, _REPEATED_ARRANGEMENT_PENALTY, _REPEATED_IDEA_PENALTY = 0.1, 0.12, 0.4
_OVERLAP_PENALTY = 2.5
_STICKER_SCALES, _GOOD_STICKER_COST, _MAX_STICKER_COST = (1.0, 0.85, 0.72), 0.2, 2.2


def select_distinct(
    layouts: Sequence[AdLayout], count: int, scorer: LayoutScorer
) -> list[AdLayout]:
    """Return up to `count` of `layouts` by descending score, which falls as ideas repeat.

    A smaller `count` gives a prefix of the result. Only the selected layouts get their sticker.
    """
    remaining, selected = list(layouts), list[AdLayout]()
    compute_penalty = _compute_overlap if scorer.has_fixed_photo else _compute_repetition
    while remaining and len(selected) < count:
        scores = [layout.score - compute_penalty(layout, selected) for layout in remaining]
        index = int(np.argmax(scores))
        layout = _position_badge(remaining.pop(index), scorer)
        if layout and not any(_are_equal(layout, other) for other in selected):
            score = min(scores[index], selected[-1].score) if selected else scores[index]
            selected.append(layout._replace(score=score))
    return selected


def _position_badge(layout: AdLayout, scorer: LayoutScorer) -> AdLayout | None:
    """Return the layout with its sticker, or None if a required one has no position."""
    fitter = scorer.copy_fitter
    if layout.repaired and (sticker := layout.repaired.sticker):
        margin = fitter.proportions.margin
        part = repair_sticker(
            sticker, scorer.scene, layout.canvas, layout.parts, fitter.content, margin
        )
        return part and layout._replace(parts=(*layout.parts, part))
    if not (badge := layout.floating_badge) or not badge.part:
        return layout
    element, margin = badge.part.element, fitter.proportions.margin
    bounds = fitter.bounds.expand(margin // 3, margin // 3)
    options = []
    for scale in _STICKER_SCALES:
        diameter = round(scale * badge.width)
        if (block := fitter.typesetter.measure_sticker(element, diameter)) and (
            position := find_sticker_position(
                scorer.scene,
                layout.canvas,
                layout.parts,
                bounds.clip_to(fitter.content.safe_area),
                fitter.content.zones,
                block.width,
                margin,
            )
        ):
            options.append((position.cost + 1 - scale, block, position))
            if position.cost < _GOOD_STICKER_COST:
                break
    if not options:
        return layout if element.is_optional else None
    _, block, position = min(options, key=lambda option: option[0])
    if (
        element.is_optional
        and fitter.proportions.is_display_size
        and position.cost > _MAX_STICKER_COST
    ):
        return layout
    return layout._replace(parts=(*layout.parts, *block.iterate_parts(position.left, position.top)))


def _compute_repetition(layout: AdLayout, selected: Sequence[AdLayout]) -> float:
    """Return the penalty for resembling the `selected` layouts."""
    treatments = [other.canvas.treatment is layout.canvas.treatment for other in selected]
    names = [other.name == layout.name for other in selected]
    penalty = (
        _REPEATED_TREATMENT_PENALTY * sum(treatments)
        + _REPEATED_ARRANGEMENT_PENALTY * sum(names)
        + _REPEATED_IDEA_PENALTY * sum(a and b for a, b in zip(treatments, names, strict=True))
    )
    # The top three have two treatments, unless the alternatives are far worse.
    return penalty + 0.6 * (treatments == [True, True])


def _compute_overlap(layout: AdLayout, selected: Sequence[AdLayout]) -> float:
    """On a fixed photo, few sides are free, so layouts differ by the extent of their copy."""
    if not selected:
        return 0.0
    edges = np.array(
        [reduce(Box.union, (p.box for p in x.parts)).edges for x in (layout, *selected)]
    )
    return _OVERLAP_PENALTY * float(compute_ious(edges[0], edges[1:]).max()) ** 4


def _are_equal(first: AdLayout, second: AdLayout) -> bool:
    def get_key(layout: AdLayout) -> tuple[Treatment, Box, list[Box]]:
        return layout.canvas.treatment, layout.canvas.photo, [part.box for part in layout.parts]

    return get_key(first) == get_key(second)
