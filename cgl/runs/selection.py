"""Selecting the candidates that pass thresholds, for `filter` and `publish`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cgl.runs.filter_columns import FilterColumns
from cgl.runs.schema import compute_canvas_indices
from cgl.runs.thresholds import Threshold


class Selection(NamedTuple):
    candidates: pa.Table
    """The selected rows, with ranks that start at 0 for each canvas."""
    indices: np.ndarray
    """Their indices in the input."""
    removed_counts: dict[str, int]
    """A candidate counts under every condition that it fails."""


def select_candidates(
    candidates: pa.Table,
    thresholds: Sequence[Threshold],
    top: int | None,
    exclusions: Mapping[str, np.ndarray],
    is_picked: np.ndarray | bool = False,
) -> Selection:
    """Keep the non-empty layouts that pass every threshold.

    Args:
        candidates: Whole canvases, in stored order.
        thresholds: Resolved thresholds.
        top: The maximum count to keep for each canvas, if any.
        exclusions: Boolean masks of further rows to remove, by the reason to count them under.
        is_picked: A boolean mask of the rows that are exempt from `thresholds`.
    """
    columns = FilterColumns(candidates)
    masks = {"an empty layout": columns["elements"] == 0, **exclusions}
    masks = {reason: mask for reason, mask in masks.items() if mask.any()}
    masks |= {t.text: ~(t.compute_pass_mask(columns) | is_picked) for t in thresholds}
    removed_counts = {reason: int(mask.sum()) for reason, mask in masks.items()}
    indices = np.flatnonzero(~np.any([np.zeros(len(candidates), bool), *masks.values()], axis=0))
    canvases = compute_canvas_indices(candidates)[indices]
    ranks = np.arange(len(indices)) - np.searchsorted(canvases, canvases)
    if top:
        removed_counts[f"top {top}"] = int((ranks >= top).sum())
        indices, ranks = indices[ranks < top], ranks[ranks < top]
    rank_index = candidates.schema.get_field_index("rank")
    selected = candidates.take(indices).set_column(rank_index, "rank", pa.array(ranks, pa.int32()))
    return Selection(selected, indices, removed_counts)
