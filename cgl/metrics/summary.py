"""Means of metrics over many layouts, with confidence intervals, accumulated batch by batch."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from cgl.core.layout import LayoutBatch
from cgl.core.metric_table import METRICS, MODEL_BASED_METRICS, RUN_METRICS
from cgl.metrics.distance import compute_diversity

_Z_SCORE_95 = 1.959964
_NAMES = tuple(metric.name for metric in (*RUN_METRICS, *METRICS, *MODEL_BASED_METRICS))


class Summary:
    """An accumulator of metric values.

    The layouts of one product are correlated, so the intervals treat products as the samples.
    Each `*_indices` argument [N] counts up from 0, and no product may span two calls.
    """

    def __init__(self) -> None:
        # Over products, with total t and count n: the sums of 1, t, n, tt, tn and nn.
        self._moments: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(6))

    def add_layouts(
        self, layouts: LayoutBatch, canvas_indices: np.ndarray, metrics: Mapping[str, np.ndarray]
    ) -> None:
        """Add the run metrics of N `layouts`, and their `metrics` [N]. A canvas is a product."""
        valid_layouts = layouts.drop_invalid()
        self.add_counts(
            valid_layouts.element_mask.sum(axis=1), layouts.element_mask.sum(axis=1), canvas_indices
        )
        diversity = compute_diversity(valid_layouts, canvas_indices)
        self.add_values("diversity", diversity, np.arange(len(diversity)))
        for name, values in metrics.items():
            self.add_values(name, values, canvas_indices)

    def add_counts(
        self, valid_counts: np.ndarray, box_counts: np.ndarray, product_indices: np.ndarray
    ) -> None:
        """Add the metrics that follow from box counts.

        Args:
            valid_counts: [N], the valid boxes of each layout.
            box_counts: [N], all boxes of each layout.
            product_indices: [N], the product of each layout.
        """
        self.add_values("non_empty", valid_counts > 0, product_indices)
        self.add_values("elements", valid_counts, product_indices)
        self._add_moments("validity", valid_counts, box_counts, product_indices)

    def add_values(self, name: str, values: np.ndarray, product_indices: np.ndarray) -> None:
        """Add the `values` [N] of the metric `name`, skipping NaN."""
        is_defined = ~np.isnan(values)
        self._add_moments(name, np.where(is_defined, values, 0), is_defined, product_indices)

    def merge(self, other: "Summary") -> None:
        """Add the values of `other`, which must come from other products."""
        for name, moments in other._moments.items():
            self._moments[name] += moments

    def compute_means(self) -> dict[str, float | None]:
        """Return each metric's mean; None if it applied to no layout."""
        return {name: self._compute_mean(name) for name in _NAMES}

    def compute_intervals(self) -> dict[str, tuple[float, float] | None]:
        """Return 95% intervals by the normal approximation; None with fewer than 2 products."""
        return {name: self._compute_interval(name) for name in _NAMES}

    def _add_moments(
        self, name: str, totals: np.ndarray, counts: np.ndarray, product_indices: np.ndarray
    ) -> None:
        t, n = np.bincount(product_indices, totals), np.bincount(product_indices, counts)
        self._moments[name] += [np.sum(term) for term in (n > 0, t, n, t * t, t * n, n * n)]

    def _compute_mean(self, name: str) -> float | None:
        _, total, count, *_ = self._moments[name]
        return float(total / count) if count else None

    def _compute_interval(self, name: str) -> tuple[float, float] | None:
        product_count, t, n, tt, tn, nn = self._moments[name].tolist()
        if product_count < 2:
            return None
        mean = t / n
        squared_residuals = max(tt - 2 * mean * tn + mean * mean * nn, 0)
        standard_error = math.sqrt(squared_residuals * product_count / (product_count - 1)) / n
        return mean - _Z_SCORE_95 * standard_error, mean + _Z_SCORE_95 * standard_error
