"""Fine-tuning the starter on 300 posters in a style that it does not generate."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from statistics import fmean

import numpy as np

import cgl
from benchmarks.ads.sale import TITLES
from benchmarks.briefs import write_basic_brief
from benchmarks.context import JOBS_DIRECTORY, BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from benchmarks.timing import measure_cgl
from cgl.content.resolution import resolve_content
from cgl.core.box import compute_centers, compute_ious
from cgl.core.layout import Element, Kind, Layout
from cgl.core.size import SOCIAL_SIZES, Size
from cgl.datasets.drawn_posters import DrawnPosterWriter
from cgl.imaging.decoding import load_photo
from cgl.storage import Location

POSTER_COUNT, MAX_POSTER_PIXELS = 300, 250_000
MIN_IOU, MAX_CENTER_OFFSET = 0.4, 0.2
DEFAULT_ROLES = {Kind.TEXT: "title", Kind.LOGO: "brand"}
# Edges as fractions of the canvas.
BAND_STYLE = (
    (Kind.UNDERLAY, None, (0, 0.03, 1, 0.19)),
    (Kind.TEXT, None, (0.08, 0.06, 0.92, 0.16)),
    (Kind.LOGO, None, (0.74, 0.88, 0.96, 0.96)),
)
CORNER_STYLE = (
    (Kind.TEXT, "price", (0.05, 0.05, 0.3, 0.13)),
    (Kind.TEXT, "cta", (0.7, 0.06, 0.95, 0.12)),
    (Kind.LOGO, "brand", (0.05, 0.88, 0.27, 0.95)),
    (Kind.TEXT, "title", (0.52, 0.79, 0.95, 0.95)),
)
type Style = Sequence[tuple[Kind, str | None, tuple[float, ...]]]


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    return measure_style(context, "Corner", CORNER_STYLE)


def measure_style(context: BenchmarkContext, name: str, style: Style) -> Iterator[BenchmarkResult]:
    brief, photos = write_basic_brief(context.scratch_directory), context.sample_photos("catalog")
    posters, data, model = (
        context.scratch_directory / name / part for part in ("posters", "data", "model")
    )
    write_posters(context.list_photos("photos"), style, posters)
    cgl.prepare(posters, data)
    config = JOBS_DIRECTORY / "finetune.toml"
    usage = measure_cgl("train", data, model, "--init", context.model, "--config", config)
    yield BenchmarkResult(
        f"{name} style: minutes to fine-tune on 300 posters",
        usage.seconds / 60,
        Target(max_value=10),
    )
    for label, model_path, target in (
        ("before", context.model, Target()),
        ("after", str(model), Target(min_value=0.9)),
    ):
        designer, prefix = cgl.Designer(model_path), f"{name} style, {label} fine-tuning"
        yield BenchmarkResult(
            f"{prefix}: fraction of finished ads in the style",
            measure_finished_ads(designer, photos, brief, style),
            target,
        )
        if style is BAND_STYLE:
            layouts = [c for photo in photos for c in designer.design(photo, raw=True)]
            fraction = fmean(map(_matches_style, layouts))
            yield BenchmarkResult(
                f"{prefix}: fraction of raw layouts without a brief", fraction, target
            )


def measure_finished_ads(
    designer: cgl.Designer, photos: Sequence[Path], brief: Path, style: Style
) -> float:
    """Return the fraction of best ads, in the photo's size and the social sizes, in `style`."""
    return fmean(
        _has_style_regions(
            designer.design(photo, size, brief=brief, fields={"title": title, "price": "$49"})[0],
            style,
        )
        for photo, title in zip(photos, cycle(TITLES))
        for size in (None, *SOCIAL_SIZES)
    )


def write_posters(photos: list[Path], style: Style, directory: Path) -> None:
    rng, writer = np.random.default_rng(0), DrawnPosterWriter(Location.parse(directory), {})
    for index in rng.permutation(len(photos))[:POSTER_COUNT]:
        pixels = load_photo(photos[index], MAX_POSTER_PIXELS).pixels
        jitter = rng.normal(0, 0.006, (len(style), 4))
        layout = _build_style_layout(style, Size.from_array(pixels), jitter)
        writer.add_poster(photos[index].name, pixels, layout)
    writer.close()


def _build_style_layout(style: Style, size: Size, jitter: np.ndarray) -> Layout:
    """`jitter` [len(style), 4] is added to the edges."""
    return tuple(
        Element.from_edges(kind, *((edges + offsets).clip(0, 1) * np.tile(size, 2)))._replace(
            role=role
        )
        for (kind, role, edges), offsets in zip(style, jitter, strict=True)
    )


def _has_style_regions(ad: cgl.Candidate, style: Style) -> bool:
    """Return whether each element's center is near its center in `style`, within the safe area."""
    centers = {element.role: element.box.center for element in ad.elements}
    area = resolve_content(cgl.Brief(), ad.size, {}).safe_area
    return all(
        np.abs(
            np.subtract(centers[role or DEFAULT_ROLES[kind]], area.origin) / area.size
            - compute_centers(np.array(edges))
        ).max()
        < MAX_CENTER_OFFSET
        for kind, role, edges in style
        if kind is not Kind.UNDERLAY
    )


def _matches_style(candidate: cgl.Candidate) -> bool:
    def matches_element(expected: Element, actual: Element) -> bool:
        iou = compute_ious(np.array([expected.box.edges]), np.array([actual.box.edges]))
        return expected.kind == actual.kind and iou.item() > MIN_IOU

    return all(
        any(matches_element(expected, actual) for actual in candidate.elements)
        for expected in _build_style_layout(BAND_STYLE, candidate.size, np.zeros((3, 4)))
    )
