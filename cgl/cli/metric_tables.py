"""The text tables of `cgl evaluate`."""

from collections.abc import Mapping, Sequence
from typing import Any

from cgl.core.metric_table import METRICS, MODEL_BASED_METRICS, RUN_METRICS


def format_metric_tables(results: Sequence[Mapping[str, Any]]) -> str:
    """Return one table for all layouts, then one per size if there are several sizes.

    Args:
        results: What `cgl.evaluate` returned. Each becomes a column.
    """
    lines = [_format_legend(number, result) for number, result in enumerate(results, 1)]
    lines += _format_table("all sizes", results)
    sizes = dict.fromkeys(size for result in results for size in result["by_size"])
    for size in sizes if len(sizes) > 1 else ():
        lines += _format_table(size, [result["by_size"].get(size, {}) for result in results])
    return "\n".join([*lines, "", "Means, with 95% confidence intervals over products."])


def _format_legend(number: int, result: Mapping[str, Any]) -> str:
    parts = [", ".join(f"{result[key]:,} {key}" for key in ("canvases", "candidates", "errors"))]
    parts += [f"{count:,} {reason}" for reason, count in result.get("problems", {}).items()]
    if (stride := result.get("diversity_sampled_one_in", 1)) > 1:
        parts.append(f"diversity from one product in {stride:,}")
    return f"[{number}] {result['name']}: {'; '.join(parts)}"


def _format_table(title: str, columns: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [[title, "paper", "better", *(f"[{n}]" for n in range(1, len(columns) + 1))]]
    for name, symbol, better in (*RUN_METRICS, *METRICS, *MODEL_BASED_METRICS):
        rows.append([name, symbol or "", better or "", *(_format_cell(c, name) for c in columns)])
    return ["", *(_format_row(*row) for row in rows)]


def _format_row(name: str, symbol: str, better: str, *cells: str) -> str:
    return f"{name:<19}{symbol:<7}{better:<7}" + "".join(f"{cell:>20}" for cell in cells)


def _format_cell(metrics: Mapping[str, Any], name: str) -> str:
    if (mean := metrics.get(name)) is None:
        return "-"
    interval = metrics["intervals"][name]
    return f"{mean:.4f}" + (f" +-{interval[1] - mean:.4f}" if interval else "")
