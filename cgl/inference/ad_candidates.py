"""Ranked, styled candidates for a brief's elements on one canvas."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from cgl.core.candidate import Candidate, Content, Origin, TextLevel
from cgl.core.canvas import Canvas
from cgl.core.content import AdContent, Role
from cgl.core.layout import Element, Kind, LayoutBatch, get_paint_order_key
from cgl.imaging.decoding import Photo
from cgl.inference.content_stage import Request
from cgl.layout.blocks import Part
from cgl.layout.conditioning import assign_slots
from cgl.layout.content_conditioning import Conditioning, ContentSample
from cgl.layout.framing import Framing, build_framed_canvas, build_native_canvas
from cgl.layout.generated_layouts import allocate_samples, score_samples
from cgl.layout.generator_samples import (
    complete_layout,
    compute_layout_priors,
    convert_raw_sample,
    make_blank_title,
)
from cgl.layout.photo_fitting import CanvasProposal
from cgl.layout.ranking import score_layouts, split_metrics
from cgl.layout.scoring import AdLayout
from cgl.layout.search import LayoutSearch
from cgl.layout.selection import select_distinct
from cgl.metrics.measurement import measure_layouts
from cgl.rendering.document_fonts import record_fonts
from cgl.rendering.styling import Styler

_TEXT_LEVEL_BY_ROLE = {
    Role.TITLE: TextLevel.TITLE,
    Role.PRICE: TextLevel.PRICE,
    Role.CTA: TextLevel.ACTION,
}


class AdCandidateBuilder:
    """Makes the candidates of one product in one size. Its methods raise ImageError.

    Attributes:
        content: With a blank title, if the brief leaves all texts to the generator.
    """

    def __init__(self, styler: Styler, content: AdContent, has_fixed_photo: bool) -> None:
        if content.complete and not any(e.kind is Kind.TEXT for e in content.elements):
            content = dataclasses.replace(content, elements=(*content.elements, make_blank_title()))
        self._styler, self.content, self._has_fixed_photo = styler, content, has_fixed_photo
        self._search = LayoutSearch(styler.scene, content, styler.assets, has_fixed_photo)
        self._canvases: dict[object, Canvas] = {}

    def build_request(self, candidate_count: int) -> Request | None:
        """Return the content generator's input, or None if only the search can meet the brief."""
        fitter = self._search.copy_fitter
        if fitter.container:
            return None
        fitter.assign_holders()
        conditioning = Conditioning(fitter)
        sample_counts = allocate_samples(self._search, candidate_count)
        return (conditioning, sample_counts) if conditioning.is_supported else None

    def select_generated(
        self, conditioning: Conditioning, samples: Sequence[ContentSample], count: int
    ) -> list[AdLayout]:
        """Return up to `count` repaired samples, best first; none if no sample can be repaired."""
        layouts = score_samples(samples, conditioning, self._search, count)
        return select_distinct(layouts, count, self._search)

    def select_searched(self, count: int, samples: LayoutBatch | None = None) -> list[AdLayout]:
        """Return up to `count` of the search's layouts. The free decoder's `samples` rank them."""
        if samples is None:
            return self._search.select_layouts(count)
        slots = assign_slots(self.content, samples.kinds.shape[1])
        by_slot = samples.to_elements_by_slot(self.content.safe_area)
        priors = compute_layout_priors(self._search.layouts, by_slot, slots, self.content)
        return self._search.select_layouts(count, priors)

    def build_candidates(
        self, layouts: Sequence[AdLayout], samples: LayoutBatch | None = None
    ) -> list[Candidate]:
        """Style `layouts`. The free decoder's `samples` add elements, if the brief allows that."""
        extras: list[list[Element]] = [[] for _ in layouts]
        if samples is not None and self.content.complete:
            slots = assign_slots(self.content, samples.kinds.shape[1])
            by_slot = itertools.cycle(samples.to_elements_by_slot(self.content.safe_area))
            extras = [complete_layout(x, next(by_slot), slots, self.content) for x in layouts]
        return self._finish_layouts(layouts, extras)

    def build_raw_candidates(self, best: AdLayout, samples: LayoutBatch) -> list[Candidate]:
        """Return the free decoder's `samples`, unrepaired, on the canvas of `best`."""
        slots = assign_slots(self.content, samples.kinds.shape[1])
        typesetter, canvas = self._search.copy_fitter.typesetter, self.get_canvas(best.canvas)
        scores = score_layouts(samples, measure_layouts(samples, canvas), canvas.saliency)
        by_slot, layouts, extras = samples.to_elements_by_slot(self.content.safe_area), [], []
        for index in np.argsort(-scores, kind="stable"):
            parts, extra = convert_raw_sample(by_slot[index], slots, typesetter)
            layouts.append(best._replace(parts=tuple(parts), score=float(scores[index])))
            extras.append(extra)
        return self._finish_layouts(layouts, extras, is_raw=True)

    def build_unrepaired_candidates(self, layouts: Sequence[AdLayout]) -> list[Candidate]:
        """Return the content generator's `layouts` as they were before repair."""
        pinned = tuple(self._search.copy_fitter.pinned_parts)
        return self.build_candidates(
            [x._replace(parts=pinned + x.repaired.sampled_parts) for x in layouts if x.repaired]
        )

    def _finish_layouts(
        self, layouts: Sequence[AdLayout], extras: Sequence[Sequence[Element]], is_raw: bool = False
    ) -> list[Candidate]:
        """Measure and style `layouts`, each with the additional elements in `extras`."""
        if not layouts:
            return []
        elements, contents = zip(*map(_convert_layout, layouts, extras), strict=True)
        batch = LayoutBatch.from_layouts(elements, self.content.size)
        canvases = [self.get_canvas(layout.canvas) for layout in layouts]
        metrics, styler = split_metrics(measure_layouts(batch, *canvases)), self._styler
        return [
            Candidate(
                *self.content.size,
                layout.canvas.photo,
                layout.canvas.window,
                rank,
                layout.score,
                elements[rank],
                contents[rank],
                metrics[rank],
                None if self._has_fixed_photo else layout.canvas.treatment,
                record_fonts(styler.build_document(self.content, layout), styler.assets),
                Origin.NETWORK if is_raw or layout.repaired else Origin.SEARCH,
            )
            for rank, layout in enumerate(layouts)
        ]

    def get_canvas(self, proposal: CanvasProposal) -> Canvas:
        """Return the photo as `proposal` frames it, at the working size."""
        if (key := (proposal.photo, proposal.window)) not in self._canvases:
            scene, framing = self._styler.scene, Framing(*key, proposal.window)
            photo = Photo(scene.size, scene.pixels)
            self._canvases[key] = (
                build_native_canvas(photo, scene.saliency)
                if self._has_fixed_photo
                else build_framed_canvas(photo, scene.saliency, self.content.size, framing)
            )
        return self._canvases[key]


