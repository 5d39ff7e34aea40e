"""A measured value and its target."""

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple

_SIGNIFICANT_DIGITS = 3


class Target(NamedTuple):
    """Inclusive bounds. None means unbounded."""

    min_value: float | None = None
    max_value: float | None = None

    def is_met_by(self, value: float) -> bool:
        """NaN meets no bound."""
        return (self.min_value is None or value >= self.min_value) and (
            self.max_value is None or value <= self.max_value
        )

    def format_bounds(self) -> str:
        if self.min_value is None:
            return "" if self.max_value is None else f"≤ {format_number(self.max_value)}"
        if self.max_value is None:
            return f"≥ {format_number(self.min_value)}"
        if self.min_value == self.max_value:
            return format_number(self.min_value)
        return f"{format_number(self.min_value)} to {format_number(self.max_value)}"


class BenchmarkResult(NamedTuple):
    """One row of the table in docs/benchmarks.md.

    Args:
        name: The metric and its unit. It must be understandable without any other row.
        value: The measured value.
        target: The bounds that `value` should meet.
        spread: The minimum and maximum of the repeated measurements whose median is `value`.
    """

    name: str
    value: float
    target: Target = Target()
    spread: tuple[float, float] | None = None

    @property
    def meets_target(self) -> bool:
        return self.target.is_met_by(self.value)

    def format_value(self) -> str:
        spread = " ({} to {})".format(*map(format_number, self.spread)) if self.spread else ""
        return format_number(self.value) + spread


def summarize_samples(
    name: str, samples: Iterable[float], target: Target | None = None
) -> BenchmarkResult:
    """Return the median of repeated measurements, with their spread."""
    values = [float(sample) for sample in samples]
    spread = (min(values), max(values))
    return BenchmarkResult(name, statistics.median(values), target or Target(), spread)


def format_number(value: float) -> str:
    """Round to three significant digits, or to an integer, without an exponent."""
    if not math.isfinite(value):
        return "undefined"
    magnitude = math.floor(math.log10(abs(value))) if value else 0
    decimal_count = max(0, _SIGNIFICANT_DIGITS - 1 - magnitude)
    text = f"{value:,.{decimal_count}f}"
    return text.rstrip("0").rstrip(".") if decimal_count else text
