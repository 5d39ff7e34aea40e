"""Mattes of cut-outs flattened onto plain backdrops, against their true alpha, and their speed."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.cutouts import Color, flatten_cutout
from benchmarks.result import BenchmarkResult, Target
from cgl.distributed.allocator import retain_freed_memory
from cgl.imaging.extension import extend_photo
from cgl.imaging.filters import Edges, dilate_mask, erode_mask
from cgl.imaging.matting import estimate_matte, extract_cutout, plan_matte

Backdrop = tuple[Color, int | None]
"""A color, and a JPEG quality or None for no compression."""

PHOTO_SIZE, EDGE_RADIUS = (800, 800), 4
WHITE, BEIGE = (255, 255, 255), (235, 225, 205)
DEVELOPMENT_BACKDROPS = ((WHITE, None), (BEIGE, None), (WHITE, 85), ((120, 170, 210), 85))
CATALOG_BACKDROPS = ((WHITE, None), (BEIGE, None))
TARGETS = {
    "fraction with a matte": Target(min_value=0.85),
    "mean matte IoU": Target(min_value=0.99),
    "minimum matte IoU": Target(min_value=0.96),
    "mean alpha error at the edge": Target(max_value=0.06),
}


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    designer = cgl.Designer(context.model)
    for dataset_name, directory, backdrops in (
        ("Development cut-outs", "photos/cutouts", DEVELOPMENT_BACKDROPS),
        ("Catalog cut-outs", "catalog/cutouts", CATALOG_BACKDROPS),
    ):
        metrics = _measure_accuracy(designer, context.sample_photos(directory), backdrops)
        for name, value in metrics.items():
            yield BenchmarkResult(f"{dataset_name}: {name}", value, TARGETS[name])
    retain_freed_memory()
    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield from _measure_speed(designer, context)
    finally:
        cv2.setNumThreads(thread_count)


def _measure_accuracy(
    designer: cgl.Designer, paths: Sequence[Path], backdrops: Sequence[Backdrop]
) -> dict[str, float]:
    ious, edge_errors = [], []
    for path in paths:
        cutout = Image.open(path).convert("RGBA")
        cutout = ImageOps.contain(cutout, PHOTO_SIZE, Image.Resampling.LANCZOS)
        expected = np.asarray(cutout)[..., 3] / 255
        is_inside = expected > 0.5
        is_edge = dilate_mask(is_inside, EDGE_RADIUS) & ~erode_mask(is_inside, EDGE_RADIUS)
        for color, quality in backdrops:
            photo = flatten_cutout(cutout, color, quality)
            matte = estimate_matte(np.asarray(photo), designer.saliency(photo))
            if matte is not None:
                ious.append((is_inside & (matte > 0.5)).sum() / (is_inside | (matte > 0.5)).sum())
                edge_errors.append(np.abs(matte - expected)[is_edge].mean())
    return {
        "fraction with a matte": len(ious) / (len(paths) * len(backdrops)),
        "mean matte IoU": float(np.mean(ious or math.nan)),
        "minimum matte IoU": min(ious, default=math.nan),
        "mean alpha error at the edge": float(np.mean(edge_errors or math.nan)),
    }


def _measure_speed(designer: cgl.Designer, context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    studio, lifestyle = (
        [
            (np.asarray(Image.open(path).convert("RGB")), designer.saliency(path))
            for path in context.sample_photos(directory, fraction=0.25)
        ]
        for directory in ("photos/studio", "photos/lifestyle")
    )
    planned = [
        (pixels, plan) for pixels, saliency in studio if (plan := plan_matte(pixels, saliency))
    ]
    cutout_calls = ((cv2.resize(pixels, (1000, 1000)), plan) for pixels, plan in planned)
    padding = Edges(0, 420, 0, 420)
    extension_calls = ((cv2.resize(pixels, (1080, 1080)), padding) for pixels, _ in planned)
    yield BenchmarkResult("Studio photos: fraction with a matte", len(planned) / len(studio))
    yield BenchmarkResult(
        "Largest stored matte plan: bytes",
        max((len(plan) for _, plan in planned), default=math.nan),
        Target(max_value=2048),
    )
    planning_ms = _measure_median_ms(plan_matte, studio)
    extraction_ms = _measure_median_ms(extract_cutout, cutout_calls)
    for name, milliseconds, max_milliseconds in (
        ("Planning a matte, studio photo", planning_ms, None),
        ("Extracting a 1000x1000 cut-out", extraction_ms, None),
        ("Planning and extracting", planning_ms + extraction_ms, 20),
        ("Planning a matte, lifestyle photo", _measure_median_ms(plan_matte, lifestyle), 1),
        ("Extending 1080x1080 to 1080x1920", _measure_median_ms(extend_photo, extension_calls), 10),
    ):
        yield BenchmarkResult(f"{name}: CPU ms", milliseconds, Target(max_value=max_milliseconds))


def _measure_median_ms(
    function: Callable[..., object], argument_lists: Iterable[Sequence[object]]
) -> float:
    seconds = []
    for arguments in argument_lists:
        start_time = time.thread_time()
        function(*arguments)
        seconds.append(time.thread_time() - start_time)
    return 1000 * float(np.median(seconds or math.nan))
