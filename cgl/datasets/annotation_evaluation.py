"""Metrics of annotated layouts, such as another model's output or designers' posters."""

from collections import Counter, defaultdict

import numpy as np

from cgl.config.training import PrepareSpec
from cgl.core.layout import LayoutBatch
from cgl.core.progress import ProgressCallback
from cgl.core.size import Size
from cgl.datasets.annotations.reader import read_annotations
from cgl.datasets.annotations.records import SKIPPED_POSTER, Poster
from cgl.datasets.domain_alignment import AlignmentStage
from cgl.datasets.inpainting import load_lama_graph
from cgl.errors import CglError, ImageError
from cgl.metrics.measurement import measure_layouts
from cgl.metrics.summary import Summary
from cgl.model_io.model_store import read_saliency
from cgl.runs.evaluation import EvaluationResult, summarize_metrics
from cgl.storage import Location

# With more sizes than this, they are native image sizes and `by_size` is omitted.
_MAX_REPORTED_SIZES = 12


def evaluate_annotations(
    source: Location, spec: PrepareSpec, progress: ProgressCallback
) -> EvaluationResult:
    """Measure the boxes without repairing them. The posters of one image are its candidates.

    Args:
        source: An annotation file or a directory.
        spec: The options of domain alignment, which removes the elements from each image.
        progress: Called with the completed and total image counts.
    """
    stage = AlignmentStage(spec, read_saliency(spec.model), load_lama_graph(spec.inpaint))
    annotations = read_annotations(source, spec, allow_repeats=True)
    posters_by_image: dict[tuple[str, int | None], list[Poster]] = defaultdict(list)
    for poster in annotations.posters.values():
        posters_by_image[poster.image, poster.row].append(poster)
    total, by_size, counts = Summary(), defaultdict[Size, Summary](Summary), Counter[str]()
    issues = annotations.issues
    for completed_count, posters in enumerate(posters_by_image.values(), 1):
        try:
            photo = stage.load_poster_image(posters[0])
            batch = Poster.build_unrepaired_layouts(posters, photo.size)
            canvas = stage.build_canvas(photo, posters[0].build_layout(photo.size), posters[0])
        except ImageError as error:
            posters[0].add_issue(SKIPPED_POSTER, error.reason, error.message)
            issues.append(posters[0].issues[-1])
            continue
        summary = _summarize_canvas(batch, measure_layouts(batch, canvas))
        for target in (total, by_size[photo.size]):
            target.merge(summary)
        counts.update(canvases=1, candidates=len(posters))
        progress(completed_count, len(posters_by_image))
    issues += [
        issue
        for poster in annotations.posters.values()
        for issue in poster.issues
        if issue.reason == "unknown_class"
    ]
    if not counts:
        raise CglError(f"{source} has no usable layout{f': {issues[0].message}' if issues else ''}")
    return {
        **counts,
        "errors": sum(issue.action == SKIPPED_POSTER for issue in issues),
        "problems": dict(Counter(issue.reason for issue in issues)),
        **summarize_metrics(total),
        "by_size": {
            str(size): summarize_metrics(size_summary)
            for size, size_summary in by_size.items()
            if len(by_size) <= _MAX_REPORTED_SIZES
        },
    }


def _summarize_canvas(batch: LayoutBatch, metrics: dict[str, np.ndarray]) -> Summary:
    summary = Summary()
    summary.add_layouts(batch, np.zeros(len(batch.kinds), int), metrics)
    return summary
