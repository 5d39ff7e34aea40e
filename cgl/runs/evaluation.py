"""The mean of each metric for a run, overall and by size."""

import math
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from cgl.core.size import Size
from cgl.metrics.distance import compute_diversity
from cgl.metrics.summary import Summary
from cgl.runs.filter_columns import FilterColumns
from cgl.runs.run_directory import Run
from cgl.runs.schema import compute_canvas_indices, compute_product_indices, read_layouts

EvaluationResult = dict[str, Any]
"""Counts, each metric's mean by its name, `intervals` and `by_size`."""

# Diversity compares every pair of a canvas's layouts, so a large run is sampled evenly for it.
_MAX_DIVERSITY_CANDIDATES = 12_000


def summarize_metrics(summary: Summary) -> EvaluationResult:
    return summary.compute_means() | {"intervals": summary.compute_intervals()}


def evaluate_run(run: Run) -> EvaluationResult:
    counts = {name: run.manifest["counts"][name] for name in ("candidates", "errors")}
    sizes = run.manifest["settings"]["size"]
    stride = max(1, math.ceil(counts["candidates"] / _MAX_DIVERSITY_CANDIDATES))
    columns = [
        "image_id",
        "rank",
        *run.metric_names,
        *FilterColumns.list_stored_columns("elements"),
    ]
    totals: dict[str | None, Summary] = defaultdict(Summary)
    canvas_count = 0
    summarize_part = partial(
        _summarize_part, run.metric_names, sizes if len(sizes) > 1 else [], stride
    )
    for count, summaries in run.map_candidates(summarize_part, columns):
        canvas_count += count
        for size, summary in summaries.items():
            totals[size].merge(summary)
    return {
        "canvases": canvas_count,
        **counts,
        **summarize_metrics(totals[None]),
        "diversity_sampled_one_in": stride,
        "by_size": {
            size: summarize_metrics(totals[size if len(sizes) > 1 else None]) for size in sizes
        },
    }


def _summarize_part(
    names: list[str], sizes: list[str], stride: int, table: pa.Table
) -> tuple[int, dict[str | None, Summary]]:
    columns, products = FilterColumns(table), compute_product_indices(table)
    valid_counts, is_best = columns["elements"], table["rank"].to_numpy() == 0
    diversity = np.full(len(table), np.nan)
    sampled = np.flatnonzero(products % stride == 0)
    sample = table.take(sampled)
    diversity[sampled[is_best[sampled]]] = compute_diversity(
        read_layouts(sample).drop_invalid(), compute_canvas_indices(sample)
    )
    values = {name: columns[name] for name in names} | {"diversity": diversity}

    groups: dict[str | None, Any] = {None: slice(None)}
    for size in map(Size.parse, sizes):
        groups[str(size)] = (table["width"].to_numpy() == size.width) & (
            table["height"].to_numpy() == size.height
        )
    summaries = {key: Summary() for key in groups}
    for key, rows in groups.items():
        summaries[key].add_counts(valid_counts[rows], columns.box_counts[rows], products[rows])
        for name, column in values.items():
            summaries[key].add_values(name, column[rows], products[rows])
    return int(is_best.sum()), summaries
