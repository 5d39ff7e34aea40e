"""Ads from a sale brief with nine elements, in three social sizes and two banner sizes."""

from collections.abc import Iterator
from itertools import cycle
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from benchmarks.ads.subject import measure_subject
from benchmarks.briefs import write_sale_brief
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from cgl import Brief, Candidate, Designer, ImageError
from cgl.config.generation import DesignSpec
from cgl.core.size import SOCIAL_SIZES
from cgl.imaging.decoding import load_photo
from cgl.inference.product_planner import ProductPhoto
from cgl.layout.assets import BrandAssets
from tests.support.rules import list_violations

SIZES = ("1080x1080", "1080x1920", "1200x628", "300x250", "728x90")
TITLES = (
    "Trail runner",
    "Stainless Steel 2-Slice Toaster",
    "Everyday Backpack",
    "Cordless Stick Vacuum 25V with Wall Mount",
    "Teapot",
    "Organic Cotton Relaxed Fit Crew Neck T-Shirt, Heather Grey",
    "Waterproof Hiking Jacket for Women with Recycled Insulation and Detachable Hood",
)
# A subject that is cropped to less than this fraction has a span of 0.
MIN_VISIBLE_FRACTION = 0.85


class _AdMetrics(NamedTuple):
    is_immersive: bool
    occlusion: float
    subject_span: float
    has_all_elements: bool
    relative_title_size: float


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    designer, brief = (
        Designer(context.model),
        Brief.load(write_sale_brief(context.scratch_directory)),
    )
    spec, assets = DesignSpec.load(size=SIZES), BrandAssets(brief)
    social_ads, treatment_counts, error_count, violation_count = [], [], 0, 0
    for path, title in zip(context.sample_photos("catalog"), cycle(TITLES)):
        matte = designer.matte(path)
        mask = designer.saliency(path) if matte is None else matte
        product = ProductPhoto(load_photo(path), {"title": title})
        for design in designer.design_products([product], spec, assets)[0]:
            if isinstance(design, ImageError):
                error_count += 1
                continue
            violation_count += sum(bool(list_violations(ad.elements, ad.size)) for ad in design)
            treatment_counts.append(len({ad.treatment for ad in design[:3]}))
            if design[0].size in SOCIAL_SIZES:
                social_ads.append(_measure_ad(design[0], mask, brief))
    yield BenchmarkResult("Sale brief: canvases without an ad", error_count, Target(0, 0))
    yield BenchmarkResult(
        "Sale brief: candidates that violate a rule", violation_count, Target(0, 0)
    )
    yield BenchmarkResult(
        "Sale brief: fraction of canvases with two or more treatments in ranks 0 to 2",
        fmean(count >= 2 for count in treatment_counts),
        Target(min_value=0.9),
    )
    yield from _summarize_social_ads(social_ads)


def _measure_ad(ad: Candidate, mask: np.ndarray, brief: Brief) -> _AdMetrics:
    contents = {e.role: content for e, content in zip(ad.elements, ad.contents, strict=True)}
    subject, subject_span = measure_subject(mask, ad), 0.0
    if subject and subject.visible_fraction >= MIN_VISIBLE_FRACTION:
        subject_span = subject.spans.max()
    return _AdMetrics(
        is_immersive=ad.treatment in ("full_bleed", "cutout"),
        occlusion=ad.metrics["occlusion"],
        subject_span=subject_span,
        has_all_elements=all(element.role in contents for element in brief.elements),
        relative_title_size=contents["title"].font_size / min(ad.size),
    )


def _summarize_social_ads(ads: list[_AdMetrics]) -> Iterator[BenchmarkResult]:
    prefix = "Sale brief, social sizes, rank 0"
    title_sizes = [ad.relative_title_size for ad in ads]
    yield BenchmarkResult(
        f"{prefix}: fraction that are `full_bleed` or `cutout`",
        fmean(ad.is_immersive for ad in ads),
        Target(min_value=0.7),
    )
    yield BenchmarkResult(
        f"{prefix}: occlusion", fmean(ad.occlusion for ad in ads), Target(max_value=0.06)
    )
    yield BenchmarkResult(
        f"{prefix}: subject span", fmean(ad.subject_span for ad in ads), Target(min_value=0.7)
    )
    yield BenchmarkResult(
        f"{prefix}: fraction with every optional element",
        fmean(ad.has_all_elements for ad in ads),
        Target(min_value=0.9),
    )
    yield BenchmarkResult(
        f"{prefix}: minimum title size / shorter side", min(title_sizes), Target(min_value=0.045)
    )
    yield BenchmarkResult(f"{prefix}: median title size / shorter side", median(title_sizes))
