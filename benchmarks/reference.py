"""cgl's metrics on DS-GAN's published layouts, against independently computed values."""

import json
import math
from collections.abc import Iterator

import numpy as np

from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from cgl.core.layout import KINDS, LayoutBatch
from cgl.metrics.geometry import compute_geometry_metrics
from cgl.metrics.summary import Summary

EXPECTED_MEANS = {
    "validity": 0.878844,
    "elements": 4.704972,
    "overlap": 0.079657,
    "overlay": 0.017060,
    "alignment": 0.010619,
    "underlay": 0.831459,
    "underlay_strict": 0.425370,
}
TOLERANCE = 1e-6


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    lines = (context.data_directory / "peer/dsgan-layouts.jsonl").read_text().splitlines()
    layouts = [json.loads(line)["elements"] for line in lines]
    elements = [element for layout in layouts for element in layout]
    batch = LayoutBatch.from_flat(
        np.array([len(layout) for layout in layouts]),
        np.array([KINDS.index(element["kind"]) for element in elements]),
        np.array([element["xyxy"] for element in elements]),
        np.ones((1, 2)),
    )
    summary = Summary()
    metrics = compute_geometry_metrics(batch.drop_invalid())
    summary.add_layouts(batch, np.arange(len(layouts)), metrics)
    means, match_count = summary.compute_means(), 0
    for name, expected in EXPECTED_MEANS.items():
        error = abs((means[name] or math.nan) - expected)
        if error <= TOLERANCE:
            match_count += 1
        else:
            yield BenchmarkResult(f"DS-GAN's layouts: error in {name}", error, Target(0, TOLERANCE))
    yield BenchmarkResult(
        "DS-GAN's layouts: metrics that match the reference to six decimals",
        match_count,
        Target(len(EXPECTED_MEANS), len(EXPECTED_MEANS)),
    )