def _convert_layout(
    layout: AdLayout, extra: Sequence[Element]
) -> tuple[tuple[Element, ...], tuple[Content, ...]]:
    """Return the elements of `layout` and `extra` in paint order, and their contents."""
    pairs = [pair for part in layout.parts for pair in _convert_part(part)]
    pairs += [(element, Content()) for element in extra]
    pairs.sort(key=lambda pair: get_paint_order_key(pair[0]))
    return tuple(element for element, _ in pairs), tuple(content for _, content in pairs)


def _convert_part(part: Part) -> Iterator[tuple[Element, Content]]:
    """Yield the part's element, and its underlay if it has one."""
    element, holder = part.element, part.holder
    content = Content(image=element.image)
    if element.kind is Kind.TEXT:
        is_drawn = bool(part.text and part.wrap)
        content = Content(
            text=part.text or None,
            voice=_TEXT_LEVEL_BY_ROLE.get(element.role, TextLevel.BODY),
            align=part.align,
            lines=part.wrap.lines if part.wrap and is_drawn else None,
            font_size=float(part.font_size) if is_drawn else None,
        )
    yield Element(element.kind, *part.box, element.role_name, bool(element.pin)), content
    if part.underlay:
        role_name, is_pinned = (holder.role_name, bool(holder.pin)) if holder else (None, False)
        yield Element(Kind.UNDERLAY, *part.underlay, role_name, is_pinned), Content()
