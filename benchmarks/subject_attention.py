"""Whether `subject_attention` with SigLIP rises when a box covers the product that is named."""

import time
from collections.abc import Iterator
from itertools import combinations
from statistics import fmean, median

import numpy as np
from PIL import Image, ImageOps

from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from cgl.core.box import Box
from cgl.core.canvas import Canvas
from cgl.core.size import Size
from cgl.imaging.decoding import load_photo
from cgl.models.metric_networks import SubjectAttention

MODEL = "google/siglip-base-patch16-224"
PHOTO_BY_TAG = {
    "kettle": "appliances/electric-kettle-1-7l-black.webp",
    "blender": "appliances/high-speed-blender-stainless-steel.webp",
    "steam iron": "appliances/steam-iron-blue-and-white.webp",
    "espresso machine": "appliances/automatic-espresso-machine-silver.webp",
    "sunglasses": "cutouts/saleor-sunnies.png",
    "mug": "cutouts/saleor-mighty-mug.png",
    "hoodie": "cutouts/saleor-white-hoodie.png",
}
HALF_SIDE = 205
MARGIN = HALF_SIDE // 10


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    attention = SubjectAttention.load_pretrained(MODEL, "cpu")
    halves = {}
    for tag, name in PHOTO_BY_TAG.items():
        image = Image.fromarray(load_photo(context.data_directory / "catalog" / name).pixels)
        halves[tag] = np.asarray(ImageOps.pad(image, (HALF_SIDE, HALF_SIDE), color="white"))
    inner = np.pad(np.ones((HALF_SIDE - 2 * MARGIN,) * 2, bool), MARGIN)
    pairs, ratios = list(combinations(halves, 2)), []
    start_time = time.process_time()
    for index, tags in enumerate(pairs[: context.scale_count(len(pairs))]):
        pixels = np.concatenate([halves[tag] for tag in tags], axis := index % 2)
        size = Size.from_array(pixels)
        canvas = Canvas(size, Box.from_size(size), pixels, np.zeros(size.array_shape, np.float32))
        masks = [np.concatenate([inner & (i == j) for j in (0, 1)], axis) for i in (0, 1)]
        for position, tag in enumerate(tags):
            values = attention(canvas, masks, tag)
            ratios.append(values[position] / values[1 - position])
    cpu_seconds, prefix = time.process_time() - start_time, "`subject_attention` with SigLIP"
    yield BenchmarkResult(
        f"{prefix}: fraction of queries where it is higher on the named product",
        fmean(ratio > 1 for ratio in ratios),
        Target(min_value=0.9),
    )
    yield BenchmarkResult(f"{prefix}: median ratio, named to other product", median(ratios))
    yield BenchmarkResult(f"{prefix}: canvases per CPU second", len(ratios) / cpu_seconds)
