"""Designs one product in every size, as far as that is possible without the free decoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cgl.config.generation import DesignSpec
from cgl.content.resolution import resolve_content
from cgl.core.candidate import Candidate
from cgl.core.canvas import Canvas
from cgl.core.content import AdContent
from cgl.core.size import Size
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo
from cgl.inference.ad_candidates import AdCandidateBuilder
from cgl.inference.content_stage import ContentStage, Request
from cgl.layout.assets import BrandAssets
from cgl.layout.framing import build_framed_canvas, build_native_canvas, choose_framing
from cgl.layout.scene import Scene
from cgl.layout.scoring import AdLayout
from cgl.layout.subject import Subject
from cgl.rendering.styling import Styler

DesignResult = list[Candidate] | ImageError
"""For one photo in one size."""


@dataclass(frozen=True)
class ProductPhoto:
    """A photo, and the feed columns that the brief's texts use."""

    photo: Photo
    fields: Mapping[str, Any] = field(default_factory=dict)
    saliency: np.ndarray | None = None
    """From `Designer.compute_saliency_maps`, if the caller has cached it."""


class FreeDecoderTask(NamedTuple):
    """A canvas for the free decoder.

    Attributes:
        builder: None if the brief has no elements.
        layouts: The builder's best so far. The first has the framing of `canvas`.
    """

    canvas: Canvas
    content: AdContent
    builder: AdCandidateBuilder | None = None
    layouts: Sequence[AdLayout] = ()


@dataclass
class ProductPlanner:
    """Finishes each size of one product, or else prepares it for the free decoder."""

    product: ProductPhoto
    saliency: np.ndarray
    assets: BrandAssets
    spec: DesignSpec
    content_stage: ContentStage | None

    @cached_property
    def _subject(self) -> Subject:
        return Subject.from_photo(self.product.photo, self.saliency)

    @cached_property
    def _styler(self) -> Styler:
        return Styler(Scene.from_photo(self.product.photo, self.saliency), self.assets)

    def plan_sizes(self) -> list[FreeDecoderTask | DesignResult]:
        sizes: Sequence[Size | None] = self.spec.size or [None]
        results: dict[int, FreeDecoderTask | DesignResult] = {}
        builders, requests = {}, {}
        for index, size in enumerate(sizes):
            try:
                canvas_size = size or self.product.photo.size
                content = resolve_content(self.assets.brief, canvas_size, self.product.fields)
                if not content.elements:
                    results[index] = FreeDecoderTask(
                        self._build_briefless_canvas(content, size), content
                    )
                    continue
                builder = AdCandidateBuilder(self._styler, content, has_fixed_photo=size is None)
                if self.content_stage and (request := builder.build_request(self.spec.candidates)):
                    requests[index] = request
                builders[index] = builder
            except ImageError as error:
                results[index] = error
        generated = self._generate_layouts(builders, requests)
        for index, builder in builders.items():
            try:
                results[index] = self._finish_size(builder, generated.get(index, []))
            except ImageError as error:
                results[index] = error
        return [results[index] for index in range(len(sizes))]

    def _generate_layouts(
        self, builders: Mapping[int, AdCandidateBuilder], requests: Mapping[int, Request]
    ) -> dict[int, list[AdLayout]]:
        if not (requests and self.content_stage):
            return {}
        count = self.spec.candidates
        samples = self.content_stage(self._styler.scene, list(requests.values()), self.spec.seed)
        return {
            index: builders[index].select_generated(conditioning, batch, count)
            for (index, (conditioning, _)), batch in zip(requests.items(), samples, strict=True)
        }

    def _finish_size(
        self, builder: AdCandidateBuilder, layouts: Sequence[AdLayout]
    ) -> FreeDecoderTask | list[Candidate]:
        is_raw = self.spec.raw
        if layouts and not builder.content.complete:
            build = builder.build_unrepaired_candidates if is_raw else builder.build_candidates
            return build(layouts)
        layouts = layouts or builder.select_searched(1)
        return FreeDecoderTask(
            builder.get_canvas(layouts[0].canvas), builder.content, builder, layouts
        )

    def _build_briefless_canvas(self, content: AdContent, size: Size | None) -> Canvas:
        photo = self.product.photo
        if size is None:
            return build_native_canvas(photo, self.saliency)
        framing = choose_framing(photo.size, self._subject, size, content.safe_area)
        return build_framed_canvas(photo, self.saliency, size, framing)
