"""How much of a finished ad the network decides, and how near it comes to designers' banners."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.ads.sale import SIZES, TITLES
from benchmarks.briefs import write_sale_brief
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from cgl import Brief, Candidate, Designer
from cgl.config.networks import GeneratorSpec
from cgl.content.resolution import resolve_content
from cgl.core.box import Box, compute_ious
from cgl.core.size import Size
from cgl.imaging.decoding import load_photo
from cgl.imaging.matting import MATTING_PIXELS
from cgl.inference.ad_candidates import AdCandidateBuilder
from cgl.inference.content_stage import ContentStage
from cgl.layout.assets import BrandAssets
from cgl.layout.content_conditioning import ContentSample
from cgl.layout.scene import Scene
from cgl.layout.scoring import AdLayout
from cgl.model_io.model_store import Model
from cgl.model_io.runners import get_cpu_runner
from cgl.models import content_encoding as columns
from cgl.rendering.styling import Styler

CANDIDATE_COUNT = 8


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    brief = Brief.load(write_sale_brief(context.scratch_directory))
    yield from measure_repair(context.model, context.sample_photos("catalog"), brief)
    directory = context.data_directory / "banners"
    yield from compare_with_designers(Designer(context.model), directory / "eval.json", directory)


def measure_repair(
    model_path: str, photos: Sequence[Path], brief: Brief
) -> Iterator[BenchmarkResult]:
    designer, model, assets = Designer(model_path), Model.read(model_path), BrandAssets(brief)
    runner = get_cpu_runner(model.content_generator, model.generator)
    stage, rng = (
        ContentStage(GeneratorSpec.load(**model.generator.settings), runner),
        np.random.default_rng(0),
    )
    is_generated, ious, is_random_as_good = [], [], []
    for path, title in zip(photos, cycle(TITLES)):
        photo = load_photo(path, MATTING_PIXELS)
        scene = Scene.from_photo(photo, *designer.compute_saliency_maps([photo]))
        for size in map(Size.parse, SIZES):
            content = resolve_content(brief, size, {"title": title})
            builder = AdCandidateBuilder(Styler(scene, assets), content, has_fixed_photo=False)
            request = builder.build_request(CANDIDATE_COUNT)
            [samples] = stage(scene, [request], 0)
            generated, randomized = (
                builder.select_generated(request[0], batch, 1)
                for batch in (samples, [_randomize_boxes(sample, rng) for sample in samples])
            )
            is_generated.append(bool(generated))
            ious += [layout.repaired.compute_mean_iou(layout.parts) for layout in generated]
            is_random_as_good.append(_get_score(randomized) >= _get_score(generated))
    prefix = "Sale brief, 5 sizes"
    yield BenchmarkResult(
        f"{prefix}: fraction of best ads from the network", fmean(is_generated), Target(0.95)
    )
    yield BenchmarkResult(
        f"{prefix}: mean IoU of an element before and after repair", fmean(ious), Target(0.8)
    )
    yield BenchmarkResult(
        f"{prefix}: fraction of canvases on which random boxes score as well",
        fmean(is_random_as_good),
        Target(max_value=0.1),
    )


def compare_with_designers(
    designer: Designer, annotation_file: Path, directory: Path
) -> Iterator[BenchmarkResult]:
    """Lay out each `beside_subject` banner's copy on its image in `directory`/clean."""
    coco, texts = json.loads(annotation_file.read_bytes()), defaultdict(list)
    for annotation in coco["annotations"]:
        if annotation.get("text"):
            texts[annotation["image_id"]].append(annotation)
    copy_ious, title_ious = [], []
    for image in coco["images"]:
        if image["composition"] == "beside_subject":
            annotations = texts[image["id"]]
            candidates = designer.design(
                directory / "clean" / image["file_name"],
                candidates=CANDIDATE_COUNT,
                brief={"element": [_convert_to_element(a) for a in annotations]},
            )
            copy_ious.append([_compute_iou(c, annotations) for c in candidates])
            titles = [annotation for annotation in annotations if annotation["role"] == "title"]
            title_ious.append(_compute_iou(candidates[0], titles))
    for name, value, target in (
        ("the copy's bounding box, first candidate", fmean(row[0] for row in copy_ious), 0.55),
        ("the copy's bounding box, best of 8", fmean(map(max, copy_ious)), 0.7),
        ("the title, first candidate", fmean(title_ious), 0.35),
    ):
        yield BenchmarkResult(f"Designers' banners: IoU of {name}", value, Target(target))


def _randomize_boxes(sample: ContentSample, rng: np.random.Generator) -> ContentSample:
    """Keep the sample's treatment, probability and line breaks, which favors the random boxes."""
    decisions = sample.decisions.copy()
    decisions[:, columns.ANCHOR] = rng.random((len(decisions), 2))
    decisions[:, columns.ALIGNMENT] = columns.ALIGNMENTS.index(0.5)
    return sample._replace(decisions=decisions)


def _get_score(layouts: Sequence[AdLayout]) -> float:
    return layouts[0].score if layouts else -np.inf


def _convert_to_element(annotation: dict[str, Any]) -> dict[str, str]:
    text = annotation["text"].replace("{", "{{").replace("}", "}}")
    return {"kind": "text", "role": annotation["role"], "text": text}


def _compute_iou(candidate: Candidate, annotations: Sequence[dict[str, Any]]) -> float:
    """Compare the bounding box of `annotations` with that of the texts in the same roles."""
    roles = {annotation["role"] for annotation in annotations}
    actual = [e.box for e in candidate.elements if e.kind == "text" and e.role in roles]
    expected = [Box(*annotation["bbox"]) for annotation in annotations]
    edges = (np.array(reduce(Box.union, boxes).edges) for boxes in (actual, expected))
    return float(compute_ious(*edges))
