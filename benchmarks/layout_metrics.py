"""ECSSD's photos with their masks, and summaries of layouts on canvases."""

import io
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from benchmarks.context import BenchmarkContext
from cgl.core.canvas import Canvas
from cgl.core.layout import LayoutBatch
from cgl.datasets.saliency_data import read_mask_rows
from cgl.metrics.coverage import CellGrid
from cgl.metrics.measurement import measure_layouts
from cgl.metrics.summary import Summary
from cgl.storage import Location


def read_ecssd(context: BenchmarkContext) -> Iterator[tuple[bytes, np.ndarray]]:
    """Yield each encoded photo with its ground-truth mask, float32 [H, W] in 0..1."""
    location = Location.parse(context.data_directory / "saliency/ecssd-200.parquet")
    for image, mask in read_mask_rows(location):
        yield image, np.asarray(Image.open(io.BytesIO(mask)).convert("L"), np.float32) / 255


def compute_mean_metrics(
    batches: Sequence[LayoutBatch], canvases: Sequence[Canvas]
) -> dict[str, float]:
    """Measure each batch on its canvas. A metric that no layout defines is NaN."""
    summary = Summary()
    for batch, canvas in zip(batches, canvases, strict=True):
        summary.add_layouts(batch, np.zeros(len(batch.kinds), int), measure_layouts(batch, canvas))
    means = summary.compute_means()
    return {name: math.nan if mean is None else mean for name, mean in means.items()}


def compute_covered_area(layouts: LayoutBatch, slot_mask: np.ndarray) -> np.ndarray:
    """Return the fraction [N] of the canvas under the slots in `slot_mask` [N, S]."""
    grid = CellGrid(layouts.edges)
    return (grid.compute_areas() * grid.compute_coverage(slot_mask)).sum((1, 2))
