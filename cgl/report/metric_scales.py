"""The threshold sliders: their labels and steps, and which candidates pass a step."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cgl.core.metric_table import METRICS, MODEL_BASED_METRICS
from cgl.errors import UsageError
from cgl.report.review_index import READ_THREAD_COUNT, ReviewIndex
from cgl.runs.filter_columns import FilterColumns
from cgl.runs.run_directory import Run
from cgl.runs.thresholds import Threshold
from cgl.storage import Location
from cgl.storage.parquet import read_part
from cgl.storage.prefetch import map_with_prefetch

# In the order of the page: a label, and what a high value means.
_DESCRIPTIONS = {
    "occlusion": ("Copy over the product", "How much of the copy lies on the product."),
    "complexity": ("Busy background", "How much detail lies behind the text."),
    "utilization": ("Use of free space", "How much of the empty area the copy fills."),
    "score": ("Overall score", "The score by which candidates are ranked."),
    "elements": ("Number of elements", "Texts, logos and shapes on the ad."),
    "unreadability": ("Hard to read", "Detail behind the text, relative to the whole ad."),
    "alignment": ("Misalignment", "How far elements are from sharing an edge or a center."),
    "overlap": ("Covered elements", "How much of each text or logo another one covers."),
    "overlay": ("Overlapping pairs", "The mean overlap of two texts or logos."),
    "underlay": ("Copy on its shape", "How much of an element lies on the shape behind it."),
    "underlay_strict": ("Shapes that fit", "The shapes that contain a whole element."),
    "subject_shift": ("Product disguised", "How much the copy changes what the photo shows."),
    "subject_attention": ("Key parts covered", "Copy over the parts that identify the product."),
}
_UPPER_BOUNDED = {m.name for m in (*METRICS, *MODEL_BASED_METRICS) if m.better == "lower"}
_SAMPLED_PART_COUNT = 8
_MIN_STEP_COUNT, _MIN_SPAN = 20, 0.01
_CACHED_METRIC_COUNT = 4


class Limit(NamedTuple):
    """A threshold in the direction of its slider."""

    name: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Limit:
        threshold = Threshold.parse(text)
        expected = _get_comparison(threshold.name)
        if threshold.comparison != expected or threshold.is_percentile:
            raise UsageError(f"threshold {text!r}: expected {threshold.name}{expected}NUMBER")
        return cls(threshold.name, threshold.value)

    def compute_pass_mask(self, values: np.ndarray) -> np.ndarray:
        """A NaN passes, as in `Threshold.compute_pass_mask`."""
        return ~(_get_sign(self.name) * values > _get_sign(self.name) * self.value)


def list_metric_names(run: Run) -> list[str]:
    return [name for name in _DESCRIPTIONS if name in (*run.metric_names, "score", "elements")]


class MetricScales:
    """Stores each candidate's value as the first step that it passes, in one byte."""

    def __init__(self, run: Run, index: ReviewIndex) -> None:
        self._index, self._names = index, list_metric_names(run)
        self._get_levels = lru_cache(_CACHED_METRIC_COUNT)(self._read_levels)
        parts = index.parts[:: max(1, len(index.parts) // _SAMPLED_PART_COUNT)]
        samples = [_read_values(part, self._names) for part in parts]
        self._scales = {
            name: _build_scale(name, np.concatenate([sample[name] for sample in samples]))
            for name in self._names
        }

    def describe_scales(self) -> list[dict[str, Any]]:
        return list(self._scales.values())

    def compute_pass_mask(self, limit: Limit) -> np.ndarray:
        """Return a mask over all rows of the run."""
        if limit.name not in self._names:
            raise UsageError(f"the run has no metric {limit.name}")
        steps = self._scales[limit.name]["steps"]
        sign = _get_sign(limit.name)
        bounds = sorted(sign * step for step in (steps if limit.value in steps else [limit.value]))
        return self._get_levels(limit.name, tuple(bounds)) <= bounds.index(sign * limit.value)

    def _read_levels(self, name: str, bounds: tuple[float, ...]) -> np.ndarray:
        def read_part_levels(part: Location) -> np.ndarray:
            values = _get_sign(name) * _read_values(part, [name])[name]
            return np.where(np.isnan(values), 0, np.searchsorted(bounds, values)).astype(np.uint8)

        parts = self._index.parts
        return np.concatenate(list(map_with_prefetch(read_part_levels, parts, READ_THREAD_COUNT)))


def _get_sign(name: str) -> int:
    return 1 if name in _UPPER_BOUNDED else -1


def _get_comparison(name: str) -> str:
    return "<=" if name in _UPPER_BOUNDED else ">="


def _read_values(part: Location, names: Sequence[str]) -> dict[str, np.ndarray]:
    stored_names = [column for name in names for column in FilterColumns.list_stored_columns(name)]
    columns = FilterColumns(read_part(part, stored_names))
    return {name: columns[name].astype(float) for name in names}


def _build_scale(name: str, sample: np.ndarray) -> dict[str, Any]:
    """`steps` has up to 52 round values, or none if `sample` has under two distinct ones."""
    values, steps, counts = sample[np.isfinite(sample)], [], []
    if len(values) and values.min() < values.max():
        # A few outliers would leave all other values in one step.
        low, high = np.percentile(values, [0, 99] if name in _UPPER_BOUNDED else [1, 100])
        low, high = (low, high) if low < high else (values.min(), values.max())
        max_step = max(high - low, _MIN_SPAN) / _MIN_STEP_COUNT
        power = 10 ** math.floor(math.log10(max_step))
        step = max(f * power for f in (1, 2, 5) if f == 1 or f * power <= max_step)
        step = 1 if name == "elements" else step
        indices = range(math.floor(low / step), math.ceil(high / step) + 1)
        steps = [float(f"{index * step:.10g}") for index in indices]
        counts = np.histogram(values.clip(steps[0], steps[-1]), steps)[0].tolist()
    label, description = _DESCRIPTIONS[name]
    return {
        "name": name,
        "label": label,
        "description": description,
        "comparison": _get_comparison(name),
        "steps": steps,
        "counts": counts,
    }
