"""`annotate` on designers' banners from sites that its rules were not tuned on."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from cgl.core.box import compute_ious, convert_to_edges

MIN_IOU = 0.5
Annotation = dict[str, Any]


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    banners, scratch_directory = context.data_directory / "banners", context.scratch_directory
    expected = _read_annotations(banners / "eval.json")
    names = sorted({name for name, _ in expected})
    names = names[: context.scale_count(len(names))]
    for name in names:
        (scratch_directory / name).symlink_to(banners / "posters" / name)
    start_time = time.process_time()
    cgl.annotate(scratch_directory, scratch_directory / "ads.json", model=context.model)
    cpu_seconds = time.process_time() - start_time
    actual = _read_annotations(scratch_directory / "ads.json")

    pairs: dict[str, list[tuple[Annotation, Annotation]]] = {"text": [], "underlay": []}
    expected_counts, actual_counts = Counter[str](), Counter[str]()
    for kind, matches in pairs.items():
        for name in names:
            matches += _match_boxes(expected[name, kind], actual[name, kind])
            expected_counts[kind] += len(expected[name, kind])
            actual_counts[kind] += len(actual[name, kind])
    texts, prefix = pairs["text"], "`annotate`: fraction of"
    yield BenchmarkResult(
        f"{prefix} text boxes found at IoU 0.5", len(texts) / expected_counts["text"], Target(0.85)
    )
    yield BenchmarkResult(
        f"{prefix} text boxes found, with the right role",
        sum(label["role"] == found["role"] for label, found in texts) / expected_counts["text"],
        Target(0.7),
    )
    yield BenchmarkResult(
        f"{prefix} underlays found at IoU 0.5", len(pairs["underlay"]) / expected_counts["underlay"]
    )
    for kind, matches in pairs.items():
        yield BenchmarkResult(
            f"{prefix} its {kind} boxes that match a label", len(matches) / actual_counts[kind]
        )
    yield BenchmarkResult(
        "`annotate`: median relative error of the font size",
        median(abs(found["font_size"] / label["font_size"] - 1) for label, found in texts),
    )
    yield BenchmarkResult("`annotate`: ads per CPU second", len(names) / cpu_seconds)


def _read_annotations(path: Path) -> dict[tuple[str, str], list[Annotation]]:
    """Return a COCO file's annotations by image file name and category name."""
    content, groups = json.loads(path.read_bytes()), defaultdict(list)
    names = {image["id"]: image["file_name"] for image in content["images"]}
    kinds = {category["id"]: category["name"] for category in content["categories"]}
    for annotation in content["annotations"]:
        groups[names[annotation["image_id"]], kinds[annotation["category_id"]]].append(annotation)
    return groups


def _match_boxes(
    expected: list[Annotation], actual: list[Annotation]
) -> list[tuple[Annotation, Annotation]]:
    """Return the one-to-one pairs whose IoU is at least `MIN_IOU`."""
    first, second = (
        convert_to_edges(np.reshape([annotation["bbox"] for annotation in group], (-1, 4)))
        for group in (expected, actual)
    )
    ious = compute_ious(first[:, None], second[None])
    return [
        (expected[row], actual[column])
        for row, column in zip(*linear_sum_assignment(ious, maximize=True), strict=True)
        if ious[row, column] >= MIN_IOU
    ]
