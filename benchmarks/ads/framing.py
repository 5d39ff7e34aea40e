"""The best layout without a brief, in each of the ten standard ad sizes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, cycle
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.ads.subject import measure_subject
from benchmarks.context import BenchmarkContext
from benchmarks.cutouts import Color, flatten_cutout
from benchmarks.result import BenchmarkResult, Target
from cgl import Brief, Candidate, Designer, ImageError
from cgl.config.generation import DesignSpec
from cgl.core.layout import LayoutBatch
from cgl.core.size import AD_SIZES, Size
from cgl.imaging.decoding import Photo, load_photo
from cgl.inference.product_planner import ProductPhoto
from cgl.layout.assets import BrandAssets
from cgl.layout.framing import rebuild_canvas
from cgl.metrics.measurement import measure_layouts

Example = tuple[Photo, np.ndarray]
"""A photo, and its subject's mask: float32 [H, W] in 0..1."""

BACKDROP_COLORS = ((255, 255, 255), (226, 214, 200), (60, 64, 76))
VISIBLE_FRACTION, SPAN = "visible fraction of the subject", "subject span"
BANNER_SPAN = "subject span along a banner's short side"
TARGETS = {
    "occlusion": Target(max_value=0.02),
    "utilization": Target(min_value=0.15),
    VISIBLE_FRACTION: Target(min_value=0.98),
    SPAN: Target(min_value=0.5),
    BANNER_SPAN: Target(min_value=0.5),
}


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    designer = Designer(context.model)
    catalog = (_load_example(designer, path) for path in context.sample_photos("catalog"))
    cutouts = map(_load_cutout, context.sample_photos("catalog/cutouts"), cycle(BACKDROP_COLORS))
    for dataset_name, examples in (("Catalog", catalog), ("Cut-outs", cutouts)):
        metrics = _measure_examples(designer, examples)
        for name, target in TARGETS.items():
            means = [float(np.mean(values)) for values in metrics[name].values()]
            worst_mean = min(means) if target.max_value is None else max(means)
            yield BenchmarkResult(
                f"{dataset_name}, no brief, worst size: {name}", worst_mean, target
            )
        spans = np.array(list(chain.from_iterable(metrics[SPAN].values())))
        yield BenchmarkResult(
            f"{dataset_name}, no brief: fraction of canvases with a subject span of 0.5 or more",
            (spans >= 0.5).mean(),
        )


def _load_example(designer: Designer, path: Path) -> Example:
    photo = load_photo(path)
    if photo.alpha is not None:
        return photo, photo.alpha / np.float32(255)
    return photo, designer.saliency(Image.fromarray(photo.pixels))


def _load_cutout(path: Path, backdrop_color: Color) -> Example:
    cutout = Image.open(path).convert("RGBA")
    mask = np.asarray(cutout.getchannel("A").reduce(2), np.float32) / 255
    return load_photo(flatten_cutout(cutout, backdrop_color)), mask


def _measure_examples(
    designer: Designer, examples: Iterable[Example]
) -> dict[str, dict[Size, list[float]]]:
    """Return the values of each metric in each size."""
    metrics: dict[str, dict[Size, list[float]]] = {name: defaultdict(list) for name in TARGETS}
    spec, assets = DesignSpec(size=AD_SIZES, candidates=1), BrandAssets(Brief())
    for photo, mask in examples:
        for design in designer.design_products([ProductPhoto(photo)], spec, assets)[0]:
            if isinstance(design, ImageError):
                raise design
            for name, value in _measure_candidate(photo, mask, design[0]).items():
                metrics[name][design[0].size].append(value)
    return metrics


def _measure_candidate(photo: Photo, mask: np.ndarray, candidate: Candidate) -> dict[str, float]:
    size = candidate.size
    batch = LayoutBatch.from_layouts([candidate.elements], size)
    layout_metrics = measure_layouts(batch, rebuild_canvas(photo, mask, candidate))
    metrics = {name: layout_metrics[name][0] for name in ("occlusion", "utilization")}
    if subject := measure_subject(mask, candidate):
        metrics |= {VISIBLE_FRACTION: subject.visible_fraction, SPAN: subject.spans.max()}
        if max(size) >= 2 * min(size):
            metrics[BANNER_SPAN] = subject.spans[np.argmin(size)]
    return metrics
