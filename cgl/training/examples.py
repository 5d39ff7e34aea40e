"""Converts stored posters to batches: target layouts in slots, and randomly masked constraints."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cgl.config.training import TrainSpec
from cgl.core.box import compute_areas, compute_intersection_areas
from cgl.core.layout import EMPTY, KINDS, UNDERLAY, Layout, LayoutBatch
from cgl.core.size import Size
from cgl.datasets.poster_store import decode_canvas, decode_layout
from cgl.models.constraints import encode_constraints
from cgl.models.inputs import build_generator_input
from cgl.models.slots import SlotRequest, assign_slot_indices, get_class_slot_ranges
from cgl.training.content_examples import build_content_examples


class Examples(NamedTuple):
    images: np.ndarray  # [B, H, W, 4]
    log_aspects: np.ndarray  # [B]
    constraints: np.ndarray  # [B, N, S, FEATURES]
    kinds: np.ndarray  # [B, N, S]
    boxes: np.ndarray  # [B, N, S, 4]
    # The fields of a `ContentExample` batch. Its ads are empty if `decoders` is "free".
    ad_slots: np.ndarray
    ad_decisions: np.ndarray
    ad_contexts: np.ndarray
    ad_plans: np.ndarray


def arrange_in_slots(layouts: Sequence[Layout], canvas_size: Size, slot_count: int) -> LayoutBatch:
    """Return `layouts` as [N, slot_count] arrays, with each element in its assigned slot."""
    kinds = np.full((len(layouts), slot_count), EMPTY)
    edges = np.zeros((len(layouts), slot_count, 4), np.float32)
    for row, elements in enumerate(layouts):
        layout = _keep_largest(elements, slot_count)
        requests = [SlotRequest(e.kind, (e.top, e.left), (e.width, e.height)) for e in layout]
        slots = assign_slot_indices(requests, canvas_size, slot_count)
        for slot, element in zip(slots, layout, strict=True):
            kinds[row, slot], edges[row, slot] = KINDS.index(element.kind), element.edges
    scale = np.array((*canvas_size, *canvas_size), np.float32)
    return LayoutBatch(kinds, (edges / scale).clip(0, 1))


def _keep_largest(layout: Layout, count: int) -> Layout:
    """A poster with roles may have more elements than the free decoder has slots."""
    largest = sorted(layout, key=lambda element: -element.box.area)[:count]
    return layout if len(layout) <= count else tuple(e for e in layout if e in largest)


def build_examples(
    rows: Sequence[dict[str, Any]], spec: TrainSpec, rng: np.random.Generator
) -> Examples:
    """Decode the posters `rows`, and sample `spec.layouts_per_image` target layouts of each."""
    images, log_aspects, layouts = [], [], []
    for row in rows:
        canvas = decode_canvas(row)
        images.append(build_generator_input(canvas.pixels, canvas.saliency, spec.generator))
        log_aspects.append(math.log(canvas.size.aspect))
        indices = np.resize(rng.permutation(len(row["layouts"])), spec.layouts_per_image)
        targets = [decode_layout(row["layouts"][index]) for index in indices]
        layouts.append(arrange_in_slots(targets, canvas.size, spec.generator.slots))
    kinds = np.stack([layout.kinds for layout in layouts])
    edges = np.stack([layout.edges for layout in layouts])
    boxes = np.concatenate(
        [(edges[..., :2] + edges[..., 2:]) / 2, edges[..., 2:] - edges[..., :2]], axis=-1
    )
    constraints = _sample_constraints(kinds, edges, boxes, spec, rng)
    ads = build_content_examples(rows, spec, rng)
    return Examples(
        np.stack(images), np.array(log_aspects, np.float32), constraints, kinds, boxes, *ads
    )


def _sample_constraints(
    kinds: np.ndarray,
    edges: np.ndarray,
    boxes: np.ndarray,
    spec: TrainSpec,
    rng: np.random.Generator,
) -> np.ndarray:
    """Constrain each layout by some of its elements (paper 6.4), by a brief, or not at all."""

    def sample_per_layout() -> np.ndarray:
        return rng.random((*kinds.shape[:-1], 1))

    def sample_slot_mask(probability: np.ndarray | float) -> np.ndarray:
        return np.asarray(rng.random(kinds.shape) < probability)

    mode, is_present = sample_per_layout(), kinds != EMPTY
    is_partial = (mode < spec.partial_fraction) & is_present
    is_partial &= sample_slot_mask(0.2 + 0.5 * sample_per_layout())
    is_brief = mode >= 1 - spec.brief_fraction
    is_listed = is_brief & is_present & (kinds != UNDERLAY)
    # A closed brief lists every element except underlays. An open one allows additional elements.
    is_closed = is_brief & (sample_per_layout() < 0.75)
    is_listed &= is_closed | sample_slot_mask(0.6)
    slot_count = kinds.shape[-1]
    is_underlay_slot = np.isin(np.arange(slot_count), get_class_slot_ranges(slot_count)[UNDERLAY])
    size_probability = np.where(sample_per_layout() < 0.5, sample_per_layout(), 0)
    is_sized = is_listed & sample_slot_mask(size_probability)
    is_pinned = is_partial | (is_sized & sample_slot_mask(0.3))

    intersections = compute_intersection_areas(edges[..., :, None, :], edges[..., None, :, :])
    area_on_underlay = (intersections * (kinds == UNDERLAY)[..., None, :]).max(-1)
    is_on_underlay = area_on_underlay > 0.95 * compute_areas(edges)
    return encode_constraints(
        kinds,
        boxes,
        kind_known=is_partial | is_listed | (is_closed & ~is_present & ~is_underlay_slot),
        size_known=is_pinned | is_sized,
        center_known=is_pinned,
        on_underlay=is_listed & is_on_underlay & sample_slot_mask(0.6),
    )
