"""Photos to ranked candidates in this process. The batch job's workers run the same class."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, get_args

import numpy as np
from PIL import Image

from cgl.config.base import STARTER
from cgl.config.generation import DesignSpec
from cgl.config.networks import GeneratorSpec
from cgl.config.options import Precision
from cgl.content.brief import Brief, BriefSource
from cgl.content.fields import resolve_fields
from cgl.core.candidate import Candidate
from cgl.core.content import make_infeasible_error
from cgl.core.size import WORKING_PIXELS
from cgl.errors import ImageError, UsageError
from cgl.imaging.decoding import Photo, PhotoDecoder, PhotoSource, load_photo
from cgl.imaging.matting import MATTING_PIXELS, extract_cutout, plan_matte
from cgl.inference.content_stage import ContentStage
from cgl.inference.generator_stage import GeneratorStage
from cgl.inference.product_planner import (
    DesignResult,
    FreeDecoderTask,
    ProductPhoto,
    ProductPlanner,
)
from cgl.inference.saliency_stage import SaliencyStage
from cgl.layout.assets import BrandAssets
from cgl.layout.conditioning import build_constraints
from cgl.layout.generated_layouts import SAMPLES_PER_CANDIDATE
from cgl.layout.postprocessing import build_avoidance_mask, crop_to_safe_area, postprocess_samples
from cgl.layout.ranking import rank_candidates
from cgl.model_io.model_store import Model
from cgl.model_io.runners import RunnerFactory, create_cuda_runner, get_cpu_runner
from cgl.rendering.drawing import draw_ad
from cgl.storage import PathLike

_MIN_SAMPLES, _PRIOR_SAMPLES = 16, 6


class Designer:
    """Lays out advertisements on photos. It starts no Ray, and threads may share one."""

    def __init__(
        self,
        model: PathLike | Model = STARTER,
        device: str = "cpu",
        precision: Precision = "auto",
        *,
        opener: RunnerFactory | None = None,
    ) -> None:
        """`precision` is for GPUs. An `opener` runs the networks elsewhere than on `device`."""
        if device not in ("cpu", "cuda"):
            raise UsageError(f"device is 'cpu' or 'cuda', not {device!r}")
        if precision not in get_args(Precision):
            raise UsageError(f"precision is one of {get_args(Precision)}, not {precision!r}")
        if opener is None:
            opener = (
                get_cpu_runner
                if device == "cpu"
                else partial(create_cuda_runner, precision=precision)
            )
        model = model if isinstance(model, Model) else Model.read(model)
        spec = GeneratorSpec.load(**model.generator.settings)
        self._slots = spec.slots
        self._saliency = SaliencyStage(model.saliency, opener)
        self._load_generator = cache(lambda: GeneratorStage(spec, opener(model.generator)))
        # Most briefs never need the free decoder, which takes 0.3 s to load. Other runners load it
        # now, so that a device error is raised before the first photo.
        if opener is not get_cpu_runner:
            self._load_generator()
        # Its inputs vary in shape and repair follows on the CPU, so it runs there on any device.
        self._content_stage = None
        if stored := model.content_generator:
            self._content_stage = ContentStage(spec, get_cpu_runner(stored, model.generator))

    def design(
        self,
        photo: PhotoSource,
        size: tuple[int, int] | str | None = None,
        candidates: int = 8,
        seed: int = 0,
        raw: bool = False,
        brief: BriefSource | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> list[Candidate]:
        """The candidates, best first, on a canvas of `size` or else the photo's own.

        `fields` fill the `{columns}` of the brief's texts. Raises ImageError with a `reason`.
        """
        sizes = None if size is None else [size]
        spec = DesignSpec.load(size=sizes, candidates=candidates, seed=seed, raw=raw)
        loaded_brief = Brief.load(brief)
        loaded_photo = load_photo(photo, get_design_pixels(loaded_brief, spec))
        product = ProductPhoto(loaded_photo, resolve_fields(loaded_brief, fields or {}))
        [[result]] = self.design_products([product], spec, BrandAssets.get_cached(loaded_brief))
        if isinstance(result, ImageError):
            raise result
        return result

    def saliency(self, photo: PhotoSource) -> np.ndarray:
        """float32 [H, W] in 0..1, at the upright photo's full size."""
        loaded = load_photo(photo)
        return self._saliency([loaded], [loaded.size])[0]

    def matte(self, photo: PhotoSource) -> np.ndarray | None:
        """Return float32 [H, W] alpha at the upright photo's size, or None if it is doubtful."""
        decoder = PhotoDecoder(photo)
        reduced, full = decoder.load_photo(MATTING_PIXELS), decoder.load_photo(math.inf)
        if full.alpha is not None:
            return full.alpha / np.float32(255)
        plan = plan_matte(reduced.pixels, self._saliency([reduced])[0])
        return None if plan is None else extract_cutout(full.pixels, plan)[..., 3] / np.float32(255)

    def render(
        self, photo: PhotoSource, candidate: Candidate, brief: BriefSource | None = None
    ) -> Image.Image:
        """Return the ad that `cgl render` draws for `candidate`.

        `photo` and `brief` are those from which `design` made it.
        """
        if not candidate.contents:
            raise UsageError("the candidate has no copy to draw; design it with a brief's elements")
        assets = BrandAssets.get_cached(Brief.load(brief))
        return draw_ad(candidate, PhotoDecoder(photo).decode_photo(candidate.photo.area), assets)

    def compute_saliency_maps(self, photos: Sequence[Photo]) -> list[np.ndarray]:
        """Return float32 [h, w] in 0..1 for each photo, at its working size."""
        return self._saliency(photos)

    def design_products(
        self, products: Sequence[ProductPhoto], spec: DesignSpec, assets: BrandAssets
    ) -> list[list[DesignResult]]:
        """Return results by product and then by size of `spec`, for the brief of `assets`."""
        computed = iter(self._saliency([p.photo for p in products if p.saliency is None]))
        saliency_maps = [next(computed) if p.saliency is None else p.saliency for p in products]
        planned = [
            ProductPlanner(product, saliency, assets, spec, self._content_stage).plan_sizes()
            for product, saliency in zip(products, saliency_maps, strict=True)
        ]
        tasks = [task for row in planned for task in row if isinstance(task, FreeDecoderTask)]
        results = self._iterate_results(tasks, spec)
        return [
            [next(results) if isinstance(t, FreeDecoderTask) else t for t in row] for row in planned
        ]

    def _iterate_results(
        self, tasks: Sequence[FreeDecoderTask], spec: DesignSpec
    ) -> Iterator[DesignResult]:
        sample_count = max(_MIN_SAMPLES, math.ceil(SAMPLES_PER_CANDIDATE * spec.candidates))
        if spec.raw:
            sample_count = spec.candidates
        elif all(task.builder for task in tasks):
            sample_count = _PRIOR_SAMPLES
        masks = [build_avoidance_mask(task.canvas, task.content.zones) for task in tasks]
        samples = self._load_generator()(
            [
                crop_to_safe_area(task.canvas, task.content.safe_area, mask)
                for task, mask in zip(tasks, masks, strict=True)
            ],
            sample_count,
            spec.seed,
            np.stack([build_constraints(t.content, sample_count, self._slots) for t in tasks]),
        )
        for task, mask, batch in zip(tasks, masks, samples, strict=True):
            canvas, content, builder, best_layouts = task
            if builder and spec.raw and len(content.elements) > self._slots:
                yield make_infeasible_error(
                    f"it has {len(content.elements)} elements, and the model has {self._slots} "
                    "slots, which limits --raw"
                )
            elif builder and spec.raw:
                yield builder.build_raw_candidates(best_layouts[0], batch)
            elif builder:
                batch = batch[:_PRIOR_SAMPLES]
                if not best_layouts[0].repaired:
                    best_layouts = builder.select_searched(spec.candidates, batch)
                yield builder.build_candidates(best_layouts, batch)
            elif layouts := postprocess_samples(batch, content, spec.raw):
                yield rank_candidates(layouts, canvas, mask, spec.candidates)
            else:
                yield ImageError("no_layout", "none of the model's layouts keeps the rules")


def get_design_pixels(brief: Brief, spec: DesignSpec) -> int:
    """Return the `min_pixels` at which to decode a photo: more only if an ad may be a cut-out."""
    return MATTING_PIXELS if spec.size and brief.allows_cutout else WORKING_PIXELS
