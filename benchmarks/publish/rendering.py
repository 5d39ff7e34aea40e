"""From a photo's bytes to its finished JPEG ads, against OpenCV alone."""

import time
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from PIL import Image

import cgl
from benchmarks.briefs import write_sale_brief
from benchmarks.context import BenchmarkContext
from benchmarks.publish.speed import SIZES
from benchmarks.result import BenchmarkResult, Target
from cgl.core.size import Size
from cgl.distributed.worker_process import configure_worker_process
from cgl.imaging.decoding import PhotoDecoder
from cgl.imaging.encoding import encode_image
from cgl.layout.assets import BrandAssets
from cgl.rendering.raster import rasterize_document

PHOTO_SIDES = (512, 2000, 4000)


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    configure_worker_process()
    designer = cgl.Designer(context.model)
    brief = cgl.Brief.load(write_sale_brief(context.scratch_directory))
    assets = BrandAssets(brief)
    paths = context.sample_photos("catalog", fraction=1 / 3)
    for side in PHOTO_SIDES:
        seconds = np.zeros(2)
        for path in paths:
            image = Image.open(path).convert("RGB")
            image = image.resize(Size(*image.size).scaled(side / max(image.size)))
            content = encode_image(image, "jpeg")
            candidates = [
                designer.design(content, size, 1, brief=brief, fields={"title": path.stem})[0]
                for size in SIZES
            ]
            seconds += (
                _measure_cpu_seconds(_render_ads, content, candidates, assets),
                _measure_cpu_seconds(_resize_photo, content, Size(*image.size)),
            )
        milliseconds, baseline = 1000 * seconds / (len(paths) * len(SIZES))
        prefix = f"Rendering from {side}-pixel JPEG photos"
        yield BenchmarkResult(f"{prefix}: CPU ms per ad", milliseconds)
        yield BenchmarkResult(
            f"{prefix}: time / OpenCV alone", milliseconds / baseline, Target(max_value=2)
        )


def _render_ads(content: bytes, candidates: Sequence[cgl.Candidate], assets: BrandAssets) -> None:
    decoder = PhotoDecoder(content)
    for candidate in candidates:
        photo = decoder.decode_photo(candidate.photo.area)
        encode_image(rasterize_document(candidate.document, photo, assets), "jpeg")


def _resize_photo(content: bytes, photo_size: Size) -> None:
    is_large = min(photo_size) >= 2 * SIZES[0].width
    flags = cv2.IMREAD_REDUCED_COLOR_2 if is_large else cv2.IMREAD_COLOR
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    for size in SIZES:
        encode_image(cv2.resize(pixels, size), "jpeg")


def _measure_cpu_seconds(action: Callable[..., None], *arguments: object) -> float:
    start_time = time.process_time()
    action(*arguments)
    return time.process_time() - start_time
