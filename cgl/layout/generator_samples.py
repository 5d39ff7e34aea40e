"""How the generator's samples take part in a layout with a brief's elements."""

from collections.abc import Mapping, Sequence

import numpy as np

from cgl.core.box import Box
from cgl.core.content import AdContent, ContentElement, Role
from cgl.core.layout import Element, Kind
from cgl.layout.blocks import Part
from cgl.layout.conditioning import SlotIndices
from cgl.layout.refinement import refine_layout
from cgl.layout.scoring import AdLayout
from cgl.layout.typesetting import Typesetter

Sample = Mapping[int, Element]
"""The generator's boxes by slot, in canvas pixels."""

PRIOR_WEIGHT = 0.2
# The distance at which a sample's box stops supporting a layout's, in canvas sides.
_PRIOR_BANDWIDTH = 0.22
_PRIOR_ROLE_WEIGHTS = {Role.TITLE: 3.0}


def compute_layout_priors(
    layouts: Sequence[AdLayout], samples: Sequence[Sample], slots: SlotIndices, content: AdContent
) -> list[float]:
    """Return up to PRIOR_WEIGHT for each layout: how near the samples put its elements."""
    elements = [e for e in slots if not e.pin and all(slots[e] in sample for sample in samples)]
    if not elements:
        return [0.0] * len(layouts)
    sampled = np.array([[sample[slots[e]].box.center for e in elements] for sample in samples])
    missing = (np.inf, np.inf)
    centers = []
    for layout in layouts:
        by_element = {part.element: part.box.center for part in layout.parts}
        centers.append([by_element.get(element, missing) for element in elements])
    offsets = (np.array(centers)[:, None] - sampled) / content.size / _PRIOR_BANDWIDTH
    support = np.exp(-0.5 * np.square(offsets).sum(axis=3)).mean(axis=1)
    weights = [_PRIOR_ROLE_WEIGHTS.get(element.role, 1.0) for element in elements]
    return [float(value) for value in PRIOR_WEIGHT * np.average(support, axis=1, weights=weights)]


def convert_raw_sample(
    sample: Sample, slots: SlotIndices, typesetter: Typesetter
) -> tuple[list[Part], list[Element]]:
    """Return the brief's elements in the sample's boxes, and the sample's other elements."""
    parts = []
    for element, index in slots.items():
        box = sample[index].box
        box = element.pin or Box(box.left, box.top, *(max(1, v) for v in element.size or box[2:]))
        part = typesetter.fit_to_box(element, box, 0.5)
        parts.append(part or Part(element, box, box, text=element.text))
    return parts, [element for index, element in sample.items() if index not in slots.values()]


def complete_layout(
    layout: AdLayout, sample: Sample, slots: SlotIndices, content: AdContent
) -> list[Element]:
    """Return the elements that the generator adds, refined, where the layout has space for them."""
    extra = [element for index, element in sample.items() if index not in slots.values()]
    obstacles = [*content.zones, *(part.outline for part in layout.parts)]
    return list(refine_layout(extra, content.size, obstacles, needs_text=False))


def make_blank_title() -> ContentElement:
    """Return a text without copy, for a brief that leaves all texts to the generator."""
    return ContentElement(Kind.TEXT, Role.TITLE, label="the text", priority=100)
