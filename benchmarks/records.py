"""The latest results of each part, stored as benchmarks/results/PART.json."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.result import BenchmarkResult, Target

RESULTS_DIRECTORY = Path(__file__).with_name("results")
FORMAT_VERSION = 1


class Provenance(NamedTuple):
    """When, where and on which code a part ran. `note` is a caveat that a rerun removes."""

    date: str
    commit: str
    hardware: str
    core_count: int
    scale: float
    note: str = ""


class Record(NamedTuple):
    provenance: Provenance
    results: list[BenchmarkResult]


def write_record(part: str, record: Record) -> None:
    """Replace all stored results of `part`."""
    document = {
        "format_version": FORMAT_VERSION,
        "provenance": record.provenance._asdict(),
        "results": [_encode_result(result) for result in record.results],
    }
    text = json.dumps(document, indent=1, allow_nan=False, default=float)
    (RESULTS_DIRECTORY / f"{part}.json").write_text(f"{text}\n", encoding="utf-8")


def read_record(part: str) -> Record | None:
    """Return None if `part` has no stored results."""
    path = RESULTS_DIRECTORY / f"{part}.json"
    if not path.exists():
        return None
    document = json.loads(path.read_bytes())
    if (version := document["format_version"]) != FORMAT_VERSION:
        raise ValueError(f"{path} has format_version {version}, expected {FORMAT_VERSION}")
    results = [_decode_result(entry) for entry in document["results"]]
    return Record(Provenance(**document["provenance"]), results)


def _encode_result(result: BenchmarkResult) -> dict[str, Any]:
    """JSON has no NaN, so an undefined value is null."""
    bounds = {key: bound for key, bound in result.target._asdict().items() if bound is not None}
    value = result.value if math.isfinite(result.value) else None
    spread = {"spread": result.spread} if result.spread else {}
    return {"name": result.name, "value": value, "target": bounds, **spread}


def _decode_result(entry: dict[str, Any]) -> BenchmarkResult:
    value = math.nan if entry["value"] is None else entry["value"]
    spread = tuple(entry["spread"]) if "spread" in entry else None
    return BenchmarkResult(entry["name"], value, Target(**entry["target"]), spread)
