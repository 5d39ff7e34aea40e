"""Thresholds such as `occlusion<=0.1` and `occlusion<=p25`: parsed, never evaluated as code."""

import dataclasses
import difflib
import operator
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from cgl.core.metric_table import MODEL_BASED_METRIC_NAMES
from cgl.errors import UsageError
from cgl.runs.filter_columns import FILTER_NAMES, FilterColumns
from cgl.runs.run_directory import Run

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_THRESHOLD_PATTERN = re.compile(
    rf"(\w+)\s*({'|'.join(_COMPARISONS)})\s*(p?)([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)"
)


@dataclass(frozen=True)
class Threshold:
    text: str
    name: str
    comparison: str
    value: float
    is_percentile: bool = False

    @classmethod
    def parse(cls, text: str) -> "Threshold":
        match = _THRESHOLD_PATTERN.fullmatch(
            text.strip().lower().replace("\u2264", "<=").replace("\u2265", ">=")
        )
        if not match:
            raise UsageError(
                f"threshold {text!r} is not one name, comparison and number, as in "
                '"occlusion<=0.1" or "occlusion<=p25"'
            )
        name, comparison, percentile, number = match.groups()
        if name not in FILTER_NAMES:
            suggestions = difflib.get_close_matches(name, FILTER_NAMES, n=1)
            hint = (
                f"did you mean {suggestions[0]!r}?"
                if suggestions
                else f"the names are {', '.join(FILTER_NAMES)}"
            )
            raise UsageError(f"threshold {text!r}: no metric {name!r}; {hint}")
        if percentile and not 0 <= float(number) <= 100:
            raise UsageError(f"threshold {text!r}: a percentile is from p0 to p100")
        return cls(text, name, comparison, float(number), bool(percentile))

    def resolve_percentile(self, run: Run) -> "Threshold":
        """Replace a percentile by its value among the run's candidates that have the metric."""
        if self.name in MODEL_BASED_METRIC_NAMES and self.name not in run.metric_names:
            raise UsageError(
                f"{run.directory} has no {self.name}; compute it with "
                f"`cgl measure {run.directory} --metric {self.name}`, or `generate --metric`"
            )
        if not self.is_percentile:
            return self
        all_values, count = np.empty(run.manifest["counts"]["candidates"]), 0
        for table in run.read_candidates(FilterColumns.list_stored_columns(self.name)):
            values = FilterColumns(table)[self.name]
            values = values[~np.isnan(values)][: len(all_values) - count]
            all_values[count : count + len(values)] = values
            count += len(values)
        value = (
            float(np.percentile(all_values[:count], self.value, overwrite_input=True))
            if count
            else 0.0
        )
        return dataclasses.replace(
            self, text=f"{self.text} ({value:.4g})", value=value, is_percentile=False
        )

    def compute_pass_mask(self, columns: FilterColumns) -> np.ndarray:
        """Return a mask of the rows that pass. A metric that does not apply to a row passes."""
        values = columns[self.name]
        return np.asarray(_COMPARISONS[self.comparison](values, self.value) | np.isnan(values))


def parse_thresholds(
    texts: Iterable[str], measured_names: Collection[str] = MODEL_BASED_METRIC_NAMES
) -> list[Threshold]:
    """Parse the distinct `texts`, which may use the model-based metrics in `measured_names`."""
    thresholds = [Threshold.parse(text) for text in dict.fromkeys(texts)]
    for threshold in thresholds:
        if threshold.name in MODEL_BASED_METRIC_NAMES and threshold.name not in measured_names:
            raise UsageError(f"threshold {threshold.text!r} needs --metric {threshold.name}")
    return thresholds
