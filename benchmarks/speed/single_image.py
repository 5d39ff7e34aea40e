"""Interactive latency: `Designer`, rendering one ad, and short commands."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

import cgl
from benchmarks.briefs import write_basic_brief
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from benchmarks.speed import ray_startup
from benchmarks.throughput import copy_photos
from benchmarks.timing import measure_median_seconds, run_python
from cgl.imaging.encoding import encode_image

AD_SIZE = (1080, 1350)
FIELDS = {"title": "Classic weekend bag", "price": "$129"}


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    designer = cgl.Designer(context.model)
    photos = context.sample_photos("catalog", fraction=1 / 3)
    seconds_for_8, seconds_for_32 = measure_median_seconds(
        lambda: [designer.design(photo, candidates=8) for photo in photos],
        lambda: [designer.design(photo, candidates=32) for photo in photos],
        round_count=3,
    )
    yield BenchmarkResult("`Designer` on one core: images/s", len(photos) / seconds_for_8)
    yield BenchmarkResult(
        "`Designer` time: 32 candidates / 8 candidates",
        seconds_for_32 / seconds_for_8,
        Target(max_value=2),
    )
    yield from _measure_rendering(context, designer, photos)
    yield from _measure_commands(context, photos)


def _measure_rendering(
    context: BenchmarkContext, designer: cgl.Designer, photos: list[Path]
) -> Iterator[BenchmarkResult]:
    brief = cgl.Brief.load(write_basic_brief(context.scratch_directory))
    ads = [
        (path.read_bytes(), designer.design(path, AD_SIZE, 1, brief=brief, fields=FIELDS)[0])
        for path in photos
    ]

    def render_ads() -> None:
        for image, candidate in ads:
            encode_image(designer.render(image, candidate, brief), "jpeg")

    def resize_photos() -> None:
        for image, _ in ads:
            encode_image(Image.open(io.BytesIO(image)).convert("RGB").resize(AD_SIZE), "jpeg")

    seconds, baseline_seconds = measure_median_seconds(
        render_ads, resize_photos, round_count=1, warmup_count=0
    )
    yield BenchmarkResult(
        "Rendering at 1080x1350: time / decoding, resizing and encoding alone",
        seconds / baseline_seconds,
        Target(max_value=2),
    )


def _measure_commands(context: BenchmarkContext, photos: list[Path]) -> Iterator[BenchmarkResult]:
    source = context.scratch_directory / "photos"
    copy_photos(photos, 10, source)
    runs = (context.scratch_directory / f"run-{index}" for index in itertools.count())
    design_script = f"import cgl; cgl.Designer({context.model!r}).design({str(photos[0])!r})"
    design_seconds, help_seconds, job_seconds, ray_seconds = measure_median_seconds(
        lambda: run_python("-c", design_script),
        lambda: run_python("-m", "cgl", "--help"),
        lambda: run_python("-m", "cgl", "generate", source, next(runs), "--model", context.model),
        lambda: run_python("-m", ray_startup.__name__),
        round_count=3,
        warmup_count=0,
    )
    yield BenchmarkResult(
        "From `import cgl` to the first layout: seconds", design_seconds, Target(max_value=1.5)
    )
    yield BenchmarkResult("`cgl --help`: seconds", help_seconds, Target(max_value=0.3))
    yield BenchmarkResult("`generate` on 10 images: seconds", job_seconds)
    yield BenchmarkResult(
        "`generate` on 10 images: time / starting and stopping Ray",
        job_seconds / ray_seconds,
        Target(max_value=2),
    )
